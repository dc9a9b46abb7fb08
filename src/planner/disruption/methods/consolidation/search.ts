/** Finds the best next option within a fixed effort. */
import { ZONE_LABEL } from "../../../../model/labels.ts";
import { type Pod, podPath } from "../../../../model/pod.ts";
import type { ConsolidationHold } from "../../../../model/reasons.ts";
import type { ManagedNode } from "../../nodes.ts";
import { ARRIVAL_ORDERS, type Relocation } from "../../simulate-drain.ts";
import type { Option, PricedNode, SearchContext } from "./candidates.ts";
import { isWorthwhile, keepingLikeNodes, Options } from "./options.ts";

/** Filter runs that each of a search's three stages may spend on simulations. */
const EFFORT = 250_000;
/** The effort and the orders of arrival under `Settings.coarse`. */
const COARSE = { effort: 25_000, orders: ARRIVAL_ORDERS.slice(0, 2) };
/** How many nodes may be added to an option for pods that the scheduler would leave over. */
const MOST_REPAIRS = 4;

export interface Finding {
  readonly option: Option;
  /** The nodes that later commands are likely to take. They get the soft taint, so that pods move once. */
  readonly consolidatable: readonly string[];
}

/** The nodes that bear the soft taint while these are consolidatable. */
export const softTaintedWith = (context: SearchContext, consolidatable: Iterable<string>): ReadonlySet<string> =>
  new Set(
    context.settings.scaleDown.maxSoftTaints > 0 ? [...consolidatable, ...context.stored.unneededSinceMs.keys()] : [],
  );

function noteRefusal({ stored, nowMs }: SearchContext, node: string, hold: ConsolidationHold): void {
  stored.refusals.set(node, { reason: { kind: "consolidation", hold }, atMs: nowMs });
}

function keepsZones(context: SearchContext, option: Option): boolean {
  const zone = context.topology.zoneUnbalancedBy(option);
  if (zone === undefined) return true;
  for (const { host, member } of option.nodes)
    if (member.node.labels[ZONE_LABEL] === zone) noteRefusal(context, host.name, { why: "zone-balance", zone });
  return false;
}

function keepsSpending(context: SearchContext, members: readonly ManagedNode[], { replacements }: Option): boolean {
  const obstacle = context.ledger.spending.obstacleTo(members, replacements);
  if (obstacle) for (const { node } of members) noteRefusal(context, node.key, { why: "spending-cap", obstacle });
  return !obstacle;
}

/** Whether the rules allow an option, wherever its pods would go. */
export function isAllowed(context: SearchContext, option: Option): boolean {
  const { ledger, replacementGroups } = context;
  const { nodes, replacements } = option;
  const members = nodes.map(({ member }) => member);
  // Were one of several nodes out of stock, the others would be bought and given back at every try.
  const failedLately = replacements.some(
    ({ stored: { backoff }, members }) =>
      backoff &&
      context.nowMs < backoff.failedMs + context.settings.scaleUp.backoff.resetMs &&
      !members.some(({ node }) => node.createdMs > backoff.failedMs),
  );
  return (
    isWorthwhile(context, option) &&
    !(failedLately && new Set(replacements).size > 1) &&
    replacements.every((group) => replacementGroups.includes(group)) &&
    ledger.hasSurgeRoomFor(replacements) &&
    !ledger.minimums.brokenBy(members) &&
    keepsSpending(context, members, option) &&
    keepsZones(context, option)
  );
}

/**
 * A pod that speaks against an option. Every pod must find a node in all orders of arrival. In the first order and in
 * all but one of the others, each must also land on a node that is meant to stay and is of no lower priority, and
 * its workload must stay as spread as it prefers.
 */
