/** Proactive scale-up: room for the pods that a controller wants and has yet to create. */
import { byKey } from "../../../model/cluster.ts";
import { MINUTE_MS } from "../../../model/duration.ts";
import type { Pod } from "../../../model/pod.ts";
import { type Controller, ownerResourceOf } from "../../../model/workloads.ts";
import { getOrCreate } from "../../../scheduling/memo.ts";
import { type PlanContext, retain } from "../../context.ts";
import { copyDemand, type Demand, equivalenceGroupsOf } from "../equivalence-groups.ts";
import { awaitedGroupOf } from "../joining-nodes.ts";
import type { ScaleUpPlanner } from "../planner.ts";
import { virtualPods } from "./headroom.ts";
import { reasonToIgnore } from "./pending-pods.ts";

const FIRST_BACKOFF_MS = 5 * MINUTE_MS;
const LONGEST_BACKOFF_MS = 30 * MINUTE_MS;
const BACKOFF_FACTOR = 1.5;

interface ControllerPods {
  /** Such as "ReplicaSet shop/web". */
  readonly key: string;
  readonly controller: Controller;
  newest: Pod;
  missing: number;
}

/** A pod that the scheduler has yet to try gets no node of its own, so a copy still stands for it. */
const hasItsRoom = (context: PlanContext, pod: Pod): boolean =>
  pod.nodeName !== undefined || pod.nominatedNodeName !== undefined || reasonToIgnore(context, pod)?.kind !== "untried";

/** The controllers that want more pods than they have. */
function lackingControllers(context: PlanContext): ControllerPods[] {
  const { cluster } = context;
  const byController = new Map<Controller, ControllerPods>();
  for (const pod of cluster.all("pods").values()) {
    const { owner } = pod.traits;
    const kind = ownerResourceOf(owner);
    if (!owner || (kind !== "replicasets" && kind !== "statefulsets" && kind !== "jobs")) continue;
    const controller = cluster.get(kind, `${pod.shape.namespace}/${owner.name}`);
    if (!controller || pod.phase === "finished" || !hasItsRoom(context, pod)) continue;
    const known = getOrCreate(byController, controller, () => ({
      key: `${owner.kind} ${controller.key}`,
      controller,
      newest: pod,
      missing: controller.wantedAtOnce ?? controller.replicas,
    }));
    known.missing--;
    if ((pod.createdMs - known.newest.createdMs || byKey(pod, known.newest)) > 0) known.newest = pod;
  }
  return [...byController.values()].filter(({ missing }) => missing > 0).sort(byKey);
}

/** Each copy would get claims of its own, so it keeps only those that the pods share. */
function copiesOf({ key, controller, newest }: ControllerPods, count: number): Pod[] {
  const { shape, labels, traits, createdMs } = newest;
  const volumes = newest.volumes.filter(({ claim }) => controller.template?.claims?.includes(claim));
  const devices = newest.devices.map((use) => (use.template === undefined ? use : { template: use.template }));
  return virtualPods(key, count, { shape, labels, traits, createdMs, volumes, devices });
}

/** A gang gets its nodes only as a whole, and a pod whose template names a node needs no other. */
const wouldGetNode = (context: PlanContext, { controller, newest }: ControllerPods): boolean =>
  !newest.traits.podGroup &&
  newest.scheduling !== "gated" &&
  controller.template?.nodeName === undefined &&
  !reasonToIgnore(context, { ...newest, scheduling: "unschedulable", nominatedNodeName: undefined });

export class ProactiveScaleUp {
  readonly demand: Demand;
  readonly #copies = new Map<string, readonly Pod[]>();

  /** `waiting` is the number of real pods for which nodes are sought. They count towards the limit. */
  constructor(context: PlanContext, waiting: number) {
    const { enabled, podLimit } = context.settings.scaleUp.proactive;
    const backoffs = context.stored.proactiveBackoffs;
    const lacking = new Set<string>();
    let room = podLimit - waiting;
    for (const pods of enabled ? lackingControllers(context) : []) {
      const { key: name, missing } = pods;
      if (!wouldGetNode(context, pods)) continue;
      lacking.add(name);
      const untilMs = backoffs.get(name)?.untilMs ?? -Infinity;
      context.requeueAt(untilMs);
      if (context.nowMs < untilMs || room <= 0) continue;
      this.#copies.set(name, copiesOf(pods, Math.min(missing, room)));
      room -= missing;
    }
    retain(backoffs, (name) => lacking.has(name));
    this.demand = this.#copies.size > 0 ? equivalenceGroupsOf(context.cluster, [...this.#copies.values()].flat()) : [];
  }

  provide(planner: ScaleUpPlanner): void {
    const { context, assumed } = planner;
    if (this.demand.length > 0) {
      const left = copyDemand(this.demand);
      planner.assume(left);
      const awaited = awaitedGroupOf(context, assumed);
      const unawaited = left.filter(({ sample }) => !awaited(sample));
      const unmet = new Set(planner.buy(unawaited, "proactive").flatMap(({ waiting }) => waiting));
      for (const [name, copies] of this.#copies) {
        for (const pod of copies) context.projected.reservedFor.set(pod, `the pods that ${name} has yet to create`);
        if (copies.some((pod) => !unmet.has(pod))) context.stored.proactiveBackoffs.delete(name);
        else if (context.mayGrow && !context.expanders.question) backOff(context, name);
      }
    }
    for (const name of context.stored.proactiveBackoffs.keys()) {
      context.warn("ProactiveScaleUpBackedOff", `No group can take the pods that ${name} has yet to create`);
    }
  }
}

/** Copies that can get no node would use up the limit, and keep those of other controllers out. */
function backOff({ stored, nowMs, requeueAt }: PlanContext, name: string): void {
  const failures = stored.proactiveBackoffs.get(name)?.failures ?? 0;
  const untilMs = nowMs + Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * BACKOFF_FACTOR ** failures);
  stored.proactiveBackoffs.set(name, { untilMs, failures: failures + 1 });
  requeueAt(untilMs);
}
