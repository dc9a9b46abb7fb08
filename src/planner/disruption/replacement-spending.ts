import type { DrainPolicy } from "../../model/command.ts";
import type { Pod } from "../../model/pod.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { equivalenceGroupsOf, samplesOf } from "../scaleup/equivalence-groups.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { NodeGroupState, NodeWithGroup, StateContext } from "../state/cluster-state.ts";
import { ResourceLimits } from "../state/resource-limits.ts";
import { PRICE_TOLERANCE, spendingLimitsOf } from "../state/spending-caps.ts";

/**
 * Judges replacements by what the nodes cost once the old ones are gone. Old and new together may exceed a
 * spending cap, or a cluster at its cap could neither become cheaper nor replace a dead node.
 */
export class ReplacementSpending {
  readonly #spending: ResourceLimits;
  readonly #projected: ProjectedCluster;
  readonly #waiting: readonly Pod[];
  readonly #isWanted = new Map<NodeGroupState, boolean>();

  /** `unserved` are the pending pods for which no node can be bought. */
  constructor(context: StateContext, projected: ProjectedCluster, unserved: readonly Pod[]) {
    const caps = spendingLimitsOf(context);
    this.#spending = ResourceLimits.committed(context, caps);
    this.#projected = projected;
    this.#waiting = caps.length > 0 ? samplesOf(equivalenceGroupsOf(context.cluster, unserved)) : [];
  }

  /** Why a cap forbids this replacement, as a clause. */
  obstacleTo(
    nodes: readonly NodeWithGroup[],
    replacements: readonly NodeGroupState[],
    policy: DrainPolicy = {},
  ): string | undefined {
    const isForced = policy.force || policy.forceAfterMs !== undefined;
    for (const { limit, used } of this.#spending.usages) {
      const added = replacements.reduce((total, group) => total + limit.ofNewNode(group), 0);
      if (added === 0 || used + added <= limit.max || limit.obstacle.kind !== "spending-cap") continue;
      const rise = nodes.reduce((total, member) => total - limit.ofNode(member), added);
      const cap = `spending cap ${limit.obstacle.name}`;
      if (rise > PRICE_TOLERANCE && used + rise > limit.max) return `its replacement would exceed ${cap}`;
      // The scheduler would give the new nodes to the waiting pods. Only a forced removal would then go on.
      if (!isForced && replacements.some((group) => this.#fitsWaitingPod(group)))
        return `waiting pods would take its replacement, and keep the cost above ${cap}`;
    }
    return undefined;
  }

  /** The old nodes count until they are gone, since their drain may fail. */
  record(replacements: readonly NodeGroupState[]): void {
    for (const group of replacements) this.#spending.addNewNodes(group, 1);
  }

  #fitsWaitingPod(group: NodeGroupState): boolean {
    const projected = this.#projected;
    return getOrCreate(this.#isWanted, group, () =>
      projected
        .probeZones(group, (host) => this.#waiting.some((pod) => projected.simulation.fits(pod, host)))
        .includes(true),
    );
  }
}
