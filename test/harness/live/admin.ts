import { ApiCluster } from "../../../shared/kubernetes/api/api-cluster.ts";
import { discoverKinds, served } from "../../../shared/kubernetes/api/discovery.ts";
import { connectByKubeconfig } from "../../../shared/kubernetes/api/kubeconfig.ts";
import { WORKLOADS } from "../../../shared/kubernetes/objects/kueue-workload.ts";
import { exec } from "../exec.ts";
import { manifestOf } from "../manifests.ts";
import { KUBECONFIG } from "./settings.ts";

/** For polling, where a kubectl for each request would starve the operators of a small machine. */
export const api = new ApiCluster(connectByKubeconfig({ kubeconfig: KUBECONFIG }));

const run = (args: string[], input?: string) => exec("kubectl", [`--kubeconfig=${KUBECONFIG}`, ...args], { input });

export const kubectl = (...args: string[]) => run(args);

export async function apply(...objects: (object | string)[]) {
  const input = objects.map((object) => `---\n${typeof object === "string" ? object : JSON.stringify(object)}\n`);
  await run(["apply", "--server-side", "--force-conflicts", "--filename=-"], input.join(""));
}

export async function createNamespace(name: string) {
  const metadata = { namespace: name, name: "argo-executor" };
  const apiGroup = "rbac.authorization.k8s.io";
  const apiVersion = `${apiGroup}/v1`;
  const rules = [{ apiGroups: ["argoproj.io"], resources: ["workflowtaskresults"], verbs: ["create", "patch"] }];
  const subjects = [{ kind: "ServiceAccount", namespace: name, name: "default" }];
  await apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name } },
    // Argo's pods report their results themselves.
    { apiVersion, kind: "Role", metadata, rules },
    { apiVersion, kind: "RoleBinding", metadata, subjects, roleRef: { apiGroup, kind: "Role", name: metadata.name } },
  );
}

const config = JSON.parse(await kubectl("config", "view", "--minify", "--flatten", "--output=json"));

/** The same cluster as another user. */
export const kubeconfigFor = (token: string) => ({ ...config, users: [{ ...config.users[0], user: { token } }] });

export const hasKueue = (await served(api, [WORKLOADS])).length > 0;

const kinds = await discoverKinds(api);

/** Whether the cluster serves these manifests' kinds. Their operators are then taken to be running. */
export const has = (...ids: string[]) =>
  ids
    .map(manifestOf)
    .every(({ resource: { apiVersion, kind } }) =>
      kinds.some(({ resource }) => resource.apiVersion === apiVersion && resource.kind === kind),
    );
