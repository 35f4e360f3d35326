import { describe, expect, it } from "vitest";
import { classify } from "../../shared/classifier/classify.ts";
import { digestOfPods, runningPodOf } from "../../shared/classifier/hangs/work.ts";
import { NO_MEMORY } from "../../shared/classifier/memory.ts";
import { CLUSTER_BLOCKERS, EVERY_ACTION, withBlockers } from "../../shared/classifier/plan/blockers.ts";
import { conditionsOf } from "../../shared/classifier/plan/conditions.ts";
import { actAtOf, doubtOf, STAGES } from "../../shared/classifier/plan/plan.ts";
import { parseNode } from "../../shared/kubernetes/objects/node.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { nodeObject } from "../builders/fleet.ts";
import { at, crashed, event, exited, pod, running, snapshot, stamp, waiting } from "../builders/snapshot.ts";

const settingsOf = (policy = {}) => settingsFor(policySchema.parse(policy), []);

/** The most urgent plan at `now`, after an earlier check at 0 that saw the same, or else the pods of `before`. */
function planIn({
  now = 0,
  before = undefined,
  memory = {},
  policy = {},
  installer = false,
  requeue = undefined,
  crash = undefined,
  awaitsLog = false,
  ...objects
}) {
  const settings = { ...settingsOf(policy), installer };
  const earlier = snapshot({ ...objects, pods: before ?? objects.pods });
  const first = classify(earlier, { ...NO_MEMORY, ...memory }, settings, at(0));
  return classify({ ...snapshot(objects), requeue, crash, awaitsLog }, first.memory, settings, at(now)).plan;
}

/** The plan with the cluster's blockers. Its image has been missing since 0, which has a grace of 90 s. */
function blockedPlanIn({ now = 100, earlier = {}, policy = {}, ...surroundings }) {
  const facts = conditionsOf(
    earlier,
    { maxOutageHold: 6 * HOUR, patience: 30 * MINUTE, ...surroundings },
    at(0),
    at(now),
  );
  return withBlockers(planIn({ pods: [noImage], now, policy }), CLUSTER_BLOCKERS, facts);
}

const action = (action) => ({ type: "action", action });
const grace = (grace) => ({ type: "grace", grace });
const notBefore = (seconds) => ({ until: at(seconds) });
const NEVER = notBefore(Number.POSITIVE_INFINITY);
const DOUBT = { until: undefined };
const NOTHING = undefined;

const noImage = pod("a", waiting("ErrImagePull", "manifest unknown"));
const registryDown = pod("a", waiting("ErrImagePull", "503 Service Unavailable"));
const noSecret = pod("a", waiting("CreateContainerConfigError", 'secret "hub" not found'));
const noAnswer = (name) => pod(name, waiting("CreateContainerError", "context deadline exceeded"));
const creating = pod("a", waiting("ContainerCreating"));
const crashing = pod("a", crashed(5));
const terminating = pod("a", running(), { metadata: { deletionTimestamp: stamp(-60) } });
const unscheduled = pod("a", waiting(""), { spec: { nodeName: "" } });
const peer = pod("b", running());
const startingPeer = pod("b", waiting("ContainerCreating"));

const replaced = (uid, node = "elsewhere") => ({ uid, name: uid, replica: "pod", node, at: at(-60) });
const mountFailedAt = (seconds) => ({ a: [event("FailedMount", seconds, 'secret "hub" not found')] });
const imageGrace = (grace) => ({ causes: { ImageNotFound: { grace } } });
const NO_REQUEUE = { requeue: { enabled: false } };
const requeuedUntil = (seconds) => ({ count: 1, cause: "ImageNotFound", firstAt: at(-60), failAt: at(seconds) });
const MOVABLE = { template: { spec: {} } };
const logged = (kind) => ({ kind, source: "log", pod: "a", podUid: "a", container: "main" });
const neverStarted = (name, nodeName) =>
  pod(
    name,
    { state: { terminated: { exitCode: 128, reason: "StartError", message: "context deadline exceeded" } } },
    {
      spec: { nodeName, restartPolicy: "Never" },
      status: { phase: "Failed" },
    },
  );
