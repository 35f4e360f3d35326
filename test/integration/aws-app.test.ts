import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { CloudFormationClient, ListStackResourcesCommand } from "@aws-sdk/client-cloudformation";
import { ListQueuesCommand, SQSClient } from "@aws-sdk/client-sqs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { parseAllDocuments } from "yaml";
import { readSettings } from "../../infra/aws/app-settings.ts";
import { exec } from "../harness/exec.ts";
import { type Moto, startMoto } from "../harness/moto.ts";
import { suiteFiles } from "../harness/product.ts";
import { describeTier } from "../harness/tiers.ts";
import { tool } from "../harness/tools.ts";

const EXAMPLE = "infra/aws/settings.example.yaml";
const write = suiteFiles();
const folder = dirname(write(".keep", ""));
const readJson = (...path) => JSON.parse(readFileSync(join(folder, ...path), "utf8"));

// No account is within reach. aws-stack.test.ts runs the slow check against CloudFormation's schemas.
const env = {
  PATH: process.env.PATH,
  HOME: folder,
  AWS_EC2_METADATA_DISABLED: "true",
  CDK_VALIDATION: "false",
  CDK_DISABLE_CLI_TELEMETRY: "true",
  CDK_DISABLE_VERSION_CHECK: "true",
  npm_config_update_notifier: "false",
};
const synth = (outdir, ...settings) =>
  exec("npm", ["run", "--silent", "synth", "--", ...settings], { env: { ...env, CDK_OUTDIR: join(folder, outdir) } });

describe("npm run synth", () => {
  it("puts the functions in the settings' network, with no account and no finding", async () => {
    const network = { vpcId: "vpc-1", subnetIds: ["subnet-a", "subnet-b"], securityGroupIds: ["sg-1"] };
    const alarmTopicArn = "arn:aws:sns:us-east-1:123456789012:pager";
    const settings = { ...(await readSettings(EXAMPLE)), stackName: "private", network, alarmTopicArn };
    await synth("private", write("private.json", settings));
    const resources = Object.values(readJson("private", "private.template.json").Resources);
    const first = (type) => resources.find(({ Type }) => Type === type).Properties;
    expect(first("AWS::Lambda::Function").VpcConfig).toEqual({
      SubnetIds: network.subnetIds,
      SecurityGroupIds: ["sg-1"],
    });
    expect(first("AWS::CloudWatch::Alarm").AlarmActions).toEqual([alarmTopicArn]);
    expect(readJson("private", "validation-report.json").pluginReports).toEqual([]);
  });

  it("names the line of a mistake, with no stack trace", async () => {
    const { code, message } = await synth(
      "bad",
      write("bad.yaml", "clusterName: a\nhost: worker\nmoed: enforce\n"),
    ).catch((error) => error);
    expect(code).toBe(1);
    expect(message.trim().split("\n").slice(1)).toEqual([expect.stringMatching(/bad\.yaml.*3.*moed/)]);
  });
});

it.for([
  [undefined, "pass -c settings=FILE"],
  ["nowhere.yaml", "nowhere.yaml"],
  [{ clusterName: "prod" }, "either eks or connectionSecret"],
])("the settings %j are refused", async ([source, text]) => {
  await expect(readSettings(source)).rejects.toThrow(text);
});

it("the documented app compiles against the package's types, and synthesizes", async () => {
  const installed = join(folder, "node_modules", "unstick");
  for (const file of ["package.json", "dist/cdk.js", "dist/lambda", "dist/types"]) {
    cpSync(file, join(installed, file), { recursive: true });
  }
  mkdirSync(join(folder, "node_modules/@types"));
  for (const name of ["aws-cdk-lib", "constructs", "zod", "@types/node"]) {
    symlinkSync(resolve("node_modules", name), join(folder, "node_modules", name));
  }
  const [source] = readFileSync("docs/tasks/aws.md", "utf8").match(/(?<=```ts\n).*?(?=```)/s);
  const mistake = '// @ts-expect-error\nconst mode: import("unstick/cdk").UnstickProps["mode"] = "on";';
  // CommonJS, as `cdk init` makes.
  write("app.cts", `${source}\n${mistake}\n`);
  const flags = ["--strict", "--module", "nodenext", "--skipLibCheck", "--types", "node"];
  await exec(resolve("node_modules/.bin/tsc"), [...flags, "app.cts"], { cwd: folder });
  await exec(process.execPath, ["app.cjs"], { cwd: folder, env: { ...env, CDK_OUTDIR: "own" } });
  const types = Object.values(readJson("own", "Batch.template.json").Resources).map(({ Type }) => Type);
  expect(types).toEqual(expect.arrayContaining(["AWS::Lambda::Function", "AWS::SNS::Subscription"]));
});

describeTier("tools", "cdk deploy, against moto", () => {
  let moto: Moto;
  let helm = "";
  beforeAll(async () => {
    [moto, helm] = await Promise.all([startMoto(), tool("helm")]);
    const cdk = (...args) => exec("node_modules/.bin/cdk", args, { env: { ...env, ...moto.env } });
    const assembly = join(folder, "example");
    await cdk("bootstrap", "--context", `settings=${EXAMPLE}`, "--output", assembly);
    // moto leaves out the outputs of a stack that a change set made.
    await cdk(
      "deploy",
      "--app",
      assembly,
      "--require-approval=never",
      "--method=direct",
      "--outputs-file",
      join(folder, "outputs.json"),
    );
  });
  afterAll(() => moto?.stop());

  it("creates the resources that moto knows, and passes over the rest", async () => {
    const list = new ListStackResourcesCommand({ StackName: "unstick" });
    const { StackResourceSummaries } = await new CloudFormationClient(moto.config).send(list);
    // What it passes over is listed with no type.
    const created = StackResourceSummaries.map(({ ResourceType }) => ResourceType).filter(Boolean);
    const written = Object.values(readJson("example", "unstick.template.json").Resources).map(({ Type }) => Type);
    const skipped = written.filter((type) => !created.includes(type));

    expect([...new Set(skipped)].sort()).toEqual([
      "AWS::CloudWatch::Alarm",
      "AWS::EKS::AccessEntry",
      "AWS::EKS::PodIdentityAssociation",
      "AWS::SNS::Subscription",
      "AWS::SNS::TopicPolicy",
      "AWS::SQS::QueuePolicy",
    ]);
    expect(created).toHaveLength(written.length - skipped.length);
  });

  it("outputs values that the chart takes, and that point the exporter at the queue", async () => {
    const values = readJson("outputs.json").unstick.HelmValues;
    const { queueUrl } = JSON.parse(values).aws;
    const { QueueUrls } = await new SQSClient(moto.config).send(new ListQueuesCommand());
    expect(QueueUrls.map((url) => new URL(url).pathname)).toContain(new URL(queueUrl).pathname);

    const args = [
      "template",
      "unstick",
      "infra/chart",
      "--namespace=unstick",
      "--values",
      write("values.json", values),
    ];
    const objects = parseAllDocuments(await exec(helm, args, { env })).map((document) => document.toJS());
    const pods = objects.filter((object) => object?.kind === "Deployment").map(({ spec }) => spec.template.spec);
    expect(pods).toMatchObject([{ serviceAccountName: "unstick-exporter" }]);
    expect(JSON.stringify(pods)).toContain(queueUrl);
    const subjects = objects.flatMap((object) => object?.subjects ?? []);
    expect(subjects).toContainEqual(expect.objectContaining({ kind: "Group", name: "unstick:reconcile" }));
  });
});
