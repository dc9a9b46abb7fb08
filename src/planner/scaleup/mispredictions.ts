/** A node that arrives and cannot take the pod that it was bought for must not be followed by a second. */

import { HOUR_MS } from "../../model/duration.ts";
import type { Misfit } from "../../model/misfit.ts";
import type { Pod } from "../../model/pod.ts";
import type { PlanContext } from "../context.ts";
import type { NodeGroupState, NodeWithGroup } from "../state/cluster-state.ts";
import { lacksDevices } from "../state/prediction/devices.ts";
import type { ScaleUpContext } from "./context.ts";
import type { Demand } from "./equivalence-groups.ts";

export const mispredictionOf = ({ stored }: NodeGroupState, pod: Pod): Misfit | undefined =>
  stored.mispredictions?.find((known) => known.shape === pod.shape.id)?.misfit;

/** A skew changes as pods come and go, so it is not believed for as long as a fact about the node. */
const lifeMs = ({ settings }: PlanContext, { rule }: Misfit): number =>
  Math.min(settings.scaleUp.backoff.resetMs, rule === "spread" ? HOUR_MS : Infinity);

/** No workload takes room on the node, by running there or by a nomination. */
const isUntouched = ({ cluster }: PlanContext, name: string): boolean =>
  cluster.loadOf(name).workloadCount === 0 &&
  ![...cluster.unboundPods].some(({ nominatedNodeName }) => nominatedNodeName === name);

/** What keeps the pod off a new node for good, as opposed to what came after its start. */
function templateMismatchOf(
  context: ScaleUpContext,
  pod: Pod,
  { node, state, group }: NodeWithGroup,
): Misfit | undefined {
  const { projected } = context;
  const host = projected.simulation.host(node.key);
  const misfit = host && state === "ready" ? projected.simulation.checkNodeLocal(pod, host) : undefined;
  if (misfit?.rule === "devices" && group && lacksDevices(context, group, node)) return misfit;
  switch (misfit?.rule) {
    case undefined: {
      // Where the cloud picks the zone, it may keep picking one that a spread forbids.
      const skew =
        host && state === "ready" && (group?.variants.length ?? 0) > 1 && projected.simulation.check(pod, host);
      return skew && skew.rule === "spread" && isUntouched(context, node.key) ? skew : undefined;
    }
    case "cordoned":
      return undefined;
    case "taint":
      return context.stored.startups.get(node.key)?.state === "late" && !context.stored.removals.has(node.key)
        ? misfit
        : undefined;
    case "node-selector":
      return misfit;
    default:
      return isUntouched(context, node.key) ? misfit : undefined;
  }
}

/** While the watch of pods lags, a new node can seem empty and yet full. Its pods then show that it was as predicted. */
function isDisproved({ cluster, stored }: PlanContext, { members }: NodeGroupState, shape: string): boolean {
  const runsOne = (name: string): boolean => [...cluster.loadOf(name).pods].some((pod) => pod.shape.id === shape);
  return members.some(({ node }) => stored.startups.has(node.key) && runsOne(node.key));
}

/** Compares the nodes of each open purchase with the pods that still wait. Call it before any of them is placed. */
export function noteMispredictions(context: ScaleUpContext, demand: Demand): void {
  const { projected, groups } = context;
  const waiting = new Set(demand.map(({ sample }) => sample.shape.id));
  for (const group of groups) {
    const { stored } = group;
    const known = (stored.mispredictions ?? []).filter(
      ({ shape, misfit, atMs }) =>
        waiting.has(shape) && !isDisproved(context, group, shape) && context.nowMs < atMs + lifeMs(context, misfit),
    );
    const boughtFor = new Set(stored.purchase?.shapes);
    // The record of a node that started well ends just when that of a late one begins to count.
    const isOfPurchase = ({ node }: NodeWithGroup): boolean =>
      (context.stored.startups.get(node.key)?.sinceMs ?? node.createdMs) > (stored.purchase?.firstMs ?? Infinity);
    const arrived = boughtFor.size > 0 ? group.members.filter(isOfPurchase) : [];

    // A cloud that balances its zones reaches each within as many launches, unless each node goes before the next comes.
    const launches = Math.max(arrived.length, stored.unused?.purchases ?? 0);
    for (const { sample } of arrived.length > 0 && launches >= group.variants.length ? demand : []) {
      const shape = sample.shape.id;
      if (!boughtFor.has(shape) || known.some((entry) => entry.shape === shape)) continue;
      let misfit: Misfit | undefined;
      const allFail = arrived.every((member) => (misfit = templateMismatchOf(context, sample, member)));
      const wasPredicted =
        allFail &&
        group.variants.some((variant) =>
          projected.probe(group, (host) => !projected.simulation.checkNodeLocal(sample, host), variant),
        );
      if (misfit && wasPredicted) known.push({ shape, misfit, atMs: context.nowMs });
    }
    stored.mispredictions = known.length > 0 ? known : undefined;
  }
}
