import type { Shard } from "../../exporter/watch/shard.ts";
import type { KubeconfigChoice } from "../../shared/kubernetes/api/kubeconfig.ts";

export interface Address {
  /** Absent for every interface. */
  host: string | undefined;
  port: number;
}

export interface HostOptions extends KubeconfigChoice {
  policy?: string;
  clusterName: string;
  logLevel: string;
  metricsAddress?: Address;
}

export interface WatchingOptions {
  namespaces?: string[];
  shard?: Shard;
  watchSilence: number;
  metricsByNamespace?: boolean;
}

export interface ActingOptions {
  enforce?: boolean;
  enforceNamespaces?: string[];
  quarantineNodes?: boolean;
  homeNamespace: string;
  concurrency: number;
}
