import { MINUTE, SECOND } from "../runtime/duration.ts";

export const ACTIONS = ["report", "requeue", "fail", "replace", "forceDelete", "free"] as const;
export type Action = (typeof ACTIONS)[number];

/** Both actions take away all the pods of the job. */
export const stopsJob = (action: string) => action === "fail" || action === "requeue";

export interface Response {
  action: Action;
  /** From when unstick first saw the problem until it acts. */
  grace: number;
  reportAfter: number;
}

/** In order of precedence. */
export const CLASSES = {
  node: { action: "replace", grace: 5 * MINUTE, reportAfter: 2 * MINUTE },
  invalid: { action: "fail", grace: 15 * SECOND, reportAfter: 0 },
  missing: { action: "requeue", grace: 3 * MINUTE, reportAfter: 30 * SECOND },
  crashing: { action: "fail", grace: MINUTE, reportAfter: 0 },
  transient: { action: "requeue", grace: 30 * MINUTE, reportAfter: 5 * MINUTE },
  staleParent: { action: "fail", grace: MINUTE, reportAfter: 30 * SECOND },
  waiting: { action: "report", grace: 60 * MINUTE, reportAfter: 15 * MINUTE },
  stalled: { action: "report", grace: 60 * MINUTE, reportAfter: 30 * MINUTE },
} as const satisfies Record<string, Response>;
export type CauseClass = keyof typeof CLASSES;

/** No error shows, so the objects themselves say when the problem began. */
export const isWaitClass = (name: string) => name === "waiting" || name === "stalled";

interface CauseInfo extends Partial<Response> {
  class: CauseClass;
  meaning: string;
  hint: string;
}

