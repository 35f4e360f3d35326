import { handleBatch } from "../../functions/reconcile/handler.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { ALL_RIGHTS } from "../../shared/kubernetes/api/rights.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { silentLog } from "../../shared/runtime/log.ts";

/** Lambda ends an invocation that takes longer. */
export const TIME_OUT = MINUTE;

/**
 * Runs the real handler on the timeline. It waits before each read, write and publish takes effect and again after,
 * and at either point it may be stopped for good, with no chance to clean up. Then this never resolves.
 * Or it may be held there, while a second handler takes the same batch from start to finish.
 */
export function invoke(world, batch) {
  const { timeline } = world;
  const deadline = timeline.now + TIME_OUT;
  let stopped = false;

  const gate = (what) =>
    new Promise((resolve, reject) => {
      const delay = world.strikes("stall") ? timeline.upTo(20 * SECOND) : 1 + timeline.upTo(40);
      world.writeAfter(delay, () => {
        if (stopped) return;
        stopped = world.steps.push(what) - 1 === world.stopAt || world.strikes("stop") || timeline.now > deadline;
        if (stopped) return;
        if (world.steps.length - 1 === world.overtakeAt) {
          invoke(world, batch);
          return timeline.after(10 * SECOND, resolve);
        }
        if (world.strikes("conflict")) world.touch();
        if (world.strikes("error")) reject(new ApiError(500, "etcdserver: request timed out"));
        else resolve(undefined);
      });
    });
  const step = async (what, effect) => {
    await gate(`before ${what}`);
    const result = await effect();
    await gate(`after ${what}`);
    return result;
  };

  const publisher = { publish: (events) => step("publish", () => world.publish(events)) };

  return handleBatch(batch, {
    cluster: {
      get: (target) => step(`get ${target.resource.kind}`, () => world.cluster.get(target)),
      list: (resource, ...rest) => step(`list ${resource.kind}`, () => world.cluster.list(resource, ...rest)),
      write: (write) => step(`${write.verb} ${write.target.resource.kind}`, () => world.write(write)),
    },
    publisher,
    nodePublisher: publisher,
    installation: world.installation,
    rights: async () => ALL_RIGHTS,
    now: () => timeline.now,
    log: silentLog,
  });
}
