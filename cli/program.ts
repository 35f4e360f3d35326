import { Command } from "commander";
import manifest from "../package.json" with { type: "json" };
import { addCrd } from "./commands/crd.ts";
import { addDoctor } from "./commands/doctor.ts";
import { addExplain } from "./commands/explain.ts";
import { addExporter } from "./commands/exporter.ts";
import { addNodes } from "./commands/nodes.ts";
import { addPauseAndResume } from "./commands/pause.ts";
import { addPolicy } from "./commands/policy.ts";
import { addRecord } from "./commands/record.ts";
import { addRedeliver } from "./commands/redeliver.ts";
import { addRelease } from "./commands/release.ts";
import { addReplay } from "./commands/replay.ts";
import { addReport } from "./commands/report.ts";
import { addRun } from "./commands/run.ts";
import { addScan } from "./commands/scan.ts";
import { addWorker } from "./commands/worker.ts";
import { examples } from "./flags.ts";
import { INVOCATION } from "./output/invocation.ts";

const GROUPS = {
  "Look:": [addScan, addExplain, addReport, addNodes],
  "Try out:": [addRecord, addReplay, addPolicy],
  "Operate:": [addCrd, addRun, addExporter, addWorker, addDoctor, addPauseAndResume, addRelease, addRedeliver],
};

/** A command's file declares its flags, and imports what does the work only when it runs. That keeps --help quick. */
export function createProgram(): Command {
  const program = new Command(INVOCATION)
    .description("Finds stuck Kubernetes jobs, names the cause, frees their GPUs, and runs them again where it can.")
    .version(manifest.version)
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error: /, "unstick: ")) })
    .addHelpText("after", examples("unstick scan -A", "unstick explain job/train -n research", "unstick scan --help"));
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of commands) add(program);
  }
  return program.helpCommand("help [command]", "show a command's flags and examples");
}
