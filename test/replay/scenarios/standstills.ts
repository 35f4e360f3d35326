import { batchJob, kubeflowJob, volcanoGang } from "../../builders/controllers.ts";
import { jobSet, mpiJob, rayJob, says, sparkApplication, workflow } from "../../builders/operators.ts";
import { every, stamp } from "../../builders/stream.ts";
import { DUE, quiet, reportOf, row } from "./row.ts";

const succeeds = (pod, at) => pod.exits(at, 0, { phase: "Succeeded" });
const timesOut = (pod, at) => pod.runs(at + 5).exits(at + 405, 1, { ran: 400, phase: "Failed" });
const step = (phase, type = "Pod", message = undefined) => ({ type, phase, message });

/** A JobSet whose trainer depends on an initializer that ends at this time. */
function initialized(s, at) {
  const set = jobSet(s, [{ name: "init" }, { name: "trainer", dependsOn: [{ name: "init", status: "Complete" }] }]);
  const labels = { "jobset.sigs.k8s.io/jobset-name": "train" };
  const job = batchJob(s, { name: "train-init-0", parent: set.object, labels });
  says(set, 6, { replicatedJobsStatus: [{ name: "init", ready: 1 }] });
  succeeds(job.pod({ labels }).runs(6), at);
  job.ends(at, "Complete");
  says(set, at, { replicatedJobsStatus: [{ name: "init", succeeded: 1 }] });
}

/** What each operator's status does and does not excuse, as read from its source. */
export const standstills = [
  row("volcano-pending-lacks-a-member", reportOf("NoProgress", DUE), (s) => {
    says(volcanoGang(s, { worker: 3 }), 0, { state: { phase: "Pending" } }).healthyPods([0, 1]);
  }),
  row("volcano-master-done-without-a-policy", reportOf("WorkFinished", DUE), (s) => {
    const job = volcanoGang(s, { master: 1, worker: 2 });
    job.healthyPods([0, 1]);
    succeeds(job.pod({ role: "master" }).runs(6), 300);
  }),
  row("kubeflow-queued-by-its-operators-gang-scheduler", quiet, (s) => {
    says(kubeflowJob(s, "PyTorchJob", { Worker: 2 }), 1, { startTime: undefined, lastReconcileTime: stamp(1) });
  }),
  row("mpi-launcher-never-made", reportOf("NoProgress", DUE), (s) => {
    mpiJob(s, 2, { launcherCreationPolicy: "WaitForWorkersReady" }).healthyPods([0, 1]);
  }),
  row("jobset-next-job-never-made", reportOf("NoProgress", 300 + DUE), (s) => initialized(s, 300)),
  row("jobset-initializer-takes-hours", quiet, (s) => initialized(s, 9000), 9000),
  row("ray-pods-all-gated", quiet, (s) => {
    const { cluster } = rayJob(s, 1);
    for (const role of ["head", "worker"]) cluster.pod({ role, gated: true });
  }),
  row("ray-worker-group-suspended", quiet, (s) => {
    const { job, cluster } = rayJob(s, 2, { submissionMode: "HTTPMode" });
    cluster.change(1, ({ spec }) => Object.assign(spec.workerGroupSpecs[0], { suspend: true }));
    cluster.healthyPods([0], { role: "head" });
    says(job, 10, { jobDeploymentStatus: "Running" });
  }),
  row("ray-never-resumed", reportOf("NoProgress", DUE), (s) => {
    says(rayJob(s, 1).job, 1, { jobDeploymentStatus: "Suspended" });
  }),
  row("spark-driver-done-executors-run", reportOf("WorkFinished", DUE), (s) => {
    const job = sparkApplication(s, "RUNNING");
    job.healthyPods([0, 1], { role: "executor" });
    succeeds(job.pod().runs(6), 300);
  }),
  row("spark-succeeding-for-ever", reportOf("WorkFinished", DUE), (s) => {
    succeeds(sparkApplication(s, "SUCCEEDING").pod().runs(6), 8);
  }),
  row("argo-loses-one-branch", reportOf("NoProgress", DUE), (s) => {
    workflow(s, { a: step("Running"), b: step("Running") })
      .healthyPods([0, 1])[1]
      .deleted(60);
  }),
  row("argo-next-step-has-no-pod", reportOf("NoProgress", DUE), (s) => {
    succeeds(
      workflow(s, { a: step("Succeeded"), b: step("Pending") })
        .pod()
        .runs(6),
      60,
    );
  }),
  row("argo-retry-backs-off", quiet, (s) => {
    workflow(s, { a: step("Running", "Retry", "Backoff for 1 hours"), b: step("Failed") });
  }),
  row("argo-retry-never-comes", reportOf("NoProgress", DUE), (s) => {
    workflow(s, { a: step("Running", "Retry"), b: step("Failed") });
  }),
  row("argo-cannot-create-its-claim", reportOf("NoProgress", DUE), (s) => {
    says(workflow(s, {}), 1, { phase: "Pending", message: "Waiting for a PVC to be created. exceeded quota" });
  }),

  row("pod-stays-running-after-its-success", reportOf("WorkFinished", DUE), (s) => {
    batchJob(s).pod().runs(6).exits(60, 0);
  }),
  row("unknown-sidecar-outlives-a-failure", reportOf("ContainerFailed", DUE), (s) => {
    batchJob(s).pod({ sidecar: "uploader" }).runs(6).runs(6, "uploader").exits(60, 1);
  }),
  row("second-container-works-on", quiet, (s) => {
    batchJob(s).pod({ sidecar: "trainer" }).runs(6).runs(6, "trainer").exits(60, 0);
  }),

  row("argo-retries-for-ever", reportOf("NoProgress", DUE), (s) => {
    const job = workflow(s, { a: step("Running", "Retry"), b: step("Running") });
    for (const [index, at] of every(420, 0, s.seconds).entries()) timesOut(job.pod({ index, at }), at);
  }),
  row("volcano-restarts-for-a-different-rank-each-time", reportOf("NoProgress", DUE), (s) => {
    const job = volcanoGang(s, { worker: 8 }, { maxRetry: 1000 });
    for (const [turn, at] of every(420, 0, s.seconds).entries()) {
      const pods = says(job, at, { state: { phase: "Running" } }).healthyPods(every(1, 0, 8), {
        at,
        restartPolicy: "Never",
      });
      timesOut(pods[turn], at);
      says(job, at + 406, { state: { phase: "Restarting" } });
      for (const pod of pods) pod.deleted(at + 407);
    }
  }),
  row("spark-reruns-for-ever", reportOf("NoProgress", DUE), (s) => {
    const job = sparkApplication(s, "", { executor: {} });
    for (const at of every(420, 0, s.seconds)) {
      const driver = timesOut(says(job, at, { applicationState: { state: "RUNNING" } }).pod({ at }), at);
      says(job, at + 406, { applicationState: { state: "PENDING_RERUN" } });
      driver.deleted(at + 407);
    }
  }),
  row(
    "a-few-indexes-fail-once",
    quiet,
    (s) => {
      const job = batchJob(s, { pods: 6, spec: { completions: 100 } });
      job.healthyPods([0, 1, 2, 3, 4, 5]);
      for (const [turn, at] of every(1000, 0, 4000).entries()) {
        job
          .pod({ index: 6 + turn, at })
          .runs(at + 5)
          .exits(at + 20, 1, { ran: 15, phase: "Failed" });
        job.healthyPods([6 + turn], { at: at + 30 });
      }
    },
    5400,
  ),
];
