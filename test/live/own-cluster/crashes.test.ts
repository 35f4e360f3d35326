import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { CreateSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { DeleteMessageCommand, ReceiveMessageCommand } from "@aws-sdk/client-sqs";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { replay } from "../../../simulator/testing/index.ts";
import { startAws } from "../../harness/aws.ts";
import { type Cluster, startCluster } from "../../harness/cluster/start.ts";
import { sqsRecord, startLambda } from "../../harness/lambda.ts";
import { startMoto } from "../../harness/moto.ts";
import { complaintsOf, eventsOf, installIncidentCrd, QUICK_POLICY, suiteFiles } from "../../harness/product.ts";
import { createAccount } from "../../harness/rbac.ts";
import { deployedFunction, OIDC_PROVIDER, suiteStacks } from "../../harness/stack.ts";
import { describeTier } from "../../harness/tiers.ts";
import { tool } from "../../harness/tools.ts";
import { runUnstick, startUnstick, type Unstick } from "../../harness/unstick.ts";

const ERROR = "ValueError: private-shard has no tokens";

/** The last rank raises, and the others lose it in their next all-reduce. */
const TRAIN = `
import torch
from torch import distributed
torch.set_num_threads(1)
distributed.init_process_group("gloo")
for step in range(20):
    if step == 5 and distributed.get_rank() + 1 == distributed.get_world_size():
        raise ValueError("private-shard has no tokens")
    distributed.all_reduce(torch.rand(100))
    print("step", step, flush=True)
`;

const until = (condition) => vi.waitUntil(condition, { timeout: 540_000, interval: 1000 });

describeTier("cluster", "a job that crashes", () => {
  const file = suiteFiles();
  const policy = file("policy.json", QUICK_POLICY);
  const script = file("train.py", TRAIN);
  const stackWith = suiteStacks();
  const running = [];
  let cluster: Cluster;
  let python: string;
  let port = 29_500;

  beforeAll(async () => {
    [python, cluster] = await Promise.all([tool("pytorch"), startCluster()]);
    await installIncidentCrd(cluster);
  });
  afterAll(async () => {
    for (const each of running.reverse()) await each.stop();
    await cluster?.stop();
  });

  const unstick = (...args) => runUnstick([...args, "--kubeconfig", cluster.kubeconfig]);
  const explain = async (namespace, name) =>
    JSON.parse((await unstick("explain", `job/${name}`, "-n", namespace, "-o", "json")).stdout);

  function start(args, env) {
    const process = startUnstick([...args, "--policy", policy], { env });
    running.push(process);
    return process;
  }

  function jobOf(namespace, name, container, pod, spec) {
    const containers = [{ name: "main", image: "registry.test/ok/trainer:1", ...container }];
    const template = { spec: { restartPolicy: "OnFailure", terminationGracePeriodSeconds: 5, containers, ...pod } };
    const metadata = { namespace, name };
    return { apiVersion: "batch/v1", kind: "Job", metadata, spec: { backoffLimit: 100, template, ...spec } };
  }

  const shellJob = (namespace, name, text, spec) => jobOf(namespace, name, { command: ["sh", "-c", text] }, {}, spec);

  /** The cluster has no DNS, so the two pods meet on the node's own network. */
  function torchrunJob(namespace, name, processes, restartPolicy) {
    const paths = [dirname(dirname(python)), dirname(script), "/lib", "/lib64", "/usr"];
    const meeting = `--master-addr=127.0.0.1 --local-addr=127.0.0.1 --master-port=${++port}`;
    const size = `--nnodes=2 --nproc-per-node=${processes} --node-rank=$JOB_COMPLETION_INDEX`;
    const container = {
      command: ["sh", "-c", `exec ${python} -m torch.distributed.run ${size} ${meeting} ${script}`],
      env: [{ name: "GLOO_SOCKET_IFNAME", value: "lo" }],
      volumeMounts: paths.map((mountPath, index) => ({ name: `host-${index}`, mountPath, readOnly: true })),
    };
    const volumes = paths.map((path, index) => ({ name: `host-${index}`, hostPath: { path } }));
    const spec = { completions: 2, parallelism: 2, completionMode: "Indexed" };
    return jobOf(namespace, name, container, { volumes, restartPolicy, hostNetwork: true }, spec);
  }

  /** Waits until the job has failed, and deletes the ended pods that its controller keeps. */
  async function afterItsPods(namespace, name, meanwhile) {
    const pods = () => cluster.list("pods", namespace, `job-name=${name}`);
    await until(async () => {
      await Promise.all([cluster.hurryRestarts(namespace), meanwhile?.()]);
      const incidents = await cluster.list("jobincidents", namespace);
      const hasFailed = incidents.some(({ spec, status }) => spec.job.name === name && status.state === "Failed");
      return hasFailed && (await pods()).every(({ status }) => status.phase === "Failed");
    });
    await cluster.kubectl("delete", "pods", "-n", namespace, "-l", `job-name=${name}`);
    return explain(namespace, name);
  }

  const blames = (name, processes) => ({
    kind: "program",
    error: ERROR,
    pod: expect.stringMatching(`^${name}-1-`),
    rank: 2 * processes - 1,
    traceback: expect.stringContaining("train.py"),
  });

  describe("with nothing installed", () => {
    let namespace: string;
    let recorder: Unstick;
    const scan = (kubeconfig) => runUnstick(["scan", "-n", namespace, "-o", "json", "--kubeconfig", kubeconfig]);
    const crashesIn = ({ stdout }) =>
      Object.fromEntries(JSON.parse(stdout).jobs.map(({ job, crash }) => [job.name, crash]));

    beforeAll(async () => {
      namespace = await cluster.namespace("alone");
      recorder = start(["record", "-", "-n", namespace, "--kubeconfig", cluster.kubeconfig]);
      await recorder.waitForLog(/Recording/);
      await cluster.apply(
        // Three times as much as unstick reads at once.
        shellJob(namespace, "long", `head -c 3000000 /dev/zero | tr '\\0' x; echo; echo "${ERROR}"; exit 1`),
        shellJob(namespace, "message", "echo 'MemoryError: private' > /dev/termination-log; exit 1"),
      );
    });
    afterAll(() => cluster.kubectl("delete", "jobs", "--all", "-n", namespace));

    const MESSAGE = { kind: "memory", error: "MemoryError: private" };

    it("has its error in scan and explain, however long its lines are", async () => {
      const found = async () => {
        const result = await scan(cluster.kubeconfig);
        return { ...crashesIn(result), warnings: result.stderr };
      };
      await expect.poll(found).toEqual({ long: { kind: "program", error: ERROR }, message: MESSAGE, warnings: "" });
      await expect
        .poll(async () => (await explain(namespace, "long")).crash)
        .toMatchObject({ error: ERROR, source: "log" });
    });

    it("gets the plan of its kind of crash", async () => {
      const own = await cluster.namespace("storage");
      await cluster.apply(shellJob(own, "nfs", "echo 'OSError: [Errno 116] Stale file handle'; exit 1"));
      await expect.poll(() => explain(own, "nfs")).toMatchObject({ class: "transient", crash: { kind: "service" } });
      const scanned = async () => JSON.parse((await unstick("scan", "-n", own, "-o", "json")).stdout).jobs;
      await expect.poll(scanned).toMatchObject([{ class: "transient" }]);
      await cluster.kubectl("delete", "job", "nfs", "-n", own);
    });

    it("has its termination message for a user who may not read logs", async () => {
      const rules = [{ apiGroups: ["", "batch"], resources: ["pods", "jobs"], verbs: ["get", "list"] }];
      const result = await scan(await cluster.serviceAccountKubeconfig(namespace, "viewer", rules));
      expect(crashesIn(result)).toEqual({ long: undefined, message: MESSAGE });
      expect(result.stderr).toContain("You may not read the logs");
    });

    it("is recorded with its kind, and without its text", async () => {
      await recorder.waitForLog(/"kind":"program","source":"log"/);
      await recorder.stop();
      expect(recorder.stdout).toContain('"kind":"memory","source":"terminationMessage"');
      expect(recorder.stdout).not.toContain("private");
    });

    it("warns at the start and in doctor of an account that may not read logs", async () => {
      const { kubeconfig } = await createAccount(cluster, namespace, "blind", {
        watch: true,
        mode: "enforce",
        logs: false,
      });
      const flags = ["--kubeconfig", kubeconfig, "--home-namespace", namespace, "--enforce-namespaces", namespace];
      const run = start(["run", ...flags]);
      await run.waitForLog(/may not read logs/);
      await run.stop();
      const { checks } = JSON.parse((await runUnstick(["doctor", ...flags, "-o", "json"])).stdout);
      const items = [`get pods/log in ${namespace}`];
      expect(checks).toContainEqual(expect.objectContaining({ name: "Logs", result: "warning", items }));
    });
  });

  describe("under unstick run", () => {
    let namespace: string;
    let run: Unstick;
    let recorder: Unstick;

    beforeAll(async () => {
      namespace = await cluster.namespace("crashes");
      const { kubeconfig } = await createAccount(cluster, namespace, "run", { watch: true, mode: "enforce" });
      const scope = ["--home-namespace", namespace, "--namespaces", namespace, "--enforce-namespaces", namespace];
      run = start(["run", "--kubeconfig", kubeconfig, ...scope]);
      recorder = start(["record", "-", "-n", namespace, "--kubeconfig", cluster.kubeconfig]);
      await Promise.all([run.waitForLog(/"watching"/), recorder.waitForLog(/Recording/)]);
    });

    it.for([
      [1, "OnFailure"],
      [2, "OnFailure"],
      [1, "Never"],
      [2, "Never"],
    ])("keeps the error of its last rank, with %i processes a pod and %s", async ([processes, restartPolicy]) => {
      const name = `${restartPolicy.toLowerCase()}-${processes}`;
      await cluster.apply(torchrunJob(namespace, name, processes, restartPolicy));
      const explanation = await afterItsPods(namespace, name);
      expect(explanation).toMatchObject({ failedBy: "unstick", crash: blames(name, processes) });
      expect(explanation.pods[0].name).toMatch(`${name}-1-`);
      expect((await unstick("explain", `job/${name}`, "-n", namespace)).stdout).toContain(`| ${ERROR}`);
    });

    it("keeps the error of a job that its own controller fails, and whose pod that controller deletes", async () => {
      await cluster.apply(shellJob(namespace, "own", `sleep 3; echo "${ERROR}"; exit 1`, { backoffLimit: 1 }));
      expect(await afterItsPods(namespace, "own")).toMatchObject({ failedBy: "owner", crash: { error: ERROR } });
      expect(await cluster.kubectl("describe", "jobincidents", "-n", namespace)).toContain(ERROR);
    });

    it("publishes the kind and no text, as the replay of its recording does", async () => {
      await Promise.all([run.stop(), recorder.stop()]);
      const kindsIn = (events) =>
        Object.fromEntries(
          events.filter(({ type }) => type.includes("failed")).map(({ data }) => [data.job.name, data.crash]),
        );
      const kinds = kindsIn(eventsOf(run));
      expect(new Set(Object.values(kinds).map(JSON.stringify))).toEqual(new Set(['{"kind":"program"}']));
      expect(run.stdout + run.stderr + recorder.stdout).not.toContain("private-shard");
      expect(complaintsOf(run)).toEqual([]);
      expect(kindsIn((await replay(file("recording.jsonl", recorder.stdout), { policy })).events)).toEqual(kinds);
    });
  });

  it("keeps the error from the Lambda bundle", async () => {
    const [aws, moto, namespace] = await Promise.all([startAws(), startMoto(), cluster.namespace("lambda")]);
    running.push(aws, moto);
    const watcher = await createAccount(cluster, namespace, "exporter", { watch: true });
    const account = await createAccount(cluster, namespace, "lambda", { mode: "enforce" });
    const SecretString = JSON.stringify({
      endpoint: cluster.server,
      certificateAuthority: readFileSync(cluster.certificateFile, "base64"),
      token: JSON.parse(readFileSync(account.kubeconfig, "utf8")).users[0].user.token,
    });
    await new SecretsManagerClient(moto.config).send(new CreateSecretCommand({ Name: "connection", SecretString }));
    const settings = {
      connectionSecret: "connection",
      oidcProviderArn: OIDC_PROVIDER,
      namespace,
      policy: QUICK_POLICY,
    };
    const stack = stackWith({ ...settings, mode: "enforce", enforceNamespaces: [namespace] });
    const env = { ...aws.env, AWS_ENDPOINT_URL_SECRETS_MANAGER: moto.endpoint, UNSTICK_TOPIC_ARN: aws.topicArn };
    const lambda = await startLambda(deployedFunction(stack, /Reconcile/), env);
    running.push(lambda);
    const QueueUrl = aws.queue.url;
    const flags = ["--queue-url", QueueUrl, "--namespaces", namespace, "--cluster-name", "prod"];
    start(["exporter", ...flags, "--kubeconfig", watcher.kubeconfig], aws.env);

    async function deliver() {
      const receive = { QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 1, MessageSystemAttributeNames: ["All"] };
      const { Messages = [] } = await aws.sqs.send(new ReceiveMessageCommand(receive));
      const failed = Messages.length > 0 ? await lambda.invoke(Messages.map(sqsRecord)) : [];
      for (const { ReceiptHandle } of Messages.filter(({ MessageId }) => !failed.includes(MessageId)))
        await aws.sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
    }
    await cluster.apply(torchrunJob(namespace, "train", 2, "OnFailure"));
    expect((await afterItsPods(namespace, "train", deliver)).crash).toMatchObject(blames("train", 2));
  });
});
