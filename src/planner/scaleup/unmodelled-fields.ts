import { podPath } from "../../model/pod.ts";
import type { PlanContext } from "../context.ts";

/** Warns once for each field that a waiting pod sets and that no rule reads. */
export function warnOfUnmodelledFields(context: PlanContext): void {
  const named = new Set<string>();
  for (const pod of context.cluster.unboundPods) {
    if (!pod.shape.unmodelled) continue;
    for (const field of pod.shape.unmodelled.filter((each) => !named.has(each))) {
      named.add(field);
      context.warn("UnmodelledField", `Pod ${podPath(pod)} sets ${field}, which Bellows does not model.`, field);
    }
  }
}
