import type { Command } from "commander";
import { examples, namespaceArgument, namespaceOption, outputOption, withCluster } from "../flags.ts";

export function addExplain(program: Command): void {
  withCluster(program.command("explain").addOption(namespaceOption()))
    .summary("explain what happened to one job, even after it is deleted")
    .description(
      "Show what is or was wrong with one job, what unstick did and why, and how to fix it. For a job that has no pod yet, show what it waits for and check what its pods will need.",
    )
    .usage("[options] KIND/NAME | -f FILE")
    .argument("[job]", "a job, pod or CronJob as KIND/NAME or KIND NAME, a bare NAME, or ji/NAME for an incident")
    .argument("[name]")
    .option("-f, --filename <file>", "check a manifest's jobs before you submit them; - is standard input")
    .option("--policy <file>", "the policy to apply to a job that has no incident")
    .option("--home-namespace <name>", "unstick's own namespace, if you may not search them all", namespaceArgument)
    .addOption(outputOption("json", "yaml"))
    .addHelpText(
      "after",
      examples(
        "unstick explain job/train -n research",
        "unstick explain pytorchjob llama -o json",
        "unstick explain pod/train-x7k2p",
        "unstick explain cronjob/nightly",
        "unstick explain -f job.yaml",
      ),
    )
    .action(async (job, name, flags, command) => {
      if ((job === undefined) === (flags.filename === undefined))
        command.error(job ? "error: give a job or -f, not both" : "error: missing required argument 'job'");
      if (job === undefined) await (await import("../explain/explain-file.ts")).explainFile(flags.filename, flags);
      else await (await import("../explain/explain.ts")).explain(job, name, flags);
    });
}
