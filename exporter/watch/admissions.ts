import { JOB_UID, parseKueueWorkload } from "../../shared/kubernetes/objects/kueue-workload.ts";
import type { Resource } from "../../shared/kubernetes/objects/resource.ts";

interface Admitted {
  workloadUid: string;
  namespace: string;
  tick: number;
}

/** The jobs whose Workload Kueue has admitted. A Workload may be seen before its job, so this is kept apart from the jobs. */
export class Admissions {
  /** By the job's UID. */
  readonly all = new Map<string, Admitted>();
  readonly #onChange: (jobUid: string, now: number) => void;

  constructor(onChange: (jobUid: string, now: number) => void) {
    this.#onChange = onChange;
  }

  observe(resource: Resource, object: unknown, deleted: boolean, tick: number, now: number): void {
    const { meta, admittedAt } = parseKueueWorkload(resource, object);
    const jobUid = meta.labels[JOB_UID];
    if (!jobUid) return;
    if (admittedAt !== undefined && !deleted) {
      this.all.set(jobUid, { workloadUid: meta.uid, namespace: meta.namespace, tick });
      this.#onChange(jobUid, now);
    } else if (this.all.get(jobUid)?.workloadUid === meta.uid) this.forget(jobUid, now);
  }

  forget(jobUid: string, now: number): void {
    this.all.delete(jobUid);
    this.#onChange(jobUid, now);
  }
}
