import * as z from "zod";
import { causeSchema } from "../classifier/memory.ts";
import { SECOND } from "../runtime/duration.ts";
import { instant } from "../runtime/instant.ts";

/** A cause that has outlasted its grace in a job that is only observed. A longer grace is worked out from these. */
export const overstaySchema = z.object({
  cause: causeSchema,
  /** What set the grace. */
  setting: z.string(),
  /** When the grace began. Absent once the cause has passed. */
  since: instant.optional(),
  /** The longest that the cause has lasted. */
  seconds: z.number(),
  /** The same, as of when the job last recovered. */
  survivedSeconds: z.number().optional(),
});
export type Overstay = z.infer<typeof overstaySchema>;

/** A symptom whose grace is over, and for which the job is to be failed. */
export type Due = Pick<Overstay, "cause" | "setting"> & { since: number };

/** A cause counts until the first check that no longer finds it. */
export function trackOverstays(known: Overstay[] | undefined, due: Due[], now: number): Overstay[] | undefined {
  const lasted = (since = now) => Math.ceil((now - since) / SECOND);
  const byCause = new Map<string, Overstay>(
    known?.map(({ since, ...one }) => [one.cause, { ...one, seconds: Math.max(one.seconds, lasted(since)) }]),
  );
  for (const { cause, setting, since } of due) {
    const other = byCause.get(cause);
    const seconds = Math.max(other?.seconds ?? 0, lasted(since));
    byCause.set(cause, {
      ...other,
      cause,
      setting,
      since: Math.floor(Math.min(since, other?.since ?? since)),
      seconds,
    });
  }
  return byCause.size > 0 ? [...byCause.values()] : undefined;
}

export function closeOverstays(known: Overstay[] | undefined, recovered: boolean, now: number): Overstay[] | undefined {
  return trackOverstays(known, [], now)?.map((one) => (recovered ? { ...one, survivedSeconds: one.seconds } : one));
}
