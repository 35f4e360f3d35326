import { spawn } from "node:child_process";
import { mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, inject, it, vi } from "vitest";
import { sharedCluster } from "../harness/cluster/shared.ts";
import { installIncidentCrd } from "../harness/product.ts";
import { describeTier } from "../harness/tiers.ts";
import { runUnstick, startUnstick, type Unstick } from "../harness/unstick.ts";

// Jobs that other files have just failed would count towards an outage.
const POLICY =
  "classes: {missing: {action: fail, grace: 4s}, crashing: {grace: 2s}}\ncrashLoop: {restarts: 2}\noutage: {jobs: 100}\n";
const WATCHED = ["jobs", "pods", "events"];
const PRIVATE = "for-our-eyes-only";

const until = (condition) => vi.waitUntil(condition, { timeout: 120_000, interval: 500 });
const linesOf = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

describeTier("cluster", "unstick record", () => {
  const cluster = sharedCluster();
  const folder = mkdtempSync(join(tmpdir(), "unstick-record-"));
  const [policy, file] = [join(folder, "policy.yaml"), join(folder, "cluster.jsonl.gz")];
  const started: Unstick[] = [];
  const start = (args, kubeconfig = cluster.kubeconfig) => {
    const unstick = startUnstick(args, { env: { KUBECONFIG: kubeconfig } });
    started.push(unstick);
    return unstick;
  };
  const recorded = (path = file) => gunzipSync(readFileSync(path)).toString();
  const finished = new AbortController();
  const kubectl = join(inject("cluster").bin, "kubectl");
  let namespace: string;
  let optedOut: string;
  let live: { time: string; data: { wouldHave?: string } }[];

  function job(name, repository, script = "sleep 600", where = namespace) {
    const container = {
      name: "main",
      image: `registry.test/${repository}:1`,
      command: ["sh", "-c", script],
      env: [{ name: "KEY", value: PRIVATE }],
    };
    const metadata = { labels: { team: PRIVATE }, annotations: { note: PRIVATE } };
    const spec = { restartPolicy: "OnFailure", terminationGracePeriodSeconds: 0, containers: [container] };
    return {
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { namespace: where, name, ...metadata },
      spec: { backoffLimit: 99, template: { metadata, spec } },
    };
  }
  function pod(name, restartPolicy) {
    const { metadata, spec } = job(name, "ok/pod").spec.template;
    return {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { ...metadata, namespace, name },
      spec: { ...spec, restartPolicy },
    };
  }
  const ours = (events) => events.filter(({ data }) => [namespace, optedOut].includes(data.job.namespace));
  const verdicts = (events) =>
    events.map(({ data }) => `${data.job.name} ${data.cause} ${data.class} ${data.pods[0].name}`).sort();

  // The live run only observes, so the recording holds nothing of its verdicts for the replay to copy.
  beforeAll(async () => {
    await writeFile(policy, POLICY);
    await installIncidentCrd(cluster);
    namespace = await cluster.namespace("record");
    optedOut = await cluster.namespace("record-off", { "unstick.dev/mode": "off", team: PRIVATE });
    const recorder = start(["record", "-A", file]);
    const run = start(["run", "--policy", policy, "--namespaces", `${namespace},${optedOut}`]);
    const watchers = WATCHED.map((resource) => {
      const flags = ["--watch", "--output-watch-events", "--output=json", `--namespace=${namespace}`];
      const stdout = openSync(join(folder, `${resource}.json`), "w");
      return spawn(kubectl, [`--kubeconfig=${cluster.kubeconfig}`, "get", resource, ...flags], {
        env: { HOME: folder },
        stdio: ["ignore", stdout, "inherit"],
        signal: finished.signal,
      }).on("error", () => {});
    });
    await Promise.all([recorder.waitForLog(/Recording all namespaces/), run.waitForLog(/watching/)]);
    await cluster.apply(
      job("no-image", "missing/job"),
      job("crashes", "ok/job", "echo $KEY > /dev/termination-log; exit 3"),
      job("healthy", "ok/job"),
      job("opted-out", "missing/job", "true", optedOut),
      pod("bare", "Never"),
      pod(PRIVATE, "Always"),
    );
    const wouldFail = () => ours(linesOf(run.stdout)).filter(({ data }) => data.wouldHave === "fail");
    await until(() => cluster.hurryRestarts(namespace).then(() => wouldFail().length === 2));
    live = wouldFail();
    const lastVerdict = Math.max(...live.map(({ time }) => Date.parse(time)));
    await until(() => Date.parse(linesOf(recorded()).at(-1).time) > lastVerdict + 3000);
    // kubectl's files end with their last timestamp, so they need one that is later than the verdicts.
    await cluster.apply(job("last", "ok/job"));
    await until(() => readFileSync(join(folder, "jobs.json"), "utf8").includes('"last"'));
    await Promise.all([recorder.stop("SIGKILL"), run.stop()]);
    for (const watcher of watchers) watcher.kill();
  });
  afterAll(async () => {
    finished.abort();
    await Promise.all(started.map((unstick) => unstick.stop("SIGKILL")));
    rmSync(folder, { recursive: true });
  });

  it("replays to the verdicts of the live run, although the recorder was killed", async () => {
    const { code, stdout, stderr } = await runUnstick(["replay", file, "--json", "--policy", policy]);
    expect([code, stderr]).toEqual([0, ""]);
    const failed = ours(linesOf(stdout)).filter(({ data }) => data.failedBy === "unstick");
    expect(failed.map(({ data }) => data.cause).sort()).toEqual(["CrashLoop", "ImageNotFound"]);
    expect(verdicts(failed)).toEqual(verdicts(live));
  });

  it("replays kubectl's watches of the same time to the same verdicts", async () => {
    const files = WATCHED.map((resource) => join(folder, `${resource}.json`));
    const { code, stdout } = await runUnstick(["replay", ...files, "--json", "--policy", policy]);
    const failed = linesOf(stdout).filter(({ data }) => data.failedBy === "unstick");
    expect([code, verdicts(failed)]).toEqual([0, verdicts(live)]);
  });

  it("holds no env, command, termination text, other label or pod of a service", async () => {
    const pods = await cluster.list("pods", namespace, "job-name=crashes");
    expect(JSON.stringify(pods[0].status)).toContain(PRIVATE);
    expect(recorded()).toContain('"exitCode":3');
    expect(recorded()).toContain('"name":"bare"');
    expect(recorded()).not.toMatch(new RegExp(`${PRIVATE}|termination-log`));
  });

  it("records with the rights of one namespace, and says what it leaves out", async () => {
    const rules = [{ apiGroups: ["", "batch"], resources: ["pods", "events", "jobs"], verbs: ["list", "watch"] }];
    const kubeconfig = await cluster.serviceAccountKubeconfig(namespace, "reader", []);
    const metadata = { namespace, name: "reader" };
    const apiVersion = "rbac.authorization.k8s.io/v1";
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "reader" };
    await cluster.apply(
      { apiVersion, kind: "Role", metadata, rules },
      { apiVersion, kind: "RoleBinding", metadata, roleRef, subjects: [{ kind: "ServiceAccount", ...metadata }] },
    );
    const refused = start(["record", "-A", "-"], kubeconfig);
    expect(await refused.exited).toBe(1);
    expect(refused.stderr).toMatch(/^unstick: This account may not list jobs.batch.* with -n\.\n$/);

    const recorder = start(["record", "-n", namespace, "--duration", "1s", "-"], kubeconfig);
    expect(await recorder.exited).toBe(0);
    expect(recorder.stderr).toMatch(/may not list cronjobs.batch[\s\S]*may not read namespaces/);
    expect(recorder.stderr).not.toContain("watch interrupted");
    const lines = linesOf(recorder.stdout);
    expect(lines.filter(({ data }) => data?.type === "ADDED" && data.object.kind === "Job")).toHaveLength(4);
    expect(lines.at(-1).type).toBe("dev.unstick.recording.heartbeat.v1");
  });

  it("does not overwrite a file", async () => {
    const before = recorded();
    const recorder = start(["record", "-A", file]);
    expect(await recorder.exited).toBe(1);
    expect(recorder.stderr).toContain("exists already");
    expect(recorded()).toBe(before);
  });
});
