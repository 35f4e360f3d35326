import { DescribeClusterCommand, EKSClient } from "@aws-sdk/client-eks";
import { SECOND } from "../../shared/runtime/duration.ts";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { awsSettings } from "./aws-settings.ts";

/**
 * The cluster's CA bundle, in base64. EKS rotates its CA, eventually without being asked, so the deployed CA is used
 * only where EKS's API cannot be reached, as from a VPC with no route to it.
 */
export async function currentAuthority(name: string, deployed: string | undefined, log: Log): Promise<string> {
  try {
    const eks = new EKSClient({ ...awsSettings(2 * SECOND), maxAttempts: 1 });
    const { cluster } = await eks.send(new DescribeClusterCommand({ name }));
    if (!cluster?.certificateAuthority?.data) throw new Error("the answer has no CA");
    return cluster.certificateAuthority.data;
  } catch (error) {
    const problem = `Cannot ask EKS for the CA of ${name} (${messageOf(error)})`;
    if (!deployed) throw new UserError(problem, "Let the function reach EKS's API, or deploy it with the CA.");
    log.warn({ reason: problem }, "using the deployed CA, which a rotation will outdate");
    return deployed;
  }
}
