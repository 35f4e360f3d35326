import { describe, expect, test } from "vitest";
import { batchJob, kubeflowJob, restartingJob } from "../builders/controllers.ts";
import { Fleet, NO_DRIVER, suspectsOf } from "../builders/fleet.ts";
import { cannotStart, DENIED, IMAGE, noAddress, notFound, quick, UNAVAILABLE } from "../builders/kubelet.ts";
import { every } from "../builders/stream.ts";

// Each story is played on six nodes, of which n0 is the one in question. Only observing, so that nothing cuts it short.

const START_ERROR = { reason: "StartError", message: NO_DRIVER };
const NO_DNS = "dial tcp: lookup registry.example.com on 10.0.0.2:53: no such host";
const mount = (why) => `MountVolume.MountDevice failed for volume "pvc-1" : ${why}`;

/** A PyTorchJob with workers that run on n1 and n2. Gives its worker on n0. */
function worker(fleet, at, namespace = "team", name = `train-${at}`) {
  const job = kubeflowJob(fleet, "PyTorchJob", { Worker: 3 }, { at, namespace, name });
  for (const index of [1, 2]) fleet.pulled(job.pod({ at, index, node: `n${index}` }).waits(at), at + 4).runs(at + 5);
  return job.pod({ at, node: "n0" });
}

/** Every 40 seconds another team's job starts on one of n1 to n5. */
function othersStart(fleet, { pull = true, image } = {}) {
  for (const [turn, at] of every(40, 5, 1200).entries()) {
    const pod = fleet.submit(at, `n${1 + (turn % 5)}`, { image }).pod.waits(at);
    (pull ? fleet.pulled(pod, at + 2) : pod).runs(at + 3);
  }
}

/** A Job's pod fails on n0, and the Job's next pod runs on n3. */
function failsThenRunsElsewhere(fleet, at, fail, namespace) {
  const { job, pod } = fleet.submit(at, "n0", { namespace });
  const goneAt = fail(pod, at);
  fleet.pulled(job.pod({ at: goneAt + 10, node: "n3" }).waits(goneAt + 10), goneAt + 12).runs(goneAt + 13);
}
const crashes = (pod, at) => pod.runs(at + 2).exits(at + 22, 1, { ran: 20, phase: "Failed" }) && at + 22;
const isRefused = (pod, at) => {
  const refusal = { phase: "Failed", reason: "UnexpectedAdmissionError", message: "no healthy devices present" };
  return (
    pod.change(at, ({ spec, status }) => Object.assign(spec, { nodeName: "n0" }) && Object.assign(status, refusal)) &&
    at
  );
};

const play = (story) => {
  const fleet = new Fleet(6);
  story(fleet);
  return fleet.play({ enforce: false, until: 1200 });
};

describe("a node is suspect when", () => {
  test.each([
    [
      "a volume driver is missing there",
      330,
      (f) => worker(f, 1).warns("FailedMount", mount("driver name csi.example.com not found"), { step: 122 }),
    ],
    [
      "each sandbox times out there",
      330,
      (f) => worker(f, 1).warns("FailedCreatePodSandBox", "context deadline exceeded", { step: 240 }),
    ],
    [
      "it alone is denied an image that a job's other pods pull",
      400,
      (f) => worker(f, 1).pullFails(DENIED, { until: 1200 }),
    ],
    [
      "one container keeps failing to start beside its running peers",
      120,
      (f) => cannotStart(worker(f, 1), NO_DRIVER, 8),
    ],
    [
      "three pods of a gang fail to start there at once, and the others run",
      30,
      (f) => {
        const job = batchJob(f, { pods: 5 });
        for (const index of [3, 4]) job.pod({ index, node: `n${index}` }).runs(4);
        for (const index of [0, 1, 2])
          job.pod({ index, node: "n0" }).exits(4, 128, { ...START_ERROR, phase: "Failed" });
      },
    ],
    [
      "two teams cannot reach a registry that serves other images to other nodes",
      420,
      (f) => {
        othersStart(f, { image: "registry.example.com/other:1" });
        for (const at of [60, 70]) f.submit(at, "n0").pod.pullFails(NO_DNS, { from: at + 2, until: 1200 });
      },
    ],
    [
      "one team's sweep dies of a GPU error there, and runs on other nodes",
      200,
      (f) => {
        f.works(1, "n1", { namespace: "sweep" });
        for (const at of every(45, 60, 200)) f.dies(at, "n0", { namespace: "sweep" }, START_ERROR);
      },
    ],
    [
      "its driver breaks after a typo has failed on every node",
      420,
      (f) => {
        for (let index = 0; index < 6; index++)
          f.submit(1, `n${index}`, { image: "typo:1" }).pod.pullFails(notFound("typo:1"), { until: 1200 });
        f.works(100, "n0");
        cannotStart(worker(f, 300), NO_DRIVER, 6, 303);
      },
    ],
    [
      "three jobs of one team crash there, and each then runs elsewhere",
      480,
      (f) => every(100, 60, 300).map((at) => failsThenRunsElsewhere(f, at, crashes, "team")),
    ],
    [
      "it still refuses pods long after a reboot",
      720,
      (f) => {
        f.node(100, "n0", { readyAt: 100 });
        for (const at of every(150, 110, 900)) failsThenRunsElsewhere(f, at, isRefused);
      },
    ],
    [
      "two of a wide job's nodes are broken",
      330,
      (f) => {
        const job = batchJob(f, { pods: 6 });
        for (const index of [2, 3, 4, 5]) job.pod({ index, node: `n${index}` }).runs(4);
        for (const index of [0, 1]) job.pod({ index, node: `n${index}` }).waits(4, "CreateContainerError", NO_DRIVER);
      },
      ["n0", "n1"],
    ],
  ])("%s", async (_, by, story, suspects = ["n0"]) => {
    const result = await play(story);
    expect(suspectsOf(result).sort()).toEqual(suspects);
    expect(result.nodeEvents[0].at).toBeLessThanOrEqual(by);
    expect(result.nodeEvents[0].conditions.map(({ holds }) => holds)).toEqual([true, true, true]);
  });
});

