import * as z from "zod";
import type { GonePod } from "../../events/change.ts";
import { timeFor } from "../../shared/classifier/detectors/detector.ts";
import { triggerOf } from "../../shared/classifier/detectors/index.ts";
import { WAITING } from "../../shared/classifier/detectors/waits.ts";
import { diagnosePodEvent } from "../../shared/classifier/messages/diagnose.ts";
import { autoscalerWord, isFromKarpenter } from "../../shared/classifier/nodes/autoscalers.ts";
import { works } from "../../shared/classifier/nodes/pod-failure.ts";
import { ownerOfPod, SERVICE_KINDS } from "../../shared/kinds/inferred.ts";
import type { KubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import { parserOf } from "../../shared/kubernetes/objects/parser.ts";
import { parseWholePod } from "../../shared/kubernetes/objects/placement.ts";
import { type Pod, parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { failedContainer, latestRun, restartsOf } from "../../shared/kubernetes/objects/pod-facts.ts";
import { scrub } from "../../shared/kubernetes/objects/privacy.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import type { Nodes } from "../observe/nodes/nodes.ts";
import type { PlacedPod } from "../observe/nodes/placed-pods.ts";
import { leaveNode, noteAttempt, noteEvent } from "../observe/nodes/placed-pods.ts";
import type { ClusterStatistics } from "../observe/outages/cluster-statistics.ts";
import type { CountedPod, Progress } from "../observe/progress/progress.ts";
import { RESEND_AFTER } from "../schedule/checks.ts";
import { DelayQueue } from "../schedule/delay-queue.ts";
import type { Messages } from "../schedule/messages.ts";
import type { Incidents } from "./incidents.ts";
import { type OwnerEntry, type OwnerIndex, startingIn } from "./owner-index.ts";

/** All that is kept of a pod. There are 150,000 of these in a full-size cluster. */
export interface WatchedPod extends PlacedPod, CountedPod {
  /** The key of the pod's trigger. Empty while the pod is healthy. */
  key: string;
  /** The cause in the pod's latest Warning Event. */
  warning: string;
  /** How often the current trigger has been sent. Negative if once is enough. */
  tries: number;
  gated: boolean;
  /** The pod only waits for a node. */
  queued: boolean;
  /** Set if the pod failed before anybody deleted it. `peersUp`: no other pod of the job was still starting then. */
  crash: { peersUp: boolean } | undefined;
  tick: number;
}

/** Enough to pass over the pods of Deployments and the like without reading them. */
const parseOwners = parserOf(
  z.object({
    metadata: z.object({ ownerReferences: z.array(z.object({ kind: z.string() })).nullish() }),
  }),
);

/** The Job's own watch may be a moment behind, and show that the pods went because it finished. */
const SETTLE = SECOND;

/** An error with no incident is sent again this often, because the exporter cannot see a namespace being switched on. */
const REMIND_EVERY = 4 * MINUTE;

/** Follows job pods, and asks for a check when one becomes unhealthy or recovers. */
export class Pods {
  readonly all = new Map<string, WatchedPod>();
  readonly #delayed = new DelayQueue<WatchedPod>();
  readonly #owners: OwnerIndex;
  readonly #messages: Messages;
  readonly #incidents: Incidents;
  readonly #nodes: Nodes;
  readonly #statistics: ClusterStatistics;
  /** Unhealthy pods whose job has not been seen yet, by job. */
  readonly #early = new WeakMap<OwnerEntry, Set<WatchedPod>>();
  readonly #progress: Progress;
  /** Karpenter drops most of its Events about a burst of pods, so a node may be coming for a pod that has none. */
  #hasKarpenter = false;

  constructor(
    owners: OwnerIndex,
    messages: Messages,
    incidents: Incidents,
    nodes: Nodes,
    statistics: ClusterStatistics,
    progress: Progress,
  ) {
    this.#statistics = statistics;
    this.#progress = progress;
    this.#nodes = nodes;
    this.#owners = owners;
    this.#messages = messages;
    this.#incidents = incidents;
  }

  observe(object: unknown, deleted: boolean, tick: number, now: number): void {
    const owners = parseOwners(object).metadata.ownerReferences;
    if (owners?.length && owners.every(({ kind }) => SERVICE_KINDS.has(kind))) return;
    const slim = parsePod(object);
    const pod = slim.unschedulable ? parseWholePod(object) : slim;
    const watched = this.#find(pod, now);
    if (!watched) return;
    const { root } = watched.owner;
    watched.tick = tick;
    const failed = !watched.crash && pod.phase === "Failed" && pod.meta.deletedAt === undefined;
    const stageBefore = watched.stage;
    const wasSeenAlive = stageBefore !== undefined;
    this.#progress.podChanged(watched, pod, failed && (wasSeenAlive || now - pod.meta.createdAt < MINUTE), now);
    if (watched.stage !== stageBefore && works(pod)) this.#statistics.podStarted(root.uid, pod, now);
    if (failed) watched.crash = { peersUp: wasSeenAlive && startingIn(root) === 0 };
    for (const container of pod.containers) {
      const ranMs = container.role === "main" ? (latestRun(container)?.ranMs ?? 0) : 0;
      root.longestRunSeconds = Math.max(root.longestRunSeconds, Math.round(ranMs / SECOND));
    }
    if (deleted) this.#deleted(watched, pod, now);
    else this.#changed(watched, pod, now);
  }

  /** True if the Event was about one of these pods. */
  warn(event: KubeEvent, now: number): boolean {
    const watched = this.all.get(event.about);
    if (watched?.key !== WAITING) return watched !== undefined;
    const { root } = watched.owner;
    const cause = diagnosePodEvent(event, root.settings.patterns)?.cause;
    noteEvent(this.#nodes, watched, event, now);
    if (cause && (cause !== watched.warning || !this.#incidents.isOpen(root.uid))) {
      watched.warning = cause;
      watched.tries = 0;
      this.#delayed.setIfSooner(watched, timeFor(cause, { settings: root.settings, now }));
    }
    return true;
  }

  notePulled(event: KubeEvent, now: number): void {
    const watched = this.all.get(event.about);
    if (watched) noteEvent(this.#nodes, watched, event, now);
  }

  noteAutoscaler(event: KubeEvent, now: number): void {
    this.#hasKarpenter ||= isFromKarpenter(event);
    const watched = this.all.get(event.about);
    const word = watched && !watched.node && autoscalerWord([event]);
    if (!word) return;
    const { root } = watched.owner;
    const earlier = this.#messages.autoscalerWords.get(root);
    if (earlier && earlier.at > event.lastAt) return;
    this.#messages.autoscalerWords.set(root, { ...word, message: scrub(word.message), at: event.lastAt });
    if (word.mayScaleUp !== (earlier?.mayScaleUp ?? false) && this.#incidents.isOpen(root.uid)) {
      const details = { mayNeverFit: watched.key === "NeverFits" || undefined };
      this.#messages.podChanged(root, `autoscaler ${event.lastAt}`, this.#messages.inSlowLane(root.uid, now), details);
    }
  }

  /** For a job that is seen after its pods, as when its kind has just been installed. */
  remind(root: OwnerEntry, now: number): void {
    for (const watched of this.#early.get(root) ?? [])
      if (this.all.has(watched.uid) && watched.key !== "") this.#delayed.set(watched, now);
    this.#early.delete(root);
  }

  /** Also for a pod that was deleted while the watch was down. The reason is unknown, so it does not count as a retry. */
  forget(watched: WatchedPod, now: number): void {
    const { root } = watched.owner;
    if (this.#incidents.isOpen(root.uid) && !root.isRequeued)
      this.#messages.podChanged(root, `${watched.uid} gone`, now + SETTLE);
    this.#progress.podChanged(watched, undefined, false, now);
    leaveNode(this.#nodes, watched, now);
    this.all.delete(watched.uid);
    this.#delayed.cancel(watched);
    this.#owners.removePod(watched.owner);
  }

  nextAt(): number {
    return this.#delayed.nextAt();
  }

  fire(now: number): void {
    for (const watched of this.#delayed.takeDue(now)) {
      const { uid, key, warning, tries, queued, owner } = watched;
      const { root } = owner;
      if (root.state === "failed" || root.state === "succeeded" || root.state === "gone") continue;
      // A workflow engine reports its own failed tasks.
      if (watched.crash && root.kind.origin === "inferred") continue;
      if (root.state === "unseen") this.#early.set(root, (this.#early.get(root) ?? new Set()).add(watched));
      const isKnown = tries > 0 && this.#incidents.isOpen(root.uid);
      if (root.isActive && !isKnown && !root.optsOut) {
        const at = queued && (key === WAITING || key === "NeverFits") ? this.#messages.inSlowLane(root.uid, now) : now;
        this.#messages.podChanged(root, `${uid} ${key} ${warning}`, at, {
          suspects: [uid],
          mayNeverFit: (key === "NeverFits" && !this.#hasKarpenter) || undefined,
        });
      }
      const longest = queued || (key === WAITING && !warning) ? HOUR : REMIND_EVERY;
      if (tries >= 0) this.#delayed.set(watched, now + Math.min(longest, RESEND_AFTER * 2 ** watched.tries++));
    }
  }

  #ownerOf(pod: Pod): OwnerEntry | undefined {
    const ref = ownerOfPod(pod);
    const ofOwner = ref && this.all.get(ref.uid)?.owner;
    if (ofOwner?.kind.podsOwnPods) return ofOwner;
    return this.#owners.ownerIn(pod.meta.namespace, ref) ?? this.#owners.inferFrom(pod);
  }

  #find(pod: Pod, now: number): WatchedPod | undefined {
    const { meta } = pod;
    const known = this.all.get(meta.uid);
    if (known && known.owner.kind.origin !== "inferred") return known;
    // An inferred job's annotations are its pods', and a bare pod may be adopted.
    const earlier = JSON.stringify(known?.owner.annotated);
    const owner = this.#ownerOf(pod);
    if (known && known.owner === owner) {
      if (JSON.stringify(owner.annotated) !== earlier && (known.key !== "" || this.#incidents.isOpen(owner.uid)))
        this.#messages.jobChanged(owner, meta.version, now);
      return known;
    }
    if (known) this.forget(known, now);
    if (!owner) return undefined;
    const watched = {
      uid: meta.uid,
      owner,
      key: "",
      warning: "",
      tries: 0,
      gated: false,
      queued: false,
      crash: undefined,
      stage: undefined,
      restarts: 0,
      tick: 0,
      node: undefined,
      outcome: undefined,
      attempt: undefined,
    };
    this.all.set(meta.uid, watched);
    this.#owners.addPod(owner);
    return watched;
  }

  #changed(watched: WatchedPod, pod: Pod, now: number): void {
    const { root } = watched.owner;
    const { settings } = root;
    const startDeadline = root.annotation("startDeadline") ?? settings.startDeadline;
    watched.gated ||= pod.gated;
    const waitingSince = watched.gated ? now : Math.min(now, pod.scheduledAt ?? pod.meta.createdAt);
    const fitsNoNode = pod.placement && !this.#hasKarpenter && this.#nodes.fitsNone(pod.placement);
    const trigger = triggerOf(pod, {
      settings,
      startDeadline,
      waitingSince,
      fitsNoNode,
      isWrapped: root.isWrapped,
      now,
    });
    const key = trigger?.key ?? "";
    if (key !== "" && key !== WAITING && pod.meta.deletedAt === undefined) this.#statistics.podFails(root.uid, now);
    const leftQueue = watched.queued && Boolean(pod.node);
    watched.queued = trigger !== undefined && !pod.node && !startDeadline;
    if (leftQueue) this.#messages.autoscalerWords.delete(root);
    // A requeue takes pods away and makes new ones. Only an attempt that fails or starts is news.
    const isExpected = root.isRequeued || (key === WAITING && this.#incidents.get(root.uid)?.isRetrying);
    const isNews = this.#incidents.isOpen(root.uid) && !isExpected;
    if (leftQueue && isNews) this.#messages.podChanged(root, `${watched.uid} placed`, now + SETTLE);
    noteAttempt(this.#nodes, watched, pod, key, now);
    if (key === watched.key) {
      if (trigger && watched.tries === 0) this.#delayed.setIfSooner(watched, trigger.at);
      return;
    }
    if (trigger?.continues && watched.key.startsWith(trigger.continues)) return;

    watched.key = key;
    watched.tries = trigger?.lasting ? 0 : -1;
    if (trigger) this.#delayed.set(watched, trigger.at);
    else this.#delayed.cancel(watched);
    if (isNews) this.#messages.podChanged(root, `${watched.uid} ${key}`, now + SETTLE);
  }

  #deleted(watched: WatchedPod, pod: Pod, now: number): void {
    const { root } = watched.owner;
    const failed = watched.crash && !pod.disrupted ? failedContainer(pod) : undefined;
    // A pod that never had a node was no attempt.
    const attempted = pod.phase !== "Succeeded" && Boolean(pod.node);
    const counts = root.countsLostPods && attempted && (!pod.disrupted || restartsOf(pod) > 0);
    if ((failed || counts) && root.kind.origin !== "inferred" && root.state === "active" && !root.optsOut) {
      const gone: GonePod = {
        name: pod.meta.name,
        uid: pod.meta.uid,
        ...root.kind.replicaOf(pod),
        createdAt: isoOf(pod.meta.createdAt),
        restarts: restartsOf(pod),
        disrupted: pod.disrupted,
        crash: failed && {
          container: failed.container.name,
          exitCode: failed.run.exitCode,
          reason: failed.run.reason.slice(0, 64),
          ranSeconds: failed.run.ranMs / SECOND,
          peersUp: watched.crash?.peersUp || undefined,
        },
      };
      this.#messages.podChanged(root, `${gone.uid} gone`, now + SETTLE, { gone: [gone] });
    }
    this.forget(watched, now);
  }
}
