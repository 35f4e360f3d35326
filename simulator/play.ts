import * as z from "zod";
import { firstIssue, type JobRef } from "../events/envelope.ts";
import { InputError } from "../shared/files/input-error.ts";
import type { Notification } from "./recordings/records.ts";
import { Simulation, type SimulationOptions } from "./simulation.ts";

type Batches = AsyncIterable<Notification[]> | Iterable<Notification[]>;

/**
 * Plays notifications in order, and stops at the last. Each set of options gets a simulation of its own, and the first
 * one's is returned.
 */
export async function play(batches: Batches, ...runs: SimulationOptions[]): Promise<Simulation | undefined> {
  /** The namespaces seen in each file whose watch has not ended. */
  const open = new Map<string, Set<unknown>>();
  const isWatched = ({ namespace }: JobRef) => [...open.values()].some((namespaces) => namespaces.has(namespace));
  let simulations: Simulation[] = [];

  for await (const batch of batches) {
    for (const notification of batch) {
      const { time, object, source, edge } = notification;
      if (edge === "start") open.delete(source);
      // A recording lists all that exists, so whatever an earlier one left behind is out of date.
      if (simulations.length === 0 || (edge === "start" && open.size === 0)) {
        simulations = runs.map((options) => new Simulation(options, time, isWatched));
      }
      for (const simulation of simulations) {
        if (!simulation.skipTo(time)) await simulation.runUntil(time);
        apply(simulation, notification);
      }
      if (edge === "end") open.delete(source);
      else open.set(source, (open.get(source) ?? new Set()).add(object?.metadata.namespace));
    }
  }
  return simulations[0];
}

function apply(simulation: Simulation, { object, deleted, signal, crash, source, line }: Notification): void {
  if (crash) simulation.cluster.crashes.set(crash.run, crash);
  if (signal) simulation.applySignal(signal);
  try {
    if (object) simulation.apply(object, deleted);
  } catch (error) {
    if (!(error instanceof z.ZodError)) throw error;
    const problem = `this ${object?.kind} is malformed: ${firstIssue(error)}`;
    throw new InputError(problem, "Fix or remove the line.").in(source, line);
  }
}
