/** `bellows cost`: a bill as rows that sum exactly to its total, however they are printed. */
import { HOUR_MS, HOURS_PER_MONTH } from "../model/duration.ts";
import type { Bill, PayerOf } from "../report/cost/bill.ts";
import { roundedTogether } from "../report/cost/rounding.ts";
import { percent, span } from "../report/wording/phrases.ts";
import { csvOf } from "./views/csv.ts";
import type { Page } from "./views/page.ts";

const MOST_ROWS = 50;
const EXACT_DECIMALS = 6;
const ELSEWHERE = "(other namespaces)";

/** The recorded time that a bill is the mean of. `hours` leaves out the gaps. */
export interface Period {
  readonly from: string;
  readonly to: string;
  readonly hours: number;
}

export interface CostRow {
  /** `other` stands for several that are not listed. */
  readonly kind: "pods" | "other" | "idle" | "upcoming";
  readonly name: string;
  readonly pods: number;
  readonly perHour: number;
  /** For the period, or without one for a month. */
  readonly dollars: number;
}

export interface Statement {
  readonly by: string;
  readonly period?: Period | undefined;
  readonly rows: readonly CostRow[];
  readonly total: Pick<CostRow, "pods" | "perHour" | "dollars">;
}

/** The pods of other namespaces share one row, so the total is still the cluster's. */
export const withinNamespace = (payerOf: PayerOf, namespace: string | undefined): PayerOf =>
  namespace === undefined
    ? payerOf
    : (pod, cluster) => (pod.shape.namespace === namespace ? payerOf(pod, cluster) : ELSEWHERE);

type Decimals = Record<keyof Statement["total"], number>;

function rounded(rows: readonly CostRow[], decimals: Decimals): Pick<Statement, "rows" | "total"> {
  const column = (field: keyof Decimals) =>
    roundedTogether(
      rows.map((row) => row[field]),
      decimals[field],
    );
  const [pods, perHour, dollars] = [column("pods"), column("perHour"), column("dollars")];
  return {
    rows: rows.map((row, i) => ({
      ...row,
      pods: pods.parts[i] ?? 0,
      perHour: perHour.parts[i] ?? 0,
      dollars: dollars.parts[i] ?? 0,
    })),
    total: { pods: pods.total, perHour: perHour.total, dollars: dollars.total },
  };
}

export function statementOf({ charges, idlePerHour, upcomingPerHour }: Bill, by: string, period?: Period): Statement {
  const row = (kind: CostRow["kind"], name: string, perHour: number, pods = 0): CostRow => ({
    kind,
    name,
    pods,
    perHour,
    dollars: perHour * (period?.hours ?? HOURS_PER_MONTH),
  });
  const charged = charges.map(({ name, perHour, pods }) =>
    row(name === ELSEWHERE ? "other" : "pods", name, perHour, pods),
  );
  const rows = [
    ...charged.toSorted((a, b) => Number(a.kind === "other") - Number(b.kind === "other")),
    row("idle", "(idle)", idlePerHour),
    ...(upcomingPerHour > 0 ? [row("upcoming", "(upcoming)", upcomingPerHour)] : []),
  ];
  return { by, period, ...rounded(rows, { pods: 2, perHour: EXACT_DECIMALS, dollars: EXACT_DECIMALS }) };
}

/** There is no row for the total, so that a column can be summed. */
export const csvOfStatement = ({ rows, period }: Statement): string =>
  csvOf(
    ["kind", "name", "pods", "dollars_per_hour", period ? "dollars_spent" : "dollars_per_month"],
    rows.map(({ kind, name, pods, perHour, dollars }) => [kind, name, pods, perHour, dollars]),
  );

function folded(rows: readonly CostRow[]): readonly CostRow[] {
  const hidden = rows.filter(({ kind }) => kind === "pods").slice(MOST_ROWS);
  if (hidden.length < 2) return rows;
  const sumOf = (field: keyof Decimals): number => hidden.reduce((sum, row) => sum + row[field], 0);
  const sums = { pods: sumOf("pods"), perHour: sumOf("perHour"), dollars: sumOf("dollars") };
  return rows.toSpliced(MOST_ROWS, hidden.length, { kind: "other", name: `(${hidden.length} more)`, ...sums });
}

const money = (amount: number, decimals: number): string =>
  `$${amount.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals })}`;

export function showStatement(page: Page, { by, period, rows: exact, total: whole }: Statement): void {
  const decimals = { pods: period ? 1 : 0, perHour: 3, dollars: 2 };
  const listed = folded(exact);
  const { rows, total } = rounded(listed, decimals);
  const cellsOf = (name: string, { pods, perHour, dollars }: Statement["total"], exactPerHour = 0) => ({
    cells: [
      name,
      pods > 0 ? pods.toFixed(decimals.pods) : "",
      money(perHour, decimals.perHour),
      money(dollars, decimals.dollars),
      whole.perHour > 0 ? percent(exactPerHour / whole.perHour) : "",
    ],
  });
  if (period) page.heading(`From ${period.from} to ${period.to}, with ${span(period.hours * HOUR_MS)} recorded`);
  const titles = [
    by.replace(/^label:/, "").toUpperCase(),
    ">PODS",
    ">AN HOUR",
    period ? ">SPENT" : ">A MONTH",
    ">SHARE",
  ];
  const lines = rows.map((row, i) => cellsOf(row.name, row, listed[i]?.perHour));
  page.table(titles, [...lines, cellsOf("Total", total, whole.perHour)]).blank();
  if (period) page.line("Pods and dollars an hour are means over the recorded time.", "dim");
  page.line("Pods pay for what they request. Idle is the room that no pod requests.", "dim");
  if (rows.length < exact.length) page.line("-o csv and -o json list every row.", "dim");
}
