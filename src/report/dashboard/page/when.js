// The controls of the history: how much the charts show, and the time that is picked.
import { go, pickTime } from "./address.js";
import { byId, html } from "./dom.js";

const HOUR_MS = 3_600_000;
const SHORTEST_SPAN_MS = 60_000;
const DEFAULT_SPAN = "1d";
const SPANS = new Map([
  ["1h", ["1 hour", HOUR_MS]],
  ["6h", ["6 hours", 6 * HOUR_MS]],
  ["1d", ["1 day", 24 * HOUR_MS]],
  ["7d", ["7 days", 7 * 24 * HOUR_MS]],
  ["all", ["All", Infinity]],
]);

const known = (span) => (SPANS.has(span) ? span : DEFAULT_SPAN);

/**
 * What the charts show. It ends now, unless the picked time is further back. Then it is the whole hour, day or the like
 * around that time, which stays still while other times are picked in it.
 */
export function periodOf({ nowMs, oldestMs }, { span, atMs = nowMs }) {
  const [, spanMs] = SPANS.get(known(span));
  if (atMs >= nowMs - spanMs) {
    const fromMs = Math.min(nowMs - SHORTEST_SPAN_MS, Math.max(nowMs - spanMs, oldestMs));
    return { fromMs, toMs: nowMs, spanMs, isLatest: true, isInState: known(span) === DEFAULT_SPAN };
  }
  const fromMs = Math.floor(atMs / spanMs) * spanMs;
  return { fromMs, toMs: fromMs + spanMs, spanMs, isLatest: false, isInState: false };
}

const fieldText = (ms) => new Date(ms).toISOString().slice(0, 16);

export function whenControls() {
  const [span, at, now] = ["span", "at", "now"].map(byId);
  for (const [value, [label]] of SPANS) span.append(html("option", { value }, label));
  span.addEventListener("change", () => go({ span: span.value === DEFAULT_SPAN ? undefined : span.value }));
  at.addEventListener("change", () => pickTime(Date.parse(`${at.value}Z`), { replace: true }));
  now.addEventListener("click", () => pickTime(undefined));

  return ({ nowMs, oldestMs }, address) => {
    span.value = known(address.span);
    now.ariaPressed = String(address.atMs === undefined);
    // A write to the field would undo what is being typed, and close its calendar.
    if (document.activeElement === at) return;
    Object.assign(at, { min: fieldText(oldestMs), max: fieldText(nowMs), value: fieldText(address.atMs ?? nowMs) });
  };
}
