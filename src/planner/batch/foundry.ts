/** Node auto-provisioning: when a group is created, one at a time, and when it is deleted. */
import type { Creation } from "../../model/batch.ts";
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { Outcome } from "../../model/group.ts";
import type { Memory } from "../../model/memory.ts";
import type { Pod } from "../../model/pod.ts";
import { activeBackoff } from "../backoff.ts";
import { type Draft, retain } from "../draft.ts";
import { type Cart, closureOf } from "../grow/cart.ts";
import { type Demand, isWaiting } from "../grow/demand.ts";
import { mispredictionOf } from "../grow/mispredictions.ts";
import type { Stage } from "../stage.ts";
import type { Fleet, Pool } from "../survey/fleet.ts";
import { withUsualLabels } from "../survey/prediction/usual-labels.ts";
import { canWrite } from "../writes.ts";
import { type Choice, chooseMachineType, imaginedPool, machineTypeOf } from "./machine-types.ts";

const CREATION_MS = 3 * MINUTE_MS;
/** How long a creation whose call got no answer may still show. */
const DOUBT_MS = 30 * SECOND_MS;
/** A type that failed rests this many times as long as creation as a whole, so that the next best gets its turn. */
const TYPE_REST = 3;
/** A group is closed to growth for this long after its deletion was asked for, and only then asked for again. */
const DELETION_MS = 2 * MINUTE_MS;

/** Folds the cloud's answer to a creation into the memory. */
export function afterCreation(before: Memory, machineType: string, outcome: Outcome, nowMs: number): Memory {
  const creation = before.creations.get(machineType);
  if (!creation || outcome.kind === "accepted") return before;
  const deadlineMs = outcome.kind === "unknown" ? nowMs + DOUBT_MS : nowMs;
  const message = outcome.kind === "throttled" ? "the cloud is throttling calls" : outcome.message;
  return { ...before, creations: new Map(before.creations).set(machineType, { ...creation, deadlineMs, message }) };
}

export class Foundry {
  readonly #draft: Draft;
  readonly #fleet: Fleet;
  readonly #stage: Stage;
  readonly #unmet: Pod[] = [];
  /** Undefined when no group may be created now. */
  readonly #model: Pool | undefined;
  #imagined: Pool[] | undefined;

  constructor(draft: Draft, fleet: Fleet, stage: Stage, mayGrow: boolean) {
    this.#draft = draft;
    this.#fleet = fleet;
    this.#stage = stage;
    const { enabled, modelGroup, maxGroups } = draft.settings.batch.autoprovisioning;
    if (!enabled) return;
    this.#reviewCreations();
    const model = fleet.pools.find(({ id }) => id === modelGroup);
    if (!model) draft.warn("ModelGroupMissing", `--autoprovisioning-model-group: there is no group ${modelGroup}`);
    // A group that cannot be read may be one of Bellows's own.
    const created = fleet.pools.filter(({ group }) => group.autoprovisioned ?? group.error !== undefined);
    if (mayGrow && created.length < maxGroups && model?.group.error === undefined) this.#model = model;
  }

  /** Creates a group for these pods if they need one, and tells which of them should wait for a new group. */
  withhold(demands: readonly Demand[], cart: Cart): Choice | undefined {
    const draft = this.#draft;
    if (!draft.settings.batch.autoprovisioning.enabled) return undefined;
    const waiting = demands.filter(isWaiting);
    for (const [machineType, { deadlineMs, shapes }] of draft.memory.creations) {
      if (!draft.isBefore(deadlineMs)) continue;
      const held = waiting.filter(({ sample }) => shapes.includes(sample.shape.id));
      return held.length > 0 ? { machineType, demands: held } : undefined;
    }
    const choice = this.#model && waiting.length > 0 ? this.#choose(this.#model, waiting, cart) : undefined;
    if (choice) this.#create(choice);
    return choice;
  }

  /** Notes pods that got no node. A group that they would have created again is not deleted. */
  noteUnmet(demands: readonly Demand[]): void {
    for (const { sample } of demands) this.#unmet.push(sample);
  }

  /** Deletes the groups that Bellows created and that have stayed empty. Call it once growth is written. */
  retire(): void {
    const draft = this.#draft;
    const { batch, shrink, policy } = draft.settings;
    if (!batch.autoprovisioning.enabled) return;
    for (const pool of this.#fleet.pools) {
      const { id, group, memory, options } = pool;
      if (!group.autoprovisioned || id === batch.autoprovisioning.modelGroup || group.error !== undefined) continue;
      const empty = pool.target + group.target + group.min + group.instances.length + pool.members.length === 0;
      memory.idleSinceMs = empty && !this.#isWanted(pool) ? (memory.idleSinceMs ?? draft.nowMs) : undefined;
      if (memory.idleSinceMs === undefined || !shrink.enabled || policy.disruption.paused || !canWrite(pool)) continue;
      if (draft.isBefore(Math.max(memory.idleSinceMs + options.unneededMs, memory.closedUntilMs ?? 0))) continue;
      memory.closedUntilMs = draft.nowMs + DELETION_MS;
      draft.actions.push({ kind: "delete-group", group: id });
    }
  }

