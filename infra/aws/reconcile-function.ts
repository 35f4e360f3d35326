import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Stack } from "aws-cdk-lib";
import { Metric } from "aws-cdk-lib/aws-cloudwatch";
import { CfnAccessEntry } from "aws-cdk-lib/aws-eks";
import { PolicyStatement } from "aws-cdk-lib/aws-iam";
import { Code, LayerVersion } from "aws-cdk-lib/aws-lambda";
import type { Construct } from "constructs";
import { METRIC_NAMESPACE } from "../../hosts/aws/embedded-metrics.ts";
import type { ConnectionEnvironment, Environment, InstallationFile } from "../../hosts/aws/lambda-settings.ts";
import type { PolicyInput } from "../../shared/policy/schema.ts";
import { addAlarm } from "./alarms.ts";
import { type Hosting, QueueFunction } from "./queue-function.ts";
import type { Settings } from "./settings.ts";
import type { WorkQueue } from "./work-queue.ts";

/** The chart binds the function's rights to this group. */
export const RBAC_GROUP = "unstick:reconcile";
const FILE = "installation.json";

interface ReconcileProps {
  settings: Settings;
  /** As written. */
  policy: PolicyInput;
  source: WorkQueue;
  topicArn: string;
  nodeTopicArn: string;
  hosting: Hosting;
}

export function reconcileFunction(scope: Construct, props: ReconcileProps): QueueFunction {
  const { settings, policy, source, topicArn, nodeTopicArn, hosting } = props;
  const { clusterName, eks, connectionSecret, maxConcurrency } = settings;
  const environment = {
    // Lambda unpacks layers into /opt.
    UNSTICK_INSTALLATION_FILE: `/opt/${FILE}`,
    UNSTICK_CLUSTER_NAME: clusterName,
    UNSTICK_TOPIC_ARN: topicArn,
    UNSTICK_NODE_TOPIC_ARN: nodeTopicArn,
    ...connectionEnvironment(Stack.of(scope), settings),
  } satisfies Environment;
  const reconcile = new QueueFunction(scope, "Reconcile", {
    ...hosting,
    bundle: "reconcile",
    description: "unstick: checks unhealthy jobs, and replaces a pod, or requeues or fails the job",
    memorySize: 1024,
    environment,
    source,
    // A batching window would add up to 20 s on a quiet queue.
    batching: { batchSize: 10, maxConcurrency },
  });

  reconcile.function.addLayers(layerOf(reconcile, installationOf(settings, policy)));
  if (connectionSecret) reconcile.allowSecret(connectionSecret);
  if (eks) {
    const principalArn = reconcile.role.roleArn;
    new CfnAccessEntry(reconcile, "AccessEntry", { clusterName, principalArn, kubernetesGroups: [RBAC_GROUP] });
    const cluster = Stack.of(scope).formatArn({ service: "eks", resource: "cluster", resourceName: clusterName });
    reconcile.role.addToPolicy(new PolicyStatement({ actions: ["eks:DescribeCluster"], resources: [cluster] }));
  }

  // Lambda's own Errors does not count the messages that an invocation reports as failed.
  const failing = {
    metric: new Metric({
      namespace: METRIC_NAMESPACE,
      metricName: "FailedMessages",
      dimensionsMap: { Cluster: clusterName },
      statistic: "Sum",
    }),
    above: 0,
    times: 3,
    description: "Jobs cannot be reconciled. The log says why: look for missing rights or an unreachable API server.",
  };
  addAlarm(reconcile, "FailedMessagesAlarm", failing, hosting.alarmTopic);
  return reconcile;
}

function installationOf(
  { mode, enforceNamespaces, quarantineNodes, namespace }: Settings,
  policy: PolicyInput,
): InstallationFile {
  const enforce = enforceNamespaces.length > 0 ? enforceNamespaces : mode === "enforce";
  return { version: 1, enforce, quarantineNodes, home: namespace, policy };
}

function connectionEnvironment(stack: Stack, { eks, connectionSecret = "" }: Settings): ConnectionEnvironment {
  if (!eks) return { UNSTICK_CONNECTION_SECRET: connectionSecret };
  return {
    UNSTICK_EKS_ENDPOINT: eks.endpoint,
    ...(eks.certificateAuthority && { UNSTICK_EKS_CA: eks.certificateAuthority }),
    UNSTICK_STS_HOST: `sts.${stack.region}.${stack.urlSuffix}`,
  };
}

/** CDK may read an asset's folder until the app has been synthesized. */
const layerFolders: string[] = [];
process.once("exit", () => {
  for (const folder of layerFolders) rmSync(folder, { recursive: true, force: true });
});

function layerOf(scope: Construct, installation: InstallationFile): LayerVersion {
  const folder = mkdtempSync(join(tmpdir(), "unstick-layer-"));
  layerFolders.push(folder);
  writeFileSync(join(folder, FILE), JSON.stringify(installation));
  return new LayerVersion(scope, "Installation", { code: Code.fromAsset(folder), description: "unstick's policy" });
}
