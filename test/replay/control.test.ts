import { describe, expect, test } from "vitest";
import { batchJob, kubeflowJob, parent } from "../builders/controllers.ts";
import { expectAction, expectOnlyReports } from "../builders/expect.ts";
import { DENIED, notFound, UNAVAILABLE } from "../builders/kubelet.ts";
import { every, Stream } from "../builders/stream.ts";

function doomed(options, stream = new Stream()) {
  const job = batchJob(stream, options);
  job.pod().pullFails(notFound());
  return { stream, job };
}
const MODE = "unstick.dev/mode";

describe("modes", () => {
  /** What became of a doomed job, from the outside. */
  async function modeSeen({ enforce = true, policy, label, annotation }) {
    const stream = new Stream();
    stream.namespace("team", label && { [MODE]: label });
    doomed({ annotations: annotation && { [MODE]: annotation } }, stream);
    const { actions, events } = await stream.play({ enforce, policy });
    return actions.length > 0 ? "enforce" : events.length > 0 ? "observe" : "off";
  }

  test.each([
    [{}, "enforce"],
    [{ enforce: false }, "observe"],
    [{ enforce: false, label: "enforce", annotation: "enforce", policy: { mode: "enforce" } }, "observe"],
    [{ enforce: ["other"] }, "observe"],
    [{ enforce: ["team"] }, "enforce"],
    [{ policy: { mode: "observe" } }, "observe"],
    [{ policy: { mode: "observe" }, label: "enforce" }, "enforce"],
    [{ label: "off" }, "off"],
    [{ label: "observe", annotation: "enforce" }, "enforce"],
    [{ label: "enforce", annotation: "off" }, "off"],
    [
      { policy: { overrides: [{ match: { namespaces: ["te*"] }, maxMode: "observe" }] }, annotation: "enforce" },
      "observe",
    ],
    [{ policy: { overrides: [{ match: { kinds: ["TFJob"] }, mode: "off" }] } }, "enforce"],
    [{ annotation: "of" }, "observe"],
    [{ label: "off", annotation: "enforced" }, "off"],
  ])("%j is %s", async (given, mode) => {
    expect(await modeSeen(given)).toBe(mode);
  });

  test("observe says what it would have done, when it would have, and writes only its incident and Events", async () => {
    const { events, writes } = await doomed().stream.play({ enforce: false });
    expect(events).toMatchObject([
      { what: "stuck", mode: "observe", plan: { action: "fail", at: "2026-06-01T08:01:35.000Z" } },
      { what: "stuck", at: 95, wouldHave: "fail" },
    ]);
    expect(new Set(writes.map(({ target }) => target.resource.kind))).toEqual(new Set(["JobIncident", "Event"]));
  });

  test("a job inherits its mode from its CronJob", async () => {
    const stream = new Stream();
    const cron = parent(stream, "batch/v1", "CronJob", { annotations: { [MODE]: "off" } });
    expect((await doomed({ parent: cron.object }, stream).stream.play()).writes).toEqual([]);
  });

  test("a job that is no longer off is looked at at once", async () => {
    const { stream, job } = doomed({ annotations: { [MODE]: "off" } });
    job.change(1000, ({ metadata }) => Object.assign(metadata, { annotations: {} }));
    expectAction(await stream.play(), "failed", "ImageNotFound", [1090, 1100]);
  });

  test("a switch to enforce warns, and confirms the trouble for another grace", async () => {
    const { stream, job } = doomed({ annotations: { [MODE]: "observe" } });
    job.change(1000, ({ metadata }) => Object.assign(metadata.annotations, { [MODE]: "enforce" }));
    const result = await stream.play();
    expectAction(result, "failed", "ImageNotFound", [1090, 1095]);
    expect(result.notices.slice(0, 2)).toMatchObject([
      { reason: "WouldBeFailed" },
      { at: 1000, reason: "WillBeFailed" },
    ]);
  });

  test("a job that another controller manages is left alone", async () => {
    expect((await doomed({ spec: { managedBy: "kueue.x-k8s.io/multikueue" } }).stream.play()).writes).toEqual([]);
  });
});

