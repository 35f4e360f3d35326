import { describe, expect, it } from "vitest";
import { explanationData } from "../../cli/explain/explanation-data.ts";
import { explanationLines } from "../../cli/explain/explanation-lines.ts";
import { findJobs } from "../../cli/explain/find.ts";
import { describeLostLog } from "../../cli/explain/phrases.ts";
import { parseSubject } from "../../cli/explain/subject.ts";
import { painter } from "../../cli/output/colour.ts";
import { csvLines } from "../../cli/report/row-data.ts";
import { rowOfIncident } from "../../cli/report/rows.ts";
import { totalsBy, totalsOf } from "../../cli/report/totals.ts";
import { parseIncident } from "../../shared/incident/incident.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { DAY, HOUR } from "../../shared/runtime/duration.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { play } from "../../simulator/play.ts";
import { readFiles } from "../../simulator/recordings/read-files.ts";
import { WITHOUT_REQUEUE } from "../builders/stream.ts";
import { caseLines } from "../replay/rerecord.ts";
import { temporaryDirectory } from "./input-fixtures.ts";

const { save } = temporaryDirectory();

/** The incidents that a case leaves behind, at its end or after `until` seconds. */
async function incidentsOf(name, { enforce = true, policy = {}, until = 3600 } = {}) {
  const lines = caseLines(name);
  const end = Math.min(Date.parse(lines[0].time) + until * 1000, Date.parse(lines.at(-1).time));
  const kept = [
    ...lines.filter(({ time }) => Date.parse(time) <= end),
    { time: new Date(end), type: "BOOKMARK", object: {} },
  ];
  const file = save(`${name}-${until}.json`, JSON.stringify(kept));
  const { cluster } = await play(readFiles([file]), {
    policy: policySchema.parse({ ...WITHOUT_REQUEUE, ...policy }),
    enforce,
    onEvent() {},
    onWrite() {},
  });
  return cluster.list(INCIDENTS, {}, parseIncident);
}

const OBSERVE = { enforce: false };
const HASTY = { ...OBSERVE, policy: { classes: { transient: { grace: "30s" } } } };

describe("explain", () => {
  const policy = { kinds: [] };

  async function explain(name, options = {}, later = 0) {
    const [incident] = await incidentsOf(name, options);
    const explanation = { is: "recorded", incident, deleted: false, others: [], unseen: [] };
    const text = explanationLines(explanation, incident.status.checkedAt + later, "", painter({}, {})).join("\n");
    return { text, data: JSON.parse(JSON.stringify(explanationData(explanation, incident.status.checkedAt, ""))) };
  }

  it("tells why a job was failed", async () => {
    const { text, data } = await explain("crash-loop");
    expect(text).toMatch(/^State: +Failed by unstick at .* UTC/m);
    expect(text).toMatch(/^Culprit: +pod train-\w+, container train, on node \S+, exit code 2, \d restarts$/m);
    expect(text).toMatch(/^Evidence: +exited with code 2/m);
    expect(text).toMatch(/^Setting: +the default for CrashLoop: fail after 1m$/m);
    expect(text).toMatch(/first saw CrashLoop\n.*reported CrashLoop\n.*failed the job with CrashLoop/);
    expect(Object.keys(data).join(" ")).toBe(
      "job deleted state cause class message hint since evidence pods affectedPods gpus rule setting " +
        "incident mode failedBy firstSeenAt checkedAt closedAt gpuSeconds history output effects crash next otherIncidents unseen",
    );
  });

  it("tells what is coming, when, and how to postpone it", async () => {
    const { text } = await explain("one-stuck-among-100-workers", { until: 240 });
    expect(text).toMatch(/^Action: +will replace pod train-worker-57 at .* \(in \w+\), unless it recovers$/m);
    expect(text).toMatch(/^GPUs: +100$/m);
    expect(text).not.toContain("is suspect");
    expect(text).toContain("kubectl annotate --overwrite tfjob/train unstick.dev/hold=2h -n team");
  });

  it.for([
    [
      "image-not-found",
      { until: 60 },
      /^Held back: +the problem must last 1m30s, by the default for ImageNotFound, until /m,
    ],
    ["image-not-found", { ...OBSERVE, until: 600 }, /^Held back: +the job is only observed \(mode\)$/m],
    ["image-not-found", { until: 600, policy: { budget: { jobs: 0 } } }, /^Held back: +the budget of 0 jobs/m],
    ["no-gpu-capacity", {}, /^Held back: +the default for .*: report \(policy\)$/m],
  ])("names the rule that holds %s back under %j", async ([name, options, line]) => {
    expect((await explain(name, options)).text).toMatch(line);
  });

  it("says that a crashing job's log was not kept", async () => {
    const [incident] = await incidentsOf("crash-loop", {});
    expect(describeLostLog(incident.status)).toBeUndefined();
    expect(describeLostLog({ ...incident.status, crash: undefined, output: undefined })).toMatch(/^none kept: /);
    expect((await explain("crash-loop", OBSERVE)).text).toMatch(
      /^ +kubectl logs -n \S+ train-\w+ -c train --previous$/m,
    );
  });

  it("names a missing program", async () => {
    const { text, data } = await explain("command-not-found");
    for (const told of [text, data.message]) expect(told).toMatch(/exec: "[\w/.-]+": executable file not found/);
  });

  it("promises nothing in observe mode", async () => {
    const { text } = await explain("image-not-found", { ...OBSERVE, until: 60 });
    expect(text).toMatch(/^Action: +only observed; enforce mode would fail the job at /m);
    expect(text).not.toContain("kubectl annotate");
  });

  it("does not take the blame for a job that its own controller failed", async () => {
    const { text } = await explain("backoff-limit-exceeded");
    expect(text).toMatch(/^State: +Failed by its own controller, not by unstick/m);
    expect(text).toMatch(/^Action: +none$/m);
  });

  it("says so when the record has gone stale, but not while a queued job sleeps", async () => {
    const asleep = await explain("no-gpu-capacity", {}, HOUR);
    const stale = await explain("no-gpu-capacity", {}, 2 * DAY);
    expect(asleep.text).not.toContain("Overdue");
    expect(stale.text).toMatch(/^Overdue: +Last checked .*\(2d ago\)/m);
  });

  it("takes a Job inside a JobSet for the JobSet", async () => {
    const cluster = new MemoryCluster();
    const outer = { apiVersion: "jobset.x-k8s.io/v1alpha2", kind: "JobSet", name: "set", uid: "1" };
    const inner = { apiVersion: "batch/v1", kind: "Job", name: "set-workers-0", uid: "2" };
    for (const [{ apiVersion, kind, ...meta }, ownerReferences] of [
      [outer, []],
      [inner, [{ ...outer, controller: true }]],
    ]) {
      const metadata = { ...meta, namespace: "team", ownerReferences };
      cluster.put(kindOf({ apiVersion, kind }).resource, { apiVersion, kind, metadata, spec: {} });
    }
    const { kinds, name } = parseSubject("set-workers-0", undefined, policy);
    expect(await findJobs({ cluster, namespace: "team", policy }, name, kinds)).toMatchObject({
      jobs: [outer],
      unsure: false,
    });
  });

  it.for([
    [["job/a"], "batch/v1"],
    [["Jobs", "a"], "batch/v1"],
    [["job.v1.batch/a"], "batch/v1"],
    [["vcjob/a"], "batch.volcano.sh/v1alpha1"],
    [["jobs.batch.volcano.sh/a"], "batch.volcano.sh/v1alpha1"],
    [["PyTorchJob/a"], "kubeflow.org/v1"],
  ])("takes %j as kubectl does", ([[first, second], apiVersion]) => {
    expect(parseSubject(first, second, policy)).toMatchObject({ name: "a", kinds: [{ resource: { apiVersion } }] });
  });

  it.for([
    ["team/job/a", "is not one job"],
    ["job/", "is not one job"],
    ["raycluster/a", "raycluster/a is not a job"],
  ])("refuses %s", ([word, message]) => expect(() => parseSubject(word, undefined, policy)).toThrow(message));
});

