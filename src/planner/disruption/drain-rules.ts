import type { Cluster } from "../../model/cluster.ts";
import type { DrainPolicy } from "../../model/command.ts";
import { belongsToNode, isSurged, type Owner, type Pod } from "../../model/pod.ts";
import { podGroupOf, staysTogether } from "../../model/pod-group.ts";
import type { DrainBlock } from "../../model/reasons.ts";
import type { Settings } from "../../model/settings.ts";
import { type Taint, tolerates, UNSCHEDULABLE_TAINT } from "../../model/taints.ts";
import { type Controller, ownerResourceOf, type WorkloadTemplate } from "../../model/workloads.ts";
import { DRAINING } from "../simulation/projected-cluster.ts";
import { controllerOf } from "../simulation/recreated-pod.ts";
import { isOverdue } from "../state/usage.ts";
import type { Budgets } from "./budgets.ts";

export type DrainVerdict =
  /** It is evicted, and needs room elsewhere. */
  | "move"
  /** It is evicted, and nothing is kept for it. */
  | "drop"
  /** It is terminating, and the drain waits for it. */
  | "leaving"
  | "ignore"
  | DrainBlock;

export interface DrainContext {
  readonly cluster: Cluster;
  readonly budgets: Budgets;
  readonly settings: Settings;
  readonly nowMs: number;
  readonly policy?: DrainPolicy | undefined;
  /** Until when each workload that was evicted to no end is left alone. */
  readonly backedOff?: ReadonlyMap<string, number>;
}

const CORDONED: Taint = { ...DRAINING, key: UNSCHEDULABLE_TAINT };

/** As in Cluster Autoscaler, the StatefulSets of other API groups, such as OpenKruise's, count as known. */
const isKnownController = (owner: Owner): boolean =>
  owner.kind === "StatefulSet" || ownerResourceOf(owner) !== undefined;

function controllerBlock(
  { cluster, settings }: DrainContext,
  pod: Pod,
  controller?: Controller,
): DrainBlock | undefined {
  const { owner } = pod.traits;
  const kind = ownerResourceOf(owner);
  if (!owner || !kind || !settings.drain.skipCustomControllers || cluster.unread.has(kind)) return undefined;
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

const mayTolerate = ({ shape }: Pod, template: WorkloadTemplate | undefined, taint: Taint): boolean =>
  tolerates(shape.tolerations, taint) || (template !== undefined && tolerates(template.shape.tolerations, taint));

/** Its replacement would come back to the node that is being drained, which is the emptiest. */
function returnBlock({ settings }: DrainContext, pod: Pod, template?: WorkloadTemplate): DrainBlock | undefined {
  const { owner } = pod.traits;
  if (!owner) return undefined;
  if (template?.nodeName !== undefined && template.nodeName === pod.nodeName)
    return { why: "pinned-to-node", controller: `${owner.kind} ${owner.name}` };
  const returns =
    mayTolerate(pod, template, DRAINING) && (!settings.drain.cordon || mayTolerate(pod, template, CORDONED));
  return returns ? { why: "tolerates-drain" } : undefined;
}

function doNotDisruptBlock({ nowMs }: DrainContext, { traits: { doNotDisrupt } }: Pod): DrainBlock | undefined {
  if (doNotDisrupt === true) return { why: "do-not-disrupt" };
  return doNotDisrupt !== undefined && nowMs < doNotDisrupt
    ? { why: "do-not-disrupt-yet", untilMs: doNotDisrupt }
    : undefined;
}

function jobBlock({ policy }: DrainContext, { traits: { owner } }: Pod): DrainBlock | undefined {
  return policy?.keepsServing && owner?.kind === "Job" ? { why: "running-job", job: owner.name } : undefined;
}

const isExpendable = ({ settings }: DrainContext, pod: Pod): boolean =>
  pod.shape.priority < settings.expendablePriority;

/** Why a pod that still runs may not be evicted, budgets and deadlines aside. */
export function blockOf(context: DrainContext, pod: Pod): DrainBlock | undefined {
  const asked = doNotDisruptBlock(context, pod);
  if (asked || belongsToNode(pod)) return asked;
  const group = podGroupOf(context.cluster, pod);
  if (group && staysTogether(group)) return { why: "pod-group", name: group.name };
  if (isExpendable(context, pod)) return undefined;
  const consents = pod.traits.safeToEvict === "true";
  const controller = controllerOf(context.cluster, pod);
  return (
    controllerBlock(context, pod, controller) ??
    (consents ? undefined : (cautionBlock(context, pod) ?? jobBlock(context, pod))) ??
    returnBlock(context, pod, controller?.template)
  );
}

/** What a drain does with one pod, budgets aside. */
export function drainVerdict(context: DrainContext, pod: Pod): DrainVerdict {
  if (pod.phase === "finished" || isOverdue(pod, context.nowMs)) return "ignore";
  if (pod.deletionMs !== undefined) return belongsToNode(pod) ? "ignore" : "leaving";
  const block = context.policy?.forceAfterMs === undefined ? blockOf(context, pod) : undefined;
  if (block) return block;
  if (belongsToNode(pod)) return "ignore";
  // A surged pod's replacement exists already, and has room of its own.
  return isExpendable(context, pod) || isSurged(pod) ? "drop" : "move";
}
