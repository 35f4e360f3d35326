import type { Quiet } from "../../../events/signals.ts";
import { stampOf } from "../../kubernetes/objects/meta.ts";
import { isLive } from "../../kubernetes/objects/pod-facts.ts";
import type { Facts } from "../facts.ts";
import { digestOfPods, runningPodOf } from "../hangs/work.ts";
import { aboutJob, aboutPod } from "../symptom.ts";
import type { Detector } from "./detector.ts";
import { confirmedStall } from "./progress.ts";

/** Every pod runs, and the exporter has seen no work in the metrics and no output in the logs. */
export const hangs: Detector = {
  name: "hangs",
  detect(facts, found) {
    const quiet = facts.memory.activity?.quiet;
    // Peers that wait for a dead member, or outlast finished work, are quiet too.
    if (!quiet || found.length > 0 || facts.settings.hangAfter === 0 || confirmedStall(facts) || !isAbout(quiet, facts))
      return [];
    const { since, watchedSince, lacks, oddPod } = quiet;
    const odd = facts.pods.find(({ meta }) => meta.name === oddPod?.name);
    const seen = `no ${lacks.join(", no ")} and no log output since ${stampOf(Date.parse(since))}`;
    return [
      {
        ...aboutJob("hangs", facts.job.meta.uid),
        cause: "Hang",
        detail: odd ? `${oddPod?.how}, and the job has had ${seen}` : `every pod runs, with ${seen}`,
        culprit: odd && aboutPod(facts, odd).culprit,
        onset: Date.parse(since),
        watchedSince: Date.parse(watchedSince),
      },
    ];
  },
};

/** Whether these are still the pods, and the runs, that were seen to be quiet. */
function isAbout(quiet: Quiet, { pods, settings }: Facts): boolean {
  const running = pods.filter(isLive).map((pod) => runningPodOf(pod, settings.sidecars));
  return running.every((pod) => pod !== undefined) && digestOfPods(running) === quiet.pods;
}
