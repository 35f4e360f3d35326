import { setMaxListeners } from "node:events";
import { setFlagsFromString } from "node:v8";
import { loadPolicy } from "../../shared/files/policy-file.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { connectByKubeconfig } from "../../shared/kubernetes/api/kubeconfig.ts";
import type { Installation } from "../../shared/policy/effective.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { jsonLog } from "../../shared/runtime/json-log.ts";
import type { Log } from "../../shared/runtime/log.ts";
import type { Monitor } from "./monitor.ts";
import type { ActingOptions, HostOptions, WatchingOptions } from "./options.ts";

export interface Started {
  cluster: ApiCluster;
  policy: Policy;
  log: Log;
  /** Only with --metrics-address. */
  monitor: Monitor | undefined;
}

/** What every long-running command begins with. */
export async function start(options: HostOptions): Promise<Started> {
  const policy = await loadPolicy(options.policy);
  const log = jsonLog("stderr", options.logLevel);
  const cluster = new ApiCluster(connectByKubeconfig(options));
  const monitor =
    options.metricsAddress && (await (await import("./monitor.ts")).openMonitor(options.metricsAddress, log));
  return { cluster, policy, log, monitor };
}

/** For a process that remembers every pod of the cluster. It trades CPU for memory. */
export function keepHeapSmall(): void {
  // Left to itself on a large machine, V8 lets the heap grow to four times what is in use, and seldom compacts it.
  setFlagsFromString("--optimize-for-size");
  // That also shrinks the young generation at each full collection. Growing it back in one step saves a tenth of the CPU.
  setFlagsFromString("--semi-space-growth-factor=16");
}

/** Aborts on the first SIGTERM or SIGINT. A second one ends the process at once. */
export function stopSignal(log: Log): AbortSignal {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const onSignal = (signal: string) => {
    process.off("SIGTERM", onSignal).off("SIGINT", onSignal);
    log.info({ signal }, "draining");
    stop.abort();
  };
  process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  return stop.signal;
}

export function installationOf(options: HostOptions & ActingOptions, policy: Policy, log: Log): Installation {
  const enforce = options.enforceNamespaces ?? options.enforce ?? false;
  if (options.quarantineNodes && !enforce)
    log.warn({}, "--quarantine-nodes only observes without --enforce: it reports which nodes it would taint");
  return {
    cluster: options.clusterName,
    policy,
    enforce,
    quarantineNodes: options.quarantineNodes,
    home: options.homeNamespace,
  };
}

export const exportingOf = (options: HostOptions & WatchingOptions) => ({
  clusterName: options.clusterName,
  namespaces: options.namespaces,
  shard: options.shard,
  silenceMs: options.watchSilence,
});
