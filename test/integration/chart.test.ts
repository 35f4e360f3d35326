import { readFileSync } from "node:fs";
import { Registry } from "prom-client";
import { beforeAll, it } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { routesSchema } from "../../functions/notify/routes.ts";
import { exporterMetrics } from "../../hosts/process/exporter-metrics.ts";
import { measureHandler } from "../../hosts/process/handler-metrics.ts";
import manifest from "../../package.json" with { type: "json" };
import { policySchema } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import { SIMULATION } from "../builders/workloads.ts";
import { exec } from "../harness/exec.ts";
import { AWS_VALUES, CHART, dashboardIn, helm, ofKind, render } from "../harness/helm.ts";
import { describeTier } from "../harness/tiers.ts";
import { tool } from "../harness/tools.ts";

const podsOf = (objects) => ofKind(objects, "Deployment").map(({ spec }) => spec.template);
const namesOf = (objects, kind) => ofKind(objects, kind).map(({ metadata }) => metadata.name);
/** The accounts whose updates of a resource an admission policy confines. */
const confinedOn = (objects, resource) =>
  ofKind(objects, "ValidatingAdmissionPolicy")
    .filter(({ spec }) => spec.matchConstraints.resourceRules.some(({ resources }) => resources.includes(resource)))
    .flatMap(({ spec }) => spec.matchConditions[0].expression.match(/(?<=serviceaccount:unstick:)[\w-]+/g));
const slack = { name: "team", slack: { url: { env: "SLACK_URL" } } };
const hook = { name: "hook", webhook: { url: "https://hook.invalid", signingKey: { env: "KEY" } } };

