import { type Command, InvalidArgumentError } from "commander";
import { examples, outputOption, policyOption, withScope } from "../flags.ts";

export function addScan(program: Command): void {
  withScope(program.command("scan"))
    .summary("list the jobs that are stuck now; read-only, with nothing installed")
    .description(
      "List the jobs that are stuck now, and what enforce mode would do. It only reads, and needs nothing installed.\n\n" +
        "Exits with 0 if none is stuck, 2 if some are, and 1 on an error.",
    )
    .option(
      "-f, --filename <files...>",
      "read saved objects, a cluster-info dump, or a bundle (folder or tar.gz) instead; - is standard input",
    )
    .option("--at <time>", 'when the dump was taken: "now", or as in 2026-06-01T08:00:00Z', timeArgument)
    .addOption(policyOption())
    .addOption(outputOption("wide", "json", "yaml"))
    .addHelpText(
      "after",
      examples(
        "unstick scan -A",
        "unstick scan -n research -o json",
        "unstick scan -f support-bundle.tar.gz",
        "kubectl get jobs,pods,events,nodes -A -o yaml | unstick scan -f - --at now",
      ),
    )
    .action(async (flags) => (await import("../scan/scan.ts")).scan(flags));
}

/** A time without a zone could be the cluster's or the user's. */
function timeArgument(value: string): number {
  if (value === "now") return Date.now();
  const time = /^\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)$/.test(value) && Date.parse(value);
  if (!time) throw new InvalidArgumentError('Give "now", or a time with its zone, as in 2026-06-01T08:00:00Z.');
  return time;
}
