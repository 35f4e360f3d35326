import { copyFileSync } from "node:fs";
import { beforeAll, describe, it } from "vitest";
import { openSite, PATIENCE, until } from "../../faults/site.ts";
import { sharedCluster } from "../../harness/cluster/shared.ts";
import { installIncidentCrd, QUICK_POLICY, suiteFiles } from "../../harness/product.ts";
import { describeTier } from "../../harness/tiers.ts";

const UNDISTURBED = {
  jobs: ["doomed ImageNotFound", "recovers CompletionsReached"],
  pods: ["recovers Succeeded"],
  written: ["doomed"],
  events: ["doomed failed ImageNotFound unstick", "doomed stuck ImageNotFound"],
};
const timeout = 600_000;

const failsJob = ({ method, path }) => method === "PATCH" && path.endsWith("/jobs/doomed/status");

describeTier("cluster", "the verdicts of an undisturbed run are reached", () => {
  const cluster = sharedCluster();
  const policy = suiteFiles()("policy.json", QUICK_POLICY);
  const test = (name, body) =>
    it(name, async ({ expect, onTestFinished }) => body(await openSite(cluster, policy, onTestFinished), expect));
  beforeAll(() => installIncidentCrd(cluster));

  describe.concurrent("when", { timeout }, () => {
    test("nothing goes wrong", async (site, expect) => {
      await site.logIn();
      await Promise.all([site.run(), site.submit()]);
      expect(await site.verdicts()).toEqual(UNDISTURBED);
    });

    test("the exporter is killed while a check is pending, and the worker as it fails the job", async (site, expect) => {
      const first = {};
      const relay = await site.apiRelay({
        async after(request) {
          const opens = request.method === "POST" && /"doomed"/.test(request.body) && /incidents$/.test(request.path);
          if (opens) await first.exporter.stop("SIGKILL");
          if (failsJob(request) && request.status === 200) await first.worker.stop("SIGKILL");
        },
      });
      await Promise.all([site.logIn(relay.url), site.startAws()]);
      [first.exporter, first.worker] = await Promise.all([site.exporter(), site.worker()]);
      await site.submit();

      expect(await first.exporter.exited).toBe(null);
      await site.exporter();
      expect(await first.worker.exited).toBe(null);
      expect(await site.incident("doomed")).toMatchObject({ state: "Stuck" });
      await site.worker();
      expect(await site.verdicts()).toEqual(UNDISTURBED);
    });

    test("two exporters send everything twice", async (site, expect) => {
      const [, aws] = await Promise.all([site.logIn(), site.startAws()]);
      const relays = await Promise.all([site.relay(aws.endpoint), site.relay(aws.endpoint)]);
      await Promise.all([site.worker(), ...relays.map(({ url }) => site.exporter({ AWS_ENDPOINT_URL: url }))]);
      await site.submit();
      expect(await site.verdicts()).toEqual(UNDISTURBED);
      for (const { requests } of relays) expect(requests.map(({ body }) => body).join()).toMatch(/Job\/doomed/);
    });

    test("SQS and SNS go away and come back", async (site, expect) => {
      const [, aws] = await Promise.all([site.logIn(), site.startAws()]);
      const [sqs, sns] = await Promise.all([site.proxy(aws.endpoint), site.proxy(aws.endpoint)]);
      const env = { AWS_ENDPOINT_URL_SQS: sqs.url, AWS_ENDPOINT_URL_SNS: sns.url };
      const [exporter, worker] = await Promise.all([site.exporter(env), site.worker(env)]);
      await Promise.all([sqs.refuse(), sns.refuse()]);
      await site.submit();

      await exporter.waitForLog(/cannot send to SQS/, PATIENCE);
      await worker.waitForLog(/cannot reach the queue/, PATIENCE);
      await sqs.resume();
      await until(async () => (await site.incident("doomed"))?.state === "Failed");
      expect(await site.events()).toEqual([]);
      await sns.resume();
      expect(await site.verdicts()).toEqual(UNDISTURBED);
    });

    test("the watches are cut without a word", async (site, expect) => {
      const proxy = await site.proxy(cluster.server);
      await site.logIn(proxy.url);
      const unstick = await site.run("--watch-silence=4s");
      proxy.silence();
      await site.submit();
      await unstick.waitForLog(/"pods".*silent for 4 s/, PATIENCE);
      await proxy.resume();
      expect(await site.verdicts()).toEqual(UNDISTURBED);
    });

    test("each kind of request first meets a 429, and each kind of write a conflict", async (site, expect) => {
      const relay = await site.apiRelay({
        async before({ method, path }) {
          const kindOf = (request) => request.method + request.path.replace(/\?.*/, "");
          const tries = relay.requests.filter((request) => kindOf(request) === kindOf({ method, path }));
          if (tries.length === 1) return [429, { "retry-after": "0.1" }];
          const [, object] = /\/namespaces\/[^/]+\/([^/]+\/[^/]+)/.exec(path) ?? [];
          // The heartbeat patches the Lease too, and cannot conflict.
          if (!tries.some(({ status }) => status === 409) && (method === "PUT" || method === "PATCH"))
            await site.kubectl("annotate", object, "--overwrite", `by=another-${relay.requests.length}`);
        },
      });
      await site.logIn(relay.url);
      await Promise.all([site.run(), site.submit()]);
      expect(await site.verdicts()).toEqual(UNDISTURBED);

      expect(relay.requests.filter(failsJob).map(({ status }) => status)).toContain(429);
      const conflicts = (await cluster.auditedRequests(site.account.user)).filter(({ code }) => code === 409);
      expect(conflicts.map(({ resource }) => resource)).toEqual(
        expect.arrayContaining(["jobs", "jobincidents", "leases"]),
      );
    });

    test("the token is revoked and another issued", async (site, expect) => {
      const relay = await site.apiRelay({});
      await site.logIn(relay.url);
      const inUse = site.account.kubeconfig;
      await site.run();
      await site.kubectl("delete", "serviceaccount", "unstick");
      // The API server remembers a good token for ten seconds.
      const ask = () => cluster.kubectl(`--kubeconfig=${inUse}`, `--server=${cluster.server}`, "get", "--raw=/apis");
      await until(async () => /logged in/.test(await ask().catch(String)));
      await site.logIn(relay.url);
      copyFileSync(site.account.kubeconfig, inUse);
      await site.submit();
      expect(await site.verdicts()).toEqual(UNDISTURBED);
      expect(relay.requests.map(({ status }) => status)).toContain(401);
    });

    test("a job is mended and made again under its name just as it is being failed", async (site, expect) => {
      const relay = await site.apiRelay({
        async before(request) {
          if (!failsJob(request)) return;
          await site.kubectl("delete", "job", "doomed");
          await cluster.apply(site.job("doomed", "ok"));
        },
      });
      await site.logIn(relay.url);
      await Promise.all([site.run(), cluster.apply(site.job("doomed", "missing"))]);
      await until(() => relay.requests.find(failsJob)?.status);
      expect(await site.verdicts("doomed recovered")).toEqual({
        jobs: ["doomed CompletionsReached"],
        pods: ["doomed Succeeded"],
        written: [],
        events: ["doomed recovered ImageNotFound deleted", "doomed stuck ImageNotFound"],
      });
      expect(relay.requests.filter(failsJob).map(({ status }) => status)).toEqual([409]);
    });
  });

  // This disturbs the whole cluster, so it runs alone.
  describe("and when", { timeout }, () => {
    test("the API server restarts within a grace, and the watches' versions expire", async (site, expect) => {
      let restarted: Promise<void> | undefined;
      const relay = await site.apiRelay({
        after({ method, path, body }) {
          if (method === "POST" && /incidents$/.test(path) && /"doomed"/.test(body))
            restarted ??= cluster.restartApiServer();
        },
      });
      await Promise.all([site.logIn(relay.url), site.startAws()]);
      const [exporter] = await Promise.all([site.exporter(), site.worker(), site.submit()]);
      await until(() => restarted !== undefined);
      await restarted;
      expect(await site.verdicts()).toEqual(UNDISTURBED);
      await exporter.waitForLog(/"aborted".*watch interrupted/);
      await exporter.waitForLog(/too old resource version/);
    });
  });
});
