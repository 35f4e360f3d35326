import { isObject } from "../../shared/files/lists.ts";
import { SECOND } from "../../shared/runtime/duration.ts";
import type { Stored } from "../table.ts";
import type { Entry } from "./records.ts";

/** Fields that say when something happened, as opposed to when it will. */
const PAST =
  /^(time|eventTime|(creation|first|last)Timestamp|(started|finished)At|(start|completion|last(Transition|Update|Probe|Observed))Time)$/;
/** Users write these, so a date in them means nothing. */
const USER_FIELDS = new Set(["spec", "labels", "annotations", "fieldsV1"]);

function newestIn(value: unknown): number {
  if (!isObject(value) && !Array.isArray(value)) return 0;
  let newest = 0;
  for (const [key, field] of Object.entries(value)) {
    if (typeof field === "string") newest = Math.max(newest, (PAST.test(key) && Date.parse(field)) || 0);
    else if (!USER_FIELDS.has(key)) newest = Math.max(newest, newestIn(field));
  }
  return newest;
}

/** The earliest that this state of an object can have been seen. */
function earliestTimeOf(object: Stored): number {
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = object.metadata;
  const deleted = Date.parse(`${deletionTimestamp}`) - Number(deletionGracePeriodSeconds) * SECOND;
  return Math.max(newestIn(object), deleted || 0);
}

/** Dates the notifications of one file that carry no time, by the newest timestamp in the file so far. */
export class InferredClock {
  #time = 0;
  /** A watch begins with all that exists, however old. That listing gets one time, so it is buffered to its end. */
  #listing: Map<string, Entry> | undefined = new Map();

  date(entry: Entry, out: Entry[]): void {
    const { object } = entry;
    if (!object) return;
    if (!entry.added || this.#listing?.has(object.metadata.uid)) this.flush(out);
    this.#time = Math.max(this.#time, earliestTimeOf(object));
    if (this.#listing) this.#listing.set(object.metadata.uid, entry);
    else out.push({ ...entry, time: this.#time });
  }

  flush(out: Entry[]): void {
    for (const entry of this.#listing?.values() ?? []) out.push({ ...entry, time: this.#time });
    this.#listing = undefined;
  }
}
