import { loadPolicy } from "../../shared/files/policy-file.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { readNamespace, unlessRefused, withConnection } from "../connect.ts";
import type { ScopeFlags } from "../flags.ts";
import { painter } from "../output/colour.ts";
import { INVOCATION, sameCluster } from "../output/invocation.ts";
import { isDataFormat, printData, printLines, warn } from "../output/print.ts";
import { withCrashNow } from "./crash.ts";
import { readCurrentWait } from "./current-wait.ts";
import type { Explanation } from "./explanation.ts";
import { explanationData } from "./explanation-data.ts";
import { explanationLines } from "./explanation-lines.ts";
import type { Search } from "./find.ts";
import { findExplanation } from "./find-explanation.ts";
import { readPause } from "./pause.ts";
import { when } from "./phrases.ts";
import { presentIn } from "./present.ts";
import { parseSubject } from "./subject.ts";
import { suspectNodesOf } from "./suspect-nodes.ts";

interface ExplainFlags extends ScopeFlags {
  homeNamespace?: string;
  policy?: string;
  output?: string;
}

export async function explain(first: string, second: string | undefined, flags: ExplainFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  const subject = parseSubject(first, second, policy);
  const explanation = await withConnection(flags, async (cluster, namespace) => {
    const search: Search = { cluster, namespace, policy, present: presentIn(cluster, namespace, policy) };
    const found = await findExplanation(subject, search);
    if (!("problem" in found)) return bringUpToDate(await withCrashNow(found, search), search, flags.homeNamespace);
    await readNamespace(cluster, namespace);
    const scan = `Check the name and -n, or see what is stuck: ${INVOCATION} scan -n ${namespace}${sameCluster(flags)}`;
    throw new UserError(found.problem, found.remedy ?? [...found.unseen, scan].join(" "));
  });
  const [now, clusterFlags] = [Date.now(), sameCluster(flags)];
  if (isDataFormat(flags.output)) await printData(flags.output, explanationData(explanation, now, clusterFlags));
  else printLines(explanationLines(explanation, now, clusterFlags, painter()));
  for (const gap of explanation.unseen) warn(gap);
}

/** Adds the facts that an incident lacks, or that may have changed since its last check. */
async function bringUpToDate(found: Explanation, search: Search, home: string | undefined): Promise<Explanation> {
  const { cluster } = search;
  const isOver = found.deleted || (found.is === "recorded" && found.incident.status.state === "Failed");
  const [suspectNodes, wait, pause] = await Promise.all([
    suspectNodesOf(cluster, found),
    // A user who may not list pods still gets what the incident says.
    found.waits || isOver ? undefined : unlessRefused(readCurrentWait(found, search)),
    pauseOf(found, cluster, home),
  ]);
  return { ...found, suspectNodes, ...wait, paused: pause.paused, unseen: [...found.unseen, ...pause.unseen] };
}

async function pauseOf(found: Explanation, cluster: ApiCluster, home: string | undefined) {
  if (found.is === "judged") {
    const mayAct = found.assessment.problem && "grace" in found.assessment.problem.expected;
    return { paused: mayAct ? (await readPause(cluster, home)).paused : undefined, unseen: [] };
  }
  const { state, mode, plan, checkedAt } = found.incident.status;
  const { paused, unknown } = isOpen(state) && mode === "enforce" && plan ? await readPause(cluster, home) : {};
  const gap = `${unknown}, so a pause or resume since the job's last check ${when(checkedAt, Date.now())} is not seen.`;
  return { paused, unseen: unknown ? [gap] : [] };
}
