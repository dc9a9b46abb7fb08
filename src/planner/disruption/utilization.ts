import type { GroupOptions } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import { amountOf, CPU, gpuResourceOf, MEMORY } from "../../model/resources.ts";
import type { PlanContext } from "../context.ts";
import type { NodeWithGroup } from "../state/cluster-state.ts";
import { usageOf } from "../state/usage.ts";
import { deviceUseOf } from "./device-use.ts";

export interface Utilization {
  readonly resource: string;
  readonly utilization: number;
  readonly threshold: number;
}

/** The larger of the CPU and memory shares; on a node with GPUs or other devices, their share alone. */
export function utilizationOf(context: PlanContext, node: Node, options: GroupOptions): Utilization {
  const { workload, daemons, mirrors } = usageOf(context, node.key);
  const shareOf = (resource: string): number => {
    const [daemon, mirror] = [amountOf(daemons, resource), amountOf(mirrors, resource)];
    const ignored =
      (options.ignoreDaemonSetsUtilization ? daemon : 0) +
      (context.settings.scaleDown.ignoreMirrorUtilization ? mirror : 0);
    const offered = amountOf(node.allocatable, resource) - ignored;
    return offered > 0 ? (amountOf(workload, resource) + daemon + mirror - ignored) / offered : 0;
  };
  const gpu = gpuResourceOf(node.allocatable);
  if (gpu) return { resource: gpu, utilization: shareOf(gpu), threshold: options.gpuUtilizationThreshold };
  const devices = deviceUseOf(context, node, options);
  if (devices) return { ...devices, threshold: options.gpuUtilizationThreshold };
  const [cpu, memory] = [shareOf(CPU), shareOf(MEMORY)];
  return {
    resource: cpu >= memory ? CPU : MEMORY,
    utilization: Math.max(cpu, memory),
    threshold: options.utilizationThreshold,
  };
}

export function isUnderused(
  context: PlanContext,
  { node, state }: NodeWithGroup,
  { utilization, threshold }: Utilization,
): boolean {
  const { workloadCount, terminatingCount } = usageOf(context, node.key);
  // On a dead node, daemons and terminating pods keep their requests for ever.
  if (state === "unready" && workloadCount === terminatingCount) return true;
  // A threshold of 0 lets only empty nodes go, so it keeps one whose pods request nothing.
  return utilization <= threshold && (threshold > 0 || workloadCount === 0);
}
