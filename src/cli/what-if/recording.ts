/** From the command line to a recording, and the terms on which it is replayed. */
import { openHistory } from "../../history/reader.ts";
import { withBounds } from "../../inspect/groups/discover.ts";
import type { Progress } from "../../inspect/situation.ts";
import { Cluster } from "../../model/cluster.ts";
import { InputError } from "../../model/errors.ts";
import { EMPTY_POLICY } from "../../model/policy.ts";
import { readPolicy } from "../../policy/watch.ts";
import { Extraction } from "../../replay/extract/extract.ts";
import type { Effort } from "../../replay/play/pace.ts";
import { workloadKeyOf } from "../../replay/pods.ts";
import { type Recording, type Step, totalLengthOf } from "../../replay/recording.ts";
import { budgetKeyOf } from "../../replay/scenario.ts";
import type { PlannerFlags } from "../../report/status/setup.ts";
import { span } from "../../report/wording/phrases.ts";
import { controlPlaneFrom } from "../control-plane.ts";
import { own } from "../flags/flag.ts";
import type { FlagName, Flags } from "../flags/parse.ts";
import type { Parsed } from "../flags/syntax.ts";
import { FLAGS } from "../flags/table.ts";
import { bool, duration, type FlagType, positiveCount } from "../flags/types.ts";
import type { SourceFlags } from "../inspection/options.ts";
import { PERIOD_OPTIONS, periodOf } from "../inspection/period.ts";
import { overlay } from "../planner-flags.ts";
import { settingsFrom } from "../settings.ts";
import { WHAT_IF_OPTIONS, type WhatIfFlags } from "./options.ts";
import { amend, loadCatalogue, type Terms } from "./terms.ts";

const BAR_WIDTH = 24;
/** In fewer, much of the demand would never be played, and that would look like a saving. */
const LEAST_STEPS = 20;

const optional = <Value>(type: FlagType<Value>): FlagType<Value | undefined> => ({
  name: type.name,
  read: (text) => (text === "" ? undefined : type.read(text)),
});

// biome-ignore format: one flag a line
export const HISTORY_OPTIONS = {
  ...PERIOD_OPTIONS,
  "runs": own(optional(positiveCount), "", "How many replays each figure is the mean of. Unless given, 3 for a small cluster and else 1."),
  "step": own(optional(duration), "", "The demand changes, and Bellows plans, once in this time. Unless given, it follows the size of the history."),
};

export type HistoryFlags = Omit<Parsed<typeof HISTORY_OPTIONS>, "given"> & SourceFlags & WhatIfFlags;

export const chosenEffortOf = (typed: HistoryFlags): Partial<Effort> => ({
  ...(typed.step !== undefined && { stepMs: typed.step }),
  ...(typed.runs !== undefined && { runs: typed.runs }),
});

export function bar(label: string, share: number): string {
  const filled = Math.floor(share * BAR_WIDTH);
  return `[${"#".repeat(filled).padEnd(BAR_WIDTH, "-")}] ${String(Math.floor(share * 100)).padStart(3)}% ${label}`;
}

export async function loadRecording(directory: string, typed: HistoryFlags, progress: Progress): Promise<Recording> {
  if (typed.from.length > 0) throw new InputError("--from reads a dump, and DIR a history; give only one of them");
  const reader = await openHistory(directory, periodOf(typed));
  const extraction = new Extraction(reader.state);
  for await (const record of reader) {
    extraction.take(record);
    if (record.kind === "sample") progress(() => `Reading the history: ${new Date(record.atMs).toISOString()}`);
  }
  const recording = extraction.finish(reader.atMs);
  const lengthMs = totalLengthOf(recording.stretches);
  if ((typed.step ?? 0) * LEAST_STEPS > lengthMs)
    throw new InputError(`--step is too long: the history of ${span(lengthMs)} needs at least ${LEAST_STEPS} steps`);
  const scanIntervalMs = typed.given.has("scan-interval") ? typed["scan-interval"] : recording.scanIntervalMs;
  // A policy that an earlier release recorded lacks the keys that came later.
  const policy = typed["policy-file"]
    ? await readPolicy(typed["policy-file"])
    : { ...EMPTY_POLICY, ...recording.policy };
  return { ...recording, scanIntervalMs, policy, notes: [...recording.notes, ...reader.notes] };
}

function holderOf(step: Step): string | string[] {
  if (step.kind === "fact") return step.of === "poddisruptionbudgets" ? budgetKeyOf(step.key) : [];
  return step.kind === "scale" ? workloadKeyOf(step.pod) : step.kind === "task" ? workloadKeyOf(step.task.pod) : [];
}

/** Deletion costs need a right that the chart does not grant by default, so a replay counts on them only if it saw one. */
const flagsInForce = ({ flags, sawDeletionCosts }: Recording): PlannerFlags =>
  sawDeletionCosts ? flags : { ...flags, values: { ...flags.values, "set-pod-deletion-cost": false } };

/** The recorded flags are the defaults of those that were typed. */
export async function termsOfRecording(typed: HistoryFlags, recording: Recording): Promise<Terms> {
  const { groups, stretches, policy } = recording;
  const flags = flagsInForce(recording);
  const all = typed as Flags & WhatIfFlags;
  const models = groups.flatMap(({ reading: group, variants: [template], price }) =>
    template ? { group, template, price } : [],
  );
  const readings = groups.map(({ reading }) => reading);
  const scenario = {
    settings: settingsFrom(overlay(flags, all), policy),
    controlPlane: await controlPlaneFrom(all, recording.controlPlane),
    groups: typed.given.has("cloud-provider") ? readings : withBounds(readings, typed.nodes),
    unblocked: new Set<string>(),
  };
  const holders = (): string[] =>
    stretches.flatMap(({ facts, steps }) => [
      ...facts.flatMap(([of, { key }]) => (of === "poddisruptionbudgets" ? budgetKeyOf(key) : [])),
      ...steps.flatMap(holderOf),
    ]);
  const catalogue = await loadCatalogue(typed, models, { ...recording, cluster: new Cluster() });
  return amend({ scenario, flags, models, catalogue, holders }, all);
}

/** The arguments that change what is played, as they were typed. */
export function changesIn(args: readonly string[], terms: Terms, alsoOf: readonly string[] = []): string[] {
  const others = ["policy-file", "scheduler-config-file", "feature-gates", "nodes", "scan-interval", ...alsoOf];
  const changes: string[] = [];
  for (const [i, argument] of args.entries()) {
    const name = /^--([^=]+)/.exec(argument)?.[1]?.replaceAll("_", "-") ?? "";
    if (!(name in terms.flags.values) && !(name in WHAT_IF_OPTIONS) && !others.includes(name)) continue;
    const isWhole = argument.includes("=") || { ...FLAGS, ...WHAT_IF_OPTIONS }[name as FlagName]?.type === bool;
    changes.push(isWhole ? argument : `${argument}=${args[i + 1]}`);
  }
  return changes;
}
