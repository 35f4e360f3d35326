import { describe, expect, test } from "vitest";
import { Recorder } from "../../hosts/recorder/recorder.ts";
import { ApiError } from "../../shared/kubernetes/api/cluster.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { assess } from "../../simulator/scan/assess.ts";
import { Inventory } from "../../simulator/scan/inventory.ts";
import { resourceOf } from "../../simulator/simulation.ts";
import { kubeflowJob, parent, plainJob, QUEUED_BY_KUEUE, volcanoGang } from "../builders/controllers.ts";
import { jobSet, mpiJob, rayJob, says, sparkApplication, workflow } from "../builders/operators.ts";
import { Stream } from "../builders/stream.ts";
import {
  ADMITTED,
  condition,
  emitObject,
  mounts,
  OUT_OF_MEMORY,
  operatorPod,
  ownedBy,
  untouched,
  volcanoGroup,
  volumeClaim,
  withSpec,
  workload,
} from "../builders/waits.ts";
import { loosePod, SIMULATION, simulation } from "../builders/workloads.ts";

const UNTIL = 3000;
const NORMAL = { type: "Normal" };
const POLICY = { kinds: [SIMULATION] };

function told(tell) {
  const stream = new Stream();
  tell(stream);
  return stream;
}
const play = (tell, until = UNTIL) => told(tell).play({ until, policy: POLICY, requeues: true });
const wordsOf = ({ message, hint, evidence }) => [message, hint, ...evidence].join("\n");

/** Each read of the function, as in "list Workload". `refused` kinds are answered with 403. */
async function readsOf(tell, { until = UNTIL, refused = [] } = {}) {
  const reads = [];
  const stream = told(tell).meanwhile(0, ({ host: { cluster } }) => {
    for (const verb of ["get", "list"]) {
      const read = cluster[verb];
      cluster[verb] = (what, ...rest) => {
        const { kind } = what.resource ?? what;
        reads.push(`${verb} ${kind}`);
        return refused.includes(kind) ? Promise.reject(new ApiError(403, "forbidden")) : read(what, ...rest);
      };
    }
  });
  return { ...(await stream.play({ until })), reads };
}

const queuedJob = (s) => plainJob(s, QUEUED_BY_KUEUE).suspend(0);
const noOperator = (s) => untouched(kubeflowJob(s, "PyTorchJob", { Worker: 2 }));
const UNBOUND = "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.";

function claimFails(s) {
  const claim = volumeClaim(s, "data", "Pending", { "volume.kubernetes.io/storage-provisioner": "disk.example.com" });
  s.event(
    claim,
    [5],
    "ProvisioningFailed",
    "failed to provision volume: quota of SSD_TOTAL_GB exceeded, token=hunter2",
  );
  s.event(claim, [9], "ExternalProvisioning", "Waiting for a volume to be created", NORMAL);
  return withSpec(plainJob(s).pod(), mounts("data")).unschedulable(2, UNBOUND);
}

