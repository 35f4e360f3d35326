import { describe, expect, it } from "vitest";
import { redactJob } from "../../hosts/recorder/redact.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { writeInTurn } from "../../shared/kubernetes/api/write-in-turn.ts";
import { parseKueueWorkload, WORKLOADS, WORKLOADS_V1BETA1 } from "../../shared/kubernetes/objects/kueue-workload.ts";
import { parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { avoidedNodes } from "../../shared/requeue/avoid-nodes.ts";
import { formatMark, REQUEUED } from "../../shared/requeue/mark.ts";
import { readQueueWorkload } from "../../shared/requeue/queue-workload.ts";
import { requeueSafety } from "../../shared/requeue/safety.ts";
import { resumeWrites, suspendWrites, suspensionOf } from "../../shared/requeue/writes.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { mergePatch } from "../../simulator/merge-patch.ts";
import { SIMULATION } from "../builders/workloads.ts";
import { objectsOf } from "../harness/manifests.ts";

const MARK = { count: 2, cause: "ImageNotFound", retryAt: Date.UTC(2030, 0, 1, 8), failAt: Date.UTC(2030, 0, 1, 9) };
const QUEUED = { metadata: { labels: { "kueue.x-k8s.io/queue-name": "gpus" } } };
const policy = { kinds: [{ ...SIMULATION, suspend: "spec.control.paused" }] };
const SAFE = ["job", "tfjob", "pytorchjob", "mpijob-v1", "mpijob-v2beta1", "jobset", "trainjob", "simulation"];

function objectOf(id, changes = {}) {
  const { apiVersion, kind } = SIMULATION;
  const declared = { apiVersion, kind, metadata: { name: "train", namespace: "team" }, spec: {} };
  const object = id === "simulation" ? declared : objectsOf(id, "team", "train", { image: "busybox" }).at(-1);
  const started = { metadata: { uid: id }, status: { startTime: "2030-01-01T07:00:00Z" } };
  return JSON.parse(JSON.stringify([started, changes].reduce(mergePatch, object)));
}
const jobOf = (id, changes?) => kindOf(objectOf(id), policy).parse(objectOf(id, changes));
const treeOf = (job, rest = {}) => ({ job, parts: [], parents: [], pods: [], ...rest });

const workloadFor = (uid, changes = {}) =>
  mergePatch(
    {
      apiVersion: WORKLOADS.apiVersion,
      kind: "Workload",
      metadata: { name: "train-1", namespace: "team", uid: "workload", labels: { "kueue.x-k8s.io/job-uid": uid } },
      spec: { active: true },
    },
    changes,
  );

function podOf(owner, phase, labels = {}) {
  const ownerReferences = [{ ...owner.ref, controller: true }];
  const metadata = { name: "train-0", uid: "pod", labels, ownerReferences };
  return parsePod({ metadata, spec: { containers: [] }, status: { phase } });
}

function inCluster(object, workloadVersion?) {
  const cluster = new MemoryCluster();
  const kind = kindOf(object, policy);
  const target = { resource: kind.resource, namespace: "team", name: "train" };
  cluster.put(kind.resource, object);
  if (workloadVersion) cluster.put(workloadVersion, workloadFor(object.metadata.uid));
  async function read() {
    const tree = treeOf(kind.parse(await cluster.get(target)));
    return { ...tree, queueWorkload: await readQueueWorkload(cluster, tree) };
  }
  return {
    cluster,
    read,
    get: () => cluster.get(target),
    patch: (body) => cluster.write({ verb: "patch", target, body }),
    suspend: async (upTo?) => writeInTurn(cluster, suspendWrites(await read(), MARK).slice(0, upTo)),
    resume: async (nodes = [], upTo?) => writeInTurn(cluster, resumeWrites(await read(), nodes).slice(0, upTo)),
  };
}

describe("whether a requeue is safe", () => {
  it.for([
    ["job", true],
    ["pytorchjob", true],
    ["mpijob-v2beta1", true],
    ["jobset", false],
    ["trainjob", false],
    ["simulation", false],
  ])("a %s is safe, and can avoid a node: %s", ([id, canAvoidNodes]) => {
    expect(requeueSafety(treeOf(jobOf(id)))).toEqual({ safe: true, canAvoidNodes });
  });

  const withRule = (action, operator, values) =>
    jobOf("job", { spec: { podFailurePolicy: { rules: [{ action, onExitCodes: { operator, values } }] } } });
  const cronJob = (concurrencyPolicy) =>
    kindOf({ apiVersion: "batch/v1", kind: "CronJob" }).parse({
      metadata: { name: "nightly", uid: "cron" },
      spec: { concurrencyPolicy },
    });
  const withPod = (id, phase, labels?) => treeOf(jobOf(id), { pods: [podOf(jobOf(id), phase, labels)] });
  const queued = (changes?, uid = "job", job = {}) =>
    treeOf(jobOf("job", mergePatch(QUEUED, job)), {
      queueWorkload: parseKueueWorkload(WORKLOADS, workloadFor(uid, changes)),
    });
  const annotated = (annotations) => ({ metadata: { annotations } });
  const labelled = (labels) => ({ metadata: { labels } });
  const ray = (spec) => treeOf(jobOf("rayjob", { spec }));

  it.for([
    ["a FailJob rule on a code of the program's own", treeOf(withRule("FailJob", "In", [42]))],
    ["a FailIndex rule", treeOf(withRule("FailIndex", "In", [143]))],
    ["a CronJob that replaces its runs", treeOf(jobOf("job"), { parents: [cronJob("Replace")] })],
    ["a Trial's child", treeOf(jobOf("pytorchjob"), { parents: [jobOf("trial")] })],
    ["a Job with a completed index", withPod("job", "Succeeded")],
    ["a RayJob that shuts its cluster down", ray({ shutdownAfterJobFinishes: true })],
    ["a job with its Workload", queued()],
  ])("%s is safe", ([, tree]) => expect(requeueSafety(tree).safe).toBe(true));

  it.for([
    [/FailJob rule of Job train/, treeOf(withRule("FailJob", "In", [143]))],
    [/FailJob rule/, treeOf(withRule("FailJob", "In", [1]))],
    [/FailJob rule/, treeOf(jobOf("jobset"), { parts: [withRule("FailJob", "NotIn", [42])] })],
    [/FailJob rule/, treeOf(jobOf("trainjob"), { parts: [jobOf("jobset"), withRule("FailJob", "In", [137])] })],
    [/work queue/, treeOf(jobOf("job", { spec: { completions: null }, status: { succeeded: 1 } }))],
    [/nightly has concurrencyPolicy Forbid/, treeOf(jobOf("job"), { parents: [cronJob("Forbid")] })],
    [/hook/, treeOf(jobOf("job", annotated({ "helm.sh/hook": "pre-install" })))],
    [/Airflow follows/, withPod("job", "Pending", { dag_id: "etl" })],
    [/AppWrapper/, treeOf(jobOf("job", labelled({ "workload.codeflare.dev/appwrapper": "w" })))],
    [/train-0 has succeeded/, withPod("tfjob", "Succeeded")],
    [/InPlaceRestart/, treeOf(jobOf("jobset", { spec: { failurePolicy: { restartStrategy: "InPlaceRestart" } } }))],
    [/shutdownAfterJobFinishes/, ray({})],
    [/shared cluster/, ray({ shutdownAfterJobFinishes: true, clusterSelector: { name: "shared" } })],
    [/maxRetry/, treeOf(jobOf("volcano-job"))],
    [/attempts/, treeOf(jobOf("sparkapplication"))],
    [/keeps its pods/, treeOf(jobOf("workflow"))],
    [/no way to suspend this Trial/, treeOf(jobOf("trial"))],
    [/names no suspend field/, treeOf(kindOf(SIMULATION, { kinds: [SIMULATION] }).parse(objectOf("simulation")))],
    [/not found/, treeOf(jobOf("job", QUEUED))],
    [/each Job inside/, treeOf(jobOf("jobset"), { parts: [jobOf("job", QUEUED)] })],
    [/parent/, queued({}, "another")],
    [/somebody else has deactivated/, queued({ spec: { active: false } })],
    [/MultiKueue/, queued({}, "job", labelled({ "kueue.x-k8s.io/multikueue-origin": "hub" }))],
    [/elastic/, queued({}, "job", annotated({ "kueue.x-k8s.io/elastic-job": "true" }))],
  ])("it is not safe: %s", ([why, tree]) => {
    expect(requeueSafety(tree)).toEqual({ safe: false, why: expect.stringMatching(why) });
  });

  it("a job whose nodes Kueue assigns avoids none", () => {
    const status = { admission: { podSetAssignments: [{ topologyAssignment: { levels: ["rack"] } }] } };
    expect(requeueSafety(queued({ status }))).toEqual({ safe: true, canAvoidNodes: false });
  });
});

describe("suspending and resuming", () => {
  it.for(SAFE)("a %s is suspended with its mark, and resumed without", async (id) => {
    const job = inCluster(objectOf(id));
    await job.suspend();
    const suspended = await job.read();
    expect(suspended.job).toMatchObject({ state: { is: "suspended" }, requeueMark: MARK });
    expect(suspensionOf(suspended)).toBe("ours");
    await job.resume(["node-a"]);
    expect((await job.read()).job).toMatchObject({ state: { is: "active" }, requeueMark: undefined });
  });

  it.for(SAFE)("the recording of a requeued %s gives the same writes", async (id) => {
    const job = inCluster(objectOf(id));
    await job.suspend();
    await job.resume(["node-a"]);
    await job.suspend();
    const tree = await job.read();
    const { version } = tree.job.meta;
    const recorded = mergePatch(redactJob(tree.job.kind, await job.get(), []), {
      metadata: { resourceVersion: version },
    });
    expect(resumeWrites(treeOf(tree.job.kind.parse(recorded)), [])).toEqual(resumeWrites(tree, []));
  });

  it("a Job is resumed without its old startTime", async () => {
    const job = inCluster(objectOf("job"));
    await job.suspend();
    await job.resume();
    expect((await job.get()).status).toEqual({});
  });

  it("a write is refused if the job has changed since it was read", async () => {
    const job = inCluster(objectOf("job"));
    const writes = suspendWrites(await job.read(), MARK);
    await job.patch({ spec: { parallelism: 1 } });
    await expect(writeInTurn(job.cluster, writes)).rejects.toMatchObject({ status: 409 });
  });

  it("a job whose mark was edited is due at once", () => {
    const job = jobOf("job", { metadata: { annotations: { [REQUEUED]: "soon" } }, spec: { suspend: true } });
    expect(job).toMatchObject({ suspension: "ours", requeueMark: { retryAt: 0 } });
  });

  it.for([
    [["unstick"], "ours"],
    [["kubectl-patch"], "theirs"],
    [["unstick", "argocd-controller"], "theirs"],
    [[], "theirs"],
  ])("a marked job whose suspend is managed by %j is %s", ([managers, expected]) => {
    const managedFields = [
      { manager: "kubectl-create", fieldsV1: { "f:spec": { "f:parallelism": {} } } },
      ...managers.map((manager) => ({ manager, fieldsV1: { "f:spec": { "f:suspend": {} } } })),
    ];
    const metadata = { annotations: { [REQUEUED]: formatMark(MARK) }, managedFields };
    const tree = treeOf(jobOf("job", { metadata, spec: { suspend: true } }));
    expect(suspensionOf(tree)).toBe(expected);
    expect(resumeWrites(tree, []).some(({ body }) => body.spec)).toBe(expected === "ours");
  });
});

describe("under Kueue", () => {
  it.for([WORKLOADS, WORKLOADS_V1BETA1])(
    "the Workload of $apiVersion is deactivated, and the job only marked",
    async (version) => {
      const job = inCluster(objectOf("job", QUEUED), version);
      await job.suspend();
      expect(await job.read()).toMatchObject({
        job: { requeueMark: MARK, suspension: "none" },
        queueWorkload: { suspension: "ours" },
      });
    },
  );

  it.for([0, 1, 2].flatMap((suspends) => [0, 1, 2, 3, 4].map((resumes) => [suspends, resumes])))(
    "after %i writes of a suspension and %i of a resume, another resume finishes",
    async ([suspends, resumes]) => {
      const job = inCluster(objectOf("job", QUEUED), WORKLOADS);
      await job.suspend(suspends);
      if (suspends === 2) await job.patch({ spec: { suspend: true } });
      await job.resume(["node-a"], resumes);
      if ((await job.read()).job.requeueMark) await job.resume(["node-a"]);
      const tree = await job.read();
      expect([suspensionOf(tree), tree.job.requeueMark]).toEqual(["none", undefined]);
      expect(tree.queueWorkload.meta.annotations).toEqual({});
      expect(avoidedNodes(tree.job)).toEqual(suspends === 2 ? ["node-a"] : []);
    },
  );

  const refusing = { list: () => Promise.reject(new ApiError(403, "forbidden")) };

  it("a job outside Kueue costs no request, and a queued one needs no right until it is requeued", async () => {
    expect(await readQueueWorkload({}, treeOf(jobOf("job")))).toBeUndefined();
    expect(await readQueueWorkload(refusing, treeOf(jobOf("job", QUEUED)))).toBeUndefined();
    const marked = mergePatch(QUEUED, { metadata: { annotations: { [REQUEUED]: formatMark(MARK) } } });
    await expect(readQueueWorkload(refusing, treeOf(jobOf("job", marked)))).rejects.toThrow("forbidden");
  });

  it("a job that names no queue is known to be Kueue's by its pods", async () => {
    const { cluster } = inCluster(objectOf("job"), WORKLOADS);
    const pods = [podOf(jobOf("job"), "Pending", { "kueue.x-k8s.io/podset": "main" })];
    expect(await readQueueWorkload(cluster, treeOf(jobOf("job"), { pods }))).toBeDefined();
  });
});

describe("avoiding nodes", () => {
  const notOn = (...nodes) => nodes.map((node) => ({ key: "metadata.name", operator: "NotIn", values: [node] }));
  const zone = (name) => ({ matchExpressions: [{ key: "zone", operator: "In", values: [name] }] });

  async function termsAfter(nodeSelectorTerms, ...rounds) {
    const required = nodeSelectorTerms && { nodeSelectorTerms };
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } };
    const job = inCluster(objectOf("job", { spec: { template: { spec: { affinity } } } }));
    for (const nodes of rounds) {
      await job.suspend();
      await job.resume(nodes);
    }
    const { nodeAffinity } = (await job.get()).spec.template.spec.affinity;
    return nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  }

  it("each of the owner's alternatives avoids the nodes, in place of those before", async () => {
    expect(await termsAfter([zone("a"), zone("b"), {}], ["node-a"], ["node-c", "node-b"])).toEqual([
      { ...zone("a"), matchFields: notOn("node-b", "node-c") },
      { ...zone("b"), matchFields: notOn("node-b", "node-c") },
      {},
    ]);
    expect(await termsAfter(undefined, ["node-a"])).toEqual([{ matchFields: notOn("node-a") }]);
  });

  it.for([[undefined], [[zone("a"), zone("b")]], [[{ matchFields: notOn("node-a") }]]])(
    "an empty list leaves the owner's own terms: %j",
    async ([terms]) => expect(await termsAfter(terms, ["node-a", "node-b"], [])).toEqual(terms),
  );

  it.for([
    ["pytorchjob", ["Master", "Worker"]],
    ["mpijob-v2beta1", ["Worker"]],
  ])("a %s avoids them in %j", async ([id, roles]) => {
    const job = inCluster(objectOf(id));
    await job.suspend();
    await job.resume(["node-a"]);
    const specs = Object.entries(Object.values((await job.get()).spec)[0]);
    expect(specs.filter(([, role]) => role.template.spec.affinity).map(([name]) => name)).toEqual(roles);
  });
});
