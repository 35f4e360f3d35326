import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { stringify } from "yaml";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { crdOf } from "../../harness/crds.ts";
import { objectsOf } from "../../harness/manifests.ts";
import { complaintsOf, eventsOf, installIncidentCrd, suiteFiles } from "../../harness/product.ts";
import { createAccount } from "../../harness/rbac.ts";
import { describeTier } from "../../harness/tiers.ts";
import { runUnstick, startUnstick } from "../../harness/unstick.ts";

const IMAGE = "registry.test/ok/busybox:1";
const SECRET_VALUE = "hunter2-do-not-print";
const WAITING = { timeout: 120_000, interval: 1000 };

describeTier("cluster", "what a job waits for, with a real scheduler, volume controller and admission", () => {
  const file = suiteFiles();
  const soon = { reportAfter: "8s" };
  const policy = file("policy.json", { classes: { waiting: soon }, causes: { NotReconciled: soon } });
  let cluster: Cluster;
  let namespace: string;
  beforeAll(async () => {
    cluster = await startCluster({ nodes: 1 });
    await cluster.apply(crdOf("pytorchjob"));
    await installIncidentCrd(cluster);
    namespace = await cluster.namespace("team");
    await cluster.apply(object("v1", "Secret", "hub", { stringData: { token: SECRET_VALUE } }));
  });
  afterAll(() => cluster?.stop());

  const object = (apiVersion, kind, name, rest) => ({ apiVersion, kind, metadata: { namespace, name }, ...rest });
  function job(name, pod = {}, container = {}, spec = {}) {
    const containers = [{ name: "main", image: IMAGE, command: ["true"], ...container }];
    return object("batch/v1", "Job", name, {
      spec: { ...spec, template: { spec: { restartPolicy: "Never", containers, ...pod } } },
    });
  }
  const fromSecret = (name, key) => ({ env: [{ name: "TOKEN", valueFrom: { secretKeyRef: { name, key } } }] });
  const mounts = (claimName) => ({ volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] });
  const claim = (name, storageClassName) =>
    object("v1", "PersistentVolumeClaim", name, {
      spec: { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    });
  const unstick = (args, kubeconfig = cluster.kubeconfig, input?) =>
    runUnstick([...args, "-n", namespace, "--kubeconfig", kubeconfig], { input });
  const yaml = (...objects) => objects.map((one) => stringify(one)).join("---\n");
  async function checkFile(objects, kubeconfig?) {
    const { code, stdout, stderr } = await unstick(["explain", "-f", "-", "-o", "json"], kubeconfig, yaml(...objects));
    expect(stdout + stderr).not.toContain(SECRET_VALUE);
    expect(stderr).toBe("");
    const needs = JSON.parse(stdout).jobs.flatMap((one) => one.needs);
    return {
      code,
      ...Object.fromEntries(needs.map(({ what, result, detail = "" }) => [what, `${result} ${detail}`.trim()])),
    };
  }

  it("a report follows the chain with the installation's own rights, and so do scan and a recording", async (test) => {
    const { kubeconfig } = await createAccount(cluster, namespace, "unstick", { watch: true, mode: "observe" });
    const run = startUnstick(["run", "--kubeconfig", kubeconfig, "--policy", policy]);
    const recording = file("recording.jsonl", "");
    const recorder = startUnstick(["record", "-", "-n", namespace, "--kubeconfig", cluster.kubeconfig]);
    test.onTestFinished(() => Promise.all([run.stop(), recorder.stop()]));
    await Promise.all([run.waitForLog(/"watching"/), recorder.waitForLog(/Recording/)]);

    const devices = { requests: [{ name: "gpu", exactly: { deviceClassName: "gpu.example.com", count: 2 } }] };
    const claims = (resourceClaimTemplateName) => ({ resourceClaims: [{ name: "gpu", resourceClaimTemplateName }] });
    await cluster.apply(
      {
        apiVersion: "storage.k8s.io/v1",
        kind: "StorageClass",
        metadata: { name: "fast" },
        provisioner: "disk.example.com",
      },
      { apiVersion: "resource.k8s.io/v1", kind: "DeviceClass", metadata: { name: "gpu.example.com" }, spec: {} },
      object("resource.k8s.io/v1", "ResourceClaimTemplate", "two-gpus", { spec: { spec: { devices } } }),
      claim("unprovisioned", "fast"),
      claim("classless", "fsat"),
      job("no-provisioner", mounts("unprovisioned")),
      job("no-class", mounts("classless")),
      job("no-devices", claims("two-gpus")),
      job("no-template", claims("too-gpus")),
      job("no-scheduler", { schedulerName: "volcano" }),
      // Only its CRD is installed.
      ...objectsOf("pytorchjob", namespace, "no-operator", { image: IMAGE }),
    );
    const expected = {
      "no-provisioner":
        /^Unschedulable .*claim unprovisioned .* Ask .* whether the provisioner disk.example.com is installed/,
      "no-class": /^Unschedulable .*"fsat" not found Create the claim again/,
      "no-devices": /^Unschedulable .*asks for 2 of device class gpu.example.com/,
      "no-template": /^Unschedulable .*"too-gpus" not found Create the ResourceClaimTemplate/,
      "no-scheduler": /^Unschedulable .*scheduler volcano, which has said nothing.* whether volcano-scheduler runs/,
      "no-operator": /^NotReconciled .*training-operator.* watches namespace team/,
    };
    const expectReports = (reports) => {
      const told = reports.map(({ job, cause, message, hint }) => [job.name, `${cause} ${message} ${hint}`]);
      const patterns = Object.entries(expected).map(([name, pattern]) => [name, expect.stringMatching(pattern)]);
      expect(Object.fromEntries(told)).toEqual(Object.fromEntries(patterns));
    };

    await vi.waitUntil(() => eventsOf(run).length >= 6, WAITING);
    expectReports(eventsOf(run).map(({ data }) => data));
    expect(complaintsOf(run)).toEqual([]);
    expectReports(JSON.parse((await unstick(["scan", "--policy", policy, "-o", "json"])).stdout).jobs);
    expect((await unstick(["explain", "pytorchjob/no-operator"])).stdout).toMatch(
      /NotReconciled[\s\S]*training-operator/,
    );

    await recorder.stop();
    file("recording.jsonl", recorder.stdout);
    expectReports(
      eventsOf(await runUnstick(["replay", recording, "--policy", policy, "--json"])).map(({ data }) => data),
    );
  });

  it("explain says that a suspended job is doomed, and prints no Secret", async () => {
    const pod = { ...mounts("dataset"), serviceAccountName: "trainer", priorityClassName: "urgent" };
    const container = { ...fromSecret("hub", "tokne"), resources: { limits: { cpu: "900" } } };
    await cluster.apply(job("doomed", pod, container, { suspend: true }));
    const { stdout, stderr } = await unstick(["explain", "job/doomed"]);
    expect(stdout + stderr).not.toContain(SECRET_VALUE);
    expect(stdout).toContain("but its pods will not start");
    expect(
      stdout
        .match(/^ +problem +.*/gm)
        ?.map((line) => line.replace(/^ +problem +/, ""))
        .sort(),
    ).toEqual([
      expect.stringMatching(/^A node for the pod: the pod asks for 900 cpu; the largest node has \d+$/),
      "PersistentVolumeClaim dataset: does not exist",
      "PriorityClass urgent: does not exist",
      "Secret hub: has no key tokne",
      "ServiceAccount trainer: does not exist",
    ]);
  });

  it("explain warns of a device that no node lists", async () => {
    await cluster.apply(job("misspelt", {}, { resources: { limits: { "nvidia.com/gpus": "1" } } }, { suspend: true }));
    expect((await unstick(["explain", "job/misspelt"])).stdout).toMatch(/^ +warning +A node for the pod: no node has/m);
  });

  it("explain -f passes a job that then runs, counts what the file itself supplies, and creates nothing", async () => {
    const objects = [
      object("v1", "Secret", "own", { stringData: { token: SECRET_VALUE } }),
      object("v1", "ServiceAccount", "own", {}),
      job("sound", { serviceAccountName: "own" }, fromSecret("own", "token")),
    ];
    expect(await checkFile(objects)).toEqual({
      code: 0,
      "A dry run of the Job": "ok",
      "A dry run of the pod": "ok",
      "A node for the pod": "ok",
      "Secret own": "ok is in the same file",
      "ServiceAccount own": "ok is in the same file",
    });
    expect(await cluster.kubectl("get", "jobs,pods,secrets", "-n", namespace, "-o", "name")).not.toMatch(
      /sound|own|dry-run/,
    );
    await cluster.apply(...objects);
    await cluster.kubectl("wait", "--for=condition=Complete", "--timeout=2m", "job/sound", "-n", namespace);
  });

  it("explain -f finds a misspelt field, a missing operator, and what admission refuses", async () => {
    expect(await checkFile([job("typo", {}, { resource: {} })])).toMatchObject({
      code: 2,
      "A dry run of the Job": expect.stringMatching(/^problem .*unknown field .*resource/),
    });
    expect(await checkFile(objectsOf("tfjob", namespace, "tf", { image: IMAGE }))).toMatchObject({
      "A dry run of the TFJob": "problem the cluster does not serve TFJob in kubeflow.org/v1",
      "A dry run of pod Worker": "ok",
    });
    await cluster.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=baseline");
    expect(await checkFile([job("privileged", { hostNetwork: true })])).toMatchObject({
      code: 2,
      "A dry run of the Job": "ok",
      "A dry run of the pod": expect.stringMatching(/^problem .*violates PodSecurity/),
    });
  });

  it("explain -f says what the caller may not check, and calls none of it a problem", async () => {
    const kubeconfig = await cluster.serviceAccountKubeconfig(namespace, "nobody", []);
    expect(await checkFile([job("unseen", {}, fromSecret("hub", "token"))], kubeconfig)).toEqual({
      code: 0,
      "A dry run of the Job": "unchecked a dry run takes the right to create jobs.batch",
      "A dry run of the pod": "unchecked a dry run takes the right to create pods",
      "A node for the pod": "unchecked you may not list nodes",
      "Secret hub": "unchecked you may not get secrets",
    });
  });

  it.each([
    ["YAML", `kind: Secret\nstringData:\n  token: |${SECRET_VALUE}\n`],
    ["JSON", `{"kind": "Secret", "stringData": {"token": "${SECRET_VALUE}" "x"}}`],
    ["text", `TOKEN=${SECRET_VALUE}\n`],
  ])("explain -f names the line of damaged %s, and quotes none of it", async (_, input) => {
    const { code, stdout, stderr } = await unstick(["explain", "-f", "-"], undefined, input);
    expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
    expect(stderr).toMatch(/^unstick: standard input:\d+: /);
    expect(stderr).not.toContain("hunter2");
  });
});
