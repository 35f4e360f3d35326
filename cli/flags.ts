import { type Command, InvalidArgumentError, Option } from "commander";
import type { KubeconfigChoice } from "../shared/kubernetes/api/kubeconfig.ts";
import { DURATION_FORMS, parseDuration } from "../shared/runtime/duration.ts";

export function durationArgument(value: string): number {
  const ms = parseDuration(value);
  if (!ms) throw new InvalidArgumentError(`Give ${DURATION_FORMS}.`);
  return ms;
}

export function listArgument(value: string): string[] {
  const names = value.split(",").map((name) => name.trim());
  if (names.includes("")) throw new InvalidArgumentError("Give names with commas between them.");
  return names;
}

export function countArgument(value: string): number {
  if (!/^[1-9]\d{0,3}$/.test(value)) throw new InvalidArgumentError("Give a whole number from 1 to 9999.");
  return Number(value);
}

export function withCluster(command: Command): Command {
  return command
    .option("--kubeconfig <file>", "the kubeconfig to use, instead of KUBECONFIG or ~/.kube/config")
    .option("--context <name>", "the kubeconfig's context to use");
}

export interface ScopeFlags extends KubeconfigChoice {
  namespace?: string;
  allNamespaces?: boolean;
}

export function namespaceArgument(value: string): string {
  // kubectl takes -n=team, and an unset shell variable must not widen the scope to the whole cluster.
  const name = value.replace(/^=/, "");
  if (!/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)) throw new InvalidArgumentError("Give one namespace.");
  return name;
}

export const namespaceOption = (description = "the namespace; by default, the context's") =>
  new Option("-n, --namespace <name>", description).argParser(namespaceArgument);

/** kubectl takes these flags before the command as well as after it. */
export function commandFirst(args: string[]): string[] {
  let at = 0;
  for (;;) {
    const arg = args[at] ?? "";
    if (/^(-n|--(namespace|context|kubeconfig))$/.test(arg)) at += 2;
    else if (/^(-A$|--all-namespaces$|-n.|--(namespace|context|kubeconfig)=)/.test(arg)) at += 1;
    else return [...args.slice(at, at + 1), ...args.slice(0, at), ...args.slice(at + 1)];
  }
}

export const withScope = (command: Command): Command =>
  withCluster(command.addOption(namespaceOption()).option("-A, --all-namespaces", "every namespace"));

export function outputOption(...formats: string[]): Option {
  return new Option("-o, --output <format>", "the format").choices(formats).argParser((value) => {
    const format = value.replace(/^=/, "");
    if (!formats.includes(format)) throw new InvalidArgumentError(`Give one of: ${formats.join(", ")}.`);
    return format;
  });
}

/** The command ran, and found something wrong. 1 is for a command that could not run. */
export const EXIT_FOUND = 2;

export const policyOption = () => new Option("--policy <file>", "a policy file; without one, the defaults apply");

export const examples = (...lines: string[]) => `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
