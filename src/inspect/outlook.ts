/** `bellows plan`: the next pass, and where the passes after it lead. */
import { HOURS_PER_MONTH } from "../model/duration.ts";
import type { LifecycleCause, Roll } from "../model/lifecycle.ts";
import type { Action, Plan, Price } from "../model/plan.ts";
import { podPath } from "../model/pod.ts";
import { isUnneeded } from "../report/findings.ts";
import { describeIntent, podsText } from "../report/wording/action.ts";
import { describeRoll } from "../report/wording/lifecycle.ts";
import { explainNode, REMOVAL_CAUSES } from "../report/wording/node.ts";
import { counted, dollars, ESTIMATES, percent, someOf } from "../report/wording/phrases.ts";
import type { Addition } from "./additions.ts";
import { type Forecast, settle } from "./forecast.ts";
import { type Overview, overviewOf, stuckIn, stuckText } from "./overview.ts";
import { type Progress, planFor, type Situation } from "./situation.ts";
import type { Page } from "./views/page.ts";

const MOST_ROWS = 20;
const PRICE_WORDS: Record<Price["source"], string> = { override: "policy", provider: "cloud", estimate: "estimate" };

interface Total {
  readonly nodes: number;
  readonly perHour: number;
}

export interface Outlook {
  readonly additions: readonly Addition[];
  readonly actions: readonly (Record<string, unknown> & { readonly text: string })[];
  /** Nodes whose timers run. */
  readonly unneeded: readonly { readonly node: string; readonly pricePerHour: number; readonly cause: string }[];
  /** Nodes that must be replaced, and whose drain has not begun. */
  readonly due: readonly { readonly node: string; readonly due: LifecycleCause; readonly cause: string }[];
  readonly groups: readonly {
    readonly id: string;
    readonly min: number;
    readonly max: number;
    readonly price: Price | undefined;
    readonly now: number;
    readonly settled: number;
    readonly roll?: Roll | undefined;
  }[];
  readonly bill: {
    readonly now: Total;
    readonly afterActions: Total;
    readonly settled: Total;
    readonly settledWithoutAdditions?: Total | undefined;
  };
  readonly evictions: number;
  /** False when looking ahead was cut short, so that `settled` is only a point on the way. */
  readonly complete: boolean;
  /** Whether `settled` comes from the coarser simulation that a large cluster's consolidation gets. */
  readonly coarse: boolean;
  /** What is left once it has settled. */
  readonly remaining: Overview;
}

function describe(action: Action, plan: Plan): Outlook["actions"] {
  if (action.kind === "drain") {
    const { node, group, cause, pods } = action;
    const evicting = pods.length > 0 ? `, evicting ${podsText(pods)}` : "";
    const text = `remove ${node} of ${group} because ${REMOVAL_CAUSES[cause]}${evicting}`;
    return [{ ...action, pods: pods.map(podPath), text }];
  }
  const text =
    action.kind === "release"
      ? `lift the deletion taint of ${action.node}, as ${action.why}`
      : describeIntent(action, plan);
  return text === undefined ? [] : [{ ...action, text }];
}

function totalsOf({ nodes, groups, actions, bill }: Plan): { now: Total; afterActions: Total } {
  const present = [...nodes.values()].filter(({ state }) => state !== "deleting");
  const leaving = present.filter(({ reason }) => reason.kind === "removing");
  const bought = actions.reduce((sum, action) => sum + (action.kind === "grow" ? action.to - action.from : 0), 0);
  const count = groups.reduce((sum, { upcoming, counts }) => sum + upcoming - counts.starting, present.length);
  const released = leaving.reduce((sum, { pricePerHour }) => sum + pricePerHour, 0);
  return {
    now: { nodes: count - bought, perHour: bill.current },
    afterActions: { nodes: count - leaving.length, perHour: bill.current + bill.bought - released },
  };
}

const endOf = ({ plan }: Forecast): Total => totalsOf(plan).now;

/** `before` is the situation without the additions. */
export function outlookOf(
  situation: Situation,
  { additions, before }: { additions: readonly Addition[]; before: Situation },
  progress: Progress,
): Outlook {
  const plan = planFor(situation);
  const forecast = settle(situation, progress);
  const baseline = additions.length > 0 ? settle(before, progress) : undefined;
  const ends = new Map(forecast.plan.groups.map(({ group }) => [group.id, group.target]));
  const sizes = new Map(plan.groups.map(({ group }) => [group.id, group.target]));
  const created = forecast.plan.groups.filter(({ group }) => !sizes.has(group.id));
  return {
    additions,
    actions: plan.actions.flatMap((action) => describe(action, plan)),
    unneeded: [...plan.nodes]
      .filter(([, { reason }]) => isUnneeded(reason) && reason.kind !== "removing" && !reason.due)
      .map(([node, { pricePerHour, reason }]) => ({
        node,
        pricePerHour,
        cause: explainNode(reason, situation.nowMs).cause,
      })),
    due: [...plan.nodes].flatMap(([node, { reason }]) =>
      reason.due ? { node, due: reason.due, cause: explainNode(reason, situation.nowMs).cause } : [],
    ),
    groups: [...plan.groups, ...created].map(({ group: { id, min, max }, price, roll }) => ({
      id,
      min,
      max,
      price,
      now: sizes.get(id) ?? 0,
      settled: ends.get(id) ?? 0,
      roll,
    })),
    bill: { ...totalsOf(plan), settled: endOf(forecast), settledWithoutAdditions: baseline && endOf(baseline) },
    evictions: forecast.evictions,
    complete: forecast.settled && baseline?.settled !== false,
    coarse: forecast.coarse,
    remaining: overviewOf(forecast.plan, forecast.nowMs),
  };
}