/** A cause becomes the reason on a job's status and a metric's label, so the set stays small and its names stable. */
const TABLE = {
  InvalidImage: {
    class: "invalid",
    meaning: "The image's name or format can never be pulled.",
    hint: "Correct the image reference, or rebuild the image in a current format.",
  },
  ImagePlatformMismatch: {
    class: "invalid",
    meaning: "The image has no build for the node's architecture.",
    hint: "Build the image for the node's platform, or select nodes that match the image.",
  },
  CommandNotFound: {
    class: "invalid",
    meaning: "The container's command is not in the image, or cannot be executed.",
    hint: "Correct the command, or the image's entry point.",
  },
  InvalidContainer: {
    class: "invalid",
    meaning: "The container cannot be created as specified: its user, mounts, limits or CUDA version.",
    hint: "Correct the field that the message names, such as runAsUser or the memory limit.",
  },
  InvalidPod: {
    class: "invalid",
    meaning: "The API server refuses the pod for its spec: validation, quota rules, a LimitRange or PodSecurity.",
    hint: "Change the pod template as the message says.",
  },
  ImageNotFound: {
    class: "missing",
    grace: 90 * SECOND,
    meaning: "The registry has no such image or tag.",
    hint: "Check the image's name and tag, and that it was pushed.",
  },
  ImagePullDenied: {
    class: "missing",
    grace: 2 * MINUTE,
    meaning: "The registry refuses the pull. Many also say this of a repository that does not exist.",
    hint: "Check the repository's name, imagePullSecrets and the node's access to the registry.",
  },
  SecretMissing: {
    class: "missing",
    meaning: "A Secret, or a key in it, does not exist.",
    hint: "Create the Secret or key in the job's namespace, or mark the reference optional.",
  },
  ConfigMapMissing: {
    class: "missing",
    meaning: "A ConfigMap, or a key in it, does not exist.",
    hint: "Create the ConfigMap or key in the job's namespace, or mark the reference optional.",
  },
  VolumeMissing: {
    class: "missing",
    meaning: "A PersistentVolumeClaim or its volume does not exist.",
    hint: "Create the claim in the job's namespace, or correct its name.",
  },
  ServiceAccountMissing: {
    class: "missing",
    meaning: "The pod's service account does not exist.",
    hint: "Create the service account, or correct serviceAccountName.",
  },
  PodClassMissing: {
    class: "missing",
    meaning: "The pod's PriorityClass or RuntimeClass does not exist.",
    hint: "Correct priorityClassName or runtimeClassName.",
  },
  AdmissionDenied: {
    class: "missing",
    meaning: "An admission webhook or policy denies the pod.",
    hint: "Change the pod template to meet the policy that the message names.",
  },
  CrashLoop: {
    class: "crashing",
    meaning: "A container, or one pod after another, dies soon after each start.",
    hint: "Fix the error that unstick explain shows. Without one, check the container's command and inputs.",
  },
  ProbeFailed: {
    class: "crashing",
    meaning: "The kubelet kills a container soon after each start, because its liveness or startup probe fails.",
    hint: "Check the probe's command or path, and give the container more time to pass it.",
  },
  OutOfMemory: {
    class: "crashing",
    meaning: "A container is killed at its memory limit soon after each start.",
    hint: "Raise the container's memory limit, or make it use less.",
  },
  RetryLimitExceeded: {
    class: "crashing",
    grace: 10 * SECOND,
    meaning: "Restarts and lost pods reached the job's own backoffLimit, of which its operator lost count.",
    hint: "Find what keeps killing or deleting the pods, or raise backoffLimit.",
  },
  SidecarOutlivedMain: {
    class: "crashing",
    action: "replace",
    reportAfter: 30 * SECOND,
    meaning: "The main container failed, and a sidecar keeps its pod alive.",
    hint: "Make the sidecar a native one (an init container with restartPolicy Always), and read the main container's log.",
  },
  GpuFault: {
    class: "node",
    meaning: "The node's GPU driver, runtime or device is broken.",
    hint: "Cordon the node, and check its driver and container toolkit.",
  },
  NodeDiskFull: {
    class: "node",
    meaning: "The node has no disk space left.",
    hint: "Free space on the node, or give it a larger disk.",
  },
  PodNetworkFailed: {
    class: "node",
    meaning: "The node cannot give the pod an address or a network.",
    hint: "Check the node's CNI agent and its free addresses.",
  },
  NodeFault: {
    class: "node",
    meaning: "The node's image store is broken, or one of the site's patterns blames the node.",
    hint: "Cordon the node, and read its kubelet and runtime logs.",
  },
  RegistryRateLimited: {
    class: "transient",
    meaning: "The registry or the kubelet throttles pulls.",
    hint: "Pull with credentials or through a mirror, or raise the kubelet's registryPullQPS.",
  },
  ImagePullFailed: {
    class: "transient",
    meaning: "The pull fails for another reason: the registry, DNS, TLS or the network.",
    hint: "Check the registry's health, and the node's route to it.",
  },
  ContainerCreateFailed: {
    class: "transient",
    meaning: "The kubelet cannot create or start a container or its sandbox, for a reason that may pass.",
    hint: "Read the node's kubelet and runtime logs.",
  },
  PodNeedsRecreating: {
    class: "transient",
    action: "replace",
    grace: 10 * MINUTE,
    meaning:
      "This pod cannot go on, and a new one may: its mount is dead, or a virtual node's provider has given up on it.",
    hint: "Delete the pod, so that its controller makes another.",
  },
  MemberFailed: {
    class: "transient",
    action: "replace",
    grace: 20 * MINUTE,
    reportAfter: 10 * MINUTE,
    meaning: "A pod that the job needs has failed, its controller makes no other, and the rest wait for it.",
    hint: "Read the pod's log, and give the job a restart or failure policy for such pods.",
  },
  VolumeTimeout: {
    class: "transient",
    grace: 60 * MINUTE,
    meaning: "A volume is slow to attach or mount.",
    hint: "Check the storage driver, and whether another node still holds the volume.",
  },
  VolumeMountFailed: {
    class: "transient",
    meaning: "Attaching or mounting a volume ends in an error.",
    hint: "Check the volume's settings and access rights, and its storage driver.",
  },
  PodCreateFailed: {
    class: "transient",
    meaning: "The job's controller cannot create its pods, for a reason that may pass.",
    hint: "Check the admission webhook or API server that the message names.",
  },
  ChildFailed: {
    class: "staleParent",
    meaning: "A Katib Trial still runs although its job has failed.",
    hint: "See why the job failed, and make the Trial's failureCondition match its kind.",
  },
  Unschedulable: {
    class: "waiting",
    meaning: "No node can take the pod.",
    hint: "Wait for capacity, or relax the pod's requests, selectors and tolerations.",
  },
  NeverFits: {
    class: "waiting",
    reportAfter: 3 * MINUTE,
    meaning: "No node could take the pod even if it were empty, and no autoscaler says that it will add one.",
    hint: "Change the request, selector or toleration that the message names, or add a node that fits.",
  },
  QuotaExceeded: {
    class: "waiting",
    meaning: "The namespace's quota has no room for the pod.",
    hint: "Submit the job with smaller requests, or ask for a larger quota. If the job fits the quota, wait for other work to end.",
  },
  SlowStart: {
    class: "waiting",
    meaning: "The pod has not started and shows no error: a long pull, mount or init.",
    hint: "Read the pod's Events and its init containers' logs.",
  },
  PartialGang: {
    class: "waiting",
    meaning: "Some of the job's pods hold GPUs while the others cannot be scheduled.",
    hint: "Use gang scheduling, or set a deadline for this cause in the policy.",
  },
  PodRejected: {
    class: "waiting",
    meaning: "The pod was refused by its node, evicted or preempted, and no successor runs.",
    hint: "Check the node that the message names, and the pod's priority and requests.",
  },
  PodNotRecreated: {
    class: "waiting",
    meaning: "A pod that unstick deleted has no successor.",
    hint: "Read the log of the job's controller.",
  },
  NodeLost: {
    class: "waiting",
    reportAfter: 5 * MINUTE,
    meaning: "The pod's node has stopped reporting.",
    hint: "Bring the node back, or delete it once it is certainly off.",
  },
  StuckTerminating: {
    class: "waiting",
    grace: 30 * MINUTE,
    meaning: "The pod outlives its deletion.",
    hint: "Check its node and its finalizers. Force its deletion only if its containers have certainly stopped.",
  },
  SidecarBlocksCompletion: {
    class: "waiting",
    reportAfter: 5 * MINUTE,
    meaning: "The main container succeeded, and a sidecar keeps its pod alive.",
    hint: "Make the sidecar a native one (an init container with restartPolicy Always), or tell it to quit.",
  },
  SidecarCrashLoop: {
    class: "waiting",
    reportAfter: 0,
    meaning: "A native sidecar keeps crashing while the main container runs, so the job may still complete.",
    hint: "Read the sidecar's log from its last run.",
  },
  OperatorSidecarLingers: {
    class: "stalled",
    meaning: "The main container has ended, and the operator's own sidecar keeps its pod alive.",
    hint: "Read the sidecar's log. It may be storing outputs, or waiting for a result that was never written.",
  },
  WorkFinished: {
    class: "stalled",
    reportAfter: 15 * MINUTE,
    meaning: "The job's work has succeeded, and its status has not followed. It is never failed.",
    hint: "Read the log of the job's controller. If the results are all there, the job can be deleted.",
  },
  PodsOutliveJob: {
    class: "stalled",
    grace: 30 * MINUTE,
    reportAfter: 15 * MINUTE,
    meaning: "The job has ended, and some of its pods still run.",
    hint: "Delete the pods, and set the job's clean-up policy. The action free has unstick delete them.",
  },
  NotReconciled: {
    class: "stalled",
    reportAfter: 5 * MINUTE,
    meaning: "No controller has touched the job: it has no status and no pod.",
    hint: "Ask a cluster administrator whether the job's operator is installed, runs, and watches this namespace.",
  },
  NotResumed: {
    class: "stalled",
    reportAfter: 5 * MINUTE,
    meaning: "Kueue has admitted the job, which holds quota and is still suspended.",
    hint: "Ask a cluster administrator to read Kueue's log. Deleting the job frees the quota.",
  },
  ContainerFailed: {
    class: "stalled",
    meaning: "One of a pod's containers has failed and is not restarted, while the others run on.",
    hint: "Read the failed container's log. The pod will count as failed whenever it ends, so the job can be stopped now.",
  },
  NoProgress: {
    class: "stalled",
    meaning: "The job lacks pods and none is on its way, or it goes round and round, and no other cause fits.",
    hint: "Read the job's Events and the log of its controller.",
  },
  Hang: {
    class: "stalled",
    grace: 45 * MINUTE,
    reportAfter: 15 * MINUTE,
    meaning: "Every pod runs, and none does useful work or writes to its log.",
    hint: "Dump the stacks of its ranks, then run it again. If it is meant to be this quiet, set unstick.dev/hang-after.",
  },
  StartDeadlineExceeded: {
    class: "waiting",
    action: "fail",
    meaning: "The job has not started within its start deadline.",
    hint: "See what its pods waited for, or lengthen unstick.dev/start-deadline.",
  },
  OwnerFailed: {
    class: "crashing",
    action: "report",
    meaning: "The job's own controller failed it.",
    hint: "Read the job's status and its pods' logs.",
  },
} satisfies Record<string, CauseInfo>;

export type Cause = keyof typeof TABLE;
export const CAUSES: Record<Cause, CauseInfo> = TABLE;

export const isCause = (name: string): name is Cause => Object.hasOwn(TABLE, name);
/** For a cause that was stored, perhaps by a later release. */
export const describeCause = (name: string): Pick<CauseInfo, "meaning" | "hint"> =>
  isCause(name) ? CAUSES[name] : { meaning: "A later release named this cause.", hint: "Upgrade to learn more." };

const isClass = (name: string): name is CauseClass => Object.hasOwn(CLASSES, name);
export const CAUSE_NAMES = Object.keys(TABLE).filter(isCause);
export const CLASS_NAMES = Object.keys(CLASSES).filter(isClass);
