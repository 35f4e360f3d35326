import { describe, expect, test } from "vitest";
import { nameProgram, programIn, scrub } from "../../shared/kubernetes/objects/privacy.ts";
import { batchJob, restartingJob } from "../builders/controllers.ts";
import { notFound, quick } from "../builders/kubelet.ts";
import { Stream } from "../builders/stream.ts";

const told = ({ notices }) => notices.map(({ at, reason }) => [at, reason]);

function doomed() {
  const stream = new Stream();
  batchJob(stream).pod().pullFails(notFound());
  return stream;
}

describe("the Events on a stuck job", () => {
  test("say in observe mode what enforce mode would do and when, and that nothing will be done", async () => {
    const result = await doomed().play({ enforce: false, until: 600 });
    expect(told(result)).toEqual([[35, "WouldBeFailed"]]);
    expect(result.notices[0].message).toMatch(
      /^unstick only observes, and will do nothing\. In enforce mode this job would be failed at 2026-06-01 08:01:35 UTC\. ImageNotFound: pod train-0-1.*Check the image's name/,
    );
  });

  test("are renewed before the API server drops them, and publish nothing again", async () => {
    const { notices, events } = await doomed().play({ enforce: false, until: 4 * 3600 });
    const gaps = notices.slice(1).map(({ at }, index) => at - notices[index].at);
    expect(gaps).toHaveLength(5);
    expect(Math.max(...gaps)).toBeLessThan(3600);
    expect(notices[1].message).toContain("would have been failed at 2026-06-01 08:01:35 UTC");
    expect(events).toHaveLength(2);
  });

  test.each([true, false])("tell a queued job once what it waits for, with enforce %s", async (enforce) => {
    const stream = new Stream();
    batchJob(stream).pod().unschedulable(2);
    const { notices } = await stream.play({ enforce, until: 4 * 3600 });
    expect(notices).toMatchObject([
      { reason: "Stuck", message: expect.stringMatching(/only reports it\. Unschedulable: .*Insufficient nvidia/) },
    ]);
  });

  test("say what holds an action back, and give its time once there is one", async () => {
    const result = await doomed().pause(0).pause(600, false).play();
    expect(result.notices.map(({ reason }) => reason)).toEqual(["Stuck", "WillBeFailed", "ImageNotFound"]);
    expect(result.notices[0].message).toContain("will be failed once nothing holds it back (unstick is paused)");
  });
});

describe("a missing program", () => {
  const missing = (command) =>
    `unable to start container process: exec: "${command}": executable file not found in $PATH`;

  test("is named on the job and in its incident, and in no published event", async () => {
    const stream = new Stream();
    const error = { reason: "StartError", exitCode: 128, message: missing("pyhton --key hunter2") };
    restartingJob(stream).pod().crashes(quick(8, 0), error);
    const { events, notices, incidents, writes } = await stream.play();
    const status = writes.find(({ target }) => target.resource.kind === "Job").body;
    expect(events.map(({ what }) => what)).toEqual(["stuck", "failed"]);
    expect(JSON.stringify(events)).not.toContain("pyhton");
    for (const inside of [...notices, incidents[0].status.history, status]) {
      expect(JSON.stringify(inside)).toContain(String.raw`exec: \"pyhton …\"`);
    }
    expect(JSON.stringify([writes, events])).not.toMatch(/"(message|note|program)":"[^}]*hunter2/);
  });

  test.each([
    [missing("pyhton"), "pyhton"],
    [missing("TOKEN=hunter2 run"), "TOKEN …"],
    [missing("$&"), "$&"],
    [String.raw`exec: \"/app/run.sh\": stat /app/run.sh: no such file or directory`, "/app/run.sh"],
    ["executable file `/bin/trian` not found in $PATH", "/bin/trian"],
  ])("is read from %s, and scrubbed out again", (message, program) => {
    expect(programIn(message)).toBe(program);
    const named = nameProgram(scrub(message), program);
    expect(named).toContain(program);
    expect(scrub(named)).toBe(scrub(message));
  });
});
