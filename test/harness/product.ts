import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import type { PolicyInput } from "../../shared/policy/schema.ts";
import { crdsEstablished } from "./crds.ts";
import { runUnstick, type Unstick } from "./unstick.ts";

/** Verdicts in seconds. Tests break many jobs at once on purpose, which is neither an outage nor over budget. */
export const QUICK_POLICY: PolicyInput = {
  classes: {
    invalid: { grace: "2s" },
    missing: { action: "fail", grace: "4s" },
    crashing: { grace: "2s" },
    node: { grace: "4s" },
  },
  crashLoop: { restarts: 2 },
  outage: { jobs: 100 },
  budget: { jobs: 2000 },
};

/** Writes files that last as long as the suite in whose body this is called. */
export function suiteFiles() {
  const folder = mkdtempSync(join(tmpdir(), "unstick-files-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return (name: string, content: object | string) => {
    const path = join(folder, name);
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
    return path;
  };
}

export async function installIncidentCrd(admin) {
  await admin.apply((await runUnstick(["crd"])).stdout);
  await crdsEstablished(admin);
}

const jsonLines = (text: string) =>
  text
    .split("\n")
    .slice(0, -1)
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));

/** The events that `unstick run` has printed. */
export const eventsOf = ({ stdout }: Unstick) => jsonLines(stdout);

/** The warnings and errors that a process has logged. */
export const complaintsOf = ({ stderr }: Unstick) =>
  jsonLines(stderr).filter(({ level }) => level === "warn" || level === "error");
