import { csvOfStatement, type Statement, showStatement, statementOf, withinNamespace } from "../../inspect/cost.ts";
import { type Origin, type Progress, planFor, withNotes } from "../../inspect/situation.ts";
import { findSubject } from "../../inspect/subject.ts";
import { printable } from "../../inspect/views/page.ts";
import { billOf, byNamespace, payerNamed } from "../../report/cost/bill.ts";
import { ESTIMATES } from "../../report/wording/phrases.ts";
import { own } from "../flags/flag.ts";
import { payer } from "../flags/formats.ts";
import type { Parsed } from "../flags/syntax.ts";
import { oneOf, string } from "../flags/types.ts";
import { loadSituation } from "../inspection/load.ts";
import { namespaceOptions, parseCommand, type SourceFlags } from "../inspection/options.ts";
import { print, withProgress } from "../inspection/terminal.ts";

export const COMMAND = {
  usage: "bellows cost [--by namespace|workload|pod|label:KEY] [-n NAMESPACE] [options]",
  about: "Divides the price of the nodes among the pods by what they request, and shows the idle room apart.",
  options: {
    by: own(payer, "", "What to divide by. Unless given, by namespace, and with -n by workload."),
    ...namespaceOptions("List only this namespace, and sum the others in one row."),
    namespace: own(string, "", "List only this namespace, and sum the others in one row. Also -n."),
    output: own(oneOf("text", "json", "csv"), "text", "A table, JSON for scripts, or CSV for a spreadsheet. Also -o."),
  },
};

type CostFlags = SourceFlags & Parsed<typeof COMMAND.options>;

async function statementFor(flags: CostFlags, progress: Progress): Promise<{ value: Statement; origin: Origin }> {
  const namespace = (!flags.scope?.isAll && flags.scope?.namespace) || undefined;
  const by = flags.by || (namespace ? "workload" : "namespace");
  const payerOf = withinNamespace(payerNamed(by) ?? byNamespace, namespace);

  const situation = await loadSituation(flags, progress);
  const { cluster } = situation.snapshot;
  if (namespace) findSubject(cluster, { kind: "Namespace", name: namespace });
  const plan = planFor(situation);
  const priced = new Set(
    plan.groups.filter(({ price }) => price && price.source !== "estimate").map(({ group }) => group.id),
  );
  const isEstimated = [...plan.nodes.values()].some(({ group }) => group === undefined || !priced.has(group));
  const { origin } = withNotes(situation, isEstimated ? [ESTIMATES] : []);
  return { value: statementOf(billOf(cluster, plan, payerOf), by), origin };
}

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const { value, origin } = await withProgress((progress) => statementFor(flags, progress));
  if (flags.output !== "csv") {
    print(flags.output, { value, origin, show: (page) => showStatement(page, value) });
    return 0;
  }
  process.stdout.write(csvOfStatement(value));
  for (const note of origin.notes) process.stderr.write(`${printable(note)}\n`);
  return 0;
}
