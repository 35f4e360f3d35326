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
      `the GPUs of requeued jobs while they were suspended, plus an estimate: a job that unstick failed, or saved by a replacement, would have stayed stuck for ${formatDuration(assumeStuck)} more (--assume-stuck). Time that has not passed yet is left out.`,
    ],
    ["Saved", "jobs that ran again after a requeue or the replacement of a pod."],
    ["Blame", "each job counts for its last cause, and for a node only if unstick blamed that node."],
  ];
}

export function describeOrdinaryFailures({ ordinaryFailures, ordinaryFailureGpuHours }: Summary): string | undefined {
  if (ordinaryFailures === 0) return undefined;
  const used = ordinaryFailureGpuHours > 0 ? ` Their runs used ${ordinaryFailureGpuHours.toFixed(2)} GPU-hours.` : "";
  return `Not counted: ${counted(ordinaryFailures, "job")} that failed without being stuck, with no node to blame.${used}`;
}

export function describeWouldRequeue({ incidentRows }: Summary): string | undefined {
  const rows = incidentRows.filter(({ wouldHave }) => wouldHave?.action === "requeue");
  if (rows.length === 0) return undefined;
  const recovered = rows.filter(({ ending }) => ending === "recovered").length;
  return `Enforce mode would have requeued ${counted(rows.length, "observed job")}, of which ${recovered} recovered later and would have run at a retry.`;
}
