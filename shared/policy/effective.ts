import { isInstallHook } from "../kinds/hooks.ts";
import { barePod } from "../kinds/inferred.ts";
import type { Job } from "../kinds/job.ts";
import type { StringMap } from "../kubernetes/objects/meta.ts";
import { annotationsOf, atLeast, boundedHangAfter, type JobAnnotations, MODE, readMode } from "./annotations.ts";
import { MODES, type Mode, type Policy } from "./schema.ts";
import { type Settings, settingsFor } from "./settings.ts";

/** What an administrator set up. It matches the permissions that the function was granted. */
export interface Installation {
  /** The cluster's name in events. */
  cluster: string;
  policy: Policy;
  /** Where it may act: nowhere, everywhere, or in these namespaces. */
  enforce: boolean | string[];
  /** The namespace of the Lease that holds the pause and the action budget. */
  home: string;
  /** Whether suspect nodes are tainted, where it enforces. */
  quarantineNodes?: boolean;
}

/** All that the administrator and the job's owner have said about one job. */
export interface EffectivePolicy {
  mode: Mode;
  settings: Settings;
  annotated: JobAnnotations;
}

const lowest = (...modes: Mode[]): Mode => MODES.find((mode) => modes.includes(mode)) ?? "off";

/** Jobs that install things retry by design, until the rest of the cluster is ready. */
const installs = ({ meta }: Job) => meta.namespace === "kube-system" || isInstallHook(meta);

export function effectivePolicy(
  installation: Installation,
  job: Job,
  parents: Job[],
  namespaceLabels: StringMap,
): EffectivePolicy {
  const { policy, enforce } = installation;
  const ownerChain = [job, ...parents];
  const settings = settingsFor(policy, ownerChain);
  const annotated = annotationsOf(ownerChain.map(({ meta }) => meta));
  const granted =
    (Array.isArray(enforce) ? enforce.includes(job.ref.namespace) : enforce) &&
    (!job.kind.editsSpec || policy.allowSpecEdits.includes(job.ref.kind));
  const asked = [readMode(namespaceLabels[MODE]), annotated.mode].reduce<Mode>(
    (inherited, own) =>
      own === undefined ? inherited : atLeast(own === "unreadable" ? lowest(inherited, "observe") : own, settings),
    settings.mode ?? "enforce",
  );
  const insists =
    settings.enforcedByOverride ||
    settings.minMode === "enforce" ||
    annotated.mode === "enforce" ||
    readMode(namespaceLabels[MODE]) === "enforce";
  return {
    mode: lowest(asked, settings.maxMode, granted ? "enforce" : "observe"),
    settings: {
      ...settings,
      installer: !insists && ownerChain.some(installs),
      startDeadline: (annotated.startDeadline ?? settings.startDeadline) || undefined,
      sparesPod: job.kind === barePod && !policy.allowSpecEdits.includes(job.ref.kind),
      hangAfter: boundedHangAfter(annotated.hangAfter, settings),
    },
    annotated,
  };
}
