import type { RecordedCrash } from "../../events/crash.ts";
import { stampOf } from "../../shared/kubernetes/objects/meta.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import type { Notification } from "../recordings/records.ts";

export type Fields = Record<string, unknown>;
export type Strings = Record<string, string>;

export type KubeObject = {
  apiVersion: string;
  kind: string;
  metadata: Fields & { name: string; namespace?: string; uid: string; labels?: Strings; annotations?: Strings };
} & Fields;

const START = Date.parse("2026-06-01T08:00:00Z");

/** In seconds. A problem with no end lasts this long, or for as long as its scenario. */
export const FOREVER = 20_000;

export const stamp = (seconds: number) => stampOf(START + seconds * SECOND);

export function every(step: number, from: number, until: number): number[] {
  return Array.from({ length: Math.ceil((until - from) / step) }, (_, index) => from + index * step);
}

/** A made-up recording. Every time in it is in seconds from 2026-06-01T08:00:00Z. */
export class Scenario {
  /** How long it is replayed for. */
  readonly seconds: number;
  /** @internal */
  readonly start = START;
  /** @internal */
  notifications: Notification[] = [];
  #uids = 0;

  constructor({ seconds = 3600 }: { seconds?: number } = {}) {
    this.seconds = seconds;
  }

  /** Any object, as a watch would show it at this time. */
  emit(at: number, object: KubeObject, deleted = false): void {
    this.notifications.push(this.#notification(at, structuredClone(object), deleted));
  }

  /** One Kubernetes Event about an object, repeated at each of these times. */
  event(
    about: KubeObject,
    times: number[],
    reason: string,
    message: string,
    { type = "Warning", container }: { type?: "Normal" | "Warning"; container?: string } = {},
  ): void {
    const { name, namespace, uid } = about.metadata;
    const id = this.uid();
    const fieldPath = container && `spec.containers{${container}}`;
    for (const at of times) {
      this.emit(at, {
        apiVersion: "v1",
        kind: "Event",
        metadata: { name: id, namespace, uid: id },
        involvedObject: { apiVersion: about.apiVersion, kind: about.kind, namespace, name, uid, fieldPath },
        type,
        reason,
        message,
        firstTimestamp: stamp(times[0] ?? at),
        lastTimestamp: stamp(at),
      });
    }
  }

  namespace(name: string, labels?: Strings, at = 0): void {
    this.emit(at, { apiVersion: "v1", kind: "Namespace", metadata: { name, uid: `namespace-${name}`, labels } });
  }

  /** @internal */
  crash(at: number, crash: RecordedCrash): void {
    this.notifications.push({ ...this.#notification(at, undefined, false), crash });
  }

  /** @internal */
  get forever(): number {
    return Math.max(FOREVER, this.seconds);
  }

  /** @internal */
  uid(): string {
    return `uid-${`${++this.#uids}`.padStart(6, "0")}`;
  }

  /** @internal */
  until(seconds: number): Notification[] {
    const end = this.#notification(seconds, undefined, false);
    return [...this.notifications.filter(({ time }) => time <= end.time).sort((a, b) => a.time - b.time), end];
  }

  #notification(at: number, object: KubeObject | undefined, deleted: boolean): Notification {
    const line = this.notifications.length + 1;
    return { time: START + Math.round(at * SECOND), object, deleted, source: "scenario", line };
  }
}
