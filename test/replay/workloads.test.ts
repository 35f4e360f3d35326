import { describe, expect, test } from "vitest";
import { groupForSlack, isOldNews, slackMessage } from "../../functions/notify/slack.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import { replay } from "../../simulator/testing/index.ts";
import { batchJob } from "../../simulator/testing/job-script.ts";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { Fleet, NO_DRIVER, suspectsOf } from "../builders/fleet.ts";
import { notFound, quick, UNAVAILABLE } from "../builders/kubelet.ts";
import { says } from "../builders/operators.ts";
import { Monitored, SPINS, TRAINS } from "../builders/signals.ts";
import { every, Stream } from "../builders/stream.ts";
import { loosePod, SIMULATION, simulation } from "../builders/workloads.ts";

const END_PODS = { policy: { allowSpecEdits: ["Pod"] } };
const TASK_RUN = { apiVersion: "tekton.dev/v1", kind: "TaskRun", name: "build", uid: "uid-build" };

const ofWorkloads = ({ writes }) =>
  writes.filter(({ target }) => !/^(Event|Lease|JobIncident)$/.test(target.resource.kind));
const told = ({ events }) => events.map(({ what, job, cause }) => `${what} ${job.kind}/${job.name} ${cause}`);

function doomed(options) {
  const stream = new Stream();
  return { stream, pod: loosePod(stream, options).pullFails(notFound()) };
}

describe("a bare pod", () => {
  test("is reported with no configuration, and left alone", async () => {
    const result = await doomed().stream.play();
    expect(told(result)).toEqual(["stuck Pod/task ImageNotFound"]);
    expect(ofWorkloads(result)).toEqual([]);
  });

  test("is ended through its deadline where that is allowed, and never deleted", async () => {
    const result = await doomed().stream.play(END_PODS);
    expectAction(result, "failed", "ImageNotFound", [90, 120]);
    expect(ofWorkloads(result)).toMatchObject([{ verb: "patch", body: { spec: { activeDeadlineSeconds: 1 } } }]);
    expect(result.notices.at(-1)).toMatchObject({ reason: "ImageNotFound", involvedObject: { kind: "Pod" } });
  });

  test("that restarts and crashes is ended too, and keeps its logs", async () => {
    const stream = new Stream();
    loosePod(stream, { restartPolicy: "OnFailure" }).crashes(quick(12));
    const result = await stream.play(END_PODS);
    expectAction(result, "failed", "CrashLoop", [300, 600]);
    expect(result.notices.map(({ message }) => message).join()).not.toContain("keepLogLines");
  });

  test.each([
    [
      "Pod worker",
      (stream, { metadata: { name, uid } }) =>
        loosePod(stream, {
          name: "worker",
          restartPolicy: "Always",
          owner: { apiVersion: "v1", kind: "Pod", name, uid },
        }).runs(20),
    ],
    ["Job train", (stream, parent) => batchJob(stream, { parent }).pod().runs(20)],
  ])("is not ended while it owns %s", async (owned, addWorker) => {
    const stream = new Stream();
    addWorker(stream, loosePod(stream, { restartPolicy: "OnFailure" }).crashes(quick(12)).object);
    const result = await stream.play(END_PODS);
    expect(ofWorkloads(result)).toEqual([]);
    expect(result.events.at(-1).evidence).toContain(`the pod owns ${owned}, which may be at work`);
  });

  test("with no node is only reported, whatever the policy says", async () => {
    const stream = new Stream();
    loosePod(stream).unschedulable(2);
    const policy = { allowSpecEdits: ["Pod"], causes: { Unschedulable: { action: "fail", grace: "5m" } } };
    const result = await stream.play({ policy });
    expectOnlyReports(result, "Unschedulable");
    expect(result.events[0].evidence).toEqual(["no kubelet has the pod, so a deadline would not end it"]);
  });

  test("can be held by an annotation that comes later", async () => {
    const { stream } = doomed();
    for (const { time, object } of stream.notifications)
      if (time > stream.start + 30_000) object.metadata.annotations = { "unstick.dev/hold": "30m" };
    expectAction(await stream.play(END_PODS), "failed", "ImageNotFound", [1860, 2000]);
  });

  test.each([
    ["starts", (pod) => pod.runs(70), "recovered Pod/task ImageNotFound"],
    ["is deleted by its engine", (pod) => pod.deleted(70), "recovered Pod/task ImageNotFound"],
    ["fails", (pod) => pod.exits(70, 1, { phase: "Failed" }), "failed Pod/task ImageNotFound"],
  ])("that was reported is followed until it %s", async (_, end, last) => {
    const stream = new Stream();
    end(loosePod(stream).pullFails(notFound(), { until: 60 }));
    const result = await stream.play(END_PODS);
    expect(told(result)).toEqual(["stuck Pod/task ImageNotFound", last]);
    expect(result.actions).toEqual([]);
  });

  test("costs no write if it succeeds, or merely fails", async () => {
    const stream = new Stream();
    loosePod(stream, { name: "a" }).runs(5).exits(60, 0, { phase: "Succeeded" });
    loosePod(stream, { name: "b" }).runs(5).exits(60, 1, { phase: "Failed" }).deleted(70);
    loosePod(stream, { name: "c" }).runs(5).exits(60, 1, { phase: "Failed" });
    loosePod(stream, { name: "d" }).runs(5);
    expect((await stream.play({ ...END_PODS, until: 8000 })).writes).toEqual([]);
  });

  test.each([
    ["cannot pull", (pod, at) => pod.pullFails(UNAVAILABLE, { from: at + 3, until: 1500 })],
    [
      "dies at its start",
      (pod, at) => pod.exits(at + 4, 128, { phase: "Failed", reason: "StartError", message: NO_DRIVER }),
    ],
  ])("that %s is evidence against its node, and one that runs is evidence for the others", async (_, fail) => {
    const fleet = new Fleet();
    const submit = (at, node) => loosePod(fleet, { name: `task-${at}`, namespace: `team-${at}`, at, node });
    for (const [turn, at] of every(30, 1, 600).entries())
      fleet.pulled(submit(at, `n${1 + (turn % 3)}`).waits(at), at + 1).runs(at + 2);
    for (const at of [60, 130]) fail(submit(at, "n0"), at);
    const result = await fleet.play({ until: 900 });
    expect(suspectsOf(result)).toEqual(["n0"]);
    expect(result.nodeEvents[0].jobs.map(({ job }) => job.kind)).toEqual(["Pod", "Pod"]);
  });

  test("can hang", async () => {
    const cluster = new Monitored();
    const pod = loosePod(cluster).runs(5);
    cluster.watch(
      pod,
      [pod],
      [
        [0, TRAINS],
        [30, SPINS],
      ],
    );
    const result = await cluster.playFor(90, { allowSpecEdits: ["Pod"], causes: { Hang: { action: "fail" } } });
    expectAction(result, "failed", "Hang", [75 * 60, 77 * 60]);
  });
});

