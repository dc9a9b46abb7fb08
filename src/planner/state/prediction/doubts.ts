/** What the next node could be if the facts that were learned of it are wrong. */
import type { NodeTemplate } from "../../../model/group.ts";
import { INSTANCE_TYPE_LABEL, type Labels } from "../../../model/labels.ts";
import { amountOf, isExtended } from "../../../model/resources.ts";
import type { PlanContext } from "../../context.ts";
import type { NodeGroupState } from "../cluster-state.ts";
import { includesTaint } from "../taints.ts";
import { possibleLabels } from "./labels.ts";
import { isLargerMachine } from "./size.ts";
import { inZone, zoneOf } from "./zones.ts";

/** Without the learned taints, and as large as is declared or as any node's devices show. */
function mostPermissive({ samples, declared }: NodeGroupState, template: NodeTemplate): NodeTemplate {
  const allocatable = { ...template.allocatable };
  for (const other of declared ? [...samples, declared] : samples) {
    for (const [name, amount] of Object.entries(other.allocatable)) {
      const isPlausible =
        isExtended(name) || (other === declared && isLargerMachine(other.capacity, template.capacity, name));
      if (isPlausible && amount > amountOf(allocatable, name)) allocatable[name] = amount;
    }
  }
  const taints = template.taints.filter((taint) => includesTaint(declared?.taints ?? [], taint));
  // With no node left, nothing shows that those daemons are still installed.
  return { ...template, allocatable, taints, ...(samples.length === 0 && { daemonRequests: undefined }) };
}

/** The cluster's zones, if the group may span them: the cloud names none, and too few of its nodes were seen to tell. */
function unseenZones({ cluster }: PlanContext, group: NodeGroupState): string[] {
  const isKnown = group.reading.zones ?? (group.declared && zoneOf(group.declared));
  if (isKnown !== undefined || (group.stored.learned?.evidence?.nodes ?? 0) > group.variants.length) return [];
  return [...new Set(Array.from(cluster.all("nodes").values(), zoneOf))].filter((zone) => zone !== undefined);
}

export function alternativesOf(context: PlanContext, group: NodeGroupState): NodeTemplate[] {
  const { samples, reading, stored, declared } = group;
  const zones = stored.learned ? unseenZones(context, group) : [];
  return group.variants.flatMap((variant) => {
    const base = stored.learned ? mostPermissive(group, variant) : variant;
    const overlays: Labels[] = [
      {},
      declared?.labels ?? {},
      ...samples.map((node) => possibleLabels(node, samples, base.labels)),
      ...(reading.instanceTypes ?? []).map((type) => ({ [INSTANCE_TYPE_LABEL]: type })),
    ];
    const distinct = new Map(overlays.map((labels) => [JSON.stringify(labels), labels]));
    return [
      ...Array.from(distinct.values(), (labels) => ({ ...base, labels: { ...base.labels, ...labels } })),
      ...zones.map((zone) => inZone(base, zone)),
    ];
  });
}
