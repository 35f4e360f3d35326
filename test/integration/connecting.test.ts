import { execFile, execFileSync } from "node:child_process";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { connect, createServer } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { ListQueuesCommand, SQSClient } from "@aws-sdk/client-sqs";
import { afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { parse } from "yaml";
import { awsSettings } from "../../hosts/aws/aws-settings.ts";
import { connectByKubeconfig } from "../../shared/kubernetes/api/kubeconfig.ts";
import { Transport } from "../../shared/kubernetes/api/transport.ts";
import { bypassesProxy } from "../../shared/runtime/proxy.ts";
import { suiteFiles } from "../harness/product.ts";
import { listenOnLoopback } from "../harness/proxy.ts";

const file = suiteFiles();
const folder = dirname(file("empty", ""));
const pem = (name) => readFileSync(join(folder, name), "utf8");
const GET = { method: "GET", path: "/version" };
// Loopback by its name, yet not exempt from HTTPS_PROXY.
const HOST = "api.localhost";

beforeAll(() => {
  const issue = (name, more) => {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`;
    const args = `${request} -keyout ${name}.key -out ${name}.pem ${more}`.trim().split(" ");
    execFileSync("openssl", args, { cwd: folder, stdio: "pipe" });
  };
  issue("root", "");
  issue("other", "");
  issue("middle", "-CA root.pem -CAkey root.key");
  issue("server", `-CA middle.pem -CAkey middle.key -addext subjectAltName=IP:127.0.0.1,DNS:${HOST}`);
});
afterEach(() => vi.unstubAllEnvs());

async function listen(server) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return listenOnLoopback(server);
}

async function startServer(statusOf = (_request) => 200) {
  const requests = [];
  const tls = { key: pem("server.key"), cert: pem("server.pem") + pem("middle.pem") };
  const server = https.createServer({ ...tls, requestCert: true, rejectUnauthorized: false }, (request, response) => {
    requests.push({ ...request.headersDistinct, client: request.socket.getPeerCertificate().subject?.CN });
    response.writeHead(statusOf(request.resume())).end("{}");
  });
  const port = await listen(server);
  return { requests, port, url: `https://127.0.0.1:${port}`, named: `https://${HOST}:${port}` };
}

/** Whatever it is asked for, it connects only to the given server. */
async function startTunnel({ port }, status = 200) {
  const asked = [];
  const proxy = http.createServer().on("connect", ({ url, headers }, client) => {
    asked.push([url, headers["proxy-authorization"]]);
    client.write(`HTTP/1.1 ${status} Answer\r\n\r\n`);
    if (status === 200) splice(client, port);
  });
  return { asked, address: `127.0.0.1:${await listen(proxy)}` };
}

const splice = (client, port) => client.pipe(connect(port, "127.0.0.1").on("error", () => {})).pipe(client);

function useProxy(proxy, noProxy = "") {
  for (const [name, value] of Object.entries({ HTTPS_PROXY: proxy, NO_PROXY: noProxy, no_proxy: "" }))
    vi.stubEnv(name, value);
}

const kubeconfig = (cluster, user = { token: "t" }) =>
  file("kubeconfig", {
    clusters: [{ name: "test", cluster: { "certificate-authority": "root.pem", ...cluster } }],
    users: [{ name: "test", user }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  });

function open(cluster, user) {
  const transport = new Transport(connectByKubeconfig({ kubeconfig: kubeconfig(cluster, user) }));
  onTestFinished(() => transport.close());
  return transport;
}

const node = (args, env) =>
  new Promise((resolve) =>
    execFile(process.execPath, args, { env }, (_, stdout, stderr) => resolve({ stdout, stderr })),
  );

it("trusts an intermediate CA without its root, and no other", async () => {
  const { url } = await startServer();
  expect(await open({ server: url, "certificate-authority": "middle.pem" }).json(GET)).toEqual({});
  await expect(open({ server: url, "certificate-authority": "other.pem" }).json(GET)).rejects.toThrow("issuer");
});

it("impersonates a user with their UID, groups and extras", async () => {
  const { url, requests } = await startServer();
  const user = {
    as: "ml",
    "as-uid": "7",
    "as-groups": ["a,b", "c"],
    "as-user-extra": { "example.com/team": ["x", "y"] },
  };
  await open({ server: url }, user).json(GET);
  expect(requests[0]).toMatchObject({
    "impersonate-user": ["ml"],
    "impersonate-uid": ["7"],
    "impersonate-group": ["a,b", "c"],
    "impersonate-extra-example.com%2fteam": ["x", "y"],
  });
});

describe("a proxy", () => {
  it.for([
    ["", "api.example.com", false],
    ["", "localhost", true],
    ["", "127.0.0.9", true],
    ["", "[::1]", true],
    ["*", "api.example.com", true],
    ["other, Example.com", "api.example.com", true],
    ["example.com", "example.com", true],
    ["example.com", "badexample.com", false],
    [".example.com", "example.com", false],
    ["*.example.com", "api.example.com", true],
    ["example.com:443", "example.com", true],
    ["example.com:6443", "example.com", false],
    ["10.96.0.0/12", "10.100.0.1", true],
    ["10.96.0.0/12,10.0.0.0/99,0.1", "10.112.0.1", false],
    ["fd00::/8", "[fd12::1]", true],
    ["[fd12::1]:443", "fd12::1", true],
  ])("under NO_PROXY=%j is bypassed for %s: %s", ([NO_PROXY, host, bypassed]) => {
    expect(bypassesProxy(host, 443, { NO_PROXY })).toBe(bypassed);
  });

  it("in HTTPS_PROXY carries requests to the API server in one tunnel, with its password", async () => {
    const server = await startServer();
    const proxy = await startTunnel(server);
    useProxy(`me:p%40ss@${proxy.address}`);
    const transport = open({ server: server.named, "certificate-authority": "middle.pem" });
    for (const _ of [1, 2, 3]) await transport.json(GET);
    await open({ server: server.url }).json(GET);
    expect(proxy.asked).toEqual([[`${HOST}:${server.port}`, `Basic ${btoa("me:p@ss")}`]]);
    expect(server.requests).toHaveLength(4);
  });

  it("in proxy-url outranks NO_PROXY, and the certificate must still name the server", async () => {
    const server = await startServer();
    const { address, asked } = await startTunnel(server);
    useProxy("", "*");
    const cluster = { server: server.url, "proxy-url": `http://${address}` };
    expect(await open(cluster).json(GET)).toEqual({});
    await expect(open({ ...cluster, "tls-server-name": "wrong" }).json(GET)).rejects.toThrow("altnames");
    expect(asked).toHaveLength(2);
  });

  it("of SOCKS5 resolves the server's name itself", async () => {
    const server = await startServer();
    let asked = "";
    const socks = createServer((client) =>
      client.once("data", () => {
        client.write(Buffer.from([5, 0]));
        client.once("data", (request) => {
          asked = request.subarray(5, -2).toString();
          client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
          splice(client, server.port);
        });
      }),
    );
    await open({ server: server.named, "proxy-url": `socks5://127.0.0.1:${await listen(socks)}` }).json(GET);
    expect(asked).toBe(HOST);
  });

  it("that refuses is not taken for the API server", async () => {
    const server = await startServer();
    const { address } = await startTunnel(server, 404);
    const error = await open({ server: server.url, "proxy-url": `http://me:secret@${address}` })
      .json(GET)
      .catch((e) => e);
    expect(error.status).toBeUndefined();
    expect(error.message).toContain(`the proxy ${address} failed: HTTP 404`);
  });

  it("that stays silent is given up on", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    const port = await listen(createServer(() => vi.advanceTimersByTime(10_000)));
    const transport = open({ server: (await startServer()).url, "proxy-url": `http://127.0.0.1:${port}` });
    await expect(transport.json(GET)).rejects.toThrow("no answer in time");
  });

  it("carries the requests of AWS clients", async () => {
    const server = await startServer();
    const { address, asked } = await startTunnel(server, 403);
    useProxy(address);
    vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
    const settings = { region: "us-east-1", maxAttempts: 1, credentials: { accessKeyId: "x", secretAccessKey: "x" } };
    const ask = (endpoint) =>
      new SQSClient({ ...awsSettings(20_000), ...settings, endpoint }).send(new ListQueuesCommand());
    await expect(ask(server.named)).rejects.toThrow(`the proxy ${address} failed: HTTP 403`);
    // It reaches the server itself, whose CA this process does not trust.
    await expect(ask(server.url)).rejects.toThrow("issuer");
    expect(asked).toHaveLength(1);
  });

  it("carries webhooks", async () => {
    const server = await startServer();
    const { address, asked } = await startTunnel(server);
    const code = `import { post } from "./functions/notify/post.ts";
      for (const url of ${JSON.stringify([server.named, server.url])})
        console.log((await post({ url, headers: {}, body: "{}", timeoutMs: 20000 }, new AbortController().signal)).kind);`;
    const env = { HTTPS_PROXY: address, NODE_EXTRA_CA_CERTS: join(folder, "root.pem") };
    const { stdout } = await node(["--import=tsx", "--input-type=module", "--eval", code], env);
    expect([stdout, asked.length, server.requests.length]).toEqual(["accepted\naccepted\n", 1, 2]);
  }, 60_000);
});

describe("a credential plugin", () => {
  const apiVersion = "client.authentication.k8s.io/v1";
  const runs = () =>
    pem("runs")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));

  /** Notes each run, and issues the number of runs as its token unless told otherwise. */
  function plugin(status = {}, more = {}) {
    const log = file("runs", "");
    const script = `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$1"\necho "Open the login page" >&2
      printf '{"status":{"token":"%s"%s}}' $(wc -l < "$1") "$MORE"`;
    chmodSync(file("plugin.sh", script), 0o755);
    const env = [{ name: "MORE", value: JSON.stringify(status).slice(1, -1).replace(/^./, ",$&") }];
    return { exec: { apiVersion, command: "./plugin.sh", args: [log], env, interactiveMode: "Never", ...more } };
  }

  it("is told of the cluster, and runs again only when its token is refused", async () => {
    const { url, requests } = await startServer(({ headers }) => (headers.authorization === "Bearer 2" ? 200 : 401));
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "ml" } }];
    const transport = open({ server: url, extensions }, plugin({}, { provideClusterInfo: true }));
    await Promise.all([transport.json(GET), transport.json(GET)]);
    const cluster = { server: url, "certificate-authority-data": btoa(pem("root.pem")), config: { audience: "ml" } };
    expect(runs()).toEqual(
      Array(2).fill({ apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster } }),
    );
    expect(requests).toHaveLength(4);
  });

  it.for([
    [undefined, 1],
    ["2999-01-01T00:00:00Z", 1],
    ["2001-01-01T00:00:00Z", 2],
  ])("whose token expires at %s runs %i times for two uses", async ([expirationTimestamp, times]) => {
    const { url } = await startServer();
    const connection = connectByKubeconfig({
      kubeconfig: kubeconfig({ server: url }, plugin({ expirationTimestamp })),
    });
    for (const _ of [1, 2]) await connection.credentials(false);
    expect(runs().map(({ spec }) => spec)).toEqual(Array(times).fill({ interactive: false }));
  });

  it("may issue a client certificate", async () => {
    const { url, requests } = await startServer();
    await open(
      { server: url },
      plugin({ clientCertificateData: pem("other.pem"), clientKeyData: pem("other.key") }),
    ).json(GET);
    expect(requests[0].client).toBe("other");
  });

  it.for([
    [{ command: "no-such-plugin", installHint: "Install it with gcloud" }, "is not installed. Install it with gcloud"],
    [{ command: "false" }, "false ended with exit code 1"],
    [{ command: "echo", args: ["secret"] }, "echo printed no ExecCredential"],
    [{ interactiveMode: "Always" }, "needs a terminal"],
  ])("says what is wrong with %j", async ([more, message]) => {
    await expect(open({ server: (await startServer()).url }, plugin({}, more)).json(GET)).rejects.toThrow(message);
  });

  it("shows its prompt in the built command, which loads nothing deprecated", async () => {
    const { url, requests } = await startServer(() => 403);
    const args = [
      "--pending-deprecation",
      "dist/cli.js",
      "scan",
      "--kubeconfig",
      kubeconfig({ server: url }, plugin()),
    ];
    const { stderr } = await node(args, { PATH: process.env.PATH });
    expect(stderr).toMatch(/^Open the login page/);
    expect(stderr).not.toContain("Deprecation");
    expect(requests[0].authorization).toEqual(["Bearer 1"]);
  }, 60_000);
});

