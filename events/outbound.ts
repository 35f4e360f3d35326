import { type NodeEvent, nodeEventSchema } from "./node.ts";
import type { PublishedEvent } from "./published.ts";

/** All that unstick publishes. The two are separate types because node events go only to subscribers who ask for them. */
export type OutboundEvent = PublishedEvent | NodeEvent;

export const NODE_EVENT_TYPES = nodeEventSchema.options.map((option) => option.shape.type.value);

export const isNodeEventType = (type: string) => NODE_EVENT_TYPES.some((known) => known === type);

export const isNodeEvent = (event: OutboundEvent): event is NodeEvent => isNodeEventType(event.type);
