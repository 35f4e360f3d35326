import type { Meta } from "../kubernetes/objects/meta.ts";

export const INSTALL_HOOKS = ["helm.sh/hook", "argocd.argoproj.io/hook"];

/** A job that Helm, Argo CD or k3s runs to install something. */
export const isInstallHook = ({ annotations, owner }: Meta) =>
  INSTALL_HOOKS.some((key) => key in annotations) || owner?.kind === "HelmChart";
