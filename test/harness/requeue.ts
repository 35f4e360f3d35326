import { kindOf } from "../../shared/kinds/registry.ts";
import { readOwnerChain, readSnapshot } from "../../shared/kubernetes/api/read-snapshot.ts";
import { retryOnConflict } from "../../shared/kubernetes/api/retry-on-conflict.ts";
import { writeInTurn } from "../../shared/kubernetes/api/write-in-turn.ts";
import { readQueueWorkload } from "../../shared/requeue/queue-workload.ts";
import { resumeWrites, suspendWrites } from "../../shared/requeue/writes.ts";

export const MARK = {
  count: 1,
  cause: "ImageNotFound",
  retryAt: Date.UTC(2100, 0, 1, 8),
  failAt: Date.UTC(2100, 0, 1, 9),
};

/** Sends a requeue's writes for one job, as the function would, without the function. */
export function requeueByHand(api, object, policy = { kinds: [] }) {
  const { ref } = kindOf(object, policy).parse(object);
  async function read() {
    const tree = await readSnapshot(api, await readOwnerChain(api, ref, policy), () => []);
    return { ...tree, queueWorkload: await readQueueWorkload(api, tree) };
  }
  const send = (writesFor) => retryOnConflict(async () => writeInTurn(api, writesFor(await read())));
  return {
    read,
    send,
    suspend: (mark = MARK) => send((tree) => suspendWrites(tree, mark)),
    resume: (avoidNodes = []) => send((tree) => resumeWrites(tree, avoidNodes)),
  };
}
