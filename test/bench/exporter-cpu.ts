import { absolute, medians, relative } from "./figure.ts";
import { BARE, churn, IN_JOBS, IN_SERVICES } from "./objects.ts";
import { CLI, launch, reference, until } from "./processes.ts";
import { startStandIn } from "./stand-in.ts";

const SIZE = 10;
const RUNNING = 100;

/** CPU time for the notifications of healthy jobs, after a warm-up. */
async function cost(argsFor: (url: string) => string[], jobs: number, { sendsEach = false, shape = IN_JOBS } = {}) {
  const standIn = await startStandIn();
  const client = launch(argsFor(standIn.url), standIn.env);
  async function play(from: number, to: number) {
    const before = { ...standIn.sqs, cpu: client.cpuSeconds() };
    const { notifications, bytes } = await standIn.play(churn(from, to, RUNNING, SIZE, shape));
    if (sendsEach) await until(() => standIn.sqs.messages - before.messages >= notifications);
    return {
      microseconds: ((client.cpuSeconds() - before.cpu) * 1e6) / notifications,
      requestsPerThousand: ((standIn.sqs.requests - before.requests) * 1000) / notifications,
      bytes: bytes / notifications,
    };
  }
  await standIn.watched();
  await play(0, RUNNING + 20);
  const result = await play(RUNNING + 20, RUNNING + 20 + jobs);
  await client.stop();
  standIn.stop();
  return result;
}

export async function exporterCpu() {
  const [floor, baseline] = await Promise.all([reference("floor"), reference("baseline")]);
  const runs = [];
  const [least, ours] = await medians(
    5,
    async () => (await cost((url) => [floor, url], 500)).microseconds,
    async () => {
      runs.push(await cost((url) => [CLI, "exporter", `--queue-url=${url}/queue`], 500));
      return runs.at(-1).microseconds;
    },
  );
  const obvious = await cost((url) => [baseline, `${url}/queue`], 100, { sendsEach: true });
  const requests = Math.max(...runs.map(({ requestsPerThousand }) => requestsPerThousand));
  return [
    absolute("mean size of a notification", obvious.bytes, "B"),
    relative("exporter CPU per notification", ours, "µs", ["floor", least]),
    relative("notifications per CPU second", 1e6 / ours, "", ["baseline", 1e6 / obvious.microseconds]),
    relative("SQS requests per 1,000 healthy notifications", requests, "", ["baseline", obvious.requestsPerThousand], {
      atMost: 1 / 20,
    }),
  ];
}

export async function podsCpu() {
  const floor = await reference("floor");
  const figures = [];
  for (const [name, shape] of Object.entries({ "a bare pod": BARE, "a service's pod": IN_SERVICES })) {
    const [least, ours] = await medians(
      5,
      async () => (await cost((url) => [floor, url], 500, { shape })).microseconds,
      async () => (await cost((url) => [CLI, "exporter", `--queue-url=${url}/queue`], 500, { shape })).microseconds,
    );
    figures.push(relative(`exporter CPU per notification of ${name}`, ours, "µs", ["floor", least]));
  }
  return figures;
}
