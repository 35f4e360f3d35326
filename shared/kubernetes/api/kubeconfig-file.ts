import { readFileSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
// The package's index also loads a generated client for every API, which triples the memory that this takes.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { Cluster, User } from "@kubernetes/client-node/dist/config_types.js";
import { parseDocument } from "yaml";
import * as z from "zod";
import { firstIssue } from "../../../events/envelope.ts";
import { InputError } from "../../files/input-error.ts";
import { encodingOf } from "../../files/text.ts";
import { refuseStrayLine } from "../../files/yaml-mistakes.ts";
import { messageOf, UserError } from "../../runtime/errors.ts";
import { credentialPlugin, pluginSchema } from "./credential-plugin.ts";
import { oidcProvider, type Tokens } from "./oidc.ts";

const userSchema = z.object({
  tokenFile: z.string().nullish(),
  exec: pluginSchema.nullish(),
  "as-uid": z.coerce.string().nullish(),
  "as-groups": z.array(z.string()).nullish(),
  "as-user-extra": z.record(z.string(), z.array(z.string())).nullish(),
});
const extensions = z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish();

/** What kubectl reads and client-node ignores. */
const restSchema = z.object({
  users: z.array(z.object({ name: z.unknown(), user: userSchema.nullish() })).nullish(),
  clusters: z.array(z.object({ name: z.unknown(), cluster: z.object({ extensions }).nullish() })).nullish(),
});

export interface KubeconfigFile extends Pick<KubeConfig, "contexts" | "currentContext"> {
  clusters: (Cluster & { pluginConfig?: unknown })[];
  users: (User & { impersonation?: Record<string, string[]>; plugin?: ReturnType<typeof credentialPlugin> })[];
}

export function readKubeconfig(file: string): KubeconfigFile {
  try {
    const config = new KubeConfig();
    const content: unknown = readYaml(file).toJS() ?? {};
    const rest = restSchema.parse(content);
    // As in kubectl, an incomplete entry is an error only if it is used.
    config.loadFromString(JSON.stringify(content), { onInvalidEntry: "filter" });
    config.makePathsAbsolute(dirname(file));
    const users = config.users.map((user) =>
      completed(user, rest.users?.find(({ name }) => name === user.name)?.user ?? {}, file),
    );
    const clusters = config.clusters.map((cluster) => {
      const written = rest.clusters?.find(({ name }) => name === cluster.name)?.cluster?.extensions;
      const pluginConfig = written?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension;
      return { ...cluster, pluginConfig };
    });
    return { clusters, users, contexts: config.contexts, currentContext: config.currentContext };
  } catch (cause) {
    if (cause instanceof InputError) throw cause.in(file);
    // Only the first line: the rest quotes the file, which holds credentials.
    const [problem] = (cause instanceof z.ZodError ? firstIssue(cause) : messageOf(cause)).split(/:?\n/);
    throw new UserError(`Cannot read the kubeconfig ${file}: ${problem}`, "Check it with `kubectl config view`.");
  }
}

function readYaml(file: string) {
  const bytes = readFileSync(file);
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes).replace(/\r\n?/g, "\n");
  for (const [index, line] of text.split("\n").entries()) refuseStrayLine(line, index + 1);
  const document = parseDocument(text, { merge: true, uniqueKeys: false, logLevel: "error" });
  if (document.errors[0]) throw document.errors[0];
  return document;
}

/** An issuer may accept each refresh token only once, so kubectl would be locked out unless the new one is saved. */
function saveTokens(file: string, userName: string, tokens: Tokens): void {
  const document = readYaml(file);
  const index = restSchema.parse(document.toJS()).users?.findIndex(({ name }) => name === userName) ?? -1;
  if (index < 0) return;
  for (const [key, token] of Object.entries(tokens))
    document.setIn(["users", index, "user", "auth-provider", "config", key], token);
  writeFileSync(file, document.toString({ lineWidth: 0 }));
}

function completed(user: User, written: z.infer<typeof userSchema>, file: string): KubeconfigFile["users"][number] {
  const { tokenFile, exec, "as-uid": uid, "as-groups": groups, "as-user-extra": extra } = written;
  const folder = dirname(file);
  const impersonation: Record<string, string[]> = {};
  if (uid) impersonation["Impersonate-Uid"] = [uid];
  if (groups?.length) impersonation["Impersonate-Group"] = groups;
  for (const [key, values] of Object.entries(extra ?? {})) {
    impersonation[`Impersonate-Extra-${encodeURIComponent(key)}`] = values;
  }
  const common = { ...user, exec: undefined, impersonation };
  if (tokenFile) {
    // client-node has a provider that follows such a file as it rotates.
    const authProvider = { name: "tokenFile", config: { tokenFile: resolve(folder, tokenFile) } };
    return { ...common, token: undefined, authProvider };
  }
  if (user.authProvider?.name === "oidc" && !user.token) {
    const plugin = oidcProvider({ ...user.authProvider.config }, (tokens) => saveTokens(file, user.name, tokens));
    return { ...common, authProvider: undefined, plugin };
  }
  // As in kubectl, credentials that are written out win over a plugin, and its path is relative to the file.
  if (!exec || user.token || user.username || user.certData || user.certFile) return common;
  const command = /[/\\]/.test(exec.command) ? resolve(folder, exec.command) : exec.command;
  return { ...common, plugin: credentialPlugin({ ...exec, command }) };
}
