import type { NodeEvent } from "../../events/node.ts";
import { slackBlocks } from "./slack-blocks.ts";

const OUTCOMES = {
  recovered: "A pod has worked there since.",
  expired: "The suspicion has expired. If the node is still broken, it will be reported again.",
  released: "Somebody released it.",
  deleted: "The node was deleted.",
};

/** One message for each event: node events are rare, and each is about a different node. */
export function slackNodeMessage(event: NodeEvent): object {
  const { node, cause, cluster, message, hint, evidence, jobs } = event.data;
  const footer = [`cluster ${cluster}`, "unstick nodes"];
  if (event.type === "dev.unstick.node.cleared.v1") {
    const paragraphs = [OUTCOMES[event.data.outcome], `It was suspect of ${cause}: ${message}`];
    return slackBlocks({ title: `Node ${node.name} is no longer suspect`, items: [], paragraphs, footer });
  }
  const { quarantine, until } = event.data;
  const taint = {
    tainted: `It is tainted until ${until}. To end that sooner: unstick nodes release ${node.name}`,
    wouldTaint: "Enforce mode with --quarantine-nodes would taint it.",
    held: `It is not tainted yet${quarantine.why ? `: ${quarantine.why}` : ""}.`,
    off: `It is not tainted${quarantine.why ? `: ${quarantine.why}` : ""}.`,
  }[quarantine.state];
  return slackBlocks({
    title: `${cause} on node ${node.name}: ${quarantine.state === "tainted" ? "tainted" : "suspect"}`,
    items: jobs.map(({ job, detail }) => `${job.kind} ${job.namespace}/${job.name}: ${detail}`),
    paragraphs: [[message, ...evidence].join("; "), taint, hint],
    footer,
  });
}
