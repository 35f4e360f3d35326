import { type Command, Option } from "commander";
import { DAY, HOUR } from "../../shared/runtime/duration.ts";
import { durationArgument, examples, listArgument, outputOption, withScope } from "../flags.ts";

export function addReport(program: Command): void {
  withScope(program.command("report"))
    .summary("sum up past incidents, and what enforce mode would have done")
    .description(
      "Sum up the GPU-hours lost and given back, by cause, namespace, label and node. Name the jobs that enforce mode would have harmed, and the grace that would have spared them.",
    )
    .addOption(
      new Option("--since <duration>", "count the incidents that were open within this time")
        .argParser(durationArgument)
        .default(14 * DAY, "14d"),
    )
    .addOption(
      new Option("--assume-stuck <duration>", "for the hours given back: how much longer a job would have stayed stuck")
        .argParser(durationArgument)
        .default(HOUR, "1h"),
    )
    .option(
      "--by <labels>",
      "group by these published labels, with commas between them; by default, by all",
      listArgument,
    )
    .option("--html <file>", "also write the report as one page")
    .addOption(outputOption("json", "yaml", "csv"))
    .addHelpText(
      "after",
      examples(
        "unstick report -A --since 14d",
        "unstick report -A --by team --html stuck.html",
        "unstick report -A -o csv > incidents.csv",
      ),
    )
    .action(async (flags) => (await import("../report/report.ts")).report(flags));
}