export function leftOverPod(context: SearchContext, option: Option, softTainted: ReadonlySet<string>): Pod | undefined {
  const { ledger, scaleUp } = context;
  const priorityAt = (place: Relocation["to"]): number => {
    const group = typeof place === "string" ? context.members.get(place)?.group : place;
    // A node outside the groups ranks with the best: it is paid for anyway.
    return group ? scaleUp.priorityOf(group.id) : Infinity;
  };
  const isMisplaced = ({ from, to, isLastResort }: Relocation): boolean =>
    isLastResort || priorityAt(to) < priorityAt(from);
  const moved = new Map(option.nodes.map(({ host, drain }) => [host.name, drain.moved]));
  let badOrders = 0;
  for (const order of context.settings.coarse ? COARSE.orders : ARRIVAL_ORDERS) {
    const result = ledger.simulation.simulateDrain({ ...option, moved, softTainted }, order);
    if (result.kind === "no-room") return result.pod;
    const crowded = context.topology.crowdedBy(result.relocations);
    const misplaced = result.relocations.find(isMisplaced) ?? crowded;
    if (!misplaced || (order > 0 && ++badOrders <= 1)) continue;
    if (crowded) noteRefusal(context, crowded.from, { why: "spread", pod: podPath(crowded.pod) });
    return misplaced.pod;
  }
  return undefined;
}

/** As many nodes as can go together with nothing bought. */
function removal(
  context: SearchContext,
  nodes: readonly PricedNode[],
  softTainted: ReadonlySet<string>,
): Option | undefined {
  const { simulation } = context.ledger;
  const effortEnds = simulation.effort + (context.settings.coarse ? COARSE.effort : EFFORT);
  // The first nodes can mostly go together, which is far cheaper to try than to add them one by one.
  const first = { nodes: nodes.slice(0, context.settings.consolidation.maxNodes), replacements: [], destinations: [] };
  if (context.settings.coarse && isAllowed(context, first) && !leftOverPod(context, first, softTainted)) return first;
  let best: Option | undefined;
  for (const node of nodes) {
    const option = { nodes: [...(best?.nodes ?? []), node], replacements: [], destinations: [] };
    if (option.nodes.length > context.settings.consolidation.maxNodes || simulation.effort > effortEnds) break;
    if (isAllowed(context, option) && !leftOverPod(context, option, softTainted)) best = option;
  }
  return best;
}

/** The first that holds as it is; failing that, the first that holds with nodes added for the pods left over. */
function replacement(context: SearchContext, options: Options, softTainted: ReadonlySet<string>): Option | undefined {
  const { simulation } = context.ledger;
  const effortEnds = simulation.effort + (context.settings.coarse ? COARSE.effort : EFFORT);
  const queue = options.ranked().map((option) => ({ option, repairs: 0 }));
  for (const { option, repairs } of queue) {
    if (simulation.effort > effortEnds) break;
    if (!isAllowed(context, option)) continue;
    const leftOver = leftOverPod(context, option, softTainted);
    if (!leftOver) return option;
    const group = repairs < MOST_REPAIRS ? options.groupFor(leftOver, option) : undefined;
    if (!group) continue;
    const repaired = keepingLikeNodes({ ...option, replacements: [...option.replacements, group] });
    queue.push({ option: repaired, repairs: repairs + 1 });
  }
  return undefined;
}

export function search(context: SearchContext, nodes: readonly PricedNode[]): Finding | undefined {
  if (nodes.length === 0) return undefined;
  const options = new Options(context, nodes);
  const consolidatable = options.consolidatable.map(({ host }) => host.name);
  const softTainted = softTaintedWith(context, consolidatable);
  const option = removal(context, nodes, softTainted) ?? replacement(context, options, softTainted);
  if (option) return { option, consolidatable };

  // No command will take the consolidatable nodes, so their room may as well be used.
  const last = consolidatable.length > 0 ? removal(context, nodes, softTaintedWith(context, [])) : undefined;
  const destinations = consolidatable.filter((name) => !last?.nodes.some(({ host }) => host.name === name));
  return last && { option: { ...last, destinations }, consolidatable };
}
