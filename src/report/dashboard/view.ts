/** A pass as the page shows it. */

import type { GroupStatus } from "../../model/plan.ts";
import { GIB } from "../../model/quantity.ts";
import { accumulate, amountOf, CPU, gpuCountOf, gpuResourceOf, MEMORY, type Resources } from "../../model/resources.ts";
import type { Pass } from "../../ports/observer.ts";
import { type Bill, billOf, byNamespace, dearest } from "../cost/bill.ts";
import { roundedTogether } from "../cost/rounding.ts";
import { explainMiss } from "../wording/group.ts";
import { describeRoll } from "../wording/lifecycle.ts";
import { counted, dollars, type Explanation } from "../wording/phrases.ts";
import { type Cause, nodeCauses, podCauses } from "./causes.ts";
import type { Sample } from "./history.ts";
import type { UnreadyNodes } from "./unready.ts";

const MOST_NAMESPACES = 200;

/** Whole percentages of what is allocatable that pods request. */
interface Use {
  readonly cpu: number;
  readonly memory: number;
  readonly gpu: number | undefined;
}

interface Tile extends Use {
  readonly name: string;
  readonly pods: number;
}

interface GroupView {
  /** Absent for the nodes that are in no group. */
  readonly id?: string;
  readonly size?: { readonly min: number; readonly max: number; readonly target: number } | undefined;
  readonly machine?: string;
  readonly trouble?: string | undefined;
  readonly roll?: string | undefined;
  /** Asked for, and not yet nodes. */
  readonly awaited: number;
  readonly tiles: Tile[];
}

export interface ClusterView {
  readonly latest: Sample;
  readonly releasingPerHour: number;
  readonly use: Use;
  /** By namespace, in whole cents that sum to the total. */
  readonly bill: Bill;
  readonly groups: readonly GroupView[];
  readonly podCauses: readonly Cause[];
  readonly nodeCauses: readonly Cause[];
}

export function sampleOf({ plan, nowMs }: Pass): Sample {
  const pending = plan.pods.reduce((total, { pods }) => total + pods.length, 0);
  return { atMs: nowMs, nodes: plan.nodes.size, pending, perHour: plan.bill.current };
}

export function useOf(requested: Resources, allocatable: Resources): Use {
  const share = (name: string): number =>
    Math.round((100 * amountOf(requested, name)) / (amountOf(allocatable, name) || Infinity));
  const gpu = gpuResourceOf(allocatable);
  return { cpu: share(CPU), memory: share(MEMORY), gpu: gpu === undefined ? undefined : share(gpu) };
}

export function sizeParts(capacity: Resources): string[] {
  const gpus = gpuCountOf(capacity);
  return [
    `${amountOf(capacity, CPU) / 1000} CPU`,
    `${Math.round(amountOf(capacity, MEMORY) / GIB)} GiB`,
    ...(gpus > 0 ? [counted(gpus, "GPU")] : []),
  ];
}

export function machineText({ template, price }: GroupStatus): string {
  const cost = price ? [`${dollars(price.perHour)}/h${price.source === "estimate" ? " (estimate)" : ""}`] : [];
  return [...(template ? sizeParts(template.capacity) : []), ...cost].join(" · ");
}

export const awaitedIn = ({ upcoming, counts }: GroupStatus): number => Math.max(0, upcoming - counts.starting);

export function troubleOf(
  { group: { id: group, error }, backoff, healthy }: GroupStatus,
  nowMs: number,
): Explanation | undefined {
  if (error) return explainMiss({ group, obstacle: { kind: "unreadable", error } }, nowMs);
  if (backoff) return explainMiss({ group, obstacle: { kind: "backed-off", ...backoff } }, nowMs);
  return healthy ? undefined : explainMiss({ group, obstacle: { kind: "unhealthy" } }, nowMs);
}

function groupView(status: GroupStatus, nowMs: number): GroupView {
  const { id, min, max, target, error } = status.group;
  return {
    id,
    size: error ? undefined : { min, max, target },
    machine: machineText(status),
    trouble: troubleOf(status, nowMs)?.cause,
    roll: status.roll && `Replacing outdated nodes: ${describeRoll(status.roll)}`,
    awaited: awaitedIn(status),
    tiles: [],
  };
}

function billView({ snapshot, plan }: Pass): Bill {
  const bill = billOf(snapshot.cluster, plan, byNamespace);
  const charges = dearest(bill.charges, MOST_NAMESPACES, "(others)");
  const amounts = [bill.idlePerHour, bill.upcomingPerHour, ...charges.map(({ perHour }) => perHour)];
  const { parts, total } = roundedTogether(amounts, 2);
  const [idlePerHour = 0, upcomingPerHour = 0, ...rounded] = parts;
  return {
    charges: charges.map((charge, i) => ({ ...charge, perHour: rounded[i] ?? 0 })),
    idlePerHour,
    upcomingPerHour,
    totalPerHour: total,
  };
}

export function clusterView(pass: Pass, unready: UnreadyNodes): ClusterView {
  const { plan, snapshot, nowMs } = pass;
  const groups = new Map(plan.groups.map((status) => [status.group.id, groupView(status, nowMs)]));
  const ungrouped: GroupView = { awaited: 0, tiles: [] };
  const total = { requested: {}, allocatable: {} };
  for (const [name, { group = "" }] of plan.nodes) {
    const { allocatable = {} } = snapshot.cluster.get("nodes", name) ?? {};
    const { requested, pods } = snapshot.cluster.loadOf(name);
    accumulate(total.requested, requested);
    accumulate(total.allocatable, allocatable);
    (groups.get(group) ?? ungrouped).tiles.push({ name, pods: pods.size, ...useOf(requested, allocatable) });
  }
  return {
    latest: sampleOf(pass),
    releasingPerHour: plan.bill.released,
    use: useOf(total.requested, total.allocatable),
    bill: billView(pass),
    groups: [...groups.values(), ...(ungrouped.tiles.length > 0 ? [ungrouped] : [])],
    podCauses: podCauses(plan, nowMs),
    nodeCauses: nodeCauses(pass, unready),
  };
}
