import { expect, it } from "vitest";
import { Timeline } from "../../cli/replay/timeline.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { play } from "../../simulator/play.ts";
import { batchJob, kubeflowJob } from "../builders/controllers.ts";
import { Stream, WITHOUT_REQUEUE } from "../builders/stream.ts";

const NO_SECRET = ["CreateContainerConfigError", 'secret "hub" not found'];
const DEADLINE = { annotations: { "unstick.dev/start-deadline": "10m" } };

/** Two workers that wait for a Secret. */
function gang(stream) {
  const job = kubeflowJob(stream, "TFJob", { Worker: 2 });
  return { job, pods: [0, 1].map((index) => job.pod({ index }).waits(5, ...NO_SECRET)) };
}

it.for([
  ["the first pod of a gang starts, and the second never does", undefined, (stream) => gang(stream).pods[0].runs(900)],
  ["the second starts, and the first never does", undefined, (stream) => gang(stream).pods[1].runs(900)],
  ["both start", 1200, (stream) => gang(stream).pods.map((pod, index) => pod.runs(900 + 300 * index))],
  [
    "both start, after the job's own controller has failed it",
    undefined,
    (stream) => {
      const { job, pods } = gang(stream);
      job.ends(800, "Failed", "DeadlineExceeded");
      for (const pod of pods) pod.runs(900);
    },
  ],
  [
    "it starts and succeeds an hour after its start deadline",
    undefined,
    (stream) => {
      const job = batchJob(stream, DEADLINE);
      job.pod().unschedulable(2).runs(4200);
      job.ends(4300, "Complete");
    },
  ],
  [
    "a pod that crashes starts yet again",
    undefined,
    (stream) => batchJob(stream, { restartPolicy: "OnFailure" }).pod().crashes(Array(12).fill(3)),
  ],
  [
    "it succeeds with other pods",
    2000,
    (stream) => {
      const job = batchJob(stream, {});
      job
        .pod()
        .waits(5, ...NO_SECRET)
        .deleted(900);
      job.ends(2000, "Complete");
    },
  ],
])("a failed job is told as failed too soon only if it could have gone on: %s", async ([_, goingAt, tell]) => {
  const stream = new Stream();
  tell(stream);
  const policy = policySchema.parse(WITHOUT_REQUEUE);
  const timeline = new Timeline(policy);
  const { onEvent, onWrite, hindsight } = timeline;
  const { onRecordedAfterWrite } = hindsight;
  await play([stream.until(5000)], { policy, enforce: true, onEvent, onWrite, onRecordedAfterWrite });
  const [{ entries, recoveredAt }] = timeline.jobTimelines;
  expect(entries.at(-1).what).toBe("failed");
  expect(recoveredAt && (recoveredAt - stream.start) / 1000).toBe(goingAt);
});
