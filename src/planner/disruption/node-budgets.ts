/** The policy file's limits on disruption: how many nodes of a group at once, when, and which never. */

import {
  BUDGETED_CAUSES,
  type BudgetedCause,
  isBudgetedCause,
  type NodeBudget,
  type ReplacementHold,
} from "../../model/lifecycle.ts";
import { isMarkedForDeletion } from "../../model/node.ts";
import { compilePattern } from "../../model/pattern.ts";
import { belongsToNode } from "../../model/pod.ts";
import type { TimeWindow } from "../../model/policy.ts";
import { withinWindows } from "../../model/time-windows.ts";
import type { PlanContext } from "../context.ts";
import type { NodeGroupState, StateContext } from "../state/cluster-state.ts";
import { isManaged, type ManagedNode, managedNodes, nameOf } from "./nodes.ts";

const DEFAULT_BUDGET: NodeBudget = { group: "", causes: BUDGETED_CAUSES, nodes: { percent: 10 }, windows: [] };

/** These can wait, so they keep to `disruption.windows`. Consolidation reads those itself. */
const WINDOWED: readonly BudgetedCause[] = ["age", "outdated"];

function windowStateOf(context: PlanContext, windows: readonly TimeWindow[]) {
  const state = withinWindows(windows, context.nowMs);
  context.requeueAt(state.changesAtMs);
  return state;
}

function budgetsOf(context: PlanContext, { id }: NodeGroupState, cause: BudgetedCause): readonly NodeBudget[] {
  const active = (context.settings.policy.disruption.budgets ?? []).filter(
    ({ group, causes, windows }) =>
      causes.includes(cause) && compilePattern(group)(id) && windowStateOf(context, windows).inside,
  );
  return active.length > 0 ? active : [DEFAULT_BUDGET];
}

const limitOf = ({ nodes }: NodeBudget, size: number): number =>
  "count" in nodes ? nodes.count : Math.ceil((nodes.percent * Math.max(1, size)) / 100);

/** What in the policy file keeps this node from going for the method, however few others are going. */
export function policyHoldOf(context: PlanContext, member: ManagedNode, method: string): ReplacementHold | undefined {
  const { optOuts = [], budgets = [], windows } = context.settings.policy.disruption;
  if (optOuts.length + budgets.length + windows.length === 0 || !isBudgetedCause(method)) return undefined;
  const runsPodOf = (namespace: string): boolean =>
    [...context.cluster.loadOf(nameOf(member)).pods].some(
      (pod) => pod.shape.namespace === namespace && !belongsToNode(pod) && pod.phase !== "finished",
    );
  const optOut = optOuts.find(
    ({ group, namespace, causes }) =>
      causes.includes(method) &&
      compilePattern(group)(member.group.id) &&
      (namespace === undefined || runsPodOf(namespace)),
  );
  if (optOut) return { why: "policy-opt-out", namespace: optOut.namespace };
  const window = WINDOWED.includes(method) ? windowStateOf(context, windows) : undefined;
  if (window && !window.inside) return { why: "outside-window", untilMs: window.changesAtMs };
  const allowsNone = budgetsOf(context, member.group, method).some((budget) => limitOf(budget, 1) === 0);
  return allowsNone ? { why: "node-budget", nodes: 0 } : undefined;
}

/**
 * Counts the nodes that are being disrupted. A lifecycle cause holds its place from the purchase of the replacement
 * until the machine is being deleted. A consolidation, whose nodes go in turn, holds one for each drain.
 */
export class NodeBudgets {
  readonly #context: StateContext;
  /** The method of each node that a proposal of this pass was granted for. */
  readonly #granted = new Map<ManagedNode, string>();

  constructor(context: StateContext) {
    this.#context = context;
  }

  recordGrant(nodes: readonly ManagedNode[], method: string): void {
    for (const member of nodes) this.#granted.set(member, method);
  }

  /** The method of each node of the group that is being disrupted, and how many nodes were bought for them. */
  disruptedIn(group: NodeGroupState): { readonly methods: BudgetedCause[]; readonly surge: number } {
    const { commands, removals, dueNodes } = this.#context.stored;
    const byNode = new Map([...this.#granted].filter(([member]) => member.group === group));
    // The taint of a command that was aborted, or that a leader took with it, may not be lifted yet.
    for (const member of group.members.filter(isManaged)) {
      const due = dueNodes.get(nameOf(member));
      if (due && member.state !== "deleting" && isMarkedForDeletion(member.node)) byNode.set(member, due.cause);
    }
    let surge = 0;
    for (const { method, nodes, replacements } of commands.values()) {
      surge += replacements.filter((each) => each.group === group.id).length;
      for (const member of managedNodes(this.#context, nodes))
        if (member.group === group && (method !== "consolidation" || removals.has(nameOf(member))))
          byNode.set(member, method);
    }
    return { methods: [...byNode.values()].filter(isBudgetedCause), surge };
  }

  /** The budget that leaves no place for one more node of the group. */
  holdOf(group: NodeGroupState, cause: BudgetedCause): ReplacementHold | undefined {
    const { methods, surge } = this.disruptedIn(group);
    for (const budget of budgetsOf(this.#context, group, cause)) {
      const nodes = limitOf(budget, group.target - surge);
      if (methods.filter((method) => budget.causes.includes(method)).length >= nodes)
        return { why: "node-budget", nodes };
    }
    return undefined;
  }
}
