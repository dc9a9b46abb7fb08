export const number = (value) => Math.round(value).toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const dollars = (amount) => `$${amount >= 100 ? number(amount) : amount.toFixed(2)}`;

/** In UTC, as in the log. */
export const timeOfDay = (ms, withSeconds = true) => new Date(ms).toISOString().slice(11, withSeconds ? 19 : 16);

export const useText = ({ cpu, memory, gpu }) =>
  `CPU ${cpu}% · memory ${memory}%${gpu === undefined ? "" : ` · GPU ${gpu}%`}`;

export const TONE_NAMES = new Map([
  ["busy", "Busy"],
  ["resting", "Kept"],
  ["held", "Blocked"],
  ["coming", "Coming"],
  ["leaving", "Leaving"],
  ["unready", "Unready"],
  ["stuck", "Stuck"],
]);

/** A test of whether texts, taken together, hold every word of the query. Undefined for an empty query. */
export function matcherOf(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return undefined;
  return (...texts) => {
    const lowered = texts.map((text) => text.toLowerCase());
    return words.every((word) => lowered.some((text) => text.includes(word)));
  };
}
