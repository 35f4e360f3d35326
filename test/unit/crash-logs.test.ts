import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { diagnoseLog } from "../../shared/crashes/diagnose-log.ts";

const FOLDER = new URL("crash-logs/", import.meta.url);
const logOf = (name) => readFileSync(new URL(`${name}.txt`, FOLDER), "utf8");
const diagnose = (log, exitCode = 1, { reason = "Error", patterns = [] } = {}) =>
  diagnoseLog([log].flat(2).join("\n"), { exitCode, reason }, patterns);

const EMPTY_BATCH = "ValueError: batch 9 of part-0042 is empty";
const LOST_PEER = "Connection closed by peer";

// Each file is the whole output of a real program that crashed, with the machine's name and paths replaced.
const REAL = [
  ["torchrun-raise-1-pod1", 1, "program", EMPTY_BATCH, 1],
  ["torchrun-raise-1-pod0", 1, "peer", LOST_PEER, 0],
  ["torchrun-raise-2-pod1", 1, "program", EMPTY_BATCH, 3],
  ["torchrun-raise-2-pod0", 1, "peer", LOST_PEER, 0],
  ["torchrun-handled-1-pod1", 1, "program", EMPTY_BATCH, 1],
  ["torchrun-handled-1-pod0", 1, "peer", LOST_PEER, 0],
  ["torchrun-kill", 1, "unclear", "SIGKILL killed rank 1", 1],
  ["torchrun-exit", 1, "unclear", "rank 1 exited without a traceback", 1],
  ["torchrun-memory", 1, "memory", "can't allocate memory", 1],
  ["torchrun-loader", 1, "program", "KeyError: 'label'", 1],
  ["torchrun-record", 1, "program", "shapes cannot be multiplied", 1],
  ["mpirun-raise", 1, "program", "FileNotFoundError", 1],
  ["mpirun-tagged", 1, "program", "FileNotFoundError", 1],
  ["mpirun-segv", 139, "unclear", "SIGSEGV killed rank 1", 1],
  ["jax-process1", 134, "program", "TypeError: dot_general"],
  ["jax-process0", 134, "peer", "another task died"],
  ["jax-timeout", 134, "peer", "another task died"],
  ["ray-raise", 1, "program", "ZeroDivisionError: division by zero"],
  ["ray-start-timeout", 1, "unclear", "timed out during startup"],
  ["java-parse", 1, "program", 'NumberFormatException: For input string: "12a"'],
  ["java-heap", 1, "memory", "OutOfMemoryError"],
  ["java-dns", 1, "service", "UnknownHostException"],
  ["python-requests", 1, "service", "token=[redacted]"],
  ["python-missing-file", 2, "program", "can't open file"],
  ["sh-not-found", 127, "program", "pyhton: not found"],
  ["sh-cp", 1, "program", "cannot stat"],
  ["bash-unbound", 127, "program", "DATA_DIR: unbound variable"],
  ["node-unknown", 2, "unclear", "the schema does not match"],
];

const steps = (from, count = 5) => Array.from({ length: count }, (_, index) => `step ${from + index} loss 0.5`);
const raised = (message, { rank, frame = "<module>" } = {}) =>
  [
    "Traceback (most recent call last):",
    `  File "train.py", line 9, in ${frame}`,
    "    work()",
    ...[message].flat(),
  ].map((line) => (rank === undefined ? line : `[rank${rank}]: ${line}`));
const GLOO =
  "RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.7]:41";
const ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered";
const NCCL = "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, unhandled cuda error";
const DURING = ["", "During handling of the above exception, another exception occurred:", ""];

describe("the log of a real crash", () => {
  it("has a case for every file", () => {
    expect(readdirSync(FOLDER).sort()).toEqual(REAL.map(([name]) => `${name}.txt`).sort());
  });

  it.for(REAL)("%s", ([name, exitCode, kind, error, rank]) => {
    const diagnosis = diagnose(logOf(name), exitCode);
    expect(diagnosis).toMatchObject({ kind, error: expect.stringContaining(error), rank });
    expect(diagnosis.traceback).not.toMatch(/ChildFailedError|not-a-real-token/);
  });

  it("keeps the culprit's own frames", () => {
    const { traceback } = diagnose(logOf("torchrun-raise-2-pod1"));
    expect(traceback).toMatch(/^Traceback \(most recent call last\):\n {2}File "\/app\/train.py"/);
    expect(traceback).toMatch(/part-0042 is empty$/);
    expect(traceback).not.toContain(LOST_PEER);
  });

  it("gives the same with Windows line ends and colours", () => {
    const log = logOf("torchrun-raise-2-pod1");
    expect(diagnose(log.replace(/^(.*)$/gm, "\u001b[31m$1\u001b[0m\r"))).toEqual(diagnose(log));
  });

  it.for(REAL.filter(([name, , kind]) => kind === "peer" && name.startsWith("torchrun")))(
    "does not take the end of a victim's log for an error of its own: %s",
    ([name]) => {
      const { kind, basis } = diagnose(logOf(name).slice(-2048));
      expect(kind === "peer" || basis === "status").toBe(true);
    },
  );

  it("says when the error may be another machine's", () => {
    const relayed = ["mpirun-raise", "ray-raise", "torchrun-raise-2-pod1"].map((name) => diagnose(logOf(name)).relayed);
    expect(relayed).toEqual([true, true, false]);
  });
});

