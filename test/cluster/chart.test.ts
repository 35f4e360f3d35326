import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, it } from "vitest";
import { CLUSTER_WIDE } from "../harness/as-chart.ts";
import { startAws } from "../harness/aws.ts";
import { NODE_NAME } from "../harness/cluster/layout.ts";
import { sharedCluster } from "../harness/cluster/shared.ts";
import { AWS_VALUES, CHART, helm, ofKind, render } from "../harness/helm.ts";
import { assembleImage } from "../harness/image.ts";
import { askMonitor, samplesIn } from "../harness/metrics.ts";
import { installIncidentCrd, QUICK_POLICY, suiteFiles } from "../harness/product.ts";
import { startProxy } from "../harness/proxy.ts";
import { describeTier } from "../harness/tiers.ts";
import { runUnstick, startUnstick } from "../harness/unstick.ts";

const CRD = "jobincidents.unstick.dev";
const CRDS = [CRD, "nodeincidents.unstick.dev"];
const GPU = "unstick.test/gpu";
const RESTRICTED = { "pod-security.kubernetes.io/enforce": "restricted" };
const image = { repository: "registry.test/assembled/unstick", tag: "test", pullPolicy: "Never" };

function doomedJob(namespace, limits = {}) {
  const containers = [{ name: "main", image: "registry.test/missing/trainer:1", resources: { limits } }];
  const template = { spec: { restartPolicy: "Never", terminationGracePeriodSeconds: 0, containers } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { namespace, name: "doomed" }, spec: { template } };
}

