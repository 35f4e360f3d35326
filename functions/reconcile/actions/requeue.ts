import { hasStatus } from "../../../shared/kubernetes/api/cluster.ts";
import { writeInTurn } from "../../../shared/kubernetes/api/write-in-turn.ts";
import { scrub } from "../../../shared/kubernetes/objects/privacy.ts";
import type { Context } from "../context.ts";
import { type ActionSteps, type ActOf, DONE } from "./action.ts";

/** Suspends and marks the job. From that write on, any later check can announce the requeue and resume the job. */
export function requeueJob({ writes }: ActOf<"requeue">, { cluster }: Context): ActionSteps {
  return {
    async perform() {
      try {
        await writeInTurn(cluster, writes);
        return DONE;
      } catch (error) {
        if (!hasStatus(error, 400, 403, 422)) throw error;
        return { is: "impossible", why: `the API server refused the suspension: ${scrub(error.message, 300)}` };
      }
    },
  };
}
