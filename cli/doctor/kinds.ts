import type { Kind } from "../../shared/kinds/job.ts";
import { KINDS } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { kindWords } from "../job-names.ts";
import { readDefinitions } from "../kinds/definition.ts";
import { mismatchesOf } from "../kinds/mismatches.ts";
import { describeOnlyReported, findOnlyReported, policyLines, TO_ACT } from "../kinds/only-reported.ts";
import type { Check } from "./checks.ts";
import type { Scan } from "./scans.ts";

export async function checkKinds(cluster: ApiCluster, kinds: Kind[], policy: Policy): Promise<Check> {
  const name = "Kinds";
  const mismatches = await Promise.all(
    policy.kinds.map(async (declaration) =>
      mismatchesOf(declaration, await readDefinitions(cluster, declaration.apiVersion)).map(
        (mismatch) => `${declaration.kind}: ${mismatch}`,
      ),
    ),
  );
  const items = mismatches.flat();
  if (items.length > 0) {
    const fix = "Correct kinds in the policy. `kubectl explain KIND.status` shows what the CRD has.";
    return { name, result: "failed", detail: "a kind that the policy declares does not fit its CRD", items, fix };
  }
  const found = kindWords(kinds);
  const absent = kindWords(KINDS).filter((word) => !found.includes(word));
  const rest = absent.length > 0 ? ` (not installed: ${absent.join(", ")})` : "";
  return { name, result: "ok", detail: found.join(", ") + rest };
}

export async function checkCoverage(cluster: ApiCluster, scans: Scan[], policy: Policy): Promise<Check> {
  const name = "Coverage";
  if (scans.length === 0) return { name, result: "skipped", detail: "you may not list pods" };
  const onlyReported = await findOnlyReported(
    scans.flatMap(({ assessments }) => assessments),
    policy,
    cluster,
  );
  if (onlyReported.length === 0)
    return { name, result: "ok", detail: "every active job is of a kind that unstick knows; services are left out" };
  const draft = policyLines(onlyReported, policy);
  const detail = `reported when stuck, but never acted on: ${describeOnlyReported(onlyReported)}`;
  return { name, result: "warning", detail, ...(draft.length > 0 && { fix: TO_ACT, policy: draft.join("\n") }) };
}
