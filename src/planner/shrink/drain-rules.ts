import type { Cluster } from "../../model/cluster.ts";
import { SECOND_MS } from "../../model/duration.ts";
import { belongsToNode, type Owner, type Pod } from "../../model/pod.ts";
import type { DrainBlock } from "../../model/reasons.ts";
import type { Settings } from "../../model/settings.ts";
import { DELETION_TAINT, tolerates, UNSCHEDULABLE_TAINT } from "../../model/taints.ts";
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
}

const OVERDUE_AFTER_MS = 30 * SECOND_MS;

const CONTROLLER_KINDS = new Map([
  ["ReplicaSet", "replicasets"],
  ["ReplicationController", "replicationcontrollers"],
  ["StatefulSet", "statefulsets"],
  ["Job", "jobs"],
] as const);

/** When a terminating pod is given up for stuck. */
export const overdueAtMs = ({ deletionMs, traits }: Pod): number =>
  (deletionMs ?? Infinity) + traits.graceSeconds * SECOND_MS + OVERDUE_AFTER_MS;

export const isOverdue = (pod: Pod, nowMs: number): boolean => nowMs > overdueAtMs(pod);

const controllerKindOf = ({ kind }: Owner) => CONTROLLER_KINDS.get(kind as "Job");

function controllerBlock(
  { cluster, settings }: DrainContext,
  { shape, traits: { owner } }: Pod,
): DrainBlock | undefined {
  const kind = owner && controllerKindOf(owner);
  if (!owner || !kind || !settings.drain.skipCustomControllers || cluster.unread.has(kind)) return undefined;
  const controller = cluster.get(kind, `${shape.namespace}/${owner.name}`);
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
  if (drain.skipCustomControllers && !controllerKindOf(owner)) {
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

/** The scheduler would put its replacement back on the emptiest node: the one being drained. */
function returnBlock({ settings }: DrainContext, { shape, traits }: Pod): DrainBlock | undefined {
  const keys = settings.drain.cordon ? [DELETION_TAINT, UNSCHEDULABLE_TAINT] : [DELETION_TAINT];
  const returns =
    traits.owner && keys.every((key) => tolerates(shape.tolerations, { key, value: "", effect: "NoSchedule" }));
  return returns ? { why: "tolerates-drain" } : undefined;
}

/** What a drain does with one pod, budgets aside. */
export function drainVerdict(context: DrainContext, pod: Pod): DrainVerdict {
  if (belongsToNode(pod) || pod.phase === "finished" || isOverdue(pod, context.nowMs)) return { kind: "ignore" };
  if (pod.deletionMs !== undefined) return { kind: "leaving" };
  const expendable = pod.shape.priority < context.settings.expendablePriority;
  if (expendable) return { kind: "drop" };

  const block =
    controllerBlock(context, pod) ??
    (pod.traits.safeToEvict === "true" ? undefined : cautionBlock(context, pod)) ??
    returnBlock(context, pod);
  return block ? { kind: "block", block } : { kind: "move" };
}
