import { expect, test } from "vitest";
import { wants } from "../../functions/notify/match.ts";
import { openRoutes } from "../../functions/notify/open-routes.ts";
import { parseRoutes } from "../../functions/notify/routes.ts";
import { silentLog } from "../../shared/runtime/log.ts";
import { published } from "../builders/published.ts";

const webhook = { url: "http://127.0.0.1/hook", signingKey: { env: "KEY" } };
const slack = { url: { env: "URL" } };
const parse = (...routes) =>
  parseRoutes({ version: 1, routes: routes.map((route) => ({ name: "a", ...route })) }, "routes.yaml");
const sends = (route, event) => wants(parse(route).routes[0], event);

test.each([
  ["no target", [{}], "either webhook or slack"],
  ["two targets", [{ webhook, slack }], "either webhook or slack"],
  ["a repeated name", [{ slack }, { webhook }], "two routes are named a"],
  ["a misspelt field", [{ slack, match: { namespace: ["a"] } }], '"namespace"'],
  ["an empty list", [{ slack, match: { causes: [] } }], "leave it out"],
  ["an unknown type", [{ slack, match: { types: ["failed"] } }], "dev.unstick.job.failed.v1"],
  ["a duration with no unit", [{ slack: { ...slack, window: "60" } }], "with a unit"],
  ["too long a window", [{ slack: { ...slack, window: "1h" } }], "to 5m"],
  ["an inline Slack URL", [{ slack: { url: "https://example.com/SECRET" } }], "reference to a secret"],
  ["a key in place of its name", [{ webhook: { ...webhook, signingKey: { env: "whsec_SECRET" } } }], "signingKey"],
  ["a password in a URL", [{ webhook: { ...webhook, url: "https://a:SECRET@example.com" } }], "no user name"],
])("%s is refused in one line that quotes no secret", (_, routes, text) => {
  expect(() => parse(...routes)).toThrow(text);
  expect(() => parse(...routes)).toThrow(/^The routes in routes.yaml(?!.*SECRET).*$/);
});

test("a document of another version is refused", () => {
  expect(() => parseRoutes({ version: 2, routes: [] }, "routes.yaml")).toThrow("version");
});

test.each([
  [{ slack }, {}, "needs the environment variable URL"],
  [{ slack }, { URL: "SECRET" }, "url of route a is malformed"],
  [{ webhook }, { KEY: "SECRET" }, "signingKey of route a is malformed"],
  [{ slack: { url: { secretsManager: "x" } } }, {}, "only Lambda reads"],
])("a bad secret stops the start: %#", async (route, env, text) => {
  const error = await openRoutes(parse(route), { log: silentLog, env }).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: "UserError", message: expect.stringContaining(text) });
  expect(error.message).not.toContain("SECRET");
});

test.each([
  [{}, true],
  [{ namespaces: ["other", "vision"] }, true],
  [{ namespaces: ["vis"] }, false],
  [{ namespaces: ["vis*"] }, true],
  [{ labels: { team: "a" } }, true],
  [{ labels: { team: "a", tier: "prod" } }, false],
  [{ types: ["dev.unstick.job.failed.v1"] }, false],
  [{ causes: ["ImageNotFound"], types: ["dev.unstick.job.stuck.v1"] }, true],
  [{ causes: ["CrashLoop"], namespaces: ["vision"] }, false],
])("match %j gives %s", (match, expected) => {
  expect(sends({ webhook, match }, published("job.stuck", { labels: { team: "a" } }))).toBe(expected);
});

const wait = { class: "waiting", cause: "QuotaExceeded" };

test.each([
  ["an owner's failure", published("job.failed", { failedBy: "owner" }), "ownerFailures", "queueWaits"],
  ["a queue wait", published("job.stuck", wait), "queueWaits", "ownerFailures"],
  ["the end of a queue wait", published("job.recovered", wait), "queueWaits", "ownerFailures"],
])("%s goes to a webhook, and to Slack only on request", (_, event, asked, other) => {
  expect(sends({ webhook }, event)).toBe(true);
  expect(sends({ slack }, event)).toBe(false);
  expect(sends({ slack: { ...slack, include: [other] } }, event)).toBe(false);
  expect(sends({ slack: { ...slack, include: [asked] } }, event)).toBe(true);
});

test("Slack hears of a wait that the route names, that ends in an action, or that is not for a queue", () => {
  expect(sends({ slack, match: { causes: ["QuotaExceeded"] } }, published("job.stuck", wait))).toBe(true);
  expect(sends({ slack }, published("job.failed", wait))).toBe(true);
  expect(sends({ slack }, published("job.stuck", { ...wait, wouldHave: "fail" }))).toBe(true);
  expect(sends({ slack }, published("job.stuck", { ...wait, cause: "StuckTerminating" }))).toBe(true);
});

test("Slack hears of a CronJob's first two runs with one cause, and a webhook of all", () => {
  const runs = [undefined, 1, 2, 3].map((repeats) => published("job.failed", { repeats }));
  expect(runs.map((run) => sends({ slack }, run))).toEqual([true, true, false, false]);
  expect(runs.map((run) => sends({ webhook }, run))).toEqual([true, true, true, true]);
});
