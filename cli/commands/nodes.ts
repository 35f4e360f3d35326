import type { Command } from "commander";
import { examples, outputOption, withCluster } from "../flags.ts";

export function addNodes(program: Command): void {
  const release = ["unstick nodes release gpu-17", "unstick nodes release"];
  const nodes = withCluster(program.command("nodes"))
    .summary("list the suspect nodes, or release them")
    .description("List the suspect nodes, with the evidence against each and whether it is tainted.")
    .option("--all", "also list the nodes that were cleared")
    .addOption(outputOption("json", "yaml"))
    .addHelpText("after", examples("unstick nodes", "unstick nodes --all -o json", ...release))
    .action(async (flags) => (await import("../nodes/nodes.ts")).listNodes(flags));
  withCluster(nodes.command("release"))
    .description("remove unstick's taint from nodes, and mark them as cleared")
    .argument("[names...]", "without a name, every node")
    .addHelpText("after", examples(...release))
    .action(async (names, _flags, command) =>
      (await import("../nodes/release.ts")).release(names, command.optsWithGlobals()),
    );
}
