import { spawnSync } from "node:child_process";
import { findOnPath } from "./exec.ts";

/** Says what the machine lacks, or nothing if it meets the requirement. */
type Requirement = () => string | undefined;

const linux: Requirement = () => (process.platform === "linux" ? undefined : "this is not Linux");
const root: Requirement = () => (process.getuid?.() === 0 ? undefined : "the user is not root");
const programs = (...names: string[]): Requirement[] =>
  names.map((name) => () => (findOnPath(name) ? undefined : `${name} is not on the PATH`));

const UNSHARE_FLAGS = ["--net", "--mount", "--uts", "--cgroup", "--pid", "--fork", "--mount-proc"];
const namespaces: Requirement = () => {
  const { status, stderr } = spawnSync("unshare", [...UNSHARE_FLAGS, "true"], { encoding: "utf8" });
  return status === 0 ? undefined : `namespaces cannot be created (${stderr.trim()})`;
};

const chromium: Requirement = () => {
  if (findOnPath("chromium")) return undefined;
  const lack = firstUnmet([linux, root, ...programs("apt-get", "flock")]);
  return lack && `chromium is not on the PATH and cannot be installed, as ${lack}`;
};

const namedCluster: Requirement = () =>
  process.env.UNSTICK_LIVE_KUBECONFIG
    ? undefined
    : "UNSTICK_LIVE_KUBECONFIG names no cluster (see docs/development/testing.md)";

const TIERS = {
  tools: [linux, ...programs("micromamba", "flock")],
  browser: [chromium],
  cluster: [linux, root, ...programs("micromamba", "flock", "apt-get", "openssl", "unshare", "nsenter"), namespaces],
  operators: [namedCluster],
};

export type Tier = keyof typeof TIERS;

export function whyUnavailable(tier: Tier): string | undefined {
  return firstUnmet(TIERS[tier]);
}

function firstUnmet(requirements: Requirement[]): string | undefined {
  for (const requirement of requirements) {
    const lack = requirement();
    if (lack) return lack;
  }
  return undefined;
}
