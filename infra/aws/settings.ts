import { Token } from "aws-cdk-lib";
import * as z from "zod";
import { routesSchema } from "../../functions/notify/routes.ts";
import { policySchema } from "../../shared/policy/schema.ts";

/** Text of this form, or a reference to another resource, which only CloudFormation can resolve. */
const deployTime = (form: RegExp, expected: string) =>
  z.string().refine((text) => Token.isUnresolved(text) || form.test(text), `expected ${expected}`);

const namespace = z
  .string()
  .refine(
    (name) => !name.includes("*"),
    'a pattern goes in the policy: see "Enforcing by pattern" in docs/tasks/enforce.md',
  )
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "expected the name of a namespace");

/** The settings that are plain data, and so the same in the construct's props and in the app's file. */
export const settingsSchema = z
  .strictObject({
    clusterName: deployTime(/^[A-Za-z0-9][\w.-]{0,99}$/, "up to 100 letters, digits, dots, dashes and underscores"),
    host: z.enum(["lambda", "worker"]).default("lambda"),
    eks: z
      .strictObject({
        endpoint: deployTime(/^https:\/\/\S+$/, "an https URL"),
        // How "-----BEGIN" starts in base64.
        certificateAuthority: deployTime(/^LS0tLS1CRUdJT[A-Za-z0-9+/]+=*$/, "a PEM certificate in base64").optional(),
      })
      .optional(),
    connectionSecret: deployTime(/^[\w/+=.@:-]+$/, "a secret's name or ARN").optional(),
    oidcProviderArn: deployTime(/^arn:[\w-]+:iam::\d{12}:oidc-provider\/\S+$/, "an OIDC provider's ARN").optional(),
    namespace: namespace.default("unstick"),
    mode: z.enum(["observe", "enforce"]).default("observe"),
    enforceNamespaces: z.array(namespace).default([]),
    quarantineNodes: z.boolean().optional(),
    policy: policySchema.optional(),
    routes: routesSchema.shape.routes.default([]),
    // The range that an event source mapping takes.
    maxConcurrency: z.int().min(2).max(1000).default(4),
    logRetentionDays: z.literal([1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731]).default(30),
  })
  .superRefine(({ host, eks, connectionSecret, oidcProviderArn, mode, enforceNamespaces }, context) => {
    const refuse = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });
    if (host === "lambda" && !eks === !connectionSecret) {
      refuse("eks", "give either eks or connectionSecret, so that the function can reach the API server");
    }
    if (host === "worker" && (eks || connectionSecret)) {
      refuse(eks ? "eks" : "connectionSecret", "leave it out: the worker uses its own ServiceAccount");
    }
    if (connectionSecret && !oidcProviderArn) {
      refuse("oidcProviderArn", "give it with connectionSecret: outside EKS the exporter gets its role by IRSA");
    }
    if (mode === "observe" && enforceNamespaces.length > 0) {
      refuse("enforceNamespaces", "set mode to enforce, or leave the list out");
    }
  });

export type Settings = z.output<typeof settingsSchema>;
