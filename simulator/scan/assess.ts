import type { JobRef } from "../../events/envelope.ts";
import type { Unhealthy } from "../../shared/classifier/classify.ts";
import { classify, type Verdict } from "../../shared/classifier/classify.ts";
import { vetoOf } from "../../shared/classifier/decide.ts";
import { trackProgress } from "../../shared/classifier/detectors/progress.ts";
import type { Snapshot } from "../../shared/classifier/facts.ts";
import type { Finding } from "../../shared/classifier/finding.ts";
import { type Memory, NO_MEMORY } from "../../shared/classifier/memory.ts";
import { failureKeyOf, outageStart } from "../../shared/classifier/outages/burst.ts";
import { eventsUnread } from "../../shared/classifier/rules/events.ts";
import type { Candidate } from "../../shared/classifier/rules/rule.ts";
import type { JobState } from "../../shared/kinds/job.ts";
import { stateOf } from "../../shared/kinds/job-tree.ts";
import { readNamespace } from "../../shared/kubernetes/api/read-snapshot.ts";
import { hasEnded } from "../../shared/kubernetes/objects/pod-facts.ts";
import { type EffectivePolicy, effectivePolicy } from "../../shared/policy/effective.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import type { Settings } from "../../shared/policy/settings.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import type { Inventory } from "./inventory.ts";
import { jobTreesOf, type SeenJobTree } from "./job-trees.ts";
import { beganAt, stalledSince } from "./onset.ts";
import type { SuspectNode } from "./suspect-node.ts";

/** What enforce mode would do. `unknown` is for a job of which only the pods were seen. */
export type ExpectedAction =
  | { action: "fail" | "replace"; grace: number; heldBy: string | undefined }
  | { action: "report" | "wait" | "unknown"; why?: string };

export interface Problem {
  /** As an incident would be: Suspect until the problem has lasted long enough to be reported. */
  state: "Stuck" | "Suspect";
  /** When it counts as stuck. Infinite while there is too little evidence. */
  reportAt: number;
  finding: Finding;
  ground: ReturnType<typeof failureKeyOf>;
  effects: Candidate["effects"];
  expected: ExpectedAction;
}

export interface Assessment {
  job: JobRef;
  state: JobState;
  optedOut: boolean;
  unseenKind: string | undefined;
  problem: Problem | undefined;
  /** Where its pods are. */
  nodes: string[];
}

/** Judges every job as an installation that enforces everywhere would. */
export async function assess(
  inventory: Inventory,
  policy: Policy,
  suspects: SuspectNode[] = [],
): Promise<Assessment[]> {
  const { cluster, now } = inventory;
  const installation = { cluster: "", home: "", policy, enforce: true };
  const assessments: Assessment[] = [];
  const nodeFacts = nodeFactsOf(inventory, suspects);
  for await (const tree of jobTreesOf(inventory)) {
    const { job, parents } = tree;
    const { namespace } = job.ref;
    const effective = effectivePolicy(
      installation,
      job,
      parents,
      (await readNamespace(cluster, namespace))?.labels ?? {},
    );
    const state = stateOf(tree);
    const optedOut = effective.mode === "off";
    let problem: Problem | undefined;
    if (state.is === "active" && !optedOut) {
      const memory = { ...NO_MEMORY, activity: inventory.quiet?.get(job.ref.uid) };
      const verdict = classifyFromOnsets({ ...tree, ...nodeFacts }, memory, effective.settings, now);
      if (verdict.is === "unhealthy") problem = problemOf(verdict, tree, effective, now);
    }
    const unseenKind = tree.unseenOwner?.kind;
    const nodes = [...new Set(tree.pods.flatMap((pod) => (pod.node && !hasEnded(pod) ? [pod.node] : [])))];
    assessments.push({ job: job.ref, state, optedOut, unseenKind, problem, nodes });
  }
  holdForOutages(assessments, policy, now);
  return assessments;
}