describe("warnings and holds", () => {
  test("the job is told when it will be failed and how to hold it, and afterwards why it was", async () => {
    const { notices } = await doomed().stream.play();
    expect(notices.map(({ at, type, reason }) => [at, type, reason])).toEqual([
      [35, "Warning", "WillBeFailed"],
      [95, "Warning", "ImageNotFound"],
    ]);
    expect(notices[0].message).toMatch(/^This job will be failed at 2026-06-01 08:01:35 UTC unless it recovers\./);
    expect(notices[0].message).toContain("kubectl annotate --overwrite -n team job.batch/train unstick.dev/hold=2h");
  });

  test("a hold postpones the action by its length, and a new value postpones it again", async () => {
    const { stream, job } = doomed();
    job.change(60, ({ metadata }) => Object.assign(metadata, { annotations: { "unstick.dev/hold": "10m" } }));
    expectAction(await stream.play(), "failed", "ImageNotFound", [695, 700]);
    job.change(600, ({ metadata }) => Object.assign(metadata, { annotations: { "unstick.dev/hold": "20 min" } }));
    expectAction(await stream.play(), "failed", "ImageNotFound", [1800, 1805]);
  });

  test("a hold that cannot be read has no end, and its owner is told once", async () => {
    const result = await doomed({ annotations: { "unstick.dev/hold": "2" } }).stream.play({ until: 3000 });
    expectOnlyReports(result, "ImageNotFound");
    expect(result.notices).toMatchObject([
      { reason: "InvalidAnnotation", message: expect.stringContaining('"2" is not a duration') },
      { reason: "Stuck", message: expect.stringContaining("the job's owner holds it") },
      { reason: "Stuck" },
    ]);
  });

  test("a start deadline that cannot be read is none, even where the policy has one", async () => {
    const stream = new Stream();
    batchJob(stream, { annotations: { "unstick.dev/start-deadline": "3 dayz" } })
      .pod()
      .unschedulable(1);
    const result = await stream.play({ policy: { startDeadline: "5m" } });
    expectOnlyReports(result, "Unschedulable");
    expect(result.notices).toMatchObject([{ at: 0, reason: "InvalidAnnotation" }, { reason: "Stuck" }]);
  });
});

describe("the policy", () => {
  test("a later override wins, and the incident names it", async () => {
    const overrides = [
      { match: { labels: { tier: "prod" } }, causes: { ImageNotFound: { grace: "5m" } } },
      { match: { labels: { tier: "prod" }, namespaces: ["team"] }, classes: { missing: { grace: "10m" } } },
    ];
    const result = await doomed({ labels: { tier: "prod", secret: "x" } }).stream.play({
      policy: { overrides, publishLabels: ["tier"] },
    });
    expect(expectAction(result, "failed", "ImageNotFound", [600, 610]).labels).toEqual({ tier: "prod" });
    expect(result.incidents[0].status.finding.setting).toBe(
      "the policy's overrides[1].classes.missing: requeue after 10m",
    );
  });

  test("a cause set to report is not acted on, even where peers blame the node", async () => {
    const { stream, job } = doomed({ pods: 3 });
    job.healthyPods([1, 2]);
    expectOnlyReports(
      await stream.play({ policy: { causes: { ImageNotFound: { action: "report" } } } }),
      "ImageNotFound",
    );
  });

  test("the budget lets jobs through a window at a time", async () => {
    const stream = new Stream();
    for (const index of every(1, 0, 7)) doomed({ name: `job-${index}` }, stream);
    const { actions } = await stream.play({ policy: { budget: { jobs: 3, window: "10m" } } });
    expect(actions.map(({ at }) => at)).toEqual([95, 95, 95, 695, 695, 695, 1295]);
  });

  test("an incident outlives its job until its retention ends", async () => {
    const { stream, job } = doomed();
    stream.emit(200, job.object, true);
    const policy = { retention: "2d" };
    expect((await stream.play({ policy, until: 2 * 86_400 })).incidents).toHaveLength(1);
    expect((await stream.play({ policy, until: 2 * 86_400 + 200 })).incidents).toHaveLength(0);
  });

  test("trouble that passes before it is reported leaves no incident", async () => {
    const stream = new Stream();
    batchJob(stream).pod().pullFails(UNAVAILABLE, { until: 100 }).runs(100);
    const { writes, incidents } = await stream.play();
    expect([writes[0].verb, writes.at(-1).verb, incidents]).toEqual(["create", "delete", []]);
  });
});

