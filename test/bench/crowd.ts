import { BusyCluster } from "../builders/busy-cluster.ts";
import { DENIED, notFound, UNAVAILABLE } from "../builders/kubelet.ts";
import { absolute, type Figure, show } from "./figure.ts";

const HOUR = 3600;
const SEEDS = [1, 2, 3];
const IMAGES = { "images of their own": 1e6, "5 images": 5 };
const NO_HOLD = { outage: { maxHold: "0s" } };

/** A sound job comes every minute. */
function busy(seed: number, seconds: number, typoGap: number, images: number, outage?) {
  const cluster = new BusyCluster(seed);
  cluster.soundJobs(cluster.arrivals(60, seconds), images, outage);
  for (const at of cluster.arrivals(typoGap, seconds - 600)) cluster.typo(at);
  return cluster;
}

export async function typos() {
  const figures: Figure[] = [];
  for (const [sharing, images] of Object.entries(IMAGES)) {
    for (const minutes of [2, 5]) {
      const inTime = async (seed: number, policy = {}) => {
        const { delays } = await busy(seed, 8 * HOUR, minutes * 60, images).outcome(8 * HOUR, policy);
        return (100 * delays.filter((delay) => delay <= 600).length) / delays.length;
      };
      const shares = [];
      for (const seed of SEEDS) shares.push(await inTime(seed));
      const what = `freed within 10 min, of a typo every ${minutes} min, among jobs with ${sharing}, worst seed`;
      figures.push({
        ...absolute(what, Math.min(...shares), "%"),
        reference: `with no hold: ${show(await inTime(SEEDS[0], NO_HOLD), "%")}`,
      });
    }
  }
  return figures;
}

/** Each seed has its own error, rate of typos and start. */
export async function outage() {
  const errors = [notFound, () => DENIED, () => UNAVAILABLE];
  const figures: Figure[] = [];
  for (const [sharing, images] of Object.entries(IMAGES)) {
    const totals = async (policy = {}) => {
      const sum = { lost: 0, requeued: 0 };
      for (let seed = 0; seed < 6; seed++) {
        const from = HOUR + seed * 600;
        const down = { from, until: from + 2400, error: errors[seed % 3] };
        const end = down.until + 1200;
        const { harmed, lost } = await busy(seed, end, seed % 2 ? 120 : 300, images, down).outcome(end, policy);
        sum.lost += lost;
        sum.requeued += harmed - lost;
      }
      return sum;
    };
    const [held, unheld] = [await totals(), await totals(NO_HOLD)];
    figures.push(
      {
        ...absolute(`sound jobs with ${sharing} failed in 6 outages of 40 min`, held.lost, "", { atMost: 0 }),
        reference: `with no hold: ${unheld.lost}`,
      },
      { ...absolute("requeued", held.requeued, ""), reference: `with no hold: ${unheld.requeued}` },
    );
  }
  return figures;
}
