import type { Symptom } from "./outages.ts";
import type { Ending } from "./state.ts";
import type { Bug } from "./workload.ts";

const crash = (...error: string[]): Ending => ({
  exitCode: 1,
  reason: "Error",
  log: [
    "loading the latest checkpoint",
    "Traceback (most recent call last):",
    '  File "/app/train.py", line 212, in <module>',
    "    main()",
    '  File "/app/train.py", line 171, in main',
    "    loss = step(model, batch)",
    ...error,
    "",
  ].join("\n"),
});

const cudaError = (what: string) =>
  crash(
    `RuntimeError: CUDA error: ${what}`,
    "CUDA kernel errors might be asynchronously reported at some other API call, so the stacktrace below might be incorrect.",
    "For debugging consider passing CUDA_LAUNCH_BLOCKING=1",
  );

const startError = (why: string): Ending => ({
  exitCode: 128,
  reason: "StartError",
  message: `failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: unable to start container process: ${why}: unknown`,
});

const KILLED: Ending = { exitCode: 137, reason: "Error", log: "loading the latest checkpoint\n" };

export const BUGS: Record<Bug, Ending> = {
  exception: crash("KeyError: 'labels'"),
  // A broken card can print the same.
  badKernel: cudaError("an illegal memory access was encountered"),
  outOfMemory: crash(
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.15 GiB of which 1.06 GiB is free.",
  ),
};

/** How a program dies on a broken node. Only the ECC error says that the node is at fault. */
export const NODE_CRASHES: Record<Symptom, Ending> = {
  eccError: cudaError("uncorrectable ECC error encountered"),
  noDriver: cudaError("unspecified launch failure"),
  linkDown: crash(
    "torch.distributed.DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:1970, unhandled system error (run with NCCL_DEBUG=INFO for details), NCCL version 2.21.5",
    "ncclSystemError: System call (e.g. socket, malloc) or external library call failed or device error.",
  ),
  busError: { ...KILLED, exitCode: 135 },
  runtimeHangs: KILLED,
};

export const ENDINGS = {
  completed: { exitCode: 0, reason: "Completed" },
  stopped: { exitCode: 143, reason: "Error" },
  vanished: {
    exitCode: 137,
    reason: "ContainerStatusUnknown",
    message: "The container could not be located when the pod was terminated",
  },
  noDriver: startError(
    "error during container init: error running hook #0: nvidia-container-cli: initialization error: nvml error: driver not loaded",
  ),
  noCommand: startError('exec: "pyhton": executable file not found in $PATH'),
  lostPeer: crash(
    "torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network error, NCCL version 2.21.5",
    "ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely.",
  ),
  noRendezvous: crash("torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients."),
  noDataset: crash(
    "requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: https://data.example.com/shards/index.json",
  ),
} satisfies Record<string, Ending>;
