import { describe, it } from "vitest";
import { apply, hasKueue, kubectl } from "../harness/live/admin.ts";
import { holds, kueueOf } from "../harness/live/kueue.ts";
import { KUBECONFIG } from "../harness/live/settings.ts";
import { liveSuite, settle, until } from "../harness/live/suite.ts";
import { runUnstick } from "../harness/unstick.ts";

describe.runIf(hasKueue).concurrent("what a job waits for under Kueue", () => {
  const suite = liveSuite({ causes: { NotResumed: { reportAfter: "30s" } } });
  const { submit, namespace } = suite;
  const { queue, workloadOf } = kueueOf(suite);
  const explain = async (job) =>
    (await runUnstick(["explain", job, "-n", namespace, "--kubeconfig", KUBECONFIG])).stdout;

  it("explain says which quota a queued job lacks, and by how much", async ({ expect }) => {
    const shape = { labels: await queue("small", "50m"), cpu: "20m" };
    const first = await submit("job", "holds-quota", shape);
    await until(async () => holds(await workloadOf(first), "Admitted"));
    const queued = [
      await submit("job", "waits", shape),
      await submit("job", "too-large", { ...shape, cpu: "100m" }),
      await submit("job", "lost", { labels: { "kueue.x-k8s.io/queue-name": "smal" } }),
    ];
    await until(async () => (await Promise.all(queued.map(workloadOf))).every((one) => one?.status?.conditions));

    const told = await explain("job/waits");
    console.log(told);
    expect(told).toContain(`queued in LocalQueue small of ClusterQueue ${namespace}-small`);
    expect(told).toMatch(/insufficient unused quota for cpu in flavor \S+, 30m more needed/);
    expect(told).toContain("is 0.03 cpu short: the job asks for 0.04, and 0.01 of 0.05 are free");
    expect(await explain("job/too-large")).toContain("Waiting cannot help");
    expect(await explain("job/lost")).toMatch(/no LocalQueue smal in[\s\S]*to one of: .*small/);
    expect(queued.flatMap((job) => job.events())).toEqual([]);
  });

  it("reports a job that Kueue has admitted and cannot resume, until it runs", async ({ expect, onTestFinished }) => {
    const metadata = { name: `${namespace}-keep-suspended` };
    const admission = { apiVersion: "admissionregistration.k8s.io/v1", metadata };
    const rule = { apiGroups: ["batch"], apiVersions: ["v1"], resources: ["jobs"], operations: ["UPDATE"] };
    const expression = `object.metadata.namespace != "${namespace}" || object.metadata.name != "held" || object.spec.suspend`;
    const spec = { matchConstraints: { resourceRules: [rule] }, validations: [{ expression }] };
    await apply(
      { ...admission, kind: "ValidatingAdmissionPolicy", spec },
      {
        ...admission,
        kind: "ValidatingAdmissionPolicyBinding",
        spec: { policyName: metadata.name, validationActions: ["Deny"] },
      },
    );
    const allow = () =>
      kubectl(
        "delete",
        "validatingadmissionpolicies,validatingadmissionpolicybindings",
        metadata.name,
        "--ignore-not-found",
      );
    onTestFinished(allow);
    await settle();

    const job = await submit("job", "held", { labels: await queue("held", "1"), cpu: "10m" });
    const { data } = await until(() => job.events("job.stuck")[0]);
    expect(data).toMatchObject({
      cause: "NotResumed",
      message: expect.stringContaining(`holds quota in ClusterQueue ${namespace}-held`),
    });
    expect(await explain("job/held")).toMatch(/NotResumed[\s\S]*log of kueue-controller-manager/);

    await allow();
    await job.running();
    expect((await until(() => job.events("job.recovered")[0])).data.outcome).toBe("running");
  });
});
