import { html } from "../../replay/html/markup.ts";

// The series differ in lightness as well as hue, and none is the red that marks harm.
export const STYLE = html`<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2430; --faint: #5b6676; --rule: #dde2e9; --card: #f4f6f9;
  --bad: #c62f24; --good: #1a7f43; --rest: #c3cad4; print-color-adjust: exact }
@media (prefers-color-scheme: dark) { :root { --page: #14181f; --ink: #e6eaf0; --faint: #9aa5b4; --rule: #2c3440;
  --card: #1d232c; --bad: #ff8378; --good: #62cf8f; --rest: #4a5464 } }
.c0 { background: #2a6fb8 } .c1 { background: #eda63a } .c2 { background: #2a9a83 } .c3 { background: #8cc4ee }
.c4 { background: #8a5bb5 } .c5 { background: #e59ac0 } .c6 { background: var(--rest) }
body { margin: 0 auto; padding: 24px clamp(14px, 3vw, 28px); max-width: 1100px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 24px }
h2 { margin: 0 0 6px; font-size: 18px }
h2, h2 + p { break-after: avoid }
h3 { margin: 0; font-size: 15px }
p, ul { margin: 4px 0 }
main > section, footer { margin-top: 24px; padding-top: 16px; border-top: 1px solid var(--rule) }
footer, figcaption, summary, thead, .plot, .label { font-size: 12px }
time { white-space: nowrap }
.faint, figcaption, summary, thead, .plot { color: var(--faint) }
td.bad, p.bad, .bad b { color: var(--bad); font-weight: 600 }
.good b { color: var(--good) }
.strong { font-weight: 600 }
.empty { margin-top: 20px; padding: 40px 16px; border-radius: 8px; background: var(--card); font-size: 16px; text-align: center }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 10px; margin-top: 16px; padding: 0; list-style: none }
a { color: inherit }
.tiles a { display: block; box-sizing: border-box; height: 100%; padding: 10px 14px; border-radius: 8px; background: var(--card); text-decoration: none }
.tiles .bad a { text-decoration: underline } .tiles .bad b { display: inline-block; width: 100% }
.cross { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 8px 32px; padding: 0; list-style: none }
.cross li { break-inside: avoid } .cross p { margin: 2px 0 }
.stack { display: flex; height: 12px }
.causes { font-size: 12px } .causes > span { display: inline-block; margin-right: 8px }
.tiles b { display: block; font-size: 28px; line-height: 1.2 }
.breakdown { margin-top: 20px; break-inside: avoid }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 12px 32px; margin-top: 6px; align-items: start }
figure { margin: 0; min-width: 0 }
figcaption { padding: 3px 0 }
pre { margin: 0; padding: 12px; overflow-x: auto; border-radius: 8px; background: var(--card); font-size: 12px; user-select: all }
.figures { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
.figures :is(td, th) { padding: 3px 0 3px 18px; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap }
.figures th { font-weight: 400 }
.figures th:first-child { width: 100%; padding-left: 0; text-align: left; white-space: normal }
summary { padding: 4px 0; cursor: pointer }
.key { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 2px }
.plot { display: flex; gap: 6px; height: 160px; margin: 10px 0 38px }
.scale { display: flex; flex-direction: column; justify-content: space-between; align-items: end; line-height: 0; white-space: nowrap }
.columns { display: flex; flex: 1; gap: 2px; border-top: 1px solid var(--rule); border-bottom: 1px solid var(--faint);
  background: linear-gradient(var(--rule), var(--rule)) center / 100% 1px no-repeat }
.column { position: relative; display: flex; flex: 1; flex-direction: column-reverse }
.column time { position: absolute; top: 100%; width: min-content; white-space: normal; overflow-wrap: normal;
  padding: 3px 0 0 3px; border-left: 1px solid var(--rule) }
.harmed, .errors { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 10px; padding: 0; list-style: none }
:is(.harmed, .errors) li { padding: 8px 14px; border-radius: 8px; background: var(--card); break-inside: avoid }
.harmed p { margin: 2px 0 }
.label { padding: 1px 6px; border: 1px solid var(--rule); border-radius: 9px; color: var(--faint) }
@media (max-width: 520px) { .wide { display: none } .figures { font-size: 12px } .figures :is(td, th) { padding-left: 8px }
  .figures thead th { white-space: normal; overflow-wrap: normal; vertical-align: bottom }
  .figures thead th:first-child { overflow-wrap: anywhere } }
</style>`;
