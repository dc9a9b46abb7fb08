/** The pod groups whose pods must be placed together, and what keeps the others from being tried. */
import type { Pod } from "../../../model/pod.ts";
import { domainOfPlaced, minCountOf, type WaitingPodGroup, waitingPodGroups } from "../../../model/pod-group.ts";
import type { PodReason } from "../../../model/reasons.ts";
import type { PlanContext } from "../../context.ts";
import { type Demand, equivalenceGroupsOf } from "../equivalence-groups.ts";

export interface Gang {
  readonly name: string;
  /** Its pods for which a node is sought. */
  readonly pods: readonly Pod[];
  readonly demand: Demand;
  /** How many of them must have room before any is bound. */
  readonly needed: number;
  readonly priority: number;
  readonly createdMs: number;
  readonly topologyKey: string | undefined;
  /** The domain in which some of its pods have their nodes already. */
  readonly domain: string | undefined;
}

export interface Gangs {
  /** Highest priority first, then those that nodes were bought for, then the oldest. */
  readonly gangs: readonly Gang[];
  /** The reason that its group gives a pod, in place of its own. */
  readonly reasons: ReadonlyMap<Pod, PodReason>;
}

type ReasonOf = (pod: Pod) => PodReason | undefined;

function warnOfUnmodelled({ warn }: PlanContext, { name, policy }: WaitingPodGroup): void {
  for (const field of policy?.unmodelled ?? []) {
    warn("UnmodelledField", `Bellows does not model ${field}, which is set on ${name}.`, `pod group ${field}`);
  }
}

/** The pod groups that wait. `reasonOf` tells why no node is sought for a pod on its own account. */
export function gangsOf(context: PlanContext, reasonOf: ReasonOf): Gangs {
  const { cluster, stored } = context;
  const [gangs, reasons] = [[] as Gang[], new Map<Pod, PodReason>()];
  for (const group of waitingPodGroups(cluster)) {
    warnOfUnmodelled(context, group);
    const { name, policy, unbound, bound } = group;
    const own = new Map(unbound.map((pod) => [pod, reasonOf(pod)]));
    // The scheduler holds back the rest of a gang while one pod has no room, so those may look untried.
    const pods = unbound.filter((pod) => (own.get(pod)?.kind ?? "untried") === "untried");
    const placed = [...bound, ...unbound.filter((pod) => own.get(pod)?.kind === "nominated")];
    const [minCount, topologyKey] = [minCountOf(group), policy?.topologyKey];
    const needed = minCount - placed.length;
    const tell = (reason: PodReason): void => {
      for (const pod of pods) reasons.set(pod, reason);
    };

    if (!policy) {
      tell({ kind: "pod-group", name, obstacle: { why: "missing" } });
    } else if (pods.length < needed) {
      const delayed = [...own.values()].find((reason) => reason?.kind === "too-new");
      const obstacle = { why: "too-few-pods", pods: pods.length + placed.length, minCount } as const;
      tell(delayed ?? { kind: "pod-group", name, obstacle });
    } else if ((needed > 0 || topologyKey !== undefined) && pods.some((pod) => !own.get(pod))) {
      gangs.push({
        name,
        pods,
        demand: equivalenceGroupsOf(cluster, pods),
        needed: Math.max(1, needed),
        priority: policy.priority ?? pods.reduce((least, { shape }) => Math.min(least, shape.priority), Infinity),
        createdMs: pods.reduce((first, { createdMs }) => Math.min(first, createdMs), Infinity),
        topologyKey,
        domain: topologyKey && domainOfPlaced(cluster, topologyKey, placed),
      });
    }
  }
  const isNew = ({ name }: Gang): number => Number(!stored.gangPurchases.has(name));
  gangs.sort(
    (a, b) => b.priority - a.priority || isNew(a) - isNew(b) || a.createdMs - b.createdMs || (a.name < b.name ? -1 : 1),
  );
  return { gangs, reasons };
}
