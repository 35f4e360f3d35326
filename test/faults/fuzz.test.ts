import fc from "fast-check";
import { expect, it } from "vitest";
import { ZodError } from "zod";
import { changeEventSchema } from "../../events/change.ts";
import { createEvent, serialize } from "../../events/envelope.ts";
import { publishedEventSchema } from "../../events/published.ts";
import { Exporter } from "../../exporter/exporter.ts";
import { batchOf, handleBatch } from "../../functions/reconcile/handler.ts";
import { incidentName } from "../../shared/incident/incident.ts";
import { ALL_RIGHTS } from "../../shared/kubernetes/api/rights.ts";
import { INCIDENTS, LEASES } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { MINUTE } from "../../shared/runtime/duration.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { MemoryCluster } from "../../simulator/memory-cluster.ts";
import { resourceOf } from "../../simulator/simulation.ts";
import { storedSchema } from "../../simulator/table.ts";
import { batchJob } from "../builders/controllers.ts";
import { Stream } from "../builders/stream.ts";
import { caseLines } from "../replay/rerecord.ts";
import { cases } from "../replay/score.ts";

const RUNS = Number(process.env.FAULT_SCHEDULES ?? 300);
const timeout = 120_000 + RUNS * 200;
const policy = policySchema.parse({ patience: "3m" });

