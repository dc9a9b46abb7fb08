/** Node auto-provisioning: when a group is created, one at a time, and when it is deleted. */

import type { Creation } from "../../../model/batch.ts";
import { MINUTE_MS, SECOND_MS } from "../../../model/duration.ts";
import type { Outcome } from "../../../model/group.ts";
import type { Pod } from "../../../model/pod.ts";
import type { StoredState } from "../../../model/stored-state.ts";
import { retain } from "../../context.ts";
import { activeBackoff } from "../../state/backoff.ts";
import type { NodeGroupState } from "../../state/cluster-state.ts";
import { withUsualLabels } from "../../state/prediction/usual-labels.ts";
import { canWrite } from "../../state/writes.ts";
import type { ScaleUpContext } from "../context.ts";
import { type Demand, isWaiting, type PodEquivalenceGroup } from "../equivalence-groups.ts";
import { mispredictionOf } from "../mispredictions.ts";
import { type PlannedNodes, scaleUpBlockerOf } from "../planned-nodes.ts";
import { type Choice, candidateGroupOf, chooseMachineType, machineTypeOf } from "./machine-types.ts";

const CREATION_MS = 3 * MINUTE_MS;
/** How long a creation whose call got no answer may still show. */
const DOUBT_MS = 30 * SECOND_MS;
/** A type that failed rests this many times as long as creation as a whole, so that the next best gets its turn. */
const TYPE_REST = 3;
/** A group is closed to growth for this long after its deletion was asked for, and only then asked for again. */
const DELETION_MS = 2 * MINUTE_MS;

