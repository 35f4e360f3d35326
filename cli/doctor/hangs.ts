import type { Reading } from "../../events/signals.ts";
import { openSource } from "../../hosts/process/signals.ts";
import { paceOf } from "../../shared/classifier/hangs/times.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { messageOf } from "../../shared/runtime/errors.ts";
import { isWhollyMeasured, type RunningJob, runningJobs } from "../../simulator/scan/quiet.ts";
import { counted } from "../output/text.ts";
import type { Check } from "./checks.ts";
import type { Scan } from "./scans.ts";

const SIGNALS: Record<string, (reading: Reading) => unknown> = {
  "GPU memory activity": ({ gpus }) => gpus,
  "CPU use": ({ containers, wholePod }) => containers || wholePod,
  "the policy's own query": ({ siteSaysWorks }) => siteSaysWorks !== undefined,
};
const MAX_NAMED = 3;

/** Which signals the source has, and for what share of the running jobs. */
export async function checkHangs(
  cluster: ApiCluster,
  namespaces: string[] | undefined,
  scans: Scan[],
  policy: Policy,
): Promise<Check> {
  const name = "Hangs";
  const source = await openSource(policy, cluster, namespaces);
  if (!source) return { name, result: "skipped", detail: "not checked, since the policy does not set hangs" };
  const from = policy.hangs?.prometheus ? "Prometheus" : "metrics.k8s.io";
  const sample = await source.read(paceOf(policy).window).catch(messageOf);
  if (typeof sample === "string") {
    const fix = policy.hangs?.prometheus
      ? "If Prometheus is reachable only inside the cluster, check a policy whose url is a kubectl port-forward."
      : "Install metrics-server, or set hangs.prometheus.url.";
    return { name, result: "failed", detail: `${from} gives no signals`, items: [sample], fix };
  }

  const jobs = (
    await Promise.all(scans.map(({ inventory }) => runningJobs(inventory, policy, sample.readings)))
  ).flat();
  if (jobs.length === 0)
    return { name, result: "ok", detail: `${from} answers, and there is no running job to measure` };
  const share = (some: RunningJob[]) =>
    `${some.length} of ${counted(jobs.length, "running job")} (${Math.floor((100 * some.length) / jobs.length)}%)`;
  const items = Object.entries(SIGNALS).map(
    ([signal, has]) => `${signal}: ${share(jobs.filter(({ pods }) => pods.some(({ reading }) => has(reading))))}`,
  );
  if (!policy.hangs?.prometheus?.query) items.pop();
  const detail = `${from} measures every pod of ${share(jobs.filter(isWhollyMeasured))}`;
  const lacking = jobs.filter((job) => !isWhollyMeasured(job));
  if (lacking.length === 0) return { name, result: "ok", detail, items };
  const names = lacking.slice(0, MAX_NAMED).map(({ job }) => `${job.namespace}/${job.name}`);
  const fix =
    `Hangs cannot be detected in the other jobs, such as ${names.join(", ")}. A pod with GPUs needs dcgm-exporter's series with ` +
    "its name. Other pods need the kubelet's series. A new pod has no series yet. dcgm-exporter names the pod of a " +
    "shared GPU only with KUBERNETES_VIRTUAL_GPUS=true, and of a DRA claim only with KUBERNETES_ENABLE_DRA=true.";
  return { name, result: "warning", detail, items, fix };
}
