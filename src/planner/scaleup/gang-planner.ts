/** Each pass finds a gang's room anew, and keeps it only if it is enough for the gang to start. */
import type { Shortage } from "../../model/batch.ts";
import type { PodReason } from "../../model/reasons.ts";
import { retain } from "../context.ts";
import { abandonPurchase, extendPurchase } from "../state/abandoned-scale-ups.ts";
import type { Gang } from "./demand/gangs.ts";
import { copyDemand, type Demand, isWaiting } from "./equivalence-groups.ts";
import { awaitedGroupOf } from "./joining-nodes.ts";
import type { ScaleUpPlanner } from "./planner.ts";
import { buyWithin, type TopologyDomain, topologyDomainsOf } from "./topology-domains.ts";
import type { PodVerdicts } from "./verdicts.ts";

/** A long queue is worked off over several passes, so that other pods do not wait behind it. */
const MOST_PURCHASES_PER_PASS = 25;

/** What a gang would get in one domain. */
interface Offer {
  readonly domain: TopologyDomain;
  readonly placed: number;
  /** The lowest that the priority expander gives a group that would grow. */
  readonly priority: number;
  readonly perHour: number;
}

const bestFirst = (a: Offer, b: Offer): number =>
  b.placed - a.placed ||
  b.priority - a.priority ||
  a.perHour - b.perHour ||
  b.domain.groups.length - a.domain.groups.length;

/** Equal for gangs that need the same room. Undefined where labels or claims could tell two such gangs apart. */
function needsOf({ demand, needed, topologyKey, domain }: Gang): string | undefined {
  const isPlain = ({ sample, shape }: Demand[number]): boolean =>
    sample.volumes.length + sample.devices.length + shape.affinity.length === 0;
  const pods = demand.map(({ sample, waiting }) => [sample.shape.id, waiting.length]);
  return demand.every(isPlain) ? JSON.stringify([pods, needed, topologyKey, domain]) : undefined;
}

export class GangPlanner {
  readonly #planner: ScaleUpPlanner;
  readonly #verdicts: PodVerdicts;
  /** By `needsOf`. Room only shrinks during a pass, so a queue of like gangs is refused at the cost of one. */
  readonly #refusals = new Map<string | undefined, Shortage>();
  #purchases = 0;

  constructor(planner: ScaleUpPlanner, verdicts: PodVerdicts, gangs: readonly Gang[]) {
    this.#planner = planner;
    this.#verdicts = verdicts;
    const waiting = new Set(gangs.map(({ name }) => name));
    retain(planner.context.stored.gangPurchases, (name) => waiting.has(name));
  }

  /** Assumes the gang's pods on nodes, and gives a reason to those that get none. */
  serve(gang: Gang): void {
    const planner = this.#planner;
    const { context } = planner;
    const needs = needsOf(gang);
    const refusal = this.#refusals.get(needs);
    if (refusal) return this.#refuse(gang, refusal);
    const pause = this.#reasonNotToBuy(gang);
    const domain = gang.topologyKey === undefined ? undefined : this.#choose(gang, gang.topologyKey, !pause);
    if (pause) return this.#keepWithoutBuying(gang, domain, pause);

    const [undo, nodesBefore] = [planner.savepoint(), planner.plannedNodes.hosts.size];
    const left = this.#assume(gang, domain);
    const creation = domain ? undefined : planner.provisioner.createGroupIfNeeded(left, planner.plannedNodes);
    if (creation) return this.#tellRest(gang, { kind: "group-coming", machineType: creation.machineType });
    const unmet = this.#buy(left, domain);
    const placed = this.#countPlaced(gang);
    if (placed < gang.pods.length && context.expanders.question) {
      undo();
      return this.#keepWithoutBuying(gang, domain, { kind: "deferred" });
    }
    if (placed < gang.pods.length) {
      const shortage = planner.shortageOf(gang.pods.length, unmet, domain?.groups);
      planner.shortfall.push(...unmet);
      if (placed < gang.needed) {
        undo();
        if (needs !== undefined) this.#refusals.set(needs, shortage);
        return this.#refuse(gang, shortage);
      }
      this.#tellShortage(gang, shortage, true);
    }
    if (planner.plannedNodes.hosts.size > nodesBefore) this.#purchases++;
    this.#rememberPurchase(gang);
  }

