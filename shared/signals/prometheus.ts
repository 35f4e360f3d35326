import { once } from "node:events";
import { readFile } from "node:fs/promises";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { clip } from "../kubernetes/objects/privacy.ts";
import type { PrometheusSettings } from "../policy/hangs.ts";
import { SECOND } from "../runtime/duration.ts";
import { messageOf, UserError } from "../runtime/errors.ts";
import { environmentAgent } from "../runtime/proxy.ts";
import { POD_LABELS, queriesFor, type SignalQuery } from "./queries.ts";
import type { Readings, SignalSource } from "./source.ts";

const TIMEOUT = 30 * SECOND;
/** Without these, Thanos and VictoriaMetrics leave out the stores that they cannot reach. */
const NO_PARTIAL_ANSWERS = { partial_response: "false", deny_partial_response: "1" };

type Headers = Record<string, string>;

/** Gives the headers with a signature added. */
export type Signer = (url: URL, headers: Headers, body: string) => Promise<Headers>;

const answerSchema = z.discriminatedUnion("status", [
  z.object({ status: z.literal("error"), error: z.string() }),
  z.object({
    status: z.literal("success"),
    warnings: z.array(z.string()).nullish(),
    /** VictoriaMetrics' own. */
    isPartial: z.boolean().nullish(),
    data: z.object({ result: z.unknown() }),
  }),
]);
const vectorSchema = z.array(
  z.object({ metric: z.record(z.string(), z.string()), value: z.tuple([z.number(), z.string()]) }),
);

function answerIn(body: string) {
  try {
    return answerSchema.parse(JSON.parse(body));
  } catch {
    return undefined;
  }
}

function podOf(metric: Record<string, string>): string | undefined {
  const labels = POD_LABELS.find(({ namespace, pod }) => metric[namespace] && metric[pod]);
  return labels && `${metric[labels.namespace]}/${metric[labels.pod]}`;
}

export function prometheusSource(settings: PrometheusSettings, sign?: Signer): SignalSource {
  const url = new URL(settings.url);
  url.pathname = url.pathname.replace(/(\/api\/v1(\/query)?)?\/*$/, "/api/v1/query");
  const isSecure = url.protocol === "https:";
  const agent = isSecure ? environmentAgent() : undefined;

  async function post(query: string, signal: AbortSignal | undefined): Promise<IncomingMessage> {
    const { bearerTokenFile, caFile } = settings;
    const body = `${new URLSearchParams({ query, timeout: `${TIMEOUT / SECOND}s`, ...NO_PARTIAL_ANSWERS })}`;
    const plain = {
      ...settings.headers,
      ...(bearerTokenFile && { authorization: `Bearer ${(await readFile(bearerTokenFile, "utf8")).trim()}` }),
      "content-type": "application/x-www-form-urlencoded",
    };
    const headers = (await sign?.(url, plain, body)) ?? plain;
    const tls = caFile && { ca: await readFile(caFile), allowPartialTrustChain: true };
    const options = { method: "POST", headers, agent, signal, timeout: TIMEOUT + 5 * SECOND, ...tls };
    const request = (isSecure ? https : http).request(url, options);
    request.on("timeout", () => request.destroy(new Error("no answer in time"))).on("error", () => {});
    const [response] = await once(request.end(body), "response");
    return response;
  }

  async function ask({ promql, isOwn }: SignalQuery, signal: AbortSignal | undefined) {
    const response = await post(promql, signal);
    const answer = answerIn(await text(response));
    if (!answer) throw new Error(`HTTP ${response.statusCode}, and no list of series`);
    if (answer.status === "error") throw new Error(answer.error);
    if (answer.isPartial) throw new Error("its answer is partial");
    // Some releases put remarks on a query's style among the warnings.
    const warning = answer.warnings?.find((line) => !line.startsWith("PromQL info"));
    if (warning) throw new Error(`its answer may be partial: ${warning}`);
    const rows = vectorSchema.safeParse(answer.data.result).data;
    if (!rows) throw new Error("a query must give one series for each pod");
    if (isOwn && rows.length > 0 && !rows.some(({ metric }) => podOf(metric)))
      throw new Error("the series of the site's query have no namespace and pod");
    return rows;
  }

  return {
    async read(window, signal) {
      const answers = await Promise.all(
        queriesFor(settings, window).map(async (query) => ({ note: query.note, rows: await ask(query, signal) })),
      ).catch((cause) => {
        const problem = `Cannot query Prometheus at ${url.origin}: ${clip(messageOf(cause), 300)}`;
        throw new UserError(problem, "Check hangs.prometheus in the policy.", { cause });
      });
      const readings: Readings = new Map();
      for (const { note, rows } of answers) {
        for (const { metric, value } of rows) {
          const key = podOf(metric);
          if (!key || value[1] === "NaN") continue;
          const reading = readings.get(key) ?? {};
          note(reading, Number(value[1].replace("Inf", "Infinity")));
          readings.set(key, reading);
        }
      }
      return { window, readings };
    },
  };
}
