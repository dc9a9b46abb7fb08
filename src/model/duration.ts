export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
/** As clouds bill. */
export const HOURS_PER_MONTH = 730;

const UNITS_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: SECOND_MS,
  m: MINUTE_MS,
  h: HOUR_MS,
};
const LONGEST_MS = 2 ** 63 / 1e6;

/** An exponential back-off. The doublings are capped, since 0 times Infinity is not a number. */
export const doubledMs = (firstMs: number, doublings: number, longestMs: number): number =>
  Math.min(firstMs * 2 ** Math.min(doublings, 64), longestMs);

/** Reads Go's duration syntax, such as `1h30m` or `.5s`. */
export function parseDurationMs(text: string): number | undefined {
  const body = text.replace(/^[+-]/, "");
  if (body === "0") return 0;
  const part = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/y;
  let totalMs = 0;
  do {
    const [, amount, unit = ""] = part.exec(body) ?? [];
    if (amount === undefined) return undefined;
    totalMs += Number(amount) * (UNITS_MS[unit] ?? 0);
  } while (part.lastIndex < body.length);
  if (totalMs > LONGEST_MS) return undefined;
  return text.startsWith("-") && totalMs > 0 ? -totalMs : totalMs;
}

/** The shortest Go duration for a span, to the millisecond: `1h30m`, `45s`, `250ms`. */
export function formatDuration(spanMs: number): string {
  const ms = Math.round(Math.abs(spanMs));
  if (ms === 0) return "0s";
  const sign = spanMs < 0 ? "-" : "";
  if (ms < SECOND_MS) return `${sign}${ms}ms`;
  const parts: [number, string][] = [
    [Math.floor(ms / HOUR_MS), "h"],
    [Math.floor((ms % HOUR_MS) / MINUTE_MS), "m"],
    [(ms % MINUTE_MS) / SECOND_MS, "s"],
  ];
  return sign + parts.map(([amount, unit]) => (amount ? `${amount}${unit}` : "")).join("");
}
