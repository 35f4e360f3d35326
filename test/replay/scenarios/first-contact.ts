import { failingPods, kubeflowJob, plainJob, volcanoGang } from "../../builders/controllers.ts";
import { quick } from "../../builders/kubelet.ts";
import { mpiJob, mpiLabels, rayJob, says, sparkApplication, workflow } from "../../builders/operators.ts";
import { DUE, leave, quiet, reportBy, row } from "./row.ts";

const HOURS = 4 * 3600;
const NEVER = { restartPolicy: "Never" };

const succeeds = (pod, at) => pod.exits(at, 0, { ran: at - 6, phase: "Succeeded" });
const unready = (pod, at) =>
  pod
    .change(at, ({ status }) => Object.assign(status.containerStatuses.at(-1), { ready: false }))
    .condition(at, { type: "ContainersReady", status: "False" })
    .condition(at, { type: "Ready", status: "False" });

/** Public reports that were found after the rules were written. docs/development/benchmarks.md has their score at that time. */
export const firstContact = [
  // https://github.com/volcano-sh/volcano/issues/1956
  row(
    "volcano-completing-for-ever",
    reportBy(600 + DUE),
    (s) => {
      const job = volcanoGang(s, { driver: 1, worker: 2 });
      job.change(0, ({ spec }) =>
        Object.assign(spec.tasks[0], { policies: [{ action: "CompleteJob", events: ["TaskCompleted"] }] }),
      );
      job.healthyPods([0, 1], NEVER);
      succeeds(job.pod({ role: "driver", ...NEVER }).runs(6), 600);
      says(job, 601, { state: { phase: "Completing" } });
    },
    HOURS,
  ),

  // https://github.com/volcano-sh/volcano/issues/1718
  row(
    "volcano-failed-worker-runs-on",
    reportBy(140 + DUE),
    (s) => {
      const job = volcanoGang(
        s,
        { master: 1, worker: 1 },
        { policies: [{ event: "PodFailed", action: "RestartJob" }] },
      );
      job.healthyPods([0], NEVER);
      job
        .pod({ role: "master", ...NEVER })
        .runs(6)
        .exits(137, 1, { ran: 131, phase: "Failed" });
      says(job, 140, { state: { phase: "Failed" }, retryCount: 3 });
    },
    HOURS,
  ),

  // https://github.com/ray-project/kuberay/issues/4945
  row(
    "ray-sidecar-submitter-fails-early",
    reportBy(300 + DUE, "any"),
    (s) => {
      const { cluster } = rayJob(s, 2, { submissionMode: "SidecarMode" });
      const container = "ray-job-submitter";
      const head = cluster
        .pod({ role: "head", sidecar: container, ...NEVER })
        .runs(6)
        .runs(6, container);
      unready(head.exits(90, 1, { ran: 84, container }), 90);
      for (const index of [0, 1]) cluster.pod({ index }).unschedulable(1).waits(290).runs(300);
    },
    HOURS,
  ),

  // https://github.com/ray-project/kuberay/issues/4199
  row(
    "ray-worker-never-finds-its-head",
    reportBy(DUE, "any"),
    (s) => {
      const { cluster } = rayJob(s, 1, { submissionMode: "SidecarMode" });
      cluster
        .pod({ role: "head", sidecar: "ray-job-submitter", ...NEVER })
        .runs(6)
        .runs(6, "ray-job-submitter");
      unready(cluster.pod().runs(6), 6).crashes(quick(30, 220), { from: 6 });
    },
    HOURS,
  ),

  // https://github.com/argoproj/argo-workflows/issues/5543
  row(
    "argo-misses-a-deleted-pod",
    reportBy(20 + DUE, "any"),
    (s) => {
      const step = { id: "train-1", type: "Pod", phase: "Pending", message: "ContainerCreating" };
      const job = workflow(s, { train: { id: "train", type: "Steps", phase: "Running" }, "train-1": step });
      job.pod().waits(2).deleted(20, "EvictionByEvictionAPI");
    },
    HOURS,
  ),

  // https://github.com/kubeflow/kubeflow/issues/4186
  row(
    "tf-chief-outlives-all-workers",
    reportBy(1800 + DUE),
    (s) => {
      const job = kubeflowJob(s, "TFJob", { Chief: 1, PS: 1, Worker: 2 });
      for (const role of ["chief", "ps"]) job.healthyPods([0], { role });
      for (const pod of job.healthyPods([0, 1])) succeeds(pod, 1800);
      says(job, 1801, { replicaStatuses: { Worker: { succeeded: 2 } } });
    },
    HOURS,
  ),

  // https://github.com/kubeflow/kubeflow/issues/147
  // It was labelled for a report, and still gets none: Kubernetes sees the same of a worker that redoes its share.
  row(
    "tf-worker-restarts-as-its-peers-finish",
    leave,
    (s) => {
      const job = kubeflowJob(s, "TFJob", { PS: 1, Worker: 3 });
      job.healthyPods([0], { role: "ps" });
      job.pod().crashes([3590], { from: 6 }).recovers();
      for (const pod of job.healthyPods([1, 2])) succeeds(pod, 3600);
    },
    HOURS,
  ),

  // https://github.com/kubeflow/spark-operator/pull/1521
  row(
    "spark-submission-failed-leaves-a-driver",
    reportBy(DUE, "any"),
    (s) => {
      const restartPolicy = { type: "OnFailure", onSubmissionFailureRetries: 5, onSubmissionFailureRetryInterval: 20 };
      sparkApplication(s, "SUBMISSION_FAILED", { restartPolicy })
        .pod()
        .warns(
          "FailedMount",
          'MountVolume.SetUp failed for volume "spark-conf-volume-driver" : configmap "spark-drv-conf-map" not found',
          { step: 120 },
        );
    },
    HOURS,
  ),

  // https://github.com/kubeflow/trainer/issues/2454
  row(
    "tf-workers-finish-hours-apart",
    quiet,
    (s) => {
      const job = kubeflowJob(s, "TFJob", { Worker: 4 }, { spec: { successPolicy: "AllWorkers" } });
      for (const [index, pod] of job.healthyPods([0, 1, 2, 3]).entries()) succeeds(pod, 3000 * (index + 1));
      job.ends(12_001, "Succeeded");
    },
    HOURS,
  ),

  // https://github.com/kubeflow/mpi-operator/issues/482
  row(
    "mpi-launcher-fails-until-workers-have-room",
    leave,
    (s) => {
      const job = mpiJob(s, 2, { runPolicy: { backoffLimit: 20 } });
      job.healthyPods([0]);
      job.pod({ index: 1 }).unschedulable(1).waits(2000).runs(2006);
      const launcher = plainJob(s, { name: "train-launcher", parent: job.object, spec: { backoffLimit: 20 } });
      const pods = {
        change: launcher.change.bind(launcher),
        pod: (options) => launcher.pod({ ...options, labels: mpiLabels("launcher") }),
      };
      pods.pod({ at: failingPods(pods, 10, { exitCode: 255 }) }).runs(2200);
    },
    HOURS,
  ),
];
