import { loadPolicy } from "../../shared/files/policy-file.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import { type Assessment, assess } from "../../simulator/scan/assess.ts";
import type { Inventory } from "../../simulator/scan/inventory.ts";
import { judgeNodes } from "../../simulator/scan/judge-nodes.ts";
import { isStillSuspect, suspectOf } from "../../simulator/scan/suspect-node.ts";
import { withConnection } from "../connect.ts";
import { EXIT_FOUND, type ScopeFlags } from "../flags.ts";
import { findOnlyReported } from "../kinds/only-reported.ts";
import { nodeData } from "../nodes/node-data.ts";
import { painter } from "../output/colour.ts";
import { sameCluster } from "../output/invocation.ts";
import { isDataFormat, printData, printLines, warn } from "../output/print.ts";
import { listCluster } from "./list-cluster.ts";
import { lookForHangs } from "./look-for-hangs.ts";
import { type NotCovered, notCoveredLines } from "./not-covered.ts";
import { problemData } from "./problem-data.ts";
import { isAboutCrash, readCrashes } from "./read-crashes.ts";
import { readDumps } from "./read-dumps.ts";
import { requeuedData, requeuedIn } from "./requeued.ts";
import { type Row, scanLines } from "./scan-lines.ts";

interface ScanFlags extends ScopeFlags {
  filename?: string[];
  at?: number;
  policy?: string;
  output?: string;
}

export async function scan(flags: ScanFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  if (flags.filename) {
    const inventory = await readDumps(flags.filename, policy, flags.at);
    return printScan(inventory, flags.allNamespaces ? undefined : flags.namespace, policy, flags);
  }
  if (flags.at !== undefined)
    throw new UserError("A cluster can only be scanned as it is now", "Leave out --at, or add -f.");
  await withConnection(flags, async (cluster, own) => {
    const namespace = flags.allNamespaces ? undefined : own;
    const inventory = await listCluster(cluster, namespace, policy);
    await lookForHangs(cluster, namespace, inventory, policy);
    await printScan(inventory, namespace, policy, flags, cluster);
  });
}

async function printScan(
  inventory: Inventory,
  namespace: string | undefined,
  policy: Policy,
  flags: ScanFlags,
  cluster?: ApiCluster,
): Promise<void> {
  const { now, unseen } = inventory;
  const isInScope = ({ job }: Pick<Row, "job">) => job.namespace === (namespace ?? job.namespace);
  const suspects = await suspectsIn(inventory, policy, flags.filename !== undefined || namespace === undefined);
  const byStatus = (await assess(inventory, policy, suspects)).filter(isInScope);
  const crashing = problemsOf(byStatus).flatMap(({ job, finding }) => (isAboutCrash(finding) ? job.uid : []));
  const { crashes, unseen: unread } = await readCrashes(crashing, inventory, policy, cluster ?? inventory.cluster);
  unseen.push(...unread);
  // What a log says of a crash changes the plan.
  const hasLogs = [...crashes.values()].some(({ source }) => source === "log");
  const all = hasLogs ? (await assess(inventory, policy, suspects, crashes)).filter(isInScope) : byStatus;
  const used = new Set(all.flatMap(({ nodes }) => nodes));
  const nodes = suspects.filter(({ name, jobs }) => used.has(name) || jobs.some(isInScope));
  const active = all.filter(({ state, problem }) => state.is === "active" || problem);
  const rows = problemsOf(active).map((row) => ({ ...row, crash: crashes.get(row.job.uid) }));
  const requeued = requeuedIn(all);
  const optedOut = active.filter((job) => job.optedOut).length;
  const checked = active.length - optedOut;
  const notCovered: NotCovered = {
    onlyReported: await findOnlyReported(all, policy, cluster),
    servicePods: inventory.servicePodsIn(namespace),
    hangs: !inventory.quiet,
  };

  const lacking = [...new Set(active.flatMap(({ unseenKind }) => unseenKind ?? []))];
  if (flags.filename && lacking.length > 0) {
    unseen.push(
      `The dump lacks the ${lacking.join(" and ")} objects of some pods, so those pods are checked without their jobs.`,
    );
  }
  if (inventory.nodes.size === 0 && rows.some(({ finding }) => finding.cause === "Unschedulable")) {
    const lack = flags.filename ? "The dump has no nodes" : "No nodes could be listed";
    unseen.push(`${lack}, so a pod that fits no node looks like one that waits for capacity.`);
  }
  if (isDataFormat(flags.output)) {
    const jobs = rows.map(({ job, crash, ...problem }) => ({
      job,
      ...problemData(problem),
      crash: crash && { kind: crash.kind, error: crash.error },
    }));
    const found = {
      jobs,
      requeued: requeued.length > 0 ? requeued.map(requeuedData) : undefined,
      suspectNodes: nodes.length > 0 ? nodes.map(nodeData) : undefined,
    };
    await printData(flags.output, {
      at: now ? isoOf(now) : undefined,
      namespace,
      checked,
      optedOut,
      ...found,
      notCovered,
      unseen,
    });
  } else {
    const source = flags.filename
      ? ({ is: "dump", isDated: flags.at !== undefined } as const)
      : ({ is: "cluster", flags: sameCluster(flags) } as const);
    const paint = painter();
    printLines([
      ...scanLines(
        { rows, requeued, nodes, checked, optedOut, now, namespace, source },
        flags.output === "wide",
        paint,
      ),
      ...notCoveredLines(notCovered, { policy, isDump: !cluster, hasJobs: checked > 0 }, paint),
    ]);
  }
  for (const gap of unseen) warn(gap);
  if (rows.some(({ state }) => state === "Stuck")) process.exitCode = EXIT_FOUND;
}

/** NodeIncidents rest on more history than a scan has. One namespace has too few pods to blame a node. */
async function suspectsIn(inventory: Inventory, policy: Policy, seesAllPods: boolean) {
  if (inventory.nodeIncidents) return inventory.nodeIncidents.map(suspectOf).filter(isStillSuspect);
  return seesAllPods ? judgeNodes(inventory, policy) : [];
}

const problemsOf = (assessments: Assessment[]) =>
  assessments.flatMap(({ job, problem }) => (problem ? [{ job, ...problem }] : [])).sort(worstFirst);

const worstFirst = (a: Row, b: Row) =>
  Number(b.state === "Stuck") - Number(a.state === "Stuck") ||
  b.finding.gpus - a.finding.gpus ||
  a.finding.since - b.finding.since ||
  `${a.job.namespace}/${a.job.name}`.localeCompare(`${b.job.namespace}/${b.job.name}`, "en");
