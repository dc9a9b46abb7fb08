import type { Page } from "../inspect/views/page.ts";
import { HOUR_MS, SECOND_MS } from "../model/duration.ts";
import type { DrainBlock } from "../model/reasons.ts";
import type { Period } from "../replay/comparison.ts";
import { aMonth, changeOf, money, periodOf, tenths, whole } from "../replay/views/words.ts";
import { counted, percent } from "../report/wording/phrases.ts";
import type { Findings } from "./advise.ts";
import { LEAST_SAVING, type Tried } from "./search.ts";
import type { Outcome } from "./trials.ts";

export interface Advice extends Findings {
  readonly pricedBy: "replay" | "forecast";
  readonly period?: Period;
  /** What the history really came to, or the cluster's bill now. */
  readonly really: Pick<Outcome, "perHour"> & Partial<Outcome>;
  /** The command that shows the promise. */
  readonly check: readonly string[];
  readonly notes: readonly string[];
}

const BLOCKS: Partial<Record<DrainBlock["why"], string>> = {
  budget: "allows no disruption",
  "opted-out": "is not safe to evict",
  "no-controller": "has no controller",
  "local-storage": "has a local volume",
  "custom-controller": "has a custom controller",
  "system-pod": "is in kube-system with no budget",
};

const monthly = (perHour: number): string => money(aMonth(perHour, HOUR_MS / SECOND_MS));

const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function costOf({ before, after }: Tried): string {
  const shift = (from: number, to: number, noun: string, show: (value: number) => string): string =>
    show(from) === show(to) ? `${noun} stay at ${show(to)}` : `${noun} go from ${show(from)} to ${show(to)}`;
  const waits =
    after.waitMinutes === undefined
      ? []
      : [shift(before.waitMinutes ?? 0, after.waitMinutes, "minutes of waiting", tenths)];
  return `${[shift(before.evictions, after.evictions, "evictions", whole), ...waits].join(", and ")}.`;
}

function showChange(page: Page, change: Tried, number: number, billPerHour: number): void {
  const saving = change.before.perHour - change.after.perHour;
  page.heading(`${number}. ${change.title}: ${monthly(saving)} a month (${percent(saving / billPerHour)})`);
  page.item("   Cost: ", costOf(change));
  for (const [i, step] of change.steps.entries()) {
    if (typeof step === "string") page.item(i === 0 ? "   How:  " : "         ", step);
    else for (const line of step.lines) page.verbatim(`           ${line}`);
  }
}

function showPromise(page: Page, { pricedBy, really, unchanged, promised, check }: Advice, isChanged: boolean): void {
  const row = (title: string, { perHour, waitMinutes, evictions }: Advice["really"]) => ({
    cells: [
      title,
      monthly(perHour),
      changeOf(really.perHour, perHour),
      ...(pricedBy === "replay" ? [tenths(waitMinutes ?? 0)] : []),
      evictions === undefined ? "" : whole(evictions),
    ],
  });
  const [now, asItIs] = pricedBy === "replay" ? ["really paid", "replayed as it is"] : ["now", "settled as it is"];
  const titles = ["", ">A MONTH", ">CHANGE", ...(pricedBy === "replay" ? [">MINUTES WAITED"] : []), ">EVICTIONS"];
  const rows = [row(now, really), row(asItIs, unchanged), ...(isChanged ? [row("with all changes", promised)] : [])];
  page.heading(isChanged ? "All together" : "The bill").table(titles, rows);
  if (isChanged)
    page
      .blank()
      .line("To see it in full:")
      .verbatim(`  ${check.map(shellWord).join(" ")}`);
}

function headlineOf({ really, promised }: Advice, changes: number): string {
  if (changes === 0) return `No change that was tried saves ${percent(LEAST_SAVING)} of the bill.`;
  const bills = `from ${monthly(really.perHour)} to ${monthly(promised.perHour)} a month`;
  return `With ${counted(changes, "change")}, the bill would go ${bills} (${changeOf(really.perHour, promised.perHour)}).`;
}

export function showAdvice(page: Page, advice: Advice): void {
  const { tried, unchanged, holders, period, notes } = advice;
  const kept = tried.filter(({ verdict }) => verdict === "kept");
  page.line(headlineOf(advice, kept.length), "bold");
  const basis = period ? `a replay of ${periodOf(period)}` : "a forecast of where the cluster settles";
  page.line(`Each is priced on top of those before it, by ${basis}.`, "dim");
  for (const [i, change] of kept.entries()) showChange(page, change, i + 1, unchanged.perHour);
  showPromise(page, advice, kept.length > 0);

  const others = tried.filter((change) => !kept.includes(change));
  if (others.length > 0) page.heading("Tried, and not worth it");
  for (const { title, verdict, before, after } of others) {
    const bill = `the bill changes by ${changeOf(before.perHour, after.perHour) || "nothing"}`;
    page.item(
      "  ",
      `${title}: ${verdict === "strands-pods" ? `${whole(after.stuckPods)} pods would be stuck` : bill}.`,
    );
  }
  if (holders.length > 0) {
    const rows = holders.map(({ name, why, dollars }) => ({
      cells: [name, monthly(dollars), BLOCKS[why] ?? why.replaceAll("-", " ")],
    }));
    page.heading("What holds underused nodes").table(["HOLDER", ">NODES HELD, A MONTH", "WHY"], rows);
  }
  for (const [i, note] of notes.entries()) (i === 0 ? page.blank() : page).item("Note: ", note, "yellow");
}
