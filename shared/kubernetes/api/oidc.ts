// client-node's own provider sends no client secret, ignores the issuer's CA, and does not save what it is given.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https, { type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { SECOND } from "../../runtime/duration.ts";
import { environmentAgent } from "../../runtime/proxy.ts";

/** The `config` of a kubeconfig user's `auth-provider: oidc`. */
export type OidcConfig = Record<string, string | undefined>;
export type Tokens = { "id-token": string; "refresh-token": string };

/** As in kubectl, a token is renewed a little before it expires. */
const RENEW_BEFORE = 10 * SECOND;

/** Gives the ID token, and renews it once for all callers when it has expired. */
export function oidcProvider(config: OidcConfig, save: (tokens: Tokens) => void): () => Promise<{ token: string }> {
  let renewal: Promise<void> | undefined;
  return async () => {
    if (Date.now() + RENEW_BEFORE > expiryOf(config["id-token"])) {
      renewal ??= renew(config)
        .then((tokens) => {
          Object.assign(config, tokens);
          save(tokens);
        })
        .finally(() => (renewal = undefined));
      await renewal;
    }
    return { token: config["id-token"] ?? "" };
  };
}

function expiryOf(token = ""): number {
  const claims = parseJson(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
  return z.object({ exp: z.number() }).catch({ exp: 0 }).parse(claims).exp * SECOND;
}

const discoverySchema = z.object({ token_endpoint: z.url() });
const tokensSchema = z.object({ id_token: z.string(), refresh_token: z.string().optional() });

async function renew(config: OidcConfig): Promise<Tokens> {
  const { "idp-issuer-url": issuer, "client-id": id, "client-secret": secret, "refresh-token": refreshToken } = config;
  if (!issuer || !id || !refreshToken)
    throw new Error("the OIDC token has expired and cannot be renewed, so log in again");
  const { "idp-certificate-authority": caFile, "idp-certificate-authority-data": caData } = config;
  const ca = caData ? Buffer.from(caData, "base64") : caFile && readFileSync(caFile);

  const discovery = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const { token_endpoint } = await request(discovery, discoverySchema, { ca });
  const form = new URLSearchParams({ grant_type: "refresh_token", refresh_token: refreshToken, client_id: id });
  const headers = {
    "content-type": "application/x-www-form-urlencoded",
    ...(secret && { authorization: `Basic ${btoa([id, secret].map(encodeURIComponent).join(":"))}` }),
  };
  const tokens = await request(token_endpoint, tokensSchema, { ca, method: "POST", headers }, `${form}`);
  return { "id-token": tokens.id_token, "refresh-token": tokens.refresh_token ?? refreshToken };
}

/** Its errors do not quote the response, which may hold a token. */
async function request<T>(url: string, schema: z.ZodType<T>, options: RequestOptions, body?: string): Promise<T> {
  const signal = AbortSignal.timeout(20 * SECOND);
  const outgoing = url.startsWith("http:")
    ? http.request(url, { ...options, signal })
    : https.request(url, { ...options, signal, agent: environmentAgent() });
  const [response] = await once(outgoing.end(body), "response");
  const { data } = schema.safeParse(parseJson(await text(response)));
  if (!data) throw new Error(`${url} did not renew the OIDC token (HTTP ${response.statusCode}), so log in again`);
  return data;
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
