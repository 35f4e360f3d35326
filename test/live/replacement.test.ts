import { describe, it } from "vitest";
import { kindOf } from "../../shared/kinds/registry.ts";
import { readParts } from "../../shared/kubernetes/api/read-snapshot.ts";
import { parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { api, has } from "../harness/live/admin.ts";
import { admit, deletePod, liveSuite, patchPod, settle, uidsOf, until } from "../harness/live/suite.ts";
import { FAULTS } from "../harness/manifests.ts";

const { submit } = liveSuite({ patterns: [{ reason: "CreateContainerConfigError", cause: "NodeFault" }] });

const under = (policies, ids, role = "worker") =>
  ids.flatMap((id) => policies.map((restartPolicy) => ({ id, role, variant: restartPolicy, restartPolicy })));
const varied = (id, variant, shape) => ({ id, role: "worker", variant, ...shape });

const OFF = { "unstick.dev/mode": "off" };
const POLICIES = ["Never", "OnFailure"];
const KUBEFLOW_POLICIES = [...POLICIES, "Always", "ExitCode"];
const CASES = [
  ...under(KUBEFLOW_POLICIES, ["tfjob", "pytorchjob", "xgboostjob", "paddlejob", "jaxjob"]),
  ...under(POLICIES, ["job", "jobset", "trainjob", "volcano-job", "mpijob-v1", "mpijob-v2beta1"]),
  ...under(POLICIES, ["mpijob-v1", "mpijob-v2beta1"], "launcher"),
  ...under(["OnFailure"], ["pytorchjob", "paddlejob"], "master"),
  ...KUBEFLOW_POLICIES.map((restartPolicy) =>
    varied("tfjob", `dynamic-${restartPolicy}`, { restartPolicy, spec: { enableDynamicWorker: true } }),
  ),
  varied("pytorchjob", "no-retry", { spec: { runPolicy: { backoffLimit: 0 } } }),
  varied("job", "two-retries", { backoffLimit: 2 }),
  varied("jobset", "two-retries", { backoffLimit: 2 }),
  varied("volcano-job", "terminating", { spec: { policies: [{ event: "PodFailed", action: "TerminateJob" }] } }),
  { id: "rayjob", role: "gpu", variant: "default" },
];

/** What the job's adapter says of deleting this pod now. */
async function removalOf(job, pod) {
  const object = await job.get();
  const parsed = kindOf(object).parse(object);
  return parsed.canDelete(parsePod(pod), 0, await readParts(api, parsed));
}

async function survives(job, gone, others = []) {
  await until(async () => !uidsOf(await job.livePods()).includes(gone.metadata.uid));
  await job.running(admit);
  await settle();
  const pods = await job.running();
  const lost = uidsOf(others).filter((uid) => !uidsOf(pods).includes(uid));
  if (lost.length > 0) throw new Error(`Deleting ${gone.metadata.name} cost ${lost.length} other pods.`);
  return pods;
}

describe.concurrent("wherever the adapter calls a deletion safe, the job survives it", () => {
  for (const { id, role, variant, ...shape } of CASES) {
    it.runIf(has(id))(`${id}, ${role}, ${variant}`, async ({ expect, annotate }) => {
      const job = await submit(id, `${id}-${role[0]}-${variant}`.toLowerCase(), { ...shape, gated: true });
      const kind = kindOf(await job.get());
      const hasRole = (pod) => [role, "pod", "node"].includes(kind.replicaOf(parsePod(pod)).role);

      const unscheduled = await job.pod(hasRole);
      const first = await removalOf(job, unscheduled);
      expect(first.safe).toBe(true);
      const earlier = uidsOf(await job.livePods());
      await deletePod(unscheduled, first.graceSeconds);

      // This one is left to unstick itself.
      const stuck = await job.pod((pod) => hasRole(pod) && !earlier.includes(pod.metadata.uid));
      const { data } = await until(async () => {
        await admit(await job.livePods(), stuck, FAULTS.cannotStart);
        return job.actions()[0];
      });
      expect(data).toMatchObject({ cause: "NodeFault", replacements: 1, pods: [{ name: stuck.metadata.name }] });
      const pods = await survives(job, stuck);

      const running = pods.find(hasRole);
      const last = await removalOf(job, running);
      await annotate(last.safe ? "a running pod is deleted too" : `a running pod is not deleted: ${last.why}`);
      if (last.safe) {
        await deletePod(running, last.graceSeconds);
        await survives(
          job,
          running,
          pods.filter((pod) => pod !== running),
        );
      }
      expect(job.actions()).toHaveLength(1);
      await job.remove();
    });
  }

  // A finalizer keeps a deleted pod in its controller's sight, whatever the grace period.
  const SAFE_WHILE_HELD = [
    ...under(["OnFailure"], ["pytorchjob"]),
    ...under(POLICIES, ["mpijob-v2beta1", "volcano-job"]),
  ];
  const UNSAFE_WHILE_HELD = [
    ...under(["Never"], ["pytorchjob"]),
    ...under(POLICIES, ["tfjob", "xgboostjob", "mpijob-v1"]),
    CASES.find(({ variant }) => variant === "terminating"),
  ];
  for (const held of [...SAFE_WHILE_HELD, ...UNSAFE_WHILE_HELD]) {
    const { id, role, variant, ...shape } = held;
    it.runIf(has(id))(`${id}, ${variant}, with a finalizer on the pod`, async ({ expect }) => {
      const job = await submit(id, `${id}-held-${variant}`.toLowerCase(), { ...shape, gated: true, annotations: OFF });
      const gated = await job.pod(({ metadata }) => metadata.name.endsWith(`${role}-0`));
      await patchPod(gated, { metadata: { finalizers: ["test.unstick.dev/hold"] } });
      try {
        const stuck = await until(async () => {
          const pods = await job.livePods();
          await admit(pods, gated, FAULTS.cannotStart);
          return pods.find((pod) => JSON.stringify(pod.status).includes("CreateContainerConfigError"));
        });
        const canDelete = await removalOf(job, stuck);
        expect(canDelete.safe, canDelete.why).toBe(SAFE_WHILE_HELD.includes(held));
        if (!canDelete.safe) return await job.remove();
        await deletePod(stuck, canDelete.graceSeconds);
        await until(async () => (await job.pods()).some(({ status }) => status.phase === "Failed"));
        await settle();
      } finally {
        await patchPod(gated, { metadata: { finalizers: null } });
      }
      await survives(job, gated);
      await job.remove();
    });
  }
});
