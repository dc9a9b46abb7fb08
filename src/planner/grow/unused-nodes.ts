/** Whatever the cause, a group whose new nodes keep going unused by the pods that they were bought for is backed off. */
import { SECOND_MS } from "../../model/duration.ts";
import { activeBackoff, failScaleUp } from "../backoff.ts";
import type { Draft } from "../draft.ts";
import { type Pool, upcomingOf } from "../survey/fleet.ts";

const MOST_PURCHASES = 3;
/** The scheduler retries a pod within ten seconds of a new node. */
const SCHEDULING_MS = 30 * SECOND_MS;
const MOST_SHAPES = 100;

export const UNUSED_NODES_CODE = "nodesUnused";

/** Records a purchase for pending pods. Those made before the last one's nodes came count as one. */
export function notePurchase({ nowMs }: Draft, { memory }: Pool, shapes: Iterable<string>): void {
  const { unused } = memory;
  memory.unused = {
    purchases: (unused?.purchases ?? 0) + (unused && unused.landedMs === undefined ? 0 : 1),
    shapes: [...new Set([...shapes, ...(unused?.shapes ?? [])])].slice(0, MOST_SHAPES),
    firstMs: unused?.firstMs ?? nowMs,
    lastMs: nowMs,
  };
}

/** Whether the scheduler is about to show if the last allowed purchase was of use. The group does not grow meanwhile. */
export function awaitsUse({ memory: { unused, backoff } }: Pool): boolean {
  if (unused?.landedMs === undefined || unused.purchases < MOST_PURCHASES) return false;
  return (backoff?.failedMs ?? -Infinity) < unused.landedMs;
}

export function reviewUse(draft: Draft, pool: Pool): void {
  const { memory, members } = pool;
  const { unused } = memory;
  if (!unused) return;
  const arrivals = members.flatMap(({ node }) => {
    const arrival = draft.memory.arrivals.get(node.key);
    return arrival && arrival.sinceMs > unused.firstMs ? { ...arrival, name: node.key } : [];
  });
  const shapes = new Set(unused.shapes);
  const isUsed = ({ name }: { name: string }): boolean =>
    [...draft.cluster.loadOf(name).pods].some(({ shape }) => shapes.has(shape.id));
  if (arrivals.some(isUsed) || draft.nowMs > unused.lastMs + draft.settings.grow.backoff.resetMs) {
    memory.unused = undefined;
    return;
  }
  const hasLanded = arrivals.some(({ state, sinceMs }) => state !== "starting" && sinceMs > unused.lastMs);
  const landedMs = unused.landedMs ?? (hasLanded ? draft.nowMs : undefined);
  memory.unused = { ...unused, landedMs };

  const message = `${unused.purchases} times in a row, no pod for which nodes were bought went on to use them`;
  if (awaitsUse(pool) && !draft.isBefore((landedMs ?? 0) + SCHEDULING_MS)) {
    failScaleUp(draft, pool, Math.max(1, upcomingOf(pool)), { kind: "other", code: UNUSED_NODES_CODE, message });
  }
  if (activeBackoff(draft, pool)?.failure.code !== UNUSED_NODES_CODE) return;
  const cure = "Read the FailedScheduling events of those pods, and compare the group's nodes with `bellows doctor`.";
  draft.warn("NodesUnused", `Group ${pool.id} is backed off: ${message}. ${cure}`, pool.id);
}
