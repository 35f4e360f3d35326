import type { KubeEvent } from "../../kubernetes/objects/kube-event.ts";
import type { Container, Pod } from "../../kubernetes/objects/pod.ts";
import { MINUTE } from "../../runtime/duration.ts";
import { concerning, lastTime } from "../events.ts";
import type { Facts } from "../facts.ts";
import type { Track } from "../memory.ts";
import type { StartError } from "../symptom.ts";

/** Why a pod's error may be out of date: its waiting reason stays as it was for as long as the next pull runs. */
export function pullUnderWay({ pod, container, churn }: StartError, { events, now }: Facts): string | undefined {
  const own = events.get(pod.meta.uid);
  if (!own || !container) return undefined;
  return churn ? ownPull(own, container, churn, now) : siblingPull(own, pod, container);
}

/** The kubelet's longest back-off is five minutes, and it sends a throttled Event as often. */
const LONGEST_SILENCE = 6.5 * MINUTE;

function ownPull(events: KubeEvent[], container: Container, churn: NonNullable<Track["churn"]>, now: number) {
  const failures = /^(Failed|BackOff|InspectFailed|ErrImageNeverPull)$/;
  const failedAt = Math.max(lastTime(events, failures), churn.after ?? 0);
  if (lastTime(events, /^Pulling$/) > Math.max(failedAt, lastTime(events, /^Pulled$/))) return "a pull is under way";
  if (lastTime(concerning(events, container), /^Pulled$/) > failedAt) return "the image has just been pulled";
  // The kubelet may have dropped the Pulling Event. A pull that keeps failing is never this quiet.
  const backsOff = container.state.is === "waiting" && /^(ErrImagePull|ImagePullBackOff)$/.test(container.state.reason);
  if (backsOff && now - Math.max(failedAt, churn.by) > LONGEST_SILENCE) return "a pull seems to be under way";
  return undefined;
}

/** The kubelet starts a pod's containers in turn, so it does not retry this one while it pulls for another. */
function siblingPull(events: KubeEvent[], pod: Pod, { name }: Container) {
  const isPulling = (sibling: Container) => {
    const own = events.filter(({ container, message }) =>
      container ? container === sibling.name : message.includes(`"${sibling.image}"`),
    );
    return lastTime(own, /^Pulling$/) > lastTime(own, /^(Pulled|Failed|BackOff)$/);
  };
  const underWay = pod.containers.some(
    (other) => other.name !== name && other.state.is !== "running" && isPulling(other),
  );
  return underWay ? "another container's pull is under way" : undefined;
}
