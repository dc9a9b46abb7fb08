import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Group, LaunchFailure, NodeTemplate } from "../model/group.ts";
import { labelOf, ZONE_LABEL } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Random } from "../model/random.ts";
import { node as buildNode } from "./builders.ts";
import { declaredTemplate, type GroupSpec, realTemplate, variantOf } from "./group-spec.ts";
import type { MachineEnd } from "./journal.ts";
import type { Kubelets } from "./kubelets.ts";
import { Machine } from "./machine.ts";
import type { World } from "./world.ts";

const LAUNCH_MS = 2 * SECOND_MS;
const RELAUNCH_MS = MINUTE_MS;
const SECOND_WRITER_MS = 20 * SECOND_MS;

/** The ways in which clouds tell of a stock-out. With `shortfall` and `silent` the cloud keeps trying. */
export const STOCK_OUTS = ["failed-instance", "failed-without-id", "shortfall", "refused", "silent"] as const;
export type StockOut = (typeof STOCK_OUTS)[number];

const OUT_OF_STOCK: LaunchFailure = {
  kind: "capacity",
  code: "OutOfStock",
  message: "the zone has no machines of this type left",
};

/** A node group as the cloud knows it. Its public fields are levers: set them at any time. */
export class CloudGroup {
  stockOut: StockOut | undefined;
  /** What a stock-out reports. */
  failure = OUT_OF_STOCK;
  /** Machines launched while this is set run, and never become nodes. */
  neverJoins = false;
  /** The group can be neither read nor written. */
  error: string | undefined;
  removalHold: string | undefined;
  rollingItself: string | undefined;
  /** A second writer puts the target back to this soon after each change. */
  heldAt: number | undefined;

  readonly #world: World;
  readonly #kubelets: Kubelets;
  readonly #random: Random;
  readonly #machines = new Set<Machine>();
  readonly #relaunchSoon: () => void;
  #spec: GroupSpec;
  #template: NodeTemplate;
  #target: number;
  #peak: number;
  #made = 0;
  #revision = 0;
  #pastCost = 0;
  #launching = false;
  #shortfallFailure: LaunchFailure | undefined;

  constructor(world: World, kubelets: Kubelets, spec: GroupSpec) {
    this.#world = world;
    this.#kubelets = kubelets;
    this.#random = world.random(`group ${spec.name}`);
    this.#relaunchSoon = world.clock.gathered(RELAUNCH_MS, () => this.#launch());
    this.#spec = spec;
    this.#template = declaredTemplate(variantOf(spec));
    const { nodes = [], size = this.min } = spec;
    this.#target = size + nodes.length;
    this.#peak = this.#target;
    for (const { key, labels } of nodes) this.#add(variantOf(spec, labelOf(labels, ZONE_LABEL)), key).adoptNode();
    for (let i = 0; i < size; i++) this.#newMachine().preexist();
  }

  get spec(): GroupSpec {
    return this.#spec;
  }

  get min(): number {
    return this.#spec.min ?? 0;
  }

  get max(): number {
    return this.#spec.max ?? 100;
  }

  get target(): number {
    return this.#target;
  }

  /** The highest target so far. */
  get peak(): number {
    return this.#peak;
  }

  /** Whether the cloud is working on machines that it does not list yet. */
  get launching(): boolean {
    return this.#launching;
  }

  /** The ids of the machines that are part of the target, failed ones too. */
  get machines(): string[] {
    return this.#live().map(({ id }) => id);
  }

