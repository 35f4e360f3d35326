import type { Command } from "commander";
import { examples, namespaceOption, withCluster } from "../flags.ts";

export function addPauseAndResume(program: Command): void {
  const commands = [
    ["pause", "stop acting on jobs and nodes, and keep reporting"],
    ["resume", "act again after a pause, once each problem is confirmed again"],
  ] as const;
  for (const [name, description] of commands) {
    const home = namespaceOption("only the installation whose Lease is in this namespace; by default, every one");
    withCluster(program.command(name).addOption(home))
      .description(description)
      .addHelpText("after", examples(`unstick ${name}`, `unstick ${name} -n unstick --context training`))
      .action(async (flags) => (await import("../control/pause.ts")).pauseOrResume(name, flags));
  }
}
