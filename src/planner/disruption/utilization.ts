import { amountOf, CPU, gpuResourceOf, MEMORY } from "../../model/resources.ts";
import type { PlanContext } from "../context.ts";
import type { Utilization } from "../state/cluster-state.ts";
import { usageOf } from "../state/usage.ts";
import { deviceUseOf } from "./device-use.ts";
import type { ManagedNode } from "./nodes.ts";

/** The larger of the CPU and memory shares; on a node with GPUs or other devices, their share alone. */
function measure(context: PlanContext, { node, group: { options } }: ManagedNode): Utilization {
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

export const utilizationOf = (context: PlanContext, member: ManagedNode): Utilization =>
  (member.utilization ??= measure(context, member));

export function isUnderused(context: PlanContext, member: ManagedNode): boolean {
  const { utilization, threshold } = utilizationOf(context, member);
  if (member.state !== "unready" && threshold > 0) return utilization <= threshold;
  const { workloadCount, terminatingCount } = usageOf(context, member.node.key);
  // On a dead node, daemons and terminating pods keep their requests for ever.
  if (member.state === "unready" && workloadCount === terminatingCount) return true;
  // A threshold of 0 lets only empty nodes go, so it keeps one whose pods request nothing.
  return utilization <= threshold && (threshold > 0 || workloadCount === 0);
}
