import type { LogName } from "../../shared/files/container-logs.ts";
import { MAX_LOGS_LENGTH, MIB } from "../../shared/files/limits.ts";
import { parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import type { Inventory } from "../../simulator/scan/inventory.ts";

const TOO_MANY = `The logs of crashed pods are over the limit of ${MAX_LOGS_LENGTH / MIB} MiB, so some were not read.`;

/** Puts a dump's logs into its in-memory cluster: only those of job pods that were read before, and may show a crash. */
export class DumpLogs {
  readonly #inventory: Inventory;
  #length = 0;

  constructor(inventory: Inventory) {
    this.#inventory = inventory;
  }

  readonly wants = (name: LogName): boolean => this.#crashedContainer(name) !== undefined;

  readonly add = (name: LogName, log: string): void => {
    const container = this.#crashedContainer(name);
    if (!container) return;
    const { cluster, unseen } = this.#inventory;
    this.#length += log.length;
    if (this.#length > MAX_LOGS_LENGTH) {
      if (!unseen.includes(TOO_MANY)) unseen.push(TOO_MANY);
      return;
    }
    const pod = { resource: PODS, namespace: name.namespace, name: name.pod };
    // While a container waits to restart, the kubelet serves its last run as both the current and the previous log.
    const runs = container.state.is === "waiting" && log !== "" ? [true, false] : [name.previous];
    for (const previous of runs) cluster.putLog(pod, name.container, previous, log);
  };

  #crashedContainer(name: LogName) {
    const object = this.#inventory.cluster.table(PODS).get(name.namespace, name.pod);
    const pod = object && parsePod(object);
    const container = pod?.containers.find((candidate) => candidate.name === name.container);
    if (!pod || !container) return undefined;
    const { state, last } = container;
    const hasFailed = last !== undefined || (state.is === "terminated" && state.run.exitCode !== 0);
    return hasFailed || pod.meta.deletedAt !== undefined ? container : undefined;
  }
}
