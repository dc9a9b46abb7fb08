/** Which nodes a pool could best do without. */
import { byKey } from "../../model/cluster.ts";
import { isInProgress } from "../../model/command.ts";
import { amountOf, CPU, gpuCountOf, MEMORY, type Resources } from "../../model/resources.ts";
import { SURPLUS_TAINT, surplusSinceMs } from "../../model/steering.ts";
import { hasTaint } from "../../model/taints.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { NodeGroupState, StateContext } from "../state/cluster-state.ts";
import { zoneOf } from "../state/prediction/zones.ts";
import { marginalPerHour } from "../state/prepaid.ts";
import { estimatePerHour } from "../state/price.ts";
import { minSizeOf } from "../state/scheduled-minimums.ts";
import { recentSinceMs } from "../state/trends.ts";
import { usageOf } from "../state/usage.ts";
import { Budgets } from "./budgets.ts";
import { blockOf } from "./drain-rules.ts";
import { disabledReason, isManaged, type ManagedNode, nameOf } from "./nodes.ts";
import { joinedNamesOf } from "./replacements.ts";
import { add, coresByZone, coresOf, zoneLeftBehind } from "./zone-balance.ts";

/** A node that is surplus already counts as this much less used, so that taints do not go back and forth. */
const HYSTERESIS = 0.1;
/** Each pod counts as this many more dollars an hour, since a node with few pods is the quicker to empty. */
const PER_POD = 0.01;

/** For each time the free room. Every node that is surplus costs writes, and a place in the stored state. */
const MOST_NODES = 100;

const amountsOf = (resources: Resources): number[] => [
  amountOf(resources, CPU),
  amountOf(resources, MEMORY),
  gpuCountOf(resources),
];

const addTo = (amounts: number[], resources: Resources, factor: number): void =>
  amountsOf(resources).forEach((amount, r) => ((amounts[r] as number) += factor * amount));

interface Ranked {
  readonly member: ManagedNode;
  readonly use: number;
}

const byUse = (a: Ranked, b: Ranked): number => a.use - b.use || byKey(a.member.node, b.member.node);

function useOf(context: StateContext, member: ManagedNode): number {
  const { workload, workloadCount } = usageOf(context, nameOf(member));
  const use = (estimatePerHour(workload) + PER_POD * workloadCount) / (marginalPerHour(member) || Number.MIN_VALUE);
  return hasTaint(member.node.taints, SURPLUS_TAINT.key) ? use - HYSTERESIS : use;
}

/** Whether a node could go once it is empty, and is likely to get so. One that has long been held had better be filled. */
function mayEmptyTest(context: StateContext): (member: ManagedNode) => boolean {
  const commands = [...context.stored.commands.values()].filter(isInProgress);
  const receiving = new Set(commands.flatMap((command) => [...command.destinations, ...joinedNamesOf(command)]));
  const [rules, sinceMs] = [{ ...context, budgets: new Budgets(context.cluster) }, recentSinceMs(context)];
  return (member) =>
    !member.group.options.zeroOrMax &&
    !receiving.has(nameOf(member)) &&
    !disabledReason(context, member) &&
    ![...context.cluster.loadOf(nameOf(member)).pods].some((pod) => pod.createdMs < sinceMs && blockOf(rules, pod));
}

/** When it will have been surplus for the unneeded time. Infinity if it is not surplus. */
export const surplusDueMs = ({ node, group }: ManagedNode): number => surplusSinceMs(node) + group.options.unneededMs;

/** The Ready nodes that are not being removed. */
export const stayingIn = ({ stored }: StateContext, groups: readonly NodeGroupState[]): ManagedNode[] =>
  groups
    .flatMap((group) => group.members.filter(isManaged))
    .filter(({ state, node }) => state === "ready" && !stored.removals.has(node.key));

interface Pool {
  readonly groups: readonly NodeGroupState[];
  readonly going: readonly ManagedNode[];
  /** The other nodes that stay, the least used last. */
  readonly ranked: readonly Ranked[];
  readonly free: readonly number[];
  readonly mayEmpty: (member: ManagedNode) => boolean;
}

/**
 * For a number of times the free room of the groups: the nodes that are `going`, and then the least used, until they
 * add up to that. They are chosen so that minimums and the balance of zones would hold without them.
 */
export function surplusFinder(
  context: StateContext,
  groups: readonly NodeGroupState[],
): (times: number, going: ReadonlySet<string>) => string[] {
  const members = stayingIn(context, groups);
  const free = [0, 0, 0];
  for (const { node } of members) {
    addTo(free, node.allocatable, 1);
    addTo(free, context.cluster.loadOf(node.key).requested, -1);
  }
  const ranked = members.map((member) => ({ member, use: useOf(context, member) })).sort((a, b) => byUse(b, a));
  const [test, verdicts] = [mayEmptyTest(context), new Map<ManagedNode, boolean>()];
  const mayEmpty = (member: ManagedNode): boolean => getOrCreate(verdicts, member, () => test(member));
  return (times, names) => {
    const going = members.filter((member) => names.has(nameOf(member)));
    const others = ranked.filter(({ member }) => !names.has(nameOf(member)));
    return surplusOf(context, { groups, going, ranked: others, free, mayEmpty }, times);
  };
}

function surplusOf(context: StateContext, { groups, going, ranked, free, mayEmpty }: Pool, times: number): string[] {
  const room = free.map((amount) => times * amount);
  const aboveMinimum = new Map(groups.map((group) => [group, group.target - minSizeOf(group)]));
  const [cores, surplus] = [coresByZone(context), [] as string[]];
  const take = ({ node, group }: ManagedNode): void => {
    surplus.push(node.key);
    addTo(room, node.allocatable, -1);
    add(cores, zoneOf(node), -coresOf(node));
    aboveMinimum.set(group, (aboveMinimum.get(group) ?? 0) - 1);
  };
  going.forEach(take);

  // A zone that must wait for the others keeps its queue, the least used last.
  const queues = new Map<string | undefined, Ranked[]>();
  for (const each of ranked) getOrCreate(queues, zoneOf(each.member.node), () => []).push(each);
  const isEligible = (member: ManagedNode): boolean =>
    amountsOf(member.node.allocatable).every((amount, r) => amount <= (room[r] as number)) &&
    (aboveMinimum.get(member.group) ?? 0) > 0 &&
    mayEmpty(member);
  const keepsBalance = ({ node }: ManagedNode): boolean => {
    const after = new Map(cores);
    add(after, zoneOf(node), -coresOf(node));
    return zoneLeftBehind(cores, after, coresOf(node)) === undefined;
  };
  for (let left = times * MOST_NODES; left > 0; left--) {
    const heads: Ranked[] = [];
    for (const queue of queues.values()) {
      while (queue.length > 0 && !isEligible((queue.at(-1) as Ranked).member)) queue.pop();
      if (queue.length > 0) heads.push(queue.at(-1) as Ranked);
    }
    const next = heads.sort(byUse).find(({ member }) => keepsBalance(member));
    if (!next) break;
    take(next.member);
    queues.get(zoneOf(next.member.node))?.pop();
  }
  return surplus;
}
