import { setPaused } from "../../shared/incident/control-lease.ts";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import { FORBIDDEN, inScope, unlessForbidden, withConnection } from "../connect.ts";
import type { ScopeFlags } from "../flags.ts";
import { INVOCATION, sameCluster } from "../output/invocation.ts";
import { printLines } from "../output/print.ts";
import { safeText } from "../output/text.ts";
import { findHomes } from "./installations.ts";

/** Never creates a Lease: no installation would read it, and the user would think unstick paused. */
export function pauseOrResume(verb: "pause" | "resume", flags: ScopeFlags): Promise<void> {
  const { namespace } = flags;
  return withConnection(flags, async (cluster) => {
    const homes = await unlessForbidden(findHomes(cluster, namespace));
    const undone = `Nothing was ${verb}d`;
    if (homes === FORBIDDEN) {
      const remedy = namespace ? "Ask for the rights to get and patch it." : "Pass -n with unstick's own namespace.";
      throw new UserError(`${undone}: you may not read unstick's Lease ${inScope(namespace)}`, remedy);
    }
    if (homes.length === 0) {
      const where = namespace ? inScope(namespace) : "in this cluster";
      const remedy = namespace ? "Leave out -n to look everywhere." : "Check the context. Observe mode makes no Lease.";
      throw new UserError(`${undone}: no installation has its Lease ${where}`, remedy);
    }

    // One refusal must not leave the other installations acting.
    const failures: string[] = [];
    for (const home of homes) {
      await setPaused(cluster, home, verb === "pause", Date.now()).then(
        (changed) =>
          printLines([
            `unstick in namespace ${home} ${changed ? "is now" : "was already"} ${verb === "pause" ? "paused" : "active"}.`,
          ]),
        (error) => failures.push(`in namespace ${home} (${messageOf(error)})`),
      );
    }
    if (failures.length > 0)
      throw new UserError(
        `Could not ${verb} unstick ${failures.join(", or ")}`,
        "Ask for the right to patch its Lease.",
      );
    const resume = `${INVOCATION} resume${namespace ? ` -n ${namespace}` : ""}${sameCluster(flags)}`;
    printLines([
      verb === "pause"
        ? safeText(`unstick keeps reporting, and acts on no job until you run: ${resume}`)
        : "unstick notices within a minute, and confirms each problem again before it acts.",
    ]);
  });
}
