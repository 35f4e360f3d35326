import { HEARTBEAT, type RecordingContent, STARTED } from "../../events/recording.ts";
import { ListWatch, type WatchOptions } from "../../exporter/watch/list-watch.ts";
import { Watches } from "../../exporter/watch/watches.ts";
import manifest from "../../package.json" with { type: "json" };
import { loadPolicy } from "../../shared/files/policy-file.ts";
import { JOBS } from "../../shared/kinds/batch-job.ts";
import { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { discoverKinds } from "../../shared/kubernetes/api/discovery.ts";
import { connectByKubeconfig, type KubeconfigChoice } from "../../shared/kubernetes/api/kubeconfig.ts";
import { LOG_PERMISSIONS, missingPermissions, signalPermissions } from "../../shared/kubernetes/api/permissions.ts";
import { RightsCache } from "../../shared/kubernetes/api/rights.ts";
import { parseMeta } from "../../shared/kubernetes/objects/meta.ts";
import { EVENTS, NAMESPACES, NODES, PODS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import { MODE } from "../../shared/policy/annotations.ts";
import type { Policy } from "../../shared/policy/schema.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { sleep } from "../../shared/runtime/sleep.ts";
import { JOB_SOURCES, sourceOf, volumeClaims } from "../../shared/waits/sources.ts";
import { CrashRecorder } from "../recorder/crash-recorder.ts";
import { Recorder } from "../recorder/recorder.ts";
import { RecordingFile } from "../recorder/recording-file.ts";
import { SignalRecorder } from "../recorder/signal-recorder.ts";
import { openSource } from "./signals.ts";
import { stopSignal } from "./start.ts";

export interface RecordFlags extends KubeconfigChoice {
  namespace?: string;
  allNamespaces?: boolean;
  duration?: number;
  policy?: string;
}

const FLUSH_EVERY = SECOND;
const HEARTBEAT_EVERY = 10 * SECOND;

const say = (text: string) => process.stderr.write(`${text}\n`);
const toWatch = (resources: Resource[]) => resources.map((resource) => ({ resource, verbs: ["list", "watch"] }));

export async function record(path: string, flags: RecordFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  const connection = connectByKubeconfig(flags);
  const cluster = new ApiCluster(connection);
  const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? connection.namespace);
  const namespaces = namespace === undefined ? undefined : [namespace];
  const except = await checkPermissions(cluster, namespace, policy);
  const hasNodes = (await missingPermissions(cluster, toWatch([NODES]))).length === 0;
  if (!hasNodes) say("This account may not list and watch nodes, so they are left out.");
  if ((await missingPermissions(cluster, LOG_PERMISSIONS, namespace)).length > 0)
    say("This account may not read logs, so the kind of a crash comes from its termination message alone.");

  const file = new RecordingFile(path);
  const write = (content: RecordingContent) => file.add(content, Date.now());
  const crashes = new CrashRecorder(cluster, write);
  const recorder = new Recorder(policy, write, Date.now, crashes);
  const log = { ...silentLog, warn: (fields: object, message: string) => say(`${message}: ${JSON.stringify(fields)}`) };
  const options = { cluster, log, silenceMs: 2 * MINUTE };
  const source = await openSource(policy, cluster, namespaces);
  const signals = source && new SignalRecorder(policy, { cluster, source, log }, write);
  const rights = new RightsCache(cluster, log);
  const mayRecord = async (resource: Resource) =>
    !sourceOf(resource) || rights.isMet({ permissions: toWatch([resource]), namespace });
  const watches = new Watches({
    ...options,
    policy,
    namespaces,
    except,
    alsoWatch: [...(hasNodes ? [NODES] : []), PODS, ...volumeClaims.versions, EVENTS],
    ifInstalled: JOB_SOURCES.flatMap(({ versions }) => versions),
    mayWatch: mayRecord,
    warningsOnly: false,
    sinkFor: (resource, where) => {
      const sink = recorder.sinkFor(resource, where);
      return signals?.beside(sink, resource, where) ?? sink;
    },
  });
  const stop = new AbortController();
  const interrupted = stopSignal(silentLog);
  file.add({ type: STARTED, data: { recorder: `unstick ${manifest.version}`, namespaces } }, Date.now());
  await followModes(recorder, namespace, options, stop.signal);
  const watching = Promise.all([watches.run(stop.signal), crashes.run(stop.signal)]);

  const beat = async () => {
    const now = Date.now();
    const request = { method: "GET", path: "/version", signal: AbortSignal.timeout(5 * SECOND) } as const;
    await cluster.transport.json(request).then(
      () => file.add({ type: HEARTBEAT }, now),
      () => {},
    );
  };
  let sampling: Promise<void> | undefined;
  try {
    for (; !watches.ready && !interrupted.aborted; file.flush()) await sleep(SECOND / 10, interrupted);
    say(`Recording ${namespace ? `the namespace ${namespace}` : "all namespaces"}. Ctrl-C stops.`);
    sampling = signals?.run(stop.signal);
    const end = Date.now() + (flags.duration ?? Number.POSITIVE_INFINITY);
    for (let beatAt = 0; !interrupted.aborted && Date.now() < end; file.flush()) {
      if (Date.now() >= beatAt) {
        beatAt = Date.now() + HEARTBEAT_EVERY;
        void beat();
      }
      await sleep(Math.min(FLUSH_EVERY, end - Date.now()), interrupted);
    }
    await beat();
  } finally {
    stop.abort();
    await Promise.all([watching, sampling]);
    cluster.transport.close();
  }
  file.close();
  if (path !== "-") say(`Wrote ${file.lines} lines. See them with: unstick replay ${path}`);
}

/** Returns the kinds that must be left out. */
async function checkPermissions(
  cluster: ApiCluster,
  namespace: string | undefined,
  policy: Policy,
): Promise<Resource[]> {
  const kinds = await discoverKinds(cluster, policy);
  const needed = [...toWatch([JOBS, PODS, EVENTS]), ...signalPermissions(policy.hangs)];
  const lacking = await missingPermissions(cluster, needed, namespace);
  if (lacking.length > 0) {
    const narrower = namespace ? "" : ", or record one namespace with -n";
    throw new UserError(`This account may not ${lacking.join(", ")}`, `Ask for these rights${narrower}.`);
  }
  const resources = kinds.map(({ resource }) => resource);
  const others = await Promise.all(
    resources.map((resource) => missingPermissions(cluster, toWatch([resource]), namespace)),
  );
  const denied = resources.filter((_, index) => others[index]?.length);
  if (denied.length > 0) say(`Some kinds are left out, since this account may not ${others.flat().join(", ")}.`);
  return denied;
}

/** Few accounts may watch namespaces, but most may read their own once. */
async function followModes(recorder: Recorder, name: string | undefined, options: WatchOptions, signal: AbortSignal) {
  const sink = recorder.sinkFor(NAMESPACES, undefined);
  if ((await missingPermissions(options.cluster, toWatch([NAMESPACES]))).length === 0) {
    const query = { labels: [MODE], fields: name === undefined ? undefined : { "metadata.name": name } };
    return new ListWatch(NAMESPACES, query, sink, options, signal).listed;
  }
  const object = name && (await options.cluster.get({ resource: NAMESPACES, name }).catch(() => undefined));
  if (!object) say(`This account may not read namespaces, so their ${MODE} labels are left out.`);
  else if (MODE in parseMeta(object).labels) sink.observe("ADDED", object);
}
