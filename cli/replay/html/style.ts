import { html } from "./markup.ts";

// Running is blue and not green, so that it can be told from a crash without seeing red.
export const STYLE = html`<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2430; --faint: #5b6676; --rule: #dde2e9; --waiting: #d3d9e1;
  --running: #a9c9ee; --done: #a5d6b7; --blocked: #f5b84f; --crashed: #f08a80; --grace: #e6def8;
  --stuck: #9a6200; --replaced: #0a6cbf; --failed: #c62f24; --recovered: #1a7f43; --ended: #5b6676; print-color-adjust: exact }
@media (prefers-color-scheme: dark) { :root { --page: #14181f; --ink: #e6eaf0; --faint: #9aa5b4; --rule: #2c3440;
  --waiting: #3b4453; --running: #2b5585; --done: #28603f; --blocked: #8f6210; --crashed: #a03a32; --grace: #433766;
  --stuck: #f0b64d; --replaced: #6db5f7; --failed: #ff8378; --recovered: #62cf8f; --ended: #9aa5b4 } }
body { margin: 0 auto; padding: 20px clamp(14px, 3vw, 28px); max-width: 1100px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 20px }
h2 { margin: 0 0 6px; font-size: 16px }
h2 span, header p, .hint, .scale, time { color: var(--faint); font-weight: 400 }
p { margin: 4px 0 }
section { margin-top: 18px; padding-top: 14px; border-top: 1px solid var(--rule); break-inside: avoid }
.highlights { margin: 6px 0; padding-left: 18px }
.highlights a { margin-left: 6px; color: var(--replaced) }
.badge { display: inline-block; padding: 0 8px; border: 1px solid; border-radius: 10px; font-size: 12px }
.legend { display: flex; flex-wrap: wrap; gap: 2px 14px; font-size: 12px }
.legend .bar, .legend .mark { position: static; display: inline-block; width: 10px; height: 10px; margin: 0 5px 0 0 }
.row { display: grid; grid-template-columns: 27% 1fr; gap: 0 10px; margin-bottom: 2px; font-size: 12px }
.who { text-align: right; color: var(--faint) }
.node { display: inline-block; font-size: 11px }
.name.blamed, .ours .name { color: var(--ink); font-weight: 600 }
.track { position: relative; height: 18px }
.ours { margin-bottom: 8px }
.thin .track { height: 2px; margin-bottom: 1px }
.thin .bar span { display: none }
/* A label that is wider than its box wraps below the box, out of sight, so none is cut or overprinted. */
.bar, .tick { position: absolute; display: flex; flex-wrap: wrap; height: 100%; min-width: 1px; overflow: hidden;
  box-sizing: border-box; white-space: nowrap }
.bar::before, .tick::before { content: ""; width: 4px; height: 100% }
.ours .bar::before { width: 10px }
.tick { width: var(--one); border-left: 1px solid var(--rule); font-size: 11px }
.mark { position: absolute; top: 3px; width: 12px; height: 12px; margin-left: -6px; background: currentColor; border-radius: 50% }
.mark.stuck { top: 15px; height: 8px; border-radius: 0; clip-path: polygon(50% 0, 100% 100%, 0 100%) }
.mark.failed { border-radius: 0 }
.mark.replaced { border-radius: 0; rotate: 45deg }
.mark.requeued { top: 0; width: 3px; height: 18px; margin-left: -1px; border-radius: 0 }
.legend .mark.requeued { height: 10px; margin-left: 0 }
.bar.suspended { box-shadow: inset 0 0 0 1px var(--replaced); color: var(--replaced) }
.mark.too-soon { box-sizing: border-box; border: 3px solid var(--failed); background: var(--page) }
.bar.crashed { border-left: 1px solid var(--page) }
.bar.exited { border-left: 4px solid var(--failed); color: var(--faint) }
.waiting { background: var(--waiting) } .running { background: var(--running) } .done { background: var(--done) }
.idle { background: repeating-linear-gradient(135deg, var(--blocked) 0 25%, var(--waiting) 0 50%) 0 0 / 12px 12px }
.blocked { background: var(--blocked) } .crashed { background: var(--crashed) } .grace { background: var(--grace) }
.stuck, .suspect { color: var(--stuck) } .replaced, .requeued { color: var(--replaced) } .failed, .tainted { color: var(--failed) }
.recovered, .cleared { color: var(--recovered) } .ended { color: var(--ended) }
table { margin-top: 8px; border-collapse: collapse }
td, th { padding: 1px 12px 1px 0; text-align: left; vertical-align: top }
th { width: 5.8em }
th, time { white-space: nowrap; font-variant-numeric: tabular-nums }
@media (max-width: 960px) { .tick { width: var(--two) } .tick:nth-child(even) { display: none } }
@media (max-width: 600px) { .row, tr { display: block } .who { text-align: left } tr { margin-top: 4px }
  td, th { display: inline; padding: 0 8px 0 0 } :is(td, th):empty { display: none } }
</style>`;
