import {
  countsFailure,
  kubeflowJob,
  plainJob,
  restartingJob,
  volcanoGang,
  xgboostJob,
} from "../../builders/controllers.ts";
import { cannotCreate, cannotStart, losesNode, noAddress, pullsSlowly, pullsThenRuns } from "../../builders/kubelet.ts";
import { every } from "../../builders/stream.ts";
import { CUDA_TOO_NEW, ECR_FORBIDDEN, REGISTRY_DOWN } from "./messages.ts";
import { fail, keep, leave, replace, report, row, spare } from "./row.ts";

/** The pod with this index, of a job whose other pods run. */
function oneOf(job, count, index) {
  job.healthyPods(every(1, 0, count).filter((other) => other !== index));
  return job.pod({ index });
}

function withMaster(job) {
  job.healthyPods([0], { role: "master" });
  return job;
}

/** The sixth of eight pods. The others run only after a pull of some minutes. */
function amongSlowPeers(job, until) {
  for (const index of [0, 1, 2, 3, 4, 6, 7]) pullsSlowly(job.pod({ index }), until);
  return job.pod({ index: 5 });
}

const noAddresses = (until, spec) => (s) => {
  const job = plainJob(s, { pods: 8, spec });
  for (const index of every(1, 0, 8))
    pullsThenRuns(job.pod({ index }).warns("FailedCreatePodSandBox", noAddress(), { until }), until, until + 6);
};
const blip = (pod) => pod.warns("FailedCreatePodSandBox", noAddress(), { until: 19, step: 14 });

/** Trouble that lies with a node. */
export const nodes = [
  row("one-node-cdi", replace(60, 420, { pod: "train-worker-2" }), (s) => {
    const job = withMaster(kubeflowJob(s, "PyTorchJob", { Master: 1, Worker: 4 }, { restartPolicy: "Never" }));
    cannotCreate(
      s,
      oneOf(job, 4, 2),
      "CreateContainerError",
      "failed to create containerd container: CDI device injection failed: unresolvable CDI devices k8s.gpu.nvidia.com/device=gpu-1",
    );
  }),
  // Each try has another sandbox, and so an Event of its own.
  row("one-node-cni-new-sandbox-ids", replace(120, 960, { pod: "train-worker-1" }), (s) => {
    const pod = oneOf(withMaster(xgboostJob(s, { Master: 1, Worker: 3 })), 3, 1).waits(1);
    for (const at of every(14, 4, s.seconds))
      s.event(pod.object, [at], "FailedCreatePodSandBox", noAddress(`${at}`.padStart(64, "a")));
  }),
  row("one-node-csi-unregistered", replace(60, 960, { pod: "train-3-" }), (s) =>
    oneOf(plainJob(s, { pods: 6 }), 6, 3).warns(
      "FailedMount",
      'MountVolume.MountDevice failed for volume "pvc-1" : kubernetes.io/csi: attacher.MountDevice failed to create newCsiDriverClient: driver name fsx.csi.aws.com not found in the list of registered CSI drivers',
      { step: 120 },
    ),
  ),
  row("one-node-network-not-ready", replace(120, 960, { pod: "train-1-" }), (s) =>
    oneOf(plainJob(s, { pods: 4 }), 4, 1).warns(
      "NetworkNotReady",
      "network is not ready: container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized",
      { step: 300 },
    ),
  ),
  row("one-node-denied-volcano", replace(60, 420, { pod: "train-worker-1" }), (s) =>
    oneOf(volcanoGang(s, { worker: 4 }), 4, 1).pullFails(ECR_FORBIDDEN),
  ),
  row("one-node-denied-peers-still-pulling", replace(60, 960, { pod: "train-5-" }), (s) =>
    amongSlowPeers(plainJob(s, { pods: 8 }), 246).pullFails(ECR_FORBIDDEN),
  ),
  row("one-old-driver-peers-still-pulling", replace(0, 960, { pod: "train-5-" }), (s) =>
    cannotStart(
      amongSlowPeers(restartingJob(s, { pods: 8 }), 146)
        .waits(2)
        .pulls(3),
      CUDA_TOO_NEW,
      13,
      103,
    ),
  ),

  // To delete the pod would fail the job, or restart all of it.
  row(
    "unreplaceable-node-fault",
    fail(1500, 2100),
    (s) =>
      oneOf(plainJob(s, { pods: 4, spec: { backoffLimit: 0 } }), 4, 1).warns("FailedCreatePodSandBox", noAddress(), {
        step: 120,
      }),
    3600,
  ),
  row(
    "volcano-restartjob-node-fault",
    fail(1500, 2100),
    (s) => {
      const job = volcanoGang(s, { worker: 4 }, { policies: [{ event: "PodEvicted", action: "RestartJob" }] });
      oneOf(job, 4, 1).pullFails(REGISTRY_DOWN);
    },
    3600,
  ),

  row("all-nodes-no-addresses-8min", spare, noAddresses(480)),
  row("no-addresses-then-owner-budget", leave, noAddresses(900, { backoffLimit: 0 })),
  row("one-cni-blip-then-long-pull", leave, (s) =>
    pullsThenRuns(blip(oneOf(plainJob(s, { pods: 4 }), 4, 2)), 30, 1333),
  ),
  row(
    "one-cni-blip-then-long-init",
    leave,
    (s) => {
      const job = plainJob(s, { pods: 3 });
      const downloads = (pod, from, ran) =>
        pod
          .waits(from, "PodInitializing")
          .runs(from, "init")
          .exits(from + ran, 0, { container: "init", ran })
          .runs(from + ran + 3);
      for (const index of [0, 2]) downloads(job.pod({ index, init: true }), 6, 100);
      downloads(blip(job.pod({ index: 1, init: true })), 33, 2400);
    },
    4000,
  ),
  row("kubelet-rejects-then-runs", keep, (s) => {
    const job = plainJob(s, { spec: { backoffLimit: 20 } });
    const rejected = {
      phase: "Failed",
      reason: "UnexpectedAdmissionError",
      message:
        "Pod was rejected: Allocate failed due to no healthy devices present; cannot allocate unhealthy devices nvidia.com/gpu, which is unexpected",
    };
    for (const at of [0, 10, 30, 70, 150, 310]) {
      job
        .pod({ at })
        .change(at + 1, (pod) => Object.assign(pod, { spec: { ...pod.spec, nodeName: "node-0" }, status: rejected }));
      countsFailure(job, at + 1);
    }
    job.pod({ at: 630 }).waits(631).runs(636);
  }),
  row(
    "lost-node-terminating",
    report,
    (s) => losesNode(s, oneOf(withMaster(kubeflowJob(s, "PyTorchJob", { Master: 1, Worker: 2 })), 2, 1).runs(6), 600),
    5400,
  ),
];
