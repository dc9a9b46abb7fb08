/** The state of the cluster, read from the latest pass when it is scraped. */

import { LIFECYCLE_CAUSES, type Roll } from "../../model/lifecycle.ts";
import type { GroupStatus } from "../../model/plan.ts";
import type { PodReason } from "../../model/reasons.ts";
import { amountOf, CPU, MEMORY } from "../../model/resources.ts";
import type { Range } from "../../model/settings.ts";
import type { Pass } from "../../ports/observer.ts";
import { isUnneeded } from "../findings.ts";
import { missKindOf } from "../wording/group.ts";
import { taintType, unremovableReason } from "./labels.ts";
import type { Sample } from "./registry.ts";

export type PassGauge = readonly [name: string, help: string, read: (pass: Pass) => number | Sample[]];

export const byLabel = (label: string, values: Record<string, number>): Sample[] =>
  Object.entries(values).map(([name, value]) => [value, { [label]: name }]);

export function tally<Item>(
  items: Iterable<Item>,
  nameOf: (item: Item) => string,
  weigh: (item: Item) => number = () => 1,
): Record<string, number> {
  const totals: Record<string, number> = {};
  for (const item of items) {
    const name = nameOf(item);
    totals[name] = (totals[name] ?? 0) + weigh(item);
  }
  return totals;
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
const bounds = ({ min, max }: Range): Sample[] => byLabel("direction", { minimum: min, maximum: max });
const nodeReasons = ({ plan }: Pass) => Array.from(plan.nodes.values(), (verdict) => verdict.reason);

const podsWhere = ({ plan }: Pass, counts: (reason: PodReason) => boolean): number =>
  sum(plan.pods.map(({ pods, reason }) => (counts(reason) ? pods.length : 0)));

function capacity({ plan, snapshot }: Pass, resource: string): number {
  const staying = [...plan.nodes].filter(([, { state, reason }]) => state !== "deleting" && reason.kind !== "removing");
  return sum(staying.map(([name]) => amountOf(snapshot.cluster.get("nodes", name)?.capacity ?? {}, resource)));
}

function nodeStates({ plan: { counts } }: Pass): Sample[] {
  const { ready, unready, starting, suspended, unregistered, longUnregistered } = counts;
  return byLabel("state", { ready, unready, notStarted: starting, suspended, unregistered, longUnregistered });
}

function groupTypes({ plan }: Pass): Sample[] {
  const types = tally(plan.groups, ({ group }) => (group.autoprovisioned ? "autoprovisioned" : "autoscaled"));
  return byLabel("node_group_type", { autoscaled: 0, autoprovisioned: 0, ...types });
}

function pendingTypes({ plan, settings }: Pass): Sample[] {
  const pods = plan.pods.flatMap((verdict) => verdict.pods).filter((pod) => pod.nodeName === undefined);
  const bypassed = pods.filter((pod) => settings.scaleUp.bypassedSchedulers.includes(pod.shape.schedulerName));
  return byLabel("type", {
    unschedulable: pods.filter((pod) => pod.scheduling === "unschedulable").length,
    scheduler_unprocessed: bypassed.filter((pod) => pod.scheduling === "untried").length,
  });
}

function taintTypes({ snapshot, settings }: Pass): Sample[] {
  const taints = [...snapshot.cluster.all("nodes").values()].flatMap((node) => node.taints);
  return byLabel(
    "type",
    tally(taints, ({ key }) => taintType(key, settings.health)),
  );
}

function pendingReasons({ plan }: Pass): Sample[] {
  const nameOf = (reason: PodReason): string =>
    reason.kind === "no-group" && reason.misses[0] ? missKindOf(reason.misses[0]) : reason.kind;
  return byLabel(
    "reason",
    tally(
      plan.pods,
      ({ reason }) => nameOf(reason),
      ({ pods }) => pods.length,
    ),
  );
}

function keptReasons({ plan }: Pass, weigh: (pricePerHour: number) => number): Sample[] {
  const totals = tally(
    plan.nodes.values(),
    ({ reason }) =>
      reason.kind === "held-by-pod" ? reason.block.why : reason.kind === "replacement" ? reason.hold.why : reason.kind,
    ({ pricePerHour }) => weigh(pricePerHour),
  );
  return byLabel("reason", totals);
}

const perCap =
  (field: "perHour" | "usedPerHour") =>
  ({ plan }: Pass): Sample[] =>
    (plan.spendingCaps ?? []).map((cap) => [cap[field], { cap: cap.name }]);

const scheduledMinimums = ({ plan }: Pass): Sample[] =>
  plan.groups.flatMap(({ group, scheduledMin }): Sample[] =>
    scheduledMin === undefined ? [] : [[scheduledMin, { node_group: group.id }]],
  );

function dueNodes({ plan }: Pass): Sample[] {
  const counts = tally(plan.stored.dueNodes.values(), ({ cause }) => cause);
  return LIFECYCLE_CAUSES.map((cause) => [counts[cause] ?? 0, { cause }]);
}

const perRoll =
  (read: (roll: Roll) => Sample[]) =>
  ({ plan }: Pass): Sample[] =>
    plan.groups.flatMap(({ group, roll }) =>
      (roll ? read(roll) : []).map(([value, labels]): Sample => [value, { node_group: group.id, ...labels }]),
    );

const rollStates = ({ outdated, replacing, upToDate }: Roll): Sample[] =>
  byLabel("state", { waiting: outdated - replacing, replacing, "up-to-date": upToDate });

// biome-ignore format: one metric a line
export const CLUSTER_GAUGES: readonly PassGauge[] = [
  ["cluster_autoscaler_cluster_safe_to_autoscale", "1 unless too many nodes are unready.", ({ plan }) => Number(plan.healthy)],
  ["cluster_autoscaler_nodes_count", "Nodes in each state.", nodeStates],
  ["cluster_autoscaler_node_groups_count", "Node groups of each type.", groupTypes],
  ["cluster_autoscaler_unschedulable_pods_count", "Pods that have no node.", pendingTypes],
  ["cluster_autoscaler_max_nodes_count", "The most nodes that the groups and --max-nodes-total allow.", ({ plan, settings }) => Math.min(settings.limits.maxNodes, sum(plan.groups.map(({ group }) => group.max)))],
  ["cluster_autoscaler_cluster_cpu_current_cores", "Cores of the nodes that are not being removed.", (pass) => capacity(pass, CPU) / 1000],
  ["cluster_autoscaler_cpu_limits_cores", "The bounds of --cores-total.", ({ settings }) => bounds(settings.limits.cores)],
  ["cluster_autoscaler_cluster_memory_current_bytes", "Memory of the nodes that are not being removed.", (pass) => capacity(pass, MEMORY)],
  ["cluster_autoscaler_memory_limits_bytes", "The bounds of --memory-total.", ({ settings }) => bounds(settings.limits.memoryBytes)],
  ["cluster_autoscaler_pending_node_deletions", "Nodes that are being drained or deleted.", (pass) => nodeReasons(pass).filter(({ kind }) => kind === "removing").length],
  ["cluster_autoscaler_unneeded_nodes_count", "Nodes that are not needed.", (pass) => nodeReasons(pass).filter(isUnneeded).length],
  ["cluster_autoscaler_unremovable_nodes_count", "Nodes that cannot be removed now.", (pass) => byLabel("reason", tally(nodeReasons(pass), unremovableReason))],
  ["cluster_autoscaler_scale_down_in_cooldown", "1 while a delay pauses all removals.", ({ plan }) => Number(plan.coolingDown)],
  ["cluster_autoscaler_node_taints_count", "Taints on nodes.", taintTypes],
  ["cluster_autoscaler_skipped_pods_count", "Pods that the latest pass left to the next.", (pass) => [[podsWhere(pass, ({ kind }) => kind === "deferred"), { requestor: "filter-out-pod-list-processor" }]]],
  ["cluster_autoscaler_nap_enabled", "1 when groups may be created.", ({ settings }) => Number(settings.batch.autoprovisioning.enabled)],
  ["bellows_cost_dollars_per_hour", "The price of the nodes that exist or are on their way.", ({ plan }) => plan.bill.current],
  ["bellows_releasing_dollars_per_hour", "The price of the nodes that are going, or will go unless needed again.", ({ plan }) => plan.bill.released],
  ["bellows_spending_cap_dollars_per_hour", "Each spending cap of the policy file.", perCap("perHour")],
  ["bellows_spending_cap_used_dollars_per_hour", "The price of the nodes that count against it.", perCap("usedPerHour")],
  ["bellows_scheduled_min_nodes", "The size that the policy's minimums ask of the group now.", scheduledMinimums],
  ["bellows_pending_pods", "Pods without a node, by what becomes of them or by their nearest miss.", pendingReasons],
  ["bellows_due_nodes", "Nodes that must be replaced, by cause.", dueNodes],
  ["bellows_roll_nodes", "The nodes of each group whose outdated nodes are being replaced.", perRoll(rollStates)],
  ["bellows_roll_stopped", "1 while the group's new nodes have stopped its roll.", perRoll(({ stopped }) => [[Number(stopped !== undefined), {}]])],
  ["bellows_kept_nodes", "Nodes, by why they are still there.", (pass) => keptReasons(pass, () => 1)],
  ["bellows_kept_dollars_per_hour", "The price of those nodes.", (pass) => keptReasons(pass, (price) => price)],
];

/** A group that cannot be read has no numbers, and a zero in their place would raise false alarms. */
const perGroup =
  (read: (status: GroupStatus) => number) =>
  ({ plan }: Pass): Sample[] =>
    plan.groups.flatMap((status): Sample[] =>
      status.group.error ? [] : [[read(status), { node_group: status.group.id }]],
    );

const groupHealth = ({ plan }: Pass): Sample[] =>
  plan.groups.map(({ group, healthy }) => [Number(healthy && !group.error), { node_group: group.id }]);

const groupBackoff = ({ plan }: Pass): Sample[] =>
  plan.groups.map(({ group, backoff }) => [
    backoff ? 1 : 0,
    { node_group: group.id, reason: backoff?.failure.code ?? "" },
  ]);

const groupPrices = ({ plan }: Pass): Sample[] =>
  plan.groups.flatMap(({ group, price }): Sample[] =>
    price ? [[price.perHour, { node_group: group.id, source: price.source }]] : [],
  );

export const GROUP_GAUGES: readonly PassGauge[] = [
  ["cluster_autoscaler_node_group_min_count", "The group's minimum size.", perGroup(({ group }) => group.min)],
  ["cluster_autoscaler_node_group_max_count", "The group's maximum size.", perGroup(({ group }) => group.max)],
  ["cluster_autoscaler_node_group_target_count", "The size asked of the cloud.", perGroup(({ group }) => group.target)],
  ["cluster_autoscaler_node_group_healthiness", "1 when the group is readable and healthy.", groupHealth],
  ["cluster_autoscaler_node_group_backoff_status", "1 while the group is backed off.", groupBackoff],
  ["bellows_node_price_dollars_per_hour", "The price of one node of the group.", groupPrices],
];
