/** The scheduler, not Bellows, places evicted pods. A move is therefore played through a model of it first. */
import { SECOND_MS } from "../../../../model/duration.ts";
import { belongsToNode, type Pod } from "../../../../model/pod.ts";
import { Random } from "../../../../model/random.ts";
import type { Host } from "../../../../scheduling/placement.ts";
import { DRAINING } from "../../../stage.ts";
import type { Pool } from "../../../survey/fleet.ts";
import { emptiestFirst, schedule, unseated } from "../../foresight.ts";
import { largestFirst } from "../../relocation.ts";
import type { Source } from "./candidates.ts";
import type { Consolidation } from "./consolidation.ts";

/** A move before it is chosen. `buy` has an entry for each node. */
export interface Option {
  readonly sources: readonly Source[];
  readonly buy: readonly Pool[];
  readonly receivers: readonly Host[];
}

/** `strayed`: every pod found a node, but some found one that should not get it. */
type Outcome = { readonly kind: "fits" } | { readonly kind: "strayed" | "homeless"; readonly pod: Pod };

/** Pods are evicted largest first, but their replacements may reach the scheduler in any order. */
const ORDERS = 5;
/** Moving a pod on the stage, and scoring nodes for it, cost about as much as this many filter runs. */
const EFFORT_PER_POD = 100;
const UNTRIED_FOR_MS = 30 * SECOND_MS;
const MOST_UNTRIED = 100;

export class Rehearsal {
  readonly #consolidation: Consolidation;
  /** Emptiest first. */
  readonly #hosts: readonly Host[];
  readonly #shunned: ReadonlySet<string>;
  /** Headroom and its like, of which the scheduler knows nothing. */
  readonly #seatsOfHolders = new Map<Pod, Host>();
  readonly #checksBefore: number;
  #effort = 0;

  /** `wasteful` nodes bear the soft taint during a move, so the scheduler turns to them last. */
  constructor(consolidation: Consolidation, wasteful: Iterable<string>) {
    const { placement, existing, holders } = consolidation.stage;
    const { cluster, settings, memory } = consolidation.draft;
    this.#consolidation = consolidation;
    this.#checksBefore = placement.checks;
    this.#shunned = new Set(settings.shrink.maxSoftTaints > 0 ? [...wasteful, ...memory.unneededSinceMs.keys()] : []);
    this.#hosts = emptiestFirst(placement, existing);
    for (const host of holders.size > 0 ? existing : [])
      for (const pod of placement.podsOn(host))
        if (holders.has(pod) && !cluster.unboundPods.has(pod)) this.#seatsOfHolders.set(pod, host);
  }

  /** Filter runs, or their like, since it was made. */
  get effort(): number {
    return this.#effort + this.#consolidation.stage.placement.checks - this.#checksBefore;
  }

  /** The nodes that pods are meant to go to. */
  get #staying(): Host[] {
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
    const { placement, holders } = this.#consolidation.stage;
    const untried = [...cluster.unboundPods].filter(
      (pod) =>
        pod.scheduling === "untried" &&
        !belongsToNode(pod) &&
        !holders.has(pod) &&
        nowMs < pod.createdMs + UNTRIED_FOR_MS,
    );
    const [staying, random] = [this.#staying, new Random(0, "untried")];
    for (const pod of untried.slice(0, MOST_UNTRIED))
      if (!schedule(placement, pod, staying, random)) schedule(placement, pod, this.#hosts, random);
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
    for (const [pod, host] of this.#seatsOfHolders) placement.lift(pod, host);
    this.#effort += this.#hosts.length + this.#seatsOfHolders.size;

    const random = new Random(order, "move");
    let outcome: Outcome = { kind: "fits" };
    for (const source of sources) {
      for (const pod of this.#evict(source, order, random)) {
        const home = schedule(placement, pod, wanted, random);
        if (!home && !schedule(placement, pod, unwanted, random)) {
          placement.rollback(mark);
          return { kind: "homeless", pod };
        }
        const astray = !home || this.#priorityOf(home, bought) < source.priority;
        if (astray && outcome.kind === "fits") outcome = { kind: "strayed", pod };
      }
    }
    const holders = [...stage.holders.keys()].filter((pod) => this.#seatsOfHolders.has(pod));
    const [displaced] = unseated(placement, holders, [...wanted, ...unwanted]);
    placement.rollback(mark);
    return displaced ? { kind: "homeless", pod: displaced } : outcome;
  }

  /** A node outside the groups ranks with the best: it is paid for anyway. */
  #priorityOf(host: Host, bought: ReadonlyMap<Host, Pool>): number {
    const { fleet, priorityOf } = this.#consolidation;
    const pool = bought.get(host) ?? fleet.members.get(host.name)?.pool;
    return pool ? priorityOf(pool.id) : Infinity;
  }

  /** Takes the pods off the node, and returns those that need another. What only the plan put there comes last. */
  #evict({ host, drain }: Source, order: number, random: Random): Pod[] {
    const { placement } = this.#consolidation.stage;
    const residents = [...placement.podsOn(host)].filter((pod) => !belongsToNode(pod));
    for (const pod of residents) placement.lift(pod, host);
    this.#effort += EFFORT_PER_POD * residents.length;
    const inOrder = largestFirst(drain.moved).map((pod, rank) => ({ pod, rank: order === 0 ? rank : random.next() }));
    return [
      ...inOrder.sort((a, b) => a.rank - b.rank).map(({ pod }) => pod),
      ...residents.filter(({ nodeName }) => nodeName !== host.name),
    ];
  }
}
