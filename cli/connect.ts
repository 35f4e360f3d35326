import { ApiCluster } from "../shared/kubernetes/api/api-cluster.ts";
import { hasStatus } from "../shared/kubernetes/api/cluster.ts";
import { connectByKubeconfig } from "../shared/kubernetes/api/kubeconfig.ts";
import { NAMESPACES } from "../shared/kubernetes/objects/resource.ts";
import { UserError } from "../shared/runtime/errors.ts";
import type { ScopeFlags } from "./flags.ts";

/** Runs a short command against the kubeconfig's cluster. `namespace` is the flag's, or else the context's. */
export async function withConnection<T>(
  flags: ScopeFlags,
  work: (cluster: ApiCluster, namespace: string) => Promise<T>,
): Promise<T> {
  const connection = connectByKubeconfig(flags);
  const cluster = new ApiCluster(connection);
  try {
    return await work(cluster, flags.namespace ?? connection.namespace);
  } catch (error) {
    if (!hasStatus(error, 401)) throw error;
    throw new UserError("The API server does not accept these credentials", "Log in again, or pass another --context.");
  } finally {
    cluster.transport.close();
  }
}

export const FORBIDDEN = Symbol("forbidden");

/** For a read that the command can do without. */
export const unlessForbidden = <T>(read: Promise<T>): Promise<T | typeof FORBIDDEN> =>
  read.catch((error) => (hasStatus(error, 403) ? FORBIDDEN : Promise.reject(error)));

/** For a scan that the command can do without, as when pods may not be listed. */
export const unlessRefused = <T>(scan: Promise<T>): Promise<T | undefined> =>
  scan.catch((error) => (error instanceof UserError ? undefined : Promise.reject(error)));

/** Listing a mistyped namespace returns nothing, which would look as if no job were stuck. */
export async function readNamespace(cluster: ApiCluster, name: string): Promise<unknown> {
  const namespace = await unlessForbidden(cluster.get({ resource: NAMESPACES, name }));
  if (!namespace) throw new UserError(`There is no namespace "${name}"`, "Correct -n, or check the context.");
  return namespace;
}

export const inScope = (namespace: string | undefined) =>
  namespace === undefined ? "in all namespaces" : `in namespace ${namespace}`;
