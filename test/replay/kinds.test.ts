import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { KINDS, kindOf } from "../../shared/kinds/registry.ts";
import { PODS } from "../../shared/kubernetes/objects/resource.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { play } from "../../simulator/play.ts";
import { readFiles } from "../../simulator/recordings/read-files.ts";
import { WITHOUT_REQUEUE } from "../builders/stream.ts";
import { MANIFESTS, manifestOf } from "../harness/manifests.ts";

const JUDGED = KINDS.filter(({ level }) => level === "job").map(({ resource }) => resource);

/** Plays a recording of test/live/record.test.ts, and gives what became of its job of this kind. */
async function replay(name, resource, policy = { allowSpecEdits: ["Workflow"] }) {
  const [events, writes] = [[], []];
  const file = fileURLToPath(new URL(`kinds/${name}.jsonl.gz`, import.meta.url));
  const { cluster } = await play(readFiles([file]), {
    policy: policySchema.parse({ ...WITHOUT_REQUEUE, ...policy }),
    enforce: true,
    onEvent: ({ data }) => events.push(data),
    onWrite: (write) => writes.push(write),
  });
  const kind = kindOf(resource);
  const [job] = cluster.table(kind.resource).select({}).map(kind.parse);
  const pods = cluster.table(PODS).select({});
  return { events, job, pods, writes: writes.filter(({ target }) => target.resource.kind !== "JobIncident") };
}

test("every kind that is judged has a manifest, and so its recordings and its cluster tests", () => {
  expect(new Set(MANIFESTS.map(({ resource }) => resource))).toEqual(new Set(JUDGED));
});

test("docs/reference/kinds.md lists every kind that is judged, and no other", () => {
  const page = readFileSync(new URL("../../docs/reference/kinds.md", import.meta.url), "utf8");
  const rows = [...page.matchAll(/^\| (\w+) \| `([\w.-]+\/v\w+)` \|/gm)].map(
    ([, kind, version]) => `${kind} ${version}`,
  );
  expect(rows.sort()).toEqual(JUDGED.map(({ kind, apiVersion }) => `${kind} ${apiVersion}`).sort());
});

describe.each(MANIFESTS)("as recorded from the controller of a $id", ({ id, resource }) => {
  const { apiVersion, kind } = resource;

  test("the doomed one is failed once, and freed", async () => {
    const { events, pods } = await replay(`${id}-doomed`, resource);
    const cause = id === "trial" ? "ChildFailed" : "ImageNotFound";
    expect(events.filter(({ failedBy }) => failedBy === "unstick")).toMatchObject([
      { cause, job: { apiVersion, kind } },
    ]);
    expect(pods.filter(({ status, metadata }) => status.phase !== "Failed" && !metadata.deletionTimestamp)).toEqual([]);
  });

  test("the healthy one gets over a failed pull and completes, untouched", async () => {
    const { events, writes, job } = await replay(`${id}-healthy`, resource);
    expect({ events, writes, state: job.state.is }).toEqual({ events: [], writes: [], state: "succeeded" });
  });
});

test("a doomed Workflow is only reported until an administrator allows edits", async () => {
  const { events, writes } = await replay(
    "workflow-doomed",
    JUDGED.find(({ kind }) => kind === "Workflow"),
    {},
  );
  expect(events.at(-1)).toMatchObject({ cause: "ImageNotFound", wouldHave: "fail" });
  expect(writes.map(({ body }) => `${body.kind} ${body.reason}`)).toEqual(["Event WouldBeFailed"]);
});

describe("a JobSet that restarts, and so often has no pod", () => {
  const { resource } = manifestOf("jobset");
  const eager = { crashLoop: { restarts: 2 }, classes: { crashing: { grace: "2s" } } };

  test("may use up a modest maxRestarts", async () => {
    const { events, writes } = await replay("jobset-retrying", resource, eager);
    expect({ events, writes }).toMatchObject({ events: [{ failedBy: "owner" }], writes: [] });
  });

  test("is reported as a crash loop under a huge one", async () => {
    const { events } = await replay("jobset-looping", resource);
    expect(events[0]).toMatchObject({ cause: "CrashLoop", plan: { action: "fail" } });
  });
});
