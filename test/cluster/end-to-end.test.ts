import { SendMessageBatchCommand, SetQueueAttributesCommand } from "@aws-sdk/client-sqs";
import { afterAll, beforeAll, describe, it, vi } from "vitest";
import { createEvent, serialize } from "../../events/envelope.ts";
import { startAws } from "../harness/aws.ts";
import { sharedCluster } from "../harness/cluster/shared.ts";
import { complaintsOf, eventsOf, installIncidentCrd, QUICK_POLICY, suiteFiles } from "../harness/product.ts";
import { createAccount } from "../harness/rbac.ts";
import { describeTier } from "../harness/tiers.ts";
import { startUnstick } from "../harness/unstick.ts";

const FAILED = "dev.unstick.job.failed.v1";

function jobSpec(repository, script = "true") {
  const containers = [{ name: "main", image: `registry.test/${repository}:1`, command: ["sh", "-c", script] }];
  const spec = { restartPolicy: "OnFailure", terminationGracePeriodSeconds: 0, containers };
  return { backoffLimit: 99, template: { spec } };
}

function workloads(namespace) {
  const object = (kind, name, spec) => ({ apiVersion: "batch/v1", kind, metadata: { namespace, name }, spec });
  const jobTemplate = { spec: jobSpec("missing/trainer") };
  return [
    object("Job", "missing", jobSpec("missing/trainer")),
    object("Job", "crashing", jobSpec("ok/trainer", "echo loading; echo no such dataset; exit 3")),
    object("Job", "healthy", jobSpec("ok/trainer", "sleep 3")),
    object("Job", "flaky", jobSpec(`flaky-3/${namespace}`)),
    object("CronJob", "nightly", { schedule: "0 0 1 1 *", concurrencyPolicy: "Forbid", jobTemplate }),
  ];
}

