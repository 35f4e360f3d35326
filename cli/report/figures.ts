import { formatDuration } from "../../shared/runtime/duration.ts";
import { counted } from "../output/text.ts";
import type { Summary } from "./summary.ts";

export const percent = (share: number) =>
  share.toLocaleString("en-US", { style: "percent", maximumSignificantDigits: 2 });

/** How each headline figure is counted, for the terminal and the page alike. */
export function methodOf({ cluster, assumeStuck }: Summary): [figure: string, method: string][] {
  const share = cluster
    ? `the losses of the last ${formatDuration(cluster.over)}, over the ${counted(cluster.gpus, "GPU")} that the nodes have now for that time.`
    : "not shown, because no node has GPUs or you may not list nodes.";
  return [
    [
      "Lost",
      "GPUs held while stuck, and the whole run of a job that its own controller failed. Checkpoints may have saved part of such a run.",
    ],
    ["Share", share],
    [
      "Given back",
      `an estimate. It assumes that a job which unstick failed or saved would have stayed stuck for ${formatDuration(assumeStuck)} more (--assume-stuck).`,
    ],
    ["Saved", "jobs that ran again after unstick replaced a pod."],
    ["Blame", "each job counts for its last cause, and for a node only if unstick blamed that node."],
  ];
}

export function describeOrdinaryFailures({ ordinaryFailures, ordinaryFailureGpuHours }: Summary): string | undefined {
  if (ordinaryFailures === 0) return undefined;
  const used = ordinaryFailureGpuHours > 0 ? ` Their runs used ${ordinaryFailureGpuHours.toFixed(2)} GPU-hours.` : "";
  return `Not counted: ${counted(ordinaryFailures, "job")} that failed without being stuck, with no node to blame.${used}`;
}
