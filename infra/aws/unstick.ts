import { RemovalPolicy, Stack, Token } from "aws-cdk-lib";
import { PolicyStatement, type Role } from "aws-cdk-lib/aws-iam";
import { Key } from "aws-cdk-lib/aws-kms";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { type ITopic, type Subscription, Topic } from "aws-cdk-lib/aws-sns";
import { LambdaSubscription, SqsSubscription } from "aws-cdk-lib/aws-sns-subscriptions";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import { firstIssue } from "../../events/envelope.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { type EventFilter, filterPolicyOf } from "./filter.ts";
import { notifyRoute } from "./notify-route.ts";
import { podRole } from "./pod-role.ts";
import type { RouteInput, UnstickProps } from "./props.ts";
import { RBAC_GROUP, reconcileFunction } from "./reconcile-function.ts";
import { settingsSchema } from "./settings.ts";
import { WorkQueue } from "./work-queue.ts";

/** The AWS half of one cluster's installation. The Helm chart, given `helmValues`, is the other. */
export class Unstick extends Construct {
  /** Carries the published events. */
  readonly topic: ITopic;
  /** Carries the events about nodes, so that no subscriber gets them without asking. */
  readonly nodeTopic: ITopic;
  /** The reconcile function, unless a worker takes its place, and then one function for each route. */
  readonly functions: IFunction[] = [];
  /** A whole values file for the chart, as JSON. */
  readonly helmValues: string;

  constructor(scope: Construct, id: string, props: UnstickProps) {
    super(scope, id);
    const { network, alarmTopic, ...written } = props;
    const { data: settings, error } = settingsSchema.safeParse({ ...written, routes: written.routes?.map(checkable) });
    if (error)
      throw new UserError(`The props of ${id} are not valid (${firstIssue(error)})`, "See docs/reference/settings.md.");
    const { host, mode, enforceNamespaces, quarantineNodes, clusterName } = settings;
    const policy = written.policy ?? {};
    const hosting = { network, alarmTopic, logRetentionDays: settings.logRetentionDays };

    const changes = new WorkQueue(this, "Changes", { tries: 5, alarmTopic });
    // It guards only messages on their way, so nothing is lost with it.
    const key = new Key(this, "Key", { enableKeyRotation: true, removalPolicy: RemovalPolicy.DESTROY });
    const topic = new Topic(this, "Events", { masterKey: key, enforceSSL: true });
    const nodeTopic = new Topic(this, "NodeEvents", { masterKey: key, enforceSSL: true });
    const [topicArn, nodeTopicArn] = [topic.topicArn, nodeTopic.topicArn];
    this.topic = topic;
    this.nodeTopic = nodeTopic;
    const allowPublishing = (role: Role, ...more: string[]) => {
      role.addToPolicy(new PolicyStatement({ actions: ["sns:Publish", ...more], resources: [topicArn, nodeTopicArn] }));
      key.grant(role, "kms:Decrypt", "kms:GenerateDataKey");
    };

    // The exporter and the worker read attributes once, to stop with a clear error at start.
    const exporter = podRole(this, "Exporter", "unstick-exporter", settings);
    changes.queue.grant(exporter, "sqs:SendMessage", "sqs:GetQueueAttributes");
    const { url, sigv4 } = policy.hangs?.prometheus ?? {};
    const workspace = url?.match(/\/workspaces\/([^/]+)/)?.[1];
    if (sigv4 && workspace) {
      const arn = Stack.of(this).formatArn({
        service: "aps",
        region: sigv4.region,
        resource: `workspace/${workspace}`,
      });
      exporter.addToPolicy(new PolicyStatement({ actions: ["aps:QueryMetrics"], resources: [arn] }));
    }
    const worker = host === "worker" ? podRole(this, "Worker", "unstick-worker", settings) : undefined;
    if (worker) {
      changes.grantRead(worker);
      allowPublishing(worker, "sns:GetTopicAttributes");
    } else {
      const reconcile = reconcileFunction(this, { settings, policy, source: changes, topicArn, nodeTopicArn, hosting });
      allowPublishing(reconcile.role);
      this.functions.push(reconcile.function);
    }
    for (const [index, route] of settings.routes.entries()) {
      this.functions.push(
        notifyRoute(this, { route, written: written.routes?.[index], topic, nodeTopic, hosting }).function,
      );
    }

    const stack = Stack.of(this);
    const irsa = settings.oidcProviderArn && { exporterRoleArn: exporter.roleArn, workerRoleArn: worker?.roleArn };
    this.helmValues = stack.toJsonString({
      host,
      mode,
      enforceNamespaces,
      quarantineNodes,
      clusterName,
      policy,
      aws: { region: stack.region, queueUrl: changes.queue.queueUrl, topicArn, nodeTopicArn, ...irsa },
      lambda: worker ? undefined : { group: RBAC_GROUP, serviceAccount: settings.eks === undefined },
    });
  }

  /** Sends a queue or a function the events that match. A queue's messages are the bare CloudEvents. */
  subscribe(target: IQueue | IFunction, filter: EventFilter = {}): Subscription {
    const filterPolicy = filterPolicyOf(filter);
    return this.topic.addSubscription(
      "queueArn" in target
        ? new SqsSubscription(target, { filterPolicy, rawMessageDelivery: true })
        : new LambdaSubscription(target, { filterPolicy }),
    );
  }
}

/** A webhook's URL may refer to another resource. Then only its function can check it. */
function checkable(route: RouteInput): RouteInput {
  if (!route.webhook || !Token.isUnresolved(route.webhook.url)) return route;
  return { ...route, webhook: { ...route.webhook, url: "https://unresolved.invalid" } };
}
