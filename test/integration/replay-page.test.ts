import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { layoutFaults } from "../harness/layout.ts";
import { suiteFiles } from "../harness/product.ts";
import { describeTier } from "../harness/tiers.ts";
import { tool } from "../harness/tools.ts";
import { runUnstick } from "../harness/unstick.ts";
import { caseLines } from "../replay/rerecord.ts";

describeTier("browser", "the page of replay --html, in Chromium", () => {
  const write = suiteFiles();
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: await tool("chromium") });
  });
  afterAll(() => browser?.close());

  const open = (name, edit = (text) => text) => openReplay(name, ["-"], edit(JSON.stringify(caseLines(name))));

  async function openReplay(name, args, input = undefined) {
    const path = write(`${name}.html`, "");
    const { code } = await runUnstick(["replay", ...args, "--html", path], { input });
    expect(code).toBe(0);
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, offline: true });
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.goto(pathToFileURL(path).href);
    return { page, requests };
  }

  test("a job of 100 pods fits one screen, with a lane for each and the culprit's on top", async () => {
    const { page, requests } = await open("one-stuck-among-100-workers");
    const boxes = await page
      .locator(".lane")
      .evaluateAll((lanes) => lanes.map((lane) => lane.getBoundingClientRect().toJSON()));
    expect(boxes).toHaveLength(100);
    expect(boxes.every((box, index) => box.height >= 2 && box.top >= (boxes[index - 1]?.bottom ?? 0))).toBe(true);
    expect(await page.locator(".name").allTextContents()).toEqual(["unstick", "train-worker-57", "99 other pods"]);
    expect(await page.locator("html").evaluate((root) => [root.scrollWidth, root.scrollHeight])).toEqual([1280, 720]);
    expect(requests).toHaveLength(1);
  });

  test("the symptom, the grace and the action line up in time", async () => {
    const { page } = await open("configmap-volume-missing");
    const [symptom, grace, action, suspension] = await Promise.all(
      [".lane .blocked", ".ours .grace", ".ours .requeued", ".ours .suspended"].map((selector) =>
        page.locator(selector).first().boundingBox(),
      ),
    );
    expect(Math.abs(suspension.x - grace.x - grace.width)).toBeLessThan(1);
    expect(await page.locator(".lane .blocked").first().textContent()).toBe("ConfigMapMissing");
    expect(await page.locator(".ours .grace").textContent()).toBe("ConfigMapMissing: 3m of grace");
    expect(Math.abs(grace.x - symptom.x)).toBeLessThan(20);
    for (const bar of [symptom, grace])
      expect(Math.abs(bar.x + bar.width - action.x - action.width / 2)).toBeLessThan(1);
  });

  test("each rank of a hung job shows when its work stopped, until the job is failed", async () => {
    const causes = { Hang: { reportAfter: "1m", action: "fail", grace: "2m" } };
    const policy = write("hangs.json", { hangs: {}, causes });
    const { page } = await openReplay("hangs", ["test/replay/pytorch-deadlock.jsonl.gz", "--policy", policy]);
    const job = page.locator("section", { hasText: "/deadlocked" });
    const [, stoppedAt] = /no log output since \S+T([\d:]+)Z/.exec(await job.locator("table").textContent());
    const action = await job.locator(".ours .failed").boundingBox();
    const bars = await job.locator(".lane .idle").all();
    expect(bars).toHaveLength(2);
    for (const bar of bars) {
      expect(await bar.getAttribute("title")).toContain(`No work and no output, from ${stoppedAt}`);
      const { x, width } = await bar.boundingBox();
      expect(Math.abs(x + width - action.x - action.width / 2)).toBeLessThan(1);
    }
  });

  test.for([
    ["examples", ["events/examples"]],
    ["tainted", ["test/replay/cases/nodes/gpu-runtime-black-hole.jsonl.gz", "--quarantine-nodes"]],
    ["long-names", ["test/replay/cases/jobset-restart-blocked-by-failed-pod.jsonl.gz"]],
  ])("no label is overprinted or cut, on a phone, a desktop or paper: %s", async ([name, args]) => {
    const { page } = await openReplay(name, args);
    expect(await layoutFaults(page)).toEqual([]);
  });

  test("that check notices labels that overprint, and a name that is cut", async () => {
    const { page } = await open("secret-missing");
    await page.addStyleTag({
      content: ".tick { left: 0 !important } .who { width: 20px; height: 16px; overflow: hidden; white-space: nowrap }",
    });
    expect((await layoutFaults(page)).join()).toMatch(/^(?=.*overprints)(?=.*is cut)/);
  });

  test("a phone shows times and the culprit's node, and printing keeps the bars", async () => {
    const { page } = await open("one-stuck-among-100-workers");
    await page.setViewportSize({ width: 390, height: 720 });
    const topsOf = (ticks) => ticks.map((tick) => tick.firstChild.offsetTop);
    const tops = await page.locator(".tick:visible").evaluateAll(topsOf);
    expect(tops.filter((top) => top === 0).length).toBeGreaterThan(1);
    expect(await page.locator(".who:has(.blamed)").innerText()).toMatch(/^train-worker-57 on \S+$/);
    const styleOf = (bar) => bar.ownerDocument.defaultView.getComputedStyle(bar).printColorAdjust;
    expect(await page.locator(".lane .blocked").first().evaluate(styleOf)).toBe("exact");
  });

  test("a job that was failed too soon is counted, linked and marked", async () => {
    const policy = write("hasty.json", { causes: { SecretMissing: { action: "fail", grace: "20s" } }, notice: "5s" });
    const { page } = await openReplay("hasty", ["events/examples/secret-arrives-late.jsonl.gz", "--policy", policy]);
    expect(await page.locator(".highlights b").textContent()).toBe("unstick failed 1 job too soon.");
    await page.locator(".highlights a").click();
    expect(await page.locator("section:target :is(.badge, .mark.too-soon)").count()).toBe(2);
  });

  test("a bad node's cost heads the page, and its pods are drawn as failed, not as stuck", async () => {
    const recording = "test/replay/cases/nodes/gpu-runtime-black-hole.jsonl.gz";
    const { page } = await openReplay("node", [recording, "--quarantine-nodes"]);
    expect(await page.locator(".highlights b").textContent()).toBe(
      "Node node-b is blamed for 11 jobs, of which 10 failed.",
    );
    const job = page.locator("section").last();
    expect(await page.locator("section").first().textContent()).toContain("A recording cannot obey a taint");
    const ends = await job.locator(".lane > :last-child").evaluateAll((bars) => bars.map((bar) => bar.className));
    expect(new Set(ends)).toEqual(new Set(["bar exited"]));
  });

  test("a job's text stays text", async () => {
    const markup = `'"><img src=x onerror=alert(1)></span><script>alert(1)</script>`;
    const quoted = JSON.stringify(markup).slice(1, -1);
    const { page } = await open("secret-missing", (text) =>
      text.replaceAll('"name":"train', `"name":"${quoted}`).replaceAll('\\"hub\\"', `\\"${quoted}\\"`),
    );
    expect(await page.locator("img, script, [onerror]").count()).toBe(0);
    for (const selector of ["h2", ".blamed", "table"])
      expect(await page.locator(selector).textContent()).toContain(markup);
    expect(await page.locator(".lane .blocked").first().getAttribute("title")).toContain(markup);
  });
});
