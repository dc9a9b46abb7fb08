export const STYLE = `
:root { --page: #f2f4f7; --panel: #fff; --rule: #dfe3ea; --ink: #171c26; --quiet: #5a6475; --tone: var(--ink) }
.recorded { --tone: #b26a00 }
.replayed { --tone: #1f5fd6 }
* { box-sizing: border-box; margin: 0; min-width: 0 }
body { max-width: 70rem; margin: auto; padding: clamp(0.75rem, 3vw, 2.5rem); display: grid; gap: 1rem;
  font: 15px/1.45 system-ui, "Segoe UI", Roboto, "Liberation Sans", sans-serif; font-variant-numeric: tabular-nums;
  color: var(--ink); background: var(--page); overflow-wrap: anywhere }
header, footer { display: grid; gap: 0.4rem }
h1 { font-size: clamp(1.3rem, 4vw, 1.9rem); line-height: 1.2 }
h2 { font-size: 1rem }
header p, footer p, .tile span, .plot, thead { color: var(--quiet) }
code { font-size: 0.85rem; color: var(--ink); unicode-bidi: isolate; margin-right: 0.5em }
section { display: grid; gap: 1rem; align-items: start }
.tiles { grid-template-columns: repeat(auto-fit, minmax(min(14rem, 100%), 1fr)) }
.panels { grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)) }
section > * { padding: 0.9rem; background: var(--panel); border: 1px solid var(--rule); border-radius: 0.6rem;
  break-inside: avoid }
.tile { display: grid }
.tile strong { font-size: 2rem; line-height: 1.25; color: var(--tone) }
.legend span { margin-right: 1.5rem }
.legend span::before { content: ""; display: inline-block; width: 1.5rem; margin-right: 0.4rem; vertical-align: middle;
  border-top: 3px solid var(--tone) }
figcaption { font-weight: 600; margin-bottom: 0.9rem }
.plot { display: grid; grid-template-columns: auto 1fr; gap: 0.4rem; font-size: 0.75rem; white-space: nowrap }
.levels, .times { display: flex; justify-content: space-between }
.levels { flex-direction: column; text-align: right; margin: -0.75em 0 }
.times { grid-column: 2 }
svg { width: 100%; height: 11rem; overflow: visible }
path { fill: none; stroke: var(--tone); stroke-width: 1.75; stroke-linejoin: round; vector-effect: non-scaling-stroke }
path.grid { stroke: var(--rule); stroke-width: 1 }
table { width: 100%; border-collapse: collapse; font-size: clamp(0.8rem, 3.3vw, 0.95rem) }
th { text-align: left; font-weight: inherit; unicode-bidi: isolate }
td { text-align: right; white-space: nowrap; padding: 0.3rem 0 0.3rem 0.6rem }
tbody tr { border-top: 1px solid var(--rule) }
@media print { body { background: none; font-size: 12px } .panels { grid-template-columns: 1fr 1fr } }
`;
