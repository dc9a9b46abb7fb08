/** One page that needs no script, no font and no network, so that it can be mailed and printed. */
import { SECOND_MS } from "../../model/duration.ts";
import { span } from "../../report/wording/phrases.ts";
import type { Comparison, Curve, Sides } from "../comparison.ts";
import { STYLE } from "./style.ts";
import { aMonth, figureRows, groupRows, isRepeat, moment, money, notesOf, periodOf, verdictOf } from "./words.ts";

class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Part = string | number | Markup | readonly Part[];

function textOf(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (typeof part === "object") return part.map(textOf).join("");
  return String(part).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Escapes all that is put in, but for what it has made itself. */
const markup = (literals: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(String.raw({ raw: literals }, ...parts.map(textOf)));

/** A round number that is not below the value. */
function axisTopOf(most: number): number {
  if (most <= 0) return 1;
  const power = 10 ** Math.floor(Math.log10(most));
  return Number((power * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((factor) => factor * power >= most) ?? 10)).toPrecision(2));
}

/** Each value is a level over its part of the time. A gap breaks the line. */
function pathOf(curve: Curve, top: number): string {
  const level = (value: number | null, i: number): string => {
    if (value === null) return "";
    const y = (100 - (100 * value) / top).toFixed(2);
    return `${(curve[i - 1] ?? null) === null ? `M${i} ` : "V"}${y}h1`;
  };
  return curve.map(level).join("");
}

function chart(title: string, { recorded, replayed }: Sides<Curve>, times: readonly string[], unit = ""): Markup {
  const top = axisTopOf(Math.max(...[...recorded, ...replayed].map((value) => value ?? 0)));
  const labels = [top, top / 2, 0].map((value) => markup`<span>${unit}${value.toLocaleString("en-US")}</span>`);
  return markup`<figure><figcaption>${title}</figcaption><div class="plot"><div class="levels">${labels}</div>
<svg viewBox="0 0 ${recorded.length} 100" preserveAspectRatio="none" role="img" aria-label="${title}">
<path class="grid" d="${[0, 50, 100].map((y) => `M0 ${y}H${recorded.length}`)}"/>
<path class="recorded" d="${pathOf(recorded, top)}"/><path class="replayed" d="${pathOf(replayed, top)}"/></svg>
<div class="times">${times.map((time) => markup`<span>${time}</span>`)}</div></div></figure>`;
}

/** The id of a group may be a long path. */
const breakable = (text: string): Part => text.split(/(?<=\/)/).map((part) => markup`${part}<wbr>`);

function table(title: string, rows: readonly string[][]): Markup {
  const body = rows.map(
    ([label = "", ...cells]) =>
      markup`<tr><th scope="row">${breakable(label)}</th>${cells.map((cell) => markup`<td>${cell}</td>`)}</tr>`,
  );
  return markup`<table><thead><tr><th>${title}</th><td>Recorded</td><td>Replayed</td><td>Change</td></tr></thead>
<tbody>${body}</tbody></table>`;
}

export function htmlOf(comparison: Comparison): string {
  const { recorded, replayed, seconds, curves, changes, from, to } = comparison;
  const [startMs, endMs] = [Date.parse(from), Date.parse(to)];
  const times = [startMs, (startMs + endMs) / 2, endMs].map((atMs) => moment(new Date(atMs).toISOString()).slice(5));
  const part = span(Math.max(SECOND_MS, (endMs - startMs) / curves.evictions.recorded.length));
  const saving = recorded.dollars - replayed.dollars;
  const tile = (tone: string, label: string, dollars: number): Markup =>
    markup`<div class="tile ${tone}"><span>${label}</span><strong>${money(dollars)}</strong>
<span>${money(aMonth(dollars, seconds))} a month at this rate</span></div>`;
  const changed = changes.map((change) => markup`<code>${change}</code> `);

  return markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Bellows replay, ${moment(from)}</title><style>${new Markup(STYLE)}</style></head><body>
<header><p>Bellows replay</p><h1>${verdictOf(comparison)}</h1><p>${periodOf(comparison)}.</p>
${changes.length > 0 ? markup`<p>Changes: ${changed}</p>` : ""}</header>
<section class="tiles">${tile("recorded", "Really paid", recorded.dollars)}
${tile("replayed", "Paid in the replay", replayed.dollars)}
${tile("", isRepeat(comparison) ? "Difference" : saving < 0 ? "Paid more" : "Saved", Math.abs(saving))}</section>
<p class="legend"><span class="recorded">Recorded</span><span class="replayed">Replayed</span></p>
<section class="panels">${chart("Dollars an hour", curves.perHour, times, "$")}${chart("Nodes", curves.nodes, times)}
${chart("Pods waiting for a node", curves.waitingPods, times)}${chart(`Evictions in ${part}`, curves.evictions, times)}
<div>${table("Figure", figureRows(comparison))}</div><div>${table("Group", groupRows(comparison))}</div></section>
<footer><h2>How this was worked out</h2><p>Bellows recorded which pods the cluster was asked to run, and which machines
were paid for. It then played the same pods through its own controller, on a simulated scheduler and cloud with the
recorded boot times. Both bills count each machine of a node group from its request to its removal, at the same prices.</p>
${notesOf(comparison).map((note) => markup`<p>${note}</p>`)}</footer></body></html>
`.text;
}