  #reviewCreations(): void {
    const draft = this.#draft;
    const { creations } = draft.memory;
    const existing = this.#typesInUse();
    retain(
      creations,
      (type, { deadlineMs }) => !existing.has(type) && draft.nowMs < deadlineMs + draft.settings.grow.backoff.resetMs,
    );
    for (const [type, creation] of creations) {
      if (draft.isBefore(creation.deadlineMs) || !draft.isBefore(this.#restEndsMs(creation, TYPE_REST))) continue;
      const cause = creation.message ?? "it never appeared among the groups";
      draft.warn("FailedToCreateGroup", `A group of machine type ${type} could not be created: ${cause}`);
    }
  }

  #typesInUse(): Set<string | undefined> {
    const { modelGroup } = this.#draft.settings.batch.autoprovisioning;
    const own = this.#fleet.pools.filter(({ id, group }) => group.autoprovisioned || id === modelGroup);
    return new Set(own.map(machineTypeOf));
  }

  #restEndsMs({ deadlineMs, earlierFailures }: Creation, times: number): number {
    return deadlineMs + times * Math.min(MINUTE_MS * 2 ** earlierFailures, this.#draft.settings.grow.backoff.maxMs);
  }

  #choose(model: Pool, demands: readonly Demand[], cart: Cart): Choice | undefined {
    const draft = this.#draft;
    const { creations } = draft.memory;
    if ([...creations.values()].some((creation) => draft.isBefore(this.#restEndsMs(creation, 1)))) return undefined;
    const imagined = (this.#imagined ??= this.#imagine(model)).filter((pool) => cart.roomIn(pool) > 0);
    if (imagined.length === 0) return undefined;

    const served = this.#served(demands);
    const orphans = demands.filter((demand) => !served.has(demand));
    const needed = orphans.length > 0 ? chooseMachineType(this.#stage, cart, orphans, imagined) : undefined;
    // A named expander would not choose by cost, and so might never use the cheaper group.
    if (needed || served.size === 0 || draft.settings.grow.expanders.length > 0) return needed;
    const rivals = this.#fleet.pools.filter((pool) => !closureOf(draft, pool) && cart.roomIn(pool) > 0);
    return rivals.length > 0 ? chooseMachineType(this.#stage, cart, [...served], imagined, rivals) : undefined;
  }

  #imagine(model: Pool): Pool[] {
    const draft = this.#draft;
    const taken = this.#typesInUse();
    for (const [type, creation] of draft.memory.creations)
      if (draft.isBefore(this.#restEndsMs(creation, TYPE_REST))) taken.add(type);
    const types = draft.snapshot.machineTypes?.filter(({ name }) => !taken.has(name)) ?? [];
    return types.map((type) => imaginedPool(draft, model, type));
  }

  /**
   * The pods that some group fits. One at its maximum counts, since that is its owner's decision, and so does one
   * whose nodes failed them for a reason that its copies would share. One that is out of stock does not.
   */
  #served(demands: readonly Demand[]): Set<Demand> {
    const stage = this.#stage;
    const served = new Set<Demand>();
    for (const pool of this.#fleet.pools) {
      if (activeBackoff(this.#draft, pool)?.failure.kind === "capacity") continue;
      stage.probe(pool, (host) => {
        for (const demand of demands) {
          const mistake = mispredictionOf(pool, demand.sample);
          if (mistake ? mistake.rule !== "resource" : stage.placement.fits(demand.sample, host)) served.add(demand);
        }
      });
    }
    return served;
  }

  #create({ machineType, demands }: Choice): void {
    const { memory, actions, settings, nowMs } = this.#draft;
    const failures = [...memory.creations.values()].map(({ earlierFailures }) => earlierFailures + 1);
    memory.creations.set(machineType, {
      shapes: demands.map(({ sample }) => sample.shape.id),
      deadlineMs: nowMs + CREATION_MS,
      earlierFailures: Math.max(0, ...failures),
    });
    actions.push({ kind: "create-group", model: settings.batch.autoprovisioning.modelGroup, machineType });
  }

  /** Deleting the group would forget what its nodes taught, and its definition would look right for the pod again. */
  #isWanted(pool: Pool): boolean {
    const [stage, declared] = [this.#stage, pool.group.template];
    if (!declared || this.#unmet.length === 0) return false;
    const template = { ...declared, labels: withUsualLabels(this.#draft.cluster, declared.labels) };
    const fitsSome = stage.probe({ ...pool, template }, (host) =>
      this.#unmet.some((pod) => !stage.placement.checkAlone(pod, host)),
    );
    return fitsSome === true;
  }
}
