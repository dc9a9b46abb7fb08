/** What the next node could be if the facts that were learned of it are wrong, and when that is worth a node to find out. */
import { HOUR_MS, MINUTE_MS } from "../../../model/duration.ts";
import type { NodeTemplate } from "../../../model/group.ts";
import { INSTANCE_TYPE_LABEL, type Labels } from "../../../model/labels.ts";
import { taintFact } from "../../../model/prediction.ts";
import { amountOf, isExtended } from "../../../model/resources.ts";
import type { PlanContext } from "../../context.ts";
import { retestMs } from "../backoff.ts";
import type { NodeGroupState } from "../cluster-state.ts";
import { includesTaint } from "../taints.ts";
import { declaredTemplate } from "./definition.ts";
import { possibleLabels } from "./labels.ts";
import { isLargerMachine } from "./size.ts";
import { inZone, zoneOf } from "./zones.ts";

/** How long a pod waits on a fact that several old nodes agree on. */
const PATIENCE_MS = 2 * MINUTE_MS;
const FIRST_RETEST_MS = HOUR_MS;

/** Without the learned taints, and as large as is declared or as any node's devices show. */
function mostWelcoming(
  group: NodeGroupState,
  template: NodeTemplate,
  declared: NodeTemplate | undefined,
): NodeTemplate {
  const allocatable = { ...template.allocatable };
  for (const other of [...group.samples, ...(declared ? [declared] : [])]) {
    for (const [name, amount] of Object.entries(other.allocatable)) {
      const isPlausible =
        isExtended(name) || (other === declared && isLargerMachine(other.capacity, template.capacity, name));
      if (isPlausible && amount > amountOf(allocatable, name)) allocatable[name] = amount;
    }
  }
  const taints = template.taints.filter((taint) => includesTaint(declared?.taints ?? [], taint));
  // With no node left, nothing shows that those daemons are still installed.
  return { ...template, allocatable, taints, ...(group.samples.length === 0 && { daemonRequests: undefined }) };
}

/** One node, with no word from the cloud, does not show that its zone is the group's only one. */
function unseenZones({ cluster }: PlanContext, group: NodeGroupState, declared: NodeTemplate | undefined): string[] {
  const isKnown = group.reading.zones ?? (declared && zoneOf(declared));
  if (isKnown !== undefined || (group.stored.learned?.evidence?.nodes ?? 0) > group.variants.length) return [];
  return [...new Set(Array.from(cluster.all("nodes").values(), zoneOf))].filter((zone) => zone !== undefined);
}

export function alternativesOf(context: PlanContext, group: NodeGroupState): NodeTemplate[] {
  const { samples, reading, stored } = group;
  const declared = declaredTemplate(context, group);
  const zones = stored.learned ? unseenZones(context, group, declared) : [];
  return group.variants.flatMap((variant) => {
    const base = stored.learned ? mostWelcoming(group, variant, declared) : variant;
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

/** When a node may next be bought to test the group's learned facts, for pods that wait since `waitingSinceMs`. */
export function trialDueMs({ stored, samples, template }: NodeGroupState, waitingSinceMs: number): number {
  const { trials, backoff } = stored;
  const evidence = stored.learned?.evidence;
  const gapMs = retestMs(FIRST_RETEST_MS, trials?.count ?? 0);
  // A trial whose node never came has tested nothing, and the back-off paces the next.
  const afterTrialMs = trials && (backoff?.failedMs ?? -Infinity) < trials.lastMs ? trials.lastMs + gapMs : -Infinity;
  const restsOnOneNode =
    samples.length < 2 && template?.taints.some((taint) => evidence?.sources[taintFact(taint)] === "old-nodes");
  if (!evidence || restsOnOneNode) return afterTrialMs;
  const afterBirthMs = (evidence.bornMs ?? -Infinity) + gapMs;
  return Math.max(afterTrialMs, afterBirthMs, Math.max(waitingSinceMs, evidence.sinceMs) + PATIENCE_MS);
}
