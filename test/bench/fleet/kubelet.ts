import { MINUTE, SECOND } from "../../../shared/runtime/duration.ts";
import { ASSUMED } from "./assumptions.ts";
import { ENDINGS } from "./endings.ts";
import type { Ending, Node, Pod, Setback } from "./state.ts";
import type { World } from "./world.ts";

/** The kubelet's defaults. */
const SYNC_EVERY = 12 * SECOND;
const RUNTIME_TIMEOUT = 2 * MINUTE;
const BACK_OFF_RESETS_AFTER = 10 * MINUTE;
const backOff = (failures: number) => Math.min(5 * MINUTE, 10 * SECOND * 2 ** (failures - 1));

const NO_DEVICES =
  "Allocate failed due to no healthy devices present; cannot allocate unhealthy devices nvidia.com/gpu, which is unexpected";

/** Every node's kubelet. It takes a pod through mount, pull, create and start, and ends it. */
export class Kubelet {
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  admit(pod: Pod, node: Node): void {
    this.#world.api.putPod(pod);
    if (node.power === "on") pod.next.set(2 * SECOND, () => this.#mount(pod, node));
    else this.#world.ledger.setBack(pod, "reboot");
  }

  /** The pod's container has ended by itself. */
  exit(pod: Pod, ending: Ending): void {
    const { api, clock } = this.#world;
    const node = pod.bound?.node;
    const run = this.#stopContainer(pod, ending);
    if (!node || ending.exitCode === 0 || pod.job.spec.restartPolicy === "Never") {
      this.#end(pod);
      return;
    }
    api.putPod(pod);
    if (clock.now - (run.startedAt ?? clock.now) > BACK_OFF_RESETS_AFTER) pod.backOffs = 0;
    // The first restart has no back-off.
    const wait = pod.backOffs > 0 ? backOff(pod.backOffs) : 0;
    pod.backOffs++;
    pod.next.set(SECOND, () => {
      pod.lastRun = run;
      if (wait > 0) {
        api.record(pod, "Warning", "BackOff", `Back-off restarting failed container main in pod ${pod.name}`);
        this.#wait(pod, "CrashLoopBackOff", `back-off ${wait / SECOND}s restarting failed container=main`);
      }
      pod.next.set(wait, () => this.#create(pod, node));
    });
  }

  /** Somebody has deleted the pod. `disruption` is the reason, if the deletion is an eviction. */
  terminate(pod: Pod, disruption?: string): void {
    if (pod.deletedAt) return;
    const running = pod.container.is === "running";
    pod.deletedAt = this.#world.clock.now;
    pod.disruption = disruption;
    this.freeze(pod);
    this.#world.api.putPod(pod);
    if (pod.bound && pod.bound.node.power !== "on") return;
    pod.next.set(running ? ASSUMED.stopTakes : SECOND, () => {
      this.#stopContainer(pod, running ? ENDINGS.stopped : ENDINGS.vanished);
      this.#end(pod);
    });
  }

  /** The pod does nothing more, and its status stays as it is. */
  freeze(pod: Pod): void {
    pod.next.clear();
    pod.healthy = false;
    this.#world.emit("containerStopped", pod);
  }

  /** After a reboot the kubelet admits its pods again, before the device plugin is back. */
  refuse(pod: Pod): void {
    pod.refusal = NO_DEVICES;
    this.#world.api.record(pod, "Warning", "UnexpectedAdmissionError", NO_DEVICES);
    this.#stopContainer(pod, ENDINGS.vanished);
    this.#end(pod);
  }

  #mount(pod: Pod, node: Node): void {
    if (pod.job.spec.mistake?.is === "sharedDisk" && pod.index > 0) {
      const message = `Multi-Attach error for volume "pvc-${pod.job.spec.name}" Volume is already exclusively attached to one node and can't be attached to another`;
      this.#world.ledger.setBack(pod, "typo");
      this.#world.api.record(pod, "Warning", "FailedAttachVolume", message);
      return;
    }
    pod.sandboxAt = this.#world.clock.now;
    this.#pull(pod, node);
  }

  #pull(pod: Pod, node: Node): void {
    const { api } = this.#world;
    const { image } = pod.job.spec;
    const pulled = (message: string) => {
      const isNew = !node.images.includes(image);
      node.images = [...node.images.filter((other) => other !== image), image].slice(-ASSUMED.imagesPerNode);
      if (isNew) api.putNode(node);
      api.record(pod, "Normal", "Pulled", message);
      pod.backOffs = 0;
      this.#create(pod, node);
    };
    if (node.images.includes(image)) {
      pulled(`Container image "${image}" already present on machine`);
      return;
    }
    api.record(pod, "Normal", "Pulling", `Pulling image "${image}"`);
    const error = this.#pullError(pod);
    if (error) {
      pod.next.set(SECOND, () => this.#failPull(pod, node, error.message, error.setback));
      return;
    }
    const takes = pod.job.dice.time(ASSUMED.pull);
    const took = `${takes / SECOND}s`;
    pod.next.set(takes, () => pulled(`Successfully pulled image "${image}" in ${took} (${took} including waiting).`));
  }

  #pullError({ job }: Pod): { message: string; setback: Setback } | undefined {
    const { image, mistake, late } = job.spec;
    const failed = `failed to pull and unpack image "${image}": failed to resolve reference "${image}"`;
    const notFound = `rpc error: code = NotFound desc = ${failed}: ${image}: not found`;
    if (this.#world.registryIsDown) {
      const message = `${failed}: unexpected status from HEAD request to https://registry.example.com/v2/: 503 Service Unavailable`;
      return { message, setback: "registry outage" };
    }
    if (mistake?.is === "imageTypo") return { message: notFound, setback: "typo" };
    if (late?.is === "image" && this.#world.clock.now < late.until)
      return { message: notFound, setback: "late image, Secret or data" };
    return undefined;
  }

  #failPull(pod: Pod, node: Node, error: string, setback: Setback): void {
    const { api, ledger } = this.#world;
    const { image } = pod.job.spec;
    ledger.setBack(pod, setback);
    api.record(pod, "Warning", "Failed", `Failed to pull image "${image}": ${error}`);
    api.record(pod, "Warning", "Failed", "Error: ErrImagePull");
    this.#wait(pod, "ErrImagePull", error);
    pod.next.set(SYNC_EVERY, () => {
      api.record(pod, "Normal", "BackOff", `Back-off pulling image "${image}"`);
      api.record(pod, "Warning", "Failed", "Error: ImagePullBackOff");
      this.#wait(pod, "ImagePullBackOff", `Back-off pulling image "${image}": ErrImagePull: ${error}`);
      pod.next.set(backOff(++pod.backOffs), () => this.#pull(pod, node));
    });
  }

  #create(pod: Pod, node: Node): void {
    const { api, clock, ledger } = this.#world;
    const { name, mistake, late } = pod.job.spec;
    const fail = (reason: string, message: string) => {
      api.record(pod, "Warning", "Failed", `Error: ${message}`);
      this.#wait(pod, reason, message);
      pod.next.set(SYNC_EVERY, () => this.#create(pod, node));
    };
    if (mistake?.is === "secretTypo" || (late?.is === "secret" && clock.now < late.until)) {
      ledger.setBack(pod, mistake ? "typo" : "late image, Secret or data");
      fail("CreateContainerConfigError", `secret "${name}-token" not found`);
    } else if (node.fault?.symptom === "runtimeHangs") {
      ledger.setBack(pod, "bad node");
      pod.next.set(RUNTIME_TIMEOUT, () => fail("CreateContainerError", "context deadline exceeded"));
    } else pod.next.set(SECOND, () => this.#start(pod, node));
  }

  #start(pod: Pod, node: Node): void {
    const { api, clock, ledger } = this.#world;
    const fail = (setback: Setback, ending: Ending) => {
      ledger.setBack(pod, setback);
      api.record(pod, "Warning", "Failed", `Error: ${ending.message}`);
      this.exit(pod, ending);
    };
    if (pod.lastRun) {
      pod.restarts++;
      this.#world.emit("containerRestarted", pod);
    }
    if (node.fault?.symptom === "noDriver") fail("bad node", ENDINGS.noDriver);
    else if (clock.now < node.driverLoadsAt) fail("warm-up", ENDINGS.noDriver);
    else if (pod.job.spec.mistake?.is === "commandTypo") fail("typo", ENDINGS.noCommand);
    else {
      pod.container = { is: "running", startedAt: clock.now };
      api.record(pod, "Normal", "Started", "Started container main");
      api.putPod(pod);
      this.#world.emit("containerStarted", pod);
    }
  }

  #wait(pod: Pod, reason: string, message: string): void {
    const { container } = pod;
    pod.container = { is: "waiting", reason, message };
    if (container.is !== "waiting" || container.reason !== reason) this.#world.api.putPod(pod);
  }

  #stopContainer(pod: Pod, ending: Ending) {
    const startedAt = pod.container.is === "running" ? pod.container.startedAt : undefined;
    const run = { ...ending, startedAt, finishedAt: this.#world.clock.now };
    pod.container = { is: "terminated", run };
    this.freeze(pod);
    return run;
  }

  #end(pod: Pod): void {
    const { api, ledger, pods } = this.#world;
    ledger.settle(pod.job);
    pod.job.pods.delete(pod);
    pods.delete(pod.name);
    if (pod.bound) {
      pod.bound.node.pods.delete(pod);
      pod.bound.node.freeGpus += pod.job.spec.gpus;
    }
    api.putPod(pod);
    if (pod.deletedAt) api.removePod(pod);
    this.#world.emit("podEnded", pod);
  }
}
