import { firstIssue } from "../../events/envelope.ts";
import { readDocuments } from "../../shared/files/documents.ts";
import { FileError, InputError, nameOf } from "../../shared/files/input-error.ts";
import { loadPolicy } from "../../shared/files/policy-file.ts";
import { isPod } from "../../shared/kinds/inferred.ts";
import { type Declarations, kindOf } from "../../shared/kinds/registry.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import { readNamespace, withConnection } from "../connect.ts";
import { EXIT_FOUND, type ScopeFlags } from "../flags.ts";
import { jobName } from "../job-names.ts";
import { painter } from "../output/colour.ts";
import { isDataFormat, printData, printLines } from "../output/print.ts";
import { safeText } from "../output/text.ts";
import { type Check, hasProblem } from "./needs/check.ts";
import { checkLines } from "./needs/check-lines.ts";
import { type Manifest, manifestSchema, NeedsChecker, nameOfManifest } from "./needs/check-needs.ts";
import { dryRun } from "./needs/dry-run.ts";
import { podTemplatesIn } from "./needs/pod-templates.ts";

interface FileFlags extends ScopeFlags {
  policy?: string;
  output?: string;
}

const MAX_OBJECTS = 1000;
const GIVE = "Give the file that you would give to kubectl apply.";

/** `explain -f`: checks the jobs of a manifest before they are submitted. */
export async function explainFile(source: string, flags: FileFlags): Promise<void> {
  const policy = await loadPolicy(flags.policy);
  const manifests = await readManifests(source).catch((error) => {
    throw error instanceof FileError ? error.withoutQuotes : error;
  });
  const jobs = manifests.filter((one) => kindOf(one, policy) || podTemplatesIn(one).length > 0 || isPod(one));
  if (jobs.length === 0) throw new UserError(`There is no job in ${nameOf(source)}`, GIVE);

  const results = await withConnection(flags, async (cluster, fallback) => {
    const checker = new NeedsChecker(cluster, manifests);
    const checked = [];
    for (const manifest of jobs) {
      const { apiVersion, kind } = manifest;
      const job = {
        apiVersion,
        kind,
        namespace: manifest.metadata.namespace || fallback,
        name: nameOfManifest(manifest),
      };
      if (flags.namespace && flags.namespace !== job.namespace)
        throw new UserError(
          `${jobName(job)} is in namespace ${job.namespace}, not ${flags.namespace}`,
          "Leave out -n.",
        );
      const makesNamespace = manifests.some((one) => one.kind === "Namespace" && one.metadata.name === job.namespace);
      if (!makesNamespace) await readNamespace(cluster, job.namespace);
      const own = await tryJob(cluster, manifest, job.namespace, policy);
      checked.push({ job, needs: [...own, ...(await checker.check(manifest, job.namespace))] });
    }
    return checked;
  });

  if (isDataFormat(flags.output)) await printData(flags.output, { jobs: results });
  else {
    const paint = painter();
    const sections = results.flatMap(({ job, needs }) => [
      "",
      paint("bold", safeText(`${jobName(job)} in namespace ${job.namespace}: ${verdictOn(needs)}`)),
      ...checkLines(needs, paint).map((line) => `  ${line}`),
    ]);
    printLines(sections.slice(1));
  }
  if (results.some(({ needs }) => hasProblem(needs))) process.exitCode = EXIT_FOUND;
}

function verdictOn(needs: Check[]): string {
  if (hasProblem(needs)) return "it cannot run as things are";
  return needs.some(({ result }) => result === "unchecked")
    ? "no problem in what could be checked"
    : "no problem found";
}

/** A Pod is tried as its own template, and a kind that unstick does not know has no known path. */
async function tryJob(cluster: ApiCluster, job: Manifest, namespace: string, policy: Declarations): Promise<Check[]> {
  const resource = kindOf(job, policy)?.resource;
  const what = `A dry run of the ${job.kind}`;
  if (!resource) return isPod(job) ? [] : [{ what, result: "unchecked", detail: "unstick does not know this kind" }];
  const body = { ...job, metadata: { ...job.metadata, resourceVersion: undefined } };
  const { result, detail, remedy } = await dryRun(
    cluster,
    { ...resource, apiVersion: job.apiVersion },
    namespace,
    body,
  );
  return [{ what, result, detail, remedy }];
}

async function readManifests(source: string): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  for await (const documents of readDocuments(source)) {
    for (const { value, line } of documents) {
      const { data, error } = manifestSchema.safeParse(value);
      if (error) throw new InputError(`this is not a Kubernetes object (${firstIssue(error)})`, GIVE).in(source, line);
      if (manifests.push(data) > MAX_OBJECTS)
        throw new InputError(`there are over ${MAX_OBJECTS} objects`, "Split the file.").in(source, line);
    }
  }
  return manifests;
}
