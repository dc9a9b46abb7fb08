import { labelOf, REGION_LABEL, ZONE_LABEL } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Volume } from "../model/storage.ts";
import { matchesTerm } from "./node-affinity.ts";

/** The zone and region labels of a volume, each with the node label to use if the node lacks that one. */
const PLACE_LABELS = [
  [ZONE_LABEL, ZONE_LABEL],
  [REGION_LABEL, REGION_LABEL],
  ["failure-domain.beta.kubernetes.io/zone", ZONE_LABEL],
  ["failure-domain.beta.kubernetes.io/region", REGION_LABEL],
] as const;

export const placeLabelsOf = (volume: Volume): (string | undefined)[] =>
  PLACE_LABELS.map(([key]) => labelOf(volume.labels, key));

export const affinityAdmits = ({ nodeAffinity }: Volume, node: Node): boolean =>
  nodeAffinity?.some((term) => matchesTerm(term, node.labels)) ?? true;

/** The VolumeZone filter. A node with no zone or region label passes, as in a single-zone cluster. */
export function zoneAdmits(volume: Volume, node: Node): boolean {
  for (const [key, standIn] of PLACE_LABELS) {
    const places = labelOf(volume.labels, key)?.split("__");
    if (!places || places.includes("")) continue;
    if (places.includes(labelOf(node.labels, key) ?? labelOf(node.labels, standIn) ?? "")) continue;
    return PLACE_LABELS.every(([any]) => labelOf(node.labels, any) === undefined);
  }
  return true;
}
