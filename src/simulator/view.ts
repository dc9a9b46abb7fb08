import { Cluster } from "../model/cluster.ts";
import type { Facts, Kind } from "../model/facts.ts";
import type { Change, ClusterView } from "../ports/cluster.ts";
import type { Faults } from "./faults.ts";
import type { Caller } from "./wire.ts";
import type { World } from "./world.ts";

const WATCH_LAG_MS = 10;
const ESSENTIAL_KINDS = ["pods", "nodes"] as const;

interface Watch {
  /** When the last of the changes so far will be delivered. */
  caughtUpAtMs: number;
  delivered: number;
}

/** The cluster as one process sees it. Each kind has a watch of its own, in order, and always a little behind. */
export class SimulatedView implements ClusterView {
  readonly state = new Cluster();
  readonly #world: World;
  readonly #faults: Faults;
  readonly #caller: Caller;
  readonly #listeners: ((change: Change) => void)[] = [];
  readonly #watches = new Map<Kind, Watch>();

  constructor(world: World, faults: Faults, caller: Caller) {
    this.#world = world;
    this.#faults = faults;
    this.#caller = caller;
  }

  async start(signal: AbortSignal): Promise<void> {
    const world = this.#world;
    for (const kind of this.#faults.forbidden) this.state.unread.add(kind);
    for (const kind of world.state.kinds()) if (!this.state.unread.has(kind)) this.list(kind);
    let stopped = false;
    signal.addEventListener("abort", () => (stopped = true));
    const unsubscribe = world.onChange((change) => {
      if (stopped || !this.#caller.alive) unsubscribe();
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
    return Math.max(0, this.#watchOf(kind).caughtUpAtMs - this.#world.clock.now());
  }

  /** How many changes the present watch of this kind has brought. */
  protected deliveredOf(kind: Kind): number {
    return this.#watchOf(kind).delivered;
  }

  /** Brings `state` up to the truth, and replaces the watch. What the old one had yet to deliver is dropped. */
  protected list(kind: Kind): void {
    const truth = new Map<string, Facts[Kind]>(this.#world.state.all(kind));
    this.#watches.delete(kind);
    this.#caller.resume(() => {
      for (const key of new Set([...this.state.all(kind).keys(), ...truth.keys()])) {
        const [before, after] = [this.state.get(kind, key), truth.get(key)];
        if (before !== after) this.#apply({ kind, before, after } as Change);
      }
    });
  }

  #watchOf(kind: Kind): Watch {
    const watch = this.#watches.get(kind) ?? { caughtUpAtMs: 0, delivered: 0 };
    this.#watches.set(kind, watch);
    return watch;
  }

  #send(change: Change): void {
    const { clock } = this.#world;
    const { kind } = change;
    const watch = this.#watchOf(kind);
    const lagMs = WATCH_LAG_MS + (this.#faults.watchLagMs[kind] ?? 0);
    const silentUntilMs = Math.max(this.#faults.watchesBrokenUntilMs, this.#faults.deafUntilMs[kind] ?? 0);
    watch.caughtUpAtMs = Math.max(watch.caughtUpAtMs, clock.now() + lagMs, silentUntilMs);
    clock.after(watch.caughtUpAtMs - clock.now(), () => {
      if (this.#watches.get(kind) !== watch) return;
      watch.delivered++;
      this.#caller.resume(() => this.#apply(change));
    });
  }

  #apply(change: Change): void {
    if (change.after) this.state.put(change.kind, change.after);
    else if (change.before) this.state.delete(change.kind, change.before.key);
    for (const listener of this.#listeners) listener(change);
  }
}
