import type { Page } from "playwright-core";

/** A4, less its margins. */
const PRINTED = 718;
const WIDTHS = [320, 390, PRINTED, 1000, 1280];

/** Each text that overprints another, or that its box cuts short. Text that is wholly hidden is neither. */
function unreadableTexts(page: Page): Promise<string[]> {
  return page.locator("body").evaluate((body) => {
    const document = body.ownerDocument;
    const shared = (a, b) => ({
      width: Math.min(a.right, b.right) - Math.max(a.left, b.left),
      height: Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top),
    });
    const faults = [];
    const shown = [];
    const walker = document.createTreeWalker(body, document.defaultView.NodeFilter.SHOW_TEXT);
    for (let node = walker.nextNode(); node; node = walker.nextNode()) {
      const text = node.textContent.trim();
      if (!text || !node.parentElement.checkVisibility()) continue;
      const clips = [];
      for (let box = node.parentElement; box; box = box.parentElement) {
        const { overflowX } = document.defaultView.getComputedStyle(box);
        if (overflowX === "hidden" || box === body) clips.push(box.getBoundingClientRect());
        // A box that scrolls shows the rest on demand.
        if (overflowX === "auto") break;
      }
      const range = document.createRange();
      range.selectNodeContents(node);
      for (const rect of range.getClientRects()) {
        const visible = clips.map((clip) => shared(rect, clip));
        if (visible.some(({ width, height }) => width < 1 || height < 2)) continue;
        if (visible.some(({ width }) => width < rect.width - 1)) faults.push(`"${text}" is cut`);
        shown.push({ text, rect });
      }
    }
    shown.sort((a, b) => a.rect.top - b.rect.top);
    for (const [index, one] of shown.entries()) {
      for (let next = index + 1; shown[next]?.rect.top < one.rect.bottom; next++) {
        const { width, height } = shared(one.rect, shown[next].rect);
        if (width > 1 && height > 3) faults.push(`"${one.text}" overprints "${shown[next].text}"`);
      }
    }
    return faults;
  });
}

/** What cannot be read at one width or another, on screen or in print. */
export async function layoutFaults(page: Page): Promise<string[]> {
  const faults = [];
  for (const width of WIDTHS) {
    await page.setViewportSize({ width, height: 720 });
    await page.emulateMedia({ media: width === PRINTED ? "print" : "screen" });
    faults.push(...(await unreadableTexts(page)).map((fault) => `at ${width} px, ${fault}`));
  }
  return faults;
}