describe("an owner of no known kind", () => {
  test.each([true, false])("is reported once for all its pods, and untouched (controller: %s)", async (controller) => {
    const stream = new Stream();
    for (const name of ["a", "b"]) loosePod(stream, { owner: TASK_RUN, controller, name }).pullFails(notFound());
    const result = await stream.play(END_PODS);
    expect(told(result)).toEqual(["stuck TaskRun/build ImageNotFound"]);
    expect(result.events[0]).toMatchObject({ affectedPods: 2, plan: undefined });
    expect(ofWorkloads(result)).toEqual([]);
  });

  test("has a pod found that lacks the label of the others", async () => {
    const stream = new Stream();
    loosePod(stream, { owner: TASK_RUN, name: "a", labels: { run: "build" } }).runs(5);
    loosePod(stream, { owner: TASK_RUN, name: "b", at: 20 }).pullFails(notFound(), { from: 24 });
    expect((await stream.play()).events[0].pods[0].name).toBe("b");
  });

  test("is not in a crash loop because several of its tasks have failed", async () => {
    const stream = new Stream();
    for (const at of every(60, 1, 600))
      loosePod(stream, { owner: TASK_RUN, name: `task-${at}`, at })
        .runs(at + 5)
        .exits(at + 10, 1, { phase: "Failed" });
    loosePod(stream, { owner: TASK_RUN, name: "last", at: 700 }).runs(705);
    expect((await stream.play()).events).toEqual([]);
  });

  test("may be a pod, whose own deadline is then left alone", async () => {
    const stream = new Stream();
    const { uid } = loosePod(stream, { name: "driver" }).runs(5).object.metadata;
    const owner = { apiVersion: "v1", kind: "Pod", name: "driver", uid };
    loosePod(stream, { owner, name: "executor", at: 10 }).pullFails(notFound(), { from: 14 });
    const result = await stream.play({ ...END_PODS, until: 8000 });
    expect(told(result)).toEqual(["stuck Pod/driver ImageNotFound"]);
    expect(ofWorkloads(result)).toEqual([]);
  });
});

test.each([
  ["a ReplicaSet's pod", { owner: { apiVersion: "apps/v1", kind: "ReplicaSet", name: "web", uid: "uid-web" } }],
  ["a bare pod that always restarts", { restartPolicy: "Always" }],
  ["an operator's pod that always restarts", { owner: TASK_RUN, restartPolicy: "Always" }],
  ["a pod that has opted out", { annotations: { "unstick.dev/mode": "off" } }],
])("%s stays out", async (_, options) => {
  expect((await doomed(options).stream.play(END_PODS)).writes).toEqual([]);
});

