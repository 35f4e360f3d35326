import * as z from "zod";
import { latest } from "../../classifier/events.ts";
import type { Job } from "../../kinds/job.ts";
import type { KubeEvent } from "../../kubernetes/objects/kube-event.ts";
import { text } from "../../kubernetes/objects/meta.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import { isLive, isRunning } from "../../kubernetes/objects/pod-facts.ts";
import { scrub } from "../../kubernetes/objects/privacy.ts";
import { type Answer, ASK_ADMIN, kubectl, type Link } from "../link.ts";
import { findOutage, logCommand, operatorOf } from "../operators.ts";
import type { Reader } from "../reader.ts";
import { readQuotaRefusal } from "./resource-quota.ts";

/** A JobSet may have hundreds of Jobs. */
const MAX_OBJECTS = 3;

const OWN_ERROR =
  /Failed(To)?(Create|Update|Delete|Validat)|(Creation|Validation)Failed$|^(Invalid|Err[A-Z])|^(Validation|PVC|Plugin|PodGroup)Error$|NotFound$/;

/** Operators copy an application's output into some of their Events. Those with these reasons hold the operator's own errors. */
export const isOperatorsError = ({ warning, reason }: KubeEvent) => warning && OWN_ERROR.test(reason);

/** Wherever each kind keeps the one word for its state. No message but a refusal is quoted: it may hold an application's output. */
const stateSchema = z.object({
  status: z
    .object({
      jobDeploymentStatus: text,
      applicationState: z.object({ state: text }).nullish(),
      phase: text.catch(undefined),
      message: text.catch(undefined),
      nodes: z
        .record(z.string(), z.object({ phase: text, message: text }))
        .nullish()
        .catch(undefined),
      state: z
        .union([z.string(), z.object({ phase: text }).transform(({ phase }) => phase)])
        .nullish()
        .catch(undefined),
      conditions: z
        .array(z.object({ type: text, status: text }))
        .nullish()
        .catch(undefined),
    })
    .nullish(),
});

/** Nothing is wrong with any pod, so the controller of the job, or of an object inside it, has stopped. */
export const operator: Link = {
  causes: ["NotReconciled", "NoProgress", "WorkFinished", "PodNotRecreated", "Queued"],
  async follow({ tree, cause, rule }, reader) {
    const { job, parts } = tree;
    // In a restart loop the operator is doing its work.
    if (job.kind.origin === "inferred" || rule === "loop") return undefined;
    // Volcano leaves a job Pending also when it cannot make the job's claims, Service or PodGroup.
    if (cause === "Queued") return job.state.is === "active" ? findError([job], reader) : undefined;
    const unready = cause === "NoProgress" ? describeUnready(tree.pods) : undefined;
    if (unready) return unready;
    const untouched = cause === "NotReconciled" ? parts.findLast(({ expects }) => expects.untouched) : undefined;
    const stopped = untouched ?? job;
    const controller = operatorOf(stopped.ref);
    const outage = await findOutage(controller, reader);
    if (outage) return outage;

    const objects = [...new Set([job, stopped, ...parts])].slice(0, MAX_OBJECTS);
    const error = await findError(objects, reader);
    if (error) return error;
    if (cause === "NotReconciled") {
      const also = controller.alsoCheck ? `: see ${controller.alsoCheck}` : "";
      return {
        reason: `${controller.name} should have picked it up`,
        remedy: `${ASK_ADMIN} whether ${controller.name} is installed, runs, and watches namespace ${reader.namespace}${also}. If so, its log says why it fails on ${stopped.meta.name}.${logCommand(controller)}`,
      };
    }
    const states = await Promise.all(objects.map((object) => readState(object, reader)));
    const refusal = states.find((state) => state.refusal)?.refusal;
    if (refusal)
      return {
        reason: `the API server refuses ${controller.name}: ${scrub(refusal)}`,
        remedy: readQuotaRefusal(refusal)?.remedy ?? "Correct what the API server's message names.",
      };
    const safeToDelete =
      cause === "WorkFinished"
        ? "If the results are all there, delete the job. Otherwise, ask a cluster administrator"
        : ASK_ADMIN;
    return {
      evidence: states.flatMap(({ said }) => said),
      remedy: `${safeToDelete} to search the log of ${controller.name} for ${stopped.meta.name}.${logCommand(controller)}`,
    };
  },
};

/** KubeRay, for one, submits nothing until every pod is ready. */
function describeUnready(pods: Pod[]): Answer | undefined {
  const [first] = pods.filter(isLive).flatMap(({ meta, containers }) => {
    const container = containers.find((one) => one.unready && isRunning(one));
    return container ? { meta, container } : [];
  });
  if (!first) return undefined;
  const { meta, container } = first;
  return {
    remedy: `Find out why container ${container.name} fails its readiness probe: ${kubectl("describe", "pod", meta.name, "-n", meta.namespace)}`,
  };
}

async function findError(objects: Job[], reader: Reader): Promise<Answer | undefined> {
  for (const { ref } of objects) {
    const error = latest(await reader.eventsOf(ref.uid), isOperatorsError);
    if (error?.message)
      return {
        reason: `${operatorOf(ref).name} says of ${ref.kind} ${ref.name}: ${scrub(error.message)}`,
        remedy: `Correct what the operator's message names. For all its Events: ${kubectl("get", "events", "-n", reader.namespace, `--field-selector=involvedObject.uid=${ref.uid}`)}`,
      };
  }
  return undefined;
}

/** Argo puts the API server's refusal of a pod or a claim into its status, and makes no Event. */
const REFUSAL = /^(pods "[^"]*" is forbidden|admission webhook|Internal error occurred|Waiting for a PVC)/;

async function readState({ kind, ref }: Job, reader: Reader) {
  const { status } = (await reader.get({ versions: [kind.resource], schema: stateSchema }, ref.name)) ?? {};
  const condition = status?.conditions?.findLast((one) => one.status === "True")?.type;
  const state =
    status?.jobDeploymentStatus ?? status?.applicationState?.state ?? status?.phase ?? status?.state ?? condition;
  const pending = [status, ...Object.values(status?.nodes ?? {})].filter((step) => step?.phase === "Pending");
  return {
    said: state ? [`the status of ${ref.kind} ${ref.name} says ${scrub(state, 60)}`] : [],
    refusal: pending.find((step) => REFUSAL.test(step?.message ?? ""))?.message,
  };
}