describeTier("cluster", "the chart", () => {
  const cluster = sharedCluster();
  const file = suiteFiles();
  const rendered = [];
  const places = {};

  const release = (verb, args, values) =>
    helm([verb, "unstick", ...args, `--namespace=${places.home}`], values, cluster.kubeconfig);
  const WAIT = ["--wait", "--timeout=150s"];
  /** The chart watches every namespace, and other tests' jobs must not be counted. */
  const policyFor = (...namespaces) => ({
    ...QUICK_POLICY,
    mode: "off",
    overrides: [{ match: { namespaces }, mode: "enforce" }],
  });
  const values = {
    image,
    clusterName: "test: 1",
    policy: policyFor("chart-team-*", "chart-other-*"),
    routes: [{ name: "unused", match: { namespaces: ["nobody"] }, slack: { url: { env: "SLACK_URL" } } }],
    extraEnv: [{ name: "SLACK_URL", value: "https://slack.invalid/hook" }],
  };

  const setGpus = (count) => {
    const patch = JSON.stringify({ status: { capacity: { [GPU]: count }, allocatable: { [GPU]: count } } });
    return cluster.kubectl("patch", "node", NODE_NAME, "--subresource=status", "--type=merge", `--patch=${patch}`);
  };
  const conditionsOf = async (namespace) => (await cluster.get("job", namespace, "doomed")).status.conditions;
  const failure = (expect) => expect.objectContaining({ type: "Failed", status: "True", reason: "ImageNotFound" });

  /** As a release before this one, whose CRD named a column otherwise. */
  function olderChart() {
    const folder = join(dirname(file("older", "")), "older-chart");
    cpSync(CHART, folder, { recursive: true });
    const crd = join(folder, "generated/crd.yaml");
    writeFileSync(crd, readFileSync(crd, "utf8").replace("name: Cause", "name: Reason"));
    return folder;
  }

  /** Applies all that the chart renders but its Deployments, which it returns. No pod may look for AWS. */
  async function applyWithoutPods(namespace, more) {
    const objects = await render(
      { image, crd: { install: false }, networkPolicy: { enabled: true }, ...more },
      namespace,
      "--no-hooks",
    );
    rendered.push(namespace);
    await cluster.apply(...objects.filter(({ kind }) => kind !== "Deployment"));
    return objects;
  }

  /** Those of the requests, each as in `patch jobs.batch/status namespace`, that the API server would allow. */
  async function allowed(who, requests) {
    const items = requests.map((request) => {
      const [, verb, resource, group, subresource, namespace] = /^(\w+) (\w+)\.?([^/ ]*)\/?(\S*) ?(.*)$/.exec(request);
      const spec = { ...who, resourceAttributes: { verb, resource, group, subresource, namespace } };
      return { apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", spec };
    });
    const list = file(`reviews-${crypto.randomUUID()}.json`, { apiVersion: "v1", kind: "List", items });
    const output = "--output=jsonpath={.status.allowed} ";
    const answers = (await cluster.kubectl("create", "--validate=false", `--filename=${list}`, output)).split(" ");
    return requests.filter((_, index) => answers[index] === "true");
  }

  beforeAll(async () => {
    [places.home, places.team, places.other] = await Promise.all([
      cluster.namespace("unstick", RESTRICTED),
      cluster.namespace("chart-team"),
      cluster.namespace("chart-other"),
      assembleImage(`${image.repository}:${image.tag}`, cluster.loadImage),
      cluster.kubectl("delete", "crd", ...CRDS, "--ignore-not-found"),
      setGpus("16"),
    ]);
    await cluster.apply(doomedJob(places.team, { [GPU]: 8 }), doomedJob(places.other));
    await release("install", [olderChart(), ...WAIT], values);
  });
  afterAll(async () => {
    await release("uninstall", ["--ignore-not-found"]);
    const ours = `--selector=app.kubernetes.io/instance in (${rendered})`;
    await Promise.all([setGpus(null), cluster.kubectl("delete", CLUSTER_WIDE, ours)]);
  });

  describe.concurrent("installed with Helm, under the restricted level", () => {
    const requests = () => cluster.auditedRequests(`system:serviceaccount:${places.home}:unstick`);
    const lease = async () => (await cluster.get("lease", places.home, "unstick")).metadata;
    const pod = async () =>
      (await cluster.list("pods", places.home, "app.kubernetes.io/name=unstick")).find(
        ({ metadata }) => !metadata.deletionTimestamp,
      );
    const ask = async (path) =>
      cluster.kubectl(
        "get",
        `--raw=/api/v1/namespaces/${places.home}/pods/${(await pod()).metadata.name}:9090/proxy${path}`,
      );
    const metrics = async () => samplesIn(await ask("/metrics"));
    const actions = (mode) => `unstick_actions_total{action="fail",mode="${mode}",cause="ImageNotFound"}`;

    it.sequential("observes: it says what it would do, and writes only incidents and Events", async ({ expect }) => {
      await expect.poll(async () => (await metrics())[actions("observe")]).toBe(2);
      expect(await conditionsOf(places.team)).toBeUndefined();
      const written = (await requests()).filter(({ verb }) => !["get", "list", "watch"].includes(verb));
      expect(new Set(written.map(({ resource }) => resource))).toEqual(
        new Set(["selfsubjectaccessreviews", "jobincidents", "events"]),
      );
      expect(await cluster.kubectl("logs", "deployment/unstick", "-n", places.home)).toContain('"cluster":"test: 1"');
    });

    it.sequential("answers its probes, and counts the GPUs that the stuck Job holds", async ({ expect }) => {
      expect([await ask("/livez"), await ask("/readyz")]).toEqual(["ok\n", "ok\n"]);
      const samples = await metrics();
      expect(samples['unstick_stuck_gpus{state="Stuck",cause="ImageNotFound"}']).toBe(8);
      expect(samples['unstick_stuck_gpu_seconds_total{cause="ImageNotFound"}']).toBeGreaterThan(0);
    });

    it.sequential("refuses what only the new image can tell is wrong, and leaves the pod running", async ({
      expect,
    }) => {
      const before = (await pod()).metadata.uid;
      const routes = [{ ...values.routes[0], slack: { url: { env: "SLACK_URL" }, window: "6m" } }];
      const bad = { ...values, routes, policy: { ...values.policy, retention: "1d" } };
      await expect(release("upgrade", [CHART, ...WAIT], bad)).rejects.toThrow(/at least 2d[\s\S]*from 0 to 5m/);
      expect((await pod()).metadata.uid).toBe(before);
      expect(await ask("/readyz")).toBe("ok\n");
    });

    it.sequential("fails the doomed Job of a listed namespace once upgraded to enforce", async ({ expect }) => {
      await release("upgrade", [CHART, ...WAIT], { ...values, mode: "enforce", enforceNamespaces: [places.team] });
      await expect.poll(() => conditionsOf(places.team)).toContainEqual(failure(expect));
      await expect.poll(() => cluster.list("pods", places.team)).toEqual([]);
      await expect.poll(async () => (await metrics())[actions("enforce")]).toBe(1);
      expect(await conditionsOf(places.other)).toBeUndefined();
      expect((await pod()).status.containerStatuses[0].restartCount).toBe(0);
      // Earlier files' namespaces are being deleted, and refuse new incidents.
      const here = ({ namespace }) => !namespace || Object.values(places).includes(namespace);
      expect((await requests()).filter((request) => request.code === 403 && here(request))).toEqual([]);
    });

    it.sequential("has upgraded the CRD too", async ({ expect }) => {
      const overview = await cluster.kubectl("get", "ji", "-n", places.team);
      expect(overview).toMatch(/STATE +CAUSE +GPUS[\s\S]*doomed +Failed +ImageNotFound +8/);
    });

    it.sequential("lets a tenant read its own incidents, and not change them", async ({ expect }) => {
      const { team, other } = places;
      await cluster.kubectl("create", "rolebinding", "tenant", "--clusterrole=admin", "--user=tenant", "-n", team);
      const reads = ["get", "list", "watch"].map((verb) => `${verb} ${CRD} ${team}`);
      const writes = ["create", "update", "patch", "delete", "deletecollection"].map(
        (verb) => `${verb} ${CRD} ${team}`,
      );
      await expect
        .poll(() => allowed({ user: "tenant" }, [...reads, ...writes, `list ${CRD} ${other}`]))
        .toEqual(reads);
    });

    it.sequential("keeps the pause, the budget and the incidents through an upgrade and an uninstall", async ({
      expect,
    }) => {
      expect(await runUnstick(["pause", "-n", places.home, "--kubeconfig", cluster.kubeconfig])).toMatchObject({
        code: 0,
      });
      const paused = await lease();
      expect(Object.keys(paused.annotations).sort()).toEqual(["unstick.dev/actions", "unstick.dev/paused-at"]);
      await release("upgrade", [CHART, "--reuse-values", "--no-hooks", "--set=policy.publishLabels={team}"]);
      await release("uninstall", WAIT);
      // The heartbeat may have renewed the Lease.
      expect(await lease()).toEqual({ ...paused, resourceVersion: expect.any(String) });
      expect(await cluster.list("jobincidents", places.team)).toHaveLength(1);
    });

    it.sequential("leaves nothing else behind", async ({ expect }) => {
      const kinds =
        "deployments,pods,services,configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings";
      await expect.poll(() => cluster.list(kinds, undefined, "app.kubernetes.io/instance=unstick")).toEqual([]);
    });
  });

  describe.concurrent("by access review", () => {
    const READ = ["list pods", "list jobs.batch", "list pytorchjobs.kubeflow.org"];
    const WATCH = ["watch pods", `watch ${CRD}`];
    const RECORD = [`update ${CRD}`, "create events"];
    const ACT = [
      "get pods/log",
      "delete pods",
      "patch jobs.batch",
      "patch jobs.batch/status",
      "patch jobs.batch.volcano.sh/status",
    ];
    const ON_REQUEST = ["patch workflows.argoproj.io"];
    const LEASE = ["patch leases.coordination.k8s.io"];
    const NEVER = [
      "get secrets",
      "list secrets",
      "get configmaps",
      "create pods",
      "patch pods",
      "create pods/exec",
      "create jobs.batch",
      "delete jobs.batch",
      "patch nodes",
    ];
    const asking = { allowSpecEdits: ["Workflow"], overrides: [{ match: { namespaces: ["*"] }, keepLogLines: 5 }] };
    const MODES = {
      observe: { values: () => ({ policy: asking }), listed: [], everywhere: [], home: [] },
      enforce: { values: () => ({ mode: "enforce" }), listed: [], everywhere: ACT, home: LEASE },
      "enforce in one namespace, with spec edits": {
        values: () => ({ mode: "enforce", enforceNamespaces: [places.team], policy: asking }),
        listed: [...ACT, ...ON_REQUEST],
        everywhere: [],
        home: LEASE,
      },
    };
    const HOSTS = {
      run: { values: {}, watcher: "unstick", actors: ["unstick"] },
      worker: { values: { aws: AWS_VALUES }, watcher: "unstick-exporter", actors: ["unstick-worker"] },
      lambda: { values: { aws: AWS_VALUES }, watcher: "unstick-exporter", actors: ["the group", "unstick-lambda"] },
    };
    const cases = Object.keys(HOSTS).flatMap((host) => Object.keys(MODES).map((mode) => [host, mode]));

    it.for(cases)("grants host %s just what it needs to %s", async ([host, mode], { expect }) => {
      const { watcher, actors, ...setUp } = HOSTS[host];
      const permissions = MODES[mode];
      const home = await cluster.namespace(host, RESTRICTED);
      const lambda = { group: `${home}:reconcile`, serviceAccount: true };
      const objects = await applyWithoutPods(home, { host, lambda, ...setUp.values, ...permissions.values() });

      for (const name of new Set([watcher, ...actors])) {
        const who =
          name === "the group" ? { groups: [lambda.group] } : { user: `system:serviceaccount:${home}:${name}` };
        const acts = actors.includes(name);
        const always = [
          ...READ,
          ...(name === watcher ? WATCH : []),
          ...(acts ? [...RECORD, ...permissions.everywhere] : []),
        ];
        const more = { [places.team]: permissions.listed, [home]: permissions.home, [places.other]: [] };
        const asked = [...READ, ...WATCH, ...RECORD, ...ACT, ...ON_REQUEST, ...LEASE, ...NEVER];
        const inEach = (pick) => Object.keys(more).flatMap((place) => pick(place).map((right) => `${right} ${place}`));
        await expect
          .poll(
            async () =>
              new Set(
                await allowed(
                  who,
                  inEach(() => asked),
                ),
              ),
            { message: name },
          )
          .toEqual(new Set(inEach((place) => [...always, ...(acts ? more[place] : [])])));
      }

      // Pod Security refuses pods, not Deployments.
      const items = ofKind(objects, "Deployment").flatMap((deployment) => [
        deployment,
        { apiVersion: "v1", kind: "Pod", metadata: deployment.metadata, spec: deployment.spec.template.spec },
      ]);
      const list = file(`${home}.json`, { apiVersion: "v1", kind: "List", items });
      expect(await cluster.kubectl("create", "--dry-run=server", `--filename=${list}`)).toContain(
        `pod/${watcher} created`,
      );
    });
  });

  describe.concurrent("the probes", () => {
    it("fail while the watches hear nothing, and pass once they do again", async ({ expect, onTestFinished }) => {
      const proxy = await startProxy(cluster.server);
      const flags = ["--namespaces", places.home, "--watch-silence=4s", "--metrics-address=127.0.0.1:0"];
      const process = startUnstick(["run", ...flags], {
        env: { KUBECONFIG: cluster.kubeconfigWith({ server: proxy.url }) },
      });
      onTestFinished(() => Promise.all([process.stop("SIGKILL"), proxy.stop()]));
      const probes = () => Promise.all(["/livez", "/readyz"].map((path) => askMonitor(process, path)));
      const both = (answer) => [answer, answer];

      await expect.poll(probes).toMatchObject(both({ status: 200 }));
      proxy.silence();
      await expect
        .poll(probes)
        .toEqual(both({ status: 503, body: expect.stringContaining("watch of pods has been silent") }));
      await proxy.refuse();
      await proxy.resume();
      await expect.poll(probes).toMatchObject(both({ status: 200 }));
      expect(await process.stop()).toBe(0);
    });
  });

  describe("afterwards", () => {
    it("adopts a CRD that kubectl applied, when told to", async ({ expect }) => {
      await cluster.kubectl("delete", "crd", ...CRDS);
      await installIncidentCrd(cluster);
      const absent = { image: { ...image, tag: "absent" } };
      await expect(release("install", [CHART], absent)).rejects.toThrow("invalid ownership metadata");
      await release("install", [CHART, "--take-ownership"], absent);
      await release("uninstall", []);
      expect((await cluster.get("crd", "", CRD)).metadata.annotations["meta.helm.sh/release-name"]).toBe("unstick");
    });

    // Pods cannot reach the emulator, so these run outside, with their pods' arguments, variables and accounts.
    it("fails a Job with two exporter shards and a worker", async ({ expect, onTestFinished }) => {
      const [home, aws] = await Promise.all([cluster.namespace("worker"), startAws()]);
      const objects = await applyWithoutPods(home, {
        host: "worker",
        shards: 2,
        mode: "enforce",
        enforceNamespaces: [places.other],
        policy: policyFor(places.other),
        aws: { region: aws.env.AWS_REGION, queueUrl: aws.queue.url, topicArn: aws.topicArn },
      });
      const policy = file("policy.yaml", ofKind(objects, "ConfigMap")[0].data["policy.yaml"]);
      const launch = async ({ spec }) => {
        const { serviceAccountName, containers } = spec.template.spec;
        const token = (await cluster.kubectl("create", "token", serviceAccountName, "-n", home)).trim();
        const own = Object.fromEntries(containers[0].env.map(({ name, value }) => [name, value]));
        const env = { ...own, ...aws.env, KUBECONFIG: cluster.kubeconfigWith({ token }) };
        return startUnstick([...containers[0].args, `--policy=${policy}`, "--metrics-address=127.0.0.1:0"], { env });
      };
      const processes = await Promise.all(ofKind(objects, "Deployment").map(launch));
      onTestFinished(() => Promise.all(processes.map((process) => process.stop("SIGKILL"))).then(aws.stop));

      const askAll = (path) => Promise.all(processes.map((process) => askMonitor(process, path)));
      const pages = async () => (await askAll("/metrics")).map(({ body }) => samplesIn(body));
      await expect.poll(async () => (await askAll("/readyz")).map(({ status }) => status)).toEqual([200, 200, 200]);
      const readyAt = Date.now() / 1000;
      await expect.poll(() => conditionsOf(places.other)).toContainEqual(failure(expect));
      const failures = 'unstick_actions_total{action="fail",mode="enforce",cause="ImageNotFound"}';
      await expect.poll(async () => (await pages()).map((page) => page[failures])).toEqual([undefined, undefined, 1]);
      await expect
        .poll(async () => (await pages())[2].unstick_poll_last_success_timestamp_seconds)
        .toBeGreaterThan(readyAt);
      expect(await Promise.all(processes.map((process) => process.stop()))).toEqual([0, 0, 0]);
    });
  });
});