/** A name, the story, the cause, and what the report's message, hint and evidence say. */
const REPORTS = [
  ["no operator", noOperator, "NotReconciled", /training-operator should have[\s\S]*watches namespace team/],
  ["no operator for a declared kind", (s) => untouched(simulation(s)), "NotReconciled", /the operator of Simulation/],
  [
    "no operator for an inner object",
    (s) => {
      const job = parent(s, "trainer.kubeflow.org/v1alpha1", "TrainJob");
      parent(s, "jobset.x-k8s.io/v1alpha2", "JobSet", { parent: job.object });
    },
    "NotReconciled",
    /its JobSet train.*jobset-controller-manager/,
  ],
  [
    "an operator's own error",
    (s) => {
      const message = 'Service "1st" is invalid: spec: Invalid value: core.Spec{Env:"hunter2"}: field is immutable';
      s.event(jobSet(s, [{ name: "a" }]).object, [1], "HeadlessServiceCreationFailed", message);
    },
    "NoProgress",
    /says of JobSet train: Service "1st" is invalid.*field is immutable/,
  ],
  [
    "a Warning that quotes the application",
    (s) => s.event(sparkApplication(s, "SUBMITTED").object, [1], "SparkApplicationFailed", "password is hunter2"),
    "NoProgress",
    /status of SparkApplication train says SUBMITTED/,
  ],
  [
    "a launcher that is never made",
    (s) => mpiJob(s, 1).healthyPods([0]),
    "NoProgress",
    /has not made its launcher Job[\s\S]*log of mpi-operator/,
  ],
  [
    "a RayJob that is never submitted",
    (s) => {
      const { cluster } = rayJob(s, 1);
      for (const role of ["head", "worker"]) cluster.healthyPods([0], { role });
    },
    "NoProgress",
    /stayed Initializing, so its work is not submitted; .*submitter Job/,
  ],
  [
    "an admitted job that stays suspended",
    (s) => workload(s, queuedJob(s), ADMITTED),
    "NotResumed",
    /admitted.*Workload job-train holds quota in ClusterQueue shared/,
  ],
  [
    "an admitted job whose inner Job stays suspended",
    (s) => {
      const job = jobSet(s, [{ name: "a" }]).change(0, ({ metadata }) => Object.assign(metadata, QUEUED_BY_KUEUE));
      const labels = { "jobset.sigs.k8s.io/jobset-name": "train" };
      plainJob(s, { name: "train-a-0", parent: job.object, labels }).suspend(0);
      workload(s, job, ADMITTED);
    },
    "NotResumed",
    /its Job train-a-0 is still suspended.*\n.*log of jobset-controller-manager/,
  ],
  [
    "a Pending phase over pods that have succeeded",
    (s) => {
      const job = says(volcanoGang(s, { worker: 1 }), 0, { state: { phase: "Pending" } });
      job.pod().runs(6).exits(60, 0, { phase: "Succeeded" });
    },
    "NoProgress",
    /waits to start, although its pods have run/,
  ],
  [
    "one dead container of two",
    (s) => plainJob(s).pod({ sidecar: "server" }).runs(6).runs(6, "server").exits(60, 1, { container: "server" }),
    "ContainerFailed",
    /container server: exited with code 1 .* container main keeps the pod Running/,
  ],
  ["a claim that fails", claimFails, "Unschedulable", /claim data .*SSD_TOTAL_GB[\s\S]*provisioner disk.example.com/],
  [
    "YuniKorn's Normal Event",
    (s) => {
      const { object } = withSpec(plainJob(s).pod(), { schedulerName: "yunikorn" });
      s.event(
        object,
        [2],
        "Informational",
        "Request 'x' does not fit in queue 'root.lab' (requested map[pods:1])",
        NORMAL,
      );
      s.event(object, [3], "Scheduling", "team/train is queued and waiting for allocation", NORMAL);
    },
    "Unschedulable",
    /scheduler yunikorn says: .*'root.lab'.*\nWait for other jobs of the queue/,
  ],
  [
    "Volcano's PodGroup",
    (s) => {
      const job = volcanoGang(s, { worker: 1 });
      const conditions = [condition("Unschedulable", "True", "1/1 tasks in gang unschedulable: queue overused")];
      const { name } = volcanoGroup(s, job, { minMember: 1 }, { phase: "Inqueue", conditions }).metadata;
      const pod = job.pod({ annotations: { "scheduling.k8s.io/group-name": name } });
      withSpec(pod, { schedulerName: "volcano" }).unschedulable(2, "pod group is not ready");
    },
    "Unschedulable",
    /Inqueue in Volcano's queue research. Volcano says: .*queue overused/,
  ],
  [
    "a gang that can never be whole",
    (s) => {
      const job = plainJob(s);
      const metadata = { name: "gang", ...ownedBy(job) };
      emitObject(s, "scheduling.x-k8s.io/v1alpha1", "PodGroup", metadata, { spec: { minMember: 3 } });
      job.pod({ labels: { "scheduling.x-k8s.io/pod-group": "gang" } }).unschedulable(2, "0/3 nodes are available");
    },
    "Unschedulable",
    /PodGroup gang needs 3 pods .* has made 1\nLower/,
  ],
  [
    "an autoscaler at its limit",
    (s) => {
      const { object } = plainJob(s).pod().unschedulable(2);
      s.event(
        object,
        [5, 600],
        "NotTriggerScaleUp",
        "pod didn't trigger scale-up: 1 max node group size reached",
        NORMAL,
      );
    },
    "Unschedulable",
    /max node group size reached\)\nThe autoscaler is at its limit/,
  ],
  [
    "a quota that is too small",
    (s) =>
      plainJob(s).refused(
        'pods "a" is forbidden: exceeded quota: team, requested: cpu=16, used: cpu=0, limited: cpu=8',
      ),
    "QuotaExceeded",
    /Waiting cannot help.*\nResourceQuota team is 8 cpu short/,
  ],
  [
    "a mount that hangs in silence",
    (s) => {
      const volumes = [...mounts("data").volumes, { name: "home", nfs: { server: "hunter2" } }];
      withSpec(plainJob(s).pod(), { volumes, securityContext: { fsGroup: 100 } }).waits(2);
    },
    "SlowStart",
    /mounting the pod's volumes: claim data, home \(nfs\)\n.*OnRootMismatch/,
  ],
  [
    "a ConfigMap that the operator makes",
    (s) =>
      mpiJob(s, 1)
        .pod()
        .warns("FailedMount", 'MountVolume.SetUp failed for volume "c" : configmap "train-config" not found'),
    "ConfigMapMissing",
    /mpi-operator should have made train-config\nDo not create/,
  ],
  [
    "a Flyte 2 action",
    (s) => loosePod(s, { labels: { "flyte.org/run": "r1", "flyte.org/action": "a0" } }).unschedulable(2),
    "Unschedulable",
    /^Flyte run r1, action a0: /,
  ],
];

