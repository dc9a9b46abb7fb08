/** The words and rows that the terminal and the HTML file share. */
import { HOUR_MS, HOURS_PER_MONTH, SECOND_MS } from "../../model/duration.ts";
import { counted, percent, span } from "../../report/wording/phrases.ts";
import type { Comparison, Period } from "../comparison.ts";
import { type Figures, strandsMore } from "../figures.ts";

const MONTH_MS = HOURS_PER_MONTH * HOUR_MS;

export const whole = (value: number): string => Math.round(value).toLocaleString("en-US");

export const tenths = (value: number): string => (value < 100 ? String(Number(value.toFixed(1))) : whole(value));

export const money = (dollars: number): string => (dollars < 100 ? `$${dollars.toFixed(2)}` : `$${whole(dollars)}`);

export const aMonth = (dollars: number, seconds: number): number => (dollars * MONTH_MS) / (seconds * SECOND_MS);

export const moment = (iso: string): string => iso.slice(0, 16).replace("T", " ");

/** Such as "+12.5%". Empty when there is no share to give. */
export const changeOf = (from: number, to: number): string =>
  from === 0 || from === to ? "" : `${to < from ? "-" : "+"}${percent(Math.abs(to - from) / from)}`;

export const periodOf = ({ from, to, seconds }: Period): string =>
  `${span(seconds * SECOND_MS)} of demand, from ${moment(from)} to ${moment(to)} UTC`;

/** Nothing was changed, so a difference is the replay's error and no saving. */
export const isRepeat = ({ actor, changes }: Comparison): boolean => actor === "bellows" && changes.length === 0;

export function verdictOf(comparison: Comparison): string {
  const { recorded, replayed, changes } = comparison;
  const subject = changes.length > 0 ? "With these changes, Bellows" : "Bellows";
  const difference = replayed.dollars - recorded.dollars;
  const share = recorded.dollars > 0 ? ` (${percent(Math.abs(difference) / recorded.dollars)})` : "";
  const amount = `${money(Math.abs(difference))}${share} ${difference > 0 ? "more" : "less"} than`;
  const beside = difference === 0 ? "as much as" : amount;
  const bill = isRepeat(comparison)
    ? `Under the recorded settings, the replay pays ${beside} Bellows really did.`
    : `${subject} would have paid ${beside} was really paid.`;
  const stuck = counted(Math.round(replayed.stuckPods), "pod");
  return strandsMore(replayed, recorded) ? `${bill} But ${stuck} waited for over five boots.` : bill;
}

const ROWS: readonly [label: string, name: keyof Figures, show: (value: number) => string][] = [
  ["Bill", "dollars", money],
  ["Nodes, on average", "meanNodes", tenths],
  ["Machines launched", "launches", whole],
  ["Pods that waited for a node", "podsThatWaited", whole],
  ["Of those, for over five boots", "stuckPods", whole],
  ["Minutes of waiting, summed", "waitMinutes", tenths],
  ["Longest wait", "longestWaitSeconds", (seconds) => span(seconds * SECOND_MS)],
  ["Evictions", "evictions", whole],
];

/** Each is a label, the recorded figure, the replayed one and the change. */
export function figureRows({ recorded, replayed, seconds }: Comparison): string[][] {
  const rows = ROWS.map(([label, name, show]) => [
    label,
    show(recorded[name]),
    show(replayed[name]),
    changeOf(recorded[name], replayed[name]),
  ]);
  const monthly = [recorded, replayed].map(({ dollars }) => money(aMonth(dollars, seconds)));
  return rows.toSpliced(1, 0, ["A month at this rate", ...monthly, ""]);
}

export const groupRows = ({ groups }: Comparison): string[][] =>
  groups
    .filter(({ recorded, replayed }) => recorded + replayed > 0)
    .map(({ id, recorded, replayed }) => [id, money(recorded), money(replayed), changeOf(recorded, replayed)]);

export function notesOf({ runs, dollarsRange: [least, most], notes }: Comparison): string[] {
  const spread = `The figures are the mean of ${runs} replays, whose bills lie between ${money(least)} and ${money(most)}.`;
  return runs > 1 ? [spread, ...notes] : [...notes];
}
