import type { Permission } from "../../shared/kinds/job.ts";
import { KINDS } from "../../shared/kinds/registry.ts";
import {
  enforcePermissions,
  exporterPermissions,
  HANG_LEASE_PERMISSIONS,
  HEARTBEAT_PERMISSIONS,
  HOME_PERMISSIONS,
  LOG_PERMISSIONS,
  NODE_PERMISSIONS,
  NODE_WATCH_PERMISSIONS,
  observePermissions,
  QUARANTINE_PERMISSIONS,
  requeuePermissions,
  WAIT_PERMISSIONS,
  WORKLOAD_WATCH_PERMISSIONS,
} from "../../shared/kubernetes/api/permissions.ts";
import { groupOf } from "../../shared/kubernetes/objects/resource.ts";

interface Admin {
  apply(...objects: object[]): Promise<void>;
  kubectl(...args: string[]): Promise<string>;
  kubeconfigWith(changes: { server?: string; token: string }): string;
}

interface Needs {
  /** The exporter's rights. */
  watch?: boolean;
  /** The function's rights in that mode. Those to enforce, and the Lease's, hold in the account's namespace alone. */
  mode?: "observe" | "enforce";
  /** Other namespaces to enforce in. */
  alsoIn?: string[];
  /** False leaves out the right to read logs, which comes with enforce. */
  logs?: boolean;
  /** The exporter's rights under a policy with `hangs` and a Prometheus. */
  hangs?: boolean;
  quarantineNodes?: boolean;
  allowSpecEdits?: string[];
  /** Another address of the API server, such as a proxy. */
  server?: string;
}

const apiGroup = "rbac.authorization.k8s.io";
const apiVersion = `${apiGroup}/v1`;

/**
 * A ServiceAccount with exactly the rights that the product declares for these duties. Start an enforcing process with
 * `--home-namespace NAMESPACE`, and with `--namespaces` or `--enforce-namespaces`.
 */
export async function createAccount(admin: Admin, namespace: string, name: string, needed: Needs) {
  const { watch, mode, alsoIn = [], logs = true, hangs, quarantineNodes, allowSpecEdits = [], server } = needed;
  const subjects = [{ kind: "ServiceAccount", namespace, name }];
  const grant = (permissions: Permission[], within?: string) => {
    const kind = within ? "Role" : "ClusterRole";
    const metadata = { name: `${namespace}-${name}`, namespace: within, labels: { "test.unstick.dev/of": namespace } };
    return [
      { apiVersion, kind, metadata, rules: permissions.map(ruleOf) },
      { apiVersion, kind: `${kind}Binding`, metadata, subjects, roleRef: { apiGroup, kind, name: metadata.name } },
    ];
  };
  const enforcing = [
    ...enforcePermissions(KINDS, allowSpecEdits),
    ...requeuePermissions(KINDS),
    ...(logs ? LOG_PERMISSIONS : []),
  ];

  await admin.apply(
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name } },
    ...grant([
      ...(watch ? [...exporterPermissions(KINDS), ...NODE_WATCH_PERMISSIONS, ...WORKLOAD_WATCH_PERMISSIONS] : []),
      ...(mode ? [...observePermissions(KINDS), ...NODE_PERMISSIONS, ...WAIT_PERMISSIONS] : []),
      ...(quarantineNodes ? QUARANTINE_PERMISSIONS : []),
      ...(hangs ? LOG_PERMISSIONS : []),
    ]),
    ...(hangs && !mode ? grant(HANG_LEASE_PERMISSIONS, namespace) : []),
    ...(mode === "enforce" ? grant([...enforcing, ...HOME_PERMISSIONS], namespace) : []),
    ...(mode === "enforce" ? grant(HEARTBEAT_PERMISSIONS, "kube-node-lease") : []),
    ...(mode === "enforce" ? alsoIn.flatMap((other) => grant(enforcing, other)) : []),
  );
  const token = await admin.kubectl("create", "token", name, `--namespace=${namespace}`, "--duration=24h");
  return {
    /** Its name in the audit log. */
    user: `system:serviceaccount:${namespace}:${name}`,
    kubeconfig: admin.kubeconfigWith({ server, token: token.trim() }),
  };
}

function ruleOf({ resource, subresource, name: only, verbs }: Permission) {
  const name = subresource ? `${resource.plural}/${subresource}` : resource.plural;
  return { apiGroups: [groupOf(resource.apiVersion)], resources: [name], resourceNames: only && [only], verbs };
}
