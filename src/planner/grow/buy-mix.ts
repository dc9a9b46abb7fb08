/** Buying for pods that counts on kinds of node can describe. */
import type { Pod } from "../../model/pod.ts";
import { obtain } from "../../scheduling/memo.ts";
import { MOST_ITEMS } from "./best-mix.ts";
import { type Demand, isEntangled, isWaiting } from "./demand.ts";
import type { Offer } from "./market.ts";
import type { Item, NodeKind, Pattern } from "./mix.ts";
import type { Deal } from "./purchase.ts";
import { turnsOf } from "./queue-order.ts";
import { type Booking, seatBookings } from "./seating.ts";

/** The best liked nodes count as cheaper by this share, which is enough to break a tie and no more. */
const FAVOUR = 1e-5;

/** Groups whose nodes are one and the same to the mix, such as one machine type in three zones. */
interface Family extends NodeKind {
  readonly offers: Offer[];
  available: number;
}

/** Chooses a mix on paper, then replays it through the exact filters and keeps the nodes that got a pod. */
export function buyMix(deal: Deal, tier: readonly Offer[]): void {
  const { stage, cart, seats, newRooms, aim } = deal;
  const families = favoured(deal, familiesOf(deal, tier));
  const bookings = aim
    .mix(itemsOf(deal), families)
    .flatMap((pattern) => book(deal, pattern, families[pattern.kind]?.offers ?? []));
  seatBookings(stage.placement, bookings, seats);

  const used = new Set(seats.values());
  for (const host of new Set(bookings.map((booking) => booking.host))) {
    if (used.has(host)) {
      newRooms.add(host);
    } else {
      stage.placement.drop(host);
      cart.remove(host);
    }
  }
}

const sampleOf = ({ market }: Deal, item: number): Pod => (market.demands[item] as Demand).sample;

function itemsOf(deal: Deal): Item[] {
  const { market } = deal;
  const turns = market.demands.filter(isWaiting).length <= MOST_ITEMS ? turnsOf(market.demands) : [];
  return market.items().map(({ size, count, scoring }, i) => ({
    size,
    count: isEntangled((market.demands[i] as Demand).shape) ? 0 : count,
    turns: turns[i],
    scoring,
  }));
}

function familiesOf({ cart, aim }: Deal, offers: readonly Offer[]): Family[] {
  const alike = new Map<string, Family[]>();
  for (const offer of offers) {
    const { capacity, bareCapacity, mostOf, pool } = offer;
    const [perHour, available] = [aim.priceOf(offer), cart.roomIn(pool)];
    const candidates = obtain(alike, `${perHour} ${capacity.join()}`, () => []);
    const family = candidates.find((known) => mostOf.every((most, i) => most === known.mostOf[i]));
    if (family) {
      if (!family.offers.some((known) => known.pool === pool)) family.available += available;
      family.offers.push(offer);
    } else {
      candidates.push({ capacity, bareCapacity, perHour, mostOf, available, offers: [offer] });
    }
  }
  return [...alike.values()].flat();
}

function favoured({ market, sellers }: Deal, families: readonly Family[]): readonly Family[] {
  const choosy = market.demands.flatMap(({ sample, waiting }) =>
    sellers.hasPreferences(sample) ? waiting.slice(-1) : [],
  );
  const likings = families.map(({ offers }) => Math.max(...offers.map((offer) => sellers.likingOf(offer, choosy))));
  const most = Math.max(1, ...likings);
  return families.map((family, i) => ({
    ...family,
    perHour: family.perHour * (1 - (FAVOUR * (likings[i] ?? 0)) / most),
  }));
}

/** Puts the nodes of a pattern in the cart, as far as the limits allow. */
function book(deal: Deal, { nodes, counts }: Pattern, family: readonly Offer[]): Booking[] {
  const { stage, cart, market, sellers } = deal;
  const offers = sellers.byPreference(
    family,
    counts.map(([item]) => sampleOf(deal, item)),
  );
  const holdsAll = ({ mostOf }: Offer): boolean => counts.every(([item, count]) => (mostOf[item] ?? 0) >= count);
  const bookings: Booking[] = [];
  for (let i = 0; i < nodes; i++) {
    const offer = offers.find(({ pool }) => cart.roomIn(pool) > 0);
    const { pool, template } = (offer && sellers.balanced(offer).find(holdsAll)) ?? {};
    const host = pool && stage.open(pool, template);
    if (!pool || !host) break;
    cart.add(pool, host);
    for (const [item, count] of counts) bookings.push({ host, demands: market.demands.slice(item, item + 1), count });
  }
  return bookings;
}
