import type { Change } from "../../events/change.ts";
import type { Unhealthy, Verdict } from "../../shared/classifier/classify.ts";
import { classify } from "../../shared/classifier/classify.ts";
import { vetoOf } from "../../shared/classifier/decide.ts";
import { mergeActivity } from "../../shared/classifier/detectors/hangs.ts";
import { eventsNeeded } from "../../shared/classifier/detectors/index.ts";
import { trackProgress } from "../../shared/classifier/detectors/progress.ts";
import type { NodeFacts, Snapshot } from "../../shared/classifier/facts.ts";
import { countRetries } from "../../shared/classifier/retries.ts";
import { eventsUnread } from "../../shared/classifier/rules/events.ts";
import { spendsRetries } from "../../shared/classifier/rules/grace.ts";
import { withEvents } from "../../shared/kubernetes/api/read-snapshot.ts";
import type { EffectivePolicy } from "../../shared/policy/effective.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import type { Context } from "./context.ts";
import type { IncidentUpdate } from "./incident-update.ts";

/** Classifies a job, and again if the verdict shows that more must be read. Little is, until it is reported or due. */
export async function verdictOn(
  { status, now }: IncidentUpdate,
  first: Snapshot,
  { settings }: EffectivePolicy,
  change: Change,
  context: Context,
): Promise<Verdict> {
  // An account from the future would outrank every true one.
  const said = change.activity && { ...change.activity, at: isoOf(Math.min(now, Date.parse(change.activity.at))) };
  const activity = context.installation.policy.hangs && mergeActivity(status.memory.activity, said);
  const memory = trackProgress(
    countRetries({ ...status.memory, activity }, first, change, settings.countRetries, now),
    first,
    change,
    settings,
    now,
  );
  const mayNeverFit = change.mayNeverFit || memory.tracks.some(({ cause }) => cause === "NeverFits");
  const allNodes = mayNeverFit ? await context.allNodes() : undefined;
  let snapshot: Snapshot = { ...first, allNodes, autoscaler: change.autoscaler };
  let verdict = classify(snapshot, memory, settings, now);
  if (verdict.is === "healthy") return verdict;

  // Nodes come first, since a cordon or a taint can make an action due.
  const urgent = isDue(verdict, now) || verdict.reportAt <= now || spendsRetries(verdict.candidate);
  const names = urgent ? verdict.nodesNeeded : [];
  if (names.length > 0) {
    const nodes = await Promise.all(names.map(async (name) => [name, await readNodeFacts(name, context)] as const));
    snapshot = { ...snapshot, nodes: new Map(nodes) };
    verdict = classify(snapshot, memory, settings, now);
  }
  if (verdict.is === "healthy" || !isDue(verdict, now) || vetoOf(verdict.candidate)?.rule !== eventsUnread.name)
    return verdict;
  const needed = eventsNeeded(snapshot, verdict.memory, change, true);
  return classify(await withEvents(context.cluster, snapshot, needed), memory, settings, now);
}

const isDue = ({ plan }: Unhealthy, now: number) => plan !== undefined && plan.at <= now;

async function readNodeFacts(name: string, context: Context): Promise<NodeFacts> {
  const [node, incident] = await Promise.all([context.node(name), context.nodeIncident(name)]);
  if (incident?.status.state !== "Suspect") return { node, suspicion: undefined };
  const { message, idlePeers, quarantine } = incident.status;
  return { node, suspicion: { message, idlePeers, taintAwaited: quarantine.state === "held" && !quarantine.why } };
}
