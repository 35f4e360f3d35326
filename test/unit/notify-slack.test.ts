import fc from "fast-check";
import { expect, test } from "vitest";
import { groupForSlack, isOldNews, slackMessage } from "../../functions/notify/slack.ts";
import { published, sweep } from "../builders/published.ts";

const textsOf = ({ blocks }) => blocks.flatMap((block) => block.elements ?? [block.text]);

test("events are grouped by cluster, namespace and cause", () => {
  const others = [{ namespace: "speech" }, { cause: "CrashLoop" }, { cluster: "dev" }].flatMap((by) => sweep(2, by));
  expect(groupForSlack([...sweep(200), ...others]).map((group) => group.length)).toEqual([200, 2, 2, 2]);
});

test("a message tells each job's story in order of time, and counts where the jobs ended", () => {
  const message = slackMessage([
    published("job.recovered", { name: "a", second: 9 }),
    published("job.failed", { name: "b", second: 5 }),
    published("job.stuck", { name: "a" }),
    published("job.stuck", { name: "b" }),
  ]);
  expect(textsOf(message).map(({ text }) => text)).toEqual([
    "ImageNotFound in vision: 1 recovered, 1 failed by unstick",
    "Job a: stuck, then recovered\nJob b: stuck, then failed by unstick",
    "b: The image does not exist.",
    "Check the tag.",
    "cluster prod, pod b-0, node gpu-1",
    "kubectl get ji -n vision",
  ]);
});

const PLAN = { plan: { action: "fail", at: "2026-01-01T00:01:30.000Z" }, labels: { team: "eyes", owner: "ml-7" } };

test("a message says whose job it is, when it will be acted on, and how to hold it", () => {
  const group = [published("job.failed", { name: "a" }), published("job.stuck", { name: "b", ...PLAN })];
  const texts = textsOf(slackMessage(group)).map(({ text }) => text);
  expect(texts[1]).toBe(
    "Job b: stuck; will be failed at 2026-01-01 00:01:30 UTC (team=eyes, owner=ml-7)\nJob a: failed by unstick",
  );
  expect(texts).toContain(
    "To postpone the action on it: kubectl annotate --overwrite -n vision job.batch/b unstick.dev/hold=2h",
  );
});

test.each([
  ["is only observed", [{ mode: "observe" }], "only observed, or it would be failed at 2026-01-01 00:01:30 UTC"],
  ["has been failed since", [{}, "job.failed"], "stuck, then failed by unstick"],
])("a job that %s gets no promise and no command", (_, [fields, later], words) => {
  const group = [published("job.stuck", { ...PLAN, ...fields }), ...(later ? [published(later, { second: 9 })] : [])];
  const text = JSON.stringify(slackMessage(group));
  expect(text).toContain(words);
  expect(text).not.toMatch(/will be|To postpone/);
});

test("the command is never cut short, and no name in it is expanded by a shell", () => {
  const stuck = (name) => published("job.stuck", { name, ...PLAN });
  const commandOf = (group) => textsOf(slackMessage(group)).find(({ text }) => text.startsWith("To postpone")).text;
  const long = Array.from({ length: 12 }, (_, n) => stuck(`${n}`.padEnd(200, "x")));
  expect(commandOf(long)).toMatch(
    /^To postpone the action on the first 5: kubectl .* job\.batch\/4x+ unstick\.dev\/hold=2h$/,
  );
  expect(commandOf([stuck("a$(b)")])).toContain(" 'job.batch/a$(b)' ");
});

test("a CronJob's second run with one cause says that the later ones are left out", () => {
  const texts = textsOf(slackMessage([published("job.failed", { repeats: 1 })])).map(({ text }) => text);
  expect(texts).toContainEqual(expect.stringMatching(/previous run had the same problem. Later runs are left out/));
});

test("whatever a job says stays plain text within Slack's limits", () => {
  const pieces = ["<!channel>", "<https://example.com|x>", "*a*", "&", "🙂", "\ud83d", "\u202e", "\n", " ", "x"];
  const piece = fc.tuple(fc.constantFrom(...pieces), fc.nat(900)).map(([text, times]) => text.repeat(times));
  const words = fc.array(piece, { maxLength: 4 }).map((parts) => parts.join(""));
  const fields = fc.record({ message: words, hint: words, cause: words, suspectNode: words, namespace: words });
  const property = fc.property(fields, words, (data, name) => {
    const group = Array.from({ length: 12 }, (_, n) => published("job.stuck", { ...data, name: `${name}${n}` }));
    const message = slackMessage(group);
    const texts = textsOf(message);
    expect(message).toMatchObject({ text: texts[0].text, mrkdwn: false, unfurl_links: false });
    expect(texts[0].text.length).toBeLessThanOrEqual(150);
    for (const { type, text } of texts) {
      expect(type).toBe("plain_text");
      expect(text).toMatch(/^.{1,3000}$/s);
      expect(text).not.toMatch(/[<>\u202e\p{Cs}]|&(?!amp;|lt;|gt;)/u);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

const REQUEUE = { action: "fail", at: "2026-01-01T00:31:30.000Z", requeueAt: "2026-01-01T00:01:30.000Z" };
const requeued = (count) =>
  published("job.stuck", { plan: REQUEUE, requeued: { count, retryAt: "2026-01-01T00:02:30.000Z" }, second: 9 });

test("the owner of a requeued job reads why, when it is retried and failed, and how to try it now", () => {
  const texts = textsOf(slackMessage([published("job.stuck", { plan: REQUEUE }), requeued(1)])).map(({ text }) => text);
  expect(texts.slice(0, -2)).toEqual([
    "ImageNotFound in vision: 1 requeued",
    "Job train: stuck, then requeued; will be retried at 2026-01-01 00:02:30 UTC, and failed at 2026-01-01 00:31:30 UTC unless a retry runs",
    "The image does not exist.",
    "Check the tag.",
    expect.stringMatching(/To try it now: unstick release -n vision job.batch\/train$/),
  ]);
});

test("only a job's first requeue is news", () => {
  expect([[requeued(1)], [requeued(2)], [requeued(2), published("job.failed")]].map(isOldNews)).toEqual([
    false,
    true,
    false,
  ]);
});

const FREE = { action: "replace", at: REQUEUE.requeueAt, free: true };

test.each([
  [{ plan: REQUEUE }, /stuck; will be requeued at \S+ 00:01:30 UTC, and failed at \S+ 00:31:30 UTC unless/],
  [
    { plan: REQUEUE, mode: "observe", wouldRequeue: true },
    /would requeue it\); only observed, or it would be requeued at/,
  ],
  [{ plan: FREE }, /; the pods that this ended job left running will be deleted at \S+ 00:01:30 UTC$/],
  [{ plan: FREE, mode: "observe" }, /; only observed, or the pods .* would be deleted at/],
])("a plan is worded by what it does: %j", (fields, line) => {
  expect(textsOf(slackMessage([published("job.stuck", fields)]))[1].text).toMatch(line);
});
