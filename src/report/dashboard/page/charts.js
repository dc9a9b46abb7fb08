// The three figures at the top, each with its history. A time that is picked in one is read in all.
import { pickTime } from "./address.js";
import { html, setText, svg } from "./dom.js";
import { countOf } from "./headline.js";
import { counted, dollars, moment, number, timeOfDay, useText } from "./text.js";

const [WIDTH, HEIGHT] = [1000, 100];
const DAY_MS = 86_400_000;
const HOURS_A_MONTH = 730;
/** A peak this near to the pointer is taken to be what it points at. */
const NEAR_PX = 5;
const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
/** An arrow key moves by the largest of these of which the chart holds a hundred. */
const STEPS_MS = [1, 5, 15, 60, 300, 900, 3600].map((seconds) => 1000 * seconds);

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

/** The reading that held at a time. There is none before the first, nor while Bellows was not running. */
function sampleAt(samples, atMs) {
  const index = samples.findLastIndex((sample) => sample.atMs <= atMs);
  return samples[index + 1]?.afterGap && atMs > samples[index].atMs ? undefined : samples[index];
}

/** The time of a peak between two times, which is too narrow to be hit otherwise. */
function peakBetween(samples, field, times) {
  const [fromMs, toMs] = [Math.min(...times), Math.max(...times)];
  let [highest, peakMs] = [Math.max(...times.map((atMs) => sampleAt(samples, atMs)?.[field] ?? Infinity)), undefined];
  for (const { atMs, [field]: value } of samples) {
    if (atMs > fromMs && atMs < toMs && value > highest) [highest, peakMs] = [value, atMs];
  }
  return peakMs;
}

/** The outline and the area of a step chart, broken at each gap. */
function pathsOf(samples, xOf, yOf) {
  const runs = [];
  for (const sample of samples) {
    if (sample.afterGap || runs.length === 0) runs.push({ first: sample, steps: "" });
    runs.at(-1).steps += `H${xOf(sample.atMs)}V${yOf(sample)}`;
  }
  return [
    runs.map(({ first, steps }) => `M${xOf(first.atMs)} ${yOf(first)}${steps}`).join(""),
    runs.map(({ first, steps }) => `M${xOf(first.atMs)} ${HEIGHT}${steps}V${HEIGHT}Z`).join(""),
  ];
}

function midnightsIn({ fromMs, toMs }) {
  const first = Math.ceil(fromMs / DAY_MS);
  return Array.from({ length: Math.ceil(toMs / DAY_MS) - first }, (_, day) => (first + day) * DAY_MS);
}

