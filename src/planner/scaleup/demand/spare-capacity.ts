/** Spare room: the policy's headroom and CapacityBuffers. It is served after all that pods and ProvisioningRequests need. */

import type { BatchVerdicts, Shortage } from "../../../model/batch.ts";
import type { NodeInfo } from "../../../scheduling/cluster-simulation.ts";
import type { AssumedPods, BoughtNodes, ScaleUpContext } from "../context.ts";
import { countWaiting, type Demand, equivalenceGroupsOf, type PodEquivalenceGroup } from "../equivalence-groups.ts";
import type { ScaleUpPlanner } from "../planner.ts";
import { type BufferDemand, bufferDemands } from "./buffers.ts";
import type { ContestedGroups } from "./contested-groups.ts";
import { headroomDemands, type SpareDemand } from "./headroom.ts";

export class SpareCapacity {
  readonly #buffers: readonly BufferDemand[];
  readonly #demand: ReadonlyMap<SpareDemand, Demand>;
  readonly #shortages = new Map<SpareDemand, Shortage>();

  constructor(context: ScaleUpContext) {
    this.#buffers = bufferDemands(context);
    const all = [...headroomDemands(context), ...this.#buffers.filter(({ idle }) => !idle)];
    this.#demand = new Map(all.map((spare) => [spare, equivalenceGroupsOf(context.cluster, spare.pods)]));
  }

  get demand(): PodEquivalenceGroup[] {
    return [...this.#demand.values()].flat();
  }

  /** Room that could be kept in a contested group is given up, as in `yieldTo`. */
  keep(planner: ScaleUpPlanner, contested: ContestedGroups): void {
    const { projected, warn } = planner.context;
    for (const [spare, demand] of this.#demand) {
      const { holder, pods } = spare;
      const fitsSlot = (host: NodeInfo): boolean =>
        demand.some(({ sample }) => projected.simulation.fits(sample, host));
      const [, miss] = [...contested].find(([group]) => projected.probe(group, fitsSlot)) ?? [];
      if (miss) {
        this.#giveUp(spare, [miss]);
        continue;
      }
      planner.assume(demand);
      const held = planner.provisioner.createGroupIfNeeded(demand, planner.plannedNodes);
      const unmet = held ? [] : planner.buy(demand, "headroom");
      for (const pod of pods) projected.reservedFor.set(pod, holder);
      if (unmet.length === 0) continue;
      this.#shortages.set(spare, planner.shortageOf(pods.length, unmet));
      planner.shortfall.push(...unmet);
      const short = countWaiting(unmet);
      warn("HeadroomShort", `No group can take ${short} of the ${pods.length} slots of ${holder}`);
    }
  }

  /** At a cluster limit spare room yields: the nodes that it held go, and make way for those that pods need. */
  yieldTo(misses: Shortage["misses"]): void {
    for (const spare of this.#demand.keys()) this.#giveUp(spare, misses);
  }

  #giveUp(spare: SpareDemand, misses: Shortage["misses"]): void {
    this.#shortages.set(spare, { pods: spare.pods.length, short: spare.pods.length, misses });
  }

  bufferVerdicts(bought: BoughtNodes, assumed: AssumedPods): BatchVerdicts["buffers"] {
    return this.#buffers.map((spare) => {
      const { buffer, pods, idle } = spare;
      const buying = new Set(
        pods.flatMap((pod) => assumed.get(pod) ?? []).flatMap((host) => bought.get(host)?.id ?? []),
      );
      const shortage = this.#shortages.get(spare);
      return { buffer, state: idle ?? { kind: "held", slots: pods.length, buying: [...buying], shortage } };
    });
  }
}
