import type { Pod } from "../../model/pod.ts";
import { obtain } from "../../scheduling/memo.ts";
import { preferredNodeScore } from "../../scheduling/scoring.ts";
import type { Cart } from "./cart.ts";
import type { Market, Offer } from "./market.ts";
import type { Shop } from "./purchase.ts";
import { areSimilar } from "./similarity.ts";

/** Chooses between groups that would serve equally well. */
export class Sellers {
  readonly #shop: Shop;
  readonly #cart: Cart;
  readonly #market: Market;
  readonly #similar = new Map<Offer, Offer[]>();

  constructor(shop: Shop, cart: Cart, market: Market) {
    this.#shop = shop;
    this.#cart = cart;
    this.#market = market;
  }

  hasPreferences(pod: Pod): boolean {
    const { addedPreferredNodeAffinity, weights } = this.#shop.stage.placement.profileOf(pod);
    return weights.NodeAffinity > 0 && pod.shape.preferredNodeAffinity.length + addedPreferredNodeAffinity.length > 0;
  }

  /** How much the pods would like a node of the group, by their preferred node affinity. */
  likingOf({ pool, template }: Offer, pods: readonly Pod[]): number {
    const choosy = pods.filter((pod) => this.hasPreferences(pod));
    const { placement } = this.#shop.stage;
    if (choosy.length === 0) return 0;
    return (
      this.#shop.stage.probe(
        pool,
        ({ node }) => choosy.reduce((sum, pod) => sum + preferredNodeScore(pod, node, placement.profileOf(pod)), 0),
        template,
      ) ?? 0
    );
  }

  /** Preferred node affinity breaks ties, and then a group that can be written to at once. */
  byPreference(offers: readonly Offer[], pods: readonly Pod[]): readonly Offer[] {
    return offers
      .map((offer) => ({ offer, liking: this.likingOf(offer, pods) }))
      .sort((a, b) => b.liking - a.liking || Number(a.offer.pool.busy) - Number(b.offer.pool.busy))
      .map(({ offer }) => offer);
  }

  /** The groups that may stand in for this one, smallest first. Balancing never crosses priorities. */
  balanced(offer: Offer): Offer[] {
    const { draft, priorityOf } = this.#shop;
    const { balancing } = draft.settings.grow;
    const isPeer = (other: Offer): boolean =>
      other !== offer &&
      priorityOf(other.pool.id) === priorityOf(offer.pool.id) &&
      areSimilar(offer, other, balancing, draft.snapshot.cloud);
    const peers = balancing.enabled ? obtain(this.#similar, offer, () => this.#market.offers.filter(isPeer)) : [];
    return [offer, ...peers]
      .filter(({ pool }) => this.#cart.roomIn(pool) > 0)
      .sort((a, b) => this.#cart.sizeOf(a.pool) - this.#cart.sizeOf(b.pool));
  }
}
