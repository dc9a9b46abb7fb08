import { greedyPacking } from "../binpacking/greedy.ts";
import { bestPacking, packingForNominees, tightestPacking } from "../binpacking/optimize.ts";
import type { Item, NodeKind, Pattern } from "../binpacking/packing.ts";
import type { NodeGroupOption } from "./fit-matrix.ts";

/** What a purchase tries to make least, and how hard it tries. */
export interface Objective {
  readonly priceOf: (option: NodeGroupOption) => number;
  readonly packing: (items: readonly Item[], kinds: readonly NodeKind[]) => Pattern[];
  /** Room beyond these pods is worth what the pods to come would use of it. */
  readonly expectsPods?: boolean;
}

const priceOf = ({ perHour }: NodeGroupOption): number => perHour;

/** For pods that kube-scheduler is about to place. */
export const EXPECTED_COST: Objective = { priceOf, packing: bestPacking, expectsPods: true };
/** For pods that will be nominated for their nodes. */
export const TIGHT_PACKING_FOR_NOMINEES: Objective = { priceOf, packing: packingForNominees, expectsPods: true };
/** For room that is only kept free. */
export const TIGHT_PACKING: Objective = { priceOf, packing: tightestPacking };
/** For the many attempts that are made under a limit. */
export const GREEDY: Objective = { priceOf, packing: greedyPacking };
export const FEWEST_NODES: Objective = { priceOf: () => 1, packing: greedyPacking };
