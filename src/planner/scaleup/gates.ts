/**
 * A node that is ready before the others gets the head of the scheduler's queue, whether or not those pods suit its
 * shape, and the pods at the end find no room. So the nodes of a mixed purchase are opened together, and those
 * that it bought for the end of the queue once the scheduler has filled the others.
 */
import { byKey } from "../../model/cluster.ts";
import { SECOND_MS } from "../../model/duration.ts";
import { GATE_TAINT, type Gate, isGated, withoutGate } from "../../model/gate.ts";
import type { Node } from "../../model/node.ts";
import type { PodShape } from "../../model/pod.ts";
import { amountOf, CPU, gpuCountOf, MEMORY } from "../../model/resources.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { daemonPodsFor } from "../../scheduling/daemons.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { type NodeGroupState, upcomingOf } from "../state/cluster-state.ts";
import { meansUnready } from "../state/taints.ts";
import { poolOf } from "../state/trends.ts";
import type { AssumedPods, BoughtNodes, ScaleUpContext } from "./context.ts";
import type { Demand } from "./equivalence-groups.ts";

/** With fewer nodes that are to hold pods of several shapes, little is at stake. */
const LEAST_MIXED = 4;
/** From its first node's registration, a gate stays shut for as long as that node took to register, within these bounds. */
const WAIT_MS = { least: 10 * SECOND_MS, most: 60 * SECOND_MS };

/**
 * The pools that may be gated. On nodes of one size, the scheduler packs best when they come one by one. A device
 * plugin starts only once its node is open, so nodes with GPUs would still do so.
 */
export function gatedPoolsOf({ groups }: ScaleUpContext): Set<string> {
  const sizes = new Map<string, Set<string>>();
  for (const { template } of groups) {
    if (!template || gpuCountOf(template.allocatable) > 0) continue;
    const size = `${amountOf(template.capacity, CPU)} ${amountOf(template.capacity, MEMORY)}`;
    getOrCreate(sizes, poolOf(template), () => new Set()).add(size);
  }
  return new Set([...sizes].flatMap(([pool, { size }]) => (size > 1 ? pool : [])));
}

/** An upcoming node that pending pods are assumed on, or that is gated. */
interface AwaitedNode {
  readonly group: NodeGroupState;
  /** Absent until it has registered. */
  readonly node: Node | undefined;
  readonly isMixed: boolean;
}

function awaitedByPool(context: ScaleUpContext, assumed: AssumedPods): Map<string, AwaitedNode[]> {
  const { projected, members } = context;
  const shapes = new Map<NodeInfo, Set<PodShape>>();
  for (const [{ shape }, host] of assumed) getOrCreate(shapes, host, () => new Set()).add(shape);
  const pools = new Map<string, AwaitedNode[]>();
  for (const [host, group] of projected.upcoming) {
    const count = shapes.get(host)?.size ?? 0;
    const node = members.get(projected.names.get(host) ?? "")?.node;
    if (!group.template || (count === 0 && !(node && isGated(node)))) continue;
    getOrCreate(pools, poolOf(group.template), () => []).push({ group, node, isMixed: count > 1 });
  }
  return pools;
}

const isReadyButForGate = ({ settings }: ScaleUpContext, node: Node | undefined): boolean =>
  node?.ready === true && !withoutGate(node).taints.some((taint) => meansUnready(taint, settings.health));

/** A daemon that may run on an unready node, such as the network plugin, may be what makes it ready. */
function wouldBarDaemon({ cluster }: ScaleUpContext, node: Node): boolean {
  const gated = { ...node, taints: [...node.taints, GATE_TAINT] };
  return daemonPodsFor(cluster, gated).length < daemonPodsFor(cluster, node).length;
}

