/** Buying for pods that no pattern describes. */
import type { Pod, PodShape } from "../../model/pod.ts";
import { type Demand, isEntangled, isWaiting } from "./demand.ts";
import type { Offer } from "./market.ts";
import type { Deal } from "./purchase.ts";
import { seatInRooms, whilePlacing } from "./seating.ts";

const USUAL_ZONES = 3;

/** Each pod takes a place that exists, or the best node that the filters pass. */
export function buySingly(deal: Deal, tiers: readonly (readonly Offer[])[], wanted: (demand: Demand) => boolean): void {
  const { market, seats, oldRooms, newRooms } = deal;
  whilePlacing(seats, () => {
    market.demands.forEach((demand, item) => {
      if (!isWaiting(demand) || !wanted(demand)) return;
      const mayFitOldNodes = !demand.needsNewNode && isEntangled(demand.shape);
      do {
        whilePlacing(seats, () => {
          if (mayFitOldNodes) seatInRooms(oldRooms, demand, seats);
          seatInRooms(newRooms, demand, seats, newRooms.hosts.at(-1));
        });
      } while (isWaiting(demand) && tiers.some((tier) => openFor(deal, item, tier)));
    });
  });
}

function openFor(deal: Deal, item: number, tier: readonly Offer[]): boolean {
  const { stage, cart, market, seats, newRooms, sellers, aim } = deal;
  const { waiting, shape } = market.demands[item] as Demand;
  const pod = waiting.at(-1) as Pod;
  const share = expectedShare(shape, waiting.length);
  const held = ({ mostOf }: Offer): number => Math.min(mostOf[item] ?? 0, share);
  const offers = sellers
    .byPreference(tier.filter(held), [pod])
    .toSorted((a, b) => roughly(aim.priceOf(a) / held(a) - aim.priceOf(b) / held(b)) || held(b) - held(a));
  for (const { pool, template } of new Set(offers.flatMap((offer) => sellers.balanced(offer)).filter(held))) {
    const mark = stage.placement.mark();
    const host = stage.open(pool, template);
    if (host && stage.placement.fits(pod, host)) {
      stage.placement.place(pod, host);
      seats.set(pod, host);
      waiting.pop();
      cart.add(pool, host);
      newRooms.add(host);
      return true;
    }
    stage.placement.rollback(mark);
  }
  return false;
}

const roughly = (difference: number): number => (Math.abs(difference) < 1e-9 ? 0 : difference);

/** How many of the waiting pods one new node can hope to get. */
function expectedShare(shape: PodShape, waiting: number): number {
  if (!isEntangled(shape)) return waiting;
  if (shape.antiAffinity.length > 0) return 1;
  return shape.affinity.length > 0 ? waiting : Math.ceil(waiting / USUAL_ZONES);
}
