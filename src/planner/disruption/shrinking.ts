import { type Pod, podPath } from "../../model/pod.ts";
import type { NodeReason, RemovalCause } from "../../model/reasons.ts";
import type { Host } from "../../scheduling/placement.ts";
import type { Draft } from "../draft.ts";
import { freeShareOf } from "../rooms.ts";
import type { Stage } from "../stage.ts";
import type { Fleet, Pool } from "../survey/fleet.ts";
import { usageOf } from "../survey/usage.ts";
import { Budgets } from "./budgets.ts";
import type { DrainContext } from "./drain-rules.ts";
import { Floors, type Managed } from "./eligibility.ts";
import { Foresight } from "./foresight.ts";
import { incomingPods } from "./incoming-pods.ts";
import { largestFirst, Relocation } from "./relocation.ts";
import { reviewEvictions } from "./repeated-evictions.ts";

/** What all removals of one pass share, so that room, budgets and minimums are each counted once. */
export class Shrinking {
  readonly draft: Draft;
  readonly fleet: Fleet;
  readonly stage: Stage;
  readonly context: DrainContext;
  readonly floors: Floors;
  readonly reasons = new Map<string, NodeReason>();
  /** A move of consolidation is under way, and other drains would take the room that it counts on. */
  drainsHeld = false;
  /** Pending pods for which no node can be bought. */
  readonly unserved: Set<Pod>;
  readonly #incoming = new Map<string, Pod>();
  #relocation: Relocation | undefined;
  #foresight: Foresight | undefined;

  constructor(draft: Draft, fleet: Fleet, stage: Stage, unserved: readonly Pod[]) {
    const { cluster, settings, nowMs } = draft;
    this.draft = draft;
    this.fleet = fleet;
    this.stage = stage;
    this.context = { cluster, settings, nowMs, budgets: new Budgets(cluster), backedOff: reviewEvictions(draft) };
    this.unserved = new Set(unserved);
    for (const [pod, name] of incomingPods(draft)) {
      const host = stage.placement.host(name);
      if (host && !stage.holders.has(pod)) stage.placement.place(pod, host);
      this.#incoming.set(name, pod);
    }
    this.floors = Floors.of(draft, fleet);
  }

  /** Pods move only to nodes that are Ready now: the fullest first, and the unneeded last. */
  get relocation(): Relocation {
    const { placement, existing } = this.stage;
    const rankOf = (host: Host): number =>
      freeShareOf(placement, host) + (this.draft.memory.unneededSinceMs.has(host.name) ? 1 : 0);
    const inOrder = (): Host[] =>
      existing
        .map((host) => ({ host, rank: rankOf(host) }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ host }) => host);
    return (this.#relocation ??= new Relocation(this.draft, this.stage, inOrder()));
  }

  get foresight(): Foresight {
    return (this.#foresight ??= new Foresight(this.draft, this.stage));
  }

  /** What needs a node though it does not run on it. It stops a removal under way too. */
  holdOf({ node, state, twins }: Managed): NodeReason | undefined {
    const twin = twins?.find(({ key, ready }) => ready || usageOf(this.draft, key).workloadCount > 0);
    if (twin) return { kind: "shared-machine", node: twin.key };
    const pod = state === "ready" ? this.#incoming.get(node.key) : undefined;
    return pod && { kind: "reserved", holder: `pod ${podPath(pod)}` };
  }

  /** What a removal that is due still waits for. */
  queueFor(pool: Pool, empty: boolean, urgent = false): NodeReason | undefined {
    if (pool.busy) return { kind: "queued", behind: "group-write" };
    if (this.drainsHeld && !empty && !urgent) return { kind: "queued", behind: "consolidation" };
    return this.mayStart(empty) ? undefined : { kind: "queued" };
  }

  /** No pod of a node that goes is given room on this one. */
  withhold(name: string): void {
    const host = this.stage.placement.host(name);
    if (host) this.relocation.exclude(host);
  }

  /** Whether the limits on parallel removals leave a place. Those that wait for a broken group take up none. */
  mayStart(empty: boolean): boolean {
    const { maxRemovals, maxDrains } = this.draft.settings.shrink;
    let [removals, drains] = [0, 0];
    for (const [name, removal] of this.draft.memory.removals) {
      const group = this.fleet.members.get(name)?.pool?.group;
      if (removal.phase === "drained" && (group?.error ?? group?.removalHold) !== undefined) continue;
      removals++;
      if (!removal.empty && removal.phase !== "drained") drains++;
    }
    return removals < maxRemovals && (empty || drains < maxDrains);
  }

  /** Large pods are evicted first, while there is most room for them. */
  start({ node, pool }: Managed, cause: RemovalCause, evicted: readonly Pod[]): void {
    const { draft } = this;
    const removal = {
      group: pool.id,
      cause,
      startedMs: draft.nowMs,
      empty: evicted.length === 0,
      phase: "tainting",
    } as const;
    draft.memory.removals.set(node.key, removal);
    pool.memory.shrankMs = draft.nowMs;
    draft.actions.push({ kind: "drain", node: node.key, group: pool.id, cause, pods: largestFirst(evicted) });
    this.reasons.set(node.key, { kind: "removing", cause });
  }
}
