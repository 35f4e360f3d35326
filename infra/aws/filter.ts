import { SubscriptionFilter } from "aws-cdk-lib/aws-sns";
import * as z from "zod";
import { firstIssue } from "../../events/envelope.ts";
import { jobFailedSchema, type PublishedEvent } from "../../events/published.ts";
import { matchSchema } from "../../functions/notify/routes.ts";
import { UserError } from "../../shared/runtime/errors.ts";

/** Every field that is given must match, by any of its items. */
export interface EventFilter {
  types?: PublishedEvent["type"][];
  /** Names, or prefixes that end in `*`. */
  namespaces?: string[];
  kinds?: string[];
  causes?: string[];
  /** Only `job.failed` events have it, so no others match. */
  failedBy?: "unstick" | "owner";
}

const filterSchema = matchSchema.omit({ labels: true }).extend({
  kinds: z.array(z.string().min(1)).min(1, "leave it out to match all").optional(),
  failedBy: jobFailedSchema.shape.data.shape.failedBy.optional(),
});

/** SNS refuses a policy whose lists' lengths multiply to more than this. */
const MAX_COMBINATIONS = 150;

/** A route may also list the types of node events. */
type AnyFilter = Omit<EventFilter, "types"> & { types?: string[] };

export function fitsSns({ types, namespaces, kinds, causes }: AnyFilter): boolean {
  const lists = [types, namespaces, kinds, causes];
  return lists.reduce((product, list) => product * (list?.length ?? 1), 1) <= MAX_COMBINATIONS;
}

/** Over the attributes that hosts/aws/sns.ts sets. Undefined if everything matches. */
export function filterPolicyOf(filter: AnyFilter): Record<string, SubscriptionFilter> | undefined {
  const { error } = filterSchema.safeParse(filter);
  if (error) throw new UserError(`The filter is not valid (${firstIssue(error)})`, "See docs/reference/settings.md.");
  if (!fitsSns(filter)) {
    const remedy = "Shorten its lists, or use a prefix for the namespaces.";
    throw new UserError(`The filter has more than the ${MAX_COMBINATIONS} combinations that SNS allows`, remedy);
  }
  const { types, namespaces, kinds, causes, failedBy } = filter;
  const conditions = {
    type: types,
    namespace: namespaces?.map((name) => (name.endsWith("*") ? { prefix: name.slice(0, -1) } : name)),
    kind: kinds,
    cause: causes,
    failedBy: failedBy && [failedBy],
  };
  const entries = Object.entries(conditions).flatMap(([attribute, anyOf]) =>
    anyOf ? [[attribute, new SubscriptionFilter(anyOf)] as const] : [],
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
