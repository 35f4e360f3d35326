import { expect, test } from "vitest";
import { Tally } from "../../exporter/observe/outages/tally.ts";

test("a tally keeps its counts when it forgets old keys, and still knows the recent ones", () => {
  const tally = new Tally();
  for (let job = 0; job < 50_000; job++) tally.add(`job-${job}`, job < 20_000 ? 10_000 : 60_000);
  tally.add("job-41000", 60_000);
  tally.remove("job-39000");
  expect([tally.between(0, 10_000), tally.between(10_000, 60_000)]).toEqual([20_000, 29_999]);
  tally.forgetBefore(30_000);
  expect(tally.between(0, 60_000)).toBe(29_999);
  tally.forgetBefore(90_000);
  expect(tally.isEmpty).toBe(true);
});
