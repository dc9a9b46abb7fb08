/** How the outcomes of actions change the stored state between passes. */
import type { Cluster } from "../model/cluster.ts";
import { SECOND_MS } from "../model/duration.ts";
import type { LaunchFailure, Outcome } from "../model/group.ts";
import type { ActionOutcome, DrainFailure } from "../model/inputs.ts";
import type { GroupWrite } from "../model/plan.ts";
import type { Settings } from "../model/settings.ts";
import type { Removal, StoredState } from "../model/stored-state.ts";
import { copyStoredState, storedGroupOf } from "./context.ts";
import { abandonRemoval, backOffNode } from "./disruption/node-backoff.ts";
import { afterEviction } from "./disruption/repeated-evictions.ts";
import { afterCreation } from "./scaleup/autoprovisioning/provisioner.ts";
import { backOff } from "./state/backoff.ts";
import { afterForgetting } from "./state/forget.ts";
import { rememberRemoved } from "./state/writes.ts";

const STALE_PAUSE_MS = SECOND_MS / 4;
/** After this many throttled or stale writes in a row, pods stop waiting for the group. */
const MOST_RETRIES = 5;

/** The stored state after an outcome that came at `atMs`. It changes none of its arguments. */
export function applyOutcome(
  stored: StoredState,
  input: ActionOutcome,
  { cluster, settings, atMs }: { readonly cluster: Cluster; readonly settings: Settings; readonly atMs: number },
): StoredState {
  switch (input.kind) {
    case "group-written":
      return afterWrite(stored, input.write, input.outcome, settings, atMs);
    case "creation-answered":
      return afterCreation(stored, input.machineType, input.outcome, atMs);
    case "pod-evicted":
      return afterEviction(stored, cluster, input.pod, settings, atMs);
    case "drain-advanced":
      return afterDrainStep(stored, input.node, { phase: input.phase, waitsFor: input.waitsFor });
    case "drain-failed":
      return afterDrainFailure(stored, input.node, input.failure, settings, atMs);
    case "forget-requested":
      return afterForgetting(stored, input.groups);
  }
}

function afterWrite(
  before: StoredState,
  write: GroupWrite,
  outcome: Outcome,
  settings: Settings,
  nowMs: number,
): StoredState {
  const stored = copyStoredState(before);
  const group = storedGroupOf(stored, write.group);

  if (outcome.kind === "accepted" || outcome.kind === "unknown") {
    group.write = group.write && { ...group.write, state: outcome.kind, atMs: nowMs };
    group.writeRetries = undefined;
    if (write.kind === "remove" && outcome.kind === "accepted") rememberRemoved(group, write.instances, nowMs);
    return stored;
  }

  group.write = undefined;
  const fail = (failure: LaunchFailure): void => void backOff(group, failure, settings.scaleUp.backoff, nowMs);
  if (write.kind === "grow") group.requestedMs = undefined;

  if (outcome.kind === "throttled" || outcome.why === "stale") {
    const count = (group.writeRetries?.count ?? 0) + 1;
    const pauseMs = STALE_PAUSE_MS * 2 ** Math.min(count - 1, 7);
    const retryAfterMs = outcome.kind === "throttled" ? outcome.retryAfterMs : 0;
    group.writeRetries = { count, untilMs: nowMs + Math.max(pauseMs, retryAfterMs) };
    if (write.kind === "grow" && count >= MOST_RETRIES) {
      const cause = outcome.kind === "throttled" ? "were throttled" : "found its size changed";
      fail({ kind: "other", code: "apiCallError", message: `${count} calls in a row to grow it ${cause}` });
    }
  } else if (write.kind === "grow") {
    const kind = outcome.why === "capacity" || outcome.why === "quota" ? outcome.why : "other";
    fail({ kind, code: "cloudProviderError", message: outcome.message });
  } else if (write.kind === "trim" || write.why !== "drained") {
    group.cleanupRefused = { message: outcome.message, untilMs: nowMs + settings.scaleUp.backoff.maxMs };
  } else {
    // Draining more of a group that will not let its machines go would move pods for nothing.
    const untilMs = nowMs + settings.scaleUp.backoff.maxMs;
    group.removalRefused = { message: outcome.message, untilMs };
    for (const node of write.nodes) abandonRemoval(stored, node, outcome.message, untilMs);
  }
  return stored;
}

function afterDrainStep(before: StoredState, node: string, step: Pick<Removal, "phase" | "waitsFor">): StoredState {
  const removal = before.removals.get(node);
  return removal ? { ...before, removals: new Map(before.removals).set(node, { ...removal, ...step }) } : before;
}

function afterDrainFailure(
  before: StoredState,
  node: string,
  failure: DrainFailure,
  settings: Settings,
  nowMs: number,
): StoredState {
  const stored = copyStoredState(before);
  const group = stored.removals.get(node)?.group;
  if (group !== undefined && failure.taintFailed) storedGroupOf(stored, group).shrinkFailedMs = nowMs;
  backOffNode(stored, node, failure.message, settings, nowMs);
  return stored;
}
