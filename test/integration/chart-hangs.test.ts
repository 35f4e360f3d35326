import { beforeAll, expect, it } from "vitest";
import { AWS_VALUES, ofKind, render } from "../harness/helm.ts";
import { describeTier } from "../harness/tiers.ts";
import { tool } from "../harness/tools.ts";

const prometheus = { url: "http://prometheus.invalid:9090" };
const LAMBDA = { host: "lambda", aws: AWS_VALUES, mode: "enforce" };

/** Who may read logs or pods' metrics, or write the Lease of hangs. */
function grantsIn(objects): string[] {
  return [...ofKind(objects, "ClusterRoleBinding"), ...ofKind(objects, "RoleBinding")].flatMap(
    ({ roleRef, subjects }) =>
      ofKind(objects, roleRef.kind)
        .find(({ metadata }) => metadata.name === roleRef.name)
        .rules.filter((rule) => /pods\/log|metrics\.k8s\.io|unstick-hangs/.test(JSON.stringify(rule)))
        .map(({ verbs, resources }) => `${subjects.map(({ name }) => name)} ${verbs} ${resources}`),
  );
}

describeTier("tools", "the chart", () => {
  beforeAll(() => tool("helm"));

  it.concurrent.for([
    [{}, []],
    [{ mode: "enforce" }, ["unstick get pods/log"]],
    [{ policy: { keepLogLines: 5 } }, []],
    [{ policy: { overrides: [{ match: { namespaces: ["team"] }, readLogs: true }] } }, ["unstick get pods/log"]],
    [{ policy: { hangs: {} } }, ["unstick get pods/log", "unstick list pods"]],
    [{ ...LAMBDA, mode: "observe", policy: { hangs: { prometheus } } }, ["unstick-exporter get pods/log"]],
    [
      { ...LAMBDA, policy: { hangs: { prometheus } } },
      [
        "unstick-exporter get pods/log",
        expect.stringMatching(/unstick.* get pods\/log/),
        "unstick-exporter patch leases",
      ],
    ],
  ])("with %j, grants %j", async ([values, grants], { expect }) => {
    expect(grantsIn(await render(values))).toEqual(grants);
  });

  it.concurrent("tells the exporter where the function looks for its Lease", async ({ expect }) => {
    const [exporter] = ofKind(await render({ ...LAMBDA, policy: { hangs: {} } }, "ops"), "Deployment");
    expect(exporter.spec.template.spec.containers[0].args).toContain("--home-namespace=ops");
  });

  it.concurrent("keeps a pod that signs its queries from using its node's role", async ({ expect }) => {
    const policy = { hangs: { prometheus: { ...prometheus, sigv4: { region: "us-east-2" } } } };
    const [run] = ofKind(await render({ policy }), "Deployment");
    expect(run.spec.template.spec.containers[0].env).toEqual([{ name: "AWS_EC2_METADATA_DISABLED", value: "true" }]);
  });

  it.concurrent.for([
    ["http://prometheus.invalid:9090/under", 9090],
    ["http://[fd00::1]", 80],
    ["https://mimir.invalid/prometheus", 443],
  ])("lets queries out to %s", async ([url, port], { expect }) => {
    const values = {
      networkPolicy: { enabled: true, egressPorts: [6443] },
      policy: { hangs: { prometheus: { url } } },
    };
    const [{ spec }] = ofKind(await render(values), "NetworkPolicy");
    expect(spec.egress[1].ports.map((rule) => rule.port)).toEqual([6443, port]);
  });
});
