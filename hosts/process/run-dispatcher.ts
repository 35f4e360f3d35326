import type { LiveExporter } from "../../exporter/live-exporter.ts";
import { ListWatch, type Sink, type WatchOptions } from "../../exporter/watch/list-watch.ts";
import { type Shard, shardTest } from "../../exporter/watch/shard.ts";
import type { Dispatcher } from "../../functions/notify/dispatcher.ts";
import { undeliveredIn } from "../../shared/incident/amend-undelivered.ts";
import { UNDELIVERED_LABEL } from "../../shared/incident/undelivered.ts";
import type { RightsCache } from "../../shared/kubernetes/api/rights.ts";
import { INCIDENTS, NODE_INCIDENTS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { backOff, sleep } from "../../shared/runtime/sleep.ts";

interface Options extends WatchOptions {
  namespaces: string[] | undefined;
  shard: Shard | undefined;
  rights: RightsCache;
}

/** Shows the dispatcher each incident that has undelivered events, and has the dispatcher record its deliveries. */
export async function runDispatcher(dispatcher: Dispatcher, live: LiveExporter, options: Options, signal: AbortSignal) {
  const { namespaces, shard, rights } = options;
  // The exporter must see each incident as the last process left it, to tell which checks were missed.
  while (!live.watches.ready && !signal.aborted) await sleep(SECOND / 10, signal);

  function follow(resource: Resource, namespace?: string, isOurs?: (object: unknown) => boolean): ListWatch {
    const sink: Sink = {
      beginList: () => () => {},
      observe(type, object) {
        if (type !== "DELETED" && (isOurs?.(object) ?? true)) dispatcher.observe(undeliveredIn(resource, object));
      },
    };
    return new ListWatch(resource, { namespace, labels: [`${UNDELIVERED_LABEL}=true`] }, sink, options, signal);
  }
  const watches = (namespaces ?? [undefined]).map((name) => follow(INCIDENTS, name, shard && shardTest(shard)));

  for (let failures = 0; !signal.aborted; failures = (await dispatcher.sync()) ? 0 : failures + 1) {
    const followsNodes = watches.some(({ resource }) => resource === NODE_INCIDENTS);
    if (!shard?.index && !followsNodes && (await rights.mayWatch(NODE_INCIDENTS).catch(() => false)))
      watches.push(follow(NODE_INCIDENTS));
    await sleep(SECOND + (failures > 0 ? backOff(failures + 3, MINUTE) : 0), signal);
  }
  await Promise.all(watches.map(({ stopped }) => stopped));
}
