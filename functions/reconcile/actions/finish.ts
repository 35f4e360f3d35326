import type { OwedAct } from "../../../shared/decision/decision.ts";
import { hasStatus } from "../../../shared/kubernetes/api/cluster.ts";
import type { Context } from "../context.ts";
import { sendWrites } from "./send-writes.ts";

/** Deletes a failed job's pods, or resumes a requeued job. */
export async function finishAction({ writes, fallback }: OwedAct, { cluster }: Context): Promise<void> {
  try {
    await sendWrites(cluster, writes);
  } catch (error) {
    if (!fallback || !hasStatus(error, 400, 403, 422)) throw error;
    await sendWrites(cluster, fallback);
  }
}