  /** Dollars so far. */
  get cost(): number {
    return [...this.#machines].reduce((total, machine) => total + machine.cost, this.#pastCost);
  }

  /** Each node that the next launch may give, as it will be once it has settled. */
  get nextNodes(): Node[] {
    const { instanceTypes = [undefined] } = this.#spec;
    const id = this.#idOf(this.#made);
    return instanceTypes.map((type) => buildNode(id, realTemplate(variantOf(this.#spec, this.#nextZone(), type), id)));
  }

  /** Changes the definition. Machines that exist stay as they are. */
  redefine(changes: Partial<Omit<GroupSpec, "name" | "size">>): void {
    this.#spec = { ...this.#spec, ...changes };
    this.#template = declaredTemplate(variantOf(this.#spec));
  }

  /** As `redefine`, and the provider reports the machines that exist as outdated. */
  publishRevision(changes: Parameters<CloudGroup["redefine"]>[0] = {}): void {
    this.redefine(changes);
    this.#revision++;
    for (const machine of this.#machines) machine.report({ outdated: true });
  }

  /** The provider tells of a spot interruption, and after `noticeMs` it happens. */
  announceInterruption(id: string, noticeMs = 2 * MINUTE_MS): void {
    const interruption = { cause: "a spot interruption", reclaimed: true };
    this.#live()
      .find((machine) => machine.id === id)
      ?.report({ interruption });
    this.#world.clock.after(noticeMs, () => this.interrupt(id));
  }

  /** Sets the target with no check. Below the number of machines, the cloud picks victims, busy or not. */
  resize(target: number): void {
    this.#target = target;
    this.#peak = Math.max(this.#peak, target);
    this.#shortfallFailure = undefined;
    for (let live = this.#live(); live.length > target; live = this.#live()) {
      this.#end(live.find(({ instance }) => instance.failure) ?? this.#random.pick(live), "victim");
    }
    this.#launchSoon();
    if (this.heldAt === undefined || this.heldAt === target) return;
    this.#world.clock.after(SECOND_WRITER_MS, () => {
      if (this.heldAt !== undefined) this.resize(this.heldAt);
    });
  }

  /** Ends machines by id, and lowers the target by as many. */
  remove(ids: readonly string[]): void {
    const victims = this.#live().filter(({ id }) => ids.includes(id));
    if (victims.length === 0) return;
    for (const machine of victims) this.#end(machine, "removed");
    const failure = this.#shortfallFailure;
    this.resize(this.#target - victims.length);
    this.#shortfallFailure = failure;
  }

  /** The cloud takes a machine back, as it does with spot capacity, and tries to replace it. */
  interrupt(id: string): void {
    this.#end(
      this.#live().find((machine) => machine.id === id),
      "interrupted",
    );
    this.#launchSoon();
  }

  read(): Group {
    const { name: id, options = {}, pricePerHour, spot, undeclared, autoprovisioned } = this.#spec;
    const { zones, instanceTypes } = this.#spec.hidesChoices ? {} : this.#spec;
    const { error, min, max, target, removalHold } = this;
    if (error !== undefined) return { id, min: 0, max: 0, target: 0, instances: [], options: {}, warnings: [], error };
    return {
      id,
      min,
      max,
      target,
      instances: [...this.#machines].map(({ instance }) => instance),
      shortfallFailure: this.#shortfallFailure,
      template: undeclared ? undefined : this.#template,
      zones,
      instanceTypes: instanceTypes?.map(({ name }) => name),
      pricePerHour,
      spot,
      options,
      removalHold,
      ...(this.#revision > 0 && { revision: String(this.#revision), rollingItself: this.rollingItself }),
      warnings: [],
      autoprovisioned,
    };
  }

  #live(): Machine[] {
    return [...this.#machines].filter(({ instance }) => instance.state !== "deleting");
  }

  #launchSoon(): void {
    if (this.#launching || this.#live().length >= this.#target) return;
    this.#launching = true;
    this.#world.clock.after(this.#spec.launchMs ?? LAUNCH_MS, () => {
      this.#launching = false;
      this.#launch();
    });
  }

  #launch(): void {
    const { stockOut } = this;
    this.#shortfallFailure = undefined;
    for (let missing = this.#target - this.#live().length; missing > 0; missing--) {
      if (!stockOut) {
        this.#newMachine().boot(!this.neverJoins);
      } else if (stockOut === "failed-instance" || stockOut === "failed-without-id") {
        this.#newMachine().failToLaunch(this.failure, stockOut === "failed-instance");
      } else {
        if (stockOut !== "silent") this.#shortfallFailure = this.failure;
        this.#relaunchSoon();
      }
    }
  }

  #nextZone(): string | undefined {
    const countIn = (zone: string): number => this.#live().filter((machine) => machine.zone === zone).length;
    return this.#spec.zones?.toSorted((a, b) => countIn(a) - countIn(b))[0];
  }

  #newMachine(): Machine {
    const { instanceTypes, each } = this.#spec;
    const variant = variantOf(this.#spec, this.#nextZone(), instanceTypes && this.#random.pick(instanceTypes));
    return this.#add({ ...variant, ...each?.(variant.zone) }, this.#idOf(this.#made++));
  }

  #idOf(serial: number): string {
    const { name, prefix = `${name}-` } = this.#spec;
    return `${prefix}${serial}`;
  }

  #add(variant: GroupSpec, id: string): Machine {
    const machine = new Machine(this.#world, this.#kubelets, variant, id);
    this.#machines.add(machine);
    return machine;
  }

  #end(machine: Machine | undefined, why: MachineEnd): void {
    machine?.end(why, () => {
      this.#machines.delete(machine);
      this.#pastCost += machine.cost;
    });
  }
}
