import { declareKind } from "../../shared/kinds/declared.ts";
import { barePod, FAILED } from "../../shared/kinds/inferred.ts";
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
  POD_METRICS_PERMISSIONS,
  QUARANTINE_PERMISSIONS,
  RELEASE_PERMISSIONS,
  releaseReadPermissions,
  requeuePermissions,
  WAIT_PERMISSIONS,
  WORKLOAD_WATCH_PERMISSIONS,
} from "../../shared/kubernetes/api/permissions.ts";
import { QUARANTINE_TAINT } from "../../shared/kubernetes/objects/node.ts";
import { groupOf } from "../../shared/kubernetes/objects/resource.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import { REQUEUE_KEYS, suspendableResources } from "./admission.ts";
import { markdownTable } from "./formats.ts";

interface Rule {
  apiGroups: [string];
  resources: string[];
  resourceNames?: [string];
  verbs: string[];
}

const unique = (names: string[]) => [...new Set(names)];

/** One rule for each API group and set of verbs. */
function rulesOf(permissions: Permission[]): Rule[] {
  const rules = new Map<string, Rule>();
  for (const { resource, subresource, name: only, verbs } of permissions) {
    const group = groupOf(resource.apiVersion);
    const key = `${group} ${verbs} ${only}`;
    const name = subresource ? `${resource.plural}/${subresource}` : resource.plural;
    const resources = unique([...(rules.get(key)?.resources ?? []), name]);
    rules.set(key, { apiGroups: [group], resources, ...(only && { resourceNames: [only] }), verbs });
  }
  return [...rules.values()];
}

const specEditors = [...KINDS, barePod].filter(({ editsSpec }) => editsSpec);

/** What each role gains for a declared kind. The chart fills in GROUP and RESOURCE. */
function declaredRules() {
  const unused = { condition: "Any" };
  const kind = declareKind({
    apiVersion: "GROUP/v1",
    kind: "Any",
    resource: "RESOURCE",
    succeeded: unused,
    failed: unused,
    suspend: "spec.suspend",
  });
  const own = (permissions: Permission[]) => rulesOf(permissions.filter(({ resource }) => resource === kind.resource));
  return {
    watch: own(exporterPermissions([kind])),
    observe: own(observePermissions([kind])),
    enforce: own(enforcePermissions([kind], [])),
    requeue: own(requeuePermissions([kind])),
    releaseJobs: own(releaseReadPermissions([kind])),
  };
}

/** The rules that the chart's roles are made of, and the taint and annotation that its admission policies allow. */
export function chartPermissions() {
  return {
    watch: rulesOf([...exporterPermissions(KINDS), ...NODE_WATCH_PERMISSIONS, ...WORKLOAD_WATCH_PERMISSIONS]),
    observe: rulesOf([...observePermissions(KINDS), ...NODE_PERMISSIONS, ...WAIT_PERMISSIONS]),
    enforce: rulesOf([...enforcePermissions(KINDS, []), ...LOG_PERMISSIONS]),
    requeue: rulesOf(requeuePermissions(KINDS)),
    releaseJobs: rulesOf(releaseReadPermissions(KINDS)),
    suspendable: suspendableResources(),
    requeueKeys: REQUEUE_KEYS,
    specEdits: Object.fromEntries(specEditors.map(({ resource, writes }) => [resource.kind, rulesOf(writes)])),
    declared: declaredRules(),
    logs: rulesOf(LOG_PERMISSIONS),
    podMetrics: rulesOf(POD_METRICS_PERMISSIONS),
    hangLease: rulesOf(HANG_LEASE_PERMISSIONS),
    home: rulesOf(HOME_PERMISSIONS),
    heartbeats: rulesOf(HEARTBEAT_PERMISSIONS),
    quarantine: rulesOf(QUARANTINE_PERMISSIONS),
    releaseNodes: rulesOf(RELEASE_PERMISSIONS),
    taint: QUARANTINE_TAINT,
    podAnnotation: FAILED,
  };
}

export function permissionsTable(): string {
  const { watch, observe, enforce, specEdits, logs, home, heartbeats, quarantine, releaseNodes } = chartPermissions();
  const { podMetrics, hangLease, requeue, releaseJobs } = chartPermissions();
  const roles: [string, Rule[]][] = [
    ["watch", watch],
    ["observe", observe],
    ["enforce", enforce],
    ["requeue", requeue],
    ...Object.entries(specEdits).map(([kind, rules]): [string, Rule[]] => [
      `enforce, with \`allowSpecEdits: [${kind}]\``,
      rules,
    ]),
    ...Object.entries(declaredRules()).map(([role, rules]): [string, Rule[]] => [
      `${role === "releaseJobs" ? "uninstall" : role}, for each of \`kinds\`${role === "requeue" ? " that has `suspend`" : ""}`,
      rules,
    ]),
    ["observe, with `readLogs`", logs],
    ["home", home],
    ["hangs", logs],
    ["hangs, without Prometheus", podMetrics],
    ["hang-lease", hangLease],
    ["heartbeats", heartbeats],
    ["quarantine", quarantine],
    ["uninstall", releaseJobs],
    ["uninstall, with `quarantineNodes`", releaseNodes],
  ];
  const listed = ({ apiGroups: [group], resources, resourceNames }: Rule) =>
    resources.join(", ") + (group && ` (${group})`) + (resourceNames ? `, only \`${resourceNames}\`` : "");
  const rows = roles.flatMap(([role, rules]) =>
    Array.from(
      groupBy(rules, ({ verbs }) => verbs.join(", ")),
      ([verbs, alike]) => [role, verbs, alike.map(listed).join("; ")],
    ),
  );
  return markdownTable(["Role", "Verbs", "Resources"], rows);
}
