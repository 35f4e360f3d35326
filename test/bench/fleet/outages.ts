import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import * as z from "zod";
import { DAY } from "../../../shared/runtime/duration.ts";

/** What a broken node does to each new pod. */
export type Symptom = "noDriver" | "eccError" | "linkDown" | "busError" | "runtimeHangs";

/** A time that a node was out of service. */
export interface Outage {
  node: number;
  from: number;
  until: number;
  symptom: Symptom;
}

const faultSchema = z.object({ Level: z.string(), Class: z.string(), Desc: z.string() });
const traceSchema = z.array(
  z.object({ node_id: z.string(), event_time: z.number(), event_type: z.string(), fault_type: faultSchema }),
);

/** The trace does not say what pods showed, so this is assumed. */
function symptomOf({ Level, Class, Desc }: z.infer<typeof faultSchema>): Symptom {
  if (Class === "GPU") return Desc.includes("ECC") ? "eccError" : "noDriver";
  if (Class === "NIC" || Class.includes("Cable")) return "linkDown";
  return Level === "Hardware Failure" ? "busError" : "runtimeHangs";
}

/** In milliseconds from the trace's start. Faults that overlap on a node are one outage. */
export function readOutages(): Outage[] {
  const file = readFileSync(new URL("infinitehbd/fault_trace.json.gz", import.meta.url));
  const trace = traceSchema.parse(JSON.parse(`${gunzipSync(file)}`));
  const ids = [...new Set(trace.map(({ node_id }) => node_id))];
  const open = new Map<string, { from: number; symptom: Symptom; faults: number }>();
  const outages: Outage[] = [];
  for (const { node_id, event_time, event_type, fault_type } of trace) {
    const at = Math.round(event_time * DAY);
    const outage = open.get(node_id) ?? { from: at, symptom: symptomOf(fault_type), faults: 0 };
    outage.faults += event_type === "fault_start" ? 1 : -1;
    open.set(node_id, outage);
    if (outage.faults > 0) continue;
    open.delete(node_id);
    outages.push({ node: ids.indexOf(node_id), from: outage.from, until: at, symptom: outage.symptom });
  }
  return outages.filter(({ from, until }) => until > from).sort((a, b) => a.from - b.from);
}
