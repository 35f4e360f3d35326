import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { served } from "../../shared/kubernetes/api/discovery.ts";
import { missingPermissions } from "../../shared/kubernetes/api/permissions.ts";
import { RightsCache } from "../../shared/kubernetes/api/rights.ts";
import { INCIDENTS, LEASES, PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { Installation } from "../../shared/policy/effective.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { isGone, lackingLogRights, type Needs, observingIn, preflight } from "./preflight.ts";

const QUICK_CHECK_EVERY = 20 * SECOND;
const MIN_INTERVAL = 5 * SECOND;
const REMIND_EVERY = 10 * MINUTE;

/** How the API server answers when credentials, a permission, a CRD or a namespace are missing. */
const REFUSALS: unknown[] = [401, 403, 404];

export interface Inspector {
  /** What keeps the process from doing its work, and the remedy. */
  readonly problem: string | undefined;
  /** Lowers to debug level the refused requests that `problem` explains. */
  log: Log;
  rights: RightsCache;
  /** A view of the installation that enforces only in the namespaces where it has the rights at present. */
  withCurrentNamespaces(installation: Installation): Installation;
  stop(): Promise<void>;
}

/**
 * Runs the preflight check, rejects if it fails, and then monitors the installation. The full check takes a request per
 * permission, so it is repeated only when something has changed or failed.
 */
export async function startInspector(cluster: ApiCluster, needs: Needs, log: Log): Promise<Inspector> {
  const rights = new RightsCache(cluster, log);
  let lost: string[] = [];
  setLostNamespaces(await preflight(cluster, needs));
  const missing = needs.acts && (await lackingLogRights(cluster, observingIn(lost, needs.acts), needs.namespaces));
  if (missing?.length)
    log.warn({ missing }, "unstick may not read logs, so a crashed pod's error is lost with the pod");
  let seen = await quickCheck(cluster, needs, lost);
  let problem: string | undefined;
  let loggedAt = 0;
  let inspection = Promise.resolve();
  /** Infinite while an inspection runs. */
  let notBefore = 0;
  let stopped = false;

  function setLostNamespaces(found: string[]): void {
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

  function setProblem(found: string | undefined): void {
    if (found !== undefined && (found !== problem || Date.now() - loggedAt > REMIND_EVERY)) {
      log.error({ reason: found }, "unstick cannot do its work");
      loggedAt = Date.now();
    }
    if (found === undefined && problem !== undefined) log.info({}, "the installation works again");
    problem = found;
  }

  function inspect(): Promise<void> {
    if (stopped || Date.now() < notBefore) return inspection;
    notBefore = Number.POSITIVE_INFINITY;
    rights.forget();
    inspection = (async () => {
      seen = await quickCheck(cluster, needs, lost);
      try {
        setLostNamespaces(await preflight(cluster, needs));
        setProblem(undefined);
      } catch (error) {
        // An unreachable API server says nothing about the installation, so the next quick check tries again.
        if (error instanceof UserError && !error.cause) setProblem(error.message);
        else seen = "";
      }
      notBefore = Date.now() + MIN_INTERVAL;
    })();
    return inspection;
  }

  const timer = setInterval(async () => {
    if (problem !== undefined || (await quickCheck(cluster, needs, lost)) !== seen) await inspect();
  }, QUICK_CHECK_EVERY).unref();

  const explained = (level: "warn" | "error") => (fields: object, message: string) => {
    if (!("status" in fields && REFUSALS.includes(fields.status))) log[level](fields, message);
    else void inspect().then(() => log[problem === undefined ? level : "debug"](fields, message));
  };

  return {
    get problem() {
      return problem;
    },
    log: {
      debug: (fields, message) => log.debug(fields, message),
      info: (fields, message) => log.info(fields, message),
      warn: explained("warn"),
      error: explained("error"),
    },
    rights,
    withCurrentNamespaces: (installation) => ({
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

/** A fingerprint of the CRD, the home namespace and one permission of each role. It never rejects. */
async function quickCheck(cluster: ApiCluster, { watches, acts, namespaces }: Needs, lost: string[]): Promise<string> {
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