/** Of each group, those that registered last or have yet to. */
function openingLastOf(awaited: readonly AwaitedNode[]): AwaitedNode[] {
  const left = new Map(awaited.map(({ group }) => [group, group.stored.opensLast ?? 0]));
  const latestFirst = awaited.toSorted(({ node: a }, { node: b }) =>
    a && b ? b.createdMs - a.createdMs || byKey(b, a) : Number(Boolean(a)) - Number(Boolean(b)),
  );
  return latestFirst.filter(({ group }) => {
    const count = left.get(group) ?? 0;
    left.set(group, count - 1);
    return count > 0;
  });
}

/** When the gate of these nodes opens at the latest. Undefined if that time has come. */
function deadlineOf({ nowMs }: ScaleUpContext, awaited: readonly AwaitedNode[]): number | undefined {
  const firstMs = Math.min(...awaited.map(({ node }) => node?.createdMs ?? Infinity));
  if (firstMs === Infinity) return Infinity;
  const boughtMs = Math.max(...awaited.map(({ group }) => group.stored.purchase?.lastMs ?? -Infinity));
  // No node waits for a later purchase. Its timestamp is in whole seconds.
  if (boughtMs > firstMs + SECOND_MS) return undefined;
  const waitMs = Math.min(
    Math.max(WAIT_MS.least, firstMs - boughtMs),
    WAIT_MS.most,
    ...awaited.map(({ group }) => group.options.startupMs / 2),
  );
  // This machine's clock may be behind the API server's.
  return Math.abs(nowMs - firstMs) < waitMs ? firstMs + waitMs : undefined;
}

export class Gates {
  readonly #context: ScaleUpContext;
  /** Some pending pod fits a new node that is open, so the scheduler has yet to fill those. */
  readonly #isFilling: boolean;

  /** Make it before any of the `pending` pods is assumed. */
  constructor(context: ScaleUpContext, pending: Demand) {
    const { groups, stored, projected } = context;
    const matters = groups.some((group) => group.stored.opensLast);
    const opened = matters ? projected.existing.filter(({ name }) => stored.startups.has(name)) : [];
    this.#context = context;
    this.#isFilling = opened.some((host) => pending.some(({ sample }) => projected.simulation.fits(sample, host)));
  }

  rememberOpeningLast(bought: BoughtNodes, openingLast: ReadonlySet<NodeInfo>): void {
    for (const group of this.#context.groups) {
      const added = [...openingLast].filter((host) => bought.get(host) === group).length;
      const count = added + (group.stored.opensLast ?? 0);
      group.stored.opensLast = (count && Math.min(count, upcomingOf(group))) || undefined;
    }
  }

  /** The gates that are to be shut now. `assumed` has the pending pods. */
  shutFor(assumed: AssumedPods): Gate[] {
    const context = this.#context;
    return [...awaitedByPool(context, assumed)]
      .filter(
        ([pool, { length }]) => length <= context.settings.scaleUp.maxGatedNodes && gatedPoolsOf(context).has(pool),
      )
      .flatMap(([, awaited]) => this.#gateOf(awaited) ?? []);
  }

  #gateOf(awaited: readonly AwaitedNode[]): Gate | undefined {
    const context = this.#context;
    const last = openingLastOf(awaited);
    const isWorthIt = last.length > 0 || awaited.filter(({ isMixed }) => isMixed).length >= LEAST_MIXED;
    const untilMs = deadlineOf(context, awaited);
    if (!isWorthIt || untilMs === undefined) return undefined;

    const areReady = (nodes: readonly AwaitedNode[]): boolean =>
      nodes.every(({ node }) => isReadyButForGate(context, node));
    const first = awaited.filter((each) => !last.includes(each));
    const isLastDue = first.length === 0 && !this.#isFilling && areReady(last);
    const shut = !areReady(first) ? awaited : isLastDue ? [] : last;
    if (shut.length === 0) return undefined;
    context.requeueAt(untilMs);
    const nodes = shut.flatMap(({ node }) =>
      node && (isGated(node) || !wouldBarDaemon(context, node)) ? node.key : [],
    );
    return { nodes, untilMs };
  }
}
