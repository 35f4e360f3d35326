// What a row expects. The cases' README explains the words, and a window is that of the first action, in seconds.

const within = (expect) => (notBefore, by, more) => ({ expect, notBefore, by, ...more });

export const fail = within("fail");
export const replace = within("replace");
export const act = within("act");
export const spare = { expect: "spare" };
export const leave = { expect: "leave" };
export const report = { expect: "leave", publishes: "stuck" };
export const quiet = { expect: "leave", quiet: true };
export const reportBy = (publishesBy, expect = "leave") => ({ expect, publishes: "stuck", publishesBy });
export const reportOf = (cause, by) => ({ ...reportBy(by), cause, lasts: true });

/** How long after a job stops moving its report is due. */
export const DUE = 35 * 60;
export const DAY = 86_400;

/** `tell` writes the story into a Scenario, which is replayed for so many `seconds`. */
export const row = (name, want, tell, seconds = 2700) => ({ name, want, tell, seconds });

/** The job may be requeued, and must not be failed. */
export const keep = { expect: "keep" };
