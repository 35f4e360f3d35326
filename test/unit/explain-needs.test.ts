import { expect, test } from "vitest";
import { podTemplatesIn } from "../../cli/explain/needs/pod-templates.ts";
import { referencesIn } from "../../cli/explain/needs/references.ts";
import { MANIFESTS, objectsOf } from "../harness/manifests.ts";

const named = (spec) => referencesIn(spec).map(({ kind, name, keys }) => [kind, name, ...keys].join(" "));

test("a spec's references are found once each, with all their keys", () => {
  const env = ["user", "token"].map((key) => ({ name: key, valueFrom: { secretKeyRef: { name: "hub", key } } }));
  const spec = {
    serviceAccountName: "trainer",
    containers: [{ env, envFrom: [{ configMapRef: { name: "settings" } }] }],
    volumes: [
      { secret: { secretName: "tls", items: [{ key: "crt", path: "crt" }] } },
      { projected: { sources: [{ configMap: { name: "settings", items: [{ key: "a" }] } }] } },
      { persistentVolumeClaim: { claimName: "data" } },
    ],
  };
  expect(named({ template: { spec } })).toEqual([
    "ServiceAccount trainer",
    "Secret hub user token",
    "ConfigMap settings a",
    "Secret tls crt",
    "PersistentVolumeClaim data",
  ]);
});

test.each([
  ["an optional reference", { secretKeyRef: { name: "hub", key: "token", optional: true } }],
  ["a name that Argo fills in", { persistentVolumeClaim: { claimName: "{{workflow.parameters.claim}}" } }],
  ["a cache that Argo makes", { memoize: { cache: { configMap: { name: "cache" } } } }],
  ["a key of the user's own", { metadata: { labels: { secret: "yes" } }, sparkConf: { serviceAccount: "x" } }],
  ["an environment variable", { env: [{ name: "secret", value: "hunter2" }] }],
])("%s is no need", (_, spec) => {
  expect(named(spec)).toEqual([]);
});

test("a pull secret is needed outright if a volume names it too", () => {
  const pull = { imagePullSecrets: [{ name: "registry" }] };
  expect(referencesIn(pull)[0].isPullSecret).toBe(true);
  expect(referencesIn({ ...pull, secret: { secretName: "registry" } })[0].isPullSecret).toBe(false);
});

test("each kind's pod templates are found under their roles", () => {
  const roles = MANIFESTS.map(({ id }) => {
    const job = objectsOf(id, "team", "train", { image: "busybox" }).at(-1);
    return [
      id,
      podTemplatesIn(job)
        .map(({ role }) => role)
        .join(),
    ];
  });
  expect(Object.fromEntries(roles)).toMatchInlineSnapshot(`
    {
      "jaxjob": "",
      "job": "",
      "jobset": "leader,worker",
      "mpijob-v1": "Launcher,Worker",
      "mpijob-v2beta1": "Launcher,Worker",
      "paddlejob": "Master,Worker",
      "pytorchjob": "Master,Worker",
      "rayjob": "headGroupSpec,gpu,submitterPodTemplate",
      "sparkapplication": "driver,executor",
      "tfjob": "Chief,Worker",
      "trainjob": "",
      "trial": "",
      "volcano-job": "ps,worker",
      "workflow": "",
      "xgboostjob": "Master,Worker",
    }
  `);
});
