import { resolve } from "node:path";

const { env } = process;

// Never KUBECONFIG or ~/.kube/config: nobody should break jobs in a cluster that they did not name for it.
if (!env.UNSTICK_LIVE_KUBECONFIG) {
  throw new Error(
    "Set UNSTICK_LIVE_KUBECONFIG to the kubeconfig of a cluster for tests. See docs/development/testing.md.",
  );
}

export const KUBECONFIG = resolve(env.UNSTICK_LIVE_KUBECONFIG);

export const IMAGES = {
  /** Busybox. */
  ok: env.UNSTICK_LIVE_IMAGE ?? "registry.test/ok/busybox:1",
  /** One that its registry says does not exist. */
  missing: env.UNSTICK_LIVE_MISSING_IMAGE ?? "registry.test/missing/busybox:1",
};
