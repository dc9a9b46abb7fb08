import type { NodeLoad } from "../../model/cluster.ts";
import type { GroupOptions } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import { accumulate, amountOf, CPU, gpuResourceOf, MEMORY, type Resources } from "../../model/resources.ts";
import type { Draft } from "../draft.ts";
import { deviceUseOf } from "./device-use.ts";
import { overdueAtMs } from "./drain-rules.ts";

/** A node's requests by the kind of pod. Expendable pods and those stuck terminating are left out. */
export interface Usage {
  readonly workload: Resources;
  readonly workloadCount: number;
  readonly daemons: Resources;
  readonly mirrors: Resources;
}

export interface Utilization {
  readonly resource: string;
  readonly utilization: number;
  readonly threshold: number;
}

interface KeptUsage extends Usage {
  readonly revision: number;
  readonly cutoff: number;
  readonly fromMs: number;
  readonly untilMs: number;
}

// Most nodes are as they were in the last pass, so their pods need not be read again.
const kept = new WeakMap<NodeLoad, KeptUsage>();

function measure({ pods, revision }: NodeLoad, cutoff: number, nowMs: number): KeptUsage {
  const usage = {
    workload: {},
    workloadCount: 0,
    daemons: {},
    mirrors: {},
    revision,
    cutoff,
    fromMs: -Infinity,
    untilMs: Infinity,
  };
  for (const pod of pods) {
    const { traits, shape } = pod;
    const overdueMs = overdueAtMs(pod);
    if (nowMs > overdueMs) usage.fromMs = Math.max(usage.fromMs, overdueMs);
    else usage.untilMs = Math.min(usage.untilMs, overdueMs);
    if (nowMs > overdueMs || shape.priority < cutoff) continue;
    accumulate(traits.daemon ? usage.daemons : traits.mirror ? usage.mirrors : usage.workload, shape.requests);
    if (!traits.daemon && !traits.mirror) usage.workloadCount++;
  }
  return usage;
}

export function usageOf({ cluster, settings, nowMs }: Draft, nodeName: string): Usage {
  const load = cluster.loadOf(nodeName);
  const cutoff = settings.expendablePriority;
  const known = kept.get(load);
  if (known?.revision === load.revision && known.cutoff === cutoff && known.fromMs < nowMs && nowMs <= known.untilMs)
    return known;
  const usage = measure(load, cutoff, nowMs);
  kept.set(load, usage);
  return usage;
}

/** The larger of the CPU and memory shares; on a node with GPUs or other devices, their share alone. */
export function utilizationOf(draft: Draft, node: Node, options: GroupOptions): Utilization {
  const { workload, daemons, mirrors } = usageOf(draft, node.key);
  const shareOf = (resource: string): number => {
    const [daemon, mirror] = [amountOf(daemons, resource), amountOf(mirrors, resource)];
    const ignored =
      (options.ignoreDaemonSetsUtilization ? daemon : 0) + (draft.settings.shrink.ignoreMirrorUtilization ? mirror : 0);
    const offered = amountOf(node.allocatable, resource) - ignored;
    return offered > 0 ? (amountOf(workload, resource) + daemon + mirror - ignored) / offered : 0;
  };
  const gpu = gpuResourceOf(node.allocatable);
  if (gpu) return { resource: gpu, utilization: shareOf(gpu), threshold: options.gpuUtilizationThreshold };
  const devices = deviceUseOf(draft, node, options);
  if (devices) return { ...devices, threshold: options.gpuUtilizationThreshold };
  const [cpu, memory] = [shareOf(CPU), shareOf(MEMORY)];
  return {
    resource: cpu >= memory ? CPU : MEMORY,
    utilization: Math.max(cpu, memory),
    threshold: options.utilizationThreshold,
  };
}