const junk = fc.oneof(
  fc.constantFrom(undefined, null, true, [], {}, [null], -1, 0, 0.5, 2 ** 53, 1e308),
  fc.constantFrom("", "__proto__", "constructor", "a,b!=c", "../..", "\ud800\u0000", "x".repeat(100_000)),
  fc.constantFrom("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "+275760-09-13T00:00:00Z", "Failed", "True"),
  fc.jsonValue({ maxDepth: 2 }),
);
const damages = fc.array(fc.tuple(fc.noBias(fc.nat()), junk), { minLength: 1, maxLength: 3 });

const placesIn = (value) =>
  Object.entries(value ?? {}).flatMap(([key, inner]) =>
    key === "managedFields" ? [] : [[value, key], ...(typeof inner === "object" ? placesIn(inner) : [])],
  );

/** A copy with some of its values, at any depth, replaced. */
function damaged(original, changes) {
  const copy = structuredClone(original);
  const places = placesIn(copy);
  for (const [index, value] of changes) {
    const [holder, key] = places[index % places.length];
    holder[key] = value;
  }
  return JSON.parse(JSON.stringify(copy));
}

/** Each case as it stood halfway through. */
function snapshots() {
  return cases.flatMap(([name]) => {
    // Every scenario counts its UIDs from one, and so does the doomed job's.
    const records = JSON.parse(JSON.stringify(caseLines(name)).replaceAll("uid-", "case-"));
    const early = records.slice(0, Math.ceil(records.length / 2)).filter(({ object }) => object && resourceOf(object));
    const objects = [...new Map(early.map(({ object }) => [object.metadata.uid, object])).values()];
    return objects.length > 0 && objects.length < 40 ? [{ objects, time: Date.parse(early.at(-1).time) }] : [];
  });
}

/** The exporter and the handler over a cluster that holds one doomed job, whatever else is put there. */
function startWithDoomedJob(start) {
  let now = start;
  const published = [];
  const exporter = new Exporter("test", policy, now);
  const observe = (resource, object, deleted) => {
    try {
      exporter.observe(resource, object, deleted, now);
    } catch (error) {
      if (!(error instanceof ZodError)) throw error;
    }
  };
  const cluster = new MemoryCluster(observe);
  const publish = async (events) => void published.push(...events);
  const installation = { cluster: "test", policy, enforce: true, home: "default" };
  const host = {
    cluster,
    publisher: { publish },
    installation,
    rights: async () => ALL_RIGHTS,
    now: () => now,
    log: silentLog,
  };

  /** What is too broken to store, the exporter is still shown. */
  const put = (resource, object) =>
    storedSchema.safeParse(object).success ? cluster.put(resource, object) : observe(resource, object, false);
  const stream = new Stream();
  const doomed = batchJob(stream, { namespace: "bystander" });
  doomed.pod().waits(2, "InvalidImageName", "couldn't parse image name");
  for (const { object } of stream.notifications) put(resourceOf(object), object);

  async function runFor(ms) {
    for (let looks = 0, end = now + ms; exporter.nextAt() <= end; looks++) {
      expect(looks, "looks without end").toBeLessThan(500);
      now = Math.max(now, Math.ceil(exporter.nextAt()));
      const events = exporter.takeDue(now, 100);
      // No API server stores a job without a name, a namespace or a UID. Its message would be a dead letter.
      const identified = events.filter(({ data }) => Object.values(data.job).every(Boolean));
      for (const event of identified) changeEventSchema.parse(JSON.parse(serialize(event)));
      await handleBatch(batchOf(events), host);
    }
    for (const event of published) publishedEventSchema.parse(JSON.parse(serialize(event)));
    return published.filter(({ data }) => data.job.namespace === "bystander").map(({ data }) => data.failedBy);
  }
  return { cluster, host, put, runFor };
}

it("fails a doomed job on time, and sends only valid events, beside damaged jobs, pods and Events", {
  timeout,
}, async () => {
  const property = fc.asyncProperty(
    fc.noBias(fc.constantFrom(...snapshots())),
    damages,
    async ({ objects, time }, changes) => {
      const { put, runFor } = startWithDoomedJob(time);
      const sample = objects.map((object) => resourceOf(object).kind);
      for (const [index, object] of objects.entries()) {
        // The first of each kind, so that the many Events do not take most of the damage.
        const hit = sample.indexOf(sample[index]) === index && (changes[0][0] + index) % 2 === 0;
        put(resourceOf(object), hit ? damaged(object, changes) : object);
      }
      expect(await runFor(MINUTE)).toContain("unstick");
      await runFor(5 * MINUTE);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: RUNS, endOnFailure: true });
});

it("fails a doomed job on time beside a damaged incident and a damaged Lease", { timeout }, async () => {
  const { start } = new Stream();
  const earlier = startWithDoomedJob(start);
  await earlier.runFor(MINUTE);
  const [incident] = earlier.cluster.table(INCIDENTS).select({});
  const [lease] = earlier.cluster.table(LEASES).select({});
  const other = JSON.parse(JSON.stringify(incident).replaceAll("bystander", "team").replaceAll("uid-", "other-"));
  Object.assign(other.status, { state: "Stuck", nextCheckAt: other.status.firstSeenAt });
  other.metadata.name = incidentName(other.spec.job);

  const property = fc.asyncProperty(damages, fc.string({ unit: "binary" }), async (changes, text) => {
    const { put, runFor } = startWithDoomedJob(start);
    put(INCIDENTS, damaged(other, changes));
    const annotations = { "unstick.dev/actions": text, "unstick.dev/resumed-at": text };
    put(LEASES, { ...lease, metadata: { ...lease.metadata, annotations } });
    expect(await runFor(MINUTE)).toContain("unstick");
  });
  await fc.assert(property, { seed: 1, numRuns: RUNS, endOnFailure: true });
});

it("handles the rest of a batch, and touches no healthy job, whatever one message holds", { timeout }, async () => {
  const stream = new Stream();
  batchJob(stream).healthyPods([0]);
  const { apiVersion, kind, metadata } = stream.notifications[0].object;
  const job = { apiVersion, kind, namespace: metadata.namespace, name: metadata.name, uid: metadata.uid };
  const crash = { container: "main", exitCode: 1, reason: "Error", ranSeconds: 1 };
  const gone = [
    {
      name: "a",
      uid: "a",
      role: "pod",
      replica: "pod-0",
      createdAt: metadata.creationTimestamp,
      restarts: 1,
      disrupted: false,
      crash,
    },
  ];
  const failure = { reason: "DeadlineExceeded", message: "", labels: { team: "a" } };
  const about = (ref) =>
    createEvent("dev.unstick.job.changed.v1", "1", 0, {
      cluster: "test",
      job: ref,
      suspects: ["a"],
      gone,
      longestRunSeconds: 1,
      failure,
    });
  const bodies = fc.oneof(
    { arbitrary: damages.map((changes) => JSON.stringify(damaged(about(job), changes))), weight: 8 },
    { arbitrary: fc.oneof(fc.json(), fc.string({ unit: "binary" })), weight: 1 },
  );

  const property = fc.asyncProperty(bodies, async (body) => {
    const cluster = new MemoryCluster();
    const stored = stream.notifications.map(({ object }) => cluster.put(resourceOf(object), object));
    const published = [];
    const publisher = { publish: async (events) => void published.push(...events) };
    const installation = { cluster: "test", policy, enforce: true, home: "default" };
    const host = {
      cluster,
      publisher,
      installation,
      rights: async () => ALL_RIGHTS,
      now: () => stream.start + MINUTE,
      log: silentLog,
    };
    const sound = serialize(about({ ...job, name: "deleted", uid: "deleted" }));
    const Records = [
      { messageId: "damaged", body },
      { messageId: "sound", body: sound },
    ];

    expect((await handleBatch({ Records }, host)).batchItemFailures).not.toContainEqual({ itemIdentifier: "sound" });
    expect(published.map(({ id }) => id)).toContain("deleted.0.failed");
    for (const event of published) publishedEventSchema.parse(JSON.parse(serialize(event)));
    for (const object of [stored[0], stored.at(-1)])
      expect(cluster.table(resourceOf(object)).select({})).toEqual([object]);
  });
  await fc.assert(property, { seed: 1, numRuns: RUNS, endOnFailure: true });
});
