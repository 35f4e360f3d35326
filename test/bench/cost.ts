import { policySchema } from "../../shared/policy/schema.ts";
import { Simulation } from "../../simulator/simulation.ts";
import { batchJob, Scenario } from "../../simulator/testing/index.ts";
import { caseLines } from "../replay/rerecord.ts";
import { cases, isDoomed } from "../replay/score.ts";
import { absolute } from "./figure.ts";

/** What one stream costs in enforce mode, under the default policy. */
async function count(notifications) {
  const counts = { messages: 0, events: 0 };
  const options = { policy: policySchema.parse({}), enforce: true, onEvent: () => counts.events++ };
  // Replay asks this once for each message.
  const simulation = new Simulation(options, notifications[0].time, () => ++counts.messages > 0);
  for (const { time, object, deleted } of notifications) {
    await simulation.runUntil(time);
    if (object) simulation.apply(object, deleted);
  }
  return counts;
}

async function meanOf(names: string[]) {
  const mean = { messages: 0, events: 0 };
  for (const name of names) {
    const { messages, events } = await count(
      caseLines(name).map(({ time, type, object }) => ({
        time: Date.parse(time),
        object: type === "BOOKMARK" ? undefined : object,
        deleted: type === "DELETED",
      })),
    );
    // One more message removes the incident, after its retention.
    mean.messages += (messages + 1) / names.length;
    mean.events += events / names.length;
  }
  return mean;
}

function waiting(hours: number) {
  const scenario = new Scenario({ seconds: hours * 3600 });
  batchJob(scenario).pod({ node: null }).unschedulable(1);
  return count(scenario.until(scenario.seconds));
}

/** US dollars, at us-east-1's list prices and with no free tier. docs/development/benchmarks.md gives the assumptions. */
function monthly(messages: number, events: number) {
  const idlePolls = (5 * 30 * 86_400) / 20;
  const sqs = (3 * messages * 0.5 + idlePolls * 0.4) / 1e6;
  const lambda = messages * (0.2 / 1e6 + 0.3 * 0.0000133334);
  const logs = (messages + events) * 1e-6 * 0.5;
  const fixed = 1 + 4 * 0.1 + 30 * 0.3;
  return sqs + lambda + (events * 0.5) / 1e6 + logs + fixed;
}

export async function cost() {
  const recorded = cases.filter(([, want]) => want.origin === "recorded" && isDoomed(want));
  const doomed = await meanOf(recorded.map(([name]) => name));
  const failed = await meanOf(["backoff-limit-exceeded"]);
  const perHour = (await waiting(3)).messages - (await waiting(2)).messages;
  const clusterOf = (doomedADay: number, failedADay: number, queued: number) =>
    monthly(
      30 * (doomedADay * doomed.messages + failedADay * failed.messages + queued * 24 * perHour),
      30 * (doomedADay * doomed.events + failedADay * failed.events + queued * 24 * 2),
    );
  return [
    absolute(`messages for a doomed job, mean of ${recorded.length} recordings`, doomed.messages, ""),
    absolute("events for it", doomed.events, ""),
    absolute("messages for a job that its owner fails", failed.messages, ""),
    absolute("events for it", failed.events, ""),
    absolute("messages an hour for a job that waits for capacity", perHour, ""),
    absolute("a month on a small cluster", clusterOf(20, 50, 10), "USD"),
    absolute("a month on a large cluster", clusterOf(2000, 10_000, 1000), "USD"),
  ];
}
