import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { replay } from "../../simulator/testing/index.ts";
import { suspectsOf } from "../builders/fleet.ts";
import { digestOf } from "../builders/stream.ts";
import expected from "./cases/nodes/expected.json" with { type: "json" };
import { isHarmed } from "./score.ts";

test.each(Object.entries(expected))("%s ends as labelled", async (name, want) => {
  const file = new URL(`cases/nodes/${name}.jsonl.gz`, import.meta.url);
  const [firstLine] = gunzipSync(readFileSync(file)).toString().split("\n", 1);
  const start = Date.parse(JSON.parse(firstLine).time);
  const played = await replay(file);
  const result = digestOf(played.events, start);
  const nodeEvents = digestOf(played.nodeEvents, start).events;

  expect(suspectsOf({ nodeEvents })).toEqual(want.suspects);
  if (want.suspectsBy) expect(nodeEvents[0].at).toBeLessThanOrEqual(want.suspectsBy);
  if (want.expect !== "any") expect(isHarmed(want, result)).toBe(false);
  if (want.quiet) expect(result.events).toEqual([]);
  if (want.publishes) {
    expect(result.events[0]).toMatchObject({ what: want.publishes, ...(want.cause && { cause: want.cause }) });
    expect(result.events[0].at).toBeLessThanOrEqual(want.publishesBy ?? Number.POSITIVE_INFINITY);
  }
});
