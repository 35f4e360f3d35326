import { expect, test } from "vitest";
import { classify } from "../../shared/classifier/classify.ts";
import { NO_MEMORY } from "../../shared/classifier/memory.ts";
import { reportAtOf } from "../../shared/classifier/plan/plan.ts";
import { batchJob } from "../../shared/kinds/batch-job.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";

// Replay cannot show this: there, a missing successor may be only the recording's silence.
test("a replaced pod that gets no successor is reported after 15 minutes, and nothing is done", () => {
  const at = Date.parse("2026-06-01T08:00:00Z");
  const job = batchJob.parse({ metadata: { name: "train", namespace: "team", uid: "job" }, spec: {} });
  const snapshot = { job, parents: [], parts: [], pods: [], child: undefined, events: new Map() };
  const memory = { ...NO_MEMORY, replacements: [{ uid: "pod", name: "train-x", replica: "pod", at }] };
  const verdict = classify(snapshot, memory, settingsFor(policySchema.parse({}), [job]), at);
  expect(reportAtOf(verdict.plan)).toBe(at + 15 * MINUTE);
  expect(verdict).toMatchObject({
    finding: { cause: "PodNotRecreated", pods: [{ name: "train-x" }] },
    plan: { action: "report" },
  });
});
