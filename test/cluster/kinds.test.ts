import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { stateOf } from "../../shared/kinds/job-tree.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { connectByKubeconfig } from "../../shared/kubernetes/api/kubeconfig.ts";
import { readParts } from "../../shared/kubernetes/api/read-snapshot.ts";
import { PODS, qualifiedName } from "../../shared/kubernetes/objects/resource.ts";
import { type Cluster, startCluster } from "../harness/cluster/start.ts";
import { crdOf, crdsEstablished } from "../harness/crds.ts";
import { MANIFESTS, manifestOf, objectsOf } from "../harness/manifests.ts";
import { complaintsOf, eventsOf, installIncidentCrd, QUICK_POLICY, suiteFiles } from "../harness/product.ts";
import { createAccount } from "../harness/rbac.ts";
import { describeTier } from "../harness/tiers.ts";
import { startUnstick, type Unstick } from "../harness/unstick.ts";

const image = "Not-A-Valid-Image";
const allowSpecEdits = ["Workflow"];
const POLICY = { ...QUICK_POLICY, allowSpecEdits, causes: { ChildFailed: { grace: "1s" } } };

// The two MPIJobs share a CRD's name, so this one has to go before the other can come.
const FIRST = "mpijob-v2beta1";
const LATER = MANIFESTS.map(({ id }) => id).filter((id) => id !== FIRST && id !== "job");
const PART_IDS = { Job: "job", JobSet: "jobset", RayCluster: "raycluster" };

// No controller and no kubelet runs here. The test plays them, and whatever else changes was changed by unstick.
describeTier("cluster", "every kind's writes, with only the rights that unstick declares", () => {
  const policy = suiteFiles()("policy.json", POLICY);
  let cluster: Cluster;
  let api: ApiCluster;
  let unstick: Unstick;
  let namespace: string;
  let user: string;

  async function install(...ids) {
    await cluster.apply(...ids.map(crdOf));
    await crdsEstablished(cluster);
  }

  beforeAll(async () => {
    cluster = await startCluster({ node: false, controllerManager: false });
    api = new ApiCluster(connectByKubeconfig({ kubeconfig: cluster.kubeconfig }));
    namespace = await cluster.namespace("kinds");
    const needed = { watch: true, mode: "enforce", allowSpecEdits };
    const [account] = await Promise.all([
      createAccount(cluster, namespace, "unstick", needed),
      installIncidentCrd(cluster).then(() => install(FIRST)),
    ]);
    user = account.user;
    const flags = ["--enforce", "--policy", policy, "--namespaces", namespace, "--home-namespace", namespace];
    unstick = startUnstick(["run", ...flags], { env: { KUBECONFIG: account.kubeconfig } });
    await unstick.waitForLog(/"watching"/);
  });
  afterAll(async () => {
    await unstick?.stop("SIGKILL");
    api?.transport.close();
    await cluster?.stop();
  });

  const targetOf = ({ apiVersion, kind, metadata: { name } }) => {
    return { resource: kind === "Pod" ? PODS : kindOf({ apiVersion, kind }).resource, namespace, name };
  };
  const setStatus = (object, status) =>
    api.write({ verb: "patch", target: targetOf(object), subresource: "status", body: { status } });
  const parse = (object) => kindOf(object).parse(object);

  function create(body, owner?) {
    const { apiVersion, kind, metadata } = owner ?? {};
    const ownerReferences = owner && [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    return api.write({
      verb: "create",
      target: targetOf(body),
      body: { ...body, metadata: { ...body.metadata, ownerReferences } },
    });
  }
  const submit = (id, name, labels?, owner?) => create(objectsOf(id, namespace, name, { image, labels }).at(-1), owner);

  /** Makes the objects inside a job, and resolves to the innermost, with the labels that its pods need. */
  async function unfold(object) {
    const { inner, podLabels, meta } = parse(object);
    let innermost = { owner: object, labels: podLabels };
    for (const { resource, name = `${meta.name}-0`, labels } of inner) {
      const part = await unfold(await submit(PART_IDS[resource.kind], name, labels, object));
      innermost = { owner: part.owner, labels: { ...podLabels, ...part.labels } };
    }
    return innermost;
  }

  async function addStuckPod(object) {
    const { owner, labels } = await unfold(object);
    const metadata = { name: object.metadata.name, namespace, labels };
    const spec = { containers: [{ name: "main", image }] };
    const pod = await create({ apiVersion: "v1", kind: "Pod", metadata, spec }, owner);
    const state = { waiting: { reason: "InvalidImageName", message: `couldn't parse image name "${image}"` } };
    const container = { name: "main", image, imageID: "", ready: false, restartCount: 0, state };
    return setStatus(pod, { containerStatuses: [container] });
  }

  async function failChild(trial) {
    const child = await submit("job", trial.metadata.name, {}, trial);
    await setStatus(child, { conditions: [{ type: "FailureTarget", status: "True", reason: "DeadlineExceeded" }] });
  }

  async function failsAndFrees(id, { expect }) {
    let object = await submit(id, id);
    if (id === "rayjob") object = await setStatus(object, { jobDeploymentStatus: "Initializing", rayClusterName: id });
    const pod = await (id === "trial" ? failChild(object) : addStuckPod(object));
    const before = parse(object);
    const partsBefore = await readParts(api, before);

    const isOurs = ({ data }) => data.job.uid === before.ref.uid && data.failedBy === "unstick";
    const { data } = await vi.waitUntil(() => eventsOf(unstick).find(isOurs), { timeout: 120_000, interval: 250 });
    expect(data.cause).toBe(id === "trial" ? "ChildFailed" : "InvalidImage");
    const job = parse(await api.get(targetOf(object)));
    const parts = await readParts(api, job);
    const state = stateOf({ job, parts });
    expect(state).toMatchObject({ is: "failed", message: `unstick: ${data.cause}: ${data.message}` });

    // An API server drops the fields that a CRD does not know, and reports success.
    const { target, body } = before.fail({ ...state, at: state.at ?? 0 }, partsBefore);
    expect(await api.get(target)).toMatchObject({ ...body, metadata: {} });
    expect(job.release(state, parts)).toEqual([]);
    if (pod) expect(await api.get(targetOf(pod))).toBeUndefined();
  }

  it.concurrent.for([FIRST, "job"])("fails and frees a %s", failsAndFrees);

  describe("once one kind is removed and the others are installed, without a restart", () => {
    beforeAll(async () => {
      expect(complaintsOf(unstick)).toEqual([]);
      await cluster.kubectl("delete", "crd", qualifiedName(manifestOf(FIRST).resource));
      await install("raycluster", ...LATER);
      for (const id of ["raycluster", ...LATER]) {
        await unstick.waitForLog(new RegExp(`"${qualifiedName(manifestOf(id).resource)}".*"kind found"`));
      }
    });

    it.concurrent.for(LATER)("fails and frees a %s", failsAndFrees);

    it("notices the removal", () => unstick.waitForLog(/"mpijobs.kubeflow.org".*"kind removed"/));
  });

  it("is refused nothing, and uses every right that the adapters declare", async () => {
    const requests = await cluster.auditedRequests(user);
    expect(requests.filter(({ code }) => code === 403 || code === 422)).toEqual([]);
    const declared = MANIFESTS.flatMap(({ resource }) => kindOf(resource).writes).flatMap(
      ({ resource, subresource, verbs }) => verbs.map((verb) => ({ verb, resource: resource.plural, subresource })),
    );
    for (const right of declared) expect(requests).toContainEqual(expect.objectContaining({ ...right, code: 200 }));
  });
});
