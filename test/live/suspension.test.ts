import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, it } from "vitest";
import { requeueSafety } from "../../shared/requeue/safety.ts";
import { podsStillStopping, suspensionOf } from "../../shared/requeue/writes.ts";
import { api } from "../harness/live/admin.ts";
import { kueueOf } from "../harness/live/kueue.ts";
import { REQUEUE_CASES } from "../harness/live/requeue.ts";
import { liveSuite, settle, uidsOf, until } from "../harness/live/suite.ts";
import { requeueByHand } from "../harness/requeue.ts";

const suite = liveSuite();
const { submit } = suite;
const { queue } = kueueOf(suite);
// The test sends the writes itself, and unstick would take the jobs over.
beforeAll(suite.stop);

const AVOIDED = "no-such-node";

describe.concurrent("a running job that is suspended and resumed runs again", () => {
  for (const { id, queued, name, canRun, shape } of REQUEUE_CASES) {
    it.runIf(canRun)(name, async ({ expect }) => {
      const labels = queued ? await queue(name, "35m") : undefined;
      const job = await submit(id, name, { ...shape, labels });
      const before = await job.running();
      const hand = requeueByHand(api, await job.get());
      const safety = requeueSafety(await hand.read());
      expect(safety).toMatchObject({ safe: true });

      await hand.suspend();
      await until(async () => podsStillStopping(await hand.read()).length === 0);
      await settle();
      const suspended = await hand.read();
      expect([suspended.job.state.is, suspensionOf(suspended), suspended.pods]).toEqual(["suspended", "ours", []]);

      await hand.resume([AVOIDED]);
      await job.running();
      await settle();
      const after = await job.running();
      expect(uidsOf(after).filter((uid) => uidsOf(before).includes(uid))).toEqual([]);
      const workers = after.filter(({ metadata }) => !metadata.name.includes("launcher"));
      for (const { spec } of workers) expect(JSON.stringify(spec).includes(AVOIDED)).toBe(safety.canAvoidNodes);
      await job.remove();
    });
  }

  it("a Job, after its old activeDeadlineSeconds has passed", async () => {
    const job = await submit("job", "deadline", { spec: { activeDeadlineSeconds: 90 } });
    await job.running();
    const object = await job.get();
    const hand = requeueByHand(api, object);
    await hand.suspend();
    await sleep(Date.parse(object.status.startTime) + 95_000 - Date.now());
    await hand.resume();
    await job.running();
    await job.remove();
  });
});
