import { taintFact } from "../../model/prediction.ts";
import type { StoredState } from "../../model/stored-state.ts";
import { copyStoredState, storedGroupOf } from "../context.ts";

/**
 * Drops what was learned of these groups, at an operator's word. Their nodes are sampled anew, so the taints that only
 * nodes showed are named as dropped: else the same nodes would teach them again at once.
 */
export function afterForgetting(before: StoredState, groups: readonly string[]): StoredState {
  const stored = copyStoredState(before);
  for (const id of groups.filter((each) => stored.groups.has(each))) {
    const group = storedGroupOf(stored, id);
    const forgottenTaints = group.learned?.template.taints.map(taintFact);
    Object.assign(group, { learned: undefined, mispredictions: undefined, trials: undefined, forgottenTaints });
    if (group.unused) Object.assign(group, { unused: undefined, backoff: undefined });
  }
  stored.schedulerMismatches.clear();
  return stored;
}
