import type { JobRef } from "../../events/envelope.ts";
import type { Warning } from "../../shared/decision/decision.ts";
import { hasStatus } from "../../shared/kubernetes/api/cluster.ts";
import { stampOf } from "../../shared/kubernetes/objects/meta.ts";
import { clip } from "../../shared/kubernetes/objects/privacy.ts";
import { EVENTS } from "../../shared/kubernetes/objects/resource.ts";
import { digest } from "../../shared/runtime/digest.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import type { Host } from "./context.ts";

/** Puts Warning Events on a job, where `kubectl describe` shows them. An Event's name makes a repeat harmless. */
export async function postWarnings(warnings: Warning[] | undefined, job: JobRef, host: Host): Promise<void> {
  for (const { id, reason, message } of warnings ?? []) {
    const target = { resource: EVENTS, namespace: job.namespace, name: `unstick.${digest(id, 24)}` };
    const at = stampOf(host.now());
    const body = {
      apiVersion: "v1",
      kind: "Event",
      metadata: { name: target.name, namespace: job.namespace },
      involvedObject: job,
      type: "Warning",
      reason,
      message: clip(message, 1400),
      source: { component: "unstick" },
      reportingComponent: "unstick",
      firstTimestamp: at,
      lastTimestamp: at,
      count: 1,
    };
    try {
      await host.cluster.write({ verb: "create", target, body });
    } catch (error) {
      // A namespace can be out of quota for Events, or a webhook deny them. The incident and the job's status say the same.
      if (!hasStatus(error, 409, 400, 403, 422)) throw error;
      if (error.status !== 409) host.log.warn({ job, reason: messageOf(error) }, "cannot put an Event on the job");
    }
  }
}
