import { compilePattern } from "../../model/pattern.ts";
import type { ScheduledMinimum } from "../../model/policy.ts";
import { withinWindows } from "../../model/time-windows.ts";
import type { PlanContext } from "../context.ts";
import type { NodeGroupState } from "./cluster-state.ts";

/** The highest of the policy's minimums that apply to the group now. */
export function scheduledMinimumOf(context: PlanContext, groupId: string): ScheduledMinimum | undefined {
  let highest: ScheduledMinimum | undefined;
  for (const rule of context.settings.policy.minimums) {
    if (!compilePattern(rule.group)(groupId)) continue;
    const { inside, changesAtMs } = withinWindows(rule.windows, context.nowMs);
    context.requeueAt(changesAtMs);
    if (inside && rule.nodes > (highest?.nodes ?? 0)) highest = rule;
  }
  return highest;
}

export const scheduledSizeOf = ({ scheduledMinimum, reading }: NodeGroupState): number =>
  Math.min(scheduledMinimum?.nodes ?? 0, reading.max);

/** The size below which the group does not shrink. */
export const minSizeOf = (group: NodeGroupState): number => Math.max(group.reading.min, scheduledSizeOf(group));

/** The size to which the group grows with no pod waiting. */
export const enforcedSizeOf = ({ settings }: PlanContext, group: NodeGroupState): number =>
  settings.scaleUp.enforceMinSize ? minSizeOf(group) : scheduledSizeOf(group);