describeTier("cluster", "batch Jobs, end to end", () => {
  const cluster = sharedCluster();
  const policy = ["--policy", suiteFiles()("policy.json", { ...QUICK_POLICY, keepLogLines: 1 })];
  const hosts = {};
  let aws: Awaited<ReturnType<typeof startAws>>;

  async function launch(namespace, command, needed, flags, env = {}) {
    const { user, kubeconfig } = await createAccount(cluster, namespace, command, { logs: true, ...needed });
    const process = startUnstick([command, ...policy, ...flags], { env: { ...env, KUBECONFIG: kubeconfig } });
    await process.waitForLog(needed.watch ? /"watching"/ : /"working"/);
    return { user, process };
  }

  const SET_UPS = {
    async "exporter and worker"(namespace) {
      const queue = ["--queue-url", aws.queue.url];
      const acting = ["--topic-arn", aws.topicArn, "--enforce-namespaces", namespace, "--home-namespace", namespace];
      const [exporter, worker] = await Promise.all([
        launch(namespace, "exporter", { watch: true }, [...queue, "--namespaces", namespace], aws.env),
        launch(namespace, "worker", { mode: "enforce" }, [...queue, ...acting], aws.env),
      ]);
      const received = [];
      async function events() {
        const messages = await aws.drain(aws.subscriber.url);
        received.push(...messages.map(({ Body }) => JSON.parse(Body)));
        return received;
      }
      return { exporter, actor: worker, events };
    },
    async "run --enforce"(namespace) {
      const flags = ["--enforce", "--namespaces", namespace, "--home-namespace", namespace];
      const actor = await launch(namespace, "run", { watch: true, mode: "enforce" }, flags);
      return { actor, events: async () => eventsOf(actor.process) };
    },
    async observe(namespace) {
      const actor = await launch(namespace, "run", { watch: true, mode: "observe" }, ["--namespaces", namespace]);
      return { actor, events: async () => eventsOf(actor.process) };
    },
  };

  beforeAll(async () => {
    // A message that came back while it was still being handled would make the worker conflict with itself.
    [aws] = await Promise.all([startAws({ visibilitySeconds: 120 }), installIncidentCrd(cluster)]);
    const starting = Object.entries(SET_UPS).map(async ([name, setUp]) => {
      const namespace = await cluster.namespace("end-to-end");
      hosts[name] = { namespace, ...(await setUp(namespace)) };
      await cluster.apply(...workloads(namespace));
      await cluster.kubectl("create", "job", "nightly-1", "--from=cronjob/nightly", `--namespace=${namespace}`);
    });
    await Promise.all(starting);
  });
  afterAll(async () => {
    const running = Object.values(hosts).flatMap(({ actor, exporter }) => (exporter ? [actor, exporter] : [actor]));
    await Promise.all(running.map(({ process }) => process.stop("SIGKILL")));
    await aws?.stop();
  });

  const eventsAbout = async (host, name) => (await host.events()).filter(({ data }) => data.job.name === name);
  const incidentOf = async ({ namespace }, name) =>
    (await cluster.list("jobincidents", namespace)).find(({ spec }) => spec.job.name === name).status;
  const writesOf = async ({ user }) =>
    (await cluster.auditedRequests(user)).filter(
      ({ verb, resource }) => !["get", "list", "watch"].includes(verb) && resource !== "selfsubjectaccessreviews",
    );

  function published(host, name, test) {
    const find = async () => {
      if (name === "crashing") await cluster.hurryRestarts(host.namespace);
      return (await eventsAbout(host, name)).find(test);
    };
    return vi.waitUntil(find, { timeout: 150_000, interval: 1000 });
  }

  async function ended({ namespace }, name, type) {
    await cluster.kubectl("wait", `--for=condition=${type}`, "--timeout=150s", `job/${name}`, "-n", namespace);
    return (await cluster.get("job", namespace, name)).status.conditions.find((condition) => condition.type === type);
  }

  const DOOMED = [
    ["missing", "ImageNotFound"],
    ["crashing", "CrashLoop"],
    ["nightly-1", "ImageNotFound"],
  ];

  describe.concurrent.for(["exporter and worker", "run --enforce"])("with %s", (setUp) => {
    it.for(DOOMED)("fails the Job %s as %s, after a warning, and frees its pods", async ([name, cause], { expect }) => {
      const host = hosts[setUp];
      const { data } = await published(host, name, ({ type }) => type === FAILED);
      expect(data).toMatchObject({ cause, failedBy: "unstick", job: { kind: "Job", namespace: host.namespace } });
      expect(await ended(host, name, "Failed")).toMatchObject({ reason: cause });
      await expect.poll(() => cluster.list("pods", host.namespace, `job-name=${name}`)).toEqual([]);

      const ours = (await cluster.list("events", host.namespace))
        .filter(({ source, involvedObject }) => source.component === "unstick" && involvedObject.name === name)
        .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
      // On a busy machine a check can come so late that the trouble is confirmed again, with a new warning.
      const { history } = await incidentOf(host, name);
      const warnings = history.some(({ note }) => /may be out of date/.test(note)) ? Math.max(1, ours.length - 1) : 1;
      const warning = { type: "Warning", reason: "WillBeFailed", message: expect.stringContaining("unstick.dev/hold") };
      expect(ours).toMatchObject([
        ...Array(warnings).fill(warning),
        { type: "Warning", reason: cause, message: expect.stringContaining(data.hint) },
      ]);
    });

    it("keeps the end of the log in the incident, and out of the events", async ({ expect }) => {
      const host = hosts[setUp];
      await ended(host, "crashing", "Failed");
      expect((await incidentOf(host, "crashing")).output.log).toBe("no such dataset\n");
      expect((await incidentOf(host, "crashing")).crash).toMatchObject({ error: "no such dataset", source: "log" });
      expect(JSON.stringify(await host.events())).not.toContain("no such dataset");
    });

    it.for(["healthy", "flaky"])("leaves the Job %s to complete", async (name, { expect }) => {
      const host = hosts[setUp];
      await ended(host, name, "Complete");
      expect(await eventsAbout(host, name)).toEqual([]);
      const writes = (await writesOf(host.actor)).filter(({ resource }) => resource !== "jobincidents");
      expect(writes.filter((write) => write.name?.startsWith(name))).toEqual([]);
    });
  });

  describe.concurrent("in observe mode", () => {
    it.for(DOOMED)("says that it would have failed the Job %s as %s", async ([name, cause], { expect }) => {
      const { data } = await published(hosts.observe, name, (event) => event.data.wouldHave);
      expect(data).toMatchObject({ cause, wouldHave: "fail" });
      expect((await cluster.get("job", hosts.observe.namespace, name)).status.conditions).toBeUndefined();
    });
  });

  describe("by the audit log", () => {
    it("writes only incidents and Events in observe mode", async ({ expect }) => {
      const written = (await writesOf(hosts.observe.actor)).map(({ resource }) => resource);
      expect(new Set(written)).toEqual(new Set(["jobincidents", "events"]));
    });

    it("only reads in the exporter", async ({ expect }) => {
      const { exporter } = hosts["exporter and worker"];
      expect(await cluster.auditedRequests(exporter.user)).toContainEqual(expect.objectContaining({ verb: "watch" }));
      expect(await writesOf(exporter)).toEqual([]);
    });

    it.for(Object.keys(SET_UPS))("is refused nothing, and logs no complaint, with %s", async (setUp, { expect }) => {
      const { actor, exporter = actor } = hosts[setUp];
      for (const { user, process } of [actor, exporter]) {
        expect((await cluster.auditedRequests(user)).filter(({ code }) => code === 403)).toEqual([]);
        expect(complaintsOf(process)).toEqual([]);
      }
    });
  });

  it("sends an unreadable message to the dead-letter queue, and handles the rest of its batch", async ({ expect }) => {
    const host = hosts["exporter and worker"];
    // No exporter knows of this job, so only this message can have caused its event.
    const job = { apiVersion: "batch/v1", kind: "Job", namespace: host.namespace, name: "gone", uid: "gone-1" };
    const failure = { reason: "DeadlineExceeded", message: "", labels: {} };
    const change = { cluster: "kubernetes", job, suspects: [], gone: [], longestRunSeconds: 0, failure };
    const bodies = ["{not json", serialize(createEvent("dev.unstick.job.changed.v1", "gone-1", Date.now(), change))];
    const Entries = bodies.map((MessageBody, index) => ({ Id: String(index), MessageBody }));
    const QueueUrl = aws.queue.url;
    await aws.sqs.send(new SetQueueAttributesCommand({ QueueUrl, Attributes: { VisibilityTimeout: "3" } }));
    await aws.sqs.send(new SendMessageBatchCommand({ QueueUrl, Entries }));

    expect((await published(host, "gone", ({ type }) => type === FAILED)).data.failedBy).toBe("owner");
    await expect.poll(() => aws.drain(aws.deadLetters.url)).toMatchObject([{ Body: "{not json" }]);
    expect(complaintsOf(host.actor.process)[0]).toMatchObject({ reason: expect.stringMatching(/JSON/) });
  });

  it.for(Object.keys(SET_UPS))("drains and exits with 0 on SIGTERM, with %s", async (setUp, { expect }) => {
    const { actor, exporter = actor } = hosts[setUp];
    for (const { process } of new Set([actor, exporter])) {
      expect(await process.stop()).toBe(0);
      expect(process.stderr).toContain('"draining"');
    }
  });
});
