import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { policySchema } from "../../shared/policy/schema.ts";
import { settingsFor } from "../../shared/policy/settings.ts";

const docs = readFileSync("docs/reference/policy.md", "utf8");

test("the example in the docs is a valid policy", () => {
  const policy = policySchema.parse(parse(/```yaml\n(.*?)```/s.exec(docs)[1]));
  expect(settingsFor(policy, []).respondTo("ImageNotFound")).toMatchObject({ action: "requeue", grace: 300_000 });
});

test("the docs name every key", () => {
  const keys = Object.keys(policySchema.shape).filter((key) => key !== "overrides");
  expect(keys.filter((key) => !docs.includes(`\`${key}`))).toEqual([]);
});

// Users keep such files. Never edit this one: a later release must read it as it is.
test("a policy of version 1 opens whole", () => {
  const policy = policySchema.parse(parse(readFileSync("test/formats/policy-v1.yaml", "utf8")));
  expect(policy).toMatchObject({
    budget: { jobs: 20, window: 300_000 },
    outage: { jobs: 4, namespaces: 2, window: 900_000, maxHold: 0 },
    allowSpecEdits: ["Workflow"],
    publishLabels: ["team"],
    retention: 604_800_000,
    overrides: [{ match: { namespaces: ["a-*"], labels: { tier: "low" }, kinds: ["TFJob"] }, mode: "off" }],
  });
  const settings = settingsFor(policy, []);
  expect(settings).toMatchObject({
    mode: "observe",
    maxMode: "enforce",
    startDeadline: 3_600_000,
    crashLoop: { restarts: 7, stableAfter: 120_000 },
    replacements: 1,
    patience: 2_700_000,
    countRetries: false,
    keepLogLines: 10,
    sidecars: expect.arrayContaining(["uploader", "istio-proxy"]),
    patterns: [{ reason: "FailedMount", message: "stale * handle", cause: "NodeFault" }],
  });
  expect(settings.respondTo("SecretMissing")).toMatchObject({ action: "requeue", grace: 600_000, reportAfter: 60_000 });
  expect(settings.respondTo("StuckTerminating").action).toBe("forceDelete");
});

test.each([
  [{ version: 2 }, "version"],
  [{ causes: { CrashLoop: { action: "forceDelete" } } }, "causes.CrashLoop.action"],
  [{ causes: { CrashLoop: { grace: 90 } } }, "causes.CrashLoop.grace"],
  [{ patterns: [{ message: "*", cause: "NodeFault" }] }, "patterns.0"],
  [{ retention: "1h" }, "retention"],
])("%j is refused", (policy, path) => {
  expect(policySchema.safeParse(policy).error.issues.map((issue) => issue.path.join("."))).toEqual([path]);
});
