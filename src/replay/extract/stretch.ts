import type { HistoryRecord } from "../../history/records.ts";
import type { RecordedState } from "../../history/state.ts";
import type { Facts, Kind } from "../../model/facts.ts";
import type { Group } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { hasOurDeletionCost, SURPLUS_TAINT } from "../../model/steering.ts";
import { estimatePerHour } from "../../planner/state/price.ts";
import type { Change } from "../../ports/cluster.ts";
import { WaitMeter } from "../meter.ts";
import { isDemand, podLike, replicaKindOf } from "../pods.ts";
import type { Step, Stretch } from "../recording.ts";
import { replayedFactOf } from "./facts.ts";
import { type MachineLife, MachineLives } from "./machines.ts";
import type { PodTimer } from "./pod-times.ts";
import { ReplicaCurves } from "./replicas.ts";
import { TaskLives } from "./tasks.ts";

const unsteered = (node: Node): Node => ({
  ...node,
  taints: node.taints.filter(({ key }) => key !== SURPLUS_TAINT.key),
});

/**
 * Nodes that are going are left out, and those that are starting are launched anew. Their pods need other nodes.
 * Steering is a decision, so the replay makes its own.
 */
function startOf(state: RecordedState): Pick<Stretch, "facts" | "groups" | "unread"> {
  const { cluster } = state;
  const stays = (name = ""): boolean => {
    const { group, state: phase } = state.get("verdicts", name) ?? {};
    return !!cluster.get("nodes", name) && (group === undefined || (phase !== "deleting" && phase !== "starting"));
  };
  const podAtStart = (pod: Pod): Pod | undefined => {
    if (pod.phase === "finished" || pod.deletionMs !== undefined) return undefined;
    if (stays(pod.nodeName)) return hasOurDeletionCost(pod) ? { ...pod, deletionCost: undefined } : pod;
    return isDemand(pod) ? podLike(pod, pod.key, pod.name, pod.createdMs) : undefined;
  };
  const facts: [Kind, Facts[Kind]][] = [];
  for (const kind of cluster.kinds()) {
    for (const fact of kind === "volumeattachments" ? [] : cluster.all(kind).values()) {
      if ((kind === "nodes" || kind === "csinodes") && !stays(fact.key)) continue;
      const kept = kind === "pods" ? podAtStart(fact as Pod) : kind === "nodes" ? unsteered(fact as Node) : fact;
      if (kept) facts.push([kind, kept]);
    }
  }
  const nodes = [...cluster.all("nodes").values()].filter(({ key }) => stays(key));
  const groups = Array.from(state.all("groups").values(), ({ id, min, max, target }) => {
    const own = nodes.filter(({ key }) => state.get("verdicts", key)?.group === id);
    return [id, { min, max, target, nodes: own }] as const;
  });
  return { facts, groups: new Map(groups), unread: [...cluster.unread] };
}

function readingOf(state: RecordedState): Group[] {
  const instances = [...state.all("instances").values()];
  return Array.from(state.all("groups").values(), (group) => ({
    ...group,
    instances: instances.filter((instance) => instance.group === group.id),
  }));
}

/** Turns the records of one stretch into its demand and its usage. `state` shows each record when it is told. */
export class StretchBuilder {
  readonly #state: RecordedState;
  readonly #timer: PodTimer;
  readonly #startMs: number;
  readonly #start: ReturnType<typeof startOf>;
  readonly #steps: Step[] = [];
  readonly #evictionsMs: number[] = [];
  readonly #meter: WaitMeter;
  readonly #replicas: ReplicaCurves;
  readonly #tasks = new TaskLives(this.#steps);
  readonly #machines: MachineLives;
  /** A reading of the cloud comes as several records. This is its time, until all have come. */
  #readMs: number | undefined;

