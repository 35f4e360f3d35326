import { expect, test } from "vitest";
import { painter } from "../../cli/output/colour.ts";
import { Coverage } from "../../cli/replay/coverage.ts";
import { jobNotesOf } from "../../cli/replay/notes.ts";
import { Timeline } from "../../cli/replay/timeline.ts";
import { timelineLines } from "../../cli/replay/timeline-lines.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { play } from "../../simulator/play.ts";
import { batchJob } from "../builders/controllers.ts";
import { Stream } from "../builders/stream.ts";

/** The text of a replay, of one job whose Secret comes at `createdAt`. */
async function replayText({ createdAt = undefined, until, enforce = true }) {
  const stream = new Stream();
  const pod = batchJob(stream).pod({ gpus: 8 }).waits(5, "CreateContainerConfigError", 'secret "hub" not found');
  if (createdAt) pod.runs(createdAt);
  const policy = policySchema.parse({});
  const [timeline, coverage] = [new Timeline(policy), new Coverage(policy)];
  const { onEvent, onWrite } = timeline;
  await play(coverage.follow([stream.until(until)]), { policy, enforce, onEvent, onWrite });
  return timelineLines([], timeline.jobTimelines, coverage, painter({}, {}), 200).join("\n");
}

test("a job that a requeue saved is counted as such, and needs no remedy", async () => {
  const text = await replayText({ createdAt: 220, until: 900 });
  expect(text).toMatch(
    /requeued +3m after the first sign; suspended for 1m; 8 GPUs freed\n.* running, after 1 requeue\n/,
  );
  expect(text).toMatch(/\n1 job: 1 saved by a requeue\.$/);
  expect(text).not.toContain("remedy");
});

test("a job that is still requeued shows its next retry, when it will be failed, and the remedy", async () => {
  const text = await replayText({ until: 220 });
  expect(text).toMatch(/To be retried at 08:04:0\d, and failed at 08:33:0\d unless a retry runs\.\n +remedy +.*Secret/);
  expect(text).toMatch(/\n1 job: 1 still requeued\.$/);
});

test("the retries of a job that never runs share one line", async () => {
  const text = await replayText({ until: 3000 });
  const [, more, all] = /same problem, as did (\d+) more until .*\n.* failed +.* and (\d+) requeues/.exec(text);
  expect([text.match(/\d +requeued /g).length, Number(more) + 2]).toEqual([2, Number(all)]);
  expect(text).toMatch(/\n1 job: 1 failed by unstick\.$/);
});

test("a job that is only observed shows what would have been done", async () => {
  expect(await replayText({ until: 3000, enforce: false })).toMatch(/would be requeued now\n.*would be failed now/);
});

test.for([
  [5, 0],
  [15, 1],
  [25, 0],
])("a job that failed at %i has %i notes about a taint that lasted from 10 to 20", ([at, notes]) => {
  const node = {
    name: "gpu-1",
    entries: [
      { at: 10, what: "tainted" },
      { at: 20, what: "cleared" },
    ],
  };
  const problem = { since: new Date(at).toISOString(), pods: [{ node: "gpu-1" }] };
  const told = jobNotesOf({ entries: [{ at, what: "ended", problem }] }, [node], String);
  expect(told).toEqual(Array(notes).fill(expect.stringContaining("cannot obey a taint")));
});
