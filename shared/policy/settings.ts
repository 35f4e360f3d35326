import { CAUSES, type Cause, type CauseClass, CLASSES, type Response } from "../classifier/causes.ts";
import type { CrashPattern } from "../crashes/crash.ts";
import type { Meta, StringMap } from "../kubernetes/objects/meta.ts";
import { HOUR, MINUTE } from "../runtime/duration.ts";
import type { Layer, Mode, Pattern, Policy } from "./schema.ts";
import { fitsWildcard } from "./wildcard.ts";

export interface SourcedResponse extends Response {
  /** The setting that decided it, for people. */
  setting: string;
}

/** The policy as it applies to one job. */
export interface Settings {
  mode: Mode | undefined;
  maxMode: Mode;
  minMode: Mode;
  maxHold: number | undefined;
  requeue: { enabled: boolean; firstWait: number; longestWait: number; giveUpAfter: number; hangRestarts: number };
  startDeadline: number | undefined;
  /** From the job's annotation. */
  hangAfter?: number;
  crashLoop: { restarts: number; stableAfter: number };
  replacements: number;
  patience: number;
  /** Absent for the default, which is never longer than the grace. */
  notice: number | undefined;
  /** An override that matches the job asks for enforce. */
  enforcedByOverride: boolean;
  /** The job installs something, and nobody has asked for more than reports about it. */
  installer?: boolean;
  /** The job is a bare pod, and nobody has allowed those to be ended. */
  sparesPod?: boolean;
  countRetries: boolean;
  keepLogLines: number;
  /** Also where the job is only observed. */
  readLogs: boolean;
  publishErrors: boolean;
  crashPatterns: CrashPattern[];
  sidecars: string[];
  patterns: Pattern[];
  /** `asClass` differs from the cause's own class when a pod's peers show that its node is at fault. */
  respondTo(cause: Cause, asClass?: CauseClass): SourcedResponse;
}

const KNOWN_SIDECARS = [
  "istio-proxy",
  "linkerd-proxy",
  "envoy",
  "envoy-sidecar",
  "consul-dataplane",
  "kuma-sidecar",
  "daprd",
  "vault-agent",
  "cloud-sql-proxy",
  "cloudsql-proxy",
  "fluent-bit",
  "fluentd",
  "filebeat",
  "otc-container",
  "jaeger-agent",
];

/** A job and then its parents, or as much of them as a policy can tell apart. */
export type OwnerChain = { ref: { kind: string }; meta: Pick<Meta, "namespace" | "labels"> }[];

