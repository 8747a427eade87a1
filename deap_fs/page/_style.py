"""The style sheet of the page, for wide screens, phones and paper."""

STYLE = """
:root { color-scheme: light; --ink: #1c2430; --soft: #525e6e; --line: #d8dee6; --blue: #1f77b4; }
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
body { max-width: 58rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; background: white;
  color: var(--ink); font: 1rem/1.5 system-ui, sans-serif; }
h1, p, li, dd, figcaption { overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; line-height: 1.25; margin: 0 0 1rem; }
h2 { font-size: 1.2rem; margin: 2.2rem 0 0.6rem; padding-bottom: 0.2rem;
  border-bottom: 1px solid var(--line); break-after: avoid; }
p { margin: 0.6rem 0; }
.note, figcaption { color: var(--soft); font-size: 0.9rem; }
.verdict { padding: 0.5rem 1rem; border-left: 0.35rem solid var(--blue); background: #f0f6fb; }
.verdict.doubtful { border-color: #b45309; background: #fdf5e9; }
.headline { font-size: 1.3rem; font-weight: 600; }
/* A shadow marks a table that goes on to the right. The white layer covers it at the end. */
.scroll, .supplement table { display: block; overflow-x: auto; margin: 0.8rem 0;
  background: linear-gradient(white, white) right / 1.2rem 100% no-repeat local,
    linear-gradient(to left, #0005, #0000) right / 0.9rem 100% no-repeat scroll; }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
.wide table { width: 100%; min-width: 40rem; }
.wide.numbers table { min-width: 0; }
th, td { padding: 0.25rem 1.1rem 0.25rem 0; border-bottom: 1px solid var(--line); }
.wide:not(.numbers) th { white-space: nowrap; }
th { color: var(--soft); font-weight: 600; vertical-align: bottom; }
td { vertical-align: top; }
td:first-child { max-width: 20em; }
.numbers td + td { white-space: nowrap; }
.bars { display: grid; grid-template-columns: fit-content(45%) auto minmax(3rem, 18rem);
  justify-content: start; align-items: center; gap: 0.2rem 0.7rem; margin: 0.8rem 0;
  font-size: 0.9rem; font-variant-numeric: tabular-nums; }
.bars bdi { overflow-wrap: anywhere; text-align: left; }
.bars span { text-align: right; }
.bars div { height: 0.7rem; background: var(--blue); }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr));
  gap: 0 1.5rem; }
figure { margin: 0.8rem 0; }
img { display: block; max-width: 100%; }
dl { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: 0.3rem 1rem;
  font-size: 0.9rem; }
dt { color: var(--soft); overflow-wrap: anywhere; }
dd { margin: 0; }
.pick { font-size: 1rem; margin: 0.6rem 0; }
.settings dd { font-family: ui-monospace, monospace; font-size: 0.85rem; }
.supplement table ~ p { color: var(--soft); font-size: 0.9rem; }
figure, tr, .verdict, .numbers, .bars { break-inside: avoid; }
@media (max-width: 40rem) { .numbers:not(.wide) td + td { white-space: normal; } }
@page { margin: 16mm; }
@media print {
  html { font-size: 10pt; }
  body { max-width: none; padding: 0; }
  .scroll, .supplement table { overflow: visible; background: none; }
  .wide table { min-width: 0; }
  .supplement table { display: table; }
  .note, .bars, .supplement table ~ p { break-before: avoid; }
  .numbers td + td { white-space: normal; }
  .figures { grid-template-columns: 1fr 1fr; }
}
"""
