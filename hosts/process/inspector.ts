import * as z from "zod";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { served } from "../../shared/kubernetes/api/discovery.ts";
import { missingPermissions } from "../../shared/kubernetes/api/permissions.ts";
import { RightsCache } from "../../shared/kubernetes/api/rights.ts";
import { INCIDENTS, LEASES, PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { Installation } from "../../shared/policy/effective.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { isGone, type Needs, observingIn, preflight } from "./preflight.ts";

const GLANCE_EVERY = 20 * SECOND;
const LEAST_GAP = 5 * SECOND;
const REMIND_EVERY = 10 * MINUTE;

/** How a request fails for want of a permission, a CRD or a namespace. */
const complaintSchema = z.object({
  reason: z.string().regex(/forbidden|unauthorized|not found|could not find|does not exist/i),
});

export interface Inspector {
  /** What keeps the process from doing its work, and the remedy. */
  readonly lack: string | undefined;
  /** Leaves out the failures that `lack` explains. */
  log: Log;
  rights: RightsCache;
  /** The installation, which from moment to moment enforces only where it can. */
  confine(installation: Installation): Installation;
  stop(): Promise<void>;
}

/**
 * Rejects unless the installation is sound, and then keeps watch on it. The whole inspection takes a request for each
 * permission, so it is repeated only when something has changed or failed.
 */
export async function startInspector(cluster: ApiCluster, needs: Needs, log: Log): Promise<Inspector> {
  const rights = new RightsCache(cluster, log);
  let lost: string[] = [];
  noteLost(await preflight(cluster, needs));
  let seen = await glance(cluster, needs, lost);
  let lack: string | undefined;
  let toldAt = 0;
  let inspection = Promise.resolve();
  /** Infinite while an inspection runs. */
  let notBefore = 0;
  let stopped = false;

  function noteLost(found: string[]): void {
    const namespaces = found.filter((name) => !lost.includes(name));
    const remedy = "Take them out of --enforce-namespaces, or make them again and upgrade the chart.";
    if (namespaces.length > 0)
      log.warn(
        { namespaces, remedy },
        "these namespaces are gone or grant no right to enforce, so they are only observed",
      );
    const back = lost.filter((name) => !found.includes(name));
    if (back.length > 0) log.info({ namespaces: back }, "enforcing in these namespaces again");
    lost = found;
  }

  function note(found: string | undefined): void {
    if (found !== undefined && (found !== lack || Date.now() - toldAt > REMIND_EVERY)) {
      log.error({ reason: found }, "unstick cannot do its work");
      toldAt = Date.now();
    }
    if (found === undefined && lack !== undefined) log.info({}, "the installation is sound again");
    lack = found;
  }

  function inspect(): Promise<void> {
    if (stopped || Date.now() < notBefore) return inspection;
    notBefore = Number.POSITIVE_INFINITY;
    rights.forget();
    inspection = (async () => {
      seen = await glance(cluster, needs, lost);
      try {
        noteLost(await preflight(cluster, needs));
        note(undefined);
      } catch (error) {
        // An API server that is away says nothing about the installation, so the next glance tries again.
        if (error instanceof UserError && !error.cause) note(error.message);
        else seen = "";
      }
      notBefore = Date.now() + LEAST_GAP;
    })();
    return inspection;
  }

  const timer = setInterval(async () => {
    if (lack !== undefined || (await glance(cluster, needs, lost)) !== seen) await inspect();
  }, GLANCE_EVERY).unref();

  const explained = (level: "warn" | "error") => (fields: object, message: string) => {
    if (!complaintSchema.safeParse(fields).success) log[level](fields, message);
    else void inspect().then(() => log[lack === undefined ? level : "debug"](fields, message));
  };

  return {
    get lack() {
      return lack;
    },
    log: {
      debug: (fields, message) => log.debug(fields, message),
      info: (fields, message) => log.info(fields, message),
      warn: explained("warn"),
      error: explained("error"),
    },
    rights,
    confine: (installation) => ({
      ...installation,
      get enforce() {
        return observingIn(lost, installation).enforce;
      },
    }),
    async stop() {
      stopped = true;
      clearInterval(timer);
      await inspection;
    },
  };
}

/** A text that changes when the CRD or the home namespace does, or one permission of each role. It never rejects. */
async function glance(cluster: ApiCluster, { watches, acts, namespaces }: Needs, lost: string[]): Promise<string> {
  const home = acts?.enforce ? acts.home : undefined;
  const ask = (verb: string, resource: Resource, namespace = namespaces?.[0]) =>
    missingPermissions(cluster, [{ resource, verbs: [verb] }], namespace);
  const answers = await Promise.allSettled([
    served(cluster, [INCIDENTS]),
    home && isGone(cluster, home),
    watches && ask("watch", PODS),
    acts && ask("update", INCIDENTS),
    home && ask("patch", LEASES, home),
    ...lost.map((namespace) => ask("delete", PODS, namespace)),
  ]);
  return JSON.stringify(answers.map((answer) => (answer.status === "fulfilled" ? answer.value : "unknown")));
}