describe("no node is suspect, because the fault is not current:", () => {
  test.each([
    [
      "addresses run out for a minute and a half",
      (f) => worker(f, 1).warns("FailedCreatePodSandBox", noAddress(), { until: 90, step: 13 }).runs(100),
    ],
    [
      "a sandbox fails for four minutes, and a long pull follows",
      (f) => worker(f, 1).warns("FailedCreatePodSandBox", noAddress(), { until: 240, step: 13 }).pulls(250).runs(1100),
    ],
    [
      "one mount fails, in a recording that has no Normal Events",
      (f) => worker(f, 1).warns("FailedMount", mount("exit status 32"), { until: 5 }).runs(1100),
    ],
    [
      "five pulls fail, and the sixth is slow",
      (f) => worker(f, 1).pullFails(UNAVAILABLE, { until: 200 }).pulls(290).runs(1100),
    ],
    [
      "a device plugin restarts as three pods arrive",
      (f) => [60, 61, 66].map((at) => failsThenRunsElsewhere(f, at, isRefused)),
    ],
    [
      "one pod fails to start, and its object is touched ten minutes later",
      (f) =>
        worker(f, 1)
          .exits(5, 128, { ...START_ERROR, phase: "Failed" })
          .change(600, () => {}),
    ],
    [
      "a device plugin restarts as three pods of one gang arrive",
      (f) => {
        const job = batchJob(f, { pods: 5 });
        for (const index of [3, 4]) job.pod({ index, node: `n${index}` }).runs(4);
        for (const index of [0, 1, 2]) isRefused(job.pod({ index }), 4);
      },
    ],
    [
      "a new node gets its driver after four minutes, while a pod is backing off",
      (f) => {
        f.node(100, "n0", { createdAt: 100, readyAt: 100 });
        cannotStart(worker(f, 101), NO_DRIVER, 5, 110).recovers();
      },
    ],
    [
      "pods fail on a rebooted node for three minutes, and none comes back to it",
      (f) => {
        f.node(100, "n0", { readyAt: 100 });
        for (const at of every(40, 105, 280)) failsThenRunsElsewhere(f, at, isRefused);
      },
    ],
    [
      "a kubelet restarts twice, and each time refuses a pod that it had run",
      (f) => {
        f.works(1, "n1");
        for (const at of [300, 600]) isRefused(f.works(1, "n0"), at);
      },
    ],
  ])("%s", async (_, story) => expect(suspectsOf(await play(story))).toEqual([]));
});

