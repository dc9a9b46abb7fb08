import type { Memory } from "../model/memory.ts";
import { taintFact } from "../model/prediction.ts";
import { copyMemory, groupMemoryOf } from "./draft.ts";

/**
 * Drops what was learned of these groups, at an operator's word. Their nodes are sampled anew, so the taints that only
 * nodes showed are named as dropped: else the same nodes would teach them again at once.
 */
export function afterForgetting(before: Memory, groups: readonly string[]): Memory {
  const memory = copyMemory(before);
  for (const id of groups.filter((each) => memory.groups.has(each))) {
    const group = groupMemoryOf(memory, id);
    const forgottenTaints = group.learned?.template.taints.map(taintFact);
    Object.assign(group, { learned: undefined, mispredictions: undefined, trials: undefined, forgottenTaints });
    if (group.unused) Object.assign(group, { unused: undefined, backoff: undefined });
  }
  memory.disputes.clear();
  return memory;
}
