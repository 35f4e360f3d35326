import type { JobState } from "./job.ts";

/** The message on a failed job's status. The message tells a later check that unstick failed the job. */
export const sign = (cause: string, message: string) => `unstick: ${cause}: ${message}`;

export function readSignature(statusMessage: string): { cause: string; message: string } | undefined {
  const [signature, cause] = /^unstick: ([A-Za-z]{1,63}): /.exec(statusMessage) ?? [];
  return signature && cause ? { cause, message: statusMessage.slice(signature.length) } : undefined;
}

/** For controllers that copy an application's output into their status: only our own message is kept. */
export function failureWithoutMessage(
  reason: string,
  message: string | null | undefined,
  at: number | undefined,
): JobState {
  const ours = readSignature(message ?? "");
  return { is: "failed", reason: ours?.cause ?? reason, message: ours ? (message ?? "") : "", at };
}
