import { describe, expect, it } from "vitest";
import { JOBS } from "../../shared/kinds/batch-job.ts";
import { NODES, PODS } from "../../shared/kubernetes/objects/resource.ts";
import { DAY, HOUR, MINUTE } from "../../shared/runtime/duration.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { ASSUMED } from "../bench/fleet/assumptions.ts";
import { START } from "../bench/fleet/clock.ts";
import { ModelCluster } from "../bench/fleet/cluster.ts";
import { planLife } from "../bench/fleet/life.ts";
import { playAlone, playWithUnstick } from "../bench/fleet/play.ts";
import { score } from "../bench/fleet/score.ts";
import { workload } from "../bench/fleet/workload.ts";
import { World } from "../bench/fleet/world.ts";

const sum = (values) => [...values].reduce((total, value) => total + value, 0);

function runUntil({ clock }, time) {
  while (clock.nextAt() <= time) clock.advance(clock.nextAt());
  clock.advance(time);
}

/** One sound job of two hours, on an idle cluster. */
function oneJob(changes = {}) {
  const api = new MemoryCluster();
  const world = new World(1, api, true);
  const cluster = new ModelCluster(world);
  const name = "train";
  cluster.submit({
    ...{ name, team: "team", at: START, pool: ASSUMED.pools[0], image: "train:1", pods: 2, gpus: 8, work: 2 * HOUR },
    ...{ backoffLimit: 0, restartPolicy: "Never", ignoresDisruptions: false, elastic: true, ...changes },
  });
  const at = (minutes) => runUntil(world, START + minutes * MINUTE);
  at(0);
  const write = async (change) => {
    await api.write(change);
    cluster.notice(change);
  };
  const patch = (target, body) => write({ verb: "patch", target, body: { metadata: { uid: target.name }, ...body } });
  return {
    world,
    at,
    write,
    patch,
    job: world.jobs.get(name),
    patchJob: (body) => patch({ resource: JOBS, namespace: "team", name }, body),
    status: () => api.table(JOBS).get("team", name).status,
    pods: () => api.table(PODS).select({}),
    nodes: () => [...world.pods.values()].map(({ bound }) => bound.node.name),
  };
}

describe("the fleet benchmark's model", () => {
  it("frees a suspended job's GPUs, counts no failure, and resumes it from its checkpoint", async () => {
    const { world, at, job, patchJob, pods, status } = oneJob();
    at(55);
    const unsaved = world.clock.now - job.workingSince - 30 * MINUTE;
    await patchJob({ spec: { suspend: true } });
    at(56);
    expect(pods()).toEqual([]);
    expect(status()).toMatchObject({ failed: 0, terminating: 0, conditions: [{ type: "Suspended", status: "True" }] });
    expect(sum(world.ledger.lost.values())).toBeCloseTo((16 * unsaved) / HOUR, 0);

    await patchJob({ spec: { suspend: false } });
    at(56 + 89);
    expect(job.outcome).toBeUndefined();
    at(56 + 91);
    expect(job.outcome).toBe("completed");
  });

  it("keeps new pods off a node that is tainted, and off one that their affinity rules out", async () => {
    const { at, patch, patchJob, nodes } = oneJob();
    const requeue = async (minute, spec) => {
      await patchJob({ spec: { suspend: true } });
      at(minute);
      await patchJob({ spec: { suspend: false, ...spec } });
      at(minute + 1);
    };
    at(15);
    const [first, second] = nodes();
    await requeue(16, {});
    expect(nodes().sort(), "the nodes that have the image").toEqual([first, second].sort());

    await patch({ resource: NODES, name: first }, { spec: { taints: [{ key: "bad", effect: "NoSchedule" }] } });
    const nodeSelectorTerms = [{ matchFields: [{ key: "metadata.name", operator: "NotIn", values: [second] }] }];
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    await requeue(18, { template: { spec: { affinity } } });
    expect(new Set([first, second, ...nodes()]).size).toBe(4);
  });

  it.each([
    [0, "failed"],
    [1, "completed"],
  ])("counts a pod that somebody deletes against a backoffLimit of %i", async (backoffLimit, outcome) => {
    const { at, job, pods, write } = oneJob({ backoffLimit });
    at(15);
    const { name, uid } = pods()[0].metadata;
    await write({ verb: "delete", target: { resource: PODS, namespace: "team", name }, uid });
    at(180);
    expect([job.failed, job.outcome]).toEqual([1, outcome]);
  });

  it("ends every job, overfills no node, and accounts for every GPU-hour that a pod held", () => {
    const world = new World(2, new MemoryCluster(), false);
    const cluster = new ModelCluster(world);
    for (const submission of workload(2, 0.7)) cluster.submit(submission);
    planLife(cluster, 0.7, 40);
    let held = 0;
    let leastFree = 0;
    world.on("podEnded", ({ bound, job }) => {
      held += bound ? (job.spec.gpus * (world.clock.now - bound.at)) / HOUR : 0;
    });
    world.on("containerStarted", ({ bound }) => {
      leastFree = Math.min(leastFree, bound.node.freeGpus);
    });
    runUntil(world, START + 10 * DAY);

    const { kept, starting, lost } = world.ledger;
    expect([...world.jobs.values()].filter(({ outcome }) => !outcome)).toEqual([]);
    expect(leastFree).toBe(0);
    expect(lost.get("bad node")).toBeGreaterThan(0);
    expect(kept + starting + sum(lost.values())).toBeCloseTo(held, 3);
  });

  it("gives the very same run as Kubernetes alone when unstick only observes", async () => {
    const scenario = { seed: 3, days: 0.2, pace: 40 };
    const alone = playAlone(scenario);
    const observed = await playWithUnstick(scenario, { enforce: false });
    const { gpuHoursBy, lostJobs, jobs } = score(alone, alone);
    expect(gpuHoursBy.size).toBeGreaterThan(2);
    expect(score(observed, alone)).toMatchObject({ gpuHoursBy, lostJobs, jobs });
  });
});