const monthly = (perHour: number): string => `$${Math.round(perHour * HOURS_PER_MONTH).toLocaleString("en-US")}`;

function changeText(from: Total, to: Total): string {
  const change = to.perHour - from.perHour;
  if (Math.abs(change) < 0.0005) return "";
  const sign = change < 0 ? "-" : "+";
  const share = from.perHour > 0 ? ` (${sign}${percent(Math.abs(change) / from.perHour)})` : "";
  return `${sign}${monthly(Math.abs(change))} a month${share}`;
}

function showSome(page: Page, lines: readonly string[]): void {
  for (const line of lines.slice(0, MOST_ROWS)) page.item("  ", `${line}.`);
  if (lines.length > MOST_ROWS) page.line(`  And ${lines.length - MOST_ROWS} more, which -o json lists.`);
}

function showBill(page: Page, { bill, complete, coarse, evictions, groups }: Outlook): void {
  const row = (title: string, total: Total, from: Total) => ({
    cells: [title, total.nodes, dollars(total.perHour), monthly(total.perHour), changeText(from, total)],
  });
  const [end, without] = [complete ? "settled" : "as far as was followed", bill.settledWithoutAdditions];
  const ends = without
    ? [row(`${end}, without the manifests`, without, bill.now), row(`${end}, with them`, bill.settled, without)]
    : [row(end, bill.settled, bill.now)];
  const rows = [row("now", bill.now, bill.now), row("after these actions", bill.afterActions, bill.now), ...ends];
  page.heading("Bill").table(["WHEN", ">NODES", ">AN HOUR", ">A MONTH", "CHANGE"], rows).blank();
  if (evictions > 0) page.line(`Getting there takes ${counted(evictions, "eviction")}.`);
  if (coarse) page.line("In a cluster this large, consolidation is followed coarsely, so its outcome is approximate.");
  if (!complete) page.line("Looking ahead reached its limit before the cluster had settled.", "yellow");
  if (groups.some(({ price }) => price?.source === "estimate")) {
    page.line(ESTIMATES);
  }
}

export function showOutlook(page: Page, outlook: Outlook): void {
  const { additions, actions, unneeded, due, groups, remaining } = outlook;
  if (additions.length > 0) {
    const rows = additions.map(({ workload, pods, onExistingNodes, replaced }) => ({
      cells: [workload, pods, onExistingNodes, pods - onExistingNodes, replaced],
    }));
    page.heading("Added").table(["WORKLOAD", ">PODS", ">FIT NOW", ">NEED A NODE", ">REPLACED"], rows);
  }
  page.heading("Bellows would now");
  showSome(page, actions.length > 0 ? actions.map(({ text }) => text) : ["buy nothing and remove nothing"]);
  if (unneeded.length > 0) page.heading("Nodes that would go next");
  showSome(
    page,
    unneeded.map(({ node, pricePerHour, cause }) => `${node} (${dollars(pricePerHour)} an hour): ${cause}`),
  );
  if (due.length > 0) page.heading("Nodes to be replaced");
  showSome(page, [
    ...groups.flatMap(({ id, roll }) => (roll ? `Group ${id}: ${describeRoll(roll)}` : [])),
    ...due.map(({ node, cause }) => `${node}: ${cause}`),
  ]);

  const rows = groups.map(({ id, min, max, price, now, settled }) => ({
    cells: [id, min, max, now, settled, price ? `${dollars(price.perHour)} (${PRICE_WORDS[price.source]})` : "unknown"],
  }));
  page.heading("Groups").table(["GROUP", ">MIN", ">MAX", ">NOW", ">SETTLED", "A NODE AN HOUR"], rows);
  showBill(page, outlook);
  if (stuckIn(remaining.pods).count + stuckIn(remaining.nodes).count > 0) {
    page.heading(`Left at the end: ${stuckText(remaining).replace(/^No/, "no")}`);
    for (const { names, stuck, cause, cure } of remaining.pods) {
      if (!stuck) continue;
      page.item("  ", `${someOf(names)}: ${cause}.`);
      page.item("    Cure: ", cure && `${cure}.`, "green");
    }
    for (const { names, stuck, title, perHour } of remaining.nodes) {
      if (stuck) page.item("  ", `${someOf(names)} (${dollars(perHour)} an hour): ${title}.`);
    }
  }
}