function figure({ field, title, format, note, unit }, hover) {
  const [value, remark] = [html("strong", {}, "–"), html("p", { class: "quiet" })];
  const paths = ["days", "area", "line", "pointer", "cursor"].map((name) => svg("path", { class: name }));
  const [days, area, line, pointer, cursor] = paths;
  const [from, reading, to] = [html("span"), html("span", { class: "reading" }), html("span")];
  const plot = html(
    "div",
    { class: "plot", tabindex: "0", role: "slider", "aria-label": `${title} over time` },
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" }, ...paths),
  );
  const element = html(
    "div",
    { class: `panel figure ${field}` },
    html("header", {}, html("h2", {}, title), value, remark),
    plot,
    html("footer", { class: "quiet" }, from, reading, to),
  );
  let shown;
  let peak = 0;

  const spanMs = () => shown.period.toMs - shown.period.fromMs;
  const xOf = (atMs) => Math.max(0, Math.min(WIDTH, (WIDTH * (atMs - shown.period.fromMs)) / spanMs())).toFixed(1);
  const upright = (atMs) => (atMs === undefined ? "" : `M${xOf(atMs)} 0V${HEIGHT}`);
  const withinRecord = (atMs) => Math.max(shown.oldestMs, Math.min(shown.nowMs, atMs));

  function timeUnder({ offsetX }) {
    const [before, atMs, after] = [-NEAR_PX, 0, NEAR_PX].map((px) =>
      withinRecord(shown.period.fromMs + (spanMs() * (offsetX + px)) / plot.clientWidth),
    );
    return peakBetween(shown.samples, field, [before, after]) ?? atMs;
  }

  function step(count) {
    const { samples, period, nowMs, pickedMs = nowMs } = shown;
    if (count === -Infinity) return pickTime(withinRecord(period.fromMs), { replace: true });
    const stepMs = STEPS_MS.findLast((ms) => 100 * ms <= spanMs()) ?? STEPS_MS[0];
    const atMs = ((count < 0 ? Math.ceil : Math.floor)(pickedMs / stepMs) + count) * stepMs;
    // A picked time is rounded up to the second, so the peak that was just left lies up to a second before it.
    const leftMs = count < 0 ? pickedMs - 1000 : pickedMs;
    const nextMs = (Math.abs(count) === 1 && peakBetween(samples, field, [leftMs, atMs])) || atMs;
    pickTime(nextMs < nowMs ? withinRecord(nextMs) : undefined, { replace: true });
  }

  plot.addEventListener("pointermove", (event) => shown && event.pointerType !== "touch" && hover(timeUnder(event)));
  plot.addEventListener("pointerleave", () => hover(undefined));
  plot.addEventListener("click", (event) => shown && pickTime(timeUnder(event)));
  plot.addEventListener("keydown", (event) => {
    if (!shown || event.altKey || !Object.hasOwn(KEY_STEPS, event.key)) return;
    event.preventDefault();
    hover(undefined);
    step(KEY_STEPS[event.key]);
  });

  /** A picked time is rounded up to the second, which must not hide a peak that was shorter. */
  function valueAt(atMs) {
    const held = atMs > shown.nowMs + 1000 ? undefined : sampleAt(shown.samples, atMs);
    const ofSecond = shown.samples.filter((sample) => sample.atMs > atMs - 1000 && sample.atMs <= atMs);
    return held && Math.max(...[held, ...ofSecond].map((sample) => sample[field]));
  }
  const readingAt = (atMs) => (valueAt(atMs) === undefined ? "not recorded" : unit(valueAt(atMs)));

  function read(hoveredMs) {
    if (!shown) return;
    const atMs = hoveredMs ?? shown.pickedMs;
    pointer.setAttribute("d", upright(hoveredMs));
    setText(reading, atMs === undefined ? `peak ${format(peak)}` : `${timeOfDay(atMs)} · ${readingAt(atMs)}`);
  }

  function update(latest) {
    shown = latest;
    const { samples, period, cluster, pickedMs, nowMs, oldestMs } = shown;
    peak = Math.max(0, ...samples.map((sample) => sample[field]));
    const yOf = (sample) => (HEIGHT - (0.94 * HEIGHT * sample[field]) / (peak || 1)).toFixed(1);
    const [outline, filled] = pathsOf(samples, xOf, yOf);
    line.setAttribute("d", outline);
    area.setAttribute("d", filled);
    days.setAttribute("d", midnightsIn(period).map(upright).join(""));
    cursor.setAttribute("d", upright(pickedMs));
    setText(from, moment(period.fromMs, false));
    setText(to, moment(period.toMs, false));

    const present = cluster?.latest[field];
    const amount = pickedMs === undefined ? present : valueAt(pickedMs);
    const now = present === undefined ? "" : ` · now ${format(present)}`;
    setText(value, amount === undefined ? "–" : format(amount));
    setText(remark, pickedMs === undefined ? cluster && note(cluster) : `on ${moment(pickedMs)}${now}`);
    const atMs = pickedMs ?? nowMs;
    Object.assign(plot, { ariaValueMin: oldestMs, ariaValueMax: nowMs, ariaValueNow: atMs });
    plot.ariaValueText = `${moment(atMs)} · ${readingAt(atMs)}`;
  }
  return { element, update, read };
}

export function figuresIn(parent) {
  let hoveredMs;
  const figures = FIGURES.map((each) => figure(each, hover));
  function hover(atMs) {
    hoveredMs = atMs;
    for (const { read } of figures) read(atMs);
  }
  parent.append(...figures.map(({ element }) => element));
  return (shown) => {
    for (const { update } of figures) update(shown);
    hover(hoveredMs);
  };
}
