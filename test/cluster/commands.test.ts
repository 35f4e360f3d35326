import { readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { CreateTopicCommand } from "@aws-sdk/client-sns";
import { SendMessageCommand } from "@aws-sdk/client-sqs";
import { afterAll, beforeAll, describe, it, vi } from "vitest";
import { parse } from "yaml";
import { startAws } from "../harness/aws.ts";
import { sharedCluster } from "../harness/cluster/shared.ts";
import { exec } from "../harness/exec.ts";
import { complaintsOf, installIncidentCrd, QUICK_POLICY, suiteFiles } from "../harness/product.ts";
import { createAccount } from "../harness/rbac.ts";
import { describeTier } from "../harness/tiers.ts";
import { runUnstick, startUnstick } from "../harness/unstick.ts";

const RBAC = "rbac.authorization.k8s.io";
const GRACE_MS = 4000;
const WAITING = { timeout: 150_000, interval: 1000 };

function job(namespace, name, repository, script = "sleep 3600", container = {}) {
  const main = { name: "main", image: `registry.test/${repository}:1`, command: ["sh", "-c", script], ...container };
  const spec = { restartPolicy: "OnFailure", terminationGracePeriodSeconds: 0, containers: [main] };
  const metadata = { namespace, name };
  return { apiVersion: "batch/v1", kind: "Job", metadata, spec: { backoffLimit: 99, template: { spec } } };
}

function cronJob(namespace, name, repository) {
  const { metadata, spec } = job(namespace, name, repository);
  return {
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata,
    spec: { schedule: "0 0 1 1 *", suspend: true, jobTemplate: { spec } },
  };
}

describeTier("cluster", "the commands that look and control", () => {
  const cluster = sharedCluster();
  const save = suiteFiles();
  const policy = ["--policy", save("policy.json", { ...QUICK_POLICY, keepLogLines: 1 })];
  const ns = {};

  /** Splits at spaces, which no name here has. */
  const unstick = (line, KUBECONFIG = cluster.kubeconfig, env = {}) =>
    runUnstick(line.split(" "), { env: { KUBECONFIG, ...env } });
  const data = async (line, ...rest) => JSON.parse((await unstick(`${line} -o json`, ...rest)).stdout);
  const scan = (flags, kubeconfig = cluster.kubeconfig) => unstick(`scan ${policy.join(" ")} ${flags}`, kubeconfig);
  const expectRefusal = async (expect, running, start) =>
    expect(await running).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(`^unstick: ${start}.*\n$`) });

  /** An account that may only read these resources, and only in the team's namespace. */
  async function reader(name, resources) {
    const metadata = { namespace: ns.team, name };
    const rules = [{ apiGroups: ["", "batch"], resources, verbs: ["get", "list"] }];
    const binding = { subjects: [{ kind: "ServiceAccount", ...metadata }], roleRef: { kind: "Role", name } };
    await cluster.apply(
      { apiVersion: `${RBAC}/v1`, kind: "Role", metadata, rules },
      { apiVersion: `${RBAC}/v1`, kind: "RoleBinding", metadata, ...binding },
    );
    return createAccount(cluster, ns.team, name, {});
  }

  /** An account that has one of the built-in roles in one namespace, and nothing else. */
  async function member(namespace, role) {
    await cluster.kubectl(
      "create",
      "rolebinding",
      role,
      "-n",
      namespace,
      `--clusterrole=${role}`,
      `--serviceaccount=${namespace}:${role}`,
    );
    return (await createAccount(cluster, namespace, role, {})).kubeconfig;
  }

  beforeAll(async () => {
    const names = ["team", "calm", "waiting", "enforced", "observed"];
    await Promise.all([
      cluster.kubectl("delete", "crd", "jobincidents.unstick.dev", "--ignore-not-found"),
      ...names.map(async (name) => Object.assign(ns, { [name]: await cluster.namespace(name) })),
    ]);
    await cluster.apply(
      job(ns.team, "typo", "missing/trainer"),
      job(ns.team, "fine", "ok/trainer"),
      job(ns.calm, "fine", "ok/trainer"),
      job(ns.waiting, "big", "ok/trainer", undefined, { resources: { requests: { cpu: "9999" } } }),
      cronJob(ns.waiting, "nightly", "ok/trainer"),
      { ...job(ns.waiting, "held", "ok/trainer"), spec: { ...job().spec, suspend: true } },
    );
    await vi.waitUntil(async () => (await scan(`-n ${ns.team}`)).code === 2, WAITING);
  });

  describe.concurrent("with nothing installed", () => {
    const TYPO = /^job\/typo +Stuck +ImageNotFound +\w+ +0 +would fail after 4s$/m;

    it("scans all namespaces, and exits with 2", async ({ expect }) => {
      const { code, stdout, stderr } = await scan("-A");
      expect({ code, stderr }).toEqual({ code: 2, stderr: "" });
      expect(stdout).toMatch(/^NAMESPACE +JOB +STATE +CAUSE +AGE +GPUS +ACTION\n/);
      expect(stdout).toMatch(new RegExp(`^${ns.team} +job/typo +Stuck +ImageNotFound`, "m"));
      expect(stdout).not.toContain("job/fine");
      expect(stdout).not.toContain("\u001b");
    });

    it("scans the namespace of the context that it is given, and exits with 0", async ({ expect }) => {
      const config = JSON.parse(readFileSync(cluster.kubeconfig, "utf8"));
      config.contexts.push({ name: "calm", context: { cluster: "test", user: "test", namespace: ns.calm } });
      const flags = `--kubeconfig ${save("kubeconfig", config)} --context calm`;
      expect(await unstick(`${flags} scan`, "/nonexistent")).toEqual({
        code: 0,
        stdout: `Checked 1 active job in namespace ${ns.calm}: none is stuck.\nFor every namespace: unstick scan -A ${flags}\n\nNot checked: whether running jobs hang, which needs a --policy that sets hangs.\n`,
        stderr: "",
      });
    });

    it("scans with rights in one namespace, only reads, and says what it could not see", async ({ expect }) => {
      const { user, kubeconfig } = await reader("viewer", ["pods", "events", "jobs", "cronjobs"]);
      const { code, stdout, stderr } = await scan(`-n ${ns.team}`, kubeconfig);
      expect(code).toBe(2);
      expect(stdout).toMatch(TYPO);
      expect(stderr).toContain("Warning: You may not read namespaces");
      await expectRefusal(expect, scan("-A", kubeconfig), "You may not list pods in all namespaces. Pass -n");
      const verbs = (await cluster.auditedRequests(user)).map(({ verb }) => verb);
      expect(new Set(verbs)).toEqual(new Set(["get", "list"]));
    });

    it("judges by pods alone where it may list nothing else, and promises no action", async ({ expect }) => {
      const { kubeconfig } = await reader("pod-viewer", ["pods"]);
      const { jobs, unseen } = JSON.parse((await scan(`-n ${ns.team} -o json`, kubeconfig)).stdout);
      expect(jobs).toMatchObject([{ job: { name: "typo" }, cause: "ImageNotFound", would: { action: "unknown" } }]);
      expect(unseen.join(" ")).toMatch(/may not list jobs\.batch.*may not list events/);
    });

    it.for(["yaml", "json"])("finds the same in what kubectl get -o %s prints", async (format, { expect }) => {
      const input = await cluster.kubectl("get", "jobs,pods,events", "-n", ns.team, "-o", format);
      const { code, stdout } = await runUnstick(["scan", ...policy, "-f", "-", "--at=now", "-n", ns.team], { input });
      expect(code).toBe(2);
      expect(stdout).toMatch(TYPO);
    });

    it("runs as a kubectl plugin, and suggests commands in that form", async ({ expect }) => {
      const folder = dirname(policy[1]);
      symlinkSync(resolve("dist/cli.js"), join(folder, "kubectl-unstick"));
      const env = {
        PATH: `${folder}:${cluster.bin}:${process.env.PATH}`,
        HOME: folder,
        KUBECONFIG: cluster.kubeconfig,
      };
      const stdout = await exec("kubectl", ["unstick", "scan", `-n=${ns.calm}`], { env });
      expect(stdout).toContain("none is stuck.\nFor every namespace: kubectl unstick scan -A\n");
    });

    it("explains a job from how it is now", async ({ expect }) => {
      const { stdout, stderr } = await unstick(`explain jobs.batch typo -n ${ns.team} ${policy.join(" ")}`);
      expect(stdout).toMatch(
        /^State: +Stuck for .*\nCause: +ImageNotFound\. .*\nCulprit: +pod typo-\w+, container main/m,
      );
      expect(stdout).toMatch(/^Action: +would fail after 4s$/m);
      expect(stderr).toContain("unstick is not installed in this cluster");
      expect(await data(`explain fine -n ${ns.team}`)).toMatchObject({ state: "Active", deleted: false });
    });

    it("tells a namespace's viewer what each job waits for, and what to type next", async ({ expect }) => {
      const viewer = await member(ns.waiting, "view");
      const explain = async (what) => (await unstick(`explain ${what} -n ${ns.waiting}`, viewer)).stdout;
      const [big, held, idle] = await Promise.all(["big", "job/held", "cronjob/nightly"].map(explain));
      expect(big).toMatch(
        /^State: +Waiting for \w+, .*\nWaits for: +a node: 0\/1 nodes are available: 1 Insufficient cpu/m,
      );
      expect(big).toMatch(/^Held back: +Unschedulable counts as stuck once it has lasted 15m, until /m);
      expect(held).toMatch(/^Waits for: +whoever suspended it to resume it$/m);
      expect(idle).toMatch(/^Waits for: +its next run/m);

      const [command, pod] = /kubectl describe (\S+) .*/.exec(big);
      const env = { PATH: `${cluster.bin}:${process.env.PATH}`, HOME: dirname(policy[1]), KUBECONFIG: viewer };
      expect(await exec("sh", ["-c", command], { env })).toContain("Insufficient cpu");
      expect(await explain(pod)).toMatch(/^Job: +job\/big in .*\n +\(pod\/big-\w+ belongs to it\)$/m);
      await cluster.kubectl("create", "job", "by-hand", "--from=cronjob/nightly", "-n", ns.waiting);
      expect(await explain("nightly")).toMatch(
        /^Job: +job\/by-hand in .*\n +\(it is the only run of cronjob\/nightly\)$/m,
      );
    });

    it("has the doctor say how to install the CRD", async ({ expect }) => {
      const { code, stdout } = await unstick("doctor");
      expect(code).toBe(2);
      expect(stdout).toMatch(/^failed +CRD +JobIncident is not installed\n +.*unstick crd \| kubectl apply -f -$/m);
      expect(stdout).toMatch(/^ok +Kinds +job\b/m);
    });

    it.for([
      ["scan -n mistyped", 'There is no namespace "mistyped"'],
      ["scan --context other", 'The kubeconfig has no usable context "other". Pass --context with one of: test'],
      ["explain job/nothing", "Found no job/nothing in namespace default"],
      ["explain deploy/nothing", '"deploy" is not a known kind of job'],
      ["explain pod/nothing", "Found no pod/nothing, nor a job"],
      ["report -A", "There are no incidents to sum up, since unstick is not installed"],
      ["pause -n kube-public", "Nothing was paused: no installation has its Lease in namespace kube-public"],
    ])("refuses `%s` in one line", ([line, problem], { expect }) => expectRefusal(expect, unstick(line), problem));

    it("says that a token is not accepted", ({ expect }) =>
      expectRefusal(
        expect,
        scan("-A", cluster.kubeconfigWith({ token: "expired" })),
        "The API server does not accept",
      ));
  });

  describe("with unstick running", () => {
    const SHOUT = String.raw`printf '\033[2Jout of cheese\a' | tee /dev/termination-log; exit 3`;
    let account: Awaited<ReturnType<typeof createAccount>>;
    let running: ReturnType<typeof startUnstick>;
    let aws: Awaited<ReturnType<typeof startAws>>;

    const incident = (namespace, name, test) =>
      vi.waitUntil(async () => {
        if (namespace === ns.observed) await cluster.hurryRestarts(namespace);
        const incidents = await cluster.list("jobincidents", namespace);
        return incidents.find(({ spec, status }) => spec.job.name === name && test(status));
      }, WAITING);

    /** Saves the test from waiting for the incident's timer. */
    function makeDue({ metadata: { namespace, name } }, time = Date.now()) {
      const patch = JSON.stringify({ status: { nextCheckAt: new Date(time) } });
      return cluster.kubectl("patch", "jobincident", name, "-n", namespace, "--type=merge", "-p", patch);
    }

    beforeAll(async () => {
      [aws, account] = await Promise.all([
        startAws(),
        createAccount(cluster, ns.enforced, "unstick", { watch: true, mode: "enforce", logs: true }),
        installIncidentCrd(cluster),
      ]);
      const scope = [`--namespaces=${ns.enforced},${ns.observed}`, `--enforce-namespaces=${ns.enforced},gone`];
      running = startUnstick(["run", ...policy, ...scope, `--home-namespace=${ns.enforced}`], {
        env: { KUBECONFIG: account.kubeconfig },
      });
      await running.waitForLog(/"watching"/);
      const secret = { envFrom: [{ secretRef: { name: "token" } }] };
      await cluster.apply(
        job(ns.observed, "late", "ok/trainer", undefined, secret),
        job(ns.observed, "loud", "ok/trainer", SHOUT),
      );
    });
    afterAll(() => Promise.all([running?.stop("SIGKILL"), aws?.stop()]));

    describe("while jobs get stuck", () => {
      it.concurrent("holds an action back while paused, and confirms the trouble again on resume", async ({
        expect,
      }) => {
        const home = `-n ${ns.enforced}`;
        expect((await unstick(`pause ${home}`)).stdout).toContain(`is now paused.`);
        await cluster.apply(job(ns.enforced, "doomed", "missing/trainer"));
        const held = await incident(ns.enforced, "doomed", ({ plan }) => plan?.heldBy === "unstick is paused");

        // The job is looked at again after its grace has run out.
        const dueAt = Date.parse(held.status.finding.since) + GRACE_MS;
        await vi.waitUntil(() => Date.now() > dueAt, WAITING);
        await makeDue(held);
        await incident(ns.enforced, "doomed", ({ checkedAt }) => Date.parse(checkedAt) > dueAt);
        const [again, explanation, doctor] = await Promise.all(
          ["pause", "explain job/doomed", "doctor"].map((command) => unstick(`${command} ${home}`)),
        );
        expect(again.stdout).toContain("was already paused.");
        expect(explanation.stdout).toMatch(/^ +held back: unstick is paused$/m);
        expect(doctor.stdout).toMatch(/^warning +Pause +paused in namespace/m);
        expect((await cluster.get("job", ns.enforced, "doomed")).status.conditions).toBeUndefined();

        const resumedAt = Date.now();
        expect((await unstick("resume")).stdout).toContain(`${ns.enforced} is now active.`);
        expect(await data(`explain doomed ${home}`)).not.toMatchObject({ heldBy: { rule: "paused" } });
        await makeDue(held);
        const failed = await incident(ns.enforced, "doomed", ({ state }) => state === "Failed");
        expect(Date.parse(failed.status.closedAt) - resumedAt).toBeGreaterThanOrEqual(GRACE_MS);
        const holds = failed.status.history.filter(({ what }) => what === "held").map(({ note }) => note);
        expect(holds).toEqual(["unstick is paused", "unstick could not act until now, and confirms the problem again"]);
      });

      it.concurrent("explains a job that recovered after enforce mode would have failed it", async ({ expect }) => {
        await incident(ns.observed, "late", ({ wouldHave }) => wouldHave);
        await cluster.kubectl("create", "secret", "generic", "token", "-n", ns.observed);
        await incident(ns.observed, "late", ({ state }) => state === "Recovered");
        const { stdout } = await unstick(`explain late -n ${ns.observed}`);
        expect(stdout).toMatch(/^State: +Recovered at .*: it is running$/m);
        expect(stdout).toMatch(/^Action: +only observed; enforce mode would have failed the job at /m);
      });

      it.concurrent("serves the other namespaces when one that it should enforce in is gone", ({ expect }) => {
        expect(complaintsOf(running)).toContainEqual(expect.objectContaining({ level: "warn", namespaces: ["gone"] }));
      });

      it.concurrent("tells an observed job's owner, who may not read incidents, what would happen", async ({
        expect,
      }) => {
        const [{ status }, editor] = await Promise.all([
          incident(ns.observed, "loud", ({ wouldHave }) => wouldHave),
          member(ns.observed, "edit"),
        ]);
        const kubectl = (...args) => cluster.kubectl(`--kubeconfig=${editor}`, "-n", ns.observed, ...args);
        await expect(kubectl("get", "jobincidents")).rejects.toThrow("forbidden");
        const WOULD =
          /only observes, and will do nothing\. In enforce mode this job would (be|have been) failed at .* UTC\. CrashLoop: /;
        const described = await kubectl("describe", "job", "loud");
        expect(described).toMatch(/Warning +WouldBeFailed .* unstick /);
        expect(described).toMatch(WOULD);
        const { code, stdout } = await unstick(`explain pod/${status.finding.pods[0].name} -n ${ns.observed}`, editor);
        expect(code).toBe(0);
        expect(stdout).toMatch(WOULD);
        expect(stdout).toMatch(/^Incident: +none that you may read/m);
      });

      it.concurrent("shows a container's last words as text", async ({ expect }) => {
        await incident(ns.observed, "loud", ({ wouldHave }) => wouldHave);
        const line = `explain job/loud -n ${ns.observed}`;
        const [text, yaml] = await Promise.all([unstick(line), unstick(`${line} -o yaml`)]);
        expect(text.stdout).toContain(String.raw`| \u001b[2Jout of cheese\u0007`);
        expect(parse(yaml.stdout).output.terminationMessage).toBe("\u001b[2Jout of cheese\u0007");
        expect(text.stdout + yaml.stdout).not.toContain("\u001b");
      });
    });

    describe.concurrent("afterwards", () => {
      it("explains a job that is deleted, with the rule and the setting", async ({ expect }) => {
        await cluster.kubectl("delete", "job", "doomed", "-n", ns.enforced);
        const line = `explain job/doomed -n ${ns.enforced}`;
        const [{ stdout }, explanation] = await Promise.all([unstick(line), data(line)]);
        expect(stdout).toMatch(/^Job: +job\/doomed in namespace .*, since deleted\nState: +Failed by unstick at /);
        expect(stdout).toMatch(/^Rule: +\S+\nSetting: +.*classes\.missing.*4s.*\nRemedy: +Check the image/m);
        expect(explanation).toMatchObject({
          deleted: true,
          state: "Failed",
          cause: "ImageNotFound",
          failedBy: "unstick",
        });

        // Its pod is gone too, and one who may not read incidents still has its Events.
        const [{ name: pod }] = explanation.pods;
        expect(await data(`explain pod/${pod} -n ${ns.enforced}`)).toMatchObject({ job: explanation.job });
        const { events, deleted } = await data(line, await member(ns.enforced, "view"));
        expect([deleted, events.at(-1).message]).toEqual([true, expect.stringMatching(/^unstick failed this job/)]);

        await cluster.apply(job(ns.enforced, "doomed", "ok/trainer"));
        const [successor, byIncident] = await Promise.all([
          data(line),
          data(`explain ji/${explanation.incident} -n ${ns.enforced}`),
        ]);
        expect(successor).toMatchObject({ deleted: false, otherIncidents: [explanation.incident] });
        expect(byIncident).toMatchObject({ job: explanation.job, deleted: true, state: "Failed" });
      });

      it("reports as a table, and names the job that would have been harmed", async ({ expect }) => {
        const { stdout } = await unstick("report -A --since 1h");
        expect(stdout).toMatch(/^3 incidents in all namespaces in the last 1h\./);
        expect(stdout).toMatch(/^ImageNotFound +1 +0 +1 +0 +0 +0 +0\.00$/m);
        expect(stdout).toMatch(new RegExp(`^${ns.observed} +2 `, "m"));
        expect(stdout).toMatch(/would have failed 2 jobs\. 1 of them recovered:\n.*\n\S+ +job\/late +SecretMissing /);
      });

      it("reports as JSON and as CSV", async ({ expect }) => {
        const line = `report -n ${ns.observed}`;
        const [{ totals, incidents }, csv] = await Promise.all([data(line), unstick(`${line} -o csv`)]);
        expect(totals).toMatchObject({ incidents: 2, recovered: 1, wouldHaveFailed: 2, wouldHaveHarmed: 1 });
        expect(incidents.filter((one) => one.wouldHaveHarmed)).toMatchObject([{ job: { name: "late" } }]);
        expect(csv.stdout.trimEnd().split("\n")).toHaveLength(3);
        expect(csv.stdout).toMatch(/,batch\/v1,Job,late,late-\w+,SecretMissing,recovered,observe,/);
      });

      it("writes the report's page, and suggests a grace that the policy takes", async ({ expect }) => {
        const page = save("report.html", "");
        const { code, stdout, stderr } = await unstick(`report -n ${ns.observed} --by team --html ${page} -o json`);
        const { byLabel, graces, suggestedPolicy } = JSON.parse(stdout);
        expect([code, byLabel]).toMatchObject([0, { team: [{ name: "", incidents: 2 }] }]);
        expect(stderr).toContain('No incident has the label "team"');
        expect(graces[0]).toMatchObject({ cause: "SecretMissing", observed: 1, harmed: 1 });
        expect(readFileSync(page, "utf8")).toContain(`<pre>${suggestedPolicy}</pre>`);
        expect(await unstick(`policy check ${save("suggested.yaml", suggestedPolicy)}`)).toMatchObject({ code: 0 });
      });

      it("has the doctor pass a whole installation", async ({ expect }) => {
        const flags = `--as ${account.user} --namespaces ${ns.enforced},${ns.observed} --enforce-namespaces ${ns.enforced} -n ${ns.enforced}`;
        const line = `doctor ${flags} --queue-url ${aws.queue.url} --topic-arn ${aws.topicArn}`;
        const { code, stdout } = await unstick(line, undefined, aws.env);
        expect(stdout.match(/^ok +\w+/gm).map((start) => start.slice(9))).toEqual(
          "CRD Home Kinds Coverage Rights Logs Requeue Nodes Pause Liveness Outages Budget Routes Queue Topic".split(
            " ",
          ),
        );
        expect(stdout).toMatch(/^ok +Liveness +the Lease was renewed \w+ ago/m);
        expect(code).toBe(0);

        await aws.sqs.send(new SendMessageCommand({ QueueUrl: aws.deadLetters.url, MessageBody: "{" }));
        const { TopicArn } = await aws.sns.send(new CreateTopicCommand({ Name: "unheard" }));
        const { checks } = await data(line.replace(aws.topicArn, TopicArn), undefined, aws.env);
        expect(checks.slice(-2)).toMatchObject([
          { result: "warning", detail: expect.stringContaining("1 dead letter in dead-letters") },
          { result: "warning", detail: expect.stringContaining("no subscription") },
        ]);
      });

      it("has the doctor name missing rights, a missing queue and a missing topic", async ({ expect }) => {
        const line = `doctor --enforce-namespaces ${ns.observed} -n ${ns.enforced}`;
        const gone = `--queue-url ${aws.queue.url}-gone --topic-arn ${aws.topicArn}-gone`;
        const { code, stdout } = await unstick(`${line} ${gone}`, account.kubeconfig, aws.env);
        expect(code).toBe(2);
        expect(stdout).toContain(`- delete pods in ${ns.observed}\n`);
        expect(stdout).toContain(`- patch jobs.batch/status in ${ns.observed}\n`);
        expect(stdout).toMatch(/^failed +Queue +There is no queue .*\n +Deploy the stack, or correct --queue-url/m);
        expect(stdout).toMatch(/^failed +Topic +There is no topic .*\n +Deploy the stack, or correct --topic-arn/m);
      });

      it("tells an account without the rights what it may not do", async ({ expect }) => {
        const { kubeconfig } = await reader("bystander", ["pods"]);
        await expectRefusal(expect, unstick("pause", kubeconfig), "Nothing was paused: you may not read");
        await expectRefusal(expect, unstick(`report -n ${ns.team}`, kubeconfig), "You may not list jobincidents");
        const { stdout } = await unstick(`doctor --as ${account.user}`, kubeconfig);
        expect(stdout).toMatch(
          /^failed +Rights +you may not check the rights of .*\n +You need the right to impersonate/m,
        );
      });
    });

    it("notices when nothing checks on an incident any more", async ({ expect }) => {
      await running.stop();
      await makeDue(await incident(ns.observed, "late", () => true), Date.now() - 600_000);
      const { code, stdout } = await unstick("doctor");
      expect(code).toBe(2);
      expect(stdout).toMatch(/^failed +Liveness +a check is overdue for 1 of 3 incidents, by up to 10m/m);
    });

    it("sees a pause that an incident has not, and says so to one who may not read the Lease", async ({ expect }) => {
      const { metadata } = await incident(ns.observed, "loud", () => true);
      const status = { mode: "enforce", plan: { action: "fail", at: new Date(Date.now() + 600_000) } };
      await cluster.kubectl(
        "patch",
        "ji",
        metadata.name,
        "-n",
        ns.observed,
        "--type=merge",
        "-p",
        JSON.stringify({ status }),
      );
      const viewer = await member(ns.observed, "view");
      await cluster.kubectl("create", "role", "ji", "-n", ns.observed, "--verb=get,list", "--resource=jobincidents");
      await cluster.kubectl(
        "create",
        "rolebinding",
        "ji",
        "-n",
        ns.observed,
        "--role=ji",
        `--serviceaccount=${ns.observed}:view`,
      );
      await unstick(`pause -n ${ns.enforced}`);
      const line = `explain job/loud -n ${ns.observed}`;
      const [admin, owner] = await Promise.all([
        unstick(`${line} --home-namespace ${ns.enforced}`),
        unstick(line, viewer),
      ]);
      expect(admin.stdout).toMatch(/^Action: +will fail the job once nothing holds it back/m);
      expect(admin.stdout).toMatch(/^Held back: +unstick is paused/m);
      expect(owner.stdout).toMatch(/^Action: +will fail the job at /m);
      expect(owner.stderr).toContain("You may not read unstick's Lease, so a pause or resume since");
    });

    it("fails an installation that has no incident, by its heartbeat or by the jobs it missed", async ({ expect }) => {
      const renewedAt = (renewTime) =>
        cluster.kubectl(
          "patch",
          "lease",
          "unstick",
          "-n",
          ns.enforced,
          "--type=merge",
          "-p",
          JSON.stringify({ spec: { renewTime } }),
        );
      const doctor = async (namespace) => (await unstick(`doctor -n ${ns.enforced} --namespaces ${namespace}`)).stdout;
      await renewedAt(new Date(Date.now() - 600_000).toISOString().replace("Z", "000Z"));
      expect(await doctor(ns.calm)).toMatch(/^failed +Liveness +the Lease in .* was last renewed 10m/m);
      await renewedAt(null);
      await expect
        .poll(() => doctor(ns.team), { interval: 3000 })
        .toMatch(/^failed +Liveness +there is no incident for 1 stuck job\n +- job\/typo in /m);
    });
  });
});
