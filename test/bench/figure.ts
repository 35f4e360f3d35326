/** A measurement, beside its reference and its target. */
export interface Figure {
  what: string;
  measured: string;
  reference?: string;
  target?: string;
  met?: boolean;
}

export const show = (value: number, unit = "") =>
  `${(value >= 100 ? Math.round(value) : Number(value.toPrecision(3))).toLocaleString("en")} ${unit}`.trim();

export const quantile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];

type Bound = { atMost: number } | { atLeast: number };

const judge = (value: number, bound: Bound, unit: string) =>
  "atMost" in bound
    ? { target: `≤ ${show(bound.atMost, unit)}`, met: value <= bound.atMost }
    : { target: `≥ ${show(bound.atLeast, unit)}`, met: value >= bound.atLeast };

export const absolute = (what: string, value: number, unit: string, bound?: Bound): Figure => ({
  what,
  measured: show(value, unit),
  ...(bound && judge(value, bound, unit)),
});

/** The bound is on the ratio. */
export const relative = (what: string, value: number, unit: string, [name, of]: [string, number], bound?: Bound) => ({
  what,
  measured: `${show(value, unit)} (${show(value / of, "×")})`,
  reference: `${name}: ${show(of, unit)}`,
  ...(bound && judge(value / of, bound, "×")),
});

/** The median of each measurement. They take turns, so that a busy spell of the machine falls on all alike. */
export async function medians(rounds: number, ...measurements: (() => Promise<number>)[]) {
  const samples = measurements.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, measure] of measurements.entries()) samples[index]?.push(await measure());
  }
  return samples.map((values) => quantile(values, 0.5));
}
