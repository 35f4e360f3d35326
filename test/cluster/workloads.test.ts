import { afterAll, beforeAll, describe, it } from "vitest";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { connectByKubeconfig } from "../../shared/kubernetes/api/kubeconfig.ts";
import { EVENTS, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { runAsChart } from "../harness/as-chart.ts";
import { sharedCluster } from "../harness/cluster/shared.ts";
import { eventsOf, installIncidentCrd, QUICK_POLICY, suiteFiles } from "../harness/product.ts";
import { siteKind, startOperator } from "../harness/site-operator.ts";
import { describeTier } from "../harness/tiers.ts";

const podOf = (image, more = {}) => ({
  restartPolicy: "Never",
  terminationGracePeriodSeconds: 0,
  containers: [{ name: "main", image }],
  ...more,
});
const DOOMED = podOf("registry.test/missing/task:1");
const HEALTHY = podOf("registry.test/ok/task:1");

const simulation = siteKind("Simulation");
const undeclared = siteKind("Render");
const MISFITS = {
  refuses: siteKind("Strict", { properties: { phase: { type: "string", enum: ["Running", "Done", "Error"] } } }),
  drops: siteKind("Pruned", { properties: { state: { type: "string" } } }),
  "has no status for": siteKind("Flat", { subresources: {} }),
};
const DECLARED = [simulation, ...Object.values(MISFITS)];
const ALL = [...DECLARED, undeclared];

describeTier("cluster", "bare pods and a site's own kinds, with the chart's rights", () => {
  const cluster = sharedCluster();
  const file = suiteFiles();
  const connect = (kubeconfig) => new ApiCluster(connectByKubeconfig({ kubeconfig }));
  const api = connect(cluster.kubeconfig);
  let namespace: string;
  let release: Awaited<ReturnType<typeof runAsChart>>;
  /** The pod that the stubborn operator had when it was reported. */
  let successor: string;
  let stopOperator: () => Promise<void>;

  const object = ({ apiVersion, kind }, name, spec) => ({ apiVersion, kind, metadata: { namespace, name }, spec });
  const read = (resource, name) => api.get({ resource, namespace, name });
  const told = (name) => eventsOf(release.unstick).filter(({ data }) => data.job?.name === name);
  const story = (name) => told(name).map(({ type, data }) => `${type.split(".")[3]} ${data.job.kind} ${data.cause}`);
  const evidence = (name) => told(name).at(-1)?.data.evidence?.join() ?? "";

  beforeAll(async () => {
    [namespace] = await Promise.all([cluster.namespace("workloads"), cluster.apply(...ALL.map(({ crd }) => crd))]);
    await installIncidentCrd(cluster);
    const policy = {
      ...QUICK_POLICY,
      mode: "off",
      overrides: [{ match: { namespaces: [namespace] }, mode: "enforce" }],
      allowSpecEdits: ["Pod"],
      kinds: DECLARED.map(({ declaration }) => declaration),
    };
    release = await runAsChart(cluster, file, { mode: "enforce", enforceNamespaces: [namespace], policy });
    const labels = { app: "web" };
    await cluster.apply(
      object({ apiVersion: "apps/v1", kind: "Deployment" }, "web", {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { ...DOOMED, restartPolicy: "Always" } },
      }),
      object(PODS, "healthy-pod", HEALTHY),
      object(simulation.resource, "healthy-simulation", { pod: HEALTHY }),
      object(PODS, "doomed-pod", DOOMED),
      object(PODS, "target", HEALTHY),
      object(simulation.resource, "stubborn", { pod: DOOMED, stubborn: true }),
      ...ALL.map(({ resource }) => object(resource, resource.plural, { pod: DOOMED })),
    );
    const resources = ALL.map(({ resource }) => resource);
    stopOperator = startOperator(api, namespace, resources);
  });
  afterAll(async () => {
    await Promise.all([stopOperator?.(), release?.stop()]);
    await cluster.kubectl("delete", "crd", ...ALL.map(({ crd }) => crd.metadata.name), "--wait=false");
    api.transport.close();
  });

  describe.concurrent("at once", () => {
    it("ends a doomed bare pod as Failed, with the cause in an Event", async ({ expect }) => {
      await expect
        .poll(async () => (await read(PODS, "doomed-pod")).status)
        .toMatchObject({ phase: "Failed", reason: "DeadlineExceeded" });
      await expect.poll(() => story("doomed-pod").at(-1)).toBe("failed Pod ImageNotFound");
      const fields = { "involvedObject.name": "doomed-pod", reason: "ImageNotFound" };
      expect(await api.list(EVENTS, { namespace, fields }, ({ message }) => message)).toEqual([
        expect.stringContaining("registry.test/missing/task:1"),
      ]);
    });

    it("fails and frees a doomed job of a declared kind", async ({ expect }) => {
      await expect.poll(() => story("simulations").at(-1)).toBe("failed Simulation ImageNotFound");
      expect((await read(simulation.resource, "simulations")).status).toEqual({ phase: "Failed" });
      await expect.poll(() => read(PODS, "simulations")).toBeUndefined();
    });

    it("reports a job of an unknown kind", async ({ expect }) => {
      await expect.poll(() => story("renders")).toEqual(["stuck Render ImageNotFound"]);
      expect(evidence("renders")).toContain("do not say how to fail this Render");
    });

    it("reports an operator that undoes the failure", async ({ expect }) => {
      await expect.poll(() => evidence("stubborn")).toContain("operator undid the failure");
      successor = (await read(PODS, "stubborn")).metadata.uid;
    });

    it.for(Object.keys(MISFITS))("reports a CRD that %s the declared write", async (how, { expect }) => {
      await expect.poll(() => evidence(MISFITS[how].resource.plural)).toContain("does not fit its CRD");
    });

    it("lets the account end a pod, and change nothing else of one", async ({ expect, onTestFinished }) => {
      const account = connect(release.kubeconfig);
      onTestFinished(() => account.transport.close());
      const target = { resource: PODS, namespace, name: "target" };
      const { metadata, spec } = await api.write({
        verb: "patch",
        target,
        body: { metadata: { labels: { team: "a" }, annotations: { team: "a" } } },
      });
      // An admission policy takes a moment to come into force.
      const relabel = [
        "label",
        "pods",
        "--field-selector=metadata.name=target",
        "a=b",
        "-n",
        namespace,
        "--dry-run=server",
      ];
      await expect.poll(() => cluster.kubectl(...relabel, `--as=${release.user}`).catch(String)).toContain("denied");
      const end = { spec: { activeDeadlineSeconds: 1 } };
      const refused = [
        { spec: { containers: [{ ...spec.containers[0], image: "registry.test/ok/other:1" }] } },
        { spec: { ...end.spec, tolerations: [...spec.tolerations, { operator: "Exists" }] } },
        { ...end, metadata: { labels: { team: "b" } } },
        { metadata: { labels: null } },
        { metadata: { annotations: { team: "b" } } },
        { metadata: { annotations: { other: "b", "unstick.dev/failed": "c" } } },
        { metadata: { annotations: null } },
        { metadata: { finalizers: ["site.test/keep"] } },
        { metadata: { ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: "other", uid: metadata.uid }] } },
      ];
      for (const body of refused) {
        await expect(account.write({ verb: "patch", target, body })).rejects.toThrow("unstick may change nothing");
      }
      for (const subresource of ["status", "ephemeralcontainers", "resize"]) {
        await expect(account.write({ verb: "patch", target, subresource, body: {} })).rejects.toThrow("cannot patch");
      }
      await account.write({ verb: "patch", target, body: end });
      await expect.poll(async () => (await read(PODS, "target")).status.phase).toBe("Failed");
    });
  });

  describe("afterwards", () => {
    it("has left services and healthy work alone, and fought nobody", async ({ expect }) => {
      const pods = () => api.list(PODS, { namespace }, (pod) => pod);
      const states = async (prefix) =>
        (await pods())
          .filter(({ metadata }) => metadata.name.startsWith(prefix))
          .map(({ status }) => status.containerStatuses?.[0].state.waiting?.reason ?? status.phase);
      await expect.poll(() => states("healthy-")).toEqual(["Running", "Running"]);
      expect(await states("web-")).toEqual([expect.stringMatching(/ImagePull/)]);
      const reported = new Set(eventsOf(release.unstick).map(({ data }) => data.job.name));
      expect(reported).toEqual(new Set(["doomed-pod", "stubborn", ...ALL.map(({ resource }) => resource.plural)]));

      const requests = (await cluster.auditedRequests(release.user)).filter(
        (request) => request.namespace === namespace && request.name !== "target",
      );
      expect(requests.filter(({ code, resource }) => code === 403 || resource === "renders")).toEqual([]);
      const writes = requests
        .filter(({ verb, resource, code }) => /patch|delete/.test(verb) && resource !== "jobincidents" && code !== 409)
        .map(({ verb, resource, name, code }) => `${verb} ${resource}/${name} ${code}`);
      // A check that began before the operator undid the failure may still delete a pod.
      expect((await read(PODS, "stubborn")).metadata.uid).toBe(successor);
      expect(writes.filter((write) => !write.startsWith("delete pods/stubborn")).sort()).toEqual([
        "delete pods/simulations 200",
        "patch flats/flats 404",
        "patch pods/doomed-pod 200",
        "patch pruneds/pruneds 200",
        "patch simulations/simulations 200",
        "patch simulations/stubborn 200",
        "patch stricts/stricts 422",
      ]);
    });
  });
});
