import type { Container, Pod, Run } from "./pod.ts";

export const hasEnded = (pod: Pod) => pod.phase === "Succeeded" || pod.phase === "Failed";

/** Neither ended nor being deleted. */
export const isLive = (pod: Pod) => !hasEnded(pod) && pod.meta.deletedAt === undefined;

export const isRunning = (container: Container) => container.state.is === "running";

export const latestRun = ({ state, last }: Container): Run | undefined =>
  state.is === "terminated" ? state.run : last;

/** The runtime could not start the process, so the run's message is the runtime's and not the application's. */
export const neverRan = (run: Pick<Run, "reason">) =>
  run.reason === "StartError" || run.reason === "ContainerCannotRun";

export function hasStarted(container: Container): boolean {
  const run = latestRun(container);
  // The kubelet makes up a ContainerStatusUnknown run for a pod that is deleted before it starts.
  return isRunning(container) || (run !== undefined && !neverRan(run) && run.reason !== "ContainerStatusUnknown");
}

export const podHasStarted = (pod: Pod) =>
  pod.containers.every((c) => c.role !== "main" || (hasStarted(c) && !c.probing));

/** Since when its longest-running main container has run. */
export function runningSince(pod: Pod): number | undefined {
  const starts = pod.containers.flatMap(({ role, state }) =>
    role === "main" && state.is === "running" ? [state.startedAt] : [],
  );
  return starts.length > 0 ? Math.min(...starts) : undefined;
}

/** The first container to have ended badly, in a pod that does not restart it. */
export function failedContainer(pod: Pod): { container: Container; run: Run } | undefined {
  for (const container of pod.containers) {
    const { state, role } = container;
    if (role !== "sidecar" && state.is === "terminated" && state.run.exitCode !== 0) {
      return { container, run: state.run };
    }
  }
  return undefined;
}

/** Restarts of its main containers. An init container may only be waiting for another pod. */
export const restartsOf = (pod: Pod) =>
  pod.containers.reduce((sum, c) => sum + (c.role === "main" ? c.restarts : 0), 0);

export const gpusHeldBy = (pods: Pod[]) =>
  pods.reduce((sum, pod) => sum + (pod.node && !hasEnded(pod) ? pod.gpus : 0), 0);

export const describeExit = ({ exitCode, reason }: Pick<Run, "exitCode" | "reason">) =>
  `exited with code ${exitCode}${reason && reason !== "Error" ? ` (${reason})` : ""}`;

/** Argo's and Katib's helper containers. They have work to do after the main container, and then end by themselves. */
export const isOperatorSidecar = ({ meta }: Pod, name: string) =>
  /^metrics-(logger-and-)?collector$/.test(name) ||
  ((name === "wait" || name === "supervisor") && "workflows.argoproj.io/workflow" in meta.labels);

/** The kubelet refused the pod for a fault of its own. OutOfcpu and the like are races that the scheduler lost. */
export const isRefusedByNode = ({ phase, reason }: Pod) => phase === "Failed" && reason === "UnexpectedAdmissionError";

/** None of its main containers has ever run. */
export const hasNotStarted = ({ containers }: Pod) => !containers.some((one) => one.role === "main" && hasStarted(one));
