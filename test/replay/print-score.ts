import { cases, catches, isDoomed, isHarmed, isSilent, playCase } from "./score.ts";

const results = [];
for (const [name, want] of cases) results.push({ want, result: await playCase(name) });

const doomed = results.filter(({ want }) => isDoomed(want));
const caught = doomed.filter(({ want, result }) => catches(want, result).length === (want.jobs ?? 1));
// A case whose label allows any action cannot be harmed.
const spared = results.filter(({ want }) => !isDoomed(want) && want.expect !== "any");
const times = caught.map(({ result }) => result.actions[0].at).sort((a, b) => a - b);
const middle = (times.length - 1) / 2;

console.log(`doomed jobs caught in time: ${caught.length} of ${doomed.length}`);
console.log(
  `other jobs harmed: ${spared.filter(({ want, result }) => isHarmed(want, result)).length} of ${spared.length}`,
);
const due = results.filter(({ want }) => want.publishes === "stuck");
console.log(`reports in time: ${due.filter(({ want, result }) => !isSilent(want, result)).length} of ${due.length}`);
console.log(`median time to verdict: ${(times[Math.floor(middle)] + times[Math.ceil(middle)]) / 2} s`);
