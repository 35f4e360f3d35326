import { OBSERVED, type RecordingContent } from "../../events/recording.ts";
import type { Sink } from "../../exporter/watch/list-watch.ts";
import { inferredJobOf, ownerOfPod } from "../../shared/kinds/inferred.ts";
import { kindOf } from "../../shared/kinds/registry.ts";
import { parseKubeEvent } from "../../shared/kubernetes/objects/kube-event.ts";
import { type Meta, parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { parsePod } from "../../shared/kubernetes/objects/pod.ts";
import { EVENTS, NAMESPACES, NODES, PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import type { Pattern, Policy } from "../../shared/policy/schema.ts";
import { type OwnerChain, settingsFor } from "../../shared/policy/settings.ts";
import { sourceOf } from "../../shared/waits/sources.ts";
import type { CrashRecorder } from "./crash-recorder.ts";
import { labelsNamedBy } from "./kept-keys.ts";
import { awaitedBy } from "./linked-objects.ts";
import { OrphanBuffer } from "./orphan-buffer.ts";
import { redactEvent, redactJob, redactLinked, redactNamespace, redactNode, redactPod } from "./redact.ts";

interface Known {
  resource: Resource;
  namespace: string;
  /** As last written. Text takes far less memory than objects. */
  json: string;
  /** The labels that its pods must keep, for its selector to find them. */
  selects: string[];
  tick: number;
}

/** Chooses which notifications belong in a recording: changes to nodes, jobs, their pods, and the Events about those two. */
export class Recorder {
  readonly #known = new Map<string, Known>();
  readonly #waiting = new OrphanBuffer<() => void>();
  readonly #policy: Policy;
  readonly #labels: string[];
  readonly #patterns: Pattern[];
  readonly #write: (content: RecordingContent) => void;
  readonly #now: () => number;
  readonly #crashes: CrashRecorder | undefined;
  #tick = 0;

  constructor(policy: Policy, write: (content: RecordingContent) => void, now: () => number, crashes?: CrashRecorder) {
    this.#crashes = crashes;
    this.#policy = policy;
    this.#labels = labelsNamedBy(policy);
    this.#patterns = [policy, ...policy.overrides].flatMap(({ patterns }) => patterns ?? []);
    this.#write = write;
    this.#now = now;
  }

  sinkFor(resource: Resource, namespace: string | undefined): Sink {
    return {
      observe: (type, object) => this.#observe(resource, object, type === "DELETED"),
      // An object that the list does not show was deleted while the watch was down.
      beginList: () => {
        const start = this.#tick;
        return () => {
          for (const [uid, known] of this.#known) {
            const covered = known.resource === resource && (namespace ?? known.namespace) === known.namespace;
            if (!covered || known.tick > start) continue;
            this.#known.delete(uid);
            const object = JSON.parse(known.json);
            this.#write({ type: OBSERVED, data: { type: "DELETED", object } });
            if (resource === PODS) this.#noteCrashes(object, true);
          }
        };
      },
    };
  }

  #observe(resource: Resource, whole: unknown, deleted: boolean): void {
    const meta = parseMeta(whole);
    const former = this.#known.get(meta.uid);
    const awaited = belongsTo(resource, whole, this.#policy);
    const owner = awaited === undefined ? undefined : this.#known.get(awaited);
    if (awaited !== undefined && !owner && !former) {
      if (awaited) this.#waiting.add(awaited, () => this.#observe(resource, whole, deleted), this.#now());
      return;
    }
    const kind = kindOf(resource, this.#policy);
    const selects = kind ? Object.keys(kind.parse(whole).podLabels ?? {}) : ((owner ?? former)?.selects ?? []);
    const object = this.#redact(resource, whole, selects);
    const json = JSON.stringify(object);
    this.#known.set(meta.uid, { resource, namespace: meta.namespace, json, selects, tick: ++this.#tick });
    if (deleted || json !== former?.json) {
      this.#write({ type: OBSERVED, data: { type: deleted ? "DELETED" : former ? "MODIFIED" : "ADDED", object } });
    }
    if (resource === PODS) this.#noteCrashes(whole, deleted);
    for (const observe of this.#waiting.take(meta.uid)) observe();
    if (deleted) this.#known.delete(meta.uid);
  }

  #noteCrashes(object: unknown, deleted: boolean): void {
    const pod = parsePod(object);
    const patterns = () => settingsFor(this.#policy, this.#ownersOf(pod.meta, PODS.kind)).crashPatterns;
    this.#crashes?.observe(pod, deleted, patterns);
  }

  /** An object and those above it, as far as they are recorded. A set guards against owners that own each other. */
  #ownersOf(meta: Meta, kind: string, seen = new Set<string>()): OwnerChain {
    const owner = seen.add(meta.uid).has(meta.owner?.uid ?? "") ? undefined : this.#known.get(meta.owner?.uid ?? "");
    const above = owner ? this.#ownersOf(parseMeta(JSON.parse(owner.json)), owner.resource.kind, seen) : [];
    return [{ ref: { kind }, meta }, ...above];
  }

  #redact(resource: Resource, object: unknown, selects: string[]): object {
    const kind = kindOf(resource, this.#policy);
    if (kind) return redactJob(kind, object, this.#labels);
    const source = sourceOf(resource)?.source;
    if (source) return redactLinked(resource, source, object);
    if (resource === NAMESPACES) return redactNamespace(object);
    if (resource === NODES) return redactNode(object);
    return resource === PODS ? redactPod(object, [...selects, ...this.#labels]) : redactEvent(object, this.#patterns);
  }
}

/** The UID of the owner or subject that must be recorded before this object is. Empty if it has none. */
function belongsTo(resource: Resource, object: unknown, policy: Policy): string | undefined {
  if (resource === EVENTS) return parseKubeEvent(object).about;
  const source = sourceOf(resource)?.source;
  if (source) return awaitedBy(source, object);
  if (resource !== PODS) return undefined;
  const pod = parsePod(object);
  const owner = ownerOfPod(pod);
  if (inferredJobOf(pod, policy)) return undefined;
  return owner && kindOf(owner, policy) ? owner.uid : "";
}
