// The three figures at the top, each with its history.
import { html, setText, svg } from "./dom.js";
import { counted, dollars, number, timeOfDay, useText } from "./text.js";

const [WIDTH, HEIGHT] = [1000, 100];
const SHORTEST_SPAN_MS = 60_000;
const HOURS_A_MONTH = 730;
const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity };

export const countOf = (causes, tone) =>
  causes.reduce((total, cause) => total + (cause.tone === tone ? cause.names.length : 0), 0);

function pendingNote({ podCauses, latest }) {
  if (latest.pending === 0) return "Every pod has a node";
  const parts = [
    ["stuck", "stuck"],
    ["held", "blocked"],
    ["coming", "with room coming"],
  ].map(([tone, words]) => [countOf(podCauses, tone), words]);
  return parts.flatMap(([count, words]) => (count > 0 ? [`${number(count)} ${words}`] : [])).join(" · ");
}

function costNote({ latest, releasingPerHour }) {
  const monthly = `${dollars(latest.perHour * HOURS_A_MONTH)} a month`;
  return releasingPerHour > 0 ? `${monthly} · ${dollars(releasingPerHour)} an hour leaving` : monthly;
}

const FIGURES = [
  {
    field: "nodes",
    title: "Nodes",
    format: number,
    note: ({ use }) => useText(use),
    unit: (value) => counted(value, "node"),
  },
  {
    field: "pending",
    title: "Pending pods",
    format: number,
    note: pendingNote,
    unit: (value) => counted(value, "pod"),
  },
  {
    field: "perHour",
    title: "Cost an hour",
    format: dollars,
    note: costNote,
    unit: (value) => `${dollars(value)} an hour`,
  },
];

function figure({ field, title, format, note, unit }) {
  const [value, remark] = [html("strong", {}, "–"), html("p", { class: "quiet" })];
  const [area, line, cursor] = ["area", "line", "cursor"].map((name) => svg("path", { class: name }));
  const [from, reading, to] = [html("span"), html("span", { class: "reading" }), html("span")];
  const plot = html(
    "div",
    { class: "plot", tabindex: "0", role: "slider", "aria-label": `${title} over time`, "aria-valuemin": "0" },
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      area,
      line,
      cursor,
    ),
  );
  const element = html(
    "div",
    { class: `panel figure ${field}` },
    html("header", {}, html("h2", {}, title), value, remark),
    plot,
    html("footer", { class: "quiet" }, from, reading, to),
  );
  let samples = [];
  let [startMs, spanMs, peak] = [0, 1, 0];
  /** The moment under the pointer or the keyboard's cursor. */
  let pickedMs;

  const xOf = (atMs) => ((WIDTH * (atMs - startMs)) / spanMs).toFixed(1);
  const pickedIndex = () =>
    Math.max(
      0,
      samples.findLastIndex(({ atMs }) => atMs <= (pickedMs ?? Infinity)),
    );

  function pick(atMs) {
    pickedMs = atMs;
    const sample = samples[pickedIndex()];
    if (!sample) return;
    const text = `${timeOfDay(sample.atMs)} · ${unit(sample[field])}`;
    cursor.setAttribute("d", atMs === undefined ? "" : `M${xOf(sample.atMs)} 0V${HEIGHT}`);
    setText(reading, atMs === undefined ? `peak ${format(peak)}` : text);
    plot.setAttribute("aria-valuemax", samples.length - 1);
    plot.setAttribute("aria-valuenow", pickedIndex());
    plot.setAttribute("aria-valuetext", text);
  }

  plot.addEventListener("pointermove", ({ offsetX }) => pick(startMs + (spanMs * offsetX) / plot.clientWidth));
  for (const type of ["pointerleave", "blur"]) plot.addEventListener(type, () => pick(undefined));
  plot.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(KEY_STEPS, event.key)) return;
    event.preventDefault();
    pick(samples[Math.max(0, Math.min(samples.length - 1, pickedIndex() + KEY_STEPS[event.key]))]?.atMs);
  });

  function update(history, cluster) {
    const { latest } = cluster;
    samples = [...history, latest];
    spanMs = Math.max(SHORTEST_SPAN_MS, latest.atMs - samples[0].atMs);
    startMs = latest.atMs - spanMs;
    peak = Math.max(...samples.map((sample) => sample[field]));
    const yOf = (sample) => (HEIGHT - (0.94 * HEIGHT * sample[field]) / (peak || 1)).toFixed(1);
    const steps = samples.map((sample) => `H${xOf(sample.atMs)}V${yOf(sample)}`).join("");
    line.setAttribute("d", `M${xOf(samples[0].atMs)} ${yOf(samples[0])}${steps}`);
    area.setAttribute("d", `M${xOf(samples[0].atMs)} ${HEIGHT}${steps}V${HEIGHT}Z`);
    setText(value, format(latest[field]));
    setText(remark, note(cluster));
    setText(from, timeOfDay(startMs, false));
    setText(to, timeOfDay(latest.atMs, false));
    pick(pickedMs);
  }
  return { element, update };
}

export function figuresIn(parent) {
  const figures = FIGURES.map(figure);
  parent.append(...figures.map(({ element }) => element));
  return (history, cluster) => figures.forEach(({ update }) => update(history, cluster));
}
