import type { NodeLoad } from "../../model/cluster.ts";
import type { GroupOptions } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { accumulate, amountOf, CPU, gpuResourceOf, MEMORY, type Resources } from "../../model/resources.ts";
import type { Draft } from "../draft.ts";
import { deviceUseOf } from "./device-use.ts";
import { overdueAtMs } from "./drain-rules.ts";

/** A node's requests by the kind of pod. Expendable pods and those stuck terminating are left out. */
export interface Usage {
  readonly workload: Resources;
  readonly workloadCount: number;
  /** The part of `workload` that is terminating. */
  readonly terminating: Resources;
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
    terminating: {},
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
    if (traits.daemon || traits.mirror) continue;
    usage.workloadCount++;
    if (pod.deletionMs !== undefined) accumulate(usage.terminating, shape.requests);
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
  const { workload, terminating, daemons, mirrors } = usageOf(draft, node.key);
  const shareOf = (resource: string): number => {
    const [daemon, mirror] = [amountOf(daemons, resource), amountOf(mirrors, resource)];
    const ignored =
      (options.ignoreDaemonSetsUtilization ? daemon : 0) + (draft.settings.shrink.ignoreMirrorUtilization ? mirror : 0);
    const offered = amountOf(node.allocatable, resource) - ignored;
    // No kubelet will confirm the end of a dead node's pods.
    const running = amountOf(workload, resource) - (node.ready ? 0 : amountOf(terminating, resource));
    return offered > 0 ? (running + daemon + mirror - ignored) / offered : 0;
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

/** A threshold of 0 lets only empty nodes go, so it keeps one whose pods request nothing. */
export function utilizedReason(draft: Draft, node: Node, options: GroupOptions): NodeReason | undefined {
  const use = utilizationOf(draft, node, options);
  const occupied = use.threshold === 0 && node.ready && usageOf(draft, node.key).workloadCount > 0;
  return use.utilization > use.threshold || occupied ? { kind: "utilized", ...use } : undefined;
}
