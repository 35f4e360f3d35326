import type { Quiet, Reading } from "../../../events/signals.ts";
import type { Pod } from "../../kubernetes/objects/pod.ts";
import { isLive, isOperatorSidecar, isRunning, restartsOf } from "../../kubernetes/objects/pod-facts.ts";
import { digest } from "../../runtime/digest.ts";

/** All that matters, for a hang, of a pod whose program runs. */
export interface RunningPod {
  name: string;
  /** Changes when any of its containers starts again or ends. */
  run: string;
  gpus: number;
  /** The running containers, except sidecars, whose logs say nothing about the work. */
  containers: string[];
  /** How many containers run, sidecars included. Each has a CPU series. */
  running: number;
  clockLag: number;
}

export function runningPodOf(pod: Pod, sidecars: string[]): RunningPod | undefined {
  const mains = pod.containers.filter(
    ({ role, name }) => role === "main" && !sidecars.includes(name) && !isOperatorSidecar(pod, name),
  );
  const containers = mains.filter(isRunning).map(({ name }) => name);
  const waits = mains.some(({ state }) => state.is === "waiting");
  if (!isLive(pod) || pod.nodeLostAt !== undefined || waits || containers.length === 0) return undefined;
  const { meta, gpus, clockLag } = pod;
  const run = `${meta.uid} ${restartsOf(pod)} ${containers.length}`;
  return { name: meta.name, run, gpus, containers, running: pod.containers.filter(isRunning).length, clockLag };
}

export const digestOfPods = (pods: RunningPod[]) =>
  digest(
    pods
      .map(({ run }) => run)
      .sort()
      .join(),
    16,
  );

export interface Measured {
  pod: RunningPod;
  reading: Reading;
}

type Measure = "site" | "gpu" | "cpu";

/** A rank that waits in a collective keeps its CPU busy, so CPU use counts only where there is no better measure. */
function measureOf({ pod, reading }: Measured): Measure {
  if (reading.siteSaysWorks !== undefined) return "site";
  return pod.gpus > 0 || reading.gpus !== undefined ? "gpu" : "cpu";
}

const works = (one: Measured) =>
  Boolean(one.reading.gpuWorks || one.reading.siteSaysWorks || (measureOf(one) === "cpu" && one.reading.cpuWorks));

const hasCpu = ({ pod, reading }: Measured) => reading.wholePod || (reading.containers ?? 0) >= pod.running;

export function isMeasured(one: Measured): boolean {
  const measure = measureOf(one);
  return measure === "site" || (measure === "gpu" ? (one.reading.gpus ?? 0) >= Math.max(1, one.pod.gpus) : hasCpu(one));
}

/**
 * What the metrics say of a whole job. One pod is enough for a sign of work, and it takes all of them to be idle.
 * `preparing` is activity other than the work itself: traffic, or the CPU of a GPU job's launcher.
 */
export function workOf(pods: Measured[]): "working" | "preparing" | "idle" | "unknown" {
  const hasBetter = pods.some((one) => measureOf(one) !== "cpu");
  if (pods.some((one) => works(one) && (!hasBetter || measureOf(one) !== "cpu"))) return "working";
  if (pods.some((one) => works(one) || one.reading.hasTraffic)) return "preparing";
  return pods.every(isMeasured) ? "idle" : "unknown";
}

const LACKS: Record<Measure, string> = {
  gpu: "GPU memory or tensor activity",
  cpu: "CPU use",
  site: "work by the site's query",
};

/** What can be said of an idle job's pods. The one at fault often sleeps while its peers spin, or the reverse. */
export function describeIdle(pods: Measured[]): Pick<Quiet, "lacks" | "oddPod"> {
  const ranks = pods.filter((one) => measureOf(one) !== "cpu");
  const oddBy = (spins: (reading: Reading) => boolean | undefined, what: string) => {
    const spinning = ranks.filter(({ reading }) => spins(reading));
    const resting = ranks.filter(({ reading }) => !spins(reading));
    if (resting[0] && resting.length === 1 && spinning.length > 0)
      return { name: resting[0].pod.name, how: `its ${what} is idle while its peers spin` };
    if (spinning[0] && spinning.length === 1 && resting.length > 1)
      return { name: spinning[0].pod.name, how: `its ${what} spins while its peers are idle` };
    return undefined;
  };
  // A missing series must not single a pod out.
  const byCpu = ranks.every(hasCpu) ? oddBy(({ cpuWorks }) => cpuWorks, "CPU") : undefined;
  return {
    lacks: [...new Set(pods.map((one) => LACKS[measureOf(one)]))],
    oddPod: oddBy(({ gpuSpins }) => gpuSpins, "GPU") ?? byCpu,
  };
}
