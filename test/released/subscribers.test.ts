import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import * as z from "zod";
import { serialize } from "../../events/envelope.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { play } from "../../simulator/play.ts";
import { readFiles } from "../../simulator/recordings/read-files.ts";

// A subscriber that validates events against an earlier release's schemas refuses a new type or a new enum value.
const FOLDER = "test/formats/event-schemas-ef20f25";
const schemas = new Map(
  readdirSync(FOLDER).map((file) => [
    file.replace(/\.json$/, ""),
    z.fromJSONSchema(JSON.parse(readFileSync(`${FOLDER}/${file}`, "utf8"))),
  ]),
);
const isAccepted = (event) => schemas.get(event.type)?.safeParse(event).success ?? false;

const RECORDINGS = [
  ...readdirSync("events/examples").flatMap((file) => (file.endsWith(".gz") ? `events/examples/${file}` : [])),
  "test/replay/cases/image-registry-recovers.jsonl.gz",
  "test/replay/cases/job-succeeded-workers-keep-gpus.jsonl.gz",
  "test/replay/cases/nodes/gpu-runtime-black-hole.jsonl.gz",
];

async function eventsOf(file, enforce) {
  const events = [];
  const onEvent = (event) => events.push(JSON.parse(serialize(event)));
  const policy = policySchema.parse({ causes: { PodsOutliveJob: { action: "free" } } });
  const run = { policy, enforce, quarantineNodes: true, onEvent, onNodeEvent: onEvent };
  const simulation = await play(readFiles([file]), run);
  // Long enough for a suspect node to be cleared.
  await simulation.runUntil(simulation.now + 2 * policy.nodes.quarantineFor);
  return events;
}

test("the event schemas of ef20f25 accept every event that today's replays publish, in both modes", async () => {
  const events = [];
  for (const file of RECORDINGS) events.push(...(await eventsOf(file, true)), ...(await eventsOf(file, false)));
  expect(events.filter((event) => !isAccepted(event))).toEqual([]);
  expect(new Set(events.map(({ type }) => type))).toEqual(new Set(schemas.keys()));
});

test("those schemas refuse a new action, and allow a new field", async () => {
  const [event] = await eventsOf("events/examples/tfjob-image-not-found.jsonl.gz", true);
  const acceptsWith = (fields) => isAccepted({ ...event, data: { ...event.data, ...fields } });
  expect([acceptsWith({ wouldHave: "levitate" }), acceptsWith({ altitude: 3 })]).toEqual([false, true]);
});
