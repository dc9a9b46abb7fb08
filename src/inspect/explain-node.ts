import type { NodeState, NodeVerdict, Plan } from "../model/plan.ts";
import { belongsToNode } from "../model/pod.ts";
import type { NodeReason } from "../model/reasons.ts";
import { surplusSinceMs } from "../model/steering.ts";
import { planContext } from "../planner/context.ts";
import { Budgets } from "../planner/disruption/budgets.ts";
import { cooldownOf } from "../planner/disruption/delays.ts";
import { planDrain } from "../planner/disruption/drain-plan.ts";
import { buildClusterState } from "../planner/state/build.ts";
import { isUnneeded } from "../report/findings.ts";
import { explainNode } from "../report/wording/node.ts";
import { counted, dollars, type Explanation, span } from "../report/wording/phrases.ts";
import { remedyFor } from "../report/wording/remedy.ts";
import { isSurplus, WHY_SURPLUS } from "../report/wording/surplus.ts";
import { nodeTopic } from "../report/wording/topics.ts";
import type { Situation } from "./situation.ts";
import { findSubject } from "./subject.ts";
import { capitalized, type Page } from "./views/page.ts";

const MOST_HOLDS_SHOWN = 10;

export interface Hold extends Explanation {
  readonly topic: string;
  /** The cure as a command, where it is one. */
  readonly command?: string | undefined;
  readonly reason: NodeReason;
}

export interface NodeAnswer extends Hold {
  readonly node: string;
  readonly group: string | undefined;
  readonly state: NodeState;
  readonly pricePerHour: number;
  /** Not counting daemon and static pods. */
  readonly pods: number;
  /** For how long pods have been steered away from it, if they are. */
  readonly surplusForMs?: number | undefined;
  /** What would hold it next, once the cause is cured or the timer has run. */
  readonly also: readonly Hold[];
}

const holdOf = (node: string, reason: NodeReason, nowMs: number): Hold => ({
  topic: nodeTopic(reason).id,
  ...explainNode(reason, nowMs),
  command: remedyFor(node, reason),
  reason,
});

/** The planner stops at the first obstacle, and a cure should not merely uncover the next. */
function laterReasons(situation: Situation, plan: Plan, name: string, first: NodeReason): NodeReason[] {
  const { snapshot, settings, nowMs } = situation;
  if (first.kind === "unneeded") {
    const context = planContext(snapshot, plan.stored, settings, nowMs);
    const own = plan.nodes.get(name)?.group;
    const groups = buildClusterState(context).groups.filter(
      ({ id }) => id === own || !settings.scaleDown.delaysPerGroup,
    );
    const cooldown = cooldownOf(context, groups);
    return cooldown && cooldown.untilMs > first.untilMs ? [cooldown] : [];
  }
  if (["removing", "deleting", "unmanaged", "starting"].includes(first.kind)) return [];
  const { cluster } = snapshot;
  const disruption = { cluster, settings, nowMs, budgets: new Budgets(cluster) };
  return [...cluster.loadOf(name).pods]
    .map((pod) => planDrain(disruption, [pod]))
    .filter((drain) => drain.kind === "held-by-pod")
    .filter(({ pod }) => first.kind !== "held-by-pod" || pod !== first.pod);
}

export function answerNode(situation: Situation, plan: Plan, name: string): NodeAnswer {
  findSubject(situation.snapshot.cluster, { kind: "Node", name });
  const { group, state, pricePerHour, reason } = plan.nodes.get(name) as NodeVerdict;
  const pods = [...situation.snapshot.cluster.loadOf(name).pods].filter((pod) => !belongsToNode(pod)).length;
  const also = laterReasons(situation, plan, name, reason).map((later) => holdOf(name, later, situation.nowMs));
  const node = situation.snapshot.cluster.get("nodes", name);
  const surplusForMs = node && isSurplus(node) ? Math.max(0, situation.nowMs - surplusSinceMs(node)) : undefined;
  return { node: name, group, state, pricePerHour, pods, surplusForMs, ...holdOf(name, reason, situation.nowMs), also };
}

function showHold(page: Page, indent: string, { cause, cure, command }: Hold): void {
  page.item(indent, `${capitalized(cause)}.`).item(`${indent}Cure: `, cure && `${cure}.`, "green");
  if (command) page.verbatim(`${indent}      ${command}`);
}

export function showNode(page: Page, answer: NodeAnswer): void {
  const { node, group, state, pricePerHour, pods, surplusForMs, reason, also } = answer;
  const awaitsReplacement = "hold" in reason && reason.hold.why === "awaits-replacement";
  const going = isUnneeded(reason) || reason.kind === "deleting" || awaitsReplacement;
  page.heading(`Node ${node} ${going ? "is on its way out" : "stays"}.`);
  const place = group === undefined ? "" : ` in group ${group}`;
  page.line(
    `It is ${state}${place}, runs ${counted(pods, "workload pod")} and costs ${dollars(pricePerHour)} an hour.`,
  );
  if (surplusForMs !== undefined) page.line(`It has been surplus for ${span(surplusForMs)}: ${WHY_SURPLUS}.`);
  showHold(page.blank(), "", answer);
  if (also.length === 0) return;
  page.blank().line("This would hold it too:");
  for (const hold of also.slice(0, MOST_HOLDS_SHOWN)) showHold(page, "  ", hold);
  if (also.length > MOST_HOLDS_SHOWN) page.line(`  And ${also.length - MOST_HOLDS_SHOWN} more, which -o json lists.`);
}
