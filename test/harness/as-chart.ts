import { ofKind, render } from "./helm.ts";
import { startUnstick } from "./unstick.ts";

export const CLUSTER_WIDE =
  "clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings";

/**
 * Applies all that the chart renders for host `run` but its Deployment, and starts that one's command outside the
 * cluster, with its arguments, policy and account. `file` is from `suiteFiles`.
 */
export async function runAsChart(cluster, file, values: object) {
  const home = await cluster.namespace("unstick");
  const objects = await render({ crd: { install: false }, ...values }, home, "--no-hooks");
  await cluster.apply(...objects.filter(({ kind }) => kind !== "Deployment"));

  const { serviceAccountName, containers } = ofKind(objects, "Deployment")[0].spec.template.spec;
  const token = (await cluster.kubectl("create", "token", serviceAccountName, "-n", home)).trim();
  const kubeconfig = cluster.kubeconfigWith({ token });
  const policy = file(`${home}.yaml`, ofKind(objects, "ConfigMap")[0].data["policy.yaml"]);
  const unstick = startUnstick([...containers[0].args, `--policy=${policy}`, "--metrics-address=127.0.0.1:0"], {
    env: { KUBECONFIG: kubeconfig },
  });
  await unstick.waitForLog(/"watching"/);
  return {
    unstick,
    kubeconfig,
    user: `system:serviceaccount:${home}:${serviceAccountName}`,
    async stop() {
      await unstick.stop("SIGKILL");
      await cluster.kubectl("delete", CLUSTER_WIDE, `--selector=app.kubernetes.io/instance=${home}`);
    },
  };
}
