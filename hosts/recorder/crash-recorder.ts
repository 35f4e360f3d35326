import pLimit from "p-limit";
import { CRASHED, type RecordingContent } from "../../events/recording.ts";
import type { CrashPattern } from "../../shared/crashes/crash.ts";
import { pickCrashedRuns } from "../../shared/crashes/pick-runs.ts";
import { readRuns } from "../../shared/crashes/read-crash.ts";
import { recordsOf } from "../../shared/crashes/recorded.ts";
import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";
import type { Pod } from "../../shared/kubernetes/objects/pod.ts";
import { latestRun } from "../../shared/kubernetes/objects/pod-facts.ts";
import { HOUR, SECOND } from "../../shared/runtime/duration.ts";
import { sleep } from "../../shared/runtime/sleep.ts";

/** The pods of one owner that have crashed or are being deleted. */
interface Gang {
  pods: Map<string, Pod>;
  /** The keys of the runs that have been read. */
  read: Set<string>;
  patterns(): CrashPattern[];
}

/** The exporter waits a second after a pod's change, so in a replay the kind of crash is there before the check. */
const READ_EVERY = SECOND / 5;
const GANGS_AT_ONCE = 8;

/** Reads the logs that an installation would read, and records the kind of each crash. */
export class CrashRecorder {
  readonly #gangs = new Map<string, Gang>();
  readonly #changed = new Set<Gang>();
  readonly #limit = pLimit(GANGS_AT_ONCE);
  readonly #cluster: Pick<Cluster, "logTail">;
  readonly #write: (content: RecordingContent) => void;

  constructor(cluster: Pick<Cluster, "logTail">, write: (content: RecordingContent) => void) {
    this.#cluster = cluster;
    this.#write = write;
  }

  observe(pod: Pod, deleted: boolean, patterns: Gang["patterns"]): void {
    const { uid, owner, deletedAt } = pod.meta;
    const ownerUid = owner?.uid ?? uid;
    const gang = this.#gangs.get(ownerUid) ?? { pods: new Map(), read: new Set(), patterns };
    const matters = deletedAt !== undefined || pod.containers.some((container) => latestRun(container)?.exitCode);
    if (matters && !deleted) {
      this.#gangs.set(ownerUid, gang);
      gang.pods.set(uid, pod);
      this.#changed.add(gang);
    } else if (gang.pods.delete(uid) && gang.pods.size === 0) this.#gangs.delete(ownerUid);
  }

  async run(signal: AbortSignal): Promise<void> {
    const reading = new Map<Gang, Promise<unknown>>();
    for (; !signal.aborted; await sleep(READ_EVERY, signal)) {
      for (const gang of this.#changed) {
        if (reading.has(gang)) continue;
        this.#changed.delete(gang);
        const read = this.#limit(() => (signal.aborted ? undefined : this.#read(gang)));
        reading.set(
          gang,
          read.finally(() => reading.delete(gang)),
        );
      }
    }
    await Promise.all(reading.values());
  }

  async #read(gang: Gang): Promise<void> {
    const picked = pickCrashedRuns([...gang.pods.values()]);
    // A cluster keeps the pods of jobs that failed long before the recording began.
    const isOld = picked.every(({ run }) => (run?.finishedAt ?? Date.now()) < Date.now() - HOUR);
    const unread = picked.filter(({ key }) => !gang.read.has(key));
    if (isOld || unread.length === 0) return;
    const report = await readRuns(this.#cluster, unread, gang.patterns());
    const failed = report.unreadable.flatMap(({ key, why }) => (why === "failed" ? key : []));
    gang.read = new Set(picked.map(({ key }) => key).filter((key) => !failed.includes(key)));
    for (const data of recordsOf(report)) this.#write({ type: CRASHED, data });
  }
}
