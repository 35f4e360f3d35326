import { absolute, type Figure, relative, show } from "../figure.ts";
import { playAlone, playWithUnstick, type Scenario } from "./play.ts";
import { type Score, score } from "./score.ts";

const ALONE = "Kubernetes alone";

/** A count of some among all, against the greatest share that is allowed. */
const share = (what: string, some: number, of: string, all: number, oneIn: number): Figure => ({
  what,
  measured: `${some}`,
  reference: `${of}: ${all}`,
  target: `≤ 1 in ${oneIn}`,
  met: some * oneIn <= all,
});

function targets(alone: Score, enforcing: Score, quarantine: Score): Figure[] {
  const both = (what: string, figure: (label: string, arm: Score) => Figure) => [
    figure(what, enforcing),
    figure("the same with quarantine", quarantine),
  ];
  return [
    ...both("sound jobs lost", (what, arm) =>
      relative(what, arm.lostJobs, "", [ALONE, alone.lostJobs], { atMost: 0.1 }),
    ),
    ...both("jobs that complete under Kubernetes alone, and that unstick fails", (what, arm) =>
      absolute(what, arm.wronglyFailed, "", { atMost: 0 }),
    ),
    relative("GPU-hours lost, with quarantine", quarantine.gpuHours, "", [ALONE, alone.gpuHours], { atMost: 0.25 }),
    share("sound nodes tainted", quarantine.soundNodesTainted, "bad nodes", alone.badNodes, 100),
    ...both("bad nodes that harm two jobs or more, and are never named", (what, { harmful }) =>
      share(what, harmful.unnamed, "all that harm two", harmful.all, 20),
    ),
  ];
}

/** Where the losses come from. Each row has the two arms with unstick, beside Kubernetes alone. */
function details(alone: Score, enforcing: Score, quarantine: Score): Figure[] {
  const row = (what: string, of: (arm: Score) => number): Figure => ({
    what,
    measured: `${show(of(enforcing))}, with quarantine ${show(of(quarantine))}`,
    reference: `${ALONE}: ${show(of(alone))}`,
  });
  const causes = <Cause>(of: (arm: Score) => Map<Cause, unknown>) =>
    [...new Set([alone, enforcing, quarantine].flatMap((arm) => [...of(arm).keys()]))].sort();
  return [
    row("sound jobs lost that allow a retry", (arm) => arm.lostWithRetries),
    ...causes((arm) => arm.lostJobsBy).map((cause) =>
      row(`sound jobs lost: ${cause}`, (arm) => arm.lostJobsBy.get(cause)?.length ?? 0),
    ),
    row("jobs failed for a fault that outlasts the time to give up", (arm) => arm.givenUp),
    row("GPU-hours lost", (arm) => arm.gpuHours),
    ...causes((arm) => arm.gpuHoursBy).map((cause) =>
      row(`GPU-hours lost: ${cause}`, (arm) => arm.gpuHoursBy.get(cause) ?? 0),
    ),
    row("sound nodes named", (arm) => arm.soundNodesNamed),
    row("bad nodes that end two sound jobs or more", (arm) => arm.fatal.all),
    row("of those, never named", (arm) => arm.fatal.unnamed),
  ];
}

async function compare(title: string, scenario: Scenario): Promise<Figure[]> {
  const baseline = playAlone(scenario);
  const alone = score(baseline, baseline);
  const enforcing = score(await playWithUnstick(scenario, { quarantineNodes: false }), baseline);
  const quarantine = score(await playWithUnstick(scenario, { quarantineNodes: true }), baseline);
  const measured = `${show(alone.jobs)} jobs, ${show(alone.soundJobs)} of them sound, and ${alone.badNodes} bad nodes`;
  return [
    { what: `**${title}, for ${show(scenario.days)} days**`, measured },
    ...targets(alone, enforcing, quarantine),
    ...details(alone, enforcing, quarantine),
  ];
}

/** At the trace's own pace a run has too few bad nodes to judge blame by, so a second and shorter one has many. */
export async function fleet({ seed = 1, days = 9 }: Partial<Scenario>): Promise<Figure[]> {
  return [
    ...(await compare("An ordinary cluster", { seed, days, pace: 1 })),
    ...(await compare("Nodes break 40 times as often", { seed, days: Math.min(days / 3, 5), pace: 40 })),
  ];
}
