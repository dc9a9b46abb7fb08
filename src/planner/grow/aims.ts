import { bestMix, mixForNominees, tightestMix } from "./best-mix.ts";
import { greedyMix } from "./greedy-mix.ts";
import type { Offer } from "./market.ts";
import type { Item, NodeKind, Pattern } from "./mix.ts";

/** What a purchase tries to make least, and how hard it tries. */
export interface Aim {
  readonly priceOf: (offer: Offer) => number;
  readonly mix: (items: readonly Item[], kinds: readonly NodeKind[]) => Pattern[];
}

const priceOf = ({ perHour }: Offer): number => perHour;

/** For pods that kube-scheduler is about to place. */
export const LOWEST_BILL: Aim = { priceOf, mix: bestMix };
/** For pods that will be nominated for their nodes. */
export const LOWEST_PRICE_FOR_NOMINEES: Aim = { priceOf, mix: mixForNominees };
/** For room that is only kept free. */
export const LOWEST_PRICE: Aim = { priceOf, mix: tightestMix };
/** For the many attempts that are made under a limit. */
export const LOW_PRICE: Aim = { priceOf, mix: greedyMix };
export const FEWEST_NODES: Aim = { priceOf: () => 1, mix: greedyMix };
