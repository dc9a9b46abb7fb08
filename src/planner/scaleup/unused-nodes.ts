/** Whatever the cause, a group whose new nodes keep going unused by the pods that they were bought for is backed off. */
import { SECOND_MS } from "../../model/duration.ts";
import type { PlanContext } from "../context.ts";
import { activeBackoff, failScaleUp } from "../state/backoff.ts";
import { type NodeGroupState, upcomingOf } from "../state/cluster-state.ts";
import { runsShape, usageOf } from "../state/usage.ts";

const MOST_PURCHASES = 3;
/** The scheduler retries a pod within ten seconds of a new node. */
export const SCHEDULING_MS = 30 * SECOND_MS;
const MOST_SHAPES = 100;

const UNUSED_NODES_CODE = "nodesUnused";

/** Records a purchase for pending pods. Those made before the last one's nodes came count as one. */
export function notePurchase({ nowMs }: PlanContext, { stored }: NodeGroupState, shapes: Iterable<string>): void {
  const { unused } = stored;
  stored.unused = {
    purchases: (unused?.purchases ?? 0) + (unused && unused.landedMs === undefined ? 0 : 1),
    shapes: [...new Set([...shapes, ...(unused?.shapes ?? [])])].slice(0, MOST_SHAPES),
    firstMs: unused?.firstMs ?? nowMs,
    lastMs: nowMs,
  };
}

/** The nodes of the last allowed purchase have joined. The group does not grow until it is known whether pods use them. */
export function awaitsUse({ stored: { unused, backoff } }: NodeGroupState): boolean {
  if (unused?.landedMs === undefined || unused.purchases < MOST_PURCHASES) return false;
  return (backoff?.failedMs ?? -Infinity) < unused.landedMs;
}

/** Other pods count once these no longer wait, as when a rollout's pod gets the room of the one that it replaces. */
function areUsed(context: PlanContext, nodes: readonly string[], shapes: readonly string[]): boolean {
  if (nodes.some((name) => runsShape(context, name, shapes))) return true;
  const runsOthers = nodes.some((name) => usageOf(context, name).workloadCount > 0);
  return runsOthers && ![...context.cluster.unboundPods].some(({ shape }) => shapes.includes(shape.id));
}

export function reviewUse(context: PlanContext, group: NodeGroupState): void {
  const { stored, members } = group;
  const { unused } = stored;
  if (!unused) return;
  const startups = members.flatMap(({ node }) => {
    const startup = context.stored.startups.get(node.key);
    return startup && startup.sinceMs > unused.firstMs ? { ...startup, name: node.key } : [];
  });
  const isUsed = areUsed(
    context,
    startups.map(({ name }) => name),
    unused.shapes,
  );
  if (isUsed || context.nowMs > unused.lastMs + context.settings.scaleUp.backoff.resetMs) {
    stored.unused = undefined;
    return;
  }
  const hasLanded = startups.some(({ state, sinceMs }) => state !== "starting" && sinceMs > unused.lastMs);
  const landedMs = unused.landedMs ?? (hasLanded ? context.nowMs : undefined);
  stored.unused = { ...unused, landedMs };

  const message = `${unused.purchases} times in a row, no pod for which nodes were bought went on to use them`;
  const dueMs = awaitsUse(group) ? (landedMs ?? 0) + SCHEDULING_MS : Infinity;
  context.requeueAt(dueMs);
  if (context.nowMs >= dueMs)
    failScaleUp(context, group, Math.max(1, upcomingOf(group)), { kind: "other", code: UNUSED_NODES_CODE, message });
  if (activeBackoff(context, group)?.failure.code !== UNUSED_NODES_CODE) return;
  const cure = "Read the FailedScheduling events of those pods, and compare the group's nodes with `bellows doctor`.";
  context.warn("NodesUnused", `Group ${group.id} is backed off: ${message}. ${cure}`, group.id);
}
