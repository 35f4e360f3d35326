import type { OutboundEvent } from "../../events/outbound.ts";
import { MINUTE, SECOND } from "../../shared/runtime/duration.ts";
import { UserError } from "../../shared/runtime/errors.ts";
import type { Log } from "../../shared/runtime/log.ts";
import { wants } from "./match.ts";
import { type Limits, type OnSettled, Outbox } from "./outbox.ts";
import type { Routes, SecretRef } from "./routes.ts";
import { openTarget } from "./target.ts";

// Draining fits well inside a pod's default 30 s of termination grace.
const LIMITS: Limits = { capacity: 5000, retryForMs: 10 * MINUTE, drainMs: 10 * SECOND };

export interface RouteOptions extends Partial<Limits> {
  log: Log;
  env?: NodeJS.ProcessEnv;
  onSettled?: OnSettled;
}

export interface OpenRoutes {
  /** By the route's name. */
  outboxes: Map<string, Outbox>;
  routesOf(event: OutboundEvent): string[];
  /** Sends pending events without waiting for Slack's grouping windows, for ten seconds at most. */
  close(): Promise<void>;
}

/**
 * The routes of `unstick run`. Each route sends independently, so a dead endpoint slows neither the checks nor another route.
 *
 * @throws UserError if a secret is missing or malformed.
 */
export async function openRoutes({ routes }: Routes, options: RouteOptions): Promise<OpenRoutes> {
  const { log, env = process.env, onSettled = () => {}, ...limits } = options;
  const outboxes = new Map<string, Outbox>();
  for (const route of routes) {
    const target = await openTarget(route, async (ref) => readEnvironment(ref, route.name, env));
    outboxes.set(route.name, new Outbox(route, target, log, { ...LIMITS, ...limits }, onSettled));
  }
  return {
    outboxes,
    routesOf: (event) => routes.filter((route) => wants(route, event)).map(({ name }) => name),
    async close() {
      await Promise.all([...outboxes.values()].map((outbox) => outbox.close()));
    },
  };
}

function readEnvironment(ref: SecretRef, route: string, env: NodeJS.ProcessEnv): string {
  if (!("env" in ref)) {
    throw new UserError(`Route ${route} refers to Secrets Manager, which only Lambda reads`, "Use {env: NAME} here.");
  }
  const value = env[ref.env];
  if (!value) throw new UserError(`Route ${route} needs the environment variable ${ref.env}`, "Set it.");
  return value;
}