describe("outages", () => {
  function denied({
    jobs = 6,
    namespaces = 3,
    images = 6,
    recoverAt = () => 1200,
    message = DENIED,
    until = 4000,
  } = {}) {
    const stream = new Stream();
    for (const index of every(1, 0, jobs)) {
      const job = batchJob(stream, { name: `job-${index}`, namespace: `team-${index % namespaces}` });
      const end = recoverAt(index);
      job
        .pod({ image: `registry.example.com/app-${index % images}:1` })
        .pullFails(message, { until: end })
        .runs(end);
    }
    return stream.play({ until });
  }

  test("one cause in many jobs at once is waited out", async () => {
    expect((await denied()).actions).toEqual([]);
  });

  test.each([
    ["too few jobs", { jobs: 4 }, 4],
    ["too few namespaces", { namespaces: 2 }, 6],
    ["one shared image", { images: 1 }, 6],
    ["a cause that can never pass", { message: "no match for platform in manifest: not found" }, 6],
  ])("%s is no outage", async (_, options, failed) => {
    expect((await denied(options)).actions).toHaveLength(failed);
  });

  test("a job that stays broken gets six more minutes once the others recover", async () => {
    expectAction(
      await denied({ recoverAt: (index) => (index === 0 ? 9000 : 1200) }),
      "failed",
      "ImagePullDenied",
      [1560, 1870],
    );
  });

  test("the hold ends after six hours", async () => {
    const { actions } = await denied({ recoverAt: () => 30_000, until: 24_000 });
    expect(actions).toHaveLength(6);
    expect(Math.min(...actions.map(({ at }) => at))).toBeGreaterThanOrEqual(6 * 3600 + 360);
  });
});

describe("a Katib Trial", () => {
  function trialWithChild() {
    const stream = new Stream();
    const runSpec = { apiVersion: "kubeflow.org/v1", kind: "TFJob", metadata: { name: "train" } };
    const trial = parent(stream, "kubeflow.org/v1beta1", "Trial", {}, { runSpec });
    return { stream, child: kubeflowJob(stream, "TFJob", { Worker: 1 }, { parent: trial.object }) };
  }
  const done = ({ actions }) => actions.map(({ job, cause, reason }) => [job.kind, cause, reason]);

  test("is ended through its stuck child", async () => {
    const { stream, child } = trialWithChild();
    child.pod().pullFails(notFound());
    expect(done(await stream.play())).toEqual([["TFJob", "ImageNotFound", "ImageNotFound"]]);
  });

  test("takes its failed child's reason if it does not notice", async () => {
    const { stream, child } = trialWithChild();
    child.ends(100, "Failed", "ImageNotFound");
    expect(done(await stream.play())).toEqual([["Trial", "ChildFailed", "ImageNotFound"]]);
  });
});

test("an outage that has outlasted its hold does not hide the next", async () => {
  const stream = new Stream();
  function missing(name, at, until, annotations) {
    const image = `registry.example.com/${name}:1`;
    const pod = batchJob(stream, { namespace: name, at, annotations }).pod({ image, at: at + 1 });
    return pod.pullFails(notFound(image), { from: at + 4, until });
  }
  for (const n of every(1, 0, 5)) missing(`old-${n}`, 0, 32_000, { [MODE]: "observe" });
  for (const n of every(1, 0, 6)) missing(`new-${n}`, 30_000, 30_900).runs(31_000);
  expect((await stream.play({ until: 31_500 })).actions).toEqual([]);
});

describe("an override that matches a job's parent", () => {
  function run() {
    const stream = new Stream();
    return { stream, job: batchJob(stream, { parent: parent(stream, "batch/v1", "CronJob").object }) };
  }
  const forCronJobs = (settings) => ({ policy: { overrides: [{ match: { kinds: ["CronJob"] }, ...settings }] } });

  test("sets its start deadline", async () => {
    const { stream, job } = run();
    job.pod().unschedulable(2);
    expectAction(
      await stream.play(forCronJobs({ startDeadline: "2m" })),
      "failed",
      "StartDeadlineExceeded",
      [120, 125],
    );
  });

  test.each([
    ["off", 0],
    ["observe", 1],
  ])("with maxMode %s, has %i events for a job that is deleted as it fails", async (maxMode, count) => {
    const { stream, job } = run();
    job.ends(50, "Failed", "BackoffLimitExceeded");
    stream.emit(50.5, job.object, true);
    expect((await stream.play(forCronJobs({ maxMode }))).events).toHaveLength(count);
  });
});

test("after two days, the incident of a job that was stuck is kept, and that of one that merely failed is not", async () => {
  const { stream } = doomed({ name: "stuck" });
  batchJob(stream, { name: "plain" }).ends(50, "Failed", "BackoffLimitExceeded");
  const { events, incidents } = await stream.play({ until: 3 * 86_400 });
  expect(events.filter(({ what }) => what === "failed")).toHaveLength(2);
  expect(incidents.map(({ spec }) => spec.job.name)).toEqual(["stuck"]);
});
