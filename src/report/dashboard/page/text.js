export const number = (value) => Math.round(value).toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const dollars = (amount) => `$${amount >= 100 ? number(amount) : amount.toFixed(2)}`;

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** In UTC, as in the log. */
export const timeOfDay = (ms, withSeconds = true) => new Date(ms).toISOString().slice(11, withSeconds ? 19 : 16);

/** Such as "5 Jan". */
export const dayOf = (ms) => new Date(ms).toUTCString().slice(5, 11).replace(/^0/, "");

/** Such as "Mon 5 Jan 2026". */
export const dateOf = (ms) => new Date(ms).toUTCString().slice(0, 16).replace(/, 0?/, " ");

export const moment = (ms, withSeconds = true) => `${dayOf(ms)} ${timeOfDay(ms, withSeconds)}`;

export const useText = ({ cpu, memory, gpu }) =>
  `CPU ${cpu}% · memory ${memory}%${gpu === undefined ? "" : ` · GPU ${gpu}%`}`;

/** A busy node is no problem, so its cure would only be noise. */
export const cureOf = ({ tone, cure }) => (tone === "busy" ? undefined : cure);

export const NODE_TONES = new Map([
  ["busy", "Busy"],
  ["resting", "Kept"],
  ["held", "Blocked"],
  ["coming", "Coming"],
  ["surplus", "Surplus"],
  ["leaving", "Leaving"],
  ["unready", "Unready"],
]);

export const TONE_NAMES = new Map([...NODE_TONES, ["stuck", "Stuck"]]);
