import { has, hasKueue } from "./admin.ts";
import { KUEUE_SPECS } from "./kueue.ts";

const KUBEFLOW = ["tfjob", "pytorchjob", "xgboostjob", "paddlejob", "jaxjob", "mpijob-v1", "mpijob-v2beta1"];

/** Each kind that can be requeued, with and without Kueue, shaped so that one counted failure would end the job. */
export const REQUEUE_CASES = ["job", ...KUBEFLOW, "jobset", "trainjob", "rayjob"].flatMap((id) =>
  // Kueue does not know the older MPIJob.
  (id === "mpijob-v1" ? [false] : [false, true]).map((queued) => ({
    id,
    queued,
    name: queued ? `${id}-queued` : id,
    canRun: has(id) && (hasKueue || !queued),
    shape: {
      restartPolicy: "Never",
      backoffLimit: 0,
      cpu: "10m",
      spec: KUBEFLOW.includes(id) ? { runPolicy: { backoffLimit: 0 } } : KUEUE_SPECS[id],
    },
  })),
);