const refused = (name) =>
  pod(name, waiting(""), {
    spec: { nodeName: "node-a" },
    status: { phase: "Failed", reason: "UnexpectedAdmissionError" },
  });
const FAILED_STARTS = { pods: [neverStarted("x", "node-a"), neverStarted("y", "node-a")], spec: { parallelism: 1 } };
const LAST_RETRY = {
  pods: [crashing, pod("b", running(-60))],
  spec: { ...MOVABLE, backoffLimit: 6, completionMode: "Indexed" },
  crash: { ...logged("unclear"), node: "node-a" },
};
const FORCE = { causes: { StuckTerminating: { action: "forceDelete" } } };
const WORK_QUEUE = { completions: null };
const ON_A_BAD_NODE = { pods: [noImage, peer] };
const SPARED = { before: [noSecret, peer], spec: WORK_QUEUE, policy: { classes: { node: { action: "fail" } } } };
const kubelet = (renewed, node = {}) => ({ name: "node-a", node, renewedAt: at(renewed) });
const nodeA = (options = {}, suspicion = undefined) => ({
  "node-a": { node: parseNode(nodeObject("node-a", options)), suspicion },
});
const SUSPECT = { message: "", idlePeers: 0, taintAwaited: false };
const FAIL_STALLED = { classes: { stalled: { action: "fail" } } };
const collectorOutlives = (exitCode) =>
  pod("a", running(), {
    spec: { restartPolicy: "Never", containers: ["main", "metrics-collector"].map((name) => ({ name, image: name })) },
    status: {
      containerStatuses: [
        { name: "main", ...exited(exitCode) },
        { name: "metrics-collector", ...running() },
      ],
    },
  });

const quietJob = (quiet, longestPauseSeconds = 0) => {
  const pods = digestOfPods([runningPodOf(snapshot({ pods: [peer] }).pods[0], [])]);
  const times = { since: stamp(0), watchedSince: stamp(0), until: stamp(60) };
  const activity = {
    at: stamp(0),
    longestPauseSeconds,
    quiet: { ...times, pods, lacks: [], hasWorked: true, ...quiet },
  };
  return { pods: [peer], memory: { activity }, policy: { causes: { Hang: { action: "fail" } } } };
};

