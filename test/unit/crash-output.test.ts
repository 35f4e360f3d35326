import { describe, expect, it } from "vitest";
import { batchJob, Scenario } from "../../simulator/testing/index.ts";
import { runUnstick } from "../harness/unstick.ts";
import { temporaryDirectory } from "./input-fixtures.ts";

const { save } = temporaryDirectory();

/** Scans a dump of a job that crashes with this termination message. */
async function scan(message, ...flags) {
  const job = batchJob(new Scenario());
  const pod = job.pod().crashes(Array(7).fill(2), { message });
  const input = JSON.stringify({ kind: "List", items: [job.object, pod.object] });
  return (await runUnstick(["scan", "-f", "-", ...flags], { input })).stdout;
}

const crashIn = async (message, ...flags) => JSON.parse(await scan(message, "-o", "json", ...flags)).jobs[0].crash;

describe.concurrent("a scan of a dump", () => {
  it("has the crash of a termination message, and none without one", async () => {
    expect(await crashIn("KeyError: 'label'")).toEqual({ kind: "program", error: "KeyError: 'label'" });
    expect(await crashIn(undefined)).toBeUndefined();
  });

  it("uses the site's patterns", async () => {
    const policy = save(
      "policy.json",
      JSON.stringify({ crashPatterns: [{ message: "burn-in*failed", kind: "node" }] }),
    );
    expect(await crashIn("Burn-in of GPU 3 failed", "--policy", policy)).toMatchObject({ kind: "node" });
  });

  it("prints an error as text, whatever it holds", async () => {
    const text = await scan("ValueError: \u001b]0;title\u0007\u001b[2J\u009b1m\u202e empty");
    expect(text).toMatch(/^Error in job\/train, pod \S+ \(program\)\n {2}ValueError: .*empty$/m);
    expect(text).not.toMatch(/[^\P{C}\n]/u);
  });
});
