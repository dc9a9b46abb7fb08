/** Notices that a machine is about to end: from the provider, or put on the Node by a termination handler. */
import { MINUTE_MS } from "../../model/duration.ts";
import type { Interruption } from "../../model/group.ts";
import { labelOf } from "../../model/labels.ts";
import type { NodeGroupState, NodeWithGroup, StateContext } from "./cluster-state.ts";

const SPOT: Interruption = { cause: "a spot interruption", reclaimed: true };
const MAINTENANCE: Interruption = { cause: "maintenance", reclaimed: false };

const BY_TAINT = new Map<string, Interruption>([
  ["aws-node-termination-handler/spot-itn", SPOT],
  ["aws-node-termination-handler/scheduled-maintenance", MAINTENANCE],
  ["aws-node-termination-handler/rebalance-recommendation", { cause: "a rebalance recommendation", reclaimed: false }],
  ["aws-node-termination-handler/asg-lifecycle-termination", { cause: "a lifecycle hook", reclaimed: false }],
  ["remediator.kubernetes.azure.com/unschedulable", MAINTENANCE],
]);
/** GKE sets it for a preemption and for maintenance alike. */
const GKE_TAINT = "cloud.google.com/impending-node-termination";
const AKS_CONDITION = "PreemptionScheduled";

/** A group that had this many machines reclaimed within this span is bought from last. */
const AVOIDED_AFTER = { machines: 3, withinMs: 30 * MINUTE_MS };

export function interruptionOf({ node, group, instance }: NodeWithGroup): Interruption | undefined {
  if (instance?.interruption) return instance.interruption;
  if (node.conditions && labelOf(node.conditions, AKS_CONDITION) === "True") return SPOT;
  const notices = node.taints.flatMap(({ key }) =>
    key === GKE_TAINT ? (group?.reading.spot ? SPOT : MAINTENANCE) : (BY_TAINT.get(key) ?? []),
  );
  return notices.find(({ reclaimed }) => reclaimed) ?? notices[0];
}

export const keepsLosingNodes = ({ stored }: NodeGroupState): boolean =>
  (stored.reclaimed?.length ?? 0) >= AVOIDED_AFTER.machines;

/** Remembers each group's latest reclaimed machines. */
export function noteReclaimedNodes(context: StateContext): void {
  const { nowMs, settings } = context;
  for (const group of context.groups) {
    const known = group.stored.reclaimed ?? [];
    const added = (settings.lifecycle.buyForInterruptions ? group.members : [])
      .filter((member) => interruptionOf(member)?.reclaimed && !known.some(({ node }) => node === member.node.key))
      .map(({ node }) => ({ node: node.key, atMs: nowMs }));
    const recent = [...known, ...added].filter(({ atMs }) => nowMs < atMs + AVOIDED_AFTER.withinMs);
    if (known.length + added.length > 0) group.stored.reclaimed = recent.length > 0 ? recent : undefined;
    if (!keepsLosingNodes(group)) continue;
    const message = `The cloud keeps reclaiming nodes of group ${group.id}, so it grows only for pods that no other group can take.`;
    context.warn("SpotGroupAvoided", message, group.id);
  }
}
