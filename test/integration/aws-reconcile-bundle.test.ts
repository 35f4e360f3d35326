import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { dirname, join } from "node:path";
import { SNSClient } from "@aws-sdk/client-sns";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { createEvent, serialize } from "../../events/envelope.ts";
import { eksToken } from "../../hosts/aws/eks-connection.ts";
import { exec } from "../harness/exec.ts";
import { sqsRecord, startLambda } from "../harness/lambda.ts";
import { suiteFiles } from "../harness/product.ts";
import { startReceiver } from "../harness/receiver.ts";
import { deployedFunction, EKS, OIDC_PROVIDER, suiteStacks } from "../harness/stack.ts";
import { describeTier } from "../harness/tiers.ts";
import { tool } from "../harness/tools.ts";

const ROLE = {
  AWS_REGION: "eu-west-1",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test/secret+key",
  AWS_SESSION_TOKEN: "a+session/token==",
  AWS_EC2_METADATA_DISABLED: "true",
};
const STS_HOST = "sts.eu-west-1.amazonaws.com";

/** The request that `aws eks get-token` presigns. Presigning sends nothing. */
const BOTOCORE = `
import botocore.session
sts = botocore.session.get_session().create_client("sts", "eu-west-1", endpoint_url="https://${STS_HOST}")
sts.meta.events.register("before-sign.sts.*", lambda request, **_: request.headers.add_header("x-k8s-aws-id", "prod"))
print(sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET"))
`;

function urlOf(token) {
  expect(token).toMatch(/^k8s-aws-v1\.[\w-]+$/);
  return new URL(Buffer.from(token.split(".")[1], "base64url").toString());
}

/** Our token for the second in which that URL was signed. */
function tokenAtTimeOf({ searchParams }) {
  const date = new Date(searchParams.get("X-Amz-Date").replace(/(....)(..)(..T..)(..)/, "$1-$2-$3:$4:"));
  const credentials = {
    accessKeyId: ROLE.AWS_ACCESS_KEY_ID,
    secretAccessKey: ROLE.AWS_SECRET_ACCESS_KEY,
    sessionToken: ROLE.AWS_SESSION_TOKEN,
  };
  const { config } = new SNSClient({ region: ROLE.AWS_REGION, credentials, endpoint: "http://127.0.0.1:9" });
  return eksToken({ name: "prod", stsHost: STS_HOST }, config, date);
}

function recordFor(name) {
  const job = { apiVersion: "batch/v1", kind: "Job", namespace: "team", name, uid: name };
  const change = { cluster: "prod", job, suspects: [], gone: [], longestRunSeconds: 0 };
  return sqsRecord({ MessageId: name, Body: serialize(createEvent("dev.unstick.job.changed.v1", name, 0, change)) });
}

