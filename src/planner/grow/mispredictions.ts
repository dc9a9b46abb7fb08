/** A node that arrives and cannot take the pod that it was bought for must not be followed by a second. */
import type { Misfit } from "../../model/misfit.ts";
import type { Pod } from "../../model/pod.ts";
import type { Draft } from "../draft.ts";
import type { Stage } from "../stage.ts";
import type { Member, Pool } from "../survey/fleet.ts";
import { lacksDevices } from "../survey/prediction/devices.ts";
import type { Demand } from "./demand.ts";

export const mispredictionOf = ({ memory }: Pool, pod: Pod): Misfit | undefined =>
  memory.mispredictions?.find((known) => known.shape === pod.shape.id)?.misfit;

/** No workload takes room on the node, by running there or by a nomination. */
const isUntouched = ({ cluster }: Draft, name: string): boolean =>
  cluster.loadOf(name).workloadCount === 0 &&
  ![...cluster.unboundPods].some(({ nominatedNodeName }) => nominatedNodeName === name);

/** What keeps the pod off a new node for good, as opposed to what came after its start. */
function inbornMisfit(draft: Draft, stage: Stage, pod: Pod, { node, state, pool }: Member): Misfit | undefined {
  const host = stage.placement.host(node.key);
  const misfit = host && state === "ready" ? stage.placement.checkAlone(pod, host) : undefined;
  if (misfit?.rule === "devices" && pool && lacksDevices(draft, pool, node)) return misfit;
  switch (misfit?.rule) {
    case undefined:
    case "cordoned":
      return undefined;
    case "taint":
      return draft.memory.arrivals.get(node.key)?.state === "late" && !draft.memory.removals.has(node.key)
        ? misfit
        : undefined;
    case "node-selector":
      return misfit;
    default:
      return isUntouched(draft, node.key) ? misfit : undefined;
  }
}

/** While the watch of pods lags, a new node can seem empty and yet full. Its pods then show that it was as predicted. */
function isDisproved({ cluster, memory }: Draft, { members }: Pool, shape: string): boolean {
  const runsOne = (name: string): boolean => [...cluster.loadOf(name).pods].some((pod) => pod.shape.id === shape);
  return members.some(({ node }) => memory.arrivals.has(node.key) && runsOne(node.key));
}

/** Compares the nodes of each open purchase with the pods that still wait. Call it before any of them is placed. */
export function noteMispredictions(
  draft: Draft,
  stage: Stage,
  pools: readonly Pool[],
  demands: readonly Demand[],
): void {
  const waiting = new Set(demands.map(({ sample }) => sample.shape.id));
  for (const pool of pools) {
    const { memory } = pool;
    const known = (memory.mispredictions ?? []).filter(
      ({ shape, atMs }) =>
        waiting.has(shape) &&
        !isDisproved(draft, pool, shape) &&
        draft.isBefore(atMs + draft.settings.grow.backoff.resetMs),
    );
    const boughtFor = new Set(memory.purchase?.shapes);
    const isOfPurchase = ({ node }: Member): boolean =>
      (draft.memory.arrivals.get(node.key)?.sinceMs ?? -Infinity) > (memory.purchase?.firstMs ?? Infinity);
    const arrived = boughtFor.size > 0 ? pool.members.filter(isOfPurchase) : [];

    // A cloud that balances its zones reaches each within as many launches, unless each node goes before the next comes.
    const launches = Math.max(arrived.length, memory.unused?.purchases ?? 0);
    for (const { sample } of arrived.length > 0 && launches >= pool.variants.length ? demands : []) {
      const shape = sample.shape.id;
      if (!boughtFor.has(shape) || known.some((entry) => entry.shape === shape)) continue;
      let misfit: Misfit | undefined;
      const allFail = arrived.every((member) => (misfit = inbornMisfit(draft, stage, sample, member)));
      const wasPredicted =
        allFail &&
        pool.variants.some((variant) =>
          stage.probe(pool, (host) => !stage.placement.checkAlone(sample, host), variant),
        );
      if (misfit && wasPredicted) known.push({ shape, misfit, atMs: draft.nowMs });
    }
    memory.mispredictions = known.length > 0 ? known : undefined;
  }
}