/** Those of an object's labels that make a difference under this policy. */
export function labelsThatMatter({ publishLabels, overrides }: Policy, labels: StringMap): StringMap | undefined {
  const keys = [...publishLabels, ...overrides.flatMap(({ match }) => Object.keys(match.labels ?? {}))];
  const kept = keys.length > 0 ? Object.entries(labels).filter(([key]) => keys.includes(key)) : [];
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export function settingsFor(policy: Policy, ownerChain: OwnerChain): Settings {
  const known = merged.get(policy) ?? new Map<string, Settings>();
  // The exporter asks for each notification.
  const plain = policy.overrides.length === 0 && known.get("");
  if (plain) return plain;
  const labels = inheritedLabels(ownerChain);
  const layers: [string, Layer][] = [["", policy]];
  policy.overrides.forEach((override, index) => {
    const { namespaces, kinds, labels: wanted = {} } = override.match;
    const applies =
      (namespaces?.some((name) => ownerChain.some(({ meta }) => fitsWildcard(name, meta.namespace))) ?? true) &&
      (kinds?.some((name) => ownerChain.some(({ ref }) => ref.kind === name)) ?? true) &&
      Object.entries(wanted).every(([key, value]) => labels[key] === value);
    if (applies) layers.push([`overrides[${index}].`, override]);
  });
  const key = layers.map(([path]) => path).join();
  const settings = known.get(key) ?? merge(layers);
  merged.set(policy, known.set(key, settings));
  return settings;
}

const merged = new WeakMap<Policy, Map<string, Settings>>();

function inheritedLabels(ownerChain: OwnerChain): StringMap {
  return Object.assign({}, ...ownerChain.map(({ meta }) => meta.labels).reverse());
}

/** Those of a job's labels that may leave the cluster. */
export function publishedLabels(policy: Policy, ownerChain: OwnerChain): StringMap {
  return Object.fromEntries(
    Object.entries(inheritedLabels(ownerChain)).filter(([key]) => policy.publishLabels.includes(key)),
  );
}

function merge(layers: [string, Layer][]): Settings {
  const all = layers.map(([, layer]) => layer);
  const last = <T>(pick: (layer: Layer) => T | undefined) => all.map(pick).findLast((value) => value !== undefined);
  const responses = new Map<string, SourcedResponse>();
  return {
    mode: last((layer) => layer.mode),
    maxMode: last((layer) => layer.maxMode) ?? "enforce",
    minMode: last((layer) => layer.minMode) ?? "off",
    maxHold: last((layer) => layer.maxHold),
    requeue: {
      enabled: last((layer) => layer.requeue?.enabled) ?? true,
      firstWait: last((layer) => layer.requeue?.firstWait) ?? MINUTE,
      longestWait: last((layer) => layer.requeue?.longestWait) ?? 10 * MINUTE,
      giveUpAfter: last((layer) => layer.requeue?.giveUpAfter) ?? 6 * HOUR,
      hangRestarts: last((layer) => layer.requeue?.hangRestarts) ?? 3,
    },
    startDeadline: last((layer) => layer.startDeadline) || undefined,
    crashLoop: {
      restarts: last((layer) => layer.crashLoop?.restarts) ?? 5,
      stableAfter: last((layer) => layer.crashLoop?.stableAfter) ?? 5 * MINUTE,
    },
    replacements: last((layer) => layer.replacements) ?? 3,
    patience: last((layer) => layer.patience) ?? 30 * MINUTE,
    notice: last((layer) => layer.notice),
    enforcedByOverride: all.slice(1).some(({ mode }) => mode === "enforce"),
    countRetries: last((layer) => layer.countRetries) ?? true,
    keepLogLines: last((layer) => layer.keepLogLines) ?? 0,
    readLogs: last((layer) => layer.readLogs) ?? false,
    publishErrors: last((layer) => layer.publishErrors) ?? false,
    crashPatterns: all.toReversed().flatMap((layer) => layer.crashPatterns ?? []),
    sidecars: [...KNOWN_SIDECARS, ...all.flatMap((layer) => layer.sidecars ?? [])],
    patterns: all.toReversed().flatMap((layer) => layer.patterns ?? []),
    respondTo(cause, asClass = CAUSES[cause].class) {
      const key = cause + asClass;
      const response = responses.get(key) ?? responseOf(layers, cause, asClass);
      responses.set(key, response);
      return response;
    },
  };
}

function responseOf(layers: [string, Layer][], cause: Cause, asClass: CauseClass): SourcedResponse {
  const own = asClass === CAUSES[cause].class;
  let response: SourcedResponse = { ...CLASSES[asClass], setting: `the default for class ${asClass}` };
  const apply = (change: Partial<Response> | undefined, setting: string) => {
    const { action = response.action, grace = response.grace, reportAfter = response.reportAfter } = change ?? {};
    if (change) response = { action, grace, reportAfter, setting };
  };
  if (own) apply(CAUSES[cause], `the default for ${cause}`);
  for (const [path, layer] of layers) {
    apply(layer.classes?.[asClass], `the policy's ${path}classes.${asClass}`);
    if (own) apply(layer.causes?.[cause], `the policy's ${path}causes.${cause}`);
  }
  const { action, grace, reportAfter } = response;
  return { ...response, reportAfter: action === "report" ? reportAfter : Math.min(reportAfter, grace / 2) };
}
