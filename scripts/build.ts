import { rm } from "node:fs/promises";
import { type BuildOptions, build, type Plugin } from "esbuild";

const common = {
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node20.19",
  logLevel: "warning",
  legalComments: "linked",
  // https-proxy-agent loads it only for a kind of proxy login that is not used.
  external: ["kerberos"],
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
} satisfies BuildOptions;

// Subscribers only parse, so the package root drops the SDK that events/envelope.ts imports to create events.
const withoutCloudEvents: Plugin = {
  name: "without-cloudevents",
  setup: (bundler) => bundler.onResolve({ filter: /^cloudevents$/ }, () => ({ external: true, sideEffects: false })),
};

// Lambda puts its role's credentials in the environment, so the SDK's other sources would only slow a cold start.
const environmentCredentials: Plugin = {
  name: "environment-credentials",
  setup(bundler) {
    const namespace = "environment-credentials";
    const contents = 'export { fromEnv as defaultProvider } from "@aws-sdk/credential-provider-env";';
    bundler.onResolve({ filter: /^@aws-sdk\/credential-provider-node$/ }, ({ path }) => ({ path, namespace }));
    bundler.onLoad({ filter: /./, namespace }, () => ({ contents, resolveDir: "." }));
  },
};

// client-node only reads the kubeconfig here. Its node-fetch would load `punycode`, of which Node 24 warns.
const nodesOwnFetch: Plugin = {
  name: "nodes-own-fetch",
  setup(bundler) {
    const contents = "export const Headers = globalThis.Headers; export default globalThis.fetch;";
    bundler.onLoad({ filter: /node_modules.node-fetch./ }, () => ({ contents }));
  },
};

const lambda = (name: string, entry: string) =>
  build({
    ...common,
    entryPoints: { index: entry },
    outdir: `dist/lambda/${name}`,
    outExtension: { ".js": ".mjs" },
    target: "node24",
    // On EKS the Secrets Manager client is then never read.
    splitting: true,
    // Only the SDK's browser code imports it, but splitting would still write its chunk.
    external: [...common.external, "bowser"],
    mainFields: ["module", "main"],
    minify: true,
    plugins: [environmentCredentials],
  });

await rm("dist", { recursive: true, force: true });
await Promise.all([
  // Split, so that a command loads the Kubernetes and AWS clients only if it uses them.
  build({
    ...common,
    entryPoints: { cli: "cli/main.ts" },
    outdir: "dist",
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    mainFields: ["module", "main"],
    minifySyntax: true,
    minifyWhitespace: true,
    plugins: [nodesOwnFetch],
  }),
  build({
    ...common,
    entryPoints: { index: "events/index.ts" },
    outdir: "dist",
    external: ["zod"],
    plugins: [withoutCloudEvents],
  }),
  build({ ...common, entryPoints: { testing: "simulator/testing/index.ts" }, outdir: "dist", external: ["zod"] }),
  build({
    ...common,
    entryPoints: { cdk: "infra/aws/index.ts" },
    outdir: "dist",
    external: ["aws-cdk-lib", "constructs", "zod"],
    plugins: [withoutCloudEvents],
  }),
  lambda("reconcile", "hosts/aws/reconcile-lambda.ts"),
  lambda("notify", "hosts/aws/notify-lambda.ts"),
]);
