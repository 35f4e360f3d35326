import type { ClientRequest } from "node:http";
import { BlockList, isIP, type Socket } from "node:net";
import { checkServerIdentity, connect, type PeerCertificate } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SECOND } from "./duration.ts";
import { messageOf, UserError } from "./errors.ts";

type Destination = Parameters<HttpsProxyAgent<string>["connect"]>[1];

const CONNECT_TIMEOUT = 10 * SECOND;
const NEVER_PROXIED = ["127.0.0.0/8", "::1"];

/** The URL in HTTPS_PROXY, whose scheme may be left out. */
export function environmentProxy(env = process.env): string | undefined {
  const proxy = (env.HTTPS_PROXY || env.https_proxy)?.trim();
  return proxy ? proxy.replace(/^(?!\w+:\/\/)/, "http://") : undefined;
}

/** NO_PROXY as kubectl reads it. Node's libraries know neither CIDR ranges nor that a domain covers its subdomains. */
export function bypassesProxy(hostname: string, port: number, env = process.env): boolean {
  const host = hostname.toLowerCase().replace(/^\[|\]$/g, "");
  const entries = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(/[,\s]+/);
  const covers = (entry: string) => {
    const [, name = entry, onlyPort] = /^\[?((?<=\[).+(?=\])|[^:]+)\]?(?::(\d+))?$/.exec(entry) ?? [];
    if (onlyPort && Number(onlyPort) !== port) return false;
    if (isIP(host)) return isInRange(host, name);
    return host === name || host.endsWith(name.replace(/^(\*?\.)?/, "."));
  };
  return host === "localhost" || entries.includes("*") || [...NEVER_PROXIED, ...entries.filter(Boolean)].some(covers);
}

function isInRange(address: string, range: string): boolean {
  const [family, width] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, start = "", bits = width] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(start) !== isIP(address) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(start, Number(bits), family);
  return list.check(address, family);
}

/** Keeps tunnels open through an HTTP or HTTPS proxy. */
export class TunnelAgent extends HttpsProxyAgent<string> {
  constructor(proxy: string) {
    // The message leaves the URL out, since it may hold a password.
    if (!/^https?:/i.test(proxy) || !URL.canParse(proxy)) {
      throw new UserError("The proxy's address is not an http or https URL", "Correct HTTPS_PROXY or proxy-url.");
    }
    super(proxy, { keepAlive: true });
  }

  override async connect(request: ClientRequest, to: Destination): Promise<Socket> {
    let status: number | undefined;
    request.once("proxyConnect", ({ statusCode }) => (status = statusCode));
    // A request's own time-out starts only once it has a socket.
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), CONNECT_TIMEOUT);
    this.connectOpts.signal = patience.signal;
    // The library would check the certificate of a server with an IP address against the proxy's name.
    const name = (to.secureEndpoint && to.servername) || `${to.host}`;
    const identity = { checkServerIdentity: (_: string, peer: PeerCertificate) => checkServerIdentity(name, peer) };
    try {
      const socket = await super.connect(request, { ...to, ...identity });
      // The library would return the proxy's refusal as the server's response, and a 404 would mean that a job is gone.
      if (status !== 200) throw new Error(`HTTP ${status}`);
      return socket;
    } catch (cause) {
      const reason = patience.signal.aborted ? "no answer in time" : messageOf(cause);
      throw new ProxyError(`the proxy ${this.proxy.host} failed: ${reason}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }
}

/** The message names only the proxy, so it is safe to log. */
export class ProxyError extends Error {}

class EnvironmentAgent extends TunnelAgent {
  override async connect(request: ClientRequest, to: Destination): Promise<Socket> {
    const host = `${to.host}`;
    if (!bypassesProxy(host, to.port)) return super.connect(request, to);
    return connect({ servername: isIP(host) ? undefined : host, ...to });
  }
}

/** For HTTPS requests to any host, if HTTPS_PROXY is set. Those that NO_PROXY names are reached directly. */
export function environmentAgent(): TunnelAgent | undefined {
  const proxy = environmentProxy();
  return proxy ? new EnvironmentAgent(proxy) : undefined;
}
