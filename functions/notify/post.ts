import http, { type Agent, type IncomingMessage } from "node:http";
import https from "node:https";
import * as z from "zod";
import { SECOND } from "../../shared/runtime/duration.ts";
import { environmentAgent, ProxyError } from "../../shared/runtime/proxy.ts";

export interface Post {
  url: string;
  headers: Record<string, string>;
  body: string;
  timeoutMs: number;
  /** The endpoint says what is wrong in one word, such as channel_not_found. */
  answersWithCode?: true;
}

/** `reason` is safe to log: it holds nothing of the URL or the headers, and at most one word of the response body. */
export type Answer =
  | { kind: "accepted" }
  | { kind: "refused"; reason: string }
  | { kind: "unavailable"; reason: string; retryAfterMs: number };

// An error's own message can quote the URL, and Slack's URL is its secret.
const networkError = z.object({ code: z.string() });

let proxy: Agent | undefined;

/** Makes one request, and never rejects. */
export async function post(message: Post, stop: AbortSignal): Promise<Answer> {
  // Not AbortSignal.any: on Node 20 each call leaks memory in the long-lived signal.
  const request = new AbortController();
  const abort = () => request.abort();
  const timer = setTimeout(abort, message.timeoutMs);
  stop.addEventListener("abort", abort);
  try {
    const response = await send(message, request.signal);
    const code = message.answersWithCode && response.statusCode !== 200 ? await codeIn(response) : undefined;
    return judge(response.resume(), code);
  } catch (error) {
    const code =
      error instanceof ProxyError ? error.message : (networkError.safeParse(error).data?.code ?? "the request failed");
    return { kind: "unavailable", reason: request.signal.aborted ? "no answer in time" : code, retryAfterMs: 0 };
  } finally {
    clearTimeout(timer);
    stop.removeEventListener("abort", abort);
  }
}

/** Not fetch, which takes no proxy on Node 20. */
function send({ url, headers, body, timeoutMs }: Post, signal: AbortSignal): Promise<IncomingMessage> {
  const isSecure = new URL(url).protocol === "https:";
  if (isSecure) proxy ??= environmentAgent();
  const options = { method: "POST", headers, signal, agent: isSecure ? proxy : undefined };
  return new Promise((resolve, reject) => {
    // A request that still waits for its tunnel is slow to notice the signal.
    signal.addEventListener("abort", reject);
    const request = (isSecure ? https : http).request(url, options, (response) => {
      // Reading the body frees the connection for the next request, unless it never ends.
      const timer = setTimeout(() => response.destroy(), timeoutMs).unref();
      resolve(response.on("close", () => clearTimeout(timer)));
      response.socket.unref();
    });
    request.on("error", reject).end(body);
  });
}

/** Undefined for any other body, such as a proxy's page, which may quote the URL. */
async function codeIn(response: IncomingMessage): Promise<string | undefined> {
  let body = "";
  try {
    for await (const chunk of response) {
      body += chunk;
      if (body.length > 100) return undefined;
    }
  } catch {
    return undefined;
  }
  return /^[a-z]+(_[a-z]+)*$/.exec(body.trim())?.[0];
}

function judge({ statusCode: status = 0, headers }: IncomingMessage, code: string | undefined): Answer {
  if (status >= 200 && status < 300) return { kind: "accepted" };
  const reason = `HTTP ${status}${code ? ` (${code})` : ""}`;
  if (status >= 500 || status === 408 || status === 429) {
    return { kind: "unavailable", reason, retryAfterMs: retryAfterMs(headers["retry-after"] ?? "") };
  }
  return { kind: "refused", reason: status < 400 ? `${reason}, and redirects are not followed` : reason };
}

function retryAfterMs(header: string): number {
  const ms = /^\d+(\.\d+)?$/.test(header) ? Number(header) * SECOND : Date.parse(header) - Date.now();
  return Number.isNaN(ms) ? 0 : Math.max(ms, 0);
}