/** Folds the cloud's answer to a creation into the stored state. */
export function afterCreation(before: StoredState, machineType: string, outcome: Outcome, nowMs: number): StoredState {
  const creation = before.creations.get(machineType);
  if (!creation || outcome.kind === "accepted") return before;
  const deadlineMs = outcome.kind === "unknown" ? nowMs + DOUBT_MS : nowMs;
  const message = outcome.kind === "throttled" ? "the cloud is throttling calls" : outcome.message;
  return { ...before, creations: new Map(before.creations).set(machineType, { ...creation, deadlineMs, message }) };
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
    this.#reviewCreations();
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
      context.requeueAt(deadlineMs);
      if (context.nowMs >= deadlineMs) continue;
      const held = waiting.filter(({ sample }) => shapes.includes(sample.shape.id));
      return held.length > 0 ? { machineType, demand: held } : undefined;
    }
    const choice = this.#model && waiting.length > 0 ? this.#choose(this.#model, waiting, plannedNodes) : undefined;
    if (choice) this.#create(choice);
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
    for (const group of this.#context.groups) {
      const { id, reading, stored, options } = group;
      if (!reading.autoprovisioned || id === batch.autoprovisioning.modelGroup || reading.error !== undefined) continue;
      const empty = group.target + reading.target + reading.min + reading.instances.length + group.members.length === 0;
      stored.idleSinceMs = empty && !this.#isWanted(group) ? (stored.idleSinceMs ?? context.nowMs) : undefined;
      if (stored.idleSinceMs === undefined || !scaleDown.enabled || policy.disruption.paused || !canWrite(group))
        continue;
      context.requeueAt(Math.max(stored.idleSinceMs + options.unneededMs, stored.closedUntilMs ?? 0));
      if (context.nowMs < Math.max(stored.idleSinceMs + options.unneededMs, stored.closedUntilMs ?? 0)) continue;
      stored.closedUntilMs = context.nowMs + DELETION_MS;
      context.actions.push({ kind: "delete-group", group: id });
    }
  }

  #reviewCreations(): void {
    const context = this.#context;
    const { creations } = context.stored;
    const existing = this.#typesInUse();
    retain(
      creations,
      (type, { deadlineMs }) =>
        !existing.has(type) && context.nowMs < deadlineMs + context.settings.scaleUp.backoff.resetMs,
    );
    for (const [type, creation] of creations) {
      for (const times of [0, 1, TYPE_REST]) context.requeueAt(this.#restEndsMs(creation, times));
      if (context.nowMs < creation.deadlineMs || context.nowMs >= this.#restEndsMs(creation, TYPE_REST)) continue;
      const cause = creation.message ?? "it never appeared among the groups";
      context.warn("FailedToCreateGroup", `A group of machine type ${type} could not be created: ${cause}`);
    }
  }

  #typesInUse(): Set<string | undefined> {
    const { modelGroup } = this.#context.settings.batch.autoprovisioning;
    const own = this.#context.groups.filter(({ id, reading }) => reading.autoprovisioned || id === modelGroup);
    return new Set(own.map(machineTypeOf));
  }

  #restEndsMs({ deadlineMs, earlierFailures }: Creation, times: number): number {
    return (
      deadlineMs + times * Math.min(MINUTE_MS * 2 ** earlierFailures, this.#context.settings.scaleUp.backoff.maxMs)
    );
  }

  #choose(model: NodeGroupState, demand: Demand, plannedNodes: PlannedNodes): Choice | undefined {
    const context = this.#context;
    const { creations } = context.stored;
    if ([...creations.values()].some((creation) => context.nowMs < this.#restEndsMs(creation, 1))) return undefined;
    const candidateGroups = (this.#candidateGroups ??= this.#candidateGroupsOf(model)).filter(
      (group) => plannedNodes.roomIn(group) > 0,
    );
    if (candidateGroups.length === 0) return undefined;

    const served = this.#served(demand);
    const unserved = demand.filter((alike) => !served.has(alike));
    const needed =
      unserved.length > 0
        ? chooseMachineType(this.#context.projected, plannedNodes, unserved, candidateGroups)
        : undefined;
    // A named expander would not choose by cost, and so might never use the cheaper group.
    if (needed || served.size === 0 || context.settings.scaleUp.expanders.length > 0) return needed;
    const existingGroups = this.#context.groups.filter(
      (group) => !scaleUpBlockerOf(context, group) && plannedNodes.roomIn(group) > 0,
    );
    return existingGroups.length > 0
      ? chooseMachineType(this.#context.projected, plannedNodes, [...served], candidateGroups, existingGroups)
      : undefined;
  }

  #candidateGroupsOf(model: NodeGroupState): NodeGroupState[] {
    const context = this.#context;
    const taken = this.#typesInUse();
    for (const [type, creation] of context.stored.creations)
      if (context.nowMs < this.#restEndsMs(creation, TYPE_REST)) taken.add(type);
    const types = context.snapshot.machineTypes?.filter(({ name }) => !taken.has(name)) ?? [];
    return types.map((type) => candidateGroupOf(context, model, type));
  }

  /**
   * The pods that some group fits. One at its maximum counts, since that is its owner's decision, and so does one
   * whose nodes failed them for a reason that its copies would share. One that is out of stock does not.
   */
  #served(demand: Demand): Set<PodEquivalenceGroup> {
    const projected = this.#context.projected;
    const served = new Set<PodEquivalenceGroup>();
    for (const group of this.#context.groups) {
      if (activeBackoff(this.#context, group)?.failure.kind === "capacity") continue;
      projected.probe(group, (host) => {
        for (const alike of demand) {
          const mistake = mispredictionOf(group, alike.sample);
          if (mistake ? mistake.rule !== "resource" : projected.simulation.fits(alike.sample, host)) served.add(alike);
        }
      });
    }
    return served;
  }

  #create({ machineType, demand }: Choice): void {
    const { stored, actions, settings, nowMs } = this.#context;
    const failures = [...stored.creations.values()].map(({ earlierFailures }) => earlierFailures + 1);
    stored.creations.set(machineType, {
      shapes: demand.map(({ sample }) => sample.shape.id),
      deadlineMs: nowMs + CREATION_MS,
      earlierFailures: Math.max(0, ...failures),
    });
    actions.push({ kind: "create-group", model: settings.batch.autoprovisioning.modelGroup, machineType });
  }

  /** Deleting the group would forget what its nodes taught, and its definition would look right for the pod again. */
  #isWanted(group: NodeGroupState): boolean {
    const [projected, declared] = [this.#context.projected, group.reading.template];
    if (!declared || this.#unmet.length === 0) return false;
    const template = { ...declared, labels: withUsualLabels(this.#context.cluster, declared.labels) };
    const fitsSome = projected.probe({ ...group, template }, (host) =>
      this.#unmet.some((pod) => !projected.simulation.checkNodeLocal(pod, host)),
    );
    return fitsSome === true;
  }
}
