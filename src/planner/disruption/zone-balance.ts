/** The balance of cores between zones, which a saving must not undo. */
import { amountOf, CPU, type Resources } from "../../model/resources.ts";
import type { StateContext } from "../state/cluster-state.ts";
import { zoneOf } from "../state/prediction/zones.ts";

/** An amount for each domain that has any. */
export type Tally = Map<string, number>;

export function add(tally: Tally, domain: string | undefined, amount: number): void {
  if (domain === undefined) return;
  const total = (tally.get(domain) ?? 0) + amount;
  if (total > 0) tally.set(domain, total);
  else tally.delete(domain);
}

/** The gap between the fullest and the emptiest of this many domains. */
export function skewOf(tally: Tally, domains = tally.size): number {
  const amounts = [...tally.values()];
  return Math.max(0, ...amounts) - (amounts.length < Math.max(1, domains) ? 0 : Math.min(...amounts));
}

export const coresOf = ({ capacity }: { readonly capacity: Resources }): number => amountOf(capacity, CPU);

/** Of the Ready nodes in groups, but for those that are being removed. */
export function coresByZone({ members, stored }: StateContext): Tally {
  const cores: Tally = new Map();
  for (const { node, group, state } of members.values())
    if (group && state === "ready" && !stored.removals.has(node.key)) add(cores, zoneOf(node), coresOf(node));
  return cores;
}

/** A zone that a change empties, or leaves further behind the others than before and than `nodeCores`. */
export function zoneLeftBehind(before: Tally, after: Tally, nodeCores: number): string | undefined {
  if (before.size < 2) return undefined;
  const coresLeft = (zone: string): number => after.get(zone) ?? 0;
  const [emptiest = ""] = [...before.keys()].sort((a, b) => coresLeft(a) - coresLeft(b));
  const gap = Math.max(...after.values()) - coresLeft(emptiest);
  return coresLeft(emptiest) === 0 || gap > Math.max(skewOf(before), nodeCores) ? emptiest : undefined;
}
