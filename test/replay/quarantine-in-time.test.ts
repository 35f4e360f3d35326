import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { replay } from "../../simulator/testing/index.ts";

// Recorded on three nodes of Kubernetes 1.34.3, and cut down to one Job: nine workers with restartPolicy OnFailure, of
// which three cannot start on node-b. Their restarts reach the default backoffLimit 21 s after the first error.
const RECORDING = fileURLToPath(new URL("restarts-on-a-broken-node.jsonl.gz", import.meta.url));
const BEFORE_THE_LAST_RESTARTS = Date.parse("2026-12-25T17:46:37Z");

// The nodes were three minutes old, so they would still be warming up under the default grace.
const policy = { classes: { node: { grace: "2m" } } };

test("pods leave a tainted node before their restarts have used up the Job's backoffLimit", async () => {
  const { events } = await replay(RECORDING, { quarantineNodes: true, policy });
  const replaced = events.filter(
    ({ type, time }) => type === "dev.unstick.pod.replaced.v1" && Date.parse(time) < BEFORE_THE_LAST_RESTARTS,
  );
  expect(replaced).toHaveLength(3);
});
