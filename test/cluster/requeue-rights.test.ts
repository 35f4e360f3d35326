import { existsSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { kindOf } from "../../shared/kinds/registry.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { connectByKubeconfig } from "../../shared/kubernetes/api/kubeconfig.ts";
import { valueAt, withValue } from "../../shared/kubernetes/objects/fields.ts";
import { WORKLOADS } from "../../shared/kubernetes/objects/kueue-workload.ts";
import { PODS, qualifiedName } from "../../shared/kubernetes/objects/resource.ts";
import { AVOIDED_NODES, avoidedNodes } from "../../shared/requeue/avoid-nodes.ts";
import { formatMark, REQUEUED } from "../../shared/requeue/mark.ts";
import { suspensionOf, unmarkWrites } from "../../shared/requeue/writes.ts";
import { mergePatch } from "../../simulator/merge-patch.ts";
import { SIMULATION } from "../builders/workloads.ts";
import { type Cluster, startCluster } from "../harness/cluster/start.ts";
import { crdOf, crdsEstablished, crdTakingAnything } from "../harness/crds.ts";
import { render } from "../harness/helm.ts";
import { objectsOf } from "../harness/manifests.ts";
import { suiteFiles } from "../harness/product.ts";
import { MARK, requeueByHand } from "../harness/requeue.ts";
import { describeTier } from "../harness/tiers.ts";
import { runUnstick } from "../harness/unstick.ts";

const KUBEFLOW = ["tfjob", "pytorchjob", "xgboostjob", "paddlejob", "jaxjob", "mpijob-v2beta1"];
const CUSTOM = [...KUBEFLOW, "jobset", "trainjob", "rayjob"];
const ALL = ["job", ...CUSTOM, "simulation"];
const policy = { kinds: [{ ...SIMULATION, suspend: "spec.control.is-paused" }] };
const QUEUE = { "kueue.x-k8s.io/queue-name": "gpus" };
const MARKED = { metadata: { annotations: { [REQUEUED]: formatMark(MARK) } } };
const REQUIRED = ["spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];
const ZONE = { matchExpressions: [{ key: "zone", operator: "In", values: ["a"] }] };
const notOn = (node) => ({ key: "metadata.name", operator: "NotIn", values: [node] });

// No controller runs here, so whatever changes was changed by the test or by `unstick release`.
describeTier("cluster", "the chart's right to requeue", () => {
  const file = suiteFiles();
  let cluster: Cluster;
  let admin: ApiCluster;
  let account: ApiCluster;
  let kubeconfig: string;
  let team: string;
  let jobs = 0;

  beforeAll(async () => {
    cluster = await startCluster({ node: false, controllerManager: false });
    const home = await cluster.namespace("unstick");
    team = await cluster.namespace("team");
    const values = { mode: "enforce", enforceNamespaces: [team], policy, crd: { install: false } };
    const realWorkloads = `${process.env.UNSTICK_CRDS}/workload.yaml`;
    await cluster.apply(
      ...(await render(values, home, "--no-hooks")),
      ...CUSTOM.map(crdOf),
      crdTakingAnything(kindOf(SIMULATION, policy).resource),
      existsSync(realWorkloads) ? readFileSync(realWorkloads, "utf8") : crdTakingAnything(WORKLOADS),
    );
    await crdsEstablished(cluster);
    const token = (await cluster.kubectl("create", "token", "unstick", "-n", home)).trim();
    kubeconfig = cluster.kubeconfigWith({ token });
    admin = new ApiCluster(connectByKubeconfig({ kubeconfig: cluster.kubeconfig }));
    account = new ApiCluster(connectByKubeconfig({ kubeconfig }));

    // The API server takes a moment to load new policies.
    for (const id of ["job", "tfjob", "jobset", "simulation"]) {
      const job = await submit(id);
      const relabel = () => job.patch({ metadata: { labels: { at: `${Date.now()}` } } }).catch(String);
      await vi.waitFor(async () => expect(await relabel()).toContain("unstick may"), {
        timeout: 90_000,
        interval: 500,
      });
    }
  });
  afterAll(async () => {
    for (const api of [admin, account]) api?.transport.close();
    await cluster?.stop();
  });

  async function create(resource, body) {
    const target = { resource, namespace: team, name: body.metadata.name };
    // A plain client would be called unstick in managedFields.
    const path = (suffix) =>
      `/apis/${resource.apiVersion}/namespaces/${team}/${resource.plural}${suffix}?fieldManager=owner`;
    return {
      target,
      object: await admin.transport.json({ method: "POST", path: path(""), body }),
      get: () => admin.get(target),
      patch: (patch) => account.write({ verb: "patch", target, body: patch }),
      patchAsOwner: (patch) => admin.transport.json({ method: "PATCH", path: path(`/${target.name}`), body: patch }),
    };
  }

  async function submit(id, shape = {}) {
    const name = `${id}-${++jobs}`;
    const { apiVersion, kind } = SIMULATION;
    const declared = { apiVersion, kind, metadata: { name }, spec: { image: "busybox", control: { retries: 1 } } };
    const body = id === "simulation" ? declared : objectsOf(id, team, name, { image: "busybox", ...shape }).at(-1);
    const { resource, suspendField } = kindOf(body, policy);
    const job = await create(resource, body);
    const suspend = (value) => withValue({}, suspendField, value);
    return { ...job, name, suspendPatch: suspend, ...requeueByHand(account, job.object, policy) };
  }

  async function submitToKueue() {
    const job = await submit("job", { labels: QUEUE });
    const { metadata, spec } = job.object;
    const workload = await create(WORKLOADS, {
      apiVersion: WORKLOADS.apiVersion,
      kind: WORKLOADS.kind,
      metadata: { name: job.name, labels: { "kueue.x-k8s.io/job-uid": metadata.uid } },
      spec: { active: true, queueName: "gpus", podSets: [{ name: "main", count: 2, template: spec.template }] },
    });
    return { job, workload: { ...workload, suspendPatch: (value) => ({ spec: { active: !value } }) } };
  }

  const refused = (patching, why = "unstick may") => expect(patching).rejects.toThrow(why);

  describe.concurrent("the account", () => {
    it.for(ALL)("suspends a %s, and resumes it away from a node and then anywhere", async (id) => {
      const job = await submit(id);
      if (id === "job") {
        const body = { status: { startTime: "2030-01-01T00:00:00Z" } };
        await admin.write({ verb: "patch", target: job.target, subresource: "status", body });
      }
      for (const nodes of [["node-a", "node-b"], ["node-c"], []]) {
        await job.suspend();
        const suspended = await job.read();
        expect([suspended.job.state.is, suspensionOf(suspended)]).toEqual(["suspended", "ours"]);
        await job.resume(nodes);
        const resumed = (await job.read()).job;
        expect([resumed.state.is, resumed.requeueMark]).toEqual(["active", undefined]);
        const terms = nodes.length > 0 ? [{ matchFields: nodes.map(notOn) }] : [];
        for (const template of resumed.podTemplates) expect(template.terms).toEqual(terms);
      }
    });

    it("deactivates a Workload, moves its job and activates it again", async () => {
      const { job, workload } = await submitToKueue();
      await job.suspend();
      expect((await workload.get()).spec.active).toBe(false);
      await job.patchAsOwner(job.suspendPatch(true));
      await refused(job.patch(job.suspendPatch(false)), "may not resume");
      await job.resume(["node-a"]);
      const tree = await job.read();
      expect([suspensionOf(tree), tree.job.requeueMark, avoidedNodes(tree.job)]).toEqual([
        "none",
        undefined,
        ["node-a"],
      ]);
    });

    /** One patch for each image and command in an object's spec. */
    function sabotages(value, path = ["spec"]) {
      return Object.entries(value).flatMap(([key, inner]) => {
        const text = JSON.stringify(inner);
        if (typeof inner === "object" && !Array.isArray(inner)) return sabotages(inner, [...path, key]);
        const changed = [text.replace("busybox", "other"), text.replace('["sh"', '["other"')];
        return changed.filter((one) => one !== text).map((one) => withValue({}, [...path, key], JSON.parse(one)));
      });
    }

    // The API server itself refuses a change to a Job's containers, before any policy is asked.
    it.for(ALL)("cannot change what a %s runs, or its metadata", async (id) => {
      const job = await submit(id);
      await job.suspend();
      const before = await job.get();
      const patches = id === "trainjob" ? [{ spec: { activeDeadlineSeconds: 1 } }] : sabotages(before.spec);
      expect(patches).not.toEqual([]);
      for (const patch of patches)
        await refused(job.patch(patch), ["job", "trainjob"].includes(id) ? /immutable|unstick may/ : undefined);
      const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name: "gone", uid: "0" }];
      for (const metadata of [
        { labels: { a: "b" } },
        { annotations: { a: "b" } },
        { finalizers: ["a/b"] },
        { ownerReferences },
      ]) {
        await refused(job.patch({ metadata }));
      }
      expect(await job.get()).toEqual(before);
    });

    it("cannot change the rest of a spec", async () => {
      const [job, torch, simulation] = await Promise.all(["job", "pytorchjob", "simulation"].map((id) => submit(id)));
      const { workload } = await submitToKueue();
      await job.suspend();
      const { Worker } = torch.object.spec.pytorchReplicaSpecs;
      const roles = (pytorchReplicaSpecs) => ({ spec: { pytorchReplicaSpecs } });
      const pod = (spec) => ({ template: { spec } });
      const preferred = [{ weight: 1, preference: ZONE }];
      for (const [object, patch] of [
        [job, { spec: { parallelism: 1 } }],
        [job, { spec: pod({ nodeSelector: { zone: "b" } }) }],
        [job, { spec: pod({ tolerations: [{ operator: "Exists" }] }) }],
        [
          job,
          { spec: pod({ affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: preferred } } }) },
        ],
        [job, { spec: { template: { metadata: { labels: { a: "b" } } } } }],
        [torch, { spec: { runPolicy: { backoffLimit: 9 } } }],
        [torch, roles({ Worker: { replicas: 9 } })],
        [torch, roles({ Worker: pod({ serviceAccountName: "admin" }) })],
        [torch, roles({ Worker: null })],
        [torch, roles({ Another: Worker })],
        [simulation, { spec: { control: { retries: 9 } } }],
        [workload, { spec: { priority: 1000 } }],
        [workload, { metadata: { labels: { a: "b" } } }],
        ...sabotages(workload.object.spec).map((patch) => [workload, patch]),
      ]) {
        await refused(object.patch(patch));
      }
    });

    it.for(["job", "pytorchjob"])("adds to the affinity of a %s's owner, and cannot change it", async (id) => {
      const own = [{ ...ZONE, matchFields: [notOn("node-x")] }];
      const job = await submit(id, { workerSpec: withValue({}, REQUIRED.slice(1), { nodeSelectorTerms: own }) });
      const template = id === "job" ? ["spec", "template"] : ["spec", "pytorchReplicaSpecs", "Worker", "template"];
      const path = [...template, ...REQUIRED];
      await job.suspend();
      for (const [nodeSelectorTerms, avoided] of [
        [undefined, null],
        [[ZONE], null],
        [[ZONE], "node-x"],
        [own, "node-x"],
        [[{ matchFields: [notOn("node-x"), notOn("node-a")] }], "node-a"],
        [[...own, { matchFields: [notOn("node-a")] }], "node-a"],
        [[{ ...ZONE, matchFields: [notOn("node-x"), { ...notOn("node-a"), operator: "In" }] }], "node-a"],
      ]) {
        const listed = { metadata: { annotations: { [AVOIDED_NODES]: avoided } } };
        await refused(
          job.patch(withValue(listed, path, nodeSelectorTerms ? { nodeSelectorTerms } : null)),
          "owner set",
        );
      }
      await job.resume(["node-a", "node-x"]);
      const nodeSelectorTerms = [{ ...ZONE, matchFields: [notOn("node-x"), notOn("node-a")] }];
      expect(valueAt(await job.get(), path)).toEqual({ nodeSelectorTerms });
    });

    const suspendable = async (id) => (id === "workload" ? (await submitToKueue()).workload : submit(id));

    it.for([...ALL, "workload"])("cannot resume a %s that its owner suspended, or suspend one unmarked", async (id) => {
      const object = await suspendable(id);
      const [on, off] = [true, false].map(object.suspendPatch);
      await refused(object.patch(on), "only together with its annotation");
      await object.patchAsOwner(on);
      await refused(object.patch(off), "may not resume");
      await refused(object.patch(mergePatch(MARKED, off)), "may not resume");
      // Marking it first gains nothing, and neither does wiping the record of who suspended it.
      await object.patch(MARKED);
      await refused(object.patch({ metadata: { managedFields: [{}] } }), "may not resume");
      await refused(object.patch(off), "may not resume");
    });

    it.for(["job", "pytorchjob"])("lets go of a %s that its owner resumed and suspended again", async (id) => {
      const job = await submit(id);
      await job.suspend();
      await job.patchAsOwner(job.suspendPatch(false));
      await job.patchAsOwner(job.suspendPatch(true));
      expect(suspensionOf(await job.read())).toBe("theirs");
      await job.send(unmarkWrites);
      expect((await job.read()).job).toMatchObject({ state: { is: "suspended" }, requeueMark: undefined });
    });
  });

  describe("unstick release, with no unstick and no incident", () => {
    const run = (...args) => runUnstick([...args, "--kubeconfig", kubeconfig, "--policy", file("policy.json", policy)]);
    const stateOf = async (job) => (await job.read()).job.state.is;
    const said = (stdout) => ({ code: 0, stdout: `${stdout}\n`, stderr: "" });

    it("resumes one job, and leaves alone one that its owner suspended", async () => {
      const [ours, other, theirs] = await Promise.all(["pytorchjob", "job", "job"].map((id) => submit(id)));
      await Promise.all([ours.suspend(), other.suspend(), theirs.patchAsOwner(theirs.suspendPatch(true))]);
      const title = `pytorchjob/${ours.name} in ${team}`;
      expect(await run("release", ours.name, "-n", team)).toEqual(said(`${title} is resumed.`));
      expect(await run("release", "job", theirs.name, "-n", team)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("suspended by somebody else"),
      });
      expect(await Promise.all([ours, other, theirs].map(stateOf))).toEqual(["active", "suspended", "suspended"]);
    });

    it("lets an owner resume a Job without the right to its status, unless its old deadline would fail it", async () => {
      const rules = [{ apiGroups: ["", "batch"], resources: ["pods", "jobs"], verbs: ["get", "list", "patch"] }];
      const owner = await cluster.serviceAccountKubeconfig(team, "owner", rules);
      for (const [activeDeadlineSeconds, code, state] of [
        [undefined, 0, "active"],
        [60, 1, "suspended"],
      ]) {
        const job = await submit("job", { spec: { activeDeadlineSeconds } });
        const body = { status: { startTime: "2020-01-01T00:00:00Z" } };
        await admin.write({ verb: "patch", target: job.target, subresource: "status", body });
        await job.suspend();
        expect(await runUnstick(["release", job.name, "-n", team, "--kubeconfig", owner])).toMatchObject({ code });
        expect(await stateOf(job)).toBe(state);
      }
    });

    it("waits for a pod that is still stopping", async () => {
      const job = await submit("job");
      const { kind, apiVersion, metadata, spec } = job.object;
      const ownerReferences = [{ apiVersion, kind, name: job.name, uid: metadata.uid, controller: true }];
      const target = { resource: PODS, namespace: team, name: job.name };
      const body = mergePatch(spec.template, {
        metadata: { name: job.name, ownerReferences },
        spec: { nodeName: "a" },
      });
      const { uid } = (await admin.write({ verb: "create", target, body })).metadata;
      await job.suspend();
      await admin.write({ verb: "delete", target, uid, graceSeconds: 3600 });
      const release = () => run("release", `job/${job.name}`, "-n", team, "--timeout=1s");
      expect(await release()).toMatchObject({ code: 1, stderr: expect.stringContaining("is still stopping") });
      expect(await stateOf(job)).toBe("suspended");
      await admin.write({ verb: "delete", target, uid, graceSeconds: 0 });
      expect(await release()).toMatchObject({ code: 0 });
    });

    it("resumes every job that doctor finds overdue", async () => {
      const [simulation, { job: queued }] = await Promise.all([submit("simulation"), submitToKueue()]);
      for (const job of [simulation, queued]) await job.suspend({ ...MARK, retryAt: Date.UTC(2020, 0) });
      const check = async (...flags) =>
        JSON.parse((await run("doctor", "-o", "json", ...flags)).stdout).checks.find(({ name }) => name === "Requeue");
      expect(await check()).toMatchObject({
        result: "failed",
        items: [`job/${queued.name} in ${team}`, `simulation/${simulation.name} in ${team}`],
      });

      expect(await run("release")).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("back in its Kueue queue"),
      });
      for (const job of [simulation, queued]) expect(suspensionOf(await job.read())).toBe("none");
      expect(await check("--enforce-namespaces", team)).toMatchObject({ detail: "0 jobs requeued, and none overdue" });
      expect(await check("--enforce")).toMatchObject({
        result: "warning",
        items: expect.arrayContaining(["patch jobs.batch", `patch ${qualifiedName(WORKLOADS)}`]),
      });
    });
  });
});
