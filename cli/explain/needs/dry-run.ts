import { CAUSES } from "../../../shared/classifier/causes.ts";
import { diagnose } from "../../../shared/classifier/messages/diagnose.ts";
import { type ApiCluster, collectionPath } from "../../../shared/kubernetes/api/api-cluster.ts";
import { ApiError } from "../../../shared/kubernetes/api/cluster.ts";
import { scrub } from "../../../shared/kubernetes/objects/privacy.ts";
import { qualifiedName, type Resource } from "../../../shared/kubernetes/objects/resource.ts";
import { readQuotaRefusal } from "../../../shared/waits/links/resource-quota.ts";
import type { Check } from "./check.ts";

type Outcome = Omit<Check, "what">;

/** Asks the API server, with all its admission checks, whether it would create the object. Nothing is stored. */
export async function dryRun(
  cluster: ApiCluster,
  resource: Resource,
  namespace: string,
  body: object,
): Promise<Outcome & { created?: unknown }> {
  const path = `${collectionPath(resource, namespace)}?dryRun=All&fieldValidation=Strict`;
  try {
    return { result: "ok", created: await cluster.transport.json({ method: "POST", path, body }) };
  } catch (error) {
    if (!(error instanceof ApiError) || error.status === 401) throw error;
    return outcomeOf(error, resource);
  }
}

function outcomeOf({ status, message }: ApiError, resource: Resource): Outcome {
  const detail = scrub(message);
  if (status === 403 && /cannot create resource/.test(message))
    return { result: "unchecked", detail: `a dry run takes the right to create ${qualifiedName(resource)}` };
  if (status === 404 && /^namespaces /.test(message))
    return { result: "unchecked", detail: "its namespace does not exist yet" };
  if (status === 404)
    return {
      result: "problem",
      detail: `the cluster does not serve ${resource.kind} in ${resource.apiVersion}`,
      remedy: "Correct apiVersion, or ask a cluster administrator to install the operator.",
    };
  if (status === 409 && /already exists/.test(message))
    return { result: "warning", detail, remedy: "Delete the old one first, or choose another name." };
  const quota = readQuotaRefusal(message);
  if (quota) return { result: quota.neverFits ? "problem" : "warning", detail, remedy: quota.remedy };
  if (status === 400) return { result: "problem", detail, remedy: "Correct the field that the message names." };
  const { cause, rule } = diagnose("create", { reason: "FailedCreate", message }, []);
  const mayPass = cause === "QuotaExceeded" || rule === "admission-down";
  const remedy = status === 422 ? "Correct the field that the message names." : CAUSES[cause].hint;
  return { result: mayPass && status !== 422 ? "warning" : "problem", detail, remedy };
}
