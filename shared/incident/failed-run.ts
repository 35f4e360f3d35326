import * as z from "zod";
import type { Pod } from "../kubernetes/objects/pod.ts";
import { hasEnded, latestRun } from "../kubernetes/objects/pod-facts.ts";
import { SECOND } from "../runtime/duration.ts";
import { instant } from "../runtime/instant.ts";

export const failedRunSchema = z.object({ since: instant, gpuSeconds: z.number() });
export type FailedRun = z.infer<typeof failedRunSchema>;

/** The GPU time of a failed job's pods, each from when it got its node until it ended. A pod that succeeded lost nothing. */
export function failedRunOf(pods: Pod[], failedAt: number): FailedRun | undefined {
  const runs = pods
    .filter(({ node, gpus, phase }) => node && gpus > 0 && phase !== "Succeeded")
    .map((pod) => {
      const since = pod.scheduledAt ?? pod.meta.createdAt;
      const ends = hasEnded(pod)
        ? pod.containers.map((container) => latestRun(container)?.finishedAt ?? 0)
        : [failedAt];
      return { since, gpuSeconds: Math.round((pod.gpus * (Math.max(since, ...ends) - since)) / SECOND) };
    });
  if (runs.length === 0) return undefined;
  return runs.reduce((a, b) => ({ since: Math.min(a.since, b.since), gpuSeconds: a.gpuSeconds + b.gpuSeconds }));
}
