/** The facts that a pass adds to those of the cluster. */
import { SECOND_MS } from "../model/duration.ts";
import type { Node } from "../model/node.ts";
import type { GroupStatus, NodeVerdict, Plan } from "../model/plan.ts";
import { podPath } from "../model/pod.ts";
import type { NodeReason, PodReason } from "../model/reasons.ts";
import { isSurplus } from "../report/wording/surplus.ts";
import { nodeTopic, podTopic } from "../report/wording/topics.ts";
import type { Order, RecordedGroup, RecordedInstance, RecordedVerdict, RecordedWait } from "./records.ts";
import type { RecordedState } from "./state.ts";

/** A reason that flaps is recorded no more often than this. */
const SHORTEST_REASON_MS = 30 * SECOND_MS;

export function groupFact({ group, template, price }: GroupStatus, state: RecordedState): RecordedGroup {
  const { instances: _, ...reading } = group;
  const known = group.error ? state.get("groups", group.id) : undefined;
  return known ? { ...known, error: group.error } : { key: group.id, ...reading, nextNode: template, price };
}

export function instanceFacts({ group }: GroupStatus, state: RecordedState): RecordedInstance[] {
  if (group.error) return [...state.all("instances").values()].filter((instance) => instance.group === group.id);
  return group.instances.map((instance) => ({ key: `${group.id}/${instance.id}`, group: group.id, ...instance }));
}

/** The same for as long as the cause is, whatever the numbers and times in it. */
export const causeOf = (reason: NodeReason): string =>
  reason.kind === "held-by-pod" ? `${nodeTopic(reason).id} ${reason.pod}` : nodeTopic(reason).id;

/** When a reason ends by itself. */
function endOf(reason: NodeReason): number {
  const timed = "hold" in reason ? reason.hold : "block" in reason ? reason.block : reason;
  return "untilMs" in timed ? timed.untilMs : Infinity;
}

function isNews({ state, reason }: NodeVerdict, known: RecordedVerdict, atMs: number): boolean {
  if (state !== known.state) return true;
  // Most nodes are simply in use, in every pass.
  if (reason.kind === "utilized" && known.reason.kind === "utilized" && reason.due === known.reason.due) return false;
  if (reason.kind === "deferred" || causeOf(reason) === causeOf(known.reason)) return false;
  if (endOf(known.reason) > known.sinceMs && endOf(known.reason) <= atMs) return true;
  const isDecisive = reason.kind === "removing" || reason.kind === "unneeded" || nodeTopic(reason).stuck;
  const isFirstTurn = known.reason.kind === "deferred" || known.readyMs === known.sinceMs;
  return atMs - known.sinceMs >= SHORTEST_REASON_MS || isFirstTurn || (isDecisive && known.reason.kind === "utilized");
}

/** Undefined when `known` still holds. `isNew` says that the node was not there when the recording began. */
export function verdictFact(
  node: Node,
  verdict: NodeVerdict,
  known: RecordedVerdict | undefined,
  { atMs, isNew, order }: { readonly atMs: number; readonly isNew: boolean; readonly order: Order | undefined },
): RecordedVerdict | undefined {
  const { state } = verdict;
  const surplus = isSurplus(node) || undefined;
  // A node outlives its machine for a moment, and is then in no group and has only an estimated price.
  const { group, pricePerHour } = verdict.group === undefined && known?.group !== undefined ? known : verdict;
  const isRenewed = !known || group !== known.group || isNews(verdict, known, atMs);
  if (!isRenewed && pricePerHour === known.pricePerHour && surplus === known.surplus) return undefined;
  const { reason, sinceMs } = isRenewed ? { reason: verdict.reason, sinceMs: atMs } : known;
  const becameReady = state === "ready" && (isNew || known?.state === "starting");
  const [orderedMs, readyMs] = [known?.orderedMs ?? order?.atMs, known?.readyMs ?? (becameReady ? atMs : undefined)];
  const { key, createdMs } = node;
  return { key, group, state, pricePerHour, reason, createdMs, sinceMs, orderedMs, readyMs, surplus };
}

/** These say only that the scheduler or the next pass has yet to come to it. */
const MOMENTARY = new Set<PodReason["kind"]>(["untried", "deferred", "fits-existing"]);

/** The waits that are new, or have a new cause. */
export function* waitFacts(plan: Plan, state: RecordedState, atMs: number): Generator<RecordedWait> {
  for (const { pods, reason } of plan.pods) {
    if (MOMENTARY.has(reason.kind)) continue;
    const topic = podTopic(reason).id;
    const awaited = reason.kind === "buying" || reason.kind === "node-coming" ? reason.group : undefined;
    for (const pod of pods) {
      const known = state.get("waits", pod.key);
      if ((known && podTopic(known.reason).id === topic) || !state.get("pods", pod.key)) continue;
      yield { key: pod.key, pod: podPath(pod), reason, sinceMs: atMs, awaits: awaited ?? known?.awaits };
    }
  }
}
