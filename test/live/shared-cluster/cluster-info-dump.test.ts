import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { sharedCluster } from "../../harness/cluster/shared.ts";
import { exec } from "../../harness/exec.ts";
import { QUICK_POLICY, suiteFiles } from "../../harness/product.ts";
import { describeTier } from "../../harness/tiers.ts";
import { runUnstick } from "../../harness/unstick.ts";

const ERROR = "ModuleNotFoundError: No module named torch";
/** Bytes that are not UTF-8, text that looks like JSON, and no last line break. */
const CRASH = `printf '\\377\\376\\n{"items": [\\n${ERROR}'; exit 1`;

function job(namespace, name, repository, script, more = {}) {
  const main = { name: "main", image: `registry.test/${repository}:1`, command: ["sh", "-c", script] };
  const spec = { restartPolicy: "OnFailure", terminationGracePeriodSeconds: 0, containers: [main], ...more };
  const metadata = { namespace, name };
  return { apiVersion: "batch/v1", kind: "Job", metadata, spec: { backoffLimit: 99, template: { spec } } };
}

describeTier("cluster", "kubectl cluster-info dump", () => {
  const cluster = sharedCluster();
  const save = suiteFiles();
  const policy = save("policy.json", QUICK_POLICY);

  it("gives the findings of a scan of the cluster, as JSON, as YAML, as a folder and as an archive", async () => {
    const team = await cluster.namespace("dump");
    const secret = { volumes: [{ name: "token", secret: { secretName: "absent" } }] };
    const withSecret = job(team, "no-secret", "ok/trainer", "sleep 3600", secret);
    withSecret.spec.template.spec.containers[0].volumeMounts = [{ name: "token", mountPath: "/token" }];
    await cluster.apply(
      job(team, "healthy", "ok/trainer", "echo up; sleep 3600"),
      job(team, "done", "ok/trainer", "true"),
      job(team, "typo", "missing/trainer", "true"),
      job(team, "crashes", "ok/trainer", CRASH),
      job(team, "new-pods-crash", "ok/trainer", CRASH, { restartPolicy: "Never" }),
      job(team, "no-account", "ok/trainer", "true", { serviceAccountName: "absent" }),
      withSecret,
    );
    async function findings(...flags) {
      const args = ["scan", "-n", team, "--policy", policy, "-o", "json", ...flags];
      const { stdout, stderr } = await runUnstick(args, { env: { KUBECONFIG: cluster.kubeconfig } });
      expect(stdout, stderr).not.toBe("");
      const { checked, jobs } = JSON.parse(stdout);
      const byName = jobs.map(({ job, cause, crash }) => [job.name, [cause, crash?.error].filter(Boolean).join(": ")]);
      return { checked, ...Object.fromEntries(byName) };
    }
    await expect.poll(findings).toEqual({
      checked: 6,
      typo: "ImageNotFound",
      crashes: `CrashLoop: ${ERROR}`,
      "new-pods-crash": `CrashLoop: ${ERROR}`,
      "no-account": "ServiceAccountMissing",
      "no-secret": "SecretMissing",
    });

    const folder = join(dirname(policy), "dump");
    const [json, yaml, archive] = ["dump.json", "dump.yaml", "dump.tar.gz"].map((name) => save(name, ""));
    // Through a shell, so that the logs' bytes reach the file as they are.
    const dump = `kubectl cluster-info dump --all-namespaces`;
    const script = `${dump} >${json} && ${dump} -o yaml >${yaml} && ${dump} --output-directory=${folder}`;
    const env = { PATH: `${cluster.bin}:${process.env.PATH}`, KUBECONFIG: cluster.kubeconfig, HOME: dirname(policy) };
    await exec("sh", ["-c", `${script} && tar -czf ${archive} -C ${folder} .`], { env });
    const live = await findings();
    for (const source of [json, yaml, folder, archive]) {
      expect(await findings("-f", source), source).toEqual(live);
    }
  });
});
