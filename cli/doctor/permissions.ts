import { lackingPermissions } from "../../hosts/process/preflight.ts";
import type { Kind } from "../../shared/kinds/job.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { connectByKubeconfig, type KubeconfigChoice } from "../../shared/kubernetes/api/kubeconfig.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";
import { counted } from "../output/text.ts";
import type { Check } from "./checks.ts";

export interface PermissionFlags extends KubeconfigChoice {
  for: "run" | "exporter" | "function";
  as?: string;
  asGroup?: string;
  enforce?: boolean;
  enforceNamespaces?: string[];
  namespaces?: string[];
  quarantineNodes?: boolean;
}

/** The API server impersonates a group only together with a user. This one has no rights of its own. */
const NOBODY = "unstick-doctor";

export async function checkPermissions(
  flags: PermissionFlags,
  kinds: Kind[],
  policy: Policy,
  home: string,
): Promise<Check> {
  const name = "Rights";
  const enforce = flags.enforceNamespaces ?? flags.enforce ?? false;
  const acts = flags.for === "exporter" ? undefined : { cluster: "", policy, enforce, home };
  const cluster = connectAs(flags);
  const lacking = await unlessForbidden(
    lackingPermissions(cluster, kinds, {
      watches: flags.for !== "function",
      policy,
      acts,
      namespaces: flags.namespaces,
    }),
  ).finally(() => cluster.transport.close());

  const who = [flags.as, flags.asGroup && `group ${flags.asGroup}`].filter(Boolean).join(" in ") || "this account";
  const part = flags.for === "run" ? "`unstick run`" : `the ${flags.for}`;
  const needs = `${part} needs${acts ? ` to ${enforce ? "enforce" : "observe"}` : ""}`;
  if (lacking === FORBIDDEN) {
    const fix = "You need the right to impersonate.";
    return { name, result: "failed", detail: `you may not check the rights of ${who}`, fix };
  }
  if (lacking.length === 0) return { name, result: "ok", detail: `${who} has all that ${needs}` };
  const detail = `${who} lacks ${counted(lacking.length, "right")} that ${needs}`;
  const fix = "Grant them in a role. The Helm chart makes the roles for its mode.";
  return { name, result: "failed", detail, items: byResource(lacking), fix };
}

export function connectAs({ as, asGroup, ...choice }: PermissionFlags): ApiCluster {
  const { server, credentials } = connectByKubeconfig(choice);
  const user = as ?? (asGroup && NOBODY);
  const headers = { ...(user && { "Impersonate-User": user }), ...(asGroup && { "Impersonate-Group": asGroup }) };
  return new ApiCluster({
    server,
    async credentials(rejected) {
      const own = await credentials(rejected);
      return { ...own, headers: { ...own.headers, ...headers } };
    },
  });
}

/** "list pods" and "watch pods" become "list, watch pods", as a role's rule has them. */
export function byResource(permissions: string[]): string[] {
  const verbs = new Map<string, string[]>();
  for (const right of permissions) {
    const [verb = "", ...resource] = right.split(" ");
    verbs.set(resource.join(" "), [...(verbs.get(resource.join(" ")) ?? []), verb]);
  }
  return [...verbs].map(([resource, names]) => `${names.join(", ")} ${resource}`);
}