  #reasonNotToBuy({ name, pods }: Gang): PodReason | undefined {
    const { context, assumed } = this.#planner;
    if (context.stored.gangPurchases.has(name)) {
      const group = pods.map(awaitedGroupOf(context, assumed)).find((each) => each !== undefined);
      return group && { kind: "node-coming", group: group.id };
    }
    if (this.#purchases < MOST_PURCHASES_PER_PASS) return undefined;
    context.requeueAt(context.nowMs + 1);
    return { kind: "deferred" };
  }

  /** A domain that has room for all as it is, or else the one that makes the best offer. */
  #choose(gang: Gang, key: string, mayBuy: boolean): TopologyDomain {
    const domains = topologyDomainsOf(this.#planner, key).filter(
      ({ value }) => gang.domain === undefined || value === gang.domain,
    );
    const offers: Offer[] = [];
    for (const domain of domains) {
      const offer = this.#offerOf(gang, domain, false);
      if (offer.placed === gang.pods.length) return domain;
      offers.push(offer);
    }
    for (const domain of mayBuy ? domains : []) {
      if (domain.groups.length > 0) offers.push(this.#offerOf(gang, domain, true));
    }
    return offers.sort(bestFirst)[0]?.domain ?? { key, value: gang.domain, hosts: new Set(), groups: [] };
  }

  #offerOf(gang: Gang, domain: TopologyDomain, mayBuy: boolean): Offer {
    const planner = this.#planner;
    const [undo, before] = [planner.savepoint(), new Set(planner.plannedNodes.hosts.keys())];
    const left = this.#assume(gang, domain);
    if (mayBuy) this.#buy(left, domain);
    const placed = this.#countPlaced(gang);
    let [priority, perHour] = [Number.MAX_SAFE_INTEGER, 0];
    for (const [host, { id, price }] of planner.plannedNodes.hosts) {
      if (before.has(host)) continue;
      priority = Math.min(priority, planner.context.priorityOf(id));
      perHour += price?.perHour ?? 0;
    }
    undo();
    return { domain, placed, priority, perHour };
  }

  /** Returns what is left. */
  #assume({ demand }: Gang, domain: TopologyDomain | undefined): Demand {
    const left = copyDemand(demand);
    this.#planner.assume(left, domain?.hosts);
    return left.filter(isWaiting);
  }

  #buy(demand: Demand, domain: TopologyDomain | undefined): Demand {
    if (demand.length === 0) return demand;
    return domain ? buyWithin(this.#planner, domain, demand) : this.#planner.buy(demand, "pods");
  }

  #countPlaced({ pods }: Gang): number {
    return pods.filter((pod) => this.#planner.assumed.has(pod)).length;
  }

  #keepWithoutBuying(gang: Gang, domain: TopologyDomain | undefined, reason: PodReason): void {
    this.#assume(gang, domain);
    this.#tellRest(gang, reason);
  }

  #tellRest({ pods }: Gang, reason: PodReason): void {
    const rest = pods.filter((pod) => !this.#planner.assumed.has(pod));
    if (rest.length > 0) this.#verdicts.addClass(rest, reason);
  }

  #tellShortage(gang: Gang, shortage: Shortage, canStart: boolean): void {
    const { name, topologyKey } = gang;
    this.#tellRest(gang, { kind: "pod-group", name, obstacle: { why: "no-room", shortage, canStart, topologyKey } });
  }

  /** The nodes that did come for the gang are given back without the usual wait. */
  #refuse(gang: Gang, shortage: Shortage): void {
    const { context } = this.#planner;
    abandonPurchase(context, context.stored.gangPurchases.get(gang.name));
    context.stored.gangPurchases.delete(gang.name);
    this.#tellShortage(gang, shortage, false);
  }

  #rememberPurchase({ name, pods }: Gang): void {
    const { stored, nowMs } = this.#planner.context;
    const purchase = extendPurchase(stored.gangPurchases.get(name), this.#planner.groupsAwaitedBy(pods), nowMs);
    if (purchase.groups.length > 0) stored.gangPurchases.set(name, purchase);
  }
}