describeTier("tools", "the reconcile bundle, on Node 24", () => {
  const stackWith = suiteStacks();
  const write = suiteFiles();
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => write(name, ""));
  let bin = "";

  beforeAll(async () => {
    [bin] = await Promise.all([tool("moto").then(dirname), tool("node24")]);
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api".split(" ");
    const rest = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert];
    await exec(join(bin, "openssl"), [...request, ...rest]);
  });

  /** An API server that holds nothing, and never answers about the job "slow". */
  async function emptyCluster() {
    const tokens = [];
    const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ url, headers }, response) => {
      tokens.push(headers.authorization.replace("Bearer ", ""));
      if (!url.includes("slow")) response.writeHead(404).end();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    const endpoint = `https://127.0.0.1:${server.address().port}`;
    return { tokens, eks: { endpoint, certificateAuthority: readFileSync(cert, "base64") } };
  }

  /** `secret` is what Secrets Manager answers, and `authority()` what EKS does, if anything. */
  async function start(props, { secret, authority = () => undefined, env } = {}) {
    const missing = { __type: "ResourceNotFoundException", message: "not found" };
    const aws = await startReceiver(({ path }) => {
      const data = path === "/clusters/prod" && authority();
      const found = data ? { cluster: { certificateAuthority: { data } } } : secret && { SecretString: secret };
      return [found ? 200 : 400, {}, JSON.stringify(found || missing)];
    });
    const resolved = { UNSTICK_STS_HOST: STS_HOST, UNSTICK_TOPIC_ARN: "arn:aws:sns:eu-west-1:123456789012:events" };
    const all = { ...ROLE, AWS_ENDPOINT_URL: aws.url, ...resolved, ...env };
    const reconcile = await startLambda(deployedFunction(stackWith(props), /Reconcile/), all);
    onTestFinished(reconcile.stop);
    return { ...reconcile, awsRequests: aws.requests };
  }

  it("signs the EKS token as botocore does", async () => {
    const env = { ...ROLE, HOME: "/nonexistent" };
    const theirs = new URL(await exec(join(bin, "python3"), ["-c", BOTOCORE], { env }));
    const ours = urlOf(await tokenAtTimeOf(theirs));
    expect(ours.origin + ours.pathname).toBe(theirs.origin + theirs.pathname);
    expect(Object.fromEntries(ours.searchParams)).toEqual(Object.fromEntries(theirs.searchParams));
    expect(ours.searchParams.get("X-Amz-SignedHeaders")).toBe("host;x-k8s-aws-id");
  });

  it("shows that token to the API server, and keeps the deployed CA if EKS does not give one", async () => {
    const { eks, tokens } = await emptyCluster();
    const reconcile = await start({ eks });
    for (const name of ["train", "tune"]) expect(await reconcile.invoke([recordFor(name)])).toEqual([]);
    expect(tokens[0]).toBe(await tokenAtTimeOf(urlOf(tokens[0])));
    expect(reconcile.awsRequests.map(({ path }) => path)).toEqual(["/clusters/prod"]);
    expect(reconcile.awsRequests[0].headers.authorization).toContain("/eu-west-1/eks/aws4_request");
    await expect
      .poll(reconcile.log)
      .toContainEqual(expect.objectContaining({ msg: expect.stringContaining("deployed CA") }));
  });

  it("follows a rotation of the CA, with no deployment", async () => {
    const { eks } = await emptyCluster();
    const bundles = [EKS.certificateAuthority, eks.certificateAuthority];
    const reconcile = await start({ eks: { ...EKS, endpoint: eks.endpoint } }, { authority: () => bundles.shift() });
    expect(await reconcile.invoke([recordFor("train")])).toEqual(["train"]);
    expect(await reconcile.invoke([recordFor("train")])).toEqual([]);
  });

  it("says what to do if it has no CA from either", async () => {
    const reconcile = await start({ eks: { endpoint: (await emptyCluster()).eks.endpoint } });
    await expect(reconcile.invoke([recordFor("train")])).rejects.toThrow(/CA of prod.*reach EKS's API/);
  });

  it("shows no token to a server that the cluster's CA did not sign", async () => {
    const { eks, tokens } = await emptyCluster();
    const reconcile = await start({ eks: { ...EKS, endpoint: eks.endpoint } });
    expect(await reconcile.invoke([recordFor("train")])).toEqual(["train"]);
    expect(tokens).toEqual([]);
  });

  it("answers before its time runs out, and returns only the job that was not finished", async () => {
    const reconcile = await start({ eks: (await emptyCluster()).eks });
    await reconcile.invoke([recordFor("warm-up")]);
    expect(await reconcile.invoke([recordFor("slow"), recordFor("quick")], 4000)).toEqual(["slow"]);
    await expect
      .poll(reconcile.log)
      .toContainEqual(expect.objectContaining({ reason: "the invocation is out of time" }));
    expect(await reconcile.invoke([recordFor("next")])).toEqual([]);
  });

  it.for([
    ["is missing", undefined, "Check connectionSecret"],
    ["is not JSON", "token: PRIVATE", "is not JSON. Store {"],
    ["names a plain HTTP endpoint", '{"endpoint": "http://127.0.0.1:9", "token": "PRIVATE"}', "expected an https URL"],
    ["has a broken token", '{"endpoint": "https://127.0.0.1:9", "token": "PRIVATE\\nmore"}', "expected a bearer token"],
  ])("says what to do, and quotes nothing, if the secret %s", async ([, secret, text]) => {
    const reconcile = await start({ connectionSecret: "connection", oidcProviderArn: OIDC_PROVIDER }, { secret });
    const { message } = await reconcile.invoke([recordFor("train")]).catch((error) => error);
    expect(message).toContain(text);
    expect(message).not.toContain("PRIVATE");
  });

  it("refuses the settings of another version", async () => {
    const env = { UNSTICK_INSTALLATION_FILE: write("installation.json", { version: 2 }) };
    const reconcile = await start({ eks: (await emptyCluster()).eks }, { env });
    await expect(reconcile.invoke([recordFor("train")])).rejects.toThrow(/version.*Deploy the stack again/);
  });
});
