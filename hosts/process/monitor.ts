import { once } from "node:events";
import { createServer } from "node:http";
import { Registry } from "prom-client";
import type { LiveExporter } from "../../exporter/live-exporter.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import { messageOf, UserError } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { exporterMetrics } from "./exporter-metrics.ts";
import { type Handler, lastPollGauge, measureHandler } from "./handler-metrics.ts";
import { exporterProblems, type HealthProblem, workerProblems } from "./health.ts";
import type { Inspector } from "./inspector.ts";
import type { Address } from "./options.ts";

export type Monitor = Awaited<ReturnType<typeof openMonitor>>;

/** GPU time is added up this often, so that it does not depend on who scrapes, and when. */
const SAMPLE_EVERY = 5 * SECOND;

interface Answer {
  status: number;
  type?: string;
  body: string;
}

/** Serves /metrics, /livez and /readyz. The process is unready until it calls `follow` or `expectPolls`. */
export async function openMonitor({ host, port }: Address, log: Log) {
  const registry = new Registry();
  let problems = (): HealthProblem[] => [{ what: "starting", fatal: false }];
  let sample = () => {};
  let installationProblem = (): string | undefined => undefined;

  /** A missing permission, CRD or namespace explains the other problems, and a restart would not fix it. */
  function allProblems(): HealthProblem[] {
    const what = installationProblem();
    return what === undefined ? problems() : [{ what, fatal: false }];
  }

  async function answer(path: string | undefined): Promise<Answer> {
    if (path === "/readyz") return probeAnswer(allProblems());
    if (path === "/livez") return probeAnswer(allProblems().filter(({ fatal }) => fatal));
    if (path !== "/metrics") return { status: 404, body: "Ask for /metrics, /livez or /readyz.\n" };
    sample();
    return { status: 200, type: registry.contentType, body: await registry.metrics() };
  }

  const server = createServer(async ({ url }, response) => {
    const { status, type = "text/plain; charset=utf-8", body } = await answer(url?.split("?")[0]);
    response.writeHead(status, { "content-type": type }).end(body);
  });
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new UserError(`Cannot serve metrics: ${messageOf(error)}`, "Pass another --metrics-address.");
  });
  log.info({ address: server.address() }, "serving metrics");
  const sampling = setInterval(() => sample(), SAMPLE_EVERY);

  return {
    measured: (handle: Handler) => measureHandler(registry, handle),

    watchInstallation(inspector: Inspector): void {
      installationProblem = () => inspector.problem;
    },

    follow(live: LiveExporter, silenceMs: number, byNamespace?: boolean): void {
      const sampleAt = exporterMetrics(registry, Date.now(), byNamespace);
      sample = () => sampleAt(live, Date.now());
      problems = () => exporterProblems(live, silenceMs, Date.now());
    },

    /** The worker calls what this returns whenever the queue answers. */
    expectPolls(): () => void {
      const lastSuccess = lastPollGauge(registry);
      let answeredAt = Date.now();
      sample = () => lastSuccess.set(answeredAt / SECOND);
      problems = () => workerProblems(answeredAt, Date.now());
      return () => {
        answeredAt = Date.now();
      };
    },

    close(): void {
      clearInterval(sampling);
      server.close().closeAllConnections();
    },
  };
}

function probeAnswer(problems: HealthProblem[]): Answer {
  if (problems.length === 0) return { status: 200, body: "ok\n" };
  return { status: 503, body: problems.map(({ what }) => `${what}\n`).join("") };
}
