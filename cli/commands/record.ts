import { type Command, Option } from "commander";
import { durationArgument, examples, withCluster } from "../flags.ts";

export function addRecord(program: Command): void {
  withCluster(program.command("record"))
    .description("write a redacted recording of jobs, their pods and Events, and nodes, for replay or a bug report")
    .argument("<file>", "a new file, gzipped if its name ends in .gz, or - for standard output")
    .option("-n, --namespace <name>", "the namespace to record, instead of the context's")
    .addOption(new Option("-A, --all-namespaces", "record every namespace").conflicts("namespace"))
    .option("--duration <duration>", "stop after this long, instead of on Ctrl-C", durationArgument)
    .option(
      "--policy <file>",
      "also keep the kinds and job labels that this policy names, and, if it sets hangs, the jobs' metrics",
    )
    .addHelpText(
      "after",
      examples("unstick record -n research --duration 10m incident.jsonl.gz", "unstick record -A week.jsonl.gz"),
    )
    .action(async (file, flags) => (await import("../../hosts/process/record.ts")).record(file, flags));
}
