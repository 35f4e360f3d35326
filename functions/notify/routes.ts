import * as z from "zod";
import { firstIssue } from "../../events/envelope.ts";
import { isNodeEventType, NODE_EVENT_TYPES } from "../../events/outbound.ts";
import { publishedEventSchema } from "../../events/published.ts";
import { DURATION_FORMS, parseDuration } from "../../shared/runtime/duration.ts";
import { UserError } from "../../shared/runtime/errors.ts";

const SECRET_FORMS = "{env: NAME} or {secretsManager: ID}";
export const URL_FORM = "an http or https URL with no user name or password";

export function isDeliverableUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password } = new URL(text);
  return /^https?:$/.test(protocol) && !username && !password;
}

const secretRefSchema = z.union(
  [
    // The pattern also keeps a secret that was pasted in place of its name out of error messages.
    z.strictObject({ env: z.string().regex(/^(?!whsec_)[A-Za-z_]\w*$/, "expected the name of a variable") }),
    z.strictObject({ secretsManager: z.string().regex(/^(?!whsec_|https?:)\S+$/, "expected a secret's name or ARN") }),
  ],
  { error: `expected a reference to a secret, ${SECRET_FORMS}` },
);
export type SecretRef = z.infer<typeof secretRefSchema>;

/** Resolves to a secret's text, or rejects with a UserError. */
export type ReadSecret = (ref: SecretRef) => Promise<string>;

function duration(shortest: string, longest: string, fallback: string) {
  const [least = 0, most = 0] = [shortest, longest].map(parseDuration);
  const expected = `expected ${DURATION_FORMS}, from ${shortest} to ${longest}`;
  return z
    .string(expected)
    .meta({ title: "Duration" })
    .transform(parseDuration)
    .pipe(z.number(expected).min(least, expected).max(most, expected))
    .prefault(fallback);
}

const anyOf = <Item extends z.ZodType>(item: Item) => z.array(item).min(1, "leave it out to match all").optional();

export const matchSchema = z.strictObject({
  namespaces: anyOf(z.string().regex(/^[a-z0-9-]+\*?$/, "expected a namespace, or a prefix and *")).describe(
    "Names, or prefixes that end in *.",
  ),
  labels: z.record(z.string(), z.string()).optional().describe("Each must be among the event's labels."),
  types: anyOf(
    z.enum([...publishedEventSchema.options.map((option) => option.shape.type.value), ...NODE_EVENT_TYPES]),
  ).describe("Events about nodes are sent only if their type is listed."),
  causes: anyOf(z.string().regex(/^[A-Z][A-Za-z0-9]*$/, "expected a cause, such as ImageNotFound")),
});

const webhookSchema = z.strictObject({
  url: z.union([z.string().refine(isDeliverableUrl, `expected ${URL_FORM}`), secretRefSchema], {
    error: `expected a URL, ${SECRET_FORMS}`,
  }),
  signingKey: secretRefSchema,
  timeout: duration("100ms", "30s", "15s").describe("For each request."),
});

const slackSchema = z.strictObject({
  url: secretRefSchema.describe("The URL of an incoming webhook."),
  window: duration("0", "5m", "1m").describe("How long events are gathered before they are grouped and sent."),
  include: z
    .array(z.enum(["ownerFailures", "queueWaits"]))
    .default([])
    .describe("What is otherwise left out."),
});

const routeSchema = z
  .strictObject({
    name: z.string().regex(/^[a-z0-9][a-z0-9-]{0,39}$/, "expected up to 40 lower-case letters, digits and dashes"),
    match: matchSchema.default({}).describe("Every field that is given must match."),
    webhook: webhookSchema.optional(),
    slack: slackSchema.optional(),
  })
  .refine(({ match: { types, namespaces, labels } }) => !(types?.some(isNodeEventType) && (namespaces || labels)), {
    path: ["match"],
    error: "node events have no namespace and no labels, so give them a route of their own",
  })
  .transform(({ name, match, webhook, slack }, context) => {
    if (webhook && !slack) return { name, match, target: { kind: "webhook" as const, ...webhook } };
    if (slack && !webhook) return { name, match, target: { kind: "slack" as const, ...slack } };
    context.addIssue("expected either webhook or slack");
    return z.NEVER;
  });
export type Route = z.infer<typeof routeSchema>;

export const routesSchema = z.strictObject({
  version: z.literal(1),
  routes: z.array(routeSchema).superRefine((routes, context) => {
    const twice = routes.find(({ name }, index) => routes.findIndex((other) => other.name === name) < index);
    if (twice) context.addIssue(`two routes are named ${twice.name}`);
  }),
});
export type Routes = z.infer<typeof routesSchema>;

/** @param origin the file or variable that the document came from. */
export function parseRoutes(document: unknown, origin: string): Routes {
  const parsed = routesSchema.safeParse(document);
  if (parsed.success) return parsed.data;
  throw new UserError(`The routes in ${origin} are invalid (${firstIssue(parsed.error)})`, "See docs/tasks/notify.md.");
}
