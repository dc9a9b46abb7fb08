/** What speaks against an option. */
import { type Pod, podPath } from "../../../../model/pod.ts";
import type { ConsolidationHold } from "../../../../model/reasons.ts";
import { zoneOf } from "../../../state/prediction/zones.ts";
import { nameOf } from "../../nodes.ts";
import { ARRIVAL_ORDERS, type DrainResult, type Relocation } from "../../simulate-drain.ts";
import { failureHoldOf, type Option, type SearchContext } from "./candidates.ts";
import { isWorthwhile } from "./options.ts";

export interface Objection {
  /** The pod that would be left over or misplaced. A further node may cure that. */
  readonly pod?: Pod;
  /** Where it is worth telling the user. */
  readonly explained?: { readonly nodes: readonly string[]; readonly hold: ConsolidationHold } | undefined;
}

function canBuyFor({ ledger, replacementGroups, nowMs, settings }: SearchContext, { replacements }: Option): boolean {
  // Were one of several nodes out of stock, the others would be bought and given back at every try.
  const failedLately = replacements.some(
    ({ stored: { backoff }, members }) =>
      backoff &&
      nowMs < backoff.failedMs + settings.scaleUp.backoff.resetMs &&
      !members.some(({ node }) => node.createdMs > backoff.failedMs),
  );
  return (
    !(failedLately && new Set(replacements).size > 1) &&
    replacements.every((group) => replacementGroups.includes(group)) &&
    ledger.hasSurgeRoomFor(replacements)
  );
}

/** Holds wherever the pods would go. */
function objectionByRules(context: SearchContext, option: Option): Objection | undefined {
  const { ledger, topology } = context;
  const members = option.nodes.map(({ member }) => member);
  if (!isWorthwhile(context, option) || !canBuyFor(context, option) || ledger.minimums.brokenBy(members)) return {};
  for (const member of option.replacements.length > 0 ? members : []) {
    const hold = failureHoldOf(context, member);
    if (hold) return { explained: { nodes: [nameOf(member)], hold } };
  }
  const obstacle = ledger.spending.obstacleTo(members, option.replacements);
  if (obstacle) return { explained: { nodes: members.map(nameOf), hold: { why: "spending-cap", obstacle } } };
  const zone = topology.zoneUnbalancedBy(option);
  if (zone === undefined) return undefined;
  const nodes = members.filter(({ node }) => zoneOf(node) === zone).map(nameOf);
  return { explained: { nodes, hold: { why: "zone-balance", zone } } };
}

/**
 * Every pod must find a node in all orders of arrival. In the first order and in all but one of the others, each must
 * also land on a node that is meant to stay and is of no lower priority, and its workload must stay as spread as it
 * prefers.
 */
function objectionByPlacement(
  context: SearchContext,
  option: Option,
  softTainted: ReadonlySet<string>,
): Objection | undefined {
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
  const objectionTo = (result: DrainResult, order: number): Objection | undefined => {
    if (result.kind === "no-room") return { pod: result.pod };
    const crowded = context.topology.crowdedBy(result.relocations);
    const misplaced = result.relocations.find(isMisplaced) ?? crowded;
    if (!misplaced || (order > 0 && ++badOrders <= 1)) return undefined;
    return {
      pod: misplaced.pod,
      explained: crowded && { nodes: [crowded.from], hold: { why: "spread", pod: podPath(crowded.pod) } },
    };
  };
  const orders = context.settings.coarse ? 2 : ARRIVAL_ORDERS;
  return ledger.simulation.findFault({ ...option, moved, softTainted }, objectionTo, { orders });
}

/** Judges an option, and stores an objection that explains why nodes stay. */
export function tryOption(
  context: SearchContext,
  option: Option,
  softTainted: ReadonlySet<string>,
): Objection | undefined {
  const objection = objectionByRules(context, option) ?? objectionByPlacement(context, option, softTainted);
  if (!objection?.explained) return objection;
  const { nodes, hold } = objection.explained;
  for (const node of nodes)
    context.stored.refusals.set(node, { reason: { kind: "consolidation", hold }, atMs: context.nowMs });
  return objection;
}
