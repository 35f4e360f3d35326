import { expect, test } from "vitest";
import { Checks } from "../../exporter/schedule/checks.ts";
import { Messages } from "../../exporter/schedule/messages.ts";
import { Incidents } from "../../exporter/watch/incidents.ts";
import { OwnerIndex } from "../../exporter/watch/owner-index.ts";
import { policySchema } from "../../shared/policy/schema.ts";

test.each([
  ["before its node became suspect is followed by another at once", 9900, 11_100],
  ["after its node became suspect is not", 10_050, 300_000],
])("a check that began %s", (_, checkedAt, nextAt) => {
  const incidents = new Incidents();
  const checks = new Checks(incidents, new OwnerIndex(policySchema.parse({})), new Messages("test", incidents));
  checks.nodeChanged("n0", 10_000);
  checks.schedule({ job: { uid: "a" }, nodes: ["n0"], checkedAt, nextCheckAt: 300_000 }, true, 10_100);
  expect(checks.nextAt()).toBe(nextAt);
});
