import { readdirSync, statSync } from "node:fs";
import { emulatorEnv } from "../harness/aws.ts";
import { tool } from "../harness/tools.ts";
import { absolute, medians, relative } from "./figure.ts";
import { CLI, inProject, launch, reference, scratchFile, timed } from "./processes.ts";

export async function commandStartUp() {
  const recording = inProject("test/replay/cases/image-not-found.jsonl.gz");
  const [bare, help, replay] = await medians(
    21,
    () => timed(["-e", "0"]),
    () => timed([CLI, "--help"]),
    () => timed([CLI, "replay", recording]),
  );
  return [
    relative("`unstick --help`", help, "ms", ["`node -e 0`", bare], { atMost: 4 }),
    relative("a replay of one stuck Job", replay, "ms", ["`node -e 0`", bare]),
  ];
}

export async function lambdaStartUp() {
  const node = await tool("node24");
  const folder = inProject("dist/lambda/reconcile");
  const bytes = readdirSync(folder).reduce((sum, file) => sum + statSync(`${folder}/${file}`).size, 0);
  const env = {
    ...emulatorEnv("http://127.0.0.1:1"),
    UNSTICK_INSTALLATION_FILE: scratchFile({ version: 1, enforce: true, home: "unstick", policy: {} }),
    UNSTICK_CLUSTER_NAME: "bench",
    UNSTICK_TOPIC_ARN: "arn:aws:sns:us-east-1:123456789012:events",
  };
  const sqsClient = await reference("sqs-client");
  const importing = (file: string) => async () => {
    const code = `const start = performance.now(); await import("${file}"); console.log(performance.now() - start);`;
    const run = launch(["--input-type=module", "--eval", code], env, node);
    await run.exited;
    return Number(run.output.stdout);
  };
  const [ours, alone] = await medians(21, importing(`${folder}/index.mjs`), importing(sqsClient));
  return [
    absolute("size of the reconcile bundle", bytes / 1024, "KiB"),
    relative("its import, on Node 24", ours, "ms", ["SQS client alone", alone]),
  ];
}