describe("a kubeconfig that kubectl takes", () => {
  async function connectWith(...files) {
    vi.stubEnv("KUBECONFIG", files.join(":"));
    const transport = new Transport(connectByKubeconfig({}));
    onTestFinished(() => transport.close());
    return transport.json(GET);
  }

  it("may have empty files and incomplete entries beside the context in use", async () => {
    const { url, requests } = await startServer();
    const others = file("others", {
      contexts: [{ name: "old", context: { cluster: "", user: "" } }, { name: "older" }],
      clusters: [{ name: "old", cluster: {} }],
      users: [{ name: "old", user: { exec: { args: ["x"] } } }],
    });
    await connectWith(file("blank", ""), file("comment", "# nothing\n"), others, kubeconfig({ server: url }));
    expect(requests[0].authorization).toEqual(["Bearer t"]);
    expect(() => connectByKubeconfig({ context: "old" })).toThrow('no usable context "old"');
  });

  it("is refused by line and cause if it was pasted with its code fence", async () => {
    await expect(connectWith(file("fenced", "```yaml\nusers: []\n```\n"))).rejects.toThrow("fenced:1: a Markdown code");
  });

  it("may be in UTF-16, as PowerShell saves it", async () => {
    const path = kubeconfig({ server: (await startServer()).url });
    writeFileSync(path, `\ufeff${readFileSync(path, "utf8")}`, "utf16le");
    expect(await connectWith(path)).toEqual({});
  });

  describe("with auth-provider: oidc", () => {
    const tokenUntil = (seconds) => `e30.${Buffer.from(JSON.stringify({ exp: seconds })).toString("base64url")}.sig`;
    const FRESH = tokenUntil(Date.now() / 1000 + 3600);

    /** Like Dex, it takes each refresh token once. */
    async function setUp(more = {}) {
      const api = await startServer();
      const grants = [];
      const tls = { key: pem("server.key"), cert: pem("server.pem") + pem("middle.pem") };
      const issuer = https.createServer(tls, async (request, response) => {
        if (request.method === "GET") return response.end(JSON.stringify({ token_endpoint: `${url}/token` }));
        const token = new URLSearchParams(await text(request)).get("refresh_token");
        const isValid = token === `r${grants.length}` && request.headers.authorization === `Basic ${btoa("k8s:s%2B")}`;
        if (!isValid) return response.writeHead(400).end('{"error": "PRIVATE"}');
        response.end(JSON.stringify({ id_token: FRESH, refresh_token: `r${grants.push(token)}` }));
      });
      const url = `https://127.0.0.1:${await listen(issuer)}`;
      const config = {
        "idp-issuer-url": url,
        "idp-certificate-authority-data": btoa(pem("root.pem")),
        "client-id": "k8s",
        "client-secret": "s+",
        "id-token": tokenUntil(1),
        "refresh-token": "r0",
        ...more,
      };
      return { api, grants, path: kubeconfig({ server: api.url }, { "auth-provider": { name: "oidc", config } }) };
    }

    it("renews an expired token once, and saves it for kubectl", async () => {
      const { api, grants, path } = await setUp();
      await connectWith(path);
      await connectWith(path);
      expect(api.requests.map(({ authorization }) => authorization[0])).toEqual(Array(2).fill(`Bearer ${FRESH}`));
      expect(grants).toEqual(["r0"]);
      expect(parse(readFileSync(path, "utf8")).users[0].user["auth-provider"].config["refresh-token"]).toBe("r1");
    });

    it.for([{ "refresh-token": "revoked" }, { "refresh-token": "" }])("says to log in again with %o", async (more) => {
      const { message } = await connectWith((await setUp(more)).path).catch((error) => error);
      expect(message).toContain("log in again");
      expect(message).not.toContain("PRIVATE");
    });
  });
});
