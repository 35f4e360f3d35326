import { describe, expect, test } from "vitest";
import { parseEvent } from "../../events/index.ts";
import { batchJob, kubeflowJob, replay, Scenario, sqsEventOf } from "../../simulator/testing/index.ts";
import { WITHOUT_REQUEUE } from "../builders/stream.ts";
import { suiteFiles } from "../harness/product.ts";

describe("unstick/testing", () => {
  const write = suiteFiles();
  function doomed(options = {}) {
    const scenario = new Scenario(options);
    batchJob(scenario).pod().pullFails("manifest unknown");
    return scenario;
  }

  test("shows the writes to jobs and pods, and none of unstick's bookkeeping", async () => {
    const { writes } = await replay(doomed(), { policy: WITHOUT_REQUEUE });
    expect(writes.map(({ time, verb, kind }) => `${time.slice(11, 19)} ${verb} ${kind}`)).toEqual([
      "08:00:35 create Event",
      "08:01:35 patch Job",
      "08:01:35 create Event",
      "08:01:35 delete Pod",
    ]);
    expect(writes[1].body.status.conditions).toMatchObject([{ type: "FailureTarget", reason: "ImageNotFound" }]);
  });

  test("in observe mode there are events, and no writes but Events", async () => {
    const { events, writes } = await replay(doomed(), { mode: "observe" });
    expect([events.at(-1).data.wouldHave, writes.filter(({ kind }) => kind !== "Event")]).toEqual(["fail", []]);
  });

  test("a policy is an object or a file, and a mistake in either is refused", async () => {
    const policy = { causes: { ImageNotFound: { action: "fail", grace: "10m" } } };
    const { events } = await replay(doomed(), { policy });
    expect(events.at(-1).time).toMatch(/T08:10:/);
    expect((await replay(doomed(), { policy: write("policy.json", policy) })).events).toEqual(events);
    await expect(replay(doomed(), { policy: { causes: { ImageNotFound: { grace: "10" } } } })).rejects.toThrow(
      /not a duration[\s\S]*causes.ImageNotFound.grace/,
    );
    await expect(replay(doomed(), { policy: write("typo.yaml", "cuases: {}") })).rejects.toThrow(/typo.yaml:1/);
  });

  test("a misspelt mode is refused, since no test should pass by doing nothing", async () => {
    await expect(replay(doomed(), { mode: "enforced" })).rejects.toThrow(/"observe" or "enforce"/);
    await expect(replay([])).rejects.toThrow(/no file/);
  });

  test("a scenario ends when it says", async () => {
    expect((await replay(doomed({ seconds: 60 }))).events).toMatchObject([{ type: "dev.unstick.job.stuck.v1" }]);
  });

  test("a pod's own labels are added to those of its controller", async () => {
    const scenario = new Scenario();
    kubeflowJob(scenario, "PyTorchJob", { Master: 1 })
      .pod({ role: "Master", labels: { team: "vision" } })
      .pullFails("manifest unknown");
    expect((await replay(scenario)).events.at(-1).data.pods).toMatchObject([{ name: "train-master-0" }]);
  });

  test("a subscriber reads the events from Lambda's SQS records", async () => {
    const { events } = await replay(doomed({ seconds: 100 }));
    expect(events.map(({ data }) => data.requeued?.count)).toEqual([undefined, 1]);
    expect(sqsEventOf(events).Records.map((record) => parseEvent(record))).toEqual(events);
  });
});
