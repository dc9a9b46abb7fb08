/** First fit proves that there is room. The scheduler spreads pods instead, and may leave none for the last. */
import { belongsToNode, type Pod, podPath } from "../../model/pod.ts";
import { Random } from "../../model/random.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { CANDIDATE_TAINT, hasTaint } from "../../model/taints.ts";
import { type Host, Placement } from "../../scheduling/placement.ts";
import { schedule as scheduleOne } from "../../scheduling/schedule.ts";
import type { Draft } from "../draft.ts";
import { freeShareOf, Rooms } from "../rooms.ts";
import { DRAINING, type Stage } from "../stage.ts";
import { usageOf } from "../survey/usage.ts";
import { incomingPods } from "./incoming-pods.ts";
import { recreatedPod } from "./recreated-pod.ts";
import { largestFirst } from "./relocation.ts";

/** Like the scheduler, a replay stops looking once this many nodes would do. */
const MOST_SCORED = 50;

export const emptiestFirst = (placement: Placement, hosts: readonly Host[]): Host[] =>
  hosts
    .map((host) => ({ host, free: freeShareOf(placement, host) }))
    .sort((a, b) => b.free - a.free)
    .map(({ host }) => host);

/** Places the pod where the scheduler would. The likeliest hosts should come first. */
export function schedule(placement: Placement, pod: Pod, hosts: readonly Host[], random: Random): Host | undefined {
  return scheduleOne(placement, pod, hosts, random, { mostScored: MOST_SCORED });
}

/** Which of the pods that room is kept for, such as headroom, the next pass would find none for. */
export function unseated(placement: Placement, holders: readonly Pod[], hosts: readonly Host[]): Pod[] {
  if (holders.length === 0) return [];
  const mark = placement.mark();
  const rooms = new Rooms(placement, emptiestFirst(placement, hosts).reverse());
  const left = holders.filter((pod) => !rooms.seat(pod));
  placement.rollback(mark);
  return left;
}

/** Replays drains on the cluster as the scheduler sees it, without what the plan has put on the stage. */
export class Foresight {
  readonly #placement: Placement;
  readonly #draft: Draft;
  readonly #stage: Stage;
  readonly #hosts: readonly Host[];
  /** By removal that has been replayed: whether its pods all found a node. */
  readonly #followed = new Map<string, boolean>();

  constructor(draft: Draft, stage: Stage) {
    const placement = new Placement(draft.cluster);
    const isMarked = ({ node }: Host): number => Number(hasTaint(node.taints, CANDIDATE_TAINT));
    const hosts = stage.existing.flatMap(({ name }) => placement.host(name) ?? []);
    for (const [pod, name] of incomingPods(draft)) {
      const host = stage.holders.has(pod) ? undefined : placement.host(name);
      if (host) placement.place(pod, host);
    }
    this.#placement = placement;
    this.#draft = draft;
    this.#stage = stage;
    this.#hosts = emptiestFirst(placement, hosts).sort((a, b) => isMarked(a) - isMarked(b));
  }

  /** Why draining the node, after the removals that have begun, would end in a purchase. */
  objectionTo(name: string, moved: readonly Pod[]): NodeReason | undefined {
    const placement = this.#placement;
    this.#followRemovals();
    const holders = [...this.#stage.holders.keys()];
    const shortBefore = unseated(placement, holders, this.#hosts).length;
    const mark = placement.mark();
    const homeless = this.#drain(name, moved);
    const displaced = homeless ? undefined : unseated(placement, holders, this.#hosts)[shortBefore];
    placement.rollback(mark);
    if (homeless) return { kind: "no-room", pod: podPath(homeless) };
    return displaced && { kind: "reserved", holder: this.#stage.holders.get(displaced) ?? podPath(displaced) };
  }

  /** Whether the pods of a removal that has begun would all find a node, and leave the room that is being kept. */
  approves(name: string): boolean {
    this.#followRemovals();
    const holders = [...this.#stage.holders.keys()];
    return this.#followed.get(name) === true && unseated(this.#placement, holders, this.#hosts).length === 0;
  }

  #followRemovals(): void {
    const { memory, cluster } = this.#draft;
    for (const name of memory.removals.keys()) {
      if (this.#followed.has(name)) continue;
      const moving = (pod: Pod): boolean =>
        !belongsToNode(pod) && pod.deletionMs === undefined && !this.#isExpendable(pod);
      this.#followed.set(
        name,
        !this.#drain(
          name,
          [...cluster.loadOf(name).pods].filter(moving).map((pod) => recreatedPod(cluster, pod)),
        ),
      );
    }
  }

  /** Returns the first pod that finds no node. */
  #drain(name: string, moved: readonly Pod[]): Pod | undefined {
    const placement = this.#placement;
    const host = placement.host(name);
    if (!host) return undefined;
    const residents = [...placement.podsOn(host)].filter((pod) => !belongsToNode(pod));
    placement.taint(host, DRAINING);
    for (const pod of residents) placement.lift(pod, host);
    const random = new Random(0, name);
    const guests = residents.filter(({ nodeName }) => nodeName !== name);
    return [...largestFirst(moved), ...guests].find(
      (pod) => !schedule(placement, pod, this.#hosts, random) && !this.#preempt(pod, random),
    );
  }

  #isExpendable({ shape }: Pod): boolean {
    return shape.priority < this.#draft.settings.expendablePriority;
  }

  #preempt(pod: Pod, random: Random): Host | undefined {
    const placement = this.#placement;
    if (!pod.shape.preempts) return undefined;
    for (const host of this.#hosts) {
      if (this.#draft.cluster.loadOf(host.name).workloadCount === usageOf(this.#draft, host.name).workloadCount)
        continue;
      for (const victim of placement.podsOn(host)) if (this.#isExpendable(victim)) placement.lift(victim, host);
    }
    return schedule(placement, pod, this.#hosts, random);
  }
}
