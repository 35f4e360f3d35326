import { afterAll, beforeAll, describe, it, vi } from "vitest";
import { parse } from "yaml";
import { sharedCluster } from "../../harness/cluster/shared.ts";
import { crdsEstablished } from "../../harness/crds.ts";
import { QUICK_POLICY, suiteFiles } from "../../harness/product.ts";
import { sampleLine, serveSeries, startPrometheus } from "../../harness/prometheus.ts";
import { describeTier } from "../../harness/tiers.ts";
import { runUnstick } from "../../harness/unstick.ts";

const GROUP = "coverage.example.com";
const apiVersion = `${GROUP}/v1`;
const WAITING = { timeout: 150_000, interval: 1000 };

function crd(kind, plural, status, subresources = { status: {} }) {
  const openAPIV3Schema = { type: "object", properties: { status: { type: "object", properties: status } } };
  const versions = [{ name: "v1", served: true, storage: true, subresources, schema: { openAPIV3Schema } }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${GROUP}` },
    spec: { group: GROUP, scope: "Namespaced", names: { kind, plural }, versions },
  };
}

const CRDS = [
  crd("Study", "studies", {
    stage: { type: "string", enum: ["Queued", "Running", "Done", "Aborted", "Failed"] },
    attempts: { type: "integer" },
  }),
  crd("Render", "renders", { conditions: { type: "array", items: { type: "object" } } }, {}),
];

const STUDY = {
  apiVersion,
  kind: "Study",
  resource: "studies",
  succeeded: { field: "status.stage", in: ["Done"] },
  failed: { field: "status.stage", in: ["Failed", "Aborted"] },
};

function pod(namespace, name, repository, { script = "sleep 3600", restartPolicy = "Never", ownerReferences } = {}) {
  const main = { name: "main", image: `registry.test/${repository}:1`, command: ["sh", "-c", script] };
  const spec = { restartPolicy, terminationGracePeriodSeconds: 0, containers: [main] };
  return { apiVersion: "v1", kind: "Pod", metadata: { namespace, name, ownerReferences }, spec };
}

describeTier("cluster", "one look at work that is no Job", () => {
  const cluster = sharedCluster();
  const save = suiteFiles();
  let policies = 0;
  const unstick = (line, policy = {}, KUBECONFIG = cluster.kubeconfig) => {
    const file = save(`policy-${policies++}.json`, { ...QUICK_POLICY, ...policy });
    return runUnstick([...line.split(" "), "--policy", file], { env: { KUBECONFIG } });
  };
  const data = async (line, ...rest) => JSON.parse((await unstick(`${line} -o json`, ...rest)).stdout);
  const check = async (name, namespace, policy) =>
    (await data(`doctor --namespaces ${namespace}`, policy)).checks.find((one) => one.name === name);
  let team: string;
  let quiet: string;
  let patient: string;

  beforeAll(async () => {
    [team, quiet, patient] = await Promise.all(["team", "quiet", "patient"].map((name) => cluster.namespace(name)));
    await cluster.apply(
      ...CRDS,
      pod(patient, "hung", "ok/trainer"),
      ...["hung", "busy", "unmeasured"].map((name) =>
        pod(quiet, name, "ok/trainer", { script: "echo up; sleep 3600" }),
      ),
      pod(quiet, "logging", "ok/trainer", { script: "while sleep 1; do echo waiting; done" }),
    );
    await crdsEstablished(cluster);
    await cluster.apply({ apiVersion, kind: "Study", metadata: { namespace: team, name: "sweep" } });
    const uid = await cluster.kubectl("get", `studies.${GROUP}/sweep`, "-n", team, "-o=jsonpath={.metadata.uid}");
    const ownerReferences = [{ apiVersion, kind: "Study", name: "sweep", uid, controller: true }];
    await cluster.apply(
      pod(team, "sweep-0", "missing/trainer", { ownerReferences }),
      pod(team, "load", "missing/loader"),
      pod(team, "web", "missing/server", { restartPolicy: "Always" }),
    );
    const stuck = async () => (await data(`scan -n ${team}`)).jobs.filter(({ state }) => state === "Stuck");
    await vi.waitUntil(async () => (await stuck()).length === 2, WAITING);
  });
  afterAll(() => cluster.kubectl("delete", "crd", ...CRDS.map(({ metadata }) => metadata.name), "--wait=false"));

  describe.concurrent("kinds", () => {
    it("prints, for one who may only list pods, a policy under which it would act", async ({ expect }) => {
      const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["list"] }];
      const { stdout } = await unstick(
        `scan -n ${team}`,
        {},
        await cluster.serviceAccountKubeconfig(team, "viewer", rules),
      );
      expect(stdout).toMatch(/^study\/sweep +Stuck +ImageNotFound .* report only: .* how to fail this Study$/m);
      expect(stdout).toMatch(/^Not checked: 1 service pod, and whether running jobs hang/m);
      const draft = parse(stdout.split("\n\n").at(-1));
      expect(draft).toEqual({ allowSpecEdits: ["Pod"], kinds: [STUDY] });

      const { jobs, notCovered } = await data(`scan -n ${team}`, draft);
      expect(jobs.map(({ would }) => would.action)).toEqual(["fail", "fail"]);
      expect(notCovered).toEqual({ onlyReported: [], servicePods: 1, hangs: true });
      expect(await check("Kinds", team, draft)).toMatchObject({
        result: "ok",
        detail: expect.stringContaining("study"),
      });
    });

    it("has the doctor warn of what is only reported", async ({ expect }) => {
      const { result, detail, policy } = await check("Coverage", team);
      expect({ result, policy: parse(policy) }).toEqual({
        result: "warning",
        policy: { allowSpecEdits: ["Pod"], kinds: [STUDY] },
      });
      expect(detail).toContain("1 bare pod");
    });

    it("has the doctor name each way in which a declaration does not fit", async ({ expect }) => {
      const kinds = [
        {
          ...STUDY,
          resource: "studys",
          succeeded: { field: "status.phase", in: ["Done"] },
          failed: { field: "status.stage", in: ["failed"] },
          suspended: { field: "status.attempts", in: ["0"] },
        },
        {
          ...STUDY,
          kind: "Render",
          resource: "renders",
          succeeded: { condition: "Done" },
          failed: { condition: "Failed" },
        },
        { ...STUDY, kind: "Trial", resource: "trials" },
        { ...STUDY, apiVersion: `${GROUP}/v2`, kind: "Survey", resource: "surveys" },
      ];
      expect(await check("Kinds", team, { kinds })).toMatchObject({
        result: "failed",
        items: [
          "Study: its resource is studies, not studys",
          "Study: succeeded: its CRD has no status.phase, only attempts, stage",
          'Study: failed: status.stage cannot be "failed", since it is one of "Queued", "Running", "Done", "Aborted", "Failed"',
          'Study: suspended: status.attempts cannot be "0", since it is of type integer',
          "Render: its CRD has no status subresource, through which unstick would fail it",
          `Trial: ${apiVersion} has no such kind, only Render, Study`,
          `Survey: the cluster does not serve ${GROUP}/v2`,
        ],
      });
    });

    it.for([
      ["study/sweep", {}, "Study"],
      ["sweep", {}, "Study"],
      ["pod/sweep-0", {}, "Study"],
      ["studies/sweep", { kinds: [STUDY] }, "Study"],
      ["pod/load", {}, "Pod"],
    ])("explains %s under %j", async ([subject, policy, kind], { expect }) => {
      const told = await data(`explain ${subject} -n ${team}`, policy);
      expect(told).toMatchObject({ job: { kind }, deleted: false, state: "Stuck", cause: "ImageNotFound" });
    });

    it("says why a service's pod is not judged", async ({ expect }) => {
      const told = await data(`explain pod/web -n ${team}`);
      expect(told).toMatchObject({ state: "Ignored", via: "it is not meant to end, so it is not a job" });
    });
  });

  describe.concurrent("hangs, with made-up CPU series in a real Prometheus", () => {
    let policy: object;

    beforeAll(async () => {
      const line = (name, seconds, namespace = quiet) =>
        sampleLine("container_cpu_usage_seconds_total", { namespace, pod: name, container: "main" }, seconds);
      const series = await serveSeries(() => [
        line("hung", 5),
        line("hung", 5, patient),
        line("logging", 5),
        line("busy", performance.now() / 1000),
      ]);
      const prometheus = await startPrometheus([
        { job_name: "kubelet", scrape_interval: "1s", static_configs: series.static_configs },
      ]);
      policy = { hangs: { prometheus: { url: prometheus.url } }, causes: { Hang: { reportAfter: "10s" } } };
      const hasRate = async () =>
        (await prometheus.query("rate(container_cpu_usage_seconds_total[1m]) > 0.02")).length > 0;
      await vi.waitUntil(
        async () => (await hasRate()) && (await unstick(`scan -n ${quiet}`, policy)).code === 2,
        WAITING,
      );
      return async () => {
        series.stop();
        await prometheus.stop();
      };
    });

    it("finds the one pod that neither works nor logs, and says what it cannot tell", async ({ expect }) => {
      const { jobs, unseen } = await data(`scan -n ${quiet}`, policy);
      expect(jobs).toMatchObject([{ job: { name: "hung" }, state: "Stuck", cause: "Hang" }]);
      expect(unseen).toEqual([expect.stringContaining("1 of 4 running jobs")]);
      const { stdout } = await unstick(`explain pod/hung -n ${quiet}`, policy);
      expect(stdout).toMatch(/^Evidence: .*no CPU use and no log output since/m);
      expect((await unstick(`explain pod/hung -n ${quiet}`)).stdout).toMatch(/^Not checked: +whether it hangs/m);
    });

    it("looks further back for a job whose limit is longer than the window", async ({ expect }) => {
      await cluster.kubectl("annotate", "pod/hung", "-n", patient, "unstick.dev/hang-after=183s");
      const look = async () => (await data(`scan -n ${patient}`, policy)).jobs[0];
      expect(await vi.waitUntil(look, { ...WAITING, interval: 3000 })).toMatchObject({ state: "Stuck", cause: "Hang" });
    });

    it("finds no hang without the logs, or without the metrics", async ({ expect }) => {
      const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["list"] }];
      const noLogs = await data(
        `scan -n ${quiet}`,
        policy,
        await cluster.serviceAccountKubeconfig(quiet, "viewer", rules),
      );
      expect(noLogs.jobs).toEqual([]);
      expect(noLogs.unseen.join()).toContain("The logs of 2 idle jobs cannot be read");
      const noMetrics = await data(`scan -n ${quiet}`, { ...policy, hangs: {} });
      expect(noMetrics).toMatchObject({ jobs: [], unseen: [expect.stringContaining("without metrics")] });
    });

    it("has the doctor say which signals cover what share of the jobs", async ({ expect }) => {
      expect(await check("Hangs", quiet, policy)).toMatchObject({
        result: "warning",
        detail: "Prometheus measures every pod of 3 of 4 running jobs (75%)",
        items: ["GPU memory activity: 0 of 4 running jobs (0%)", "CPU use: 3 of 4 running jobs (75%)"],
        fix: expect.stringContaining(`${quiet}/unmeasured`),
      });
      expect(await check("Hangs", quiet, { hangs: {} })).toMatchObject({ result: "failed" });
    });
  });
});
