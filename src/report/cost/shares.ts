/** Divides a node's price among its pods, by what they request. */
import type { NodeLoad } from "../../model/cluster.ts";
import type { Node } from "../../model/node.ts";
import type { Pod } from "../../model/pod.ts";
import { DOLLARS_PER_HOUR } from "../../model/price.ts";
import { GIB } from "../../model/quantity.ts";
import { amountOf, CPU, gpuCountOf, isAccelerator, MEMORY } from "../../model/resources.ts";
import type { ClaimedGpus } from "./claimed-gpus.ts";

/** Something that a node offers. Its `weight` is in proportion to the part of the price that pays for it. */
interface Offer {
  readonly weight: number;
  /** What there is, or what the pods hold together if that is more. */
  readonly amount: number;
  readonly heldBy: (pod: Pod) => number;
}

function offersOf({ capacity, allocatable }: Node, { requested }: NodeLoad, claimed: ClaimedGpus | undefined): Offer[] {
  const offer = (name: string, weight: number): Offer => ({
    weight,
    amount: Math.max(amountOf(allocatable, name), amountOf(requested, name)),
    heldBy: ({ shape }) => amountOf(shape.requests, name),
  });
  const plain = [
    offer(CPU, (DOLLARS_PER_HOUR.core * amountOf(capacity, CPU)) / 1000),
    offer(MEMORY, (DOLLARS_PER_HOUR.gib * amountOf(capacity, MEMORY)) / GIB),
  ];
  const accelerators = Object.keys(capacity).filter((name) => isAccelerator(name) && amountOf(capacity, name) > 0);
  if (accelerators.length > 0) {
    // Slices and shares do not tell how many GPUs they are of, so they count as one.
    const weight = (DOLLARS_PER_HOUR.gpu * Math.max(1, gpuCountOf(capacity))) / accelerators.length;
    return [...plain, ...accelerators.map((name) => offer(name, weight))];
  }
  if (!claimed) return plain;
  const { count, held } = claimed;
  const amount = Math.max(
    count,
    [...held.values()].reduce((sum, each) => sum + each, 0),
  );
  return [...plain, { weight: DOLLARS_PER_HOUR.gpu * count, amount, heldBy: ({ key }) => held.get(key) ?? 0 }];
}

/** Gives the share of the price, from 0 to 1, that a pod of the node pays. Together they pay at most all of it. */
export function sharesOf(node: Node, load: NodeLoad, claimed: ClaimedGpus | undefined): (pod: Pod) => number {
  const offers = offersOf(node, load, claimed);
  const whole = offers.reduce((sum, { weight }) => sum + weight, 0);
  const paid = offers.filter(({ weight, amount }) => weight > 0 && amount > 0);
  return (pod) => paid.reduce((sum, { weight, amount, heldBy }) => sum + (weight * heldBy(pod)) / (whole * amount), 0);
}
