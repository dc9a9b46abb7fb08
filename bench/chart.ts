// Draws bench/results.json as docs/images/bench.svg: `node --import tsx bench/chart.ts`.
import fs from "node:fs";

const COLUMNS = 2;
const PANEL = { width: 400, height: 88, barWidth: 280 };
const BAR_HEIGHT = 16;
const MARGIN = 20;
const LEGEND_HEIGHT = 36;

// The chart brings its own background, so it stays readable where the page and the system disagree about the theme.
const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .title { font-weight: 600 } .paper { fill: #fff } .bellows { fill: #0969da } .peer { fill: #8c959f }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } .paper { fill: #0d1117 } .bellows { fill: #4493f8 } .peer { fill: #6e7681 }
  }`;

const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const figure = (value, unit) => (value === null ? "not measured" : `${value.toLocaleString("en-US")} ${unit}`);

function bar(kind, x, y, width, label) {
  return `<rect class="${kind}" x="${x}" y="${y}" width="${width}" height="${BAR_HEIGHT}" rx="2"/>
<text x="${x + width + 6}" y="${y + 13}">${escaped(label)}</text>`;
}

/** Each panel has its own linear scale from zero. */
function panel({ title, unit, ...values }, index) {
  const x = MARGIN + (index % COLUMNS) * PANEL.width;
  const y = MARGIN + LEGEND_HEIGHT + Math.floor(index / COLUMNS) * PANEL.height;
  const most = Math.max(values.bellows, values.peer);
  const bars = ["bellows", "peer"].map((kind, row) => {
    const width = values[kind] === null ? 0 : Math.max(2, Math.round((PANEL.barWidth * values[kind]) / most));
    return bar(kind, x, y + 22 + row * (BAR_HEIGHT + 5), width, figure(values[kind], unit));
  });
  return [`<text class="title" x="${x}" y="${y + 13}">${escaped(title)}</text>`, ...bars].join("\n");
}

function chart({ peer, panels }) {
  const width = 2 * MARGIN + COLUMNS * PANEL.width;
  const height = MARGIN + LEGEND_HEIGHT + Math.ceil(panels.length / COLUMNS) * PANEL.height;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">
<title>Bellows and ${escaped(peer)}. Shorter bars are better.</title>
<style>${STYLE}
</style>
<rect class="paper" width="${width}" height="${height}" rx="6"/>
${bar("bellows", MARGIN, MARGIN, BAR_HEIGHT, "Bellows")}
${bar("peer", MARGIN + 100, MARGIN, BAR_HEIGHT, peer)}
<text x="${MARGIN + PANEL.width}" y="${MARGIN + 13}">Shorter is better</text>
${panels.map(panel).join("\n")}
</svg>
`;
}

const results = JSON.parse(fs.readFileSync(new URL("results.json", import.meta.url), "utf8"));
fs.writeFileSync(new URL("../docs/images/bench.svg", import.meta.url), chart(results));
