import type { Cluster } from "../../model/cluster.ts";
import type { DrainPolicy } from "../../model/command.ts";
import { belongsToNode, type Owner, type Pod } from "../../model/pod.ts";
import { podGroupOf, staysTogether } from "../../model/pod-group.ts";
import type { DrainBlock } from "../../model/reasons.ts";
import type { Settings } from "../../model/settings.ts";
import { DELETION_TAINT, tolerates, UNSCHEDULABLE_TAINT } from "../../model/taints.ts";
import { ownerResourceOf } from "../../model/workloads.ts";
import { controllerOf } from "../simulation/recreated-pod.ts";
import { isOverdue } from "../state/usage.ts";
import type { Budgets } from "./budgets.ts";

export type DrainVerdict =
  /** It is evicted, and needs room elsewhere. */
  | { readonly kind: "move" }
  /** It is evicted, and nothing is kept for it. */
  | { readonly kind: "drop" }
  /** It is terminating, and the drain waits for it. */
  | { readonly kind: "leaving" }
  | { readonly kind: "ignore" }
  | { readonly kind: "block"; readonly block: DrainBlock };

export interface DrainContext {
  readonly cluster: Cluster;
  readonly budgets: Budgets;
  readonly settings: Settings;
  readonly nowMs: number;
  readonly policy?: DrainPolicy | undefined;
  /** Until when each workload that was evicted to no end is left alone. */
  readonly backedOff?: ReadonlyMap<string, number>;
}

/** As in Cluster Autoscaler, the StatefulSets of other API groups, such as OpenKruise's, count as known. */
const isKnownController = (owner: Owner): boolean =>
  owner.kind === "StatefulSet" || ownerResourceOf(owner) !== undefined;

function controllerBlock({ cluster, settings }: DrainContext, pod: Pod): DrainBlock | undefined {
  const { owner } = pod.traits;
  const kind = ownerResourceOf(owner);
  if (!owner || !kind || !settings.drain.skipCustomControllers || cluster.unread.has(kind)) return undefined;
  const controller = controllerOf(cluster, pod);
  if (!controller) return { why: "controller-gone", controller: `${owner.kind} ${owner.name}` };
  const { replicas } = controller;
  const min = settings.drain.minReplicas;
  return kind.startsWith("replica") && replicas < min ? { why: "min-replicas", replicas, min } : undefined;
}

/** The rules that the pod's own consent overrides. */
function cautionBlock({ budgets, settings: { drain }, nowMs }: DrainContext, pod: Pod): DrainBlock | undefined {
  const { owner, safeToEvict, localVolumes } = pod.traits;
  if (safeToEvict === "on-completion") return { why: "until-completion" };
  if (safeToEvict === "false") return { why: "opted-out" };
  if (!owner) return { why: "no-controller" };
  if (drain.skipCustomControllers && !isKnownController(owner)) {
    return { why: "custom-controller", controller: `${owner.kind} ${owner.name}` };
  }
  const volume = localVolumes[0];
  if (drain.skipLocalStorage && volume !== undefined) return { why: "local-storage", volume };

  const untilMs = pod.createdMs + drain.systemPodTimeoutMs;
  const isSystem = drain.skipSystemPods && pod.shape.namespace === "kube-system";
  return isSystem && nowMs < untilMs && budgets.selecting(pod).length === 0
    ? { why: "system-pod", untilMs }
    : undefined;
}

/** Its replacement would come back to the node that is being drained, which is the emptiest. */
function returnBlock({ cluster, settings }: DrainContext, pod: Pod): DrainBlock | undefined {
  const { owner } = pod.traits;
  if (!owner) return undefined;
  const template = controllerOf(cluster, pod)?.template;
  if (template?.nodeName !== undefined && template.nodeName === pod.nodeName)
    return { why: "pinned-to-node", controller: `${owner.kind} ${owner.name}` };
  const keys = settings.drain.cordon ? [DELETION_TAINT, UNSCHEDULABLE_TAINT] : [DELETION_TAINT];
  const tolerations = [...pod.shape.tolerations, ...(template?.shape.tolerations ?? [])];
  const returns = keys.every((key) => tolerates(tolerations, { key, value: "", effect: "NoSchedule" }));
  return returns ? { why: "tolerates-drain" } : undefined;
}

/** What a drain does with one pod, budgets aside. */
export function drainVerdict(context: DrainContext, pod: Pod): DrainVerdict {
  if (belongsToNode(pod) || pod.phase === "finished" || isOverdue(pod, context.nowMs)) return { kind: "ignore" };
  if (pod.deletionMs !== undefined) return { kind: "leaving" };
  const group = podGroupOf(context.cluster, pod);
  if (group && staysTogether(group)) return { kind: "block", block: { why: "pod-group", name: group.name } };
  const expendable = pod.shape.priority < context.settings.expendablePriority;
  if (expendable) return { kind: "drop" };

  const block =
    controllerBlock(context, pod) ??
    (pod.traits.safeToEvict === "true" ? undefined : cautionBlock(context, pod)) ??
    returnBlock(context, pod);
  return block ? { kind: "block", block } : { kind: "move" };
}
