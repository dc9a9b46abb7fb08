/** Node auto-provisioning: when a group is created, one at a time, and when it is deleted. */

import type { Creation } from "../../../model/batch.ts";
import { doubledMs, MINUTE_MS, SECOND_MS } from "../../../model/duration.ts";
import type { Outcome } from "../../../model/group.ts";
import type { Pod } from "../../../model/pod.ts";
import type { NodeInfo } from "../../../scheduling/cluster-simulation.ts";
import { retain, type StoredContext } from "../../context.ts";
import { activeBackoff } from "../../state/backoff.ts";
import type { NodeGroupState } from "../../state/cluster-state.ts";
import { canWrite } from "../../state/writes.ts";
import type { ScaleUpContext } from "../context.ts";
import { type Demand, isWaiting, type PodEquivalenceGroup } from "../equivalence-groups.ts";
import { mispredictionOf } from "../mispredictions.ts";
import type { PlannedNodes } from "../planned-nodes.ts";
import { type Choice, candidateGroupOf, chooseMachineType, machineTypeOf } from "./machine-types.ts";

const CREATION_MS = 3 * MINUTE_MS;
/** How long a creation whose call got no answer may still show. */
const DOUBT_MS = 30 * SECOND_MS;
/** A type that failed is backed off this many times as long as creation as a whole, so that the next best gets its turn. */
const TYPE_BACKOFF = 3;
/** A group is closed to growth for this long after its deletion was asked for, and only then asked for again. */
const DELETION_MS = 2 * MINUTE_MS;

export function recordCreation({ stored, nowMs }: StoredContext, machineType: string, outcome: Outcome): void {
  const creation = stored.creations.get(machineType);
  if (!creation || outcome.kind === "accepted") return;
  const deadlineMs = outcome.kind === "unknown" ? nowMs + DOUBT_MS : nowMs;
  const message = outcome.kind === "throttled" ? "the cloud is throttling calls" : outcome.message;
  stored.creations.set(machineType, { ...creation, deadlineMs, message });
}

/** When a failed creation has been backed off for this many times its delay. */
const backoffEndMs = ({ settings }: ScaleUpContext, { deadlineMs, earlierFailures }: Creation, times = 1): number =>
  deadlineMs + times * doubledMs(MINUTE_MS, earlierFailures, settings.scaleUp.backoff.maxMs);

function typesInUse({ groups, settings }: ScaleUpContext): Set<string | undefined> {
  const { modelGroup } = settings.batch.autoprovisioning;
  return new Set(groups.filter(({ id, reading }) => reading.autoprovisioned || id === modelGroup).map(machineTypeOf));
}

/** Forgets the creations that have shown or are old, and warns of those that failed. */
function reviewCreations(context: ScaleUpContext): void {
  const { stored, settings, nowMs } = context;
  const [existing, { resetMs }] = [typesInUse(context), settings.scaleUp.backoff];
  retain(stored.creations, (type, { deadlineMs }) => !existing.has(type) && nowMs < deadlineMs + resetMs);
  for (const [type, creation] of stored.creations) {
    for (const times of [0, 1, TYPE_BACKOFF]) context.requeueAt(backoffEndMs(context, creation, times));
    if (nowMs < creation.deadlineMs || nowMs >= backoffEndMs(context, creation, TYPE_BACKOFF)) continue;
    const cause = creation.message ?? "it never appeared among the groups";
    context.warn("FailedToCreateGroup", `A group of machine type ${type} could not be created: ${cause}`);
  }
}

/** The groups that could be created now, one for each machine type. */
function candidateGroupsOf(context: ScaleUpContext, model: NodeGroupState): NodeGroupState[] {
  const taken = typesInUse(context);
  for (const [type, creation] of context.stored.creations) {
    if (context.nowMs < backoffEndMs(context, creation)) return [];
    if (context.nowMs < backoffEndMs(context, creation, TYPE_BACKOFF)) taken.add(type);
  }
  const types = context.snapshot.machineTypes?.filter(({ name }) => !taken.has(name)) ?? [];
  return types.map((type) => candidateGroupOf(context, model, type));
}

/**
 * The pods that some group fits. One at its maximum counts, since that is its owner's decision, and so does one
 * whose nodes failed them for a reason that its copies would share. One that is out of stock does not.
 */
function servedOf(context: ScaleUpContext, demand: Demand): Set<PodEquivalenceGroup> {
  const { projected, groups } = context;
  const servedBy = (group: NodeGroupState): Demand | undefined =>
    projected.probe(group, (host) =>
      demand.filter(({ sample }) => {
        const mistake = mispredictionOf(group, sample);
        return mistake ? mistake.rule !== "resource" : projected.simulation.fits(sample, host);
      }),
    );
  const inStock = groups.filter((group) => activeBackoff(context, group)?.failure.kind !== "capacity");
  return new Set(inStock.flatMap((group) => servedBy(group) ?? []));
}

