/** A node that arrives and cannot take the pod that it was bought for must not be followed by a second. */

import { HOUR_MS } from "../../model/duration.ts";
import type { Misfit } from "../../model/misfit.ts";
import type { Pod } from "../../model/pod.ts";
import type { PlanContext } from "../context.ts";
import type { NodeGroupState, NodeWithGroup } from "../state/cluster-state.ts";
import { lacksDevices } from "../state/prediction/devices.ts";
import { runsShape } from "../state/usage.ts";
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
function templateMismatchOf(context: ScaleUpContext, pod: Pod, member: NodeWithGroup): Misfit | undefined {
  const { simulation } = context.projected;
  const { node, state, group } = member;
  const host = simulation.host(node.key);
  if (!host || !group || state !== "ready") return undefined;
  const local = simulation.checkNodeLocal(pod, host);
  // Where the cloud picks the zone, it may keep picking one that a spread forbids.
  const misfit = local ?? (group.variants.length > 1 ? simulation.check(pod, host) : undefined);
  if (!misfit || misfit.rule === "cordoned" || (!local && misfit.rule !== "spread")) return undefined;
  if (misfit.rule === "node-selector" || (misfit.rule === "devices" && lacksDevices(context, group, node)))
    return misfit;
  const isLate = context.stored.startups.get(node.key)?.state === "late" && !context.stored.removals.has(node.key);
  return (misfit.rule === "taint" ? isLate : isUntouched(context, node.key)) ? misfit : undefined;
}

/** While the watch of pods lags, a new node can seem empty and yet full. Its pods then show that it was as predicted. */
const isDisproved = (context: PlanContext, { members }: NodeGroupState, shape: string): boolean =>
  members.some(({ node }) => context.stored.startups.has(node.key) && runsShape(context, node.key, [shape]));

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
    // A late node counts from the end of its start-up time. One that started well has no record by then.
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
      if (!misfit || !allFail) continue;
      const predicted = projected.probeZones(group, (host) => !projected.simulation.checkNodeLocal(sample, host));
      if (predicted.includes(true)) known.push({ shape, misfit, atMs: context.nowMs });
    }
    stored.mispredictions = known.length > 0 ? known : undefined;
  }
}
