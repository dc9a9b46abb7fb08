import { internShape } from "../../../model/intern.ts";
import { selectorOf, selects } from "../../../model/labels.ts";
import { type Pod, type VirtualPodSpec, virtualPod } from "../../../model/pod.ts";
import type { Headroom } from "../../../model/policy.ts";
import { accumulate, amountOf, CPU } from "../../../model/resources.ts";
import { withinWindows } from "../../../model/time-windows.ts";
import type { StateContext } from "../../state/cluster-state.ts";
import { usageOf } from "../../state/usage.ts";
import { type HeadroomBasis, headroomSlots } from "./headroom-size.ts";

/** Room to keep free, as pods that exist only in the plan. */
export interface SpareDemand {
  /** Such as "headroom web". */
  readonly holder: string;
  readonly pods: readonly Pod[];
}

export const virtualPods = (name: string, count: number, spec: VirtualPodSpec): Pod[] =>
  Array.from({ length: count }, (_, i) => virtualPod(`${name}#${i + 1}`, `${name}-${i + 1}`, spec));

/** Nodes that hold no workload are left out, so that those bought for headroom do not call for more. */
function basisOf(context: StateContext, { nodeSelector }: Headroom): HeadroomBasis {
  const selector = selectorOf(nodeSelector);
  const requested: Record<string, number> = {};
  let [nodes, cores] = [0, 0];
  for (const { node, state } of context.members.values()) {
    if (state !== "ready" || !selects(selector, node.labels)) continue;
    const usage = usageOf(context, node.key);
    if (usage.workloadCount === 0) continue;
    nodes++;
    cores += amountOf(node.allocatable, CPU) / 1000;
    accumulate(requested, usage.workload);
  }
  return { nodes, cores, requested };
}

export function headroomDemands(context: StateContext): SpareDemand[] {
  return context.settings.policy.headroom.flatMap((rule) => {
    const { inside, changesAtMs } = withinWindows(rule.windows, context.nowMs);
    context.requeueAt(changesAtMs);
    if (!inside) return [];
    const { name, slot, nodeSelector, tolerations } = rule;
    const shape = internShape({ namespace: "", requests: slot, scoringRequests: slot, nodeSelector, tolerations });
    const slots = headroomSlots(rule, basisOf(context, rule));
    return [{ holder: `headroom ${name}`, pods: virtualPods(`headroom-${name}`, slots, { shape }) }];
  });
}