function choose(context: ScaleUpContext, plannedNodes: PlannedNodes, demand: Demand, all: readonly NodeGroupState[]) {
  const hasRoom = (group: NodeGroupState): boolean => plannedNodes.roomIn(group) > 0;
  const candidates = all.filter(hasRoom);
  if (candidates.length === 0) return undefined;
  const served = servedOf(context, demand);
  const unserved = demand.filter((alike) => !served.has(alike));
  const needed = unserved.length > 0 ? chooseMachineType(context, plannedNodes, unserved, candidates) : undefined;
  // A named expander would not choose by cost, and so might never use the cheaper group.
  if (needed || served.size === 0 || context.settings.scaleUp.expanders.length > 0) return needed;
  const existing = context.growable.filter(hasRoom);
  return existing.length > 0 ? chooseMachineType(context, plannedNodes, [...served], candidates, existing) : undefined;
}

function create({ stored, actions, settings, nowMs }: ScaleUpContext, { machineType, demand }: Choice): void {
  const failures = [...stored.creations.values()].map(({ earlierFailures }) => earlierFailures + 1);
  stored.creations.set(machineType, {
    shapes: demand.map(({ sample }) => sample.shape.id),
    deadlineMs: nowMs + CREATION_MS,
    earlierFailures: Math.max(0, ...failures),
  });
  actions.push({ kind: "create-group", model: settings.batch.autoprovisioning.modelGroup, machineType });
}

export class NodeGroupProvisioner {
  readonly #context: ScaleUpContext;
  readonly #unmet: Pod[] = [];
  /** Undefined when no group may be created now. */
  readonly #model: NodeGroupState | undefined;
  #candidateGroups: NodeGroupState[] | undefined;

  constructor(context: ScaleUpContext) {
    this.#context = context;
    const { enabled, modelGroup, maxGroups } = context.settings.batch.autoprovisioning;
    if (!enabled) return;
    reviewCreations(context);
    const model = context.groups.find(({ id }) => id === modelGroup);
    if (!model) context.warn("ModelGroupMissing", `--autoprovisioning-model-group: there is no group ${modelGroup}`);
    // A group that cannot be read may be one of Bellows's own.
    const created = context.groups.filter(({ reading }) => reading.autoprovisioned ?? reading.error !== undefined);
    if (context.mayGrow && created.length < maxGroups && model?.reading.error === undefined) this.#model = model;
  }

  /** Creates a group for these pods if they need one, and tells which of them should wait for a new group. */
  createGroupIfNeeded(demand: Demand, plannedNodes: PlannedNodes): Choice | undefined {
    const context = this.#context;
    if (!context.settings.batch.autoprovisioning.enabled) return undefined;
    const waiting = demand.filter(isWaiting);
    for (const [machineType, { deadlineMs, shapes }] of context.stored.creations) {
      if (context.nowMs >= deadlineMs) continue;
      const held = waiting.filter(({ sample }) => shapes.includes(sample.shape.id));
      return held.length > 0 ? { machineType, demand: held } : undefined;
    }
    if (!this.#model || waiting.length === 0) return undefined;
    this.#candidateGroups ??= candidateGroupsOf(context, this.#model);
    const choice = choose(context, plannedNodes, waiting, this.#candidateGroups);
    if (choice) create(context, choice);
    return choice;
  }

  /** Notes pods that got no node. A group that they would have created again is not deleted. */
  noteUnmet(demand: Demand): void {
    for (const { sample } of demand) this.#unmet.push(sample);
  }

  /** Deletes the groups that Bellows created and that have stayed empty. Call it once growth is written. */
  deleteIdleGroups(): void {
    const context = this.#context;
    const { batch, scaleDown, policy } = context.settings;
    if (!batch.autoprovisioning.enabled) return;
    for (const group of context.groups) {
      const { id, reading, stored, options } = group;
      if (!reading.autoprovisioned || id === batch.autoprovisioning.modelGroup || reading.error !== undefined) continue;
      const empty = group.target + reading.target + reading.min + reading.instances.length + group.members.length === 0;
      stored.idleSinceMs = empty && !this.#isWanted(group) ? (stored.idleSinceMs ?? context.nowMs) : undefined;
      if (stored.idleSinceMs === undefined || !scaleDown.enabled || policy.disruption.paused || !canWrite(group))
        continue;
      const dueMs = Math.max(stored.idleSinceMs + options.unneededMs, stored.closedUntilMs ?? 0);
      context.requeueAt(dueMs);
      if (context.nowMs < dueMs) continue;
      stored.closedUntilMs = context.nowMs + DELETION_MS;
      context.actions.push({ kind: "delete-group", group: id });
    }
  }

  /** Deleting the group would forget what its nodes taught, and its definition would look right for the pod again. */
  #isWanted(group: NodeGroupState): boolean {
    const { projected } = this.#context;
    const fitsSome = (host: NodeInfo): boolean =>
      this.#unmet.some((pod) => !projected.simulation.checkNodeLocal(pod, host));
    return group.declared !== undefined && projected.probe(group, fitsSome, group.declared) === true;
  }
}