describe("report", () => {
  const casesOf = async (name, options = {}) =>
    (await incidentsOf(name, options)).flatMap((one) => rowOfIncident(one) ?? []);

  it.for([
    ["image-not-found", {}, { cause: "ImageNotFound", ending: "failedByUnstick", wouldHave: undefined }],
    ["image-not-found", OBSERVE, { ending: "stuck", wouldHave: { action: "fail" }, wouldHaveHarmed: false }],
    ["image-registry-recovers", HASTY, { ending: "recovered", wouldHaveHarmed: true }],
    ["sched-scaleup-backoff", OBSERVE, { ending: "recovered", wouldHaveHarmed: false }],
    ["tfjob-one-worker-stuck", {}, { podsReplaced: 1 }],
  ])("counts %s under %j", async ([name, options, expected]) => {
    expect(await casesOf(name, options)).toMatchObject([expected]);
  });

  it("leaves out trouble that was never reported", async () => {
    expect(await incidentsOf("image-not-found", { until: 20 })).toHaveLength(1);
    expect(await casesOf("image-not-found", { until: 20 })).toEqual([]);
  });

  it("counts the GPU-hours that were held, and puts the costliest cause first", async () => {
    const options = { ...OBSERVE, until: 1200 };
    const [big] = await incidentsOf("one-stuck-among-100-workers", options);
    const cases = [...(await casesOf("sweep-shares-one-bad-image", options)), rowOfIncident(big)];
    const hours = (big.status.checkedAt - big.status.firstSeenAt) / 3_600_000;
    expect(totalsBy(cases, ({ cause }) => cause)).toMatchObject([
      { name: "ImagePullFailed", incidents: 1, gpuHours: expect.closeTo(100 * hours, 0) },
      { name: "ImageNotFound", incidents: 12, wouldHaveFailed: 12 },
    ]);
    expect(totalsOf(cases)).toMatchObject({ incidents: 13, stuck: 13, wouldHaveHarmed: 0 });
  });

  it("keeps the columns that spreadsheets rely on", () => {
    expect(csvLines([])).toEqual([
      "namespace,apiVersion,kind,name,incident,cause,ending,mode,firstSeenAt,closedAt,gpuHours,podsReplaced," +
        "wouldHave,wouldHaveAt,wouldHaveHarmed,recoveredAt,message,node,failedRunGpuHours,requeues,saved,error",
    ]);
  });
});
