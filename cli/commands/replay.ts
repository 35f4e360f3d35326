import { type Command, InvalidArgumentError, Option } from "commander";
import { examples, policyOption } from "../flags.ts";

/** If the user forgets the page's name, the next argument is a recording, which must not be overwritten. */
function pageArgument(path: string): string {
  if (!/\.html?$/i.test(path)) throw new InvalidArgumentError("Give a name that ends in .html.");
  return path;
}

export function addReplay(program: Command): void {
  program
    .command("replay")
    .description("show what enforce mode would do with a recording, with no cluster")
    .argument("<files...>", "recordings or kubectl watches, plain or gzipped; a folder of them; - for standard input")
    .option("--json", "print the published CloudEvents, one a line")
    .addOption(policyOption())
    .addOption(
      new Option("--compare <file>", "show the verdicts that this other policy would change").conflicts("json"),
    )
    .option("--quarantine-nodes", "taint suspect nodes, as run and worker do with this flag")
    .option("--html <file>", "also write a page with a timeline for each stuck job", pageArgument)
    .addHelpText(
      "after",
      examples(
        "unstick replay incident.jsonl.gz --html incident.html",
        "unstick replay week.jsonl.gz --policy current.yaml --compare proposed.yaml",
        "unstick replay jobs.json pods.json events.json --json",
      ),
    )
    .action(async (files, flags) => (await import("../replay/replay-files.ts")).replayFiles(files, flags));
}
