import type { JobRef } from "../../events/envelope.ts";
import type { Finding } from "../classifier/finding.ts";
import { groupOf } from "../kubernetes/objects/resource.ts";
import { HOLD } from "../policy/annotations.ts";
import { shellWord } from "../runtime/shell.ts";

/** The command that holds jobs of one namespace. */
export function holdCommand(namespace: string, jobs: JobRef[]): string {
  const names = jobs.map(({ apiVersion, kind, name }) =>
    shellWord(`${[kind.toLowerCase(), groupOf(apiVersion)].filter(Boolean).join(".")}/${name}`),
  );
  return `kubectl annotate --overwrite -n ${shellWord(namespace)} ${names.join(" ")} ${HOLD}=2h`;
}

/** The command that shows why a crashing job's culprit died. */
export function logsCommand(namespace: string, { class: causeClass, pods: [culprit] }: Finding): string | undefined {
  if (causeClass !== "crashing" || !culprit?.container) return undefined;
  const { name, container, restarts } = culprit;
  const words = ["-n", namespace, name, "-c", container, ...(restarts ? ["--previous"] : [])];
  return `kubectl logs ${words.map(shellWord).join(" ")}`;
}

/** The command that resumes a requeued job now. */
export const releaseCommand = ({ apiVersion, kind, name, namespace }: JobRef) =>
  `unstick release -n ${shellWord(namespace)} ${shellWord(`${[kind.toLowerCase(), groupOf(apiVersion)].filter(Boolean).join(".")}/${name}`)}`;
