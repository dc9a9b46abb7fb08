/** A group that spans zones can deliver its next node in any of them. */
import type { NodeTemplate } from "../../../model/group.ts";
import { type Labels, labelOf, ZONE_LABEL } from "../../../model/labels.ts";
import type { Node } from "../../../model/node.ts";
import type { LearnedTemplate } from "../../../model/prediction.ts";
import type { NodeGroupState } from "../cluster-state.ts";

export const zoneOf = ({ labels }: { readonly labels: Labels }): string | undefined => labelOf(labels, ZONE_LABEL);

/** The zone label, its twins of CSI drivers and old releases, and ids of the zone. */
const zoneLabelsOf = ({ labels }: Node, zone: string): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([key, value]) => value === zone || /\bzone\b/.test(key)));

/** The zones in which the group's nodes were seen, if those are several. */
export function learnZones(nodes: readonly Node[], before: LearnedTemplate | undefined): LearnedTemplate["zones"] {
  const seen = new Map<string, Labels>();
  for (const node of nodes) {
    const zone = zoneOf(node);
    if (zone !== undefined && !seen.has(zone)) seen.set(zone, zoneLabelsOf(node, zone));
  }
  const earlier = before?.evidence && zoneOf(before.template);
  const zones = { ...(earlier && { [earlier]: {} }), ...before?.zones, ...Object.fromEntries(seen) };
  return Object.keys(zones).length > 1 ? zones : undefined;
}

/** The template as it would be in this zone. `known` has the labels of zones in which a node was seen. */
export function inZone(template: NodeTemplate, zone: string, known: LearnedTemplate["zones"] = {}): NodeTemplate {
  const twins = [...Object.entries(known), [zoneOf(template), template.labels] as const].flatMap(([name, labels]) =>
    Object.keys(labels).filter((key) => labels[key] === name && key.includes("zone")),
  );
  const zonal = Object.fromEntries([ZONE_LABEL, ...twins].map((key) => [key, zone]));
  return { ...template, labels: { ...template.labels, ...zonal, ...known[zone] } };
}

/** One template for each zone. That with the fewest nodes comes first, since clouds launch there. */
export function variantsOf({ reading, stored, members }: NodeGroupState, template: NodeTemplate): NodeTemplate[] {
  const known = stored.learned?.zones;
  const zones = reading.zones ?? Object.keys(known ?? {});
  if (zones.length < 2) return [template];
  const counts = new Map(zones.map((zone) => [zone, 0]));
  for (const { node, state } of members) {
    const zone = zoneOf(node) ?? "";
    if (state !== "deleting" && counts.has(zone)) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  }
  return [...counts]
    .sort(([a, inA], [b, inB]) => inA - inB || (a < b ? -1 : 1))
    .map(([zone]) => inZone(template, zone, known));
}
