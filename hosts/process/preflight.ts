import { createControlLease } from "../../shared/incident/control-lease.ts";
import { noHome } from "../../shared/incident/no-home.ts";
import type { Kind, Permission } from "../../shared/kinds/job.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { type Cluster, hasStatus } from "../../shared/kubernetes/api/cluster.ts";
import { discoverKinds, served } from "../../shared/kubernetes/api/discovery.ts";
import {
  enforcePermissions,
  exporterPermissions,
  HOME_PERMISSIONS,
  LOG_PERMISSIONS,
  missingPermissions,
  observePermissions,
  signalPermissions,
} from "../../shared/kubernetes/api/permissions.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { INCIDENTS, NAMESPACES, PODS } from "../../shared/kubernetes/objects/resource.ts";
import type { Installation } from "../../shared/policy/effective.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { UserError } from "../../shared/runtime/errors.ts";

/** What a process does, and so needs permissions for. */
export interface Needs {
  watches: boolean;
  /** The policy decides which kinds are watched, and which signals are read. */
  policy?: Policy;
  acts: Installation | undefined;
  /** Absent for the whole cluster. */
  namespaces: string[] | undefined;
}

export const INSTALL_CRD = "Install it with: unstick crd | kubectl apply -f -";

export async function lackingPermissions(
  cluster: ApiCluster,
  kinds: Kind[],
  { watches, policy, acts, namespaces }: Needs,
): Promise<string[]> {
  const needs: [Permission[], string[] | undefined][] = [];
  if (watches) needs.push([[...exporterPermissions(kinds), ...signalPermissions(policy?.hangs)], namespaces]);
  if (acts) needs.push([observePermissions(kinds), namespaces]);
  // Outages are recognised across the cluster.
  if (acts && acts.policy.outage.maxHold > 0) needs.push([[{ resource: INCIDENTS, verbs: ["list"] }], undefined]);
  if (acts?.enforce) {
    const { policy, enforce, home } = acts;
    needs.push([enforcePermissions(kinds, policy.allowSpecEdits), enforce === true ? namespaces : enforce]);
    needs.push([HOME_PERMISSIONS, [home]]);
  }
  const checks = needs.flatMap(([permissions, where]) =>
    (where ?? [undefined]).map((name) => missingPermissions(cluster, permissions, name)),
  );
  return [...new Set((await Promise.all(checks)).flat())];
}

/** Where the function would read the logs of crashed pods, and may not. Undefined if it would read none. */
export async function lackingLogRights(
  cluster: Cluster,
  { policy, enforce }: Pick<Installation, "policy" | "enforce">,
  namespaces: string[] | undefined,
): Promise<string[] | undefined> {
  const asks = [policy, ...policy.overrides].some(({ readLogs }) => readLogs);
  if (!asks && !enforce) return undefined;
  const where = (asks || !Array.isArray(enforce) ? namespaces : enforce) ?? [undefined];
  return (await Promise.all(where.map((name) => missingPermissions(cluster, LOG_PERMISSIONS, name)))).flat();
}

/** Whether a namespace is missing or being deleted. False without the permission to read it. */
export async function isGone(cluster: Cluster, name: string): Promise<boolean> {
  return cluster.get({ resource: NAMESPACES, name }).then(
    (namespace) => !namespace || parseMeta(namespace).deletedAt !== undefined,
    (error) => (hasStatus(error, 403) ? false : Promise.reject(error)),
  );
}

/**
 * A RoleBinding is deleted with its namespace, and is not recreated with it. That must not stop the other namespaces from
 * being served. Where every namespace exists and none grants anything, the installation was never given its rights.
 */
async function lostNamespaces(cluster: ApiCluster, { acts }: Needs): Promise<string[]> {
  const listed = Array.isArray(acts?.enforce) ? acts.enforce : [];
  const states = await Promise.all(
    listed.map(async (name) => {
      if (await isGone(cluster, name)) return "gone";
      return (await missingPermissions(cluster, [DELETE_PODS], name)).length > 0 ? "refused" : "served";
    }),
  );
  if (states.every((state) => state === "refused")) return [];
  return listed.filter((_, index) => states[index] !== "served");
}

const DELETE_PODS = { resource: PODS, verbs: ["delete"] };

/** A copy of the installation that only observes in these namespaces. */
export function observingIn(namespaces: string[], installation: Installation): Installation {
  const { enforce } = installation;
  return Array.isArray(enforce)
    ? { ...installation, enforce: enforce.filter((name) => !namespaces.includes(name)) }
    : installation;
}

/**
 * Rejects with a UserError that says what the process lacks to do its work. Resolves to those of `--enforce-namespaces`
 * where it can only observe.
 */
export async function preflight(cluster: ApiCluster, needed: Needs): Promise<string[]> {
  const [kinds, incidents] = await Promise.all([
    discoverKinds(cluster, needed.policy),
    served(cluster, [INCIDENTS]),
  ]).catch((error) => {
    if (!hasStatus(error, 401, 403)) throw error;
    throw new UserError(
      `The API server does not accept these credentials: ${error.message}`,
      "Log in again, or pass another --context.",
    );
  });
  if (incidents.length === 0) throw new UserError("The JobIncident CRD is not installed", INSTALL_CRD);
  // Checked before the permissions, since some RoleBindings are deleted with this namespace.
  if (needed.acts?.enforce && (await isGone(cluster, needed.acts.home))) throw noHome(needed.acts.home);

  const lost = await lostNamespaces(cluster, needed);
  const lacking = await lackingPermissions(cluster, kinds, {
    ...needed,
    acts: needed.acts && observingIn(lost, needed.acts),
  });
  if (lacking.length > 0) {
    const more = lacking.length > 4 ? `, and ${lacking.length - 4} more` : "";
    const remedy = "Grant these rights, as the Helm chart does; `unstick doctor` lists them all.";
    throw new UserError(`This account may not ${lacking.slice(0, 4).join(", ")}${more}`, remedy);
  }
  if (!needed.acts?.enforce) return lost;
  const { home } = needed.acts;
  await createControlLease(cluster, home).catch((error) => {
    throw hasStatus(error, 404) ? noHome(home) : error;
  });
  return lost;
}