function nodeFactsOf({ nodes }: Inventory, suspects: SuspectNode[]): Pick<Snapshot, "nodes" | "allNodes"> {
  const facts: Snapshot["nodes"] = new Map([...nodes].map(([name, node]) => [name, { node, suspicion: undefined }]));
  for (const { name, message, idlePeers } of suspects)
    facts.set(name, { node: nodes.get(name), suspicion: { message, idlePeers, taintAwaited: false } });
  return { nodes: facts, allNodes: nodes.size > 0 ? [...nodes.values()] : undefined };
}

/** A first check starts every clock now. The second is as if we had been watching since each symptom began. */
function classifyFromOnsets(snapshot: Snapshot, memory: Memory, settings: Settings, now: number): Verdict {
  const first = classify(
    snapshot,
    trackProgress(memory, snapshot, stalledSince(snapshot, settings, now), settings, now),
    settings,
    now,
  );
  if (first.is === "healthy") return first;
  const tracks = first.memory.tracks.map((track) => {
    const symptom = first.symptoms.find(({ key }) => key === track.key);
    const since = Math.min(track.since, (symptom && beganAt(symptom, snapshot)) || now);
    return { ...track, since, stepSince: since, confirmedAt: track.confirmedAt && since };
  });
  return classify(snapshot, { ...first.memory, tracks }, settings, now);
}

function problemOf(verdict: Unhealthy, tree: SeenJobTree, effective: EffectivePolicy, now: number): Problem {
  const { finding, candidate, reportAt } = verdict;
  return {
    state: reportAt <= now ? "Stuck" : "Suspect",
    reportAt,
    finding,
    ground: failureKeyOf(candidate),
    effects: candidate.effects,
    expected: expectedActionOf(verdict, tree, effective, now),
  };
}

function expectedActionOf(
  verdict: Unhealthy,
  { unseenOwner }: SeenJobTree,
  { mode, annotated }: EffectivePolicy,
  now: number,
): ExpectedAction {
  const { plan, reportAt, candidate, finding } = verdict;
  if (!Number.isFinite(reportAt)) return { action: "wait", why: "too few crashes to tell" };
  if (!plan) return { action: "report" };
  if (unseenOwner) return { action: "unknown", why: `its ${unseenOwner.kind} was not seen` };
  if (mode !== "enforce") return { action: "report", why: "it is only observed" };
  // A crashing container is running at one check and not at the next, and unread Events have their own warning.
  const veto = vetoOf(candidate);
  const vetoed = plan.at <= now && veto?.rule !== eventsUnread.name && finding.class !== "crashing";
  const held = annotated.hold?.ms ? `its owner holds it for ${annotated.hold.value}` : undefined;
  const heldBy = held ?? (vetoed ? veto?.why : undefined);
  return { action: plan.action, grace: plan.grace, heldBy };
}

function holdForOutages(assessments: Assessment[], { outage }: Policy, now: number): void {
  if (outage.maxHold === 0) return;
  const unhealthy = assessments.flatMap(({ job: { namespace }, problem }) =>
    problem?.ground ? [{ ...problem, ...problem.ground, namespace, since: problem.finding.since }] : [],
  );
  for (const related of groupBy(unhealthy, ({ finding, scope }) => `${finding.cause} ${scope}`).values()) {
    related.sort((a, b) => a.since - b.since);
    const [newest, ...others] = related.toReversed();
    const began = newest && outageStart(newest, others, outage, now);
    if (began === undefined) continue;
    for (const { expected, since } of related) {
      if ("grace" in expected && since + outage.window >= began) expected.heldBy ??= "it looks like an outage";
    }
  }
}

export function describeExpected(expected: ExpectedAction, { pods }: Finding): string {
  if ("grace" in expected) {
    const verb = expected.action === "fail" ? "fail" : `replace pod ${pods[0]?.name}`;
    return expected.heldBy ? `would wait: ${expected.heldBy}` : `would ${verb} after ${formatDuration(expected.grace)}`;
  }
  const words = { report: "report only", wait: "would wait", unknown: "unknown" }[expected.action];
  return expected.why ? `${words}: ${expected.why}` : words;
}
