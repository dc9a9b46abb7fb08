import { Cluster } from "../model/cluster.ts";
import type { Kind } from "../model/facts.ts";
import type { Change, ClusterView } from "../ports/cluster.ts";
import type { Faults } from "./faults.ts";
import type { Caller } from "./wire.ts";
import type { World } from "./world.ts";

const WATCH_LAG_MS = 10;
const ESSENTIAL_KINDS = ["pods", "nodes"] as const;

/** The cluster as one process sees it. Each kind has a watch of its own, in order, and always a little behind. */
export class SimulatedView implements ClusterView {
  readonly state = new Cluster();
  readonly #world: World;
  readonly #faults: Faults;
  readonly #caller: Caller;
  readonly #listeners: ((change: Change) => void)[] = [];
  readonly #caughtUpAtMs = new Map<Kind, number>();

  constructor(world: World, faults: Faults, caller: Caller) {
    this.#world = world;
    this.#faults = faults;
    this.#caller = caller;
  }

  async start(signal: AbortSignal): Promise<void> {
    const world = this.#world;
    for (const kind of this.#faults.forbidden) this.state.unread.add(kind);
    for (const kind of world.state.kinds()) {
      if (this.state.unread.has(kind)) continue;
      for (const after of world.state.all(kind).values()) this.#apply({ kind, before: undefined, after } as Change);
    }
    const unsubscribe = world.onChange((change) => {
      if (signal.aborted || !this.#caller.alive) unsubscribe();
      else if (!this.state.unread.has(change.kind)) this.#send(change);
    });
  }

  onChange(listener: (change: Change) => void): void {
    this.#listeners.push(listener);
  }

  problem(): string | undefined {
    const forbidden = ESSENTIAL_KINDS.find((kind) => this.state.unread.has(kind));
    if (forbidden) return `listing ${forbidden} is forbidden`;
    const broken = this.#world.clock.now() < this.#faults.watchesBrokenUntilMs;
    return broken ? "the watches of pods and nodes are lost" : undefined;
  }

  /** How long until all that has happened to this kind shows in `state`. */
  behindMs(kind: Kind): number {
    return Math.max(0, (this.#caughtUpAtMs.get(kind) ?? 0) - this.#world.clock.now());
  }

  #send(change: Change): void {
    const { clock } = this.#world;
    const { kind } = change;
    const lagMs = WATCH_LAG_MS + (this.#faults.watchLagMs[kind] ?? 0);
    const silentUntilMs = Math.max(this.#faults.watchesBrokenUntilMs, this.#faults.deafUntilMs[kind] ?? 0);
    const delayMs = Math.max(lagMs, this.behindMs(kind), silentUntilMs - clock.now());
    this.#caughtUpAtMs.set(kind, clock.now() + delayMs);
    clock.after(delayMs, () => this.#caller.resume(() => this.#apply(change)));
  }

  #apply(change: Change): void {
    if (change.after) this.state.put(change.kind, change.after);
    else if (change.before) this.state.delete(change.kind, change.before.key);
    for (const listener of this.#listeners) listener(change);
  }
}
