import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { hours } from "../../cli/report/html/breakdown.ts";
import { page as reportPage } from "../../cli/report/html/page.ts";
import { summarize } from "../../cli/report/summary.ts";
import { totalsBy } from "../../cli/report/totals.ts";
import { policySchema } from "../../shared/policy/schema.ts";
import { DAY } from "../../shared/runtime/duration.ts";
import { observe, stuckJobs } from "../builders/observed.ts";
import { layoutFaults } from "../harness/layout.ts";
import { suiteFiles } from "../harness/product.ts";
import { describeTier } from "../harness/tiers.ts";
import { tool } from "../harness/tools.ts";

describeTier("browser", "the page of report --html, in Chromium", () => {
  const write = suiteFiles();
  const observed = (edit?) => observe(stuckJobs(42, 600), 30_000, {}, edit);
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: await tool("chromium") });
  });
  afterAll(() => browser?.close());

  async function open(summary, width = 1280) {
    const page = await browser.newPage({ viewport: { width, height: 720 }, offline: true });
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.goto(pathToFileURL(write("report.html", reportPage(summary, 0).source)).href);
    expect(requests).toHaveLength(1);
    expect(await page.locator("html").evaluate((root) => root.scrollWidth)).toBe(width);
    return page;
  }

  test("every chart is drawn to the total, and every harmed job is named", async () => {
    const summary = await observed();
    const page = await open(summary);
    expect(await page.locator("h3").allTextContents()).toEqual(["By team", "By namespace", "By cause", "By node"]);
    const drawn = await page.locator(".plot").evaluateAll((plots) =>
      plots.map((plot) => {
        const heights = [...plot.querySelectorAll("i")].map((part) => part.getBoundingClientRect().height);
        const perPixel =
          Number(plot.querySelector(".scale span").textContent) / plot.querySelector(".column").clientHeight;
        return perPixel * heights.reduce((sum, height) => sum + height);
      }),
    );
    expect(drawn.map((hours) => hours / summary.totals.gpuHours)).toEqual(Array(4).fill(expect.closeTo(1, 1)));
    const harmed = summary.incidentRows.filter((row) => row.wouldHaveHarmed).map(({ job }) => `job/${job.name}`);
    expect(await page.locator(".harmed p:first-child b").allTextContents()).toEqual(harmed.reverse());

    const { causes } = policySchema.parse(parse(await page.locator("pre").innerText()));
    const lengthened = summary.suggestions.filter(({ grace }) => grace).map(({ cause, grace }) => [cause, { grace }]);
    expect(lengthened.length).toBeGreaterThan(1);
    expect(causes).toEqual(Object.fromEntries(lengthened));
  });

  test.for([3, 14])("no label is overprinted or cut in a report of %i days", async (days) => {
    const summary = await observed();
    expect(await layoutFaults(await open({ ...summary, from: summary.to - days * DAY }))).toEqual([]);
  });

  test("a phone's first screen crosses the costliest team with its causes, and links to the harmed jobs", async () => {
    const summary = await observed();
    const page = await open(summary, 390);
    const [team] = summary.byLabel.get("team");
    const causes = totalsBy(
      summary.incidentRows.filter(({ labels }) => labels.team === team.name),
      ({ cause }) => cause,
    );
    const first = page.locator(".cross li").first();
    expect(await first.innerText()).toMatch(
      new RegExp(`^${team.name} .*\\s${causes[0].name} ${hours(causes[0].gpuHours)} `, "s"),
    );
    const { y, height } = await first.boundingBox();
    expect(y + height).toBeLessThan(720);
    await page.locator(".tiles .bad a").click();
    expect(await page.locator(":target .harmed li").count()).toBe(summary.totals.wouldHaveHarmed);
  });

  test("users' text stays text, and fits a phone", async () => {
    const markup = `'"></style></title></pre><img src=x onerror=alert(1)><script>alert(1)</script>${"w".repeat(63)}`;
    const quoted = JSON.stringify(markup).slice(1, -1);
    const crash = `"crash":{"kind":"program","error":"${quoted}","pod":"p","podUid":"u","container":"c","source":"log"},`;
    const summary = await observed((json) =>
      json
        .replace('"history":', (key) => crash + key)
        .replace(/"(?=train-|ml-|gpu-|team"|vision"|InvalidImage")|(?<=\\"hub)/g, (quote) => quote + quoted),
    );
    const page = await open({ ...summary, namespace: markup }, 360);
    expect(await page.locator("img, script, [onerror]").count()).toBe(0);
    expect(await page.title()).toContain(markup);
    for (const selector of ["h1", "h3", ".harmed b", ".harmed .label", ".breakdown tbody", ".cross", ".errors code"])
      expect(await page.locator(selector).first().textContent()).toContain(markup);
    expect(await page.locator("i.c1").last().getAttribute("title")).toContain(markup);
  });

  test("an empty report says so, and claims nothing", async () => {
    const page = await open(summarize([], { from: 0, to: 3_600_000, namespace: "team" }, {}), 360);
    expect(await page.locator("main").innerText()).toBe("No job was reported stuck in this time.");
  });
});
