import { lackingLogRights } from "../../hosts/process/preflight.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";
import type { Check } from "./checks.ts";
import { connectAs, type PermissionFlags } from "./permissions.ts";

/** Only ever warns: without the right to read logs, everything else still works. */
export async function checkLogs(flags: PermissionFlags, policy: Policy): Promise<Check> {
  const name = "Logs";
  if (flags.for === "exporter") return { name, result: "skipped", detail: "the exporter reads no crash logs" };
  const enforce = flags.enforceNamespaces ?? flags.enforce ?? false;
  const account = connectAs(flags);
  const lacking = await unlessForbidden(lackingLogRights(account, { policy, enforce }, flags.namespaces)).finally(() =>
    account.transport.close(),
  );
  if (lacking === FORBIDDEN) return { name, result: "skipped", detail: "you may not check the rights of this account" };
  if (!lacking)
    return { name, result: "skipped", detail: "while unstick only observes, it reads logs only with readLogs" };
  if (lacking.length === 0) return { name, result: "ok", detail: "the errors of crashed pods can be read and kept" };
  const detail = "the account may not read logs, so the error of a crashed pod is lost when the pod is deleted";
  return {
    name,
    result: "warning",
    detail,
    items: lacking,
    fix: "Grant this right in a role, as the Helm chart does.",
  };
}