describeTier("tools", "the chart and the pipeline", () => {
  beforeAll(() => Promise.all([tool("helm"), tool("actionlint")]));

  it.concurrent("pass their linters", async ({ expect }) => {
    expect(await helm(["lint", "--strict", CHART])).toContain("0 chart(s) failed");
    expect(await exec(await tool("actionlint"), [".github/workflows/pipeline.yaml"])).toBe("");
  });

  it.concurrent("by default observes with one Deployment of this version", async ({ expect }) => {
    const [pod, ...others] = podsOf(await render({}));
    expect(others).toEqual([]);
    const [{ image, args }] = pod.spec.containers;
    expect(image).toBe(`unstick:${manifest.version}`);
    expect(args[0]).toBe("run");
    expect(args.join()).not.toContain("--enforce");
  });

  it.concurrent.for([
    [{ mdoe: "enforce" }, /mdoe/],
    [{ mode: "enforcing" }, /mode.*'observe', 'enforce'/],
    [{ policy: { causes: { ImageNotFund: { grace: "5m" } } } }, /ImageNotFund/],
    [{ policy: { allowSpecEdits: ["Job"] } }, /allowSpecEdits/],
    [{ policy: { kinds: [{ ...SIMULATION, resource: "*" }] } }, /kinds\/0\/resource/],
    [{ policy: { kinds: [{ ...SIMULATION, apiVersion: "v1", resource: "secrets" }] } }, /kinds\/0\/apiVersion/],
    [{ policy: { mode: false } }, /policy\/mode/],
    [{ mode: "enforce", enforceNamespaces: ["a,b"] }, /enforceNamespaces/],
    [{ mode: "enforce", enforceNamespaces: null }, /enforceNamespaces/],
    [{ enforceNamespaces: ["team"] }, /Set mode to enforce/],
    [{ host: "lambda" }, /needs aws.region.*HelmValues/],
    [{ host: "worker", aws: { ...AWS_VALUES, topicArn: "" } }, /needs aws.topicArn/],
    [{ aws: AWS_VALUES }, /Set host to lambda or worker/],
    [{ host: "lambda", aws: AWS_VALUES, routes: [slack] }, /the stack delivers/],
    [{ routes: [slack] }, /url of route team .* extraEnv/],
    [{ routes: [{ name: "team", slack: { url: { secretsManager: "slack" } } }] }, /must be \{env: NAME\}/],
    [{ routes: [{ name: "team" }] }, /either webhook or slack/],
    [{ routes: [hook, hook], extraEnv: [{ name: "KEY" }] }, /Two routes are named hook/],
    [{ routes: [{ ...slack, slack: { ...slack.slack, window: "1" } }] }, /slack\/window/],
    [{ policy: { causes: { ImageNotFound: { grace: "5x" } } } }, /ImageNotFound\/grace.*'5x'/],
    [{ policy: { overrides: [{ match: {}, patience: "1h30" }] } }, /overrides\/0\/patience/],
    [{ policy: { retention: "30" } }, /policy\/retention/],
    [{ host: "lambda", aws: AWS_VALUES, serviceAccount: { name: "mine" } }, /roles trust only/],
    [{ networkPolicy: { egressPorts: [] } }, /egressPorts/],
    [{ image: { digest: "abc" } }, /image\/digest/],
    [{ image: { tag: 1234567 } }, /Put it in quotes/],
  ])("refuses the values %j", async ([values, remedy], { expect }) => {
    await expect(render(values)).rejects.toThrow(remedy);
  });

  it.concurrent("takes a key that was left blank for none", async ({ expect }) => {
    const keys = ["policy", "routes", "extraEnv", "extraVolumes", "podLabels", "podAnnotations", "tolerations"];
    const blank = Object.fromEntries(keys.map((key) => [key, null]));
    expect(await render({ mode: "enforce", ...blank })).toEqual(await render({ mode: "enforce" }));
  });

  it.concurrent.for(["rbac", "serviceAccount"])("refuses values that lack %s", async (key, { expect }) => {
    await expect(render({ [key]: null })).rejects.toThrow(key);
  });

  it.concurrent.for([
    [{ mode: "enforce" }, []],
    [{ quarantineNodes: true }, []],
    [{ mode: "enforce", quarantineNodes: true }, ["unstick-quarantine", "unstick-uninstall"]],
  ])("with %j, lets %j patch nodes, each under an admission policy", async ([values, roles], { expect }) => {
    const objects = await render(values);
    const patchesNodes = ({ resources, verbs }) => resources.includes("nodes") && verbs.includes("patch");
    expect(
      namesOf(
        objects.filter(({ rules }) => rules?.some(patchesNodes)),
        "ClusterRole",
      ),
    ).toEqual(roles);
    expect(confinedOn(objects, "nodes")).toEqual(roles.length > 0 ? ["unstick", "unstick-uninstall"] : []);
    expect(podsOf(objects)[0].spec.containers[0].args.includes("--quarantine-nodes")).toBe("quarantineNodes" in values);
  });

  it.concurrent.for([
    [{ mode: "enforce", policy: { allowSpecEdits: ["Workflow"] } }, [], []],
    [{ policy: { allowSpecEdits: ["Pod"] } }, [], []],
    [{ mode: "enforce", policy: { allowSpecEdits: ["Pod"] } }, ["unstick-enforce"], ["unstick-end-pods"]],
    [{ mode: "enforce", policy: { allowSpecEdits: ["Pod"] }, rbac: { create: false } }, [], ["unstick-end-pods"]],
  ])("with %j, lets %j patch pods, under %j", async ([values, roles, policies], { expect }) => {
    const objects = await render(values);
    const patchesPods = ({ resources, verbs }) => resources.includes("pods") && verbs.includes("patch");
    const patching = objects.filter(({ rules }) => rules?.some(patchesPods));
    expect(namesOf(patching, "ClusterRole")).toEqual(roles);
    expect(namesOf(objects, "ValidatingAdmissionPolicyBinding").filter((name) => name.endsWith("pods"))).toEqual(
      policies,
    );
  });

  it.concurrent("lets jobs be patched only in enforce, and each kind only under an admission policy", async ({
    expect,
  }) => {
    const policy = { kinds: [SIMULATION, { ...SIMULATION, kind: "Run", resource: "runs", suspend: "spec.paused" }] };
    const [observing, enforcing] = await Promise.all([render({ policy }), render({ mode: "enforce", policy })]);
    const patchable = (objects) =>
      ofKind(objects, "ClusterRole")
        .flatMap(({ rules }) => rules.filter(({ verbs }) => verbs.includes("patch")))
        .flatMap(({ resources }) => resources.filter((name) => !name.endsWith("/status")));
    expect(patchable(observing)).toEqual([]);
    expect(patchable(enforcing)).toEqual(expect.arrayContaining(["jobs", "pytorchjobs", "workloads", "runs"]));
    expect(patchable(enforcing)).not.toContain("simulations");
    for (const name of patchable(enforcing))
      expect(confinedOn(enforcing, name)).toEqual(["unstick", "unstick-uninstall"]);
  });

  it.concurrent("has no cluster-scoped delete hook, which Argo CD would wait on for ever", async ({ expect }) => {
    const objects = await render({ mode: "enforce", quarantineNodes: true });
    const hooks = objects.filter(({ metadata }) => metadata.annotations?.["helm.sh/hook"]?.includes("delete"));
    expect(hooks.map(({ kind }) => kind)).toEqual(["ServiceAccount", "Pod"]);
  });

  it.concurrent("gives an upgrade command that keeps the installed values", async ({ expect }) => {
    const notes = await helm(["install", "guard", CHART, "--dry-run=client", "--namespace=ops"]);
    expect(notes).toContain("helm upgrade guard CHART -n ops --reset-then-reuse-values --set mode=enforce");
  });

  it.concurrent("grants each role its rights on each declared kind", async ({ expect }) => {
    const kinds = [SIMULATION, { ...SIMULATION, kind: "No", resource: "no" }];
    const rights = ofKind(await render({ mode: "enforce", policy: { kinds } }), "ClusterRole").flatMap(
      ({ metadata, rules }) =>
        rules
          .filter(({ apiGroups }) => apiGroups.includes("example.com"))
          .map(({ resources, verbs }) => `${metadata.name}: ${verbs} ${resources}`),
    );
    expect(rights.filter((right) => !right.startsWith("unstick-uninstall"))).toEqual([
      "unstick-watch: list,watch simulations",
      "unstick-watch: list,watch no",
      "unstick-observe: get,list simulations",
      "unstick-observe: get,list no",
      "unstick-enforce: patch simulations/status",
      "unstick-enforce: patch no/status",
    ]);
  });

  it.concurrent("keeps names of digits as text", async ({ expect }) => {
    const objects = await render({ mode: "enforce", enforceNamespaces: ["123"] }, "007", "--set=image.tag=1234567");
    expect(podsOf(objects)[0].spec.containers[0].image).toBe("unstick:1234567");
    expect(ofKind(objects, "RoleBinding").map(({ metadata }) => metadata.namespace)).toEqual([
      "123",
      "007",
      "kube-node-lease",
      "123",
    ]);
  });

  it.concurrent("hands over the policy and the routes as written, and restarts pods for a change", async ({
    expect,
  }) => {
    const policy = {
      mode: "off",
      outage: { maxHold: "0", window: " 1.5 Hours 3 min" },
      patterns: [{ message: 'a: "*"\n# {{ b }}', cause: "NodeFault" }],
    };
    const values = { policy, routes: [slack], extraEnv: [{ name: "SLACK_URL", value: "https://slack.invalid" }] };
    const [objects, changed] = await Promise.all([render(values), render({ ...values, policy: {} })]);
    const [{ data }] = ofKind(objects, "ConfigMap");
    expect(parse(data["policy.yaml"])).toEqual(policy);
    expect(routesSchema.parse(parse(data["routes.yaml"])).routes).toMatchObject([{ name: "team" }]);
    expect(podsOf(changed)[0].metadata.annotations).not.toEqual(podsOf(objects)[0].metadata.annotations);
  });

  it.concurrent("gives each shard its own Deployment and pods", async ({ expect }) => {
    const objects = await render({ host: "lambda", aws: AWS_VALUES, shards: 2 });
    expect(namesOf(objects, "Deployment")).toEqual(["unstick-exporter-0", "unstick-exporter-1"]);
    const [first, second] = podsOf(objects);
    expect(first.spec.containers[0].args).toContain("--shard=0/2");
    expect(second.spec.containers[0].args).toContain("--shard=1/2");
    expect(first.metadata.labels).not.toEqual(second.metadata.labels);
  });

  it.concurrent("gives each account its IRSA role, and no pod its node's", async ({ expect }) => {
    const [exporterRoleArn, workerRoleArn] = ["a", "b"].map((name) => `arn:aws:iam::000000000000:role/${name}`);
    const extraEnv = [{ name: "AWS_REGION", value: "us-west-2" }];
    const objects = await render({ host: "worker", aws: { ...AWS_VALUES, exporterRoleArn, workerRoleArn }, extraEnv });
    expect(ofKind(objects, "ServiceAccount").map(({ metadata }) => metadata)).toMatchObject([
      { name: "unstick-exporter", annotations: { "eks.amazonaws.com/role-arn": exporterRoleArn } },
      { name: "unstick-worker", annotations: { "eks.amazonaws.com/role-arn": workerRoleArn } },
    ]);
    const env = [{ name: "AWS_EC2_METADATA_DISABLED", value: "true" }, ...extraEnv];
    expect(podsOf(objects).map(({ spec }) => spec.containers[0].env)).toEqual([env, env]);
  });

  it.concurrent("stays restricted where the platform assigns ids", async ({ expect }) => {
    const [{ spec }] = podsOf(await render({ podSecurityContext: null }));
    expect(spec.securityContext).toEqual({ runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } });
  });

  it.concurrent("scrapes its own Service, and alerts only on metrics that exist", async ({ expect }) => {
    const objects = await render({ serviceMonitor: { enabled: true }, alerts: { enabled: true } });
    const [[service], [monitor], [rules]] = ["Service", "ServiceMonitor", "PrometheusRule"].map((kind) =>
      ofKind(objects, kind),
    );
    expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
    expect(podsOf(objects)[0].metadata.labels).toMatchObject(service.spec.selector);
    expect(monitor.spec.endpoints).toEqual([{ port: service.spec.ports[0].name }]);

    const registry = new Registry();
    exporterMetrics(registry, 0);
    measureHandler(registry, undefined);
    const used = JSON.stringify(rules.spec).match(/unstick_\w+/g);
    expect(registry.getMetricsAsArray().map(({ name }) => name)).toEqual(expect.arrayContaining(used));
  });

  it.concurrent("ships a dashboard if asked, of metrics that exist, in panels that do not overlap", async ({
    expect,
  }) => {
    const dashboard = { enabled: true };
    const [none, plain, byTeam, lambda] = await Promise.all(
      [
        {},
        { dashboard },
        { dashboard, metricsByNamespace: true, policy: { hangs: {} } },
        { dashboard, host: "lambda", aws: AWS_VALUES },
      ].map((values) => render(values)),
    );
    expect(dashboardIn(none)).toBeUndefined();
    const typeOf = (objects, title) => dashboardIn(objects).panels.find((panel) => panel.title === title).type;
    expect([plain, byTeam].map((objects) => typeOf(objects, "Stuck GPUs by team"))).toEqual(["text", "timeseries"]);
    const asks = (objects) => podsOf(objects)[0].spec.containers[0].args.includes("--metrics-by-namespace");
    expect([plain, byTeam].map(asks)).toEqual([false, true]);

    const registry = new Registry();
    const expectKnown = (objects) =>
      expect(registry.getMetricsAsArray().map(({ name }) => name)).toEqual(
        expect.arrayContaining(
          JSON.stringify(dashboardIn(objects))
            .replaceAll("_bucket", "")
            .match(/unstick_\w+/g),
        ),
      );
    exporterMetrics(registry, 0);
    expectKnown(lambda);
    measureHandler(registry, undefined);
    expectKnown(byTeam);

    const boxes = dashboardIn(byTeam).panels.map(({ gridPos }) => gridPos);
    const overlap = (a, b) => a !== b && a.x < b.x + b.w && b.x < a.x + a.w && a.y < b.y + b.h && b.y < a.y + a.h;
    expect(boxes.filter((a) => a.x + a.w > 24 || boxes.some((b) => overlap(a, b)))).toEqual([]);
  });

  it.concurrent("answers a pattern in enforceNamespaces with a policy that does the same", async ({ expect }) => {
    const { message } = await render({ mode: "enforce", enforceNamespaces: ["team-*"] }).catch((error) => error);
    const policy = policySchema.parse(parse(/with policy: (\{.*\})/.exec(message)[1]));
    const ceiling = (namespace) =>
      settingsFor(policy, [{ ref: { namespace, kind: "Job" }, meta: { namespace, labels: {} } }]).maxMode;
    expect(["team-a", "other"].map(ceiling)).toEqual(["enforce", "observe"]);
  });

  it.concurrent("labels every object and pod, and leaves the selectors alone", async ({ expect }) => {
    const on = { enabled: true };
    const values = { mode: "enforce", serviceMonitor: on, alerts: on, networkPolicy: on };
    const commonLabels = { team: "007", "app.kubernetes.io/name": "other" };
    const [plain, labelled] = await Promise.all([render(values), render({ ...values, commonLabels })]);
    for (const { metadata } of [...labelled, ...podsOf(labelled)]) {
      expect(metadata.labels).toMatchObject({
        team: "007",
        "app.kubernetes.io/name": expect.stringMatching(/^unstick/),
      });
    }
    const selectors = (objects) => objects.map(({ spec }) => spec?.selector ?? spec?.podSelector);
    expect(selectors(labelled)).toEqual(selectors(plain));
  });

  it.concurrent("renames everything but the accounts that the stack trusts", async ({ expect }) => {
    const names = { fullnameOverride: "guard", nameOverride: "app", alerts: { enabled: true } };
    const objects = await render({ ...names, host: "worker", aws: AWS_VALUES, mode: "enforce" });
    const kept = objects.map(({ metadata }) => metadata.name).filter((name) => !name.startsWith("guard"));
    expect(kept).toEqual([
      "unstick-exporter",
      "unstick-worker",
      "jobincidents.unstick.dev",
      "nodeincidents.unstick.dev",
    ]);
    expect(podsOf(objects)).toMatchObject(
      kept.slice(0, 2).map((serviceAccountName) => ({
        metadata: { labels: { "app.kubernetes.io/name": "app" } },
        spec: { serviceAccountName, volumes: [{ configMap: { name: "guard" } }] },
      })),
    );
    expect(ofKind(objects, "PrometheusRule")[0].spec.groups[0].rules[0].expr).toContain('job="guard"');
  });

  it.concurrent("binds an account of your own, or leaves the rights to you", async ({ expect }) => {
    const serviceAccount = { create: false, name: "mine" };
    const [bound, bare] = await Promise.all([
      render({ serviceAccount }),
      render({ mode: "enforce", rbac: { create: false } }),
    ]);
    expect(namesOf(bound, "ServiceAccount")).toEqual([]);
    expect(podsOf(bound)[0].spec.serviceAccountName).toBe("mine");
    expect(ofKind(bound, "ClusterRoleBinding").map(({ subjects }) => subjects[0].name)).toEqual(["mine", "mine"]);
    expect(bare.filter(({ kind }) => kind.includes("Role"))).toEqual([]);
  });

  it.concurrent("passes on a digest, annotations, an interval and extra objects", async ({ expect }) => {
    const digest = `sha256:${"0".repeat(64)}`;
    const literal = { apiVersion: "v1", kind: "Secret", metadata: { name: "a" }, stringData: { url: "{{ .url }}" } };
    const objects = await render({
      image: { tag: "1", digest },
      serviceAccount: { annotations: { owner: "ml" } },
      serviceMonitor: { enabled: true, interval: "15s" },
      extraObjects: [literal, "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}-b"],
    });
    for (const { spec } of [...podsOf(objects), ...ofKind(objects, "Pod")]) {
      expect(spec.containers[0].image).toBe(`unstick:1@${digest}`);
    }
    expect(ofKind(objects, "ServiceAccount")[0].metadata.annotations).toEqual({ owner: "ml" });
    expect(ofKind(objects, "ServiceMonitor")[0].spec.endpoints).toEqual([{ port: "metrics", interval: "15s" }]);
    expect(ofKind(objects, "Secret")).toMatchObject([literal, { metadata: { name: "unstick-b" } }]);
  });

  it.concurrent("lets out only what each host needs", async ({ expect }) => {
    const metricsFrom = [{ namespaceSelector: { matchLabels: { team: "monitoring" } } }];
    const networkPolicy = { enabled: true, metricsFrom, extraEgress: [{ ports: [{ port: 3128 }] }] };
    const rendered = await Promise.all(
      [{}, { host: "lambda", aws: AWS_VALUES }].map((host) => render({ ...host, networkPolicy })),
    );
    const [run, lambda] = rendered.map((objects) => ofKind(objects, "NetworkPolicy")[0].spec);
    const portsOf = ({ egress }) => egress.flatMap(({ ports }) => ports.map(({ port }) => port));
    expect(portsOf(run)).toEqual([53, 53, 443, 6443, 3128]);
    expect(portsOf(lambda)).toEqual([53, 53, 443, 6443, 80, 3128]);
    expect(run.ingress).toEqual([{ from: metricsFrom, ports: [{ port: "metrics", protocol: "TCP" }] }]);
    expect(podsOf(rendered[0])[0].metadata.labels).toMatchObject(run.podSelector.matchLabels);
  });

  it.concurrent("renders the same each time, and keeps Argo CD and Flux from pruning the CRD", async ({ expect }) => {
    const values = { mode: "enforce", routes: [slack], extraEnv: [{ name: "SLACK_URL" }] };
    const [first, second] = await Promise.all([render(values), render(values, "unstick", "--is-upgrade")]);
    expect(second).toEqual(first);
    expect(ofKind(first, "CustomResourceDefinition")[0].metadata.annotations).toMatchObject({
      "argocd.argoproj.io/sync-options": expect.stringContaining("Prune=false"),
      "kustomize.toolkit.fluxcd.io/prune": "disabled",
    });
  });

  it.concurrent("renders the values that the docs show", async ({ expect }) => {
    const pages = ["install", "enforce", "bad-nodes", "notify"].map((name) => readFileSync(`docs/tasks/${name}.md`));
    const examples = [...pages.join("").matchAll(/```yaml\n(?!# routes)([^`]+)```/g)];
    expect(examples).not.toEqual([]);
    for (const document of examples.flatMap(([, text]) => parseAllDocuments(text).map((one) => one.toJS()))) {
      // An Application of Argo CD, a HelmRelease of Flux, or a values file.
      const values = document.kind ? (document.spec.source?.helm.valuesObject ?? document.spec.values) : document;
      if (values) expect(podsOf(await render(values))).not.toEqual([]);
    }
  });
});
