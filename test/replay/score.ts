import { replay } from "../../simulator/testing/index.ts";
import { digestOf } from "../builders/stream.ts";
import expected from "./cases/expected.json" with { type: "json" };
import { caseInput, caseLines } from "./rerecord.ts";
import { rows } from "./scenarios/index.ts";

/** The files and the tables' rows, each as its name and what is expected of it. */
export const cases = [...Object.entries(expected), ...rows.map(({ name, want }) => [name, want])];

export async function playCase(name) {
  const { events } = await replay(caseInput(name));
  return digestOf(events, Date.parse(caseLines(name)[0].time));
}

export const isDoomed = (want) => ["fail", "replace", "act"].includes(want.expect);

const ALLOWED = {
  fail: ["failed", "requeued"],
  replace: ["replaced"],
  act: ["failed", "requeued", "replaced"],
  spare: ["replaced"],
  leave: [],
  keep: ["requeued", "replaced"],
  any: ["failed", "requeued", "replaced"],
};

export const isHarmed = (want, { actions }) => actions.some(({ what }) => !ALLOWED[want.expect].includes(what));

/** The first action on each job, if it is of the right kind, on the right object and in time. */
export function catches(want, { actions }) {
  const firsts = actions.filter(
    (action, index) => actions.findIndex(({ job }) => job.uid === action.job.uid) === index,
  );
  return firsts.filter(
    ({ what, at, job, pods }) =>
      ALLOWED[want.expect].includes(what) &&
      at >= want.notBefore &&
      at <= want.by &&
      job.kind === (want.kind ?? job.kind) &&
      (!want.pod || pods[0].name.startsWith(want.pod)),
  );
}

/** An action that is in time counts too, since it is published. */
export const isSilent = ({ publishes, publishesBy = Infinity, cause }, { events, actions }) =>
  publishes !== undefined &&
  ![...events.filter(({ what }) => what === publishes), ...actions].some(
    (event) => event.at <= publishesBy && event.cause === (cause ?? event.cause),
  );

export const isFalseAlarm = ({ quiet = false }, { events }) => quiet && events.some(({ what }) => what === "stuck");
