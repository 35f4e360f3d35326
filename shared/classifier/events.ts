import type { KubeEvent } from "../kubernetes/objects/kube-event.ts";
import type { Container } from "../kubernetes/objects/pod.ts";
import { HOUR, MINUTE, parseDuration } from "../runtime/duration.ts";

/** The kubelet repeats a failure's Event at least every five minutes or so, and controllers every seventeen. */
export const STALE_EVENT = 20 * MINUTE;

export function latest(events: KubeEvent[], test: (event: KubeEvent) => boolean): KubeEvent | undefined {
  return events.reduce<KubeEvent | undefined>(
    (best, event) => (test(event) && event.lastAt >= (best?.lastAt ?? 0) ? event : best),
    undefined,
  );
}

export const lastTime = (events: KubeEvent[], reasons: RegExp) =>
  latest(events, ({ reason }) => reasons.test(reason))?.lastAt ?? 0;

export const concerning = (events: KubeEvent[], { name }: Container) =>
  events.filter(({ container }) => (container ?? name) === name);

/** Which probe the kubelet last killed a container for. The kubelet throttles Events, so one up to an hour old counts. */
export function killingProbe(events: KubeEvent[], container: Container | undefined, now: number): string | undefined {
  const kill = latest(container ? concerning(events, container) : events, ({ reason }) => reason === "Killing");
  return kill && now - kill.lastAt < HOUR ? /failed (liveness|startup) probe/.exec(kill.message)?.[1] : undefined;
}

/** The pull that an Event reports, if the registry served one. A long pull may have begun before an outage did. */
export function pullIn({
  reason,
  message,
  createdAt,
  firstAt,
}: KubeEvent): { image: string; beganAt: number } | undefined {
  const [, image, took = ""] =
    (reason === "Pulled" && /^Successfully pulled image "([^"]+)"(?: in (\S+))?/.exec(message)) || [];
  // The API server's clock is safer than the node's.
  return image ? { image, beganAt: (createdAt ?? firstAt) - (parseDuration(took) ?? 0) } : undefined;
}
