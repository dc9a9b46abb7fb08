import { csvOfStatement, type Period, showStatement, statementOf, withinNamespace } from "../../inspect/cost.ts";
import { type Origin, type Progress, planFor } from "../../inspect/situation.ts";
import { findSubject } from "../../inspect/subject.ts";
import { type Page, printable } from "../../inspect/views/page.ts";
import { InputError } from "../../model/errors.ts";
import { type Bill, billOf, byNamespace, type PayerOf, payerNamed } from "../../report/cost/bill.ts";
import { ESTIMATES } from "../../report/wording/phrases.ts";
import { own } from "../flags/flag.ts";
import { payer } from "../flags/formats.ts";
import type { Parsed } from "../flags/syntax.ts";
import { oneOf, string } from "../flags/types.ts";
import { loadSituation } from "../inspection/load.ts";
import { ALL_NAMESPACES_OPTION, parseCommand, type SourceFlags } from "../inspection/options.ts";
import { PERIOD_OPTIONS, periodOf } from "../inspection/period.ts";
import { print, withProgress } from "../inspection/terminal.ts";

export const COMMAND = {
  usage: "bellows cost [DIR] [--by namespace|workload|pod|label:KEY] [-n NAMESPACE] [options]",
  about:
    "Divides the price of the nodes among the pods by what they request, and shows the idle room apart.\n" +
    "With the DIR of a history, it divides what was spent.",
  options: {
    by: own(payer, "", "What to divide by. Unless given, by namespace, and with -n by workload."),
    namespace: own(string, "", "List only this namespace, and sum the others in one row. Also -n."),
    ...ALL_NAMESPACES_OPTION,
    ...PERIOD_OPTIONS,
    output: own(oneOf("text", "json", "csv"), "text", "A table, JSON for scripts, or CSV for a spreadsheet. Also -o."),
  },
  mostWords: 1,
};

type CostFlags = SourceFlags & Parsed<typeof COMMAND.options>;

/** A bill of the present has an origin, and one of a history has a period. */
interface Billed {
  readonly bill: Bill;
  readonly origin?: Origin;
  readonly period?: Period;
  readonly notes: readonly string[];
}

const namespaceOf = ({ scope }: CostFlags): string | undefined => (!scope?.isAll && scope?.namespace) || undefined;

async function billOfPresent(flags: CostFlags, payerOf: PayerOf, progress: Progress): Promise<Billed> {
  if (flags.given.has("since") || flags.given.has("until"))
    throw new InputError("--since and --until need the DIR of a history");
  const situation = await loadSituation(flags, progress);
  const [{ cluster }, name] = [situation.snapshot, namespaceOf(flags)];
  if (name) findSubject(cluster, { kind: "Namespace", name });
  const plan = planFor(situation);
  const sources = new Map(plan.groups.map(({ group, price }) => [group.id, price?.source]));
  const isEstimated = [...plan.nodes.values()].some(
    ({ group = "" }) => (sources.get(group) ?? "estimate") === "estimate",
  );
  return { bill: billOf(cluster, plan, payerOf), origin: situation.origin, notes: isEstimated ? [ESTIMATES] : [] };
}

async function billOfHistory(
  directory: string,
  flags: CostFlags,
  payerOf: PayerOf,
  progress: Progress,
): Promise<Billed> {
  const unused = (["from", "policy-file", "cloud-provider"] as const).find((name) => flags.given.has(name));
  if (unused) throw new InputError(`--${unused}: a history holds its own cluster and prices`);
  const [{ openHistory }, { BILLED_KINDS, spendingIn }] = [
    await import("../../history/reader.ts"),
    await import("../../inspect/spending.ts"),
  ];
  const reader = await openHistory(directory, { ...periodOf(flags), kinds: BILLED_KINDS });
  const spending = await spendingIn(reader, payerOf, progress);
  const isEstimated = [...reader.state.all("groups").values()].some(({ price }) => price?.source === "estimate");
  const estimates = "Some prices were estimates; the autoscaler's --policy-file takes your own.";
  return { ...spending, notes: [...reader.notes, ...(isEstimated ? [estimates] : [])] };
}

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const [directory = flags["history-dir"]] = flags.words;
  const by = flags.by || (namespaceOf(flags) ? "workload" : "namespace");
  const payerOf = withinNamespace(payerNamed(by) ?? byNamespace, namespaceOf(flags));
  const { bill, period, origin, notes } = await withProgress((progress) =>
    directory ? billOfHistory(directory, flags, payerOf, progress) : billOfPresent(flags, payerOf, progress),
  );
  const statement = statementOf(bill, by, period);
  if (flags.output === "csv") {
    process.stdout.write(csvOfStatement(statement));
    for (const note of [...notes, ...(origin?.notes ?? [])]) process.stderr.write(`${printable(note)}\n`);
    return 0;
  }
  const show = (page: Page): void => {
    showStatement(page, statement);
    for (const note of notes) page.line(note, "yellow");
  };
  print(flags.output, { value: { ...statement, notes }, origin, show });
  return 0;
}
