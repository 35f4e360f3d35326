import type { LiveExporter } from "../../exporter/live-exporter.ts";
import { ListWatch, type Sink, type WatchOptions } from "../../exporter/watch/list-watch.ts";
import { type Shard, shardTest } from "../../exporter/watch/shard.ts";
import type { Courier } from "../../functions/notify/courier.ts";
import { undeliveredIn } from "../../shared/incident/amend-undelivered.ts";
import { UNDELIVERED_LABEL } from "../../shared/incident/undelivered.ts";
import { INCIDENTS, NODE_INCIDENTS, type Resource } from "../../shared/kubernetes/objects/resource.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { backOff, sleep } from "../../shared/runtime/sleep.ts";

interface Options extends WatchOptions {
  namespaces: string[] | undefined;
  shard: Shard | undefined;
}

/** Shows the courier each incident that has undelivered events, and has it note what became of them. */
export async function runCourier(courier: Courier, live: LiveExporter, options: Options, signal: AbortSignal) {
  const { namespaces, shard } = options;
  // The exporter must see each incident as the last process left it, to tell which checks were missed.
  while (!live.watches.ready && !signal.aborted) await sleep(SECOND / 10, signal);

  function follow(resource: Resource, namespace?: string, isOurs?: (object: unknown) => boolean): ListWatch {
    const sink: Sink = {
      beginList: () => () => {},
      observe(type, object) {
        if (type !== "DELETED" && (isOurs?.(object) ?? true)) courier.observe(undeliveredIn(resource, object));
      },
    };
    return new ListWatch(resource, { namespace, labels: [`${UNDELIVERED_LABEL}=true`] }, sink, options, signal);
  }
  const watches = (namespaces ?? [undefined]).map((name) => follow(INCIDENTS, name, shard && shardTest(shard)));
  if (!shard?.index) watches.push(follow(NODE_INCIDENTS));

  for (let failures = 0; !signal.aborted; failures = (await courier.sync()) ? 0 : failures + 1)
    await sleep(SECOND + (failures > 0 ? backOff(failures + 3, MINUTE) : 0), signal);
  await Promise.all(watches.map(({ stopped }) => stopped));
}
