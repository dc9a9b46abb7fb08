/** Pending pods that must share a host are bought for together: a node for the first alone would strand the rest. */
import type { Cluster } from "../../model/cluster.ts";
import { HOSTNAME_LABEL } from "../../model/labels.ts";
import type { Pod } from "../../model/pod.ts";
import type { Host } from "../../scheduling/placement.ts";
import { termMatches } from "../../scheduling/pod-terms.ts";
import { type Demand, isWaiting } from "./demand.ts";
import type { Offer } from "./market.ts";
import type { Deal } from "./purchase.ts";

/** Demands joined by required affinity on the hostname. */
interface CoLocatedSet {
  readonly members: readonly Demand[];
  /** Those that others must join. Each of their pods can found a host, unless it must join its own kind. */
  readonly anchors: readonly Demand[];
}

const needs = (cluster: Cluster, { sample }: Demand, other: Demand): boolean =>
  sample.shape.affinity.some((term) => term.topologyKey === HOSTNAME_LABEL && termMatches(cluster, term, other.sample));

const isFollower = ({ sample }: Demand): boolean =>
  sample.shape.affinity.some(({ topologyKey }) => topologyKey === HOSTNAME_LABEL);

function setsOf(cluster: Cluster, demands: readonly Demand[]): CoLocatedSet[] {
  let sets: CoLocatedSet[] = [];
  for (const follower of demands.filter(isFollower)) {
    const anchors = demands.filter((other) => needs(cluster, follower, other));
    if (anchors.length === 0) continue;
    const own = [...anchors, follower];
    const joined = sets.filter(({ members }) => own.some((demand) => members.includes(demand)));
    const merged = {
      members: [...new Set([...joined.flatMap((set) => set.members), ...own])],
      anchors: [...new Set([...joined.flatMap((set) => set.anchors), ...anchors])],
    };
    sets = [...sets.filter((set) => !joined.includes(set)), merged];
  }
  return sets;
}

/** Places one host's share of the set, and returns the pods that fitted. It leaves the demands as they are. */
function placeShare({ stage: { placement } }: Deal, { members, anchors }: CoLocatedSet, host: Host): Map<Pod, Demand> {
  const hosts = anchors.some(isFollower) ? 1 : Math.min(...anchors.map(({ waiting }) => waiting.length));
  const queues = members.map((demand) => ({
    demand,
    pods: demand.waiting.slice(-Math.ceil(demand.waiting.length / hosts)),
  }));
  const placed = new Map<Pod, Demand>();
  // One pod of each demand in turn, since a follower fits only after its anchor.
  for (let before = -1; placed.size > before; ) {
    before = placed.size;
    for (const { demand, pods } of queues) {
      const pod = pods.at(-1);
      if (!pod || !placement.fits(pod, host)) continue;
      placement.place(pod, host);
      placed.set(pods.pop() as Pod, demand);
    }
  }
  return placed;
}

/** `narrow` applies the expanders to the groups that hold most of a set. */
export function buyCoLocated(deal: Deal, narrow: (offers: readonly Offer[]) => readonly Offer[]): void {
  const { stage, cart, market, seats, newRooms, aim } = deal;
  for (const set of setsOf(stage.cluster, market.demands)) {
    const countOn = (host: Host): number => {
      const mark = stage.placement.mark();
      const placed = [...placeShare(deal, set, host).values()];
      stage.placement.rollback(mark);
      return placed.some(isFollower) ? placed.length : 0;
    };
    let last: Host | undefined;
    while (set.anchors.every(isWaiting) && set.members.some((demand) => isFollower(demand) && isWaiting(demand))) {
      const offers = market.offers.filter(({ pool }) => cart.roomIn(pool) > 0);
      const counts = offers.map(({ pool, template }) => stage.probe(pool, countOn, template) ?? 0);
      const most = Math.max(1, ...counts);
      if (!last || countOn(last) < most) {
        const best = offers.filter((_, i) => counts[i] === most);
        const [offer] = (best.length > 0 ? narrow(best) : []).toSorted((a, b) => aim.priceOf(a) - aim.priceOf(b));
        last = offer && stage.open(offer.pool, offer.template);
        if (!offer || !last) break;
        cart.add(offer.pool, last);
        newRooms.add(last);
      }
      for (const [pod, { waiting }] of placeShare(deal, set, last)) {
        seats.set(pod, last);
        waiting.pop();
      }
    }
  }
}
