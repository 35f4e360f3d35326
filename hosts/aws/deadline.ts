import type { Cluster } from "../../shared/kubernetes/api/cluster.ts";

export type Deadline = ReturnType<typeof deadlineIn>;

/**
 * After the deadline, every guarded step rejects and no new one starts. So each job's check ends as a failure of that
 * job's messages, and no check resumes with stale data when Lambda next thaws the process.
 */
export function deadlineIn(ms: number) {
  const error = new Error("the invocation is out of time");
  const waiting = new Set<(error: Error) => void>();
  let passed = false;
  const timer = setTimeout(() => {
    passed = true;
    for (const reject of waiting) reject(error);
  }, ms);

  return {
    guard<T>(step: () => Promise<T>): Promise<T> {
      if (passed) return Promise.reject(error);
      return new Promise<T>((resolve, reject) => {
        waiting.add(reject);
        step()
          .then(resolve, reject)
          .finally(() => waiting.delete(reject));
      });
    },
    cancel: () => clearTimeout(timer),
  };
}

export function clusterUntil({ guard }: Deadline, cluster: Cluster): Cluster {
  return {
    get: (target) => guard(() => cluster.get(target)),
    list: (resource, query, parse) => guard(() => cluster.list(resource, query, parse)),
    write: (write) => guard(() => cluster.write(write)),
    logTail: (...request) => guard(() => cluster.logTail(...request)),
  };
}