describe("no node is suspect, because the fault may be the job's or everybody's:", () => {
  test.each([
    [
      "another node holds the disk",
      (f) => worker(f, 1).warns("FailedAttachVolume", "googleapi: Error 400: RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"),
    ],
    [
      "another node holds the block image",
      (f) => worker(f, 1).warns("FailedMount", mount("rbd image pool/a is still being used")),
    ],
    ["the registry limits its rate", (f) => worker(f, 1).pullFails("toomanyrequests: Rate exceeded", { until: 1200 })],
    [
      "an image is pushed late, and its job then pulls it on another node",
      (f) => {
        othersStart(f, { image: "registry.example.com/other:1" });
        failsThenRunsElsewhere(f, 10, (pod) => pod.pullFails(notFound(), { from: 12, until: 700 }).deleted(700) && 700);
      },
    ],
    [
      "a registry comes back, and the job then pulls on another node",
      (f) => {
        othersStart(f, { pull: false });
        failsThenRunsElsewhere(
          f,
          10,
          (pod) => pod.pullFails(UNAVAILABLE, { from: 12, until: 700 }).deleted(700) && 700,
        );
      },
    ],
    [
      "a job's other pods start from a cached image",
      (f) => {
        const job = batchJob(f, { pods: 3 });
        for (const index of [1, 2]) job.pod({ index, node: `n${index}` }).runs(3);
        job.pod({ node: "n0" }).pullFails(UNAVAILABLE, { until: 1200 });
      },
    ],
    [
      "half of a job's pods get no address",
      (f) => {
        const job = batchJob(f, { pods: 6 });
        for (const index of [3, 4, 5]) job.pod({ index, node: `n${index}` }).runs(4);
        for (const index of [0, 1, 2])
          job.pod({ index, node: `n${index}` }).warns("FailedCreatePodSandBox", noAddress());
      },
    ],
    [
      "one team's first rank crashes in five submissions, while the other ranks wait",
      (f) => every(150, 1, 700).map((at) => worker(f, at).crashes(quick(4), { from: at + 5 })),
    ],
    [
      "five teams' gangs die, and each one's other pod is deleted seconds later",
      (f) => {
        for (const at of every(90, 1, 400)) {
          const job = batchJob(f, { at, pods: 2, namespace: `team-${at}` });
          const image = `trainer:${at}`;
          job
            .pod({ at, index: 1, node: "n1", image })
            .runs(at + 2)
            .deleted(at + 25);
          crashes(job.pod({ at, node: "n0", image }), at);
        }
      },
    ],
    [
      "two teams use one image that trips the GPU hook, and has started nowhere",
      (f) => {
        othersStart(f, { image: "other:1" });
        for (const at of [60, 200]) cannotStart(f.submit(at, "n0", { image: IMAGE }).pod, NO_DRIVER, 6, at + 2);
      },
    ],
  ])("%s", async (_, story) => expect(suspectsOf(await play(story))).toEqual([]));
});

describe("no node is suspect, because similar pods work there:", () => {
  test.each([
    [
      "a job's other pod on it starts",
      (f) => {
        const job = restartingJob(f, { pods: 4 });
        for (const index of [1, 2, 3]) job.pod({ index, node: `n${index - 1}` }).runs(4);
        job.pod({ node: "n0" }).waits(4, "CreateContainerError", "context deadline exceeded");
      },
    ],
    [
      "six teams' jobs die there one after another, with sound jobs between them",
      (f) => {
        othersStart(f);
        for (const at of every(150, 60, 900)) f.dies(at, "n0");
        for (const at of every(300, 120, 900)) f.works(at, "n0");
      },
    ],
  ])("%s", async (_, story) => expect(suspectsOf(await play(story))).toEqual([]));
});

describe("crashes count as the log says", () => {
  const crashing = (kind, teams) => (fleet) => {
    for (const [turn, team] of teams.entries()) worker(fleet, 1 + turn, team).crashes(quick(8), { from: 10, kind });
  };

  test.each([
    ["node", ["a"], ["n0"]],
    ["unclear", ["a", "b"], []],
    ["unclear", ["a", "b", "c"], ["n0"]],
    ...["program", "memory", "service", "peer"].map((kind) => [kind, ["a", "b", "c", "d"], []]),
  ])("of the kind %s, beside running peers, in the namespaces %j: %j", async (kind, teams, suspects) => {
    expect(suspectsOf(await play(crashing(kind, teams)))).toEqual(suspects);
  });

  test("a log that blames the node is not enough by itself", async () => {
    const result = await play((fleet) => {
      othersStart(fleet);
      restartingJob(fleet).pod({ node: "n0" }).crashes(quick(8), { kind: "node" });
    });
    expect(suspectsOf(result)).toEqual([]);
  });
});

test("a job that was moved off a node, and then runs, is proof after its pod has gone", async () => {
  const fleet = new Fleet(3);
  const { job, pod } = fleet.submit(1, "n0");
  pod.waits(3, "CreateContainerError", NO_DRIVER).deleted(400);
  job.pod({ at: 500, node: "n1" }).runs(502);
  const { nodeEvents } = await fleet.play({ enforce: false, until: 900 });
  expect(nodeEvents).toMatchObject([{ what: "suspect", jobs: [{ ongoing: false, worksElsewhere: "job" }] }]);
  expect(nodeEvents[0].at).toBeGreaterThan(500);
});
