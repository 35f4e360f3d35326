import { plainJob, restartingJob } from "../../builders/controllers.ts";
import { cannotCreate, IMAGE, notFound, PULL_TRIES, pullFailsThenWorks, quick } from "../../builders/kubelet.ts";
import { every } from "../../builders/stream.ts";
import { tokenRefused } from "./messages.ts";
import { fail, keep, leave, row } from "./row.ts";

/** One job submitted at each of these times, dealt out over so many namespaces. `trouble` befalls each one's pod. */
const crowd =
  (times, namespaces, trouble, { build = plainJob, imageOf = (n) => `registry.example.com/t${n}/m:1` } = {}) =>
  (s) => {
    for (const [n, at] of times.entries()) {
      const image = imageOf(n);
      const pod = build(s, { name: `j${n}`, namespace: `ns${n % namespaces}`, at })
        .pod({ at, image })
        .waits(at + 1);
      trouble(pod, { s, n, image, from: at + 4 });
    }
  };

const lacksImage = (pod, { image, from }) => pod.pullFails(notFound(image), { from });

/** Many jobs in the same trouble at once: an outage, or just so many mistakes. */
export const outages = [
  row("six-jobs-one-namespace-typos", fail(60, 240, { jobs: 6 }), crowd(every(5, 0, 30), 1, lacksImage)),
  row(
    "one-bad-image-many-namespaces",
    fail(60, 240, { jobs: 6 }),
    crowd(every(5, 0, 30), 6, lacksImage, { imageOf: () => IMAGE }),
  ),
  // The first two are failed before five have met the outage. The other eight must be spared.
  row(
    "outage-trickles-in",
    fail(0, 400, { jobs: 2 }),
    crowd(every(45, 0, 450), 4, (pod, { image, from }) =>
      pullFailsThenWorks(pod, tokenRefused(image), PULL_TRIES.filter((at) => from + at < 1500).length, {
        from,
        takes: 8,
      }),
    ),
    3600,
  ),
  row(
    "outage-ends-backoff-lags",
    keep,
    crowd([0, 4, 16, 36, 64, 100, 144], 4, (pod, { image, from }) =>
      pullFailsThenWorks(pod, notFound(image), 14, { from, takes: 33 }),
    ),
    7200,
  ),
  row(
    "secrets-operator-outage",
    keep,
    crowd(every(20, 0, 120), 3, (pod, { s, n, from }) =>
      cannotCreate(s, pod, "CreateContainerConfigError", `secret "creds-${n}" not found`, { from, until: 2400 }).runs(
        2403 + 10 * n,
      ),
    ),
    5400,
  ),
  row(
    "storage-outage-crashes-everyone",
    leave,
    crowd(every(30, 0, 180), 3, (pod, { from }) => pod.crashes(quick(12), { from }).recovers(), {
      build: restartingJob,
    }),
    5400,
  ),
];
