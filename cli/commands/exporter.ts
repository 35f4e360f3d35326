import type { Command } from "commander";
import { examples } from "../flags.ts";
import { withHost, withWatching } from "../host-flags.ts";

export function addExporter(program: Command): void {
  withWatching(withHost(program.command("exporter").requiredOption("--queue-url <url>", "the SQS queue to send to")))
    .option("--home-namespace <name>", "the function's home namespace, where a Lease confirms hangs", "default")
    .description("watch a cluster and send the jobs that need a check to an SQS queue")
    .addHelpText("after", examples('unstick exporter --queue-url "$QUEUE_URL" --cluster-name training'))
    .action(async (flags) => (await import("../../hosts/process/exporter.ts")).exportToSqs(flags));
}
