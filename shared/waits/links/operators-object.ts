import type { JobRef } from "../../../events/envelope.ts";
import { ASK_ADMIN, type Link } from "../link.ts";
import { logCommand, type Operator, operatorOf } from "../operators.ts";

/** The ConfigMaps, Secrets and service accounts that an operator makes for a job, by what it adds to the job's name. */
const SUFFIXES: Record<string, string[]> = {
  "kubeflow.org/v1 MPIJob": ["-config", "-launcher"],
  "kubeflow.org/v2beta1 MPIJob": ["-config", "-ssh"],
  "batch.volcano.sh/v1alpha1 Job": ["-svc", "-ssh"],
  "trainer.kubeflow.org/v1alpha1 TrainJob": ["-mpi-hostfile", "-mpi-ssh-auth"],
  "sparkoperator.k8s.io/v1beta2 SparkApplication": ["-prom-conf"],
};

const SPARK_CONFIG = /^spark-(drv|exec)-.*conf-map$|-(driver|exec)-(podspec-)?conf-map$/;

/** Who makes the object of this name, if that is not the job's owner. */
export function makerOf(name: string, job: Pick<JobRef, "apiVersion" | "kind" | "name">): Operator | undefined {
  if (name === "kube-root-ca.crt") return operatorOf({ apiVersion: "batch/v1", kind: "Job" });
  if (SPARK_CONFIG.test(name))
    return job.kind === "SparkApplication" ? operatorOf(job) : { name: "the spark-submit that started the driver" };
  const suffixes = SUFFIXES[`${job.apiVersion} ${job.kind}`] ?? [];
  return suffixes.some((suffix) => name === job.name + suffix) ? operatorOf(job) : undefined;
}

/** "Create the ConfigMap" is no remedy where the job's owner never made it. */
export const operatorsObject: Link = {
  causes: ["ConfigMapMissing", "SecretMissing", "ServiceAccountMissing"],
  follow({ tree, message }) {
    const name = /"([^"\s]+)" not found/.exec(message)?.[1];
    const maker = name && makerOf(name, tree.job.ref);
    if (!maker) return undefined;
    return {
      reason: `${maker.name} should have made ${name}`,
      remedy: `Do not create ${name} yourself. Submit the job again. If that does not help, ${ASK_ADMIN.toLowerCase()} to read the log of ${maker.name}.${logCommand(maker)}`,
    };
  },
};

/** Argo names the claim of a volumeClaimTemplate after the Workflow, and deletes it when the Workflow ends. */
export const workflowsClaim: Link = {
  causes: ["VolumeMissing"],
  follow({ tree: { job }, message }) {
    if (job.ref.kind !== "Workflow" || !message.includes(`"${job.meta.name}-`)) return undefined;
    return {
      remedy:
        "If the claim comes from the Workflow's volumeClaimTemplates, Argo has deleted it with its data: submit the Workflow again, rather than retry it. Otherwise, create the claim.",
    };
  },
};
