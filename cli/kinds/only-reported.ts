import { type Declaration, declarationSchema } from "../../shared/kinds/declaration.ts";
import { barePod, isPod } from "../../shared/kinds/inferred.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import type { Assessment } from "../../simulator/scan/assess.ts";
import { counted } from "../output/text.ts";
import { safeYaml } from "../output/yaml.ts";
import { readDefinitions } from "./definition.ts";
import { draftDeclaration } from "./draft.ts";

/** Anybody can name any kind in an owner reference. */
const MAX_KINDS = 20;

/** A kind of job that the policy does not let unstick end. */
export interface OnlyReported {
  apiVersion: string;
  kind: string;
  jobs: number;
  /** Absent for a bare pod, and for an owner that is no custom resource. */
  declaration?: Declaration | undefined;
}

/** The kinds with active jobs, most common first. Without a cluster, their declarations are guesses. */
export function findOnlyReported(all: Assessment[], policy: Policy, cluster?: ApiCluster): Promise<OnlyReported[]> {
  const endsPods = policy.allowSpecEdits.includes(barePod.resource.kind);
  const jobs = all
    .filter(({ job, state, optedOut }) => state.is === "active" && !optedOut && !kindOf(job, policy))
    .map(({ job }) => job)
    .filter((job) => !(endsPods && isPod(job)));
  const groups = [...groupBy(jobs, ({ apiVersion, kind }) => `${apiVersion}/${kind}`).values()];
  const kinds = groups
    .flatMap((group) => (group[0] ? { apiVersion: group[0].apiVersion, kind: group[0].kind, jobs: group.length } : []))
    .sort((a, b) => b.jobs - a.jobs);
  return Promise.all(
    kinds.slice(0, MAX_KINDS).map(async (found) => {
      if (!declarationSchema.safeParse(draftDeclaration(found, undefined)).success) return found;
      const served = cluster ? await readDefinitions(cluster, found.apiVersion) : [];
      const definition = served.find(({ kind }) => kind === found.kind);
      return { ...found, declaration: draftDeclaration(found, definition) };
    }),
  );
}

export const describeOnlyReported = (kinds: OnlyReported[]) =>
  kinds
    .map(({ apiVersion, kind, jobs }) =>
      isPod({ apiVersion, kind })
        ? counted(jobs, "bare pod")
        : `${counted(jobs, "job")} of kind ${kind} (${apiVersion})`,
    )
    .join(", ");

export const TO_ACT =
  "Declare a kind only if it is meant to end, since one stuck pod then fails the whole object and all its pods are deleted. " +
  "To let unstick act, start from this policy, and check it against what the operator writes:";

/** The lines of a policy that would let unstick act on them. None if no policy could. */
export function policyLines(onlyReported: OnlyReported[], { allowSpecEdits }: Policy): string[] {
  const kinds = onlyReported.flatMap(({ declaration }) => declaration ?? []);
  const hasPods = onlyReported.some(isPod);
  if (!hasPods && kinds.length === 0) return [];
  const policy = {
    allowSpecEdits: hasPods ? [...allowSpecEdits, barePod.resource.kind] : undefined,
    kinds: kinds.length > 0 ? kinds : undefined,
  };
  return safeYaml(policy, /^(allowSpecEdits|succeeded|failed)$/)
    .trimEnd()
    .split("\n");
}
