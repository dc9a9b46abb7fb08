/** Which taints the next node will have. People and termination handlers taint running nodes, which teaches nothing. */

import { MINUTE_MS } from "../../../model/duration.ts";
import type { Node } from "../../../model/node.ts";
import { taintFact } from "../../../model/prediction.ts";
import type { Taint } from "../../../model/taints.ts";
import type { PlanContext } from "../../context.ts";
import type { NodeGroupState } from "../cluster-state.ts";
import { cameAfterPods, includesTaint, lastingTaints } from "../taints.ts";
import type { Samples } from "./samples.ts";

/** Nodes that join this close together were made alike. */
const ONE_LAUNCH_MS = MINUTE_MS;

export function learnTaints(context: PlanContext, { stored, declared }: NodeGroupState, samples: Samples): Taint[] {
  const { all, born, fresh, previous } = samples;
  const isOnNextNode = (taint: Taint): boolean => {
    const bears = (node: Node): boolean => includesTaint(node.taints, taint);
    const isDeclared = includesTaint(declared?.taints ?? [], taint);
    if (!fresh.every(bears)) return false;
    // A known taint stays, unless only old nodes showed it and one of them now lacks it.
    if (previous && includesTaint(previous.template.taints, taint)) {
      return all.every(bears) || previous.evidence.sources[taintFact(taint)] !== "old-nodes";
    }
    // A node that kept it through its whole start-up time shows a new taint, if the nodes launched with it have it too.
    const lateNode = born.find(({ key }) => context.stored.startups.get(key)?.keptTaints?.includes(taintFact(taint)));
    if (lateNode) return all.every((node) => bears(node) || node.createdMs < lateNode.createdMs - ONE_LAUNCH_MS);
    if (isDeclared) return previous ? fresh.length > 0 : all.some(bears);
    if (stored.forgottenTaints?.includes(taintFact(taint))) return false;
    // Only nodes that are seen for the first time can have had it from their start.
    const isFirstSight = !previous || (born.length === 0 && fresh.length === all.length);
    return isFirstSight && all.every(bears) && (all.length > 1 || !cameAfterPods(context.cluster, all[0], taint));
  };
  const candidates = [...all[0].taints, ...(previous?.template.taints ?? []), ...(declared?.taints ?? [])];
  return lastingTaints(candidates, context.settings.health)
    .filter((taint, i, list) => !includesTaint(list.slice(0, i), taint))
    .filter(isOnNextNode);
}
