import type { Finding } from "../../shared/classifier/finding.ts";
import { isOpen } from "../../shared/incident/schema.ts";
import { type JobTree, stateOf } from "../../shared/kinds/job-tree.ts";
import type { ApiCluster } from "../../shared/kubernetes/api/api-cluster.ts";
import { isLive } from "../../shared/kubernetes/objects/pod-facts.ts";
import { settingsFor } from "../../shared/policy/settings.ts";
import { followWait, type WaitReason } from "../../shared/waits/follow-wait.ts";
import { jobTreesOf } from "../../simulator/scan/job-trees.ts";
import { FORBIDDEN, unlessForbidden } from "../connect.ts";
import { type Explanation, jobOf } from "./explanation.ts";
import type { Search } from "./find.ts";
import type { Check } from "./needs/check.ts";
import { manifestSchema, NeedsChecker } from "./needs/check-needs.ts";
import { waitsOf } from "./waits.ts";

type CurrentWait = Pick<Explanation, "waits" | "waitReason" | "needs">;

/** What the job waits for now, why, and whether its pods could start once the wait is over. */
export async function readCurrentWait(explanation: Explanation, { cluster, present }: Search): Promise<CurrentWait> {
  const { inventory, policy } = await present();
  const { uid } = jobOf(explanation);
  for await (const tree of jobTreesOf(inventory)) {
    if (tree.job.ref.uid !== uid) continue;
    const finding = stateOf(tree).is === "active" ? openFinding(explanation) : undefined;
    const [waitReason, needs] = await Promise.all([
      followWait(cluster, tree, finding).then((fresh) => (isKnown(fresh, explanation) ? undefined : fresh)),
      lacksPods(tree) ? checkNeeds(cluster, tree) : undefined,
    ]);
    return { waits: waitsOf(tree, settingsFor(policy, [tree.job, ...tree.parents])), waitReason, needs };
  }
  return {};
}

function openFinding(explanation: Explanation): Finding | undefined {
  if (explanation.is === "judged") return explanation.assessment.problem?.finding;
  const { state, finding, requeue, plan } = explanation.incident.status;
  // A job that has been resumed shows no error until its pods have tried to start.
  return isOpen(state) && (plan || !requeue) ? finding : undefined;
}

/** A report has the reason as it was then, which is worth repeating only if it has changed. */
function isKnown({ reason = "" }: WaitReason, explanation: Explanation): boolean {
  const current = explanation.is === "recorded" ? explanation.incident.status : explanation.assessment.problem;
  return (
    current?.state === "Stuck" &&
    (current.finding?.cause === "NotResumed" || Boolean(current.finding?.message.includes(reason)))
  );
}

/** No pod of the job has met a kubelet, which would say what is missing. */
function lacksPods(tree: JobTree): boolean {
  const { is } = stateOf(tree);
  const isToRun = (is === "active" || is === "suspended") && tree.job.kind.origin !== "inferred";
  return isToRun && !tree.child && tree.pods.filter(isLive).every(({ node }) => !node);
}

/** A scan keeps no pod template, so the job is read again. */
async function checkNeeds(cluster: ApiCluster, { job: { kind, ref } }: JobTree): Promise<Check[] | undefined> {
  const object = await unlessForbidden(cluster.get({ resource: kind.resource, ...ref }));
  if (!object || object === FORBIDDEN) return undefined;
  return new NeedsChecker(cluster).check(manifestSchema.parse(object), ref.namespace);
}
