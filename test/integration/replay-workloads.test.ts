import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { batchJob } from "../../simulator/testing/job-script.ts";
import { notFound } from "../builders/kubelet.ts";
import { says } from "../builders/operators.ts";
import { Stream } from "../builders/stream.ts";
import { loosePod, SIMULATION, simulation } from "../builders/workloads.ts";
import { suiteFiles } from "../harness/product.ts";
import { runUnstick } from "../harness/unstick.ts";
import { linesOf, recordLines } from "../replay/rerecord.ts";

const POD_LABEL = "example.com/simulation";
const POLICY = { allowSpecEdits: ["Pod"], kinds: [{ ...SIMULATION, podLabel: POD_LABEL }] };
const owner = (apiVersion, kind, name) => ({ owner: { apiVersion, kind, name, uid: `uid-${name}` } });

function site() {
  const stream = new Stream({ seconds: 600 });
  const labels = { dag_id: "etl", task_id: "load", team: "hush" };
  loosePod(stream, { name: "load", labels }).pullFails(notFound(), { until: 290 }).runs(300);
  loosePod(stream, { name: "fine" }).runs(5);
  loosePod(stream, { name: "web-1", ...owner("apps/v1", "ReplicaSet", "web") }).pullFails(notFound());
  for (const name of ["build-a", "build-b"])
    loosePod(stream, { name, ...owner("tekton.dev/v1", "TaskRun", "build") }).pullFails(notFound());
  const job = simulation(stream);
  batchJob(stream, { name: "step", parent: job.object })
    .pod({ labels: { [POD_LABEL]: "train" } })
    .pullFails(notFound());
  says(job, 400, { phase: "Done" });
  return linesOf(stream);
}

describe.concurrent("a recording of bare pods, an unknown kind and a declared one", () => {
  const write = suiteFiles();
  const policy = write("policy.json", POLICY);
  const [whole, partial, page] = ["whole.jsonl", "partial.jsonl", "page.html"].map((name) =>
    join(dirname(policy), name),
  );
  recordLines(site(), whole, POLICY);
  recordLines(site(), partial);

  test("keeps what the verdicts need, and nothing of services or of the kind's spec", () => {
    const text = readFileSync(whole, "utf8");
    expect(text).toContain(POD_LABEL);
    expect(text).not.toMatch(/hush|web-1|"steps"/);
  });

  test("is told job by job, and drawn pod by pod", async () => {
    const { stdout, stderr } = await runUnstick(["replay", whole, "--policy", policy, "--html", page]);
    expect(stderr).toBe("");
    const story = (heading) => stdout.split("\n\n").find((text) => text.startsWith(heading));
    expect(story("Pod team/load")).toMatch(/Airflow DAG etl, task load[\s\S]*GPU\s+freed[\s\S]*Failed too soon/);
    expect(story("Simulation team/train")).toMatch(/GPU\s+freed[\s\S]*Failed too soon/);
    expect(story("TaskRun team/build")).toContain("Nothing is done for now.");
    expect(stdout).toContain("4 jobs: 2 failed by unstick, 1 still stuck, 1 left alone.");
    const charts = readFileSync(page, "utf8")
      .split("<section ")
      .slice(1)
      .map((section) => section.slice(section.indexOf("</h2>"), section.indexOf("<table>")));
    expect(
      charts.map((chart) => chart.includes("ImageNotFound") && /load|build-b|step/.exec(chart)?.[0]).sort(),
    ).toEqual(["build-b", "load", "step"]);
  });

  test("with no policy, only reports bare pods", async () => {
    const { stdout } = await runUnstick(["replay", partial]);
    expect(stdout).toMatch(/^Pod team\/load\n.* stuck [\s\S]* recovered /m);
  });

  test("says so if it was made without the declaration", async () => {
    const { stderr } = await runUnstick(["replay", partial, "--policy", policy]);
    expect(stderr).toContain("holds no Simulation, so its pods were not checked");
  });
});
