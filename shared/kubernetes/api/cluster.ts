import { messageOf } from "../../runtime/errors.ts";
import type { Resource, Target, Write } from "../objects/resource.ts";

export interface Query {
  /** Absent for all namespaces. */
  namespace?: string;
  /** Requirements of the form `key=value`, `key!=value` or `key>number`. */
  labels?: string[];
  fields?: Record<string, string>;
  /** Stop after this many. */
  limit?: number;
  metadataOnly?: boolean;
  /** May be a moment old, and so can come from the API server's memory. */
  cached?: boolean;
}

/** The Kubernetes API as the function sees it: a real one, or replay's in memory. Reads are fresh by default. */
export interface Cluster {
  /** Undefined if the object, or its whole kind, does not exist. */
  get(target: Target): Promise<unknown>;
  /** Empty if the kind does not exist. `parse` runs page by page, so that whole objects are not all kept at once. */
  list<T>(resource: Resource, query: Query, parse: (object: unknown) => T): Promise<T[]>;
  /** Resolves to the object as written. Rejects with an ApiError. */
  write(write: Write): Promise<unknown>;
  /** The last `lines` of a log, or fewer if they are long. With `timestamps`, each begins with its time. */
  logTail(pod: Target, container: string, lines: number, previous: boolean, timestamps?: boolean): Promise<string>;
}

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.name = "ApiError";
    this.status = status;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError =>
  error instanceof ApiError && statuses.includes(error.status);

/** An error as log fields. `status` is the API server's answer, if that caused the error. */
export function errorFields(error: unknown): { reason: string; status: number | undefined } {
  const cause = error instanceof Error && error.cause instanceof ApiError ? error.cause : error;
  return { reason: messageOf(error), status: cause instanceof ApiError ? cause.status : undefined };
}

/** What was read is out of date: the object has changed, appeared or gone. */
export const isStale = (error: unknown) => hasStatus(error, 409, 404);

export const isNamespaceGoing = (error: unknown) =>
  hasStatus(error, 403, 404) && /being terminated|^namespaces ".*" not found/.test(error.message);

/** Undefined if the object does not exist. */
export async function readObject<T>(cluster: Cluster, target: Target, parse: (object: unknown) => T) {
  const object = await cluster.get(target);
  return object ? parse(object) : undefined;
}
