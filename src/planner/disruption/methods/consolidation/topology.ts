/** What an option must not undo: the balance between zones, and the spread that pods prefer. */
import { labelOf, type Selector, selects, ZONE_LABEL } from "../../../../model/labels.ts";
import type { Pod } from "../../../../model/pod.ts";
import { getOrCreate } from "../../../../scheduling/memo.ts";
import { controllerOf } from "../../../simulation/recreated-pod.ts";
import type { StateContext } from "../../../state/cluster-state.ts";
import { zoneOf } from "../../../state/prediction/zones.ts";
import type { Relocation } from "../../simulate-drain.ts";
import { add, coresByZone, coresOf, skewOf, type Tally, zoneLeftBehind } from "../../zone-balance.ts";
import type { Option } from "./candidates.ts";

/** A wish that the pods which match lie in different domains. */
interface Preference {
  readonly selector?: Selector | undefined;
  readonly topologyKey: string;
  readonly maxSkew: number;
  /** An anti-affinity: a pod that has a domain to itself wants to keep it so. */
  readonly repels?: boolean;
}

/** The cluster's domains as one pass finds them. */
export class Topology {
  readonly #context: StateContext;
  readonly #nodes = new Map<string, Tally>();
  readonly #pods = new Map<string, Tally>();
  /** By the number of removals, which grows as drains start in this pass. */
  readonly #cores = new Map<number, Tally>();

  constructor(context: StateContext) {
    this.#context = context;
  }

  /** A zone that the option would empty, or leave further behind the others than before and than one of its nodes. */
  zoneUnbalancedBy({ nodes, replacements }: Option): string | undefined {
    const before = this.#coresByZone();
    if (before.size < 2) return undefined;
    const after = new Map(before);
    for (const { variants } of replacements) {
      // A cloud that chooses the zone fills the emptiest.
      const coresIn = (variant: (typeof variants)[number]): number => after.get(zoneOf(variant) ?? "") ?? 0;
      const [next] = variants.toSorted((a, b) => coresIn(a) - coresIn(b));
      if (next) add(after, zoneOf(next), coresOf(next));
    }
    for (const { member } of nodes) add(after, zoneOf(member.node), -coresOf(member.node));
    return zoneLeftBehind(before, after, Math.max(...nodes.map(({ member }) => coresOf(member.node))));
  }

  /** A pod whose workload these moves would leave less spread than it is, and than it asks to be. */
  crowdedBy(relocations: readonly Relocation[]): Relocation | undefined {
    const judged = new Set<string>();
    return relocations.find(({ pod }) =>
      this.#preferencesOf(pod).some((preference) => {
        const id = JSON.stringify([pod.shape.namespace, preference]);
        if (judged.has(id)) return false;
        judged.add(id);
        return this.#isUndone(id, pod.shape.namespace, preference, relocations);
      }),
    );
  }

  #preferencesOf(pod: Pod): Preference[] {
    const { spread, preferredAffinity } = pod.shape;
    const stated: Preference[] = spread.filter(({ required }) => !required);
    for (const { weight, term } of preferredAffinity)
      if (weight < 0) stated.push({ selector: term.selector, topologyKey: term.topologyKey, maxSkew: 1, repels: true });
    // A workload that asks for nothing is still not gathered into one zone.
    const controller = this.#coresByZone().size > 1 ? controllerOf(this.#context.cluster, pod) : undefined;
    if (controller) stated.push({ selector: controller.selector, topologyKey: ZONE_LABEL, maxSkew: Infinity });
    return stated;
  }

  #isUndone(id: string, namespace: string, preference: Preference, relocations: readonly Relocation[]): boolean {
    const { cluster, stored } = this.#context;
    const { selector, topologyKey, maxSkew, repels } = preference;
    if (!selector) return false;
    const domainOf = (node = ""): string | undefined => labelOf(cluster.get("nodes", node)?.labels ?? {}, topologyKey);
    const counts = (pod: Pod): boolean => pod.shape.namespace === namespace && pod.deletionMs === undefined;
    const before = getOrCreate(this.#pods, id, () => {
      const tally: Tally = new Map();
      for (const pod of cluster.boundPodsMatching(selector)) if (counts(pod)) add(tally, domainOf(pod.nodeName), 1);
      return tally;
    });

    const moves = relocations
      .filter(({ pod }) => counts(pod) && selects(selector, pod.labels))
      .map(({ from, labels }) => ({ from: domainOf(from), to: labelOf(labels, topologyKey) }));
    const after = new Map(before);
    for (const { to } of moves) add(after, to, 1);
    for (const { from } of moves) add(after, from, -1);
    // The pods that other drains are about to move may land anywhere.
    const settled = new Map(after);
    for (const node of stored.removals.keys())
      for (const pod of cluster.loadOf(node).pods)
        if (counts(pod) && selects(selector, pod.labels)) add(settled, domainOf(node), -1);
    if (before.size > 1 && settled.size === 1) return true;
    if (repels && moves.some(({ from = "", to = "" }) => before.get(from) === 1 && (after.get(to) ?? 0) > 1))
      return true;

    const nodes = this.#nodesBy(topologyKey);
    const leaving: Tally = new Map();
    for (const name of new Set(relocations.map(({ from }) => from))) add(leaving, domainOf(name), 1);
    const vanishing = [...leaving].filter(([domain, count]) => count === nodes.get(domain)).length;
    return skewOf(after, nodes.size - vanishing) > Math.max(maxSkew, skewOf(before, nodes.size));
  }

  #nodesBy(topologyKey: string): Tally {
    return getOrCreate(this.#nodes, topologyKey, () => {
      const tally: Tally = new Map();
      for (const { node, state } of this.#context.members.values())
        if (state === "ready") add(tally, labelOf(node.labels, topologyKey), 1);
      return tally;
    });
  }

  #coresByZone(): Tally {
    return getOrCreate(this.#cores, this.#context.stored.removals.size, () => coresByZone(this.#context));
  }
}
