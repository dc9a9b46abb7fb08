import type { Misfit } from "../model/misfit.ts";
import type { PodShape } from "../model/pod.ts";
import type { MutableNodeInfo } from "./node-info.ts";

/** The NodeDeclaredFeatures filter. A planned node of a group that has shown none of its nodes is taken to pass. */
export function featureMisfit({ requiredFeatures }: PodShape, { node, planned }: MutableNodeInfo): Misfit | undefined {
  if (!requiredFeatures || (planned && !node.declaredFeatures)) return undefined;
  const feature = requiredFeatures.find((name) => !node.declaredFeatures?.includes(name));
  return feature === undefined ? undefined : { rule: "node-feature", feature };
}
