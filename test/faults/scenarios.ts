import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { crashes, exitsAfter, isLostAfter, lacksImage, onBrokenGpu, runs } from "./kubelet.ts";
import { STORM } from "./world.ts";

// Each job says what must come of it: `fails` as [by whom, cause], how many pods are `replaced`, how often at least and at most it is `requeued`, and the `grace` in
// which neither may happen. By default, nothing. It may be due `by` a time, or have more pods replaced `inVain`.
// A `large` scenario has too many steps to try each.

const doomed = (name) => ({
  name,
  replicas: 2,
  outcome: () => lacksImage(),
  fails: ["unstick", "ImageNotFound"],
  grace: 90 * SECOND,
});
const withdrawn = (name) => ({ name, replicas: 2, outcome: () => lacksImage(), deletedAfter: 85 * SECOND });
const pytorch = { kind: "PyTorchJob", name: "train", replicas: 2 };
const trial = { kind: "Trial", name: "trial", fails: ["unstick", "ChildFailed"] };
const exits = {
  name: "exits",
  restartPolicy: "Never",
  backoffLimit: 0,
  outcome: () => exitsAfter(20 * SECOND),
  fails: ["owner", "OwnerFailed"],
};

/** The first pods of these replicas meet this fate, and all others run. */
const only = (indexes, generations, outcome) => (index, generation) =>
  indexes.includes(index) && generation < generations ? outcome : runs;

const NODES = ["a", "b", "c", "d", "e", "f"];
const BROKEN = ["a", "b"];

/** Its first pod goes to this node unless that is tainted. If the news of the node is late, it goes there twice. */
const drawnTo = (bad) => ({
  name: `on-${bad}`,
  replicas: 3,
  nodes: [[bad, "c"], ["d"], ["e"]],
  outcome: (_index, _generation, node) => (BROKEN.includes(node) ? onBrokenGpu : runs),
  replaced: 1,
  inVain: 1,
});

/** Each has an image of its own, and three namespaces share them. */
const inOutage = (index) => ({
  name: `sound-${index}`,
  namespace: `team-${index % 3}`,
  image: `registry.example.com/train:${index}`,
  outcome: () => lacksImage(25 * MINUTE),
});

export const SCENARIOS = [
  { name: "a doomed Job", jobs: [doomed("doomed")] },
  {
    name: "a typo that is requeued and then failed, and a late image that is requeued and runs",
    jobs: [
      { ...doomed("typo"), backoffLimit: 0, requeued: [1, 5] },
      { ...pytorch, outcome: only([0, 1], 2, lacksImage()), grace: 90 * SECOND, requeued: [2, 2] },
    ],
    policy: { requeue: {}, patience: "20m" },
  },
  {
    name: "a gang that must leave a node, and has no retry to spend",
    jobs: [{ ...drawnTo("a"), backoffLimit: 0, replaced: 0, inVain: 0, requeued: [1, 1] }],
    policy: { requeue: {} },
  },
  {
    name: "a crash loop whose operator leaves its pods",
    jobs: [{ ...pytorch, outcome: () => crashes(), fails: ["unstick", "CrashLoop"], grace: 2 * MINUTE }],
  },
  {
    name: "one pod to replace",
    jobs: [{ name: "one", replicas: 3, outcome: only([1], 1, onBrokenGpu), replaced: 1, grace: MINUTE }],
  },
  {
    name: "a replica that sticks on every node",
    jobs: [{ ...pytorch, outcome: only([1], 99, onBrokenGpu), replaced: 3, fails: ["unstick", "GpuFault"] }],
  },
  {
    name: "two pods to replace, and a backoffLimit of one",
    jobs: [
      {
        name: "two",
        replicas: 6,
        backoffLimit: 1,
        outcome: only([0, 1], 1, onBrokenGpu),
        replaced: 1,
        fails: ["unstick", "GpuFault"],
      },
    ],
  },
  {
    name: "lost pods that reach a backoffLimit",
    jobs: [
      {
        ...pytorch,
        backoffLimit: 3,
        outcome: only([0], 99, isLostAfter(2 * MINUTE)),
        fails: ["unstick", "RetryLimitExceeded"],
      },
    ],
  },
  {
    name: "restarts and lost pods that stay one below a backoffLimit",
    jobs: [{ ...pytorch, backoffLimit: 7, outcome: only([0], 2, isLostAfter(2 * MINUTE, crashes(2))) }],
  },
  {
    name: "jobs deleted and made again under their names",
    jobs: [
      withdrawn("mended"),
      { name: "mended", submittedAt: 86 * SECOND, replicas: 2, outcome: () => runs },
      withdrawn("unmended"),
      { ...doomed("unmended"), submittedAt: 86 * SECOND },
    ],
  },
  { name: "a stale Trial", jobs: [trial, { ...exits, name: trial.name, parent: trial }] },
  { name: "a failure by the job's own controller", jobs: [exits] },
  {
    name: "jobs deleted as soon as they fail",
    jobs: [
      { ...exits, ttl: 0 },
      { ...doomed("doomed"), ttl: 0 },
    ],
    // Only a message knows of the failure of a job that is gone.
    spared: ["drop", "restartExporter"],
  },
  {
    name: "healthy and recovering jobs",
    jobs: [
      { name: "healthy", replicas: 2, outcome: () => runs },
      { name: "late-image", outcome: () => lacksImage(MINUTE) },
      { ...pytorch, outcome: () => crashes(3) },
    ],
  },
  {
    name: "a job that starts while the API server is paused, and one that does not",
    jobs: [{ name: "late-image", outcome: () => lacksImage(MINUTE) }, doomed("doomed")],
    apiPause: [70 * SECOND, 115 * SECOND],
  },
  {
    name: "a registry's outage, and a typo made during it",
    jobs: [...[0, 1, 2, 3, 4, 5].map(inOutage), { ...doomed("typo"), replicas: 1, grace: 25 * MINUTE }],
    policy: { causes: { ImageNotFound: { grace: "12m" } } },
    large: true,
  },
  {
    name: "two broken nodes, of which one may be tainted at a time",
    nodes: NODES,
    brokenNodes: BROKEN,
    jobs: [
      ...BROKEN.map(drawnTo),
      { name: "everywhere", replicas: 6, nodes: NODES.map((node) => [node]), outcome: () => runs },
    ],
    policy: { nodes: { quarantineFor: "16m" }, patience: "1h" },
    large: true,
  },
  {
    name: "one namespace's flood, and another's one doomed job",
    jobs: [
      ...["a", "b", "c", "d", "e"].map((name) => ({ ...doomed(name), replicas: 1 })),
      { ...doomed("alone"), namespace: "other", submittedAt: 3 * MINUTE, by: STORM + 15 * MINUTE },
    ],
    policy: { budget: { jobs: 5, window: "35m" } },
    large: true,
  },
  {
    name: "more doomed jobs than the budget",
    // The jobs of one namespace stand in line. Only those of several race for the Lease.
    jobs: ["a", "a", "b", "c"].map((team, index) => ({ ...doomed(`job-${index}`), namespace: `team-${team}` })),
    policy: { budget: { jobs: 2, window: "6m" } },
  },
];
