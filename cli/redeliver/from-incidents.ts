import { amendUndelivered } from "../../shared/incident/amend-undelivered.ts";
import { UNDELIVERED_LABEL } from "../../shared/incident/undelivered.ts";
import { type Cluster, hasStatus } from "../../shared/kubernetes/api/cluster.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { INCIDENTS, NODE_INCIDENTS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { FORBIDDEN, inScope, readNamespace, unlessForbidden, withConnection } from "../connect.ts";
import type { ScopeFlags } from "../flags.ts";
import { printLines, warn } from "../output/print.ts";
import { counted, safeText } from "../output/text.ts";

interface Choice {
  namespace?: string;
  route?: string;
}

export const redeliverFromIncidents = (flags: ScopeFlags & Choice) =>
  withConnection(flags, async (cluster) => {
    if (flags.namespace !== undefined) await readNamespace(cluster, flags.namespace);
    const count = await retryRefused(cluster, flags).catch((error) => {
      if (!hasStatus(error, 403)) throw error;
      throw new UserError(error.message, "You need the rights to list, get and update incidents.");
    });
    const scope = `${flags.route === undefined ? "" : `of route ${flags.route} `}${inScope(flags.namespace)}`;
    const done = `\`unstick run\` will send ${counted(count, "dead letter")} again.`;
    printLines([count > 0 ? done : safeText(`There are no dead letters ${scope}.`)]);
  });

/** The `unstick run` that has the route sees the incident change, and sends the event. Resolves to how many. */
export async function retryRefused(cluster: Cluster, { namespace, route }: Choice): Promise<number> {
  const listWithUndelivered = (resource: Resource) =>
    cluster.list(resource, { namespace, labels: [`${UNDELIVERED_LABEL}=true`], metadataOnly: true }, (object) => {
      const meta = parseMeta(object);
      return { resource, namespace: meta.namespace || undefined, name: meta.name };
    });
  const ofJobs = await listWithUndelivered(INCIDENTS);
  const ofNodes = namespace === undefined ? await unlessForbidden(listWithUndelivered(NODE_INCIDENTS)) : [];
  if (ofNodes === FORBIDDEN) warn("You may not list nodeincidents, so events about nodes are left out.");

  const retried = new Set<string>();
  for (const target of [...ofJobs, ...(ofNodes === FORBIDDEN ? [] : ofNodes)]) {
    await amendUndelivered(cluster, target, ({ event, routes }) =>
      routes.map(({ name, refused }) => {
        if (refused === undefined || name !== (route ?? name)) return { name, refused };
        retried.add(`${name} ${event.id}`);
        return { name };
      }),
    ).catch((error) => (error instanceof UserError && !error.cause ? warn(error.message) : Promise.reject(error)));
  }
  return retried.size;
}
