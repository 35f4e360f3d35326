import { HEARTBEAT_EVERY, renewControlLease } from "../../shared/incident/control-lease.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { sleep } from "../../shared/runtime/sleep.ts";

/** Renews the Lease until the signal aborts, so that `unstick doctor` can tell a quiet installation from a dead one. */
export async function runHeartbeat(cluster: Cluster, home: string, log: Log, signal: AbortSignal): Promise<void> {
  for (; !signal.aborted; await sleep(HEARTBEAT_EVERY, signal)) {
    // Not awaited, so that a frozen API server cannot delay shutdown. The inspector reports a missing permission.
    renewControlLease(cluster, home, Date.now()).catch((error) =>
      log.debug({ reason: messageOf(error) }, "cannot renew the Lease"),
    );
  }
}
