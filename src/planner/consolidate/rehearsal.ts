/** The scheduler, not Bellows, places evicted pods. A move is therefore played through a model of it first. */
import { SECOND_MS } from "../../model/duration.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { Random } from "../../model/random.ts";
import { amountOf, CPU } from "../../model/resources.ts";
import type { Host } from "../../scheduling/placement.ts";
import { pickHost } from "../../scheduling/scoring.ts";
import { largestFirst } from "../shrink/relocation.ts";
import { DRAINING } from "../stage.ts";
import type { Pool } from "../survey/fleet.ts";
import type { Source } from "./candidates.ts";
import type { Consolidation } from "./consolidation.ts";

/** A move before it is chosen. `buy` has an entry for each node. */
export interface Option {
  readonly sources: readonly Source[];
  readonly buy: readonly Pool[];
  readonly receivers: readonly Host[];
}

/** `strayed`: every pod found a node, but some found one that should not get it. */
export type Outcome = { readonly kind: "fits" } | { readonly kind: "strayed" | "homeless"; readonly pod: Pod };

/** Pods are evicted largest first, but their replacements may reach the scheduler in any order. */
const ORDERS = 5;
/** Like the scheduler, a rehearsal stops looking once this many nodes would do. */
const MOST_SCORED = 50;
/** In filter runs: scoring a node, and moving a pod on the stage. */
const EFFORT = { score: 10, move: 30 };
const UNTRIED_FOR_MS = 30 * SECOND_MS;
const MOST_UNTRIED = 100;

export class Rehearsal {
  readonly #consolidation: Consolidation;
  /** Emptiest first. */
  readonly #hosts: readonly Host[];
  readonly #shunned: ReadonlySet<string>;
  readonly #checksBefore: number;
  #effort = 0;

  /** `wasteful` nodes bear the soft taint during a move, so the scheduler turns to them last. */
  constructor(consolidation: Consolidation, wasteful: Iterable<string>) {
    const { placement, existing } = consolidation.stage;
    const { settings, memory } = consolidation.draft;
    this.#consolidation = consolidation;
    this.#checksBefore = placement.checks;
    this.#shunned = new Set(settings.shrink.maxSoftTaints > 0 ? [...wasteful, ...memory.unneededSinceMs.keys()] : []);
    this.#hosts = existing
      .map((host) => ({ host, free: placement.free(host, CPU) / (amountOf(host.node.allocatable, CPU) || 1) }))
      .sort((a, b) => b.free - a.free)
      .map(({ host }) => host);
  }

  /** Filter runs, or their like, since it was made. */
  get effort(): number {
    return this.#effort + this.#consolidation.stage.placement.checks - this.#checksBefore;
  }

  /** The nodes that pods are meant to go to. */
  get staying(): Host[] {
    return this.#hosts.filter(({ name }) => !this.#shunned.has(name));
  }

  /** To be chosen, a move must strand no pod in any order, and put all where they should be in most. */
  objectionTo(option: Option): Pod | undefined {
    for (let order = 0, strays = 0; order < ORDERS; order++) {
      const outcome = this.#play(option, order);
      if (outcome.kind === "fits") continue;
      if (outcome.kind === "homeless" || order === 0 || ++strays > 1) return outcome.pod;
    }
    return undefined;
  }

  /** To go on, less is asked: a move must not be dropped, its nodes bought, over how a tie was broken. */
  strandedBy(option: Option): Pod | undefined {
    for (let order = 0, failures = 0; order - failures <= ORDERS / 2; order++) {
      const outcome = this.#play(option, order);
      if (outcome.kind === "homeless" && ++failures > ORDERS / 2) return outcome.pod;
    }
    return undefined;
  }

  /** Seats the pods that the scheduler is about to place, such as the replacements from the last drain. */
  seatUntried(): void {
    const { cluster, nowMs } = this.#consolidation.draft;
    const seated = this.#consolidation.stage.holders;
    const untried = [...cluster.unboundPods].filter(
      (pod) =>
        pod.scheduling === "untried" &&
        !belongsToNode(pod) &&
        !seated.has(pod) &&
        nowMs < pod.createdMs + UNTRIED_FOR_MS,
    );
    const [staying, random] = [this.staying, new Random(0, "untried").next];
    for (const pod of untried.slice(0, MOST_UNTRIED))
      if (!this.#seat(pod, staying, random)) this.#seat(pod, this.#hosts, random);
  }

  #play({ sources, buy, receivers }: Option, order: number): Outcome {
    const { stage } = this.#consolidation;
    const { placement } = stage;
    const mark = placement.mark();
    const leaving = new Set(sources.map(({ host }) => host));
    const bought = new Map<Host, Pool>();
    for (const pool of buy) {
      const host = stage.open(pool);
      if (host) bought.set(host, pool);
    }
    const [wanted, unwanted] = [[...bought.keys(), ...receivers], [] as Host[]];
    const listed = new Set([...leaving, ...receivers]);
    for (const host of this.#hosts)
      if (!listed.has(host)) (this.#shunned.has(host.name) ? unwanted : wanted).push(host);
    for (const host of leaving) placement.taint(host, DRAINING);
    this.#effort += this.#hosts.length;

    const random = new Random(order, "move").next;
    let outcome: Outcome = { kind: "fits" };
    for (const source of sources) {
      for (const pod of this.#evict(source, order, random)) {
        const home = this.#seat(pod, wanted, random);
        if (!home && !this.#seat(pod, unwanted, random)) {
          placement.rollback(mark);
          return { kind: "homeless", pod };
        }
        const astray = !home || this.#priorityOf(home, bought) < source.priority;
        if (astray && outcome.kind === "fits") outcome = { kind: "strayed", pod };
      }
    }
    placement.rollback(mark);
    return outcome;
  }

  /** A node outside the groups ranks with the best: it is paid for anyway. */
  #priorityOf(host: Host, bought: ReadonlyMap<Host, Pool>): number {
    const { fleet, priorityOf } = this.#consolidation;
    const pool = bought.get(host) ?? fleet.members.get(host.name)?.pool;
    return pool ? priorityOf(pool.id) : Infinity;
  }

  /** Takes the pods off the node, and returns those that need another. What only the plan put there comes last. */
  #evict({ host, drain }: Source, order: number, random: () => number): Pod[] {
    const { placement } = this.#consolidation.stage;
    const residents = [...placement.podsOn(host)].filter((pod) => !belongsToNode(pod));
    for (const pod of residents) placement.lift(pod, host);
    this.#effort += EFFORT.move * residents.length;
    const inOrder = largestFirst(drain.moved).map((pod, rank) => ({ pod, rank: order === 0 ? rank : random() }));
    return [
      ...inOrder.sort((a, b) => a.rank - b.rank).map(({ pod }) => pod),
      ...residents.filter(({ nodeName }) => nodeName !== host.name),
    ];
  }

  #seat(pod: Pod, hosts: readonly Host[], random: () => number): Host | undefined {
    const { placement } = this.#consolidation.stage;
    const feasible: Host[] = [];
    for (const host of hosts) if (placement.fits(pod, host) && feasible.push(host) >= MOST_SCORED) break;
    this.#effort += EFFORT.score * feasible.length;
    const home = pickHost(placement, pod, feasible, random);
    if (home) placement.place(pod, home);
    return home;
  }
}