  constructor(state: RecordedState, timer: PodTimer, startMs: number) {
    const { cluster } = state;
    this.#state = state;
    this.#timer = timer;
    this.#startMs = startMs;
    this.#start = startOf(state);
    this.#meter = new WaitMeter(cluster, startMs);
    this.#replicas = new ReplicaCurves(cluster, this.#steps);
    this.#machines = new MachineLives(this.#steps, startMs);
    for (const node of cluster.all("nodes").values()) this.#machines.nodeChanged(undefined, node, startMs);
    for (const pod of cluster.all("pods").values()) this.#followDemand(undefined, pod, startMs);
    this.#machines.read(readingOf(state), startMs);
  }

  take(record: HistoryRecord): void {
    const { atMs } = record;
    if (record.kind === "changed" && (record.of === "groups" || record.of === "instances")) {
      this.#readMs ??= atMs;
      return;
    }
    this.#endReading();
    if (record.kind === "replaced") this.#tasks.replaced(record.pod.key, record.replacement.key);
    if (record.kind === "evicted" && (record.by === "bellows" || record.by === "drain")) this.#evictionsMs.push(atMs);
    if (record.kind !== "changed" || record.of === "setup" || record.of === "verdicts" || record.of === "waits") return;
    if (record.of === "pods") this.#podChanged(record.before, record.after, atMs);
    else this.#factChanged({ kind: record.of, before: record.before, after: record.after } as Change, atMs);
  }

  finish(endMs: number): { readonly stretch: Stretch; readonly machines: readonly MachineLife[] } {
    this.#endReading();
    const machines = this.#machines.finish(endMs);
    const sizes = new Map(machines.flatMap(({ group, node }) => (node ? [[node.key, this.#sizeOf(group, node)]] : [])));
    // Only nodes of no group come and go as they did.
    const steps = this.#steps.filter((step) => !(step.kind === "fact" && step.of === "nodes" && sizes.has(step.key)));
    steps.sort((a, b) => a.atMs - b.atMs);
    const rentals = machines.map(({ group, startMs, endMs, node }) => ({
      group,
      startMs,
      endMs,
      size: node ? this.#sizeOf(group, node) : 1,
    }));
    const usage = { rentals, waits: this.#meter.finish(endMs), evictionsMs: this.#evictionsMs };
    return { stretch: { ...this.#start, startMs: this.#startMs, endMs, sizes, steps, usage }, machines };
  }

  #sizeOf(group: string, { capacity }: Node): number {
    const next = this.#state.get("groups", group)?.nextNode;
    return (next && estimatePerHour(capacity) / estimatePerHour(next.capacity)) || 1;
  }

  #endReading(): void {
    if (this.#readMs !== undefined) this.#machines.read(readingOf(this.#state), this.#readMs);
    this.#readMs = undefined;
  }

  #factChanged(change: Change, atMs: number): void {
    const { key } = (change.after ?? change.before) as Facts[Kind];
    const fact = replayedFactOf(this.#state.cluster, change);
    if (fact !== "ignore") this.#steps.push({ kind: "fact", atMs, of: change.kind, key, fact });
    if (change.kind === "nodes") this.#machines.nodeChanged(change.before, change.after, atMs);
    else this.#replicas.controllerChanged(change.kind, key, atMs);
  }

  #podChanged(before: Pod | undefined, after: Pod | undefined, atMs: number): void {
    this.#meter.changed(before, after, atMs);
    this.#timer.changed(before, after, atMs);
    this.#followDemand(before, after, atMs);
  }

  #followDemand(before: Pod | undefined, after: Pod | undefined, atMs: number): void {
    const pod = (after ?? before) as Pod;
    if (belongsToNode(pod)) return;
    if (after?.nodeName !== undefined && before?.nodeName === undefined) this.#machines.nodeUsed(after.nodeName);
    const followerOf = (of: Pod): ReplicaCurves | TaskLives => (replicaKindOf(of) ? this.#replicas : this.#tasks);
    // A pod that a ReplicaSet adopts or orphans leaves one count and joins another.
    if (before && after && replicaKindOf(before) !== replicaKindOf(after)) {
      followerOf(before).podChanged(before, undefined, atMs);
      followerOf(after).podChanged(undefined, after, atMs);
    } else {
      followerOf(pod).podChanged(before, after, atMs);
    }
  }
}
