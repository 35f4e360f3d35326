import { describe, expect, it } from "vitest";
import * as z from "zod";
import { explanationData } from "../../cli/explain/explanation-data.ts";
import { explanationLines } from "../../cli/explain/explanation-lines.ts";
import { painter } from "../../cli/output/colour.ts";
import { csvLines } from "../../cli/report/row-data.ts";
import { rowOfIncident } from "../../cli/report/rows.ts";
import { parseIncident } from "../../shared/incident/incident.ts";
import { statusSchema } from "../../shared/incident/schema.ts";
import { INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { Simulation } from "../../simulator/simulation.ts";
import { batchJob, Scenario } from "../../simulator/testing/index.ts";
import { WITHOUT_REQUEUE } from "../builders/stream.ts";

/** An image is pushed at 130 s, too late for its grace. At 70 s, the stored incident is replaced by `rewrite`'s. */
async function rollBack(rewrite) {
  const scenario = new Scenario();
  batchJob(scenario).pod().pullFails("manifest unknown", { until: 130 }).runs(130);
  const events = [];
  const options = {
    policy: policySchema.parse(WITHOUT_REQUEUE),
    enforce: true,
    onEvent: (event) => events.push(event),
  };
  const simulation = new Simulation(options, scenario.start);
  const rollBackAt = scenario.start + 70_000;
  let stored = null;
  for (const { time, object, deleted } of scenario.until(600)) {
    if (!stored && time >= rollBackAt) {
      await simulation.runUntil(rollBackAt);
      [stored] = await simulation.cluster.list(INCIDENTS, {}, (incident) => rewrite(incident));
      simulation.cluster.put(INCIDENTS, structuredClone(stored));
    }
    await simulation.runUntil(time);
    if (object) simulation.apply(object, deleted);
  }
  await simulation.runUntil(scenario.start + 600_000);
  return { stored, told: events.map(({ type, data }) => `${type.split(".")[3]} ${data.cause}`) };
}

function fromLaterRelease(object, action = "quarantine") {
  const { status, ...rest } = JSON.parse(JSON.stringify(object).replaceAll("ImageNotFound", "GpuFellOff"));
  status.finding.class = "hardware";
  status.plan.action = action;
  status.effects.push({ rule: "drainFirst", type: "cordon", why: "its node is drained first" });
  return { ...rest, status };
}

function explain(object) {
  const incident = parseIncident(object);
  const explanation = { is: "recorded", incident, deleted: false, others: [], unseen: [] };
  const text = explanationLines(explanation, incident.status.checkedAt, "", painter({}, {})).join("\n");
  return { text, data: explanationData(explanation) };
}

describe("an incident with a cause, class and action of a later release", async () => {
  const { stored } = await rollBack(fromLaterRelease);
  const { at } = stored.status.plan;
  const observed = structuredClone(stored);
  Object.assign(observed.status, { mode: "observe", wouldHave: { action: "quarantine", at, cause: "GpuFellOff" } });
  observed.status.history.push({ at, what: "wouldAct", cause: "GpuFellOff", note: "quarantine" });

  it("is read whole", () => {
    for (const object of [stored, observed]) {
      expect(z.encode(statusSchema, parseIncident(object).status)).toEqual(object.status);
    }
  });

  it("is explained in its own words", () => {
    const { text, data } = explain(stored);
    expect(text).toMatch(/^Cause: +GpuFellOff\. A later release named this cause\.$/m);
    expect(text).toMatch(/^Action: +will take the action "quarantine" at /m);
    expect(text).toMatch(/^ +drainFirst +its node is drained first$/m);
    expect(data).toMatchObject({ cause: "GpuFellOff", class: "hardware", plan: { action: "quarantine" } });
    expect(explain(observed).text.match(/would have taken the action "quarantine"/g)).toHaveLength(2);
  });

  it("is in the report", () => {
    expect(csvLines([rowOfIncident(parseIncident(observed))])[1]).toMatch(/,GpuFellOff,stuck,observe,.*,quarantine,/);
  });

  it.for(["quarantine", "fail"])(
    "does not lead to its planned action, %s: the job is judged afresh",
    async (action) => {
      const { told } = await rollBack((object) => fromLaterRelease(object, action));
      expect(told).toEqual(["stuck ImageNotFound", "stuck ImageNotFound", "recovered ImageNotFound"]);
    },
  );
});

describe("the same incident as this release wrote it", async () => {
  const { stored, told } = await rollBack((object) => structuredClone(object));

  it("fails the job", () => expect(told).toEqual(["stuck ImageNotFound", "failed ImageNotFound"]));

  it("is explained with the effect of each rule", () => {
    const { text, data } = explain(stored);
    expect(text).toMatch(
      /^Rules that shaped the plan:\n.*\n +grace +the problem must last 1m30s, by the default for ImageNotFound, until .* UTC$/m,
    );
    expect(data.effects.at(-1)).toMatchObject({ rule: "grace", type: "grace", until: stored.status.plan.at });
  });
});
