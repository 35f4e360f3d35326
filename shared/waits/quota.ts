import { formatAmount } from "../kubernetes/objects/quantity.ts";

export interface Quota {
  resource: string;
  /** As in "ClusterQueue shared". */
  holder: string;
  limit: number;
  used: number;
  asked: number;
}

export const isShort = ({ limit, used, asked }: Quota) => asked > 0 && used + asked > limit;

/** Waiting cannot help. */
export const isTooSmall = ({ limit, asked }: Quota) => asked > limit;

export function describeShortage({ resource, holder, limit, used, asked }: Quota): string {
  const amount = (value: number) => formatAmount(resource, value);
  const free = Math.max(0, limit - used);
  return `${holder} is ${amount(asked - free)} ${resource} short: the job asks for ${amount(asked)}, and ${amount(free)} of ${amount(limit)} are free`;
}
