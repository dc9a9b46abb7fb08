import { isDeepStrictEqual } from "node:util";
import { MINUTE_MS } from "../../model/duration.ts";
import { withoutGate } from "../../model/gate.ts";
import type { Group, Instance, LaunchFailure } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { Boot, Span, Step } from "../recording.ts";

/** The longest back-off: a group that fails for longer is tried again within this, and fails anew. */
const STOCK_OUT_MS = 30 * MINUTE_MS;
/** It began some time before it was noticed, and a replay may ask a little earlier than the history did. */
const STOCK_OUT_LEAD_MS = 5 * MINUTE_MS;

interface Machine {
  readonly group: string;
  readonly startMs: number;
  endMs: number;
  instance: Instance;
  /** It was there at the start, so its boot was not seen. */
  readonly old: boolean;
}

interface NodeLife {
  node: Node;
  readonly registeredMs: number;
  /** When it last changed in a way that could let a pod in. */
  changedMs: number;
  usableMs?: number;
  goneMs?: number;
}

interface GroupLife {
  reading: Group;
  /** When each machine that has yet to be listed was asked for. */
  requestsMs: number[];
  readonly live: Map<string, Machine>;
  stockOut?: { readonly endStep: { atMs: number } } | undefined;
}

export interface MachineLife extends Span {
  readonly group: string;
  readonly node: Node | undefined;
  readonly boot: Boot | undefined;
  readonly shutdownMs: number | undefined;
}

/** The time behind a gate is no part of a boot: a replay shuts its own. */
const hardTaintsOf = (node: Node): unknown =>
  withoutGate(node).taints.filter(({ effect }) => effect !== "PreferNoSchedule");

/** Follows each machine from its request to its removal, and the groups' bounds and stock-outs. */
export class MachineLives {
  readonly #steps: Step[];
  readonly #startMs: number;
  readonly #groups = new Map<string, GroupLife>();
  readonly #machines: Machine[] = [];
  /** By name and by provider id. Both may be used again, so each has a list. */
  readonly #nodes = new Map<string, NodeLife[]>();

  constructor(steps: Step[], startMs: number) {
    this.#steps = steps;
    this.#startMs = startMs;
  }

  read(groups: readonly Group[], atMs: number): void {
    for (const reading of groups) if (reading.error === undefined) this.#follow(reading, atMs);
    // A provider's passing fault can list no group at all.
    if (groups.length === 0) return;
    const listed = new Set(groups.map(({ id }) => id));
    for (const [id, { reading }] of this.#groups)
      if (!listed.has(id)) this.#follow({ ...reading, min: 0, max: 0, target: 0, instances: [] }, atMs);
  }

  nodeChanged(before: Node | undefined, after: Node | undefined, atMs: number): void {
    const node = (after ?? before) as Node;
    const life = (before && this.#nodes.get(node.key)?.at(-1)) ?? { node, registeredMs: atMs, changedMs: atMs };
    for (const key of [node.key, node.providerId.toLowerCase()].filter(Boolean)) {
      const lives = getOrCreate(this.#nodes, key, () => []);
      if (lives.at(-1) !== life) lives.push(life);
    }
    if (!after) life.goneMs = atMs;
    if (!after) return;
    const stateOf = (of: Node): unknown => [of.ready, hardTaintsOf(of), of.allocatable];
    if (!isDeepStrictEqual(stateOf(life.node), stateOf(after))) life.changedMs = atMs;
    life.node = after;
  }

  /** A pod was bound to the node. */
  nodeUsed(name: string): void {
    const life = this.#nodes.get(name)?.at(-1);
    if (life?.node.ready) life.usableMs ??= life.changedMs;
  }

  finish(endMs: number): MachineLife[] {
    return this.#machines.map((machine) => {
      const { group, startMs, old, instance } = machine;
      const lives =
        this.#nodes.get(instance.nodeName ?? "") ?? this.#nodes.get(instance.providerId?.toLowerCase() ?? "");
      const life = lives?.findLast(({ registeredMs }) => registeredMs <= machine.endMs);
      const { usableMs = -Infinity, registeredMs = 0, goneMs } = life ?? {};
      const boot = { bootMs: usableMs - startMs, unreadyMs: usableMs - Math.max(startMs, registeredMs) };
      const isRemoved = goneMs !== undefined && machine.endMs <= endMs;
      return {
        group,
        startMs,
        endMs: Math.min(endMs, machine.endMs),
        node: life?.node,
        boot: !old && boot.bootMs > 0 ? boot : undefined,
        shutdownMs: isRemoved ? Math.max(0, goneMs - machine.endMs) : undefined,
      };
    });
  }

  #follow(reading: Group, atMs: number): void {
    const { id, min, max, target, instances } = reading;
    const known = this.#groups.get(id);
    const group: GroupLife = known ?? { reading, requestsMs: [], live: new Map() };
    this.#groups.set(id, group);
    if (known ? min !== known.reading.min || max !== known.reading.max : atMs > this.#startMs)
      this.#steps.push({ kind: "bounds", atMs, group: id, min, max });

    const paid = instances.filter(({ state, failure }) => state !== "deleting" && !failure);
    const ids = new Set(paid.map((instance) => instance.id));
    for (const [key, machine] of group.live) {
      if (ids.has(key)) continue;
      machine.endMs = atMs;
      group.live.delete(key);
    }
    for (const instance of paid) {
      const machine = group.live.get(instance.id);
      if (machine) machine.instance = instance;
      else this.#launched(group, instance, atMs);
    }

    const failure = reading.shortfallFailure ?? instances.find((instance) => instance.failure)?.failure;
    if (failure) this.#failed(group, failure, atMs);
    const awaited = failure ? 0 : Math.max(0, target - paid.length);
    group.requestsMs = Array.from({ length: awaited }, (_, i) => group.requestsMs[i] ?? atMs);
    group.reading = reading;
  }

  #launched(group: GroupLife, instance: Instance, atMs: number): void {
    const startMs = group.requestsMs.shift() ?? atMs;
    const machine = { group: group.reading.id, startMs, endMs: Infinity, instance, old: startMs === this.#startMs };
    group.live.set(instance.id, machine);
    this.#machines.push(machine);
    if (group.stockOut) group.stockOut.endStep.atMs = Math.min(startMs, group.stockOut.endStep.atMs);
    group.stockOut = undefined;
  }

  /** A stock-out is taken to last until the next launch that succeeds, or until the group would be tried again. */
  #failed(group: GroupLife, failure: LaunchFailure, atMs: number): void {
    const { id } = group.reading;
    if (group.stockOut && atMs <= group.stockOut.endStep.atMs) {
      group.stockOut.endStep.atMs = atMs + STOCK_OUT_MS;
      return;
    }
    const endStep = { kind: "stock", atMs: atMs + STOCK_OUT_MS, group: id, failure: undefined } satisfies Step;
    const lastLaunchMs = this.#machines.findLast((machine) => machine.group === id)?.startMs ?? this.#startMs;
    const startMs = Math.max(lastLaunchMs + 1, (group.requestsMs[0] ?? atMs) - STOCK_OUT_LEAD_MS);
    this.#steps.push({ kind: "stock", atMs: startMs, group: id, failure }, endStep);
    group.stockOut = { endStep };
  }
}
