import { CRASH_MEANINGS, type Crash } from "../../shared/crashes/crash.ts";
import { betterCrash } from "../../shared/crashes/culprit.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import { unlessRefused } from "../connect.ts";
import type { Labelled } from "../output/fields.ts";
import { safeLines } from "../output/text.ts";
import { isAboutCrash, readCrashes, saysMoreThanStatus } from "../scan/read-crashes.ts";
import { type Explanation, jobOf } from "./explanation.ts";
import type { Search } from "./find.ts";
import { assessWithCrash } from "./present.ts";

/** From the logs of the job's pods, while there are any. An incident keeps what an installation has read. */
export async function withCrashNow(found: Explanation, { cluster, present }: Search): Promise<Explanation> {
  const now = mayHaveCrashedPods(found) ? await unlessRefused(present()) : undefined;
  if (!now) return found;
  const job = jobOf(found);
  const read = await readCrashes([job.uid], now.inventory, now.policy, cluster);
  const crash = read.crashes.get(job.uid);
  const hasLog = found.is === "recorded" && found.incident.status.crash?.source === "log";
  const unseen = hasLog ? found.unseen : [...found.unseen, ...read.unseen];
  if (found.is === "recorded" || crash?.source !== "log") return { ...found, crash, unseen };
  return { ...found, crash, unseen, assessment: (await assessWithCrash(present, job, crash)) ?? found.assessment };
}

function mayHaveCrashedPods(found: Explanation): boolean {
  if (found.deleted) return false;
  if (found.is === "judged") {
    return found.assessment.state.is === "failed" || isAboutCrash(found.assessment.problem?.finding);
  }
  const { state, finding, crash } = found.incident.status;
  if (isOpen(state)) return isAboutCrash(finding);
  return state === "Failed" && (crash?.source !== "log" || crash.kind === "peer");
}

export function crashOf(explanation: Explanation): Crash | undefined {
  const kept = explanation.is === "recorded" ? explanation.incident.status.crash : undefined;
  const crash = betterCrash(kept, explanation.crash);
  return crash && saysMoreThanStatus(crash) ? crash : undefined;
}

export function crashFields(crash: Crash | undefined): Labelled[] {
  if (!crash) return [];
  const { kind, error, pod, container, rank, node, onlyVictims } = crash;
  const where = [
    `pod ${pod}`,
    `container ${container}`,
    rank !== undefined && `rank ${rank}`,
    node && `on node ${node}`,
  ];
  const lost = "Only the output of victims was left, so the rank that failed first is not known.";
  return [
    ["Error", error, "red"],
    ["Raised in", where.filter(Boolean).join(", ")],
    ["Crash kind", [`${kind}: ${CRASH_MEANINGS[kind]}`, ...(onlyVictims ? [lost] : [])]],
  ];
}

/** A title, and lines that cannot pass for unstick's own. */
export function tracebackSection(crash: Crash | undefined): [string, string[]] {
  const title = `From the ${crash?.source === "terminationMessage" ? "termination message" : "log"} of pod ${crash?.pod}:`;
  return [title, crash?.traceback ? safeLines(crash.traceback).map((line) => `| ${line}`) : []];
}

export function crashData(crash: Crash | undefined): object | undefined {
  if (!crash) return undefined;
  const { kind, error, pod, container, rank, node, source, onlyVictims, traceback } = crash;
  return { kind, error, pod, container, rank, node, source, onlyVictims, traceback };
}
