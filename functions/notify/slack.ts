import type { Problem, PublishedEvent } from "../../events/published.ts";
import { holdCommand, releaseCommand } from "../../shared/incident/commands.ts";
import { clockOf } from "../../shared/kubernetes/objects/meta.ts";
import { groupBy } from "../../shared/runtime/group-by.ts";
import { ITEMS_LISTED, PARAGRAPH_LIMIT, slackBlocks } from "./slack-blocks.ts";

const REPEATS =
  "The CronJob's previous run had the same problem. Later runs are left out until one succeeds or the cause changes.";

/** The events that share a message have one cluster, namespace and cause, and one engine's run if any. */
export function groupForSlack(events: PublishedEvent[]): PublishedEvent[][] {
  return [
    ...groupBy(events, ({ data }) =>
      JSON.stringify([data.cluster, data.job.namespace, data.cause, data.engine?.run]),
    ).values(),
  ];
}

/** More tasks of the same run send no more messages, and neither do the retries of a requeued job. */
export const isOldNews = (group: PublishedEvent[]) =>
  group.every((event) => event.data.engine?.repeats || (requeueOf(event)?.count ?? 0) > 1);

const requeueOf = (event: PublishedEvent | undefined) =>
  event?.type === "dev.unstick.job.stuck.v1" ? event.data.requeued : undefined;

function repeatsNote({ repeats, wrapper, engine }: Problem): string {
  if (!repeats) return engine ? "Further tasks of this run with this cause are left out." : "";
  return wrapper
    ? `AppWrapper ${wrapper} has recreated the job, with the same problem ${repeats + 1} times in a row.`
    : REPEATS;
}

/** One message for a group. */
export function slackMessage(group: PublishedEvent[]): object {
  // SQS keeps no order.
  const events = group.toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time));
  const example = events.findLast(({ type }) => type !== "dev.unstick.job.recovered.v1") ?? events[0];
  if (!example) throw new Error("A Slack message needs at least one event");
  const { cause, cluster, job, message, hint, pods, suspectNode } = example.data;
  const histories = [...groupBy(events, ({ data }) => data.job.uid).values()];
  // Only the first few jobs are named, so jobs that can still be put on hold come first.
  const jobs = [...histories.filter(canBeHeld), ...histories.filter((history) => !canBeHeld(history))];
  const states = jobs.flatMap((history) => history.slice(-1).map(stateOf));
  const counts = [...groupBy(states, (state) => state)].map(([state, same]) => `${same.length} ${state}`);
  const node = suspectNode ?? pods[0]?.node;
  const where = [`cluster ${cluster}`, pods[0] && `pod ${pods[0].name}`, node && `node ${node}`];
  return slackBlocks({
    title: `${cause} in ${job.namespace}: ${counts.join(", ")}`,
    items: jobs.map(jobLine),
    paragraphs: [
      jobs.length > 1 ? `${job.name}: ${message}` : message,
      example.type === "dev.unstick.job.recovered.v1" ? "" : hint,
      repeatsNote((events.findLast(({ data }) => data.repeats) ?? example).data),
      howToRetry(histories),
      howToHold(histories.filter(canBeHeld)),
    ],
    footer: [where.filter(Boolean).join(", "), `kubectl get ji -n ${job.namespace}`],
  });
}

function jobLine(history: PublishedEvent[]): string {
  const explanation = history.map(stateOf).filter((state, index, all) => state !== all[index - 1]);
  const last = history.at(-1);
  const { job, labels = {} } = last?.data ?? {};
  // Last, since a long line is cut.
  const whose = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  const told = [explanation.join(", then "), last && outlookOf(last)].filter(Boolean).join("; ");
  return `${job?.kind} ${job?.name}: ${told}${whose.length > 0 ? ` (${whose.join(", ")})` : ""}`;
}

function outlookOf({ type, data }: PublishedEvent): string | undefined {
  if (type !== "dev.unstick.job.stuck.v1" || !data.plan) return undefined;
  const { action, at, requeueAt, free } = data.plan;
  const clock = (time: string) => clockOf(Date.parse(time));
  const orElse = `and failed at ${clock(at)} unless a retry runs`;
  if (data.requeued) return `will be retried at ${clock(data.requeued.retryAt)}, ${orElse}`;
  const isObserved = data.mode === "observe";
  const will = isObserved ? "only observed, or it would" : "will";
  if (requeueAt) return `${will} be requeued at ${clock(requeueAt)}, ${orElse}`;
  if (action === "fail") return `${will} be failed at ${clock(at)}`;
  const pods = free ? "the pods that this ended job left running" : "a pod";
  return `${isObserved ? "only observed, or " : ""}${pods} ${isObserved ? "would" : "will"} be ${free ? "deleted" : "replaced"} at ${clock(at)}`;
}

function canBeHeld(history: PublishedEvent[]): boolean {
  const last = history.at(-1);
  return (
    last?.type === "dev.unstick.job.stuck.v1" &&
    last.data.mode === "enforce" &&
    last.data.plan !== undefined &&
    !last.data.requeued
  );
}

function howToRetry(histories: PublishedEvent[][]): string {
  const job = histories.map((history) => history.at(-1)).find(requeueOf)?.data.job;
  if (!job) return "";
  return `A requeued job is suspended between its retries, and those that fail are not announced. To try ${histories.length > 1 ? job.name : "it"} now: ${releaseCommand(job)}`;
}

/** A command that was cut short would not work, so it names only as many jobs as fit. */
function howToHold(histories: PublishedEvent[][]): string {
  const jobs = histories.slice(0, ITEMS_LISTED).flatMap(([first]) => first?.data.job ?? []);
  const offers = jobs.map(({ namespace }, index) => {
    const count = index + 1;
    const which = count < histories.length ? `the first ${count}` : count === 1 ? "it" : "them";
    return `To postpone the action on ${which}: ${holdCommand(namespace, jobs.slice(0, count))}`;
  });
  return offers.findLast((offer) => offer.length <= PARAGRAPH_LIMIT) ?? "";
}

function stateOf({ type, data }: PublishedEvent): string {
  switch (type) {
    case "dev.unstick.job.stuck.v1":
      if (data.requeued) return "requeued";
      if (data.wouldRequeue) return "stuck (enforce mode would requeue it)";
      if (!data.wouldHave) return "stuck";
      return `stuck (enforce mode would ${data.wouldHave === "fail" ? "fail it" : "replace a pod"})`;
    case "dev.unstick.job.failed.v1":
      return data.failedBy === "unstick" ? "failed by unstick" : "failed";
    case "dev.unstick.job.recovered.v1":
      return data.outcome === "running" ? "recovered" : data.outcome;
    case "dev.unstick.pod.replaced.v1":
      return "had a pod replaced";
  }
}
