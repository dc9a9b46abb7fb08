import { advise, type Findings, type Question } from "../../advise/advise.ts";
import { TOPICS } from "../../advise/changes.ts";
import { demandOfCluster, demandOfRecording } from "../../advise/demand.ts";
import { forecastPricer, replayPricer } from "../../advise/trials.ts";
import { type Advice, showAdvice } from "../../advise/view.ts";
import { type Origin, type Progress, planFor } from "../../inspect/situation.ts";
import { HOUR_MS } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import { periodIn } from "../../replay/comparison.ts";
import { listingOf } from "../../replay/machine-sizes.ts";
import { affordableMs, type Effort, effortFor } from "../../replay/play/pace.ts";
import { type Recording, totalLengthOf, usualBootMs } from "../../replay/recording.ts";
import { counted, someOf } from "../../report/wording/phrases.ts";
import { own } from "../flags/flag.ts";
import type { Flags } from "../flags/parse.ts";
import { CLOUD } from "../flags/scaling.ts";
import { parseArguments } from "../flags/syntax.ts";
import { FLAGS } from "../flags/table.ts";
import { appending, listOf, oneOf } from "../flags/types.ts";
import { loadSituation } from "../inspection/load.ts";
import { OUTPUT_OPTION, parseCommand } from "../inspection/options.ts";
import { print, withProgress } from "../inspection/terminal.ts";
import { WHAT_IF_OPTIONS, type WhatIfFlags } from "../what-if/options.ts";
import {
  bar,
  changesIn,
  chosenEffortOf,
  HISTORY_OPTIONS,
  loadRecording,
  termsOfRecording,
} from "../what-if/recording.ts";
import { amend, type Terms, termsOfSituation } from "../what-if/terms.ts";

/** A dozen replays choose the changes, so each gets this share of the work of one that `replay` makes. */
const SCREENING_EFFORT = 1 / 4;
const DAY_MS = 24 * HOUR_MS;

export const COMMAND = {
  usage: "bellows advise [DIR] [--machine-types FILE] [options]",
  about:
    "Finds the few changes that would save most: by replays of the history in DIR, or else by forecasts of the cluster.",
  options: {
    skip: own(appending(listOf(oneOf(...TOPICS))), "", "Topics on which to advise nothing."),
    ...OUTPUT_OPTION,
    ...HISTORY_OPTIONS,
    ...WHAT_IF_OPTIONS,
  },
  mostWords: 1,
};

type Typed = NonNullable<ReturnType<typeof parseCommand<typeof COMMAND.options>>>;

/** What is known before the advice, and does not depend on how changes are priced. */
interface Source extends Pick<Question, "price" | "demand" | "bootMs"> {
  readonly terms: Terms;
  readonly origin?: Origin;
  readonly command: readonly string[];
  readonly basis: () => Pick<Advice, "pricedBy" | "period" | "really" | "notes">;
}

/** The whole history, or as many of its last days as can be replayed for every trial. */
async function loadRecentDays(
  directory: string,
  flags: Typed,
  progress: Progress,
): Promise<{ recording: Recording; args: string[] }> {
  const whole = await loadRecording(directory, flags, progress);
  const days = Math.max(1, Math.floor((SCREENING_EFFORT * affordableMs(whole)) / DAY_MS));
  if (flags.since !== undefined || totalLengthOf(whole.stretches) < (days + 0.5) * DAY_MS)
    return { recording: whole, args: [] };
  const since = Date.parse(periodIn(whole).to) - days * DAY_MS;
  const recent = await loadRecording(directory, { ...flags, since }, progress);
  const notes = [
    `To be quick, this is of the history's last ${counted(days, "day")}. --since takes more.`,
    ...recent.notes,
  ];
  return { recording: { ...recent, notes }, args: [`--since=${new Date(since).toISOString()}`] };
}

async function fromHistory(directory: string, flags: Typed, progress: Progress): Promise<Source> {
  const { recording, args } = await loadRecentDays(directory, flags, progress);
  const effortOf = (share: number): Effort => effortFor(recording, chosenEffortOf(flags), share);
  const { price, really } = replayPricer(recording, effortOf(SCREENING_EFFORT), effortOf(1));
  return {
    terms: await termsOfRecording(flags, recording),
    price,
    demand: demandOfRecording(recording),
    bootMs: usualBootMs(recording.timings),
    command: ["replay", directory, ...args],
    basis: () => ({ pricedBy: "replay", period: periodIn(recording), really: really(), notes: recording.notes }),
  };
}

async function fromCluster(flags: Typed, progress: Progress): Promise<Source> {
  const misplaced = [...flags.given].find((name) => name in HISTORY_OPTIONS);
  if (misplaced) throw new InputError(`--${misplaced} needs the directory of a history. Usage: ${COMMAND.usage}`);
  const situation = await loadSituation(flags, progress);
  const notes = ["Timers and waits show only over time. Record a history with --history-dir for advice on those."];
  return {
    terms: await termsOfSituation(flags, situation),
    origin: situation.origin,
    price: forecastPricer(situation),
    demand: demandOfCluster(situation.snapshot.cluster),
    bootMs: undefined,
    command: ["plan"],
    basis: () => ({ pricedBy: "forecast", really: { perHour: planFor(situation).bill.current }, notes }),
  };
}

function* notesOnTypes({ models, catalogue }: Terms, { tried }: Findings, flags: Typed): Generator<string> {
  if (catalogue.size === 0 && !flags.skip.includes("types"))
    yield "No machine types were tried. Give a CSV file of them with --machine-types.";
  const unpriced = [...catalogue.values()].flatMap(({ name, pricePerHour }) =>
    pricePerHour === undefined ? name : [],
  );
  if (unpriced.length > 0) yield `Types with no price were not tried: ${someOf(unpriced)}.`;
  const isGuessed = models.some(
    ({ price, template }) => price?.source === "estimate" && !listingOf(catalogue, template),
  );
  if (!tried.some(({ args }) => args[0]?.startsWith("--add-group"))) return;
  if ([...catalogue.values()].every(({ arch }) => !arch))
    yield "The list of types has no column arch, so all were taken to be amd64.";
  if (isGuessed) {
    yield "Some groups have estimated prices and no listed type, so types beside them were priced by size alone, with all GPUs alike. Give real prices in --policy-file.";
  }
}

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const directory = flags.words[0] ?? flags["history-dir"];
  const answer = await withProgress(async (progress) => {
    const source = await (directory ? fromHistory(directory, flags, progress) : fromCluster(flags, progress));
    const { terms } = source;
    const findings = await advise({
      ...source,
      ...terms,
      scenarioOf: (changes) =>
        amend(terms, parseArguments({ ...FLAGS, ...WHAT_IF_OPTIONS }, changes) as Flags & WhatIfFlags).scenario,
      skipped: flags.skip,
      progress: (title, share) => progress(() => bar(title, share)),
    });
    const sourceFlags = ["from", "kubeconfig", "context", "namespace", "since", "until", "runs", "step"];
    const cloudFlags = Object.keys(CLOUD);
    const kept = findings.tried.flatMap((change) => (change.verdict === "kept" ? change.args : []));
    const basis = source.basis();
    const value: Advice = {
      ...basis,
      ...findings,
      check: ["bellows", ...source.command, ...changesIn(args, terms, [...sourceFlags, ...cloudFlags]), ...kept],
      notes: [...notesOnTypes(terms, findings, flags), ...basis.notes],
    };
    return { value, origin: source.origin };
  });
  print(flags.output, { ...answer, show: (page) => showAdvice(page, answer.value) });
  return 0;
}
