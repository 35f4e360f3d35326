// Public reports that were found after the links were written. docs/development/benchmarks.md has their score at that time. Each was retold
// from an excerpt of its thread, with made-up timing, and its pattern is model-labelled.

import { expect, test } from "vitest";
import { kubeflowJob, parent, plainJob, QUEUED_BY_KUEUE, volcanoGang } from "../builders/controllers.ts";
import { jobSet, rayJob, says, workflow } from "../builders/operators.ts";
import { Stream } from "../builders/stream.ts";
import {
  condition,
  emitObject,
  explained,
  mounts,
  untouched,
  volcanoGroup,
  volumeClaim,
  withSpec,
} from "../builders/waits.ts";

const NORMAL = { type: "Normal" };
const pendingGang = (s) => says(volcanoGang(s, { worker: 1 }), 0, { state: { phase: "Pending" } });
const step = (s) => workflow(s, { a: { type: "Pod", phase: "Pending" } });

/** Where it was reported, words that name its true cause, and the story, which returns the job. */
const REPORTS = [
  [
    "kubernetes-sigs/kueue#2612",
    /no Workload/,
    (s) => {
      const job = jobSet(s, [{ name: "workers" }]).change(0, ({ metadata }) =>
        Object.assign(metadata, QUEUED_BY_KUEUE),
      );
      says(job, 1, { replicatedJobsStatus: [{ name: "workers" }] });
      const labels = { "jobset.sigs.k8s.io/jobset-name": "train" };
      plainJob(s, { name: "train-workers-0", parent: job.object, labels }).suspend(0);
      return job;
    },
  ],
  ["volcano-sh/volcano#2044", /no PodGroup/, pendingGang],
  [
    "volcano-sh/volcano#3834",
    /NotEnoughResources|room|resources/,
    (s) => {
      const job = pendingGang(s);
      const message = "1/0 tasks in gang unschedulable: pod group is not ready, 1 minAvailable";
      const conditions = [{ ...condition("Unschedulable", "True", message), reason: "NotEnoughResources" }];
      volcanoGroup(s, job, { minMember: 1, minResources: { cpu: "64" } }, { phase: "Pending", conditions });
      return job;
    },
  ],
  [
    "volcano-sh/volcano#4446",
    /label \[accelerator-type\] Failed/,
    (s) => {
      const job = pendingGang(s);
      const message =
        "1 node check failed. for details,log by search keywords <check Node node-a label [accelerator-type] Failed>";
      withSpec(job.pod(), { schedulerName: "volcano" }).unschedulable(2, message);
      return job;
    },
  ],
  [
    "NascentCore/3k#401",
    /no container named pytorch/,
    (s) => {
      const job = untouched(kubeflowJob(s, "PyTorchJob", { Worker: 1 }));
      const message =
        "PyTorchJob failed validation because PyTorchJobSpec is not valid: There is no container named pytorch in Worker";
      s.event(job.object, [1, 600, 1500], "PyTorchJobFailedValidation", message);
      return job;
    },
  ],
  [
    "argoproj/argo-workflows#4275",
    /"train-data" not found/,
    (s) => {
      const job = step(s);
      withSpec(job.pod(), mounts("train-data")).unschedulable(2, 'persistentvolumeclaim "train-data" not found');
      return job;
    },
  ],
  [
    "argoproj/argo-workflows#9270",
    /no storage class is set/,
    (s) => {
      const job = step(s);
      const unbound = "no persistent volumes available for this claim and no storage class is set";
      s.event(volumeClaim(s, "train-work", "Pending"), [1, 800], "FailedBinding", unbound, NORMAL);
      const message = "0/2 nodes are available: 2 pod has unbound immediate PersistentVolumeClaims.";
      withSpec(job.pod(), mounts("train-work")).unschedulable(2, message);
      return job;
    },
  ],
  [
    "ray-project/kuberay#1990",
    /train:v1: not found/,
    (s) => {
      const { job, cluster } = rayJob(s, 0);
      const image = "registry.example.com/team/train:v1";
      cluster.pod({ role: "head" }).pullFails(`failed to resolve reference "${image}": ${image}: not found`);
      return job;
    },
  ],
  [
    "Azure/karpenter-provider-azure#1790",
    /"nvidia.com\/gpu" was requested but not registered/,
    (s) => {
      const job = plainJob(s);
      const unregistered = condition(
        "Initialized",
        "Unknown",
        'Resource "nvidia.com/gpu" was requested but not registered',
      );
      const conditions = [condition("Launched", "True"), condition("Registered", "True"), unregistered];
      emitObject(s, "karpenter.sh/v1", "NodeClaim", { name: "gpu-a" }, { status: { conditions } });
      // Once its node has registered, Karpenter names that too.
      const nominated = "Pod should schedule on: nodeclaim/gpu-a, node/aks-gpu-a";
      s.event(job.pod().unschedulable(2).object, [5, 400, 800], "Nominated", nominated, NORMAL);
      return job;
    },
  ],
  // Still a miss. Only the operator's log says why it cannot create the JobSet, so the report can only say where it stopped.
  ["kubeflow/trainer#2351", /no JobSet/, (s) => parent(s, "trainer.kubeflow.org/v1alpha1", "TrainJob")],
];

test.each(REPORTS)("the report, or else explain, names the cause of %s", async (_, cause, tell) => {
  const stream = new Stream();
  tell(stream);
  const [report] = (await stream.play()).events;
  const words = report?.message ?? (await explained(tell)).reason;
  expect(words).toMatch(cause);
});
