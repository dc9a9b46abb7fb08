/** `--repair-nodes`: a node is replaced once a condition that tells of a fault has outlasted its toleration. */
import { MINUTE_MS } from "../../../../model/duration.ts";
import type { RepairRule, ReplacementHold } from "../../../../model/lifecycle.ts";
import { retain } from "../../../context.ts";
import type { NodeWithGroup, StateContext } from "../../../state/cluster-state.ts";
import type { Cause } from "./cause.ts";

const rules = (status: string, minutes: number, ...types: string[]): RepairRule[] =>
  types.map((type) => ({ type, status, afterMs: minutes * MINUTE_MS }));

const DEFAULT_RULES: readonly RepairRule[] = [
  ...rules("False", 10, "Ready"),
  ...rules("Unknown", 10, "Ready"),
  // node-problem-detector
  ...rules("True", 10, "KernelDeadlock", "ReadonlyFilesystem", "XfsShutdown", "CperHardwareErrorFatal"),
  ...rules("True", 10, "CorruptDockerOverlay2", "ContainerRuntimeUnhealthy", "KubeletUnhealthy"),
  ...rules("True", 30, "FrequentKubeletRestart", "FrequentContainerdRestart", "FrequentUnregisterNetDevice"),
  // The EKS node monitoring agent
  ...rules("False", 30, "StorageReady", "NetworkingReady", "KernelReady", "ContainerRuntimeReady"),
  ...rules("False", 10, "AcceleratedHardwareReady"),
  // AKS
  ...rules("True", 10, "KubeletProblem", "ContainerRuntimeProblem", "FilesystemCorruptionProblem"),
  ...rules("False", 10, "kubernetes.azure.com/NodeHealthy"),
];

/** How long the pods of a faulty node get to leave by eviction, unless `--drain-deadline` says. */
const DRAIN_MS = 10 * MINUTE_MS;
/** Faults on more nodes than both of these rarely come from the nodes. */
const MOST_FAULTY = { nodes: 2, share: 0.2 };

/** The faulty nodes, each with the moment at which its toleration ends. Only time that was watched counts. */
function reviewConditions(context: StateContext): Map<NodeWithGroup, number> {
  const { faultySinceMs } = context.stored;
  const all = [...DEFAULT_RULES, ...(context.settings.policy.disruption.repairConditions ?? [])];
  const tolerations = new Map(all.map(({ type, status, afterMs }) => [`${type}=${status}`, afterMs]));
  const [faulty, seen] = [new Map<NodeWithGroup, number>(), new Set<string>()];
  for (const member of context.members.values()) {
    if (member.state !== "ready" && member.state !== "unready") continue;
    for (const [type, status] of Object.entries(member.node.conditions ?? {})) {
      const afterMs = tolerations.get(`${type}=${status}`);
      if (afterMs === undefined) continue;
      // Ready may flip between False and Unknown, and is one fault throughout.
      const key = `${member.node.key} ${type}`;
      const sinceMs = faultySinceMs.get(key) ?? context.nowMs;
      faultySinceMs.set(key, sinceMs);
      seen.add(key);
      faulty.set(member, Math.min(faulty.get(member) ?? Infinity, sinceMs + afterMs));
      context.requeueAt(sinceMs + afterMs);
    }
  }
  retain(faultySinceMs, (key) => seen.has(key));
  return faulty;
}

export const repair: Cause<"repair"> = {
  name: "repair",

  review(context) {
    if (!context.settings.lifecycle.repair) {
      context.stored.faultySinceMs.clear();
      return undefined;
    }
    const dueMs = reviewConditions(context);
    const falseAlarmIn = (place: string, members: readonly NodeWithGroup[]): ReplacementHold | undefined => {
      const nodes = members.filter(({ state }) => state !== "deleting").length;
      const faulty = members.filter((member) => dueMs.has(member)).length;
      const isAll = faulty > 1 && faulty === nodes;
      if (!isAll && faulty <= Math.max(MOST_FAULTY.nodes, MOST_FAULTY.share * nodes)) return undefined;
      const message = `${faulty} of the ${nodes} nodes of ${place} have a fault at once, so none is repaired. Look for a common cause, or for a detector that is wrong.`;
      context.warn("RepairStopped", message, place);
      return { why: "false-alarm", faulty, nodes };
    };
    const inCluster = falseAlarmIn("the cluster", [...context.members.values()]);
    return {
      isDue: (member) => context.nowMs >= (dueMs.get(member) ?? Infinity),
      stopOf: ({ id, members }) => inCluster ?? falseAlarmIn(`group ${id}`, members),
    };
  },

  policyOf: ({ settings }) => ({ forceAfterMs: settings.drain.deadlineMs ?? DRAIN_MS }),
};