test("an engine's task is named as its users know it, and only the first of a run is news", async () => {
  const stream = new Stream();
  for (const [index, run_id] of ["nightly", "nightly", "manual"].entries()) {
    const labels = { dag_id: "etl", task_id: `load-${index}`, run_id, secret: "hush" };
    loosePod(stream, { name: `load-${index}`, labels, at: 1 + 600 * index }).pullFails(notFound(), {
      from: 4 + 600 * index,
    });
  }
  const reports = (await stream.play()).events;
  expect(reports[0].message).toMatch(/^Airflow DAG etl, run nightly, task load-0: pod load-0/);
  expect(reports.map(({ engine }) => engine.repeats)).toEqual([undefined, true, undefined]);
  expect(JSON.stringify(reports)).not.toContain("hush");
});

test("the stuck tasks of one run, over many of a route's windows, make one message in Slack", async () => {
  const stream = new Stream({ seconds: 300 });
  for (let index = 0; index < 200; index++) {
    const [at, labels] = [1 + index, { dag_id: "etl", run_id: "nightly", task_id: `load-${index}` }];
    loosePod(stream, { name: `load-${index}`, labels, at }).pullFails(notFound(), { from: at + 3, until: at + 30 });
  }
  const { events } = await replay(stream);
  expect(new Set(events.map(({ data }) => data.job.uid)).size).toBe(200);
  const windows = [...groupBy(events, ({ time }) => Math.floor(Date.parse(time) / 30_000)).values()];
  expect(windows.length).toBeGreaterThan(5);
  const news = windows.flatMap(groupForSlack).filter((group) => !isOldNews(group));
  expect(news.map((group) => JSON.stringify(slackMessage(group)))).toEqual([
    expect.stringContaining("Airflow DAG etl, run nightly"),
  ]);
}, 120_000);

describe("a declared kind", () => {
  const DECLARED = { policy: { kinds: [SIMULATION] } };

  function doomedSimulation() {
    const stream = new Stream();
    const job = simulation(stream);
    job.pod({ index: 0 }).pullFails(notFound());
    job.pod({ index: 1 }).pullFails(notFound());
    return { stream, job };
  }

  test("is only reported until it is declared", async () => {
    const result = await doomedSimulation().stream.play();
    expect(told(result)).toEqual(["stuck Simulation/train ImageNotFound"]);
    expect(ofWorkloads(result)).toEqual([]);
  });

  test.each([
    [SIMULATION.failed, { phase: "Failed" }],
    [{ field: "status.run.state", in: [3] }, { run: { state: 3 } }],
    [{ condition: "Broken" }, { conditions: [{ type: "Broken", status: "True", reason: "ImageNotFound" }] }],
  ])("is failed by %j, and freed", async (failed, status) => {
    const result = await doomedSimulation().stream.play({ policy: { kinds: [{ ...SIMULATION, failed }] } });
    expectAction(result, "failed", "ImageNotFound", [90, 120]);
    expect(ofWorkloads(result)).toMatchObject([
      { subresource: "status", body: { status } },
      { verb: "delete" },
      { verb: "delete" },
    ]);
  });

  test("has its inner Job failed with it", async () => {
    const stream = new Stream();
    batchJob(stream, { name: "step", parent: simulation(stream).object })
      .pod()
      .pullFails(notFound());
    const result = await stream.play({ policy: { kinds: [{ ...SIMULATION, podLabel: "example.com/simulation" }] } });
    expect(expectAction(result, "failed", "ImageNotFound", [90, 120]).job.kind).toBe("Simulation");
    expect(ofWorkloads(result).map(({ target }) => target.resource.kind)).toEqual(["Simulation", "Job", "Pod"]);
  });

  test("is failed although no pod has the declared label", async () => {
    const stream = new Stream();
    simulation(stream).pod().pullFails(notFound());
    const result = await stream.play({ policy: { kinds: [{ ...SIMULATION, podLabel: "example.com/typo" }] } });
    expectAction(result, "failed", "ImageNotFound", [90, 120]);
  });

  test("has its operator's own failure published as such", async () => {
    const stream = new Stream();
    says(simulation(stream), 60, { phase: "Aborted" });
    expect((await stream.play(DECLARED)).events).toMatchObject([
      { what: "failed", failedBy: "owner", reason: "Aborted" },
    ]);
  });

  test.each([
    ["done", (job) => says(job, 30, { phase: "Done" }), ["PodsOutliveJob"]],
    ["suspended", (job) => job.change(30, ({ spec }) => Object.assign(spec, { suspend: true })), []],
  ])("is not failed once it is %s", async (_, change, causes) => {
    const { stream, job } = doomedSimulation();
    change(job);
    expectOnlyReports(await stream.play(DECLARED), ...causes);
  });

  test("is written once if its operator undoes that, and reported again", async () => {
    const { stream, job } = doomedSimulation();
    stream.meanwhile(200, ({ cluster, host }) =>
      cluster.put(kindOf(job.object, host.installation.policy).resource, job.object),
    );
    job.pod({ at: 201 }).pullFails(notFound(), { from: 204 });
    const result = await stream.play({ ...DECLARED, until: 8000 });
    expect(result.events.map(({ what }) => what)).toEqual(["stuck", "failed", "stuck"]);
    expect(result.events[2].evidence.join()).toContain("the job's operator undid the failure");
    expect(ofWorkloads(result).filter(({ at }) => at >= 200)).toEqual([]);
  });

  test.each([
    [{ ...SIMULATION, apiVersion: "kubeflow.org/v1", kind: "TFJob" }, "TFJob is built in"],
    [{ ...SIMULATION, failed: { field: "spec.stop", in: [true] } }, "expected a path such as status.phase"],
    [{ ...SIMULATION, failed: { field: "status.phase" } }, "expected { field: status.phase, in: [...] }"],
    [{ ...SIMULATION, failed: { field: "status.phase", in: ["Done"] } }, "both failed and succeeded"],
    [{ ...SIMULATION, resource: "*" }, "expected the plural in lower case"],
  ])("is refused if it cannot be right: %#", (declaration, message) => {
    expect(policySchema.safeParse({ kinds: [declaration] }).error.issues[0].message).toContain(message);
  });
});