describe("a made-up log", () => {
  it.for([
    ["a broken GPU", [steps(1), raised(ECC, { rank: 5 })], "node", "ECC"],
    ["a broken GPU, after a victim's error", [raised(GLOO, { rank: 4 }), raised(ECC, { rank: 5 })], "node", "ECC"],
    [
      "a broken GPU that only the watchdog reports",
      "[rank2]:[E817 17:40:34.2 ProcessGroupNCCL.cpp:1515] Process group watchdog thread terminated with exception: CUDA error: uncorrectable ECC error encountered",
      "node",
      "ECC",
    ],
    [
      "hardware in a source line",
      raised(['    check("GPU is lost")', "RuntimeError: bad batch"]),
      "unclear",
      "bad batch",
    ],
    ["hardware in a program's own error", raised("KeyError: 'GPU is lost'"), "unclear", "KeyError"],
    ["hardware in a warning", ["WARNING: a GPU is lost on some hosts", raised("RuntimeError: bad")], "unclear", "bad"],
    ["a hardware error that was survived", [raised(ECC), steps(1), raised("KeyError: 'x'")], "program", "KeyError"],
    [
      "an illegal address",
      raised("RuntimeError: CUDA error: an illegal memory access was encountered"),
      "unclear",
      "illegal",
    ],
    [
      "no GPU",
      raised("ValueError: ProcessGroupNCCL is only supported with GPUs, no GPUs found!"),
      "unclear",
      "no GPUs",
    ],
    [
      "a kernel's assertion before a cuDNN error",
      [
        [1, 2, 3, 4, 5].map(
          (n) => `Loss.cu:106: block: [0,0,0], thread: [${n},0,0] Assertion \`t < n_classes\` failed.`,
        ),
        raised("RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"),
      ],
      "program",
      "n_classes",
    ],
    [
      "NCCL's reason, further down",
      raised([NCCL, "Last error:", "Cuda failure 2 'out of memory'"]),
      "memory",
      "out of memory",
    ],
    [
      "a rank's own failure, printed after its victim's",
      [raised(GLOO, { rank: 0 }), "host:71:90 [1] include/alloc.h:103 NCCL WARN Cuda failure 'out of memory'"],
      "memory",
      "out of memory",
    ],
    [
      "a small /dev/shm",
      raised([NCCL, "Last error:", "Error while creating shared memory segment /dev/shm/nccl-a (size 4194656)"]),
      "program",
      "/dev/shm",
    ],
    [
      "a harmless error before the loss of a peer",
      ["E0000 00:00:1.5 71 cuda_dnn.cc:8310] Unable to register cuDNN factory", raised(GLOO, { rank: 0 })],
      "peer",
      LOST_PEER,
    ],
    [
      "a bug, and a lost peer while cleaning up",
      [raised("KeyError: 'x'"), DURING, raised(GLOO)],
      "program",
      "KeyError",
    ],
    ["a lost peer, and a bug while cleaning up", [raised(GLOO), DURING, raised("NameError: x")], "peer", LOST_PEER],
    [
      "an exception in a destructor",
      [raised(GLOO), "Exception ignored in: <function Loader.__del__>", raised("TypeError: x", { frame: "__del__" })],
      "peer",
      LOST_PEER,
    ],
    ["the last of several tries", ["Retrying in 8s [Retry 5/5].", raised("ReadTimeout: timed out")], "service", "Read"],
    [
      "a warning's traceback before the loss of a peer",
      ["WARNING no fused kernels", raised("ImportError: x", { frame: "load" }), raised(GLOO, { rank: 0 })],
      "peer",
      LOST_PEER,
    ],
    ["buffered output after the traceback", [raised("KeyError: 'x'"), steps(1, 200)], "program", "KeyError"],
    [
      "a progress bar",
      `0%| | 0/9\r 5%| | 1/9 [00:01, 2.1it/s]${raised("KeyError: 'x'").join("\n")}`,
      "program",
      "KeyError",
    ],
    ["a logger's JSON", JSON.stringify({ exc: raised("KeyError: 'x'").join("\n") }), "program", "KeyError"],
    ["a busy hub", raised("HTTPError: 503 Server Error: Busy for url: https://hub.invalid/m"), "service", "503"],
    [
      "a private model",
      raised("HTTPError: 401 Client Error: Unauthorized for url: https://hub.invalid/m"),
      "program",
      "401",
    ],
    [
      "a check for GPUs that fails straight after the driver's error",
      [
        "UserWarning: CUDA initialization: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized",
        raised("AssertionError: needs a GPU"),
      ],
      "node",
      "not yet initialized",
    ],
    [
      "pip, when its index does not answer",
      [
        "WARNING: Retrying (Retry(total=0, connect=None, read=None)) after connection broken by 'NewConnectionError(Temporary failure in name resolution)': /simple/tokenizers/",
        "ERROR: No matching distribution found for tokenizers",
      ],
      "service",
      "name resolution",
    ],
    [
      "gRPC's status, on indented lines",
      raised([
        "grpc._channel._InactiveRpcError: <_InactiveRpcError of RPC that terminated with:",
        "\tstatus = StatusCode.UNAVAILABLE",
        '\tdetails = "failed to connect to all addresses"',
        ">",
      ]),
      "service",
      "RpcError",
    ],
    ["Go's dial error", "panic: dial tcp 10.0.3.4:5432: connect: connection refused", "service", "refused"],
    [
      "Go's dial error for its own pod",
      "panic: dial tcp 127.0.0.1:80: connect: connection refused",
      "unclear",
      "refused",
    ],
    ["Node's failed look-up", "Error: getaddrinfo EAI_AGAIN store.invalid", "service", "EAI_AGAIN"],
    [
      "DeepSpeed's closing text, on two hosts",
      [
        raised(GLOO).map((line) => `worker-0: ${line}`),
        raised("KeyError: 'x'").map((line) => `worker-1: ${line}`),
        "worker-1: [2026-01-01 09:00:00,000] [INFO] [launch.py:319:sigkill_handler] Killing subprocess 71",
        "worker-1: [2026-01-01 09:00:00,001] [ERROR] [launch.py:325:sigkill_handler] ['python'] exits with return code = 1",
        "pdsh@worker-0: worker-1: ssh exited with exit code 1",
      ],
      "program",
      "KeyError",
    ],
    [
      "a handled traceback, and an exit without one",
      [raised("KeyError: 'x'", { frame: "upload" }), steps(1), "giving up"],
      "unclear",
      "giving up",
    ],
  ])("%s", ([, log, kind, error]) => {
    expect(diagnose(log)).toMatchObject({ kind, error: expect.stringContaining(error) });
  });

  it("believes the kernel's OOM killer, whatever the other processes of the pod print", () => {
    expect(diagnose(raised(GLOO), 137, { reason: "OOMKilled" })).toMatchObject({ kind: "memory", basis: "status" });
  });

  it("does not blame a kill on a traceback that the program survived", () => {
    expect(diagnose([raised("KeyError: 'x'"), steps(1)], 137)).toMatchObject({ kind: "unclear", basis: "status" });
  });

  it("tries a site's patterns first, but not on source lines", () => {
    const patterns = [{ message: "fabric*DOWN", kind: "node" }];
    expect(diagnose(raised("ValueError: Fabric link 3 is down"), 1, { patterns }).kind).toBe("node");
    expect(diagnose(raised(["    fabric.down()", "ValueError: x"]), 1, { patterns }).kind).toBe("program");
  });

  it("masks secrets and disarms control characters", () => {
    const { error, traceback } = diagnose(
      raised("ValueError: https://me:hunter2@db.invalid \u0007\u202e password=hunter2"),
    );
    expect(error + traceback).not.toMatch(/hunter2|[^\P{C}\n]/u);
  });

  it.for([
    "ValueError: the hub refused hf_hunter2hunter2hunter2hunter2",
    "KeyError: 'lr' is not in {'api_key': 'hunter2'}",
    "CalledProcessError: Command '['fetch', '--hub-token', 'hunter2']' returned non-zero exit status 1.",
    "+ fetch --password hunter2",
  ])("masks the secret in: %s", (line) => {
    const { error, traceback } = diagnose(line);
    expect(error).toContain("[redacted]");
    expect(error + traceback).not.toContain("hunter2");
  });

  it("keeps both ends of a long traceback", () => {
    const frames = Array.from({ length: 900 }, (_, index) => `  File "model.py", line ${index}, in forward`);
    const { error, traceback } = diagnose(raised([...frames, `RecursionError: ${"x".repeat(900_000)}`]));
    expect(traceback).toMatch(/^Traceback[\s\S]*\[lines left out\][\s\S]*\nRecursionError: x+…$/);
    expect([error.length, traceback.length <= 4000]).toEqual([600, true]);
  });

  it("never blames a node on any mix of the lines of real logs, and stays within its bounds", () => {
    const lines = REAL.flatMap(([name]) => logOf(name).split("\n"));
    const line = fc.oneof(fc.constantFrom(...new Set(lines)), fc.string({ unit: "binary" }));
    const property = fc.property(fc.array(line, { maxLength: 80, size: "max" }), (mixed) => {
      const { kind, error, traceback = "" } = diagnose(mixed);
      expect(kind).not.toBe("node");
      expect(error).toMatch(/^[^\p{Cc}]{1,600}$/u);
      expect(traceback.length).toBeLessThanOrEqual(4000);
    });
    fc.assert(property, { seed: 1, numRuns: 100 });
  });
});
