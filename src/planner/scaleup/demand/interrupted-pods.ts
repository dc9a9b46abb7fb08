/** The pods of a node that the cloud is about to end need room now, before they are evicted and pending. */
import { belongsToNode, type Pod, podPath } from "../../../model/pod.ts";
import { DRAINING } from "../../simulation/projected-cluster.ts";
import { recreatedPod } from "../../simulation/recreated-pod.ts";
import { interruptionOf } from "../../state/interruptions.ts";
import type { ScaleUpContext } from "../context.ts";
import { type Demand, equivalenceGroupsOf } from "../equivalence-groups.ts";
import type { ScaleUpPlanner } from "../planner.ts";
import { withinItsDomain } from "../topology-domains.ts";

/** A terminating pod's replacement exists already, unless a StatefulSet makes it. */
const willBeRecreated = (pod: Pod): boolean =>
  pod.traits.owner !== undefined &&
  pod.phase !== "finished" &&
  (pod.deletionMs === undefined || pod.traits.owner.kind === "StatefulSet");

export class InterruptedPods {
  readonly demand: Demand;
  readonly #pods: Pod[] = [];

  /** Takes the interrupted nodes, and their pods, out of the projected cluster. */
  constructor({ cluster, settings, members, projected }: ScaleUpContext) {
    const { simulation, existing } = projected;
    for (const member of settings.lifecycle.buyForInterruptions ? members.values() : []) {
      const host = member.group && interruptionOf(member) && simulation.host(member.node.key);
      if (!host || member.state === "deleting") continue;
      if (existing.includes(host)) existing.splice(existing.indexOf(host), 1);
      simulation.taint(host, DRAINING);
      for (const pod of [...simulation.podsOn(host)].filter((each) => !belongsToNode(each))) {
        simulation.removePod(pod, host);
        if (willBeRecreated(pod) && pod.shape.priority >= settings.expendablePriority)
          this.#pods.push(withinItsDomain(cluster, recreatedPod(cluster, pod)));
      }
    }
    this.demand = equivalenceGroupsOf(cluster, this.#pods);
  }

  /** Finds or buys room for them, and returns the nodes that have a pod whose room is not Ready yet. */
  serve(planner: ScaleUpPlanner): Set<string> {
    if (this.#pods.length === 0) return new Set();
    planner.assume(this.demand);
    planner.buy(this.demand, "interruption");
    for (const pod of this.#pods) planner.context.projected.reservedFor.set(pod, `pod ${podPath(pod)}`);
    const lacksRoom = (pod: Pod): boolean => planner.assumed.get(pod)?.planned ?? true;
    return new Set(this.#pods.filter(lacksRoom).flatMap(({ nodeName }) => nodeName ?? []));
  }
}
