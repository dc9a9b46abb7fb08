/** How the outcomes of actions change the stored state between passes. */
import type { Cluster } from "../model/cluster.ts";
import { doubledMs, SECOND_MS } from "../model/duration.ts";
import type { Outcome } from "../model/group.ts";
import type { ActionOutcome } from "../model/inputs.ts";
import type { GroupWrite } from "../model/plan.ts";
import { taintFact } from "../model/prediction.ts";
import type { Settings } from "../model/settings.ts";
import type { StoredState } from "../model/stored-state.ts";
import { copyStoredState, type StoredContext, storedGroupOf } from "./context.ts";
import { countEviction } from "./disruption/methods/consolidation/eviction-rate.ts";
import { abandonRemoval, backOffNode } from "./disruption/node-backoff.ts";
import { recordEviction } from "./disruption/repeated-evictions.ts";
import { recordCreation } from "./scaleup/autoprovisioning/provisioner.ts";
import { backOff } from "./state/backoff.ts";
import { rememberRemoved } from "./state/writes.ts";

const STALE_PAUSE_MS = SECOND_MS / 4;
const LONGEST_STALE_PAUSE_MS = 32 * SECOND_MS;
/** After this many throttled or stale writes in a row, pods stop waiting for the group. */
const MOST_RETRIES = 5;

/** The stored state after an outcome that came at `atMs`. It changes none of its arguments. */
export function applyOutcome(
  stored: StoredState,
  input: ActionOutcome,
  { cluster, settings, atMs }: { readonly cluster: Cluster; readonly settings: Settings; readonly atMs: number },
): StoredState {
  const context = { cluster, settings, nowMs: atMs, stored: copyStoredState(stored) };
  record(context, input);
  return context.stored;
}

function record(context: StoredContext, input: ActionOutcome): void {
  const { stored, nowMs } = context;
  switch (input.kind) {
    case "group-written":
      return recordWrite(context, input.write, input.outcome);
    case "creation-answered":
      return recordCreation(context, input.machineType, input.outcome);
    case "pod-evicted":
      countEviction(context);
      return recordEviction(context, input.pod);
    case "drain-advanced": {
      const removal = stored.removals.get(input.node);
      if (removal) stored.removals.set(input.node, { ...removal, phase: input.phase, waitsFor: input.waitsFor });
      return;
    }
    case "drain-failed": {
      const group = stored.removals.get(input.node)?.group;
      if (group !== undefined && input.failure.taintFailed) storedGroupOf(stored, group).shrinkFailedMs = nowMs;
      return backOffNode(context, input.node, input.failure.message, input.failure.calledOff);
    }
    case "forget-requested":
      return forgetLearned(context, input.groups);
  }
}

function recordWrite(context: StoredContext, write: GroupWrite, outcome: Outcome): void {
  const { stored, settings, nowMs } = context;
  const group = storedGroupOf(stored, write.group);

  if (outcome.kind === "accepted" || outcome.kind === "unknown") {
    group.write = group.write && { ...group.write, state: outcome.kind, atMs: nowMs };
    group.writeRetries = undefined;
    if (write.kind === "remove" && outcome.kind === "accepted") rememberRemoved(group, write.instances, nowMs);
    return;
  }

  group.write = undefined;
  if (write.kind === "grow") group.requestedMs = undefined;

  if (outcome.kind === "throttled" || outcome.why === "stale") {
    const count = (group.writeRetries?.count ?? 0) + 1;
    const pauseMs = doubledMs(STALE_PAUSE_MS, count - 1, LONGEST_STALE_PAUSE_MS);
    const retryAfterMs = outcome.kind === "throttled" ? outcome.retryAfterMs : 0;
    group.writeRetries = { count, untilMs: nowMs + Math.max(pauseMs, retryAfterMs) };
    if (write.kind === "grow" && count >= MOST_RETRIES) {
      const cause = outcome.kind === "throttled" ? "were throttled" : "found its size changed";
      backOff(context, group, {
        kind: "other",
        code: "apiCallError",
        message: `${count} calls in a row to grow it ${cause}`,
      });
    }
  } else if (write.kind === "grow") {
    const kind = outcome.why === "capacity" || outcome.why === "quota" ? outcome.why : "other";
    backOff(context, group, { kind, code: "cloudProviderError", message: outcome.message });
  } else if (write.kind === "trim" || write.why !== "drained") {
    group.cleanupRefused = { message: outcome.message, untilMs: nowMs + settings.scaleUp.backoff.maxMs };
  } else {
    // Draining more of a group that will not let its machines go would move pods for nothing.
    const untilMs = nowMs + settings.scaleUp.backoff.maxMs;
    group.removalRefused = { message: outcome.message, untilMs };
    for (const node of write.nodes) abandonRemoval(stored, node, outcome.message, untilMs);
  }
}

/**
 * Drops what was learned of these groups, as an operator asked. The dropped taints are kept by name, or the same nodes
 * would teach them again in the next pass.
 */
function forgetLearned({ stored }: StoredContext, groups: readonly string[]): void {
  for (const id of groups.filter((each) => stored.groups.has(each))) {
    const group = storedGroupOf(stored, id);
    const forgottenTaints = group.learned?.template.taints.map(taintFact);
    Object.assign(group, { learned: undefined, mispredictions: undefined, trials: undefined, forgottenTaints });
    if (group.unused) Object.assign(group, { unused: undefined, backoff: undefined });
  }
  stored.schedulerMismatches.clear();
}
