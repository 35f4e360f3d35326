import { amountsOf } from "../../kubernetes/objects/quantity.ts";
import type { Link } from "../link.ts";
import { describeShortage, isShort, isTooSmall } from "../quota.ts";

const REFUSAL = /exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: ([^\s;]+)/;

/** As in "cpu=2,memory=4Gi". */
const parseAmounts = (list = "") => amountsOf(Object.fromEntries(list.split(",").map((pair) => pair.split("="))));

/** The API server's refusal has every figure, so this reads nothing. */
export const resourceQuota: Link = { causes: ["QuotaExceeded"], follow: ({ message }) => readQuotaRefusal(message) };

export function readQuotaRefusal(message: string) {
  const [, name, ...lists] = REFUSAL.exec(message) ?? [];
  const [asked = {}, used = {}, limits = {}] = lists.map(parseAmounts);
  const holder = `ResourceQuota ${name}`;
  const short = Object.entries(limits)
    .map(([resource, limit]) => ({ resource, holder, limit, used: used[resource] ?? 0, asked: asked[resource] ?? 0 }))
    .filter(isShort);
  if (short.length === 0) return undefined;
  const neverFits = short.some(isTooSmall);
  const own = neverFits
    ? "Waiting cannot help: one pod asks for more than the whole quota. Submit the job with smaller requests"
    : "Wait for other pods of the namespace to end";
  const remedy = `${own}, or ask a cluster administrator to raise ${holder}.`;
  return { neverFits, remedy, evidence: short.map(describeShortage) };
}
