import { tiersOf } from "../../model/priority-config.ts";
import { PRIORITY_CONFIG_MAP } from "../../model/workloads.ts";
import type { PlanContext } from "../context.ts";

/** Each group's priority. Those that match no pattern come last; without a valid ConfigMap all are equal. */
export function priorityReader(context: PlanContext): (groupId: string) => number {
  if (!context.settings.scaleUp.expanders.includes("priority")) return () => 0;
  const warn = (reason: string, message: string): void =>
    void context.notices.push({ kind: "warning", reason, message, about: "priority-config" });

  const tiers = tiersOf(context.cluster.get("configmaps", PRIORITY_CONFIG_MAP));
  if (typeof tiers === "string") {
    warn(
      "PriorityConfigMapInvalid",
      `ConfigMap ${PRIORITY_CONFIG_MAP} is not used, so all groups rank alike: ${tiers}`,
    );
    return () => 0;
  }
  const priorities = new Map<string, number>();
  const unmatched: string[] = [];
  for (const { id } of context.snapshot.groups) {
    const tier = tiers.find(({ patterns }) => patterns.some((matches) => matches(id)));
    if (tier) priorities.set(id, tier.priority);
    else unmatched.push(id);
  }
  if (unmatched.length > 0) {
    const reason = priorities.size > 0 ? "PriorityConfigMapNotMatchedGroup" : "PriorityConfigMapNoGroupMatched";
    warn(
      reason,
      `No pattern of ConfigMap ${PRIORITY_CONFIG_MAP} matches ${unmatched.join(", ")}, which will grow last`,
    );
  }
  return (id) => priorities.get(id) ?? Number.MIN_SAFE_INTEGER;
}
