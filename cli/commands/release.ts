import { type Command, Option } from "commander";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { durationArgument, examples, listArgument, namespaceArgument, namespaceOption, withCluster } from "../flags.ts";

export function addRelease(program: Command): void {
  withCluster(program.command("release"))
    .summary("resume requeued jobs now")
    .description("Resume a job that unstick has requeued, or all of them. It works with unstick stopped or removed.")
    .usage("[options] [KIND/NAME]")
    .argument("[job]", "a job as KIND/NAME or KIND NAME, or a bare NAME; without one, every requeued job")
    .argument("[name]")
    .addOption(namespaceOption("the namespace; by default the context's for one job, and otherwise every one"))
    .addOption(new Option("-A, --all-namespaces", "every namespace").conflicts(["namespace", "namespaces"]))
    .addOption(new Option("--namespaces <names>", "these, with commas").argParser(listArgument).conflicts("namespace"))
    .option("--policy <file>", "the installation's policy, if it declares kinds")
    .addOption(
      new Option("--timeout <duration>", "how long to wait for a job's old pods to go")
        .argParser(durationArgument)
        .default(2 * MINUTE, "2m"),
    )
    .option(
      "--pause-in <home>",
      "pause the installation in this namespace until 2 minutes afterwards, so that it requeues nothing again",
      namespaceArgument,
    )
    .addHelpText("after", examples("unstick release job/train -n research", "unstick release"))
    .action(async (job, name, flags) => (await import("../release/release.ts")).release(job, name, flags));
}
