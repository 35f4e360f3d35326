import { loadPolicy } from "../../shared/files/policy-file.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { discoverKinds, served } from "../../shared/kubernetes/api/discovery.ts";
import { INCIDENTS, NODE_INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { FORBIDDEN, unlessForbidden, withConnection } from "../connect.ts";
import { findHomes } from "../control/installations.ts";
import { EXIT_FOUND } from "../flags.ts";
import { type Paint, painter, type Style } from "../output/colour.ts";
import { terminalWidth, wrap } from "../output/fields.ts";
import { sameCluster } from "../output/invocation.ts";
import { isDataFormat, printData, printLines } from "../output/print.ts";
import { counted } from "../output/text.ts";
import { type Check, checkCrd, checkHome, checkPause } from "./checks.ts";
import { checkHangs } from "./hangs.ts";
import { checkBudget, checkOutages } from "./holds.ts";
import { checkCoverage, checkKinds } from "./kinds.ts";
import { checkLiveness, readVitals } from "./liveness.ts";
import { checkLogs } from "./logs.ts";
import { checkNodes, checkTaints } from "./nodes.ts";
import { checkPermissions, connectAs, type PermissionFlags } from "./permissions.ts";
import { checkRequeue } from "./requeue.ts";
import { checkRoutes } from "./routes.ts";
import { scanNamespaces } from "./scans.ts";
import { surveyIncidents } from "./survey.ts";

interface DoctorFlags extends PermissionFlags {
  homeNamespace?: string;
  policy?: string;
  queueUrl?: string;
  topicArn?: string;
  output?: string;
}

export async function doctor(flags: DoctorFlags): Promise<void> {
  const checks = [...(await checkCluster(flags)), ...(await checkAws(flags))];
  if (isDataFormat(flags.output)) await printData(flags.output, { checks });
  else printLines(checkLines(checks, painter()));
  if (checks.some(({ result }) => result === "failed")) process.exitCode = EXIT_FOUND;
}

async function checkCluster(flags: DoctorFlags): Promise<Check[]> {
  const policy = await loadPolicy(flags.policy);
  return withConnection(flags, async (cluster) => {
    const [kinds, [crd], homes] = await Promise.all([
      discoverKinds(cluster, policy),
      served(cluster, [INCIDENTS]),
      unlessForbidden(findHomes(cluster, flags.homeNamespace)),
    ]);
    const scans = await scanNamespaces(cluster, flags.namespaces, policy);
    const vitals = await readVitals(cluster, homes === FORBIDDEN ? [] : homes, crd ? scans : []);
    const now = Date.now();
    const survey = await unlessForbidden(surveyIncidents(cluster, flags.namespaces, now));
    const ownNamespace = /^system:serviceaccount:([^:]+):/.exec(flags.as ?? "")?.[1];
    const found = homes !== FORBIDDEN && homes.length === 1 ? homes[0] : undefined;
    const home = flags.homeNamespace ?? found ?? ownNamespace;
    const checks = await Promise.all([
      checkCrd(crd !== undefined),
      checkHome(cluster, home),
      checkKinds(cluster, kinds, policy),
      checkCoverage(cluster, scans, policy),
      checkHangs(cluster, flags.namespaces, scans, policy),
      checkPermissions(flags, kinds, policy, home ?? "default"),
      checkLogs(flags, policy),
      checkRequeue(cluster, flags, kinds, policy),
      checkNodesAs(cluster, flags),
      checkPause(cluster, homes, sameCluster(flags)),
      checkLiveness(survey, vitals, now),
      ...(survey === FORBIDDEN
        ? []
        : [checkOutages(survey, now), checkBudget(survey, now), checkRoutes(survey, now, sameCluster(flags))]),
    ]);
    return checks.flat();
  });
}

async function checkNodesAs(cluster: ApiCluster, flags: DoctorFlags): Promise<Check[]> {
  const [crd] = await served(cluster, [NODE_INCIDENTS]);
  const account = connectAs(flags);
  const checks = Promise.all([
    checkNodes(account, crd !== undefined, flags),
    checkTaints(cluster, account, flags, Date.now()),
  ]);
  return (await checks.finally(() => account.transport.close())).flat();
}

async function checkAws({ queueUrl, topicArn }: DoctorFlags): Promise<Check[]> {
  // The SDK is slow to load.
  const aws = () => import("./aws.ts");
  const skipped = (name: string, flag: string): Check => ({ name, result: "skipped", detail: `on AWS, pass ${flag}` });
  return Promise.all([
    queueUrl === undefined ? skipped("Queue", "--queue-url") : (await aws()).checkQueue(queueUrl),
    topicArn === undefined ? skipped("Topic", "--topic-arn") : (await aws()).checkTopic(topicArn),
  ]);
}

const STYLES: Record<Check["result"], Style> = { ok: "green", warning: "yellow", failed: "red", skipped: "dim" };
const MARGIN = 19;

function checkLines(checks: Check[], paint: Paint): string[] {
  const lines = checks.flatMap(({ name, result, detail, items = [], fix, policy }) => {
    const wrapped = (text: string) => wrap(text, terminalWidth() - MARGIN);
    const [first, ...rest] = [
      ...[detail, ...items.map((item) => `- ${item}`)].flatMap(wrapped),
      ...(fix ? wrapped(fix).map((line) => paint("cyan", line)) : []),
      ...(policy?.split("\n") ?? []),
    ];
    const start = paint(STYLES[result], result.padEnd(9)) + paint("bold", name.padEnd(MARGIN - 9));
    return [start + first, ...rest.map((line) => " ".repeat(MARGIN) + line)];
  });
  const failed = checks.filter(({ result }) => result === "failed").length;
  return [
    ...lines,
    "",
    failed > 0 ? paint("red", `${counted(failed, "check")} failed.`) : paint("green", "No check failed."),
  ];
}
