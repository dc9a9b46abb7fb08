/**
 * While new nodes join, the scheduler fills them in its own order, and for a moment some pods seem to be left over.
 * Buying for them then would buy twice, so they wait until it has settled.
 */
import { SECOND_MS } from "../../model/duration.ts";
import type { Pod } from "../../model/pod.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { type NodeGroupState, upcomingOf } from "../state/cluster-state.ts";
import type { AssumedPods, BoughtNodes, ScaleUpContext } from "./context.ts";

const SHORTEST_WAIT_MS = SECOND_MS;
const LONGEST_WAIT_MS = 30 * SECOND_MS;

type ShapesByGroup = Map<NodeGroupState, Set<string>>;

/** The cloud has yet to show in which zones it puts the new nodes. */
const isUndecided = (group: NodeGroupState): boolean => group.variants.length > 1 && upcomingOf(group) > 0;

/** Gives for a pod the group whose joining nodes it should wait for. */
export function awaitedGroupOf(
  context: ScaleUpContext,
  assumed: AssumedPods,
): (pod: Pod) => NodeGroupState | undefined {
  let latestMs = -Infinity;
  for (const { state, sinceMs } of context.stored.startups.values())
    if (state === "started") latestMs = Math.max(latestMs, sinceMs);
  const unsettled = context.projected.upcoming.size > 0 || [...assumed.values()].some(({ planned }) => !planned);
  const settledMs = latestMs + (unsettled ? LONGEST_WAIT_MS : SHORTEST_WAIT_MS);

  const byShape = new Map<string, NodeGroupState>();
  for (const group of context.groups) {
    const { purchase } = group.stored;
    if (!purchase || (purchase.lastMs >= latestMs && !isUndecided(group))) continue;
    for (const shape of purchase.shapes) byShape.set(shape, group);
    context.requeueAt(settledMs);
  }
  return (pod) => {
    const group = byShape.get(pod.shape.id);
    if (!group || pod.createdMs > (group.stored.purchase?.lastMs ?? -Infinity)) return undefined;
    return isUndecided(group) || context.nowMs < settledMs ? group : undefined;
  };
}

export function shapesBoughtFor(bought: BoughtNodes, assumed: AssumedPods): ShapesByGroup {
  const shapes: ShapesByGroup = new Map();
  for (const [{ shape }, host] of assumed) {
    const group = bought.get(host);
    if (group) getOrCreate(shapes, group, () => new Set()).add(shape.id);
  }
  return shapes;
}

/** Stores, for each group, the shapes that it was grown for while pods of them are among the `pending`. */
export function rememberPurchases({ groups, nowMs }: ScaleUpContext, boughtFor: ShapesByGroup, pending: Pod[]): void {
  const waiting = new Set(pending.map(({ shape }) => shape.id));
  for (const group of groups) {
    const { purchase } = group.stored;
    const earlier = purchase?.shapes.filter((shape) => waiting.has(shape)) ?? [];
    const now = boughtFor.get(group);
    const open = purchase && earlier.length > 0 ? { ...purchase, shapes: earlier } : undefined;
    group.stored.purchase = now
      ? { shapes: [...new Set([...earlier, ...now])], firstMs: open?.firstMs ?? nowMs, lastMs: nowMs }
      : open;
  }
}
