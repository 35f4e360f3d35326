// client-node's own runner gives a plugin no KUBERNETES_EXEC_INFO and no terminal, and hides its prompts.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import * as z from "zod";

/** A kubeconfig user's `exec`. */
export const pluginSchema = z.object({
  apiVersion: z.string().nullish(),
  command: z.string().default(""),
  args: z.array(z.coerce.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string() })).nullish(),
  installHint: z.string().nullish(),
  interactiveMode: z.string().nullish(),
  provideClusterInfo: z.boolean().nullish(),
});
type Plugin = z.infer<typeof pluginSchema>;

const statusSchema = z
  .object({
    token: z.string(),
    clientCertificateData: z.string(),
    clientKeyData: z.string(),
    expirationTimestamp: z.string().nullable(),
  })
  .partial()
  .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData));
type Status = z.infer<typeof statusSchema>;

/** Runs the plugin once for all callers, and again when its answer has expired. `cluster` is what it may be told. */
export function credentialPlugin(plugin: Plugin): (cluster: object) => Promise<Status> {
  let answer: Promise<Status> | undefined;
  let expiresAt = Number.POSITIVE_INFINITY;
  return (cluster) => {
    if (answer && Date.now() < expiresAt) return answer;
    expiresAt = Number.POSITIVE_INFINITY;
    answer = run(plugin, cluster);
    answer.then(
      ({ expirationTimestamp }) => (expiresAt = Date.parse(expirationTimestamp ?? "") || expiresAt),
      () => (expiresAt = 0),
    );
    return answer;
  };
}

async function run(plugin: Plugin, cluster: object): Promise<Status> {
  const { apiVersion, command, args, installHint, interactiveMode, provideClusterInfo } = plugin;
  if (!command) throw new Error("the user's exec names no command");
  const interactive = interactiveMode !== "Never" && isatty(0);
  if (interactiveMode === "Always" && !interactive) throw new Error(`${command} needs a terminal`);
  const info = { apiVersion, kind: "ExecCredential", spec: { interactive, ...(provideClusterInfo && { cluster }) } };
  const own = Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value]));
  const child = spawn(command, args ?? [], {
    env: { ...process.env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
  });
  const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error) => {
    throw error.code === "ENOENT" ? new Error(`${command} is not installed. ${installHint ?? ""}`.trim()) : error;
  });
  if (code !== 0) throw new Error(`${command} ended with ${signal ?? `exit code ${code}`}`);
  try {
    return statusSchema.parse(JSON.parse(output).status);
  } catch {
    // A parser's message would quote the output, which may hold a secret.
    throw new Error(`${command} printed no ExecCredential with a token or a certificate`);
  }
}