describe.each(REPORTS)("%s", (_, tell, cause, words) => {
  test("is reported in the words of whoever knows, with nothing private", async () => {
    const { events } = await play(tell);
    expect(events[0]).toMatchObject({ what: "stuck", cause });
    expect(wordsOf(events[0])).toMatch(words);
    expect(events.map(({ what }) => what)).not.toContain("recovered");
    expect(JSON.stringify(events)).not.toContain("hunter2");
  });

  test("is reported alike from a recording, which holds nothing private", async () => {
    const recorded = new Stream();
    let now = 0;
    const write = ({ data }) => recorded.emit((now - recorded.start) / 1000, JSON.parse(JSON.stringify(data.object)));
    const policy = policySchema.parse(POLICY);
    const recorder = new Recorder(policy, write, () => now);
    for (const { time, object } of told(tell).until(UNTIL)) {
      now = time;
      if (object) recorder.sinkFor(resourceOf(object, policy), undefined).observe("MODIFIED", object);
    }
    expect(JSON.stringify(recorded.notifications)).not.toContain("hunter2");
    expect(wordsOf((await recorded.play({ until: UNTIL, policy: POLICY })).events[0])).toMatch(words);
  });

  test("is found alike by a scan", async () => {
    const policy = policySchema.parse(POLICY);
    const inventory = new Inventory(policy);
    for (const { time, object } of told(tell).until(UNTIL)) {
      if (object) inventory.add(resourceOf(object, policy), object);
      Object.assign(inventory, { now: time, hasEvents: true });
    }
    const [{ problem }] = await assess(inventory, policy);
    expect(problem).toMatchObject({ state: "Stuck", finding: { cause } });
    expect(wordsOf(problem.finding)).toMatch(words);
  });
});

test("a job that no controller touches is reported after 5 minutes, and no longer once it runs", async () => {
  const { events } = await play((s) => noOperator(s).healthyPods([0, 1], { at: 1000 }));
  expect(events).toMatchObject([{ what: "stuck", cause: "NotReconciled", at: 300 }, { what: "recovered" }]);
});

test.each([
  ["resumed", "running", (_, job) => job.suspend(1000, false).healthyPods([0], { at: 1000 })],
  ["evicted", "suspended", (s, _, held) => s.emit(1000, { ...held, status: { conditions: [] } })],
  ["left without a Workload", "suspended", (s, _, held) => s.emit(1000, held, true)],
])("an admitted job is reported after 5 minutes, and no longer once it is %s", async (_, outcome, end) => {
  const { events, actions } = await play((s) => {
    const job = queuedJob(s);
    end(s, job, workload(s, job, ADMITTED));
  });
  expect(events).toMatchObject([
    { cause: "NotResumed", at: 302 },
    { what: "recovered", outcome },
  ]);
  expect(events[1].at).toBeLessThan(1020);
  expect(actions).toEqual([]);
});

test("a job that unstick has requeued is not reported as admitted and suspended", async () => {
  const { events } = await play((s) => {
    const job = plainJob(s, QUEUED_BY_KUEUE);
    workload(s, job, ADMITTED);
    job.pod().pullFails("registry.example.com/team/train:v1: not found");
  });
  expect(events.filter(({ requeued }) => requeued).length).toBeGreaterThan(2);
  expect(new Set(events.map(({ cause }) => cause))).toEqual(new Set(["ImageNotFound"]));
});

test("an operator that is down is named with its pod", async () => {
  const { events } = await play((s) => {
    operatorPod(s, { "control-plane": "kubeflow-training-operator" }, OUT_OF_MEMORY);
    noOperator(s);
  });
  expect(events[0].message).toMatch(/is down: its pod system\/manager-1 is CrashLoopBackOff, .*137 \(OOMKilled\)/);
});

test("a Workflow that stays Pending is reported although its pods have been deleted", async () => {
  const { events } = await play((s) => {
    says(workflow(s, {}), 0, { phase: "Pending" }).pod().runs(6).exits(60, 0, { phase: "Succeeded" }).deleted(70);
  });
  expect(events).toMatchObject([{ cause: "NoProgress", message: expect.stringContaining("pods have run") }]);
});