// Each row is a situation, what the classifier sees, and the rule's effect. A rule needs a row with an effect, and a
// near miss with NOTHING. Rows go through all four stages, so a time that changes nothing is NOTHING.
const ROWS = {
  noWayToFail: [
    ["its operator undid the write", { pods: [noImage], memory: { whyNotFailed: "undone" } }, action("report")],
    ["it has not been written yet", { pods: [noImage] }, NOTHING],
  ],
  quietTogether: [
    ["it is one of seven", quietJob({ together: 7 }), action("report")],
    ["it is alone", quietJob({}), NOTHING],
  ],
  longPauses: [
    ["it has survived 10 minutes", quietJob({}, 600), grace(50 * MINUTE)],
    ["it has not been seen to work", quietJob({ hasWorked: false }), grace(3 * HOUR)],
    ["it has survived 9 minutes", quietJob({}, 540), NOTHING],
  ],
  peersStarted: [
    ["a peer runs on another node", ON_A_BAD_NODE, { type: "reclassify", class: "node" }],
    ["a Secret that the peer has found", { pods: [noSecret, peer] }, NOTHING],
    ["the peer has not started", { pods: [noImage, startingPeer] }, NOTHING],
  ],
  freshPodFirst: [
    ["its runtime does not answer", { pods: [noAnswer("a")] }, action("replace")],
    ["nor does another node's", { pods: [noAnswer("a"), noAnswer("b")] }, NOTHING],
    ["it is a replacement", { pods: [noAnswer("a")], memory: { replacements: [replaced("x")] } }, NOTHING],
    ["its spec may be wrong", { pods: [pod("a", waiting("CreateContainerConfigError", "bad subPath"))] }, NOTHING],
  ],
  crashLog: [
    ["a hardware error", { pods: [crashing], crash: logged("node") }, { type: "reclassify", class: "node" }],
    ["storage is away", { pods: [crashing], crash: logged("service") }, { type: "reclassify", class: "transient" }],
    [
      "a bug on a suspect node",
      { pods: [crashing], crash: logged("program"), nodes: nodeA({}, SUSPECT) },
      { class: "crashing" },
    ],
    ["the log does not say", { pods: [crashing], crash: logged("unclear") }, NOTHING],
  ],
  neverStartsThere: [
    ["two pods on one node", FAILED_STARTS, { type: "reclassify", class: "node" }],
    [
      "two pods on two nodes",
      { ...FAILED_STARTS, pods: [neverStarted("x", "node-a"), neverStarted("y", "node-b")] },
      NOTHING,
    ],
  ],
  triesOtherNode: [
    ["its peer runs on", LAST_RETRY, { type: "reclassify", class: "node" }],
    ["the log shows a bug", { ...LAST_RETRY, crash: { ...LAST_RETRY.crash, kind: "program" } }, NOTHING],
    ["it has been moved already", { ...LAST_RETRY, requeue: requeuedUntil(600) }, NOTHING],
    ["it has never worked", { ...LAST_RETRY, pods: [crashing] }, NOTHING],
  ],
  refusedByNode: [
    [
      "it cannot be requeued",
      { ...FAILED_STARTS, pods: ["x", "y"].map(refused), policy: NO_REQUEUE },
      action("report"),
    ],
    ["it can", { ...FAILED_STARTS, pods: ["x", "y"].map(refused) }, NOTHING],
  ],
  nextPodMoves: [
    ["the node is cordoned", { ...FAILED_STARTS, nodes: nodeA({ spec: { unschedulable: true } }) }, DOUBT],
    ["it is not", { ...FAILED_STARTS, nodes: nodeA() }, NOTHING],
  ],
  logUnread: [
    ["the action has just come due", { pods: [crashing], awaitsLog: true, now: 60 }, DOUBT],
    ["it has waited half a minute", { pods: [crashing], awaitsLog: true, now: 90 }, NOTHING],
  ],
  onSuspectNode: [
    [
      "a crash on a suspect node",
      { pods: [crashing], nodes: nodeA({}, SUSPECT) },
      { type: "reclassify", class: "node" },
    ],
    ["its node is not suspect", { pods: [crashing], nodes: nodeA() }, NOTHING],
    ["no node makes a Secret missing", { pods: [noSecret], nodes: nodeA({}, SUSPECT) }, NOTHING],
  ],
  installer: [
    ["it installs something", { pods: [noImage], installer: true }, action("report")],
    ["any other job", { pods: [noImage] }, NOTHING],
  ],
  tooFewCrashes: [
    ["four restarts", { pods: [pod("a", crashed(4))] }, action("report")],
    ["five restarts", { pods: [crashing] }, NOTHING],
  ],
  ownerGivesUp: [
    ["a backoffLimit of 10", { pods: [crashing], spec: { backoffLimit: 10 } }, action("report")],
    ["a backoffLimit of 11", { pods: [crashing], spec: { backoffLimit: 11 } }, NOTHING],
  ],
  alreadyForced: [
    [
      "it was forced",
      { pods: [terminating], policy: FORCE, memory: { replacements: [replaced("a")] } },
      action("report"),
    ],
    ["another pod was", { pods: [terminating], policy: FORCE, memory: { replacements: [replaced("z")] } }, NOTHING],
  ],
  grace: [
    ["the default", { pods: [noImage] }, grace(90 * SECOND)],
    ["the policy's", { pods: [noImage], policy: imageGrace("5m") }, grace(5 * MINUTE)],
    ["a retry meets the same error", { pods: [noImage], requeue: requeuedUntil(900) }, NOTHING],
    ["it is only reported", { pods: [noImage], policy: { causes: { ImageNotFound: { action: "report" } } } }, NOTHING],
  ],
  workAtStake: [
    ["it once ran for five minutes", { pods: [crashing], memory: { longestRunSeconds: 300 } }, grace(30 * MINUTE)],
    ["it may have run unwatched", { pods: [crashing], memory: { mayHaveRun: true } }, grace(30 * MINUTE)],
    ["it ran a second less", { pods: [crashing], memory: { longestRunSeconds: 299 } }, NOTHING],
  ],
  nextPull: [
    ["not found after a long outage", { before: [registryDown], pods: [noImage], now: 600 }, grace(330 * SECOND)],
    ["not found all along", { pods: [noImage], now: 600 }, NOTHING],
  ],
  notForRequeue: [
    ["requeues are off", { pods: [noImage], policy: NO_REQUEUE }, action("fail")],
    [
      "the policy says fail",
      { ...ON_A_BAD_NODE, spec: { backoffLimit: 0 }, policy: { classes: { missing: { action: "fail" } } } },
      action("fail"),
    ],
    ["the default", { pods: [noImage] }, NOTHING],
  ],
  cannotRequeue: [
    ["its suspension was refused", { pods: [noImage], memory: { whyNotRequeued: "refused" } }, action("fail")],
    ["a plain Job", { pods: [noImage] }, NOTHING],
  ],
  outOfRetries: [
    ["it is time to give up", { pods: [noImage], requeue: requeuedUntil(0) }, action("fail")],
    ["it is a second before", { pods: [noImage], requeue: requeuedUntil(1) }, NOTHING],
    ["it is stuck on something else", { pods: [noSecret], requeue: requeuedUntil(0) }, NOTHING],
  ],
  leavesNode: [
    ["no other node is as empty", { ...ON_A_BAD_NODE, spec: MOVABLE, nodes: nodeA({}, SUSPECT) }, action("requeue")],
    [
      "a taint is coming",
      { ...ON_A_BAD_NODE, spec: MOVABLE, nodes: nodeA({}, { ...SUSPECT, taintAwaited: true }) },
      NOTHING,
    ],
  ],
  noOtherNode: [
    [
      "it avoids a node",
      { pods: [unscheduled], now: 900, annotations: { "unstick.dev/avoided-nodes": "n0" } },
      action("requeue"),
    ],
    ["it avoids none", { pods: [unscheduled], now: 900 }, NOTHING],
  ],
  cannotReplace: [
    ["no failure is allowed", { ...ON_A_BAD_NODE, spec: { backoffLimit: 0 } }, action("requeue")],
    [
      "stuck on the same node",
      { ...ON_A_BAD_NODE, memory: { replacements: [replaced("z", "node-a")] } },
      action("requeue"),
    ],
    ["one failure is allowed", { ...ON_A_BAD_NODE, spec: { backoffLimit: 1 } }, NOTHING],
  ],
  wouldReturn: [
    [
      "no other node is as empty",
      { ...ON_A_BAD_NODE, policy: NO_REQUEUE, nodes: nodeA({}, SUSPECT) },
      grace(30 * MINUTE),
    ],
    ["its node has not been judged", { ...ON_A_BAD_NODE, nodes: nodeA() }, grace(315 * SECOND)],
    ["another node is idle", { ...ON_A_BAD_NODE, nodes: nodeA({}, { ...SUSPECT, idlePeers: 1 }) }, NOTHING],
    ["its node is cordoned", { ...ON_A_BAD_NODE, nodes: nodeA({ spec: { unschedulable: true } }, SUSPECT) }, NOTHING],
  ],
  warmUp: [
    ["its node has just rebooted", { ...ON_A_BAD_NODE, nodes: nodeA({ readyAt: -10 }) }, grace(6 * MINUTE)],
    ["its node has been up for an hour", { ...ON_A_BAD_NODE, nodes: nodeA() }, NOTHING],
  ],
  lastResort: [
    ["the pod cannot be replaced", { ...ON_A_BAD_NODE, spec: { backoffLimit: 0 } }, grace(30 * MINUTE)],
    [
      "it can leave a suspect node",
      { ...ON_A_BAD_NODE, spec: { backoffLimit: 0 }, nodes: nodeA({}, SUSPECT) },
      NOTHING,
    ],
    ["it was never to be replaced", { pods: [noImage], spec: { backoffLimit: 0 } }, NOTHING],
  ],
  finishedWork: [
    ["its work succeeded", { pods: [collectorOutlives(0)], policy: FAIL_STALLED }, action("report")],
    ["its work failed", { pods: [collectorOutlives(1)], policy: FAIL_STALLED }, NOTHING],
  ],
  toleratedLoss: [
    ["another pod works the queue", { ...SPARED, pods: [noSecret, peer] }, action("report")],
    ["every pod must complete", { ...SPARED, pods: [noSecret, peer], spec: {} }, NOTHING],
  ],
  notice: [
    ["the policy asks for more than the grace", { pods: [noImage], policy: { notice: "10m" } }, notBefore(600)],
    ["the fifth restart comes late", { before: [pod("a", crashed(4))], pods: [crashing], now: 100 }, notBefore(115)],
    ["it comes early in the grace", { before: [pod("a", crashed(4))], pods: [crashing], now: 45 }, NOTHING],
  ],
  noLongerTolerated: [
    ["the last working pod has gone", { ...SPARED, pods: [noSecret], now: 600 }, notBefore(960)],
    ["there never was one", { ...SPARED, before: [noSecret], pods: [noSecret], now: 600 }, NOTHING],
  ],
  eventsUnread: [
    ["a start error", { pods: [noImage], events: null }, DOUBT],
    ["its Events are read", { pods: [noImage] }, NOTHING],
    ["a crash", { pods: [crashing], events: null }, NOTHING],
  ],
  pullInProgress: [
    [
      "Pulling is the newest",
      { pods: [noImage], events: { a: [event("Failed", 10), event("Pulling", 20)] }, now: 90 },
      DOUBT,
    ],
    [
      "Failed is the newest",
      { pods: [noImage], events: { a: [event("Pulling", 10), event("Failed", 20)] }, now: 90 },
      NOTHING,
    ],
    ["silent for longer than any back-off", { pods: [noImage], now: 391 }, DOUBT],
    ["silent for a second less", { pods: [noImage], now: 390 }, NOTHING],
  ],
  containerRunning: [
    ["it has started again", { pods: [pod("a", crashed(6, running()))] }, DOUBT],
    ["it is in back-off", { pods: [pod("a", crashed(6))] }, NOTHING],
  ],
  peersStarting: [
    ["a peer is still starting", { pods: [noSecret, startingPeer], now: 1799 }, DOUBT],
    ["patience has run out", { pods: [noSecret, startingPeer], now: 1800 }, NOTHING],
  ],
  staleEvent: [
    ["it last failed early in the grace", { pods: [creating], events: mountFailedAt(100), now: 180 }, DOUBT],
    ["it failed again near the end", { pods: [creating], events: mountFailedAt(150), now: 180 }, NOTHING],
  ],
  silentPeer: [
    ["its node's Ready is Unknown", { pods: [noImage], nodes: nodeA({ conditions: { Ready: "Unknown" } }) }, DOUBT],
    ["its node reports", { pods: [noImage], nodes: nodeA() }, NOTHING],
  ],
};

