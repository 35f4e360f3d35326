import { expect, it } from "vitest";
import { SAMPLED } from "../../events/recording.ts";
import { MAX_ELEMENTS } from "../../shared/files/limits.ts";
import { loadPolicy } from "../../shared/files/policy-file.ts";
import { isoOf } from "../../shared/runtime/instant.ts";
import { readFile } from "../../simulator/recordings/read-file.ts";
import { drain, read, temporaryDirectory } from "./input-fixtures.ts";

const { save } = temporaryDirectory();

it("refuses an object with too many array elements, also where YAML aliases multiply them", async () => {
  const json = `${JSON.stringify({ spec: { containers: Array(MAX_ELEMENTS + 1).fill(1) } })}\n`;
  const yaml = `a: &a [${Array(1000).fill(1)}]\nb: [${Array(300).fill("*a").join(", ")}]\n`;
  for (const text of [json, yaml])
    expect((await read(text, [text.length])).error).toMatch(/^in:1: .*limit of 200000 array elements/);
});

it("refuses a declared field that is thousands of levels deep", async () => {
  const test = { field: `status${".a".repeat(100_000)}`, in: ["x"] };
  const kinds = [{ apiVersion: "example.com/v1", kind: "A", resource: "as", succeeded: test, failed: test }];
  await expect(loadPolicy(save("policy.json", JSON.stringify({ kinds })))).rejects.toThrow(/field.*at most 20 levels/);
});

it("refuses samples of metrics that come faster than a recorder writes them", async () => {
  const data = { windowSeconds: 60, changed: {} };
  const errorAtOnePer = async (ms) => {
    const line = (_, n) => ({ specversion: "1.0", id: `${n}`, source: "x", time: isoOf(n * ms), type: SAMPLED, data });
    const lines = Array.from({ length: 2000 }, line).map((one) => `${JSON.stringify(one)}\n`);
    return (await drain(readFile(save("samples.jsonl", lines.join("")), {}))).error;
  };
  expect(await errorAtOnePer(10_000)).toBeUndefined();
  expect(await errorAtOnePer(0)).toMatch(/samples.jsonl:1001: .*one sample a second/);
});
