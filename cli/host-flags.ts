import { type Command, InvalidArgumentError, Option } from "commander";
import type { Shard } from "../exporter/watch/shard.ts";
import type { Address } from "../hosts/process/options.ts";
import { MINUTE } from "../shared/runtime/duration.ts";
import { countArgument, durationArgument, listArgument, policyOption, withCluster } from "./flags.ts";

export function withHost(command: Command): Command {
  return withCluster(command)
    .addOption(policyOption())
    .option("--cluster-name <name>", "the cluster's name in events", "kubernetes")
    .option("--metrics-address <host:port>", "serve /metrics, /livez and /readyz here", addressArgument)
    .addOption(
      new Option("--log-level <level>", "of the JSON log on standard error")
        .choices(["debug", "info", "warn", "error"])
        .default("info"),
    );
}

export function withWatching(command: Command): Command {
  return command
    .option("--namespaces <names>", "watch only these, with commas between them", listArgument)
    .option("--shard <index/count>", "take only this share of the namespaces, as in 0/4", shardArgument)
    .option("--metrics-by-namespace", "label the metrics of stuck jobs with their namespace")
    .addOption(
      new Option("--watch-silence <duration>", "reconnect a watch that is silent for this long")
        .argParser(durationArgument)
        .default(2 * MINUTE, "2m"),
    );
}

export function withActing(command: Command): Command {
  return command
    .option("--enforce", "replace pods, and requeue and fail jobs; without it, only observe")
    .addOption(
      new Option("--enforce-namespaces <names>", "enforce only in these, and observe elsewhere").argParser(
        listArgument,
      ),
    )
    .option("--quarantine-nodes", "taint suspect nodes for a while, so that no new pod lands there; needs --enforce")
    .option("--home-namespace <name>", "where the Lease with the pause and the action budget lives", "default")
    .option("--concurrency <batches>", "how many batches of ten jobs to check at once", countArgument, 10);
}

function shardArgument(value: string): Shard {
  const [, index, count] = (/^(\d+)\/(\d+)$/.exec(value) ?? []).map(Number);
  if (index === undefined || !count || index >= count)
    throw new InvalidArgumentError("Give index/count, such as 0/4 to 3/4.");
  return { index, count };
}

function addressArgument(value: string): Address {
  const [, ipv6, name, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d+)$/i.exec(value) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError("Give host:port, as in 127.0.0.1:9090, or :9090 for every interface.");
  return { host: ipv6 ?? (name || undefined), port: Number(port) };
}