const HOLD = { value: "1h", ms: HOUR };

const CLUSTER_ROWS = {
  paused: [
    ["paused", { paused: true }, NEVER],
    ["just resumed", { earlier: { paused: true } }, NOTHING],
  ],
  noLease: [
    ["the Lease may not be read", { controlIsUnreadable: true }, NEVER],
    ["it is read", { controlIsUnreadable: false }, NOTHING],
  ],
  outage: [
    ["a failure", { outageSince: at(0), policy: NO_REQUEUE }, NEVER],
    ["a first requeue", { outageSince: at(0) }, notBefore(1800)],
    ["a later requeue", { outageSince: at(0), cannotWait: true }, NOTHING],
    ["past maxHold", { outageSince: at(0), now: 6 * 3600 }, NOTHING],
  ],
  hold: [
    ["a new hold runs from now", { hold: HOLD }, notBefore(3700)],
    ["an early hold runs from the end of the grace", { hold: HOLD, now: 10 }, notBefore(3690)],
    ["the administrator allows less", { hold: HOLD, maxHold: 10 * MINUTE }, notBefore(690)],
    ["the annotation was removed", { earlier: { hold: { value: "1h", seenAt: at(0) } } }, NOTHING],
  ],
  afterOutage: [
    ["it ended within the grace", { earlier: { outageSince: at(0) }, now: 30 }, notBefore(120)],
    ["the kubelet may have backed off for as long as it lasted", { earlier: { outageSince: at(0) } }, notBefore(200)],
    ["it lasted longer than any back-off", { earlier: { outageSince: at(0) }, now: 3600 }, notBefore(3960)],
    ["it goes on", { earlier: { outageSince: at(0) }, outageSince: at(0) }, NOTHING],
  ],
  reconfirm: [
    ["resumed within the grace", { resumedAt: at(50) }, notBefore(140)],
    ["a long grace", { resumedAt: at(3500), now: 3500, policy: imageGrace("1h") }, notBefore(3860)],
    ["resumed before the trouble", { resumedAt: at(-1) }, NOTHING],
  ],
  firstOfMany: [
    ["no similar job has started since", { firstOfManyUntil: Number.MAX_SAFE_INTEGER, policy: NO_REQUEUE }, DOUBT],
    ["a requeue can be undone", { firstOfManyUntil: Number.MAX_SAFE_INTEGER }, NOTHING],
    ["similar jobs still start", { firstOfManyUntil: undefined }, NOTHING],
  ],
  staleStatus: [
    ["out of touch within the grace", { earlier: { outOfTouchAt: at(50) } }, notBefore(140)],
    ["a short grace", { earlier: { outOfTouchAt: at(50) }, policy: imageGrace("5s") }, notBefore(110)],
    ["its node has come back", { kubelet: kubelet(100, { readyChangedAt: at(80) }) }, notBefore(170)],
    ["out of touch before the trouble", { earlier: { outOfTouchAt: at(-1) } }, NOTHING],
  ],
  unconfirmedHang: [
    ["the Lease does not show it", { hangIsUnconfirmed: true }, DOUBT],
    ["it does", { hangIsUnconfirmed: false }, NOTHING],
  ],
  oldMessage: [
    ["an old message", { messageIsOld: true }, DOUBT],
    ["a recent one", { messageIsOld: false }, NOTHING],
  ],
  silentNode: [
    ["Ready is Unknown", { kubelet: kubelet(100, { silent: true }) }, DOUBT],
    ["its heartbeat is 31 s old", { kubelet: kubelet(69) }, DOUBT],
    ["its heartbeat is 30 s old", { kubelet: kubelet(70) }, NOTHING],
    [
      "its clock is an hour behind",
      { kubelet: kubelet(-3500), earlier: { lateHeartbeat: { node: "node-a", renewedAt: at(-3510), seenAt: at(90) } } },
      NOTHING,
    ],
  ],
};

