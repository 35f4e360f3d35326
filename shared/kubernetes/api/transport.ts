import http, { type Agent, type IncomingMessage } from "node:http";
import https from "node:https";
import { SECOND } from "../../runtime/duration.ts";
import { messageOf, UserError } from "../../runtime/errors.ts";
import { backOff, sleep } from "../../runtime/sleep.ts";
import { FIELD_MANAGER } from "../objects/managed-fields.ts";
import { ApiError } from "./cluster.ts";
import type { Connection, Credentials } from "./connection.ts";

export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: object;
  accept?: string;
  /** Give up after this long without a byte. */
  silenceMs?: number;
  signal?: AbortSignal;
}

const CREDENTIALS_LAST = 10 * SECOND;
const RETRIES = 3;

/** Requests over kept-alive connections. client-node opens a TLS connection for each, which takes 15 times as long. */
export class Transport {
  readonly #connection: Connection;
  readonly #server: URL;
  readonly #scheme: typeof http | typeof https;
  readonly #agent: Agent;
  #credentials: { value: Promise<Credentials>; until: number } | undefined;
  #closed = false;

  constructor(connection: Connection) {
    if (!URL.canParse(connection.server)) {
      throw new UserError(`The API server's address "${connection.server}" is not a URL`, "Correct it.");
    }
    this.#connection = connection;
    this.#server = new URL(connection.server);
    this.#scheme = this.#server.protocol === "http:" ? http : https;
    this.#agent = connection.agent ?? new this.#scheme.Agent({ keepAlive: true, timeout: 30 * SECOND });
  }

  async text(request: Request): Promise<string> {
    const response = await this.open(request);
    return read(response).catch((error) => Promise.reject(this.#unreachable(error)));
  }

  async json(request: Request): Promise<unknown> {
    const text = await this.text(request);
    try {
      return JSON.parse(text);
    } catch (cause) {
      const problem = `The Kubernetes API at ${this.#server.origin} did not answer in JSON`;
      throw new UserError(problem, "Check the server's address, and any proxy before it.", { cause });
    }
  }

  /** A successful response, still to be read. Repeating a write is safe, because every write is conditional. */
  async open(request: Request): Promise<IncomingMessage> {
    let rejected: Promise<Credentials> | undefined;
    for (let attempt = 0; ; attempt++) {
      const last = attempt >= RETRIES || request.signal?.aborted;
      const credentials = this.#credentialsNow(rejected);
      const response = await this.#send(request, await credentials, !last);
      if (!response) continue;
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      const error = new ApiError(status, statusMessage(status, await read(response).catch(() => "")));
      if (last || !(status === 429 || status >= 500 || (status === 401 && !rejected))) throw error;
      rejected = status === 401 ? credentials : undefined;
      const asked = Number(response.headers["retry-after"]) * SECOND;
      if (!rejected) await sleep(Math.min(asked || backOff(attempt), 5 * SECOND), request.signal);
    }
  }

  /** Ends the requests under way, for good: none of them is tried again. */
  close(): void {
    this.#closed = true;
    this.#agent.destroy();
  }

  /** Requests that were rejected together share one renewal, which may run a plugin. */
  #credentialsNow(refused: Promise<Credentials> | undefined): Promise<Credentials> {
    const rejected = refused !== undefined && refused === this.#credentials?.value;
    if (rejected || !this.#credentials || Date.now() > this.#credentials.until) {
      this.#credentials = { value: this.#connection.credentials(rejected), until: Date.now() + CREDENTIALS_LAST };
    }
    return this.#credentials.value;
  }

  /** Undefined if the server had closed an idle connection, and another should be tried. */
  #send(request: Request, credentials: Credentials, mayRetry: boolean): Promise<IncomingMessage | undefined> {
    if (this.#closed) throw this.#unreachable("the connection was closed");
    const { method, path, body, accept = "application/json", silenceMs = 20 * SECOND, signal } = request;
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const payload = body && Buffer.from(JSON.stringify(body));
    const options = {
      // As in kubectl, the given CA is trusted even if it is not a root.
      allowPartialTrustChain: true,
      ...credentials.tls,
      method,
      path: this.#server.pathname.replace(/\/$/, "") + path,
      agent: this.#agent,
      timeout: silenceMs,
      signal,
      headers: {
        accept,
        "user-agent": FIELD_MANAGER,
        ...credentials.headers,
        ...(payload && { "content-type": type, "content-length": payload.length }),
      },
    };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = this.#scheme.request(this.#server, options, (incoming) => {
        response = incoming;
        resolve(incoming);
      });
      outgoing.on("timeout", () => (response ?? outgoing).destroy(new Error(`silent for ${silenceMs / SECOND} s`)));
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        if (mayRetry && outgoing.reusedSocket && error.code === "ECONNRESET") resolve(undefined);
        else reject(this.#unreachable(error));
      });
      outgoing.end(payload);
    });
  }

  #unreachable(cause: unknown): UserError {
    const problem = `Cannot reach the Kubernetes API at ${this.#server.origin}: ${messageOf(cause)}`;
    return new UserError(problem, "Check the server's address and certificate, and your network.", { cause });
  }
}

function read(response: IncomingMessage): Promise<string> {
  let text = "";
  return new Promise((resolve, reject) =>
    response
      .setEncoding("utf8")
      .on("data", (chunk) => (text += chunk))
      .on("end", () => resolve(text))
      .on("error", reject),
  );
}

/** The API server answers with a Status object, and a proxy before it with anything. */
function statusMessage(status: number, body: string): string {
  try {
    const { message } = JSON.parse(body);
    if (typeof message === "string") return message;
  } catch {}
  return `${status} ${http.STATUS_CODES[status] ?? ""}`.trim();
}