describe("under an AppWrapper, which makes its job again after five minutes", () => {
  function wrapped(lives) {
    const stream = new Stream();
    const metadata = { name: "wrapper", uid: "uid-wrapper" };
    const parent = { apiVersion: "workload.codeflare.dev/v1beta2", kind: "AppWrapper", metadata };
    for (const [index, live] of lives.entries()) {
      const at = index * 390;
      const job = batchJob(stream, { parent, at });
      live(job.pod({ at: at + 1 }), at).deleted(at + 300);
      stream.emit(at + 300, job.object, true);
    }
    return stream;
  }
  const registryDown = (pod, at) => pod.pullFails(UNAVAILABLE, { from: at + 4, until: at + 299 });

  test("a longer grace still ends", async () => {
    const result = await wrapped(Array(8).fill(registryDown)).play({ until: 2700 });
    expect(expectAction(result, "failed", "ImagePullFailed", [2200, 2500]).wrapper).toBe("wrapper");
  });

  test("a wait that no one attempt makes long enough is reported", async () => {
    const result = await wrapped(Array(4).fill((pod, at) => pod.unschedulable(at + 2))).play();
    expect(told(result)[0]).toBe("stuck Job/train Unschedulable");
  });

  test("each failure is counted", async () => {
    const typo = (pod, at) => pod.pullFails(notFound(), { from: at + 4, until: at + 299 });
    const { actions } = await wrapped(Array(4).fill(typo)).play();
    expect(actions.map(({ repeats }) => repeats)).toEqual([undefined, 1, 2, 3]);
  });

  test("an attempt that ran starts the count again", async () => {
    const lives = [
      ...Array(4).fill(registryDown),
      (pod, at) => pod.pullFails(UNAVAILABLE, { from: at + 4, until: at + 60 }).runs(at + 70),
    ];
    expect((await wrapped([...lives, ...Array(4).fill(registryDown)]).play({ until: 4000 })).actions).toEqual([]);
  });
});

describe("under Kueue, which takes a job back after 30 minutes, a grace of two hours still ends for", () => {
  test.each([
    ["ImagePullFailed", (pod, at) => pod.pullFails(UNAVAILABLE, { from: at + 4, until: at + 1799 })],
    ["Unschedulable", (pod, at) => pod.unschedulable(at + 2)],
    ["SlowStart", (pod, at) => pod.waits(at + 2)],
    ["CrashLoop", (pod, at) => pod.crashes(quick(9), { from: at + 4 })],
  ])("%s", async (cause, live) => {
    const stream = new Stream();
    const job = batchJob(stream, {
      labels: { "kueue.x-k8s.io/queue-name": "team" },
      restartPolicy: "OnFailure",
    }).suspend(0);
    for (const at of every(2400, 100, 15_000)) {
      live(job.suspend(at, false).pod({ at: at + 1 }), at).deleted(at + 1801);
      job.suspend(at + 1800);
    }
    const policy = { causes: { [cause]: { action: "fail", grace: "2h" } } };
    expectAction(await stream.play({ until: 15_000, policy }), "failed", cause, [9000, 10_500]);
  });
});
