import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { served } from "../../shared/kubernetes/api/discovery.ts";
import { INCIDENTS } from "../../shared/kubernetes/objects/resource.ts";
import { formatDuration } from "../../shared/runtime/duration.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import { FORBIDDEN, inScope, readNamespace, unlessForbidden, withConnection } from "../connect.ts";
import type { ScopeFlags } from "../flags.ts";
import { listIncidents } from "../incidents.ts";
import { listNodeIncidents } from "../nodes/node-incidents.ts";
import { painter } from "../output/colour.ts";
import { INVOCATION } from "../output/invocation.ts";
import { pageFile } from "../output/page-file.ts";
import { isDataFormat, printData, printLines, warn } from "../output/print.ts";
import { readCapacity } from "./capacity.ts";
import { policyLines, suggestionData } from "./graces.ts";
import { page } from "./html/page.ts";
import { reportLines } from "./report-lines.ts";
import { csvLines, rowData } from "./row-data.ts";
import { blamesIn, rowOfIncident } from "./rows.ts";
import { labelsIn, type Summary, summarize } from "./summary.ts";

interface ReportFlags extends ScopeFlags {
  since: number;
  assumeStuck: number;
  by?: string[];
  html?: string;
  output?: string;
}

export async function report(flags: ReportFlags): Promise<void> {
  const writePage = flags.html === undefined ? undefined : await pageFile(flags.html);
  await withConnection(flags, async (cluster, own) => {
    const namespace = flags.allNamespaces ? undefined : own;
    const to = Date.now();
    const [{ picked, unreadable }, capacity] = await Promise.all([readRows(cluster, namespace), readCapacity(cluster)]);
    const options = { labels: flags.by, capacity, assumeStuck: flags.assumeStuck };
    const summary = summarize(picked, { from: to - flags.since, to, namespace }, options);

    await writePage?.(page(summary, unreadable.length).source);
    if (flags.output === "csv") printLines(csvLines(summary.incidentRows, flags.by));
    else if (isDataFormat(flags.output)) await printData(flags.output, { ...dataOf(summary), unseen: unreadable });
    else printLines(reportLines(summary, painter()));

    const known = labelsIn(summary.incidentRows);
    for (const key of summary.byLabel.keys()) {
      if (summary.totals.incidents > 0 && !known.includes(key))
        warn(`No incident has the label "${key}". Incidents keep only those that the policy lists in publishLabels.`);
    }
    for (const problem of unreadable) warn(problem);
  });
}

function dataOf({ from, to, cluster, assumeStuck, byLabel, suggestions, incidentRows, ...sums }: Summary) {
  const policy = policyLines(suggestions).map((line) => `${line}\n`);
  return {
    from: isoOf(from),
    to: isoOf(to),
    ...sums,
    cluster: cluster && { ...cluster, over: formatDuration(cluster.over) },
    assumeStuck: formatDuration(assumeStuck),
    byLabel: Object.fromEntries(byLabel),
    graces: suggestions.map(suggestionData),
    suggestedPolicy: policy.join(""),
    incidents: incidentRows.map(rowData),
  };
}

async function readRows(cluster: ApiCluster, namespace: string | undefined) {
  if ((await served(cluster, [INCIDENTS])).length === 0) {
    throw new UserError(
      "There are no incidents to sum up, since unstick is not installed in this cluster",
      `To see what is stuck now: ${INVOCATION} scan -A`,
    );
  }
  if (namespace) await readNamespace(cluster, namespace);
  const blames = blamesIn((await listNodeIncidents(cluster)).incidents);
  const listed = await unlessForbidden(listIncidents(cluster, { namespace }, (one) => rowOfIncident(one, blames)));
  if (listed !== FORBIDDEN) return listed;
  throw new UserError(`You may not list jobincidents ${inScope(namespace)}`, "Pass -n with a namespace where you may.");
}