test("the API server's refusal is taken from a Workflow's status, and no other message is", async () => {
  const refusal = 'pods "a" is forbidden: exceeded quota: team, requested: cpu=2, used: cpu=8, limited: cpu=8';
  const { events } = await play((s) =>
    workflow(s, {
      a: { type: "Pod", phase: "Pending", message: "hunter2" },
      b: { type: "Pod", phase: "Pending", message: refusal },
    }),
  );
  expect(wordsOf(events[0])).toMatch(/refuses Argo's workflow-controller: pods .*\n.*raise ResourceQuota team/);
  expect(JSON.stringify(events)).not.toContain("hunter2");
});

test("Karpenter's NodeClaim says why its node is late", async () => {
  const { events } = await play((s) => {
    const conditions = [
      condition("Launched", "True"),
      condition("Registered", "Unknown", "Node not registered with cluster"),
    ];
    emitObject(s, "karpenter.sh/v1", "NodeClaim", { name: "gpu-x7" }, { status: { conditions } });
    s.event(
      plainJob(s).pod().unschedulable(2).object,
      [5, 800],
      "Nominated",
      "Pod should schedule on: nodeclaim/gpu-x7",
      NORMAL,
    );
  });
  expect(events[0].message).toMatch(/NodeClaim gpu-x7 is not Registered: Node not registered/);
});

describe("requests", () => {
  const withStatus = (fields) => ({ ...ADMITTED, ...fields });
  const andCondition = (type) => withStatus({ conditions: [...ADMITTED.conditions, condition(type, "True")] });

  test.each([
    [
      "is admitted and runs",
      (s) => {
        const job = queuedJob(s);
        workload(s, job, ADMITTED);
        job.suspend(3, false).healthyPods([0], { at: 3 });
      },
    ],
    [
      "gets its status a few seconds late",
      (s) => says(noOperator(s), 20, { startTime: "2026-06-01T08:00:20Z" }).healthyPods([0, 1], { at: 20 }),
    ],
    [
      "queues in Kueue",
      (s) => workload(s, queuedJob(s), { conditions: [condition("QuotaReserved", "False", "no quota")] }),
    ],
    ["is suspended, with no status", (s) => untouched(queuedJob(s))],
    [
      "waits for an admission check",
      (s) => workload(s, queuedJob(s), withStatus({ conditions: [condition("QuotaReserved", "True")] })),
    ],
    ["is being evicted", (s) => workload(s, queuedJob(s), andCondition("Evicted"))],
    ["is deactivated", (s) => workload(s, queuedJob(s), ADMITTED, { spec: { active: false } })],
    ["runs in another cluster", (s) => workload(s, queuedJob(s), withStatus({ clusterName: "west" }))],
    [
      "queues in Volcano, also after a restart",
      (s) => {
        const job = volcanoGang(s, { worker: 1 });
        volcanoGroup(s, job, {}, { phase: "Pending" });
        const pod = job.pod().runs(6);
        says(job, 100, { state: { phase: "Restarting" } });
        says(job, 101, { state: { phase: "Pending" } });
        pod.deleted(102);
      },
    ],
  ])("a job that %s costs none", async (_, tell) => {
    expect(await readsOf(tell, { until: 4 * 3600 })).toMatchObject({ reads: [], events: [] });
  });

  test("a pod that only waits for room costs no read of a link or of Events", async () => {
    const { reads, events } = await readsOf((s) => withSpec(plainJob(s).pod(), mounts("data")).unschedulable(2));
    expect(events).toMatchObject([{ cause: "Unschedulable" }]);
    expect(new Set(reads)).toEqual(new Set(["get JobIncident", "get Job", "get Namespace", "list Pod"]));
  });

  test("a link is read once for a report, and its answer stays in the incident", async () => {
    const { reads, incidents } = await readsOf((s) => claimFails(s).unschedulable(2000, `${UNBOUND} preemption: 0/3`), {
      until: 3 * 86_400,
    });
    expect(reads.filter((read) => read === "get Job").length).toBeGreaterThan(2);
    expect(reads.filter((read) => read.endsWith("Claim"))).toHaveLength(1);
    expect(incidents[0].status.finding.message).toContain("SSD_TOTAL_GB");
  });

  test("a link that may not be read is named in the report, with the command to read it", async () => {
    const { events } = await readsOf(claimFails, { refused: ["PersistentVolumeClaim"] });
    expect(events[0].evidence).toEqual([expect.stringContaining("kubectl get persistentvolumeclaims data -n team")]);
  });
});