const rules = Object.values(STAGES).flat();

it("has a row with an effect and a near miss for each rule", () => {
  const covered = Object.entries({ ...ROWS, ...CLUSTER_ROWS })
    .filter(([, rows]) => rows.some(([, , effect]) => effect) && rows.some(([, , effect]) => !effect))
    .map(([name]) => name);
  expect(covered.sort()).toEqual(rules.map(({ name }) => name).sort());
});

describe.for([
  { table: ROWS, judge: planIn },
  { table: CLUSTER_ROWS, judge: blockedPlanIn },
])("rules, table %#", ({ table, judge }) => {
  describe.for(Object.keys(table))("%s", (name) => {
    it.for(table[name])("%s", ([, situation, effect]) => {
      const { reasons, blockers, action, class: causeClass } = judge(situation);
      const own = [...reasons, ...blockers].filter(({ rule }) => rule === name);
      expect(own.map((one) => ({ action, class: causeClass, ...one }))).toMatchObject(effect ? [effect] : []);
    });
  });
});

describe("blockers", () => {
  const plan = planIn({ pods: [noImage] });
  const blocker = (until, blocks = EVERY_ACTION) => ({ name: `${until}`, blocks, check: () => ({ why: "", until }) });

  it("wait for the longest, in either order", () => {
    const both = [blocker(at(300)), blocker(at(120))];
    expect([both, both.toReversed()].map((rules) => actAtOf(withBlockers(plan, rules, {})))).toEqual([
      at(300),
      at(300),
    ]);
  });

  it("keep a doubt beside a wait", () => {
    expect(doubtOf(withBlockers(plan, [blocker(undefined), blocker(at(300))], {})).rule).toBe("undefined");
  });

  it("leave out one that ends before the action is due, or that names another action", () => {
    expect(withBlockers(plan, [blocker(at(60)), blocker(at(300), ["replace"])], {}).blockers).toEqual([]);
  });
});
