import type { CloudTraits, Group, Outcome } from "../model/group.ts";
import { INSTANCE_TYPE_LABEL } from "../model/labels.ts";
import type { Resize } from "../ports/provider.ts";
import { CloudGroup } from "./group.ts";
import { GPU_LABEL, type GroupSpec, type MachineTypeSpec } from "./group-spec.ts";
import type { Kubelets } from "./kubelets.ts";
import type { World } from "./world.ts";

const ACCEPTED: Outcome = { kind: "accepted" };

const refusal = (why: "capacity" | "quota" | "stale" | "invalid", message: string): Outcome => ({
  kind: "refused",
  why,
  message,
});

/** The cloud's side of each call. A write is checked against the truth at the moment it lands, and journalled. */
export class Cloud {
  readonly groups = new Map<string, CloudGroup>();
  /** With any, the provider of the next process can create groups. */
  machineTypes: readonly MachineTypeSpec[];
  /** What the provider of the next process says of itself. */
  traits: CloudTraits = {
    name: "simulator",
    gpuLabel: GPU_LABEL,
    balancingIgnoredLabels: [],
    resourceHint: "`resources` in the group's spec",
  };
  readonly #world: World;
  readonly #kubelets: Kubelets;
  #lastReading: readonly Group[] | undefined;
  #deletedGroupsCost = 0;

  constructor(world: World, kubelets: Kubelets, machineTypes: readonly MachineTypeSpec[]) {
    this.#world = world;
    this.#kubelets = kubelets;
    this.machineTypes = machineTypes;
  }

  /** Dollars so far, at the groups' stated prices. */
  get cost(): number {
    return [...this.groups.values()].reduce((total, group) => total + group.cost, this.#deletedGroupsCost);
  }

  add(spec: GroupSpec): CloudGroup {
    const group = new CloudGroup(this.#world, this.#kubelets, spec);
    this.groups.set(spec.name, group);
    return group;
  }

  /** A stale reading repeats the one before it. */
  read(stale: boolean): readonly Group[] {
    if (!stale || !this.#lastReading) this.#lastReading = [...this.groups.values()].map((group) => group.read());
    return this.#lastReading;
  }

  resize(kind: "grow" | "trim", id: string, size: Resize): Outcome {
    const outcome = this.#write(id, (group) => {
      if (group.target !== size.from) return refusal("stale", `the size of ${id} is ${group.target} by now`);
      const objection = kind === "grow" ? objectToGrowth(group, size) : objectToTrim(group, size);
      if (!objection) group.resize(size.to);
      return objection ?? ACCEPTED;
    });
    this.#world.journal.record({ kind, group: id, from: size.from, to: size.to, outcome });
    return outcome;
  }

  remove(id: string, instances: readonly string[]): Outcome {
    const outcome = this.#write(id, (group) => {
      const count = group.machines.filter((machine) => instances.includes(machine)).length;
      if (count > 0 && group.target - count < group.min) return refusal("invalid", `${id} would be under its minimum`);
      group.remove(instances);
      return ACCEPTED;
    });
    this.#world.journal.record({ kind: "remove", group: id, instances, outcome });
    return outcome;
  }

  createGroup(model: string, typeName: string): Outcome {
    const name = `${model}-auto-${typeName}`;
    const outcome = this.#write(model, ({ spec }) => {
      const type = this.machineTypes.find((each) => each.name === typeName);
      if (!type) return refusal("invalid", `there is no machine type ${typeName}`);
      if (!this.groups.has(name)) this.add({ ...withMachineType(spec, type), name });
      return ACCEPTED;
    });
    this.#world.journal.record({ kind: "create-group", group: name, outcome });
    return outcome;
  }

  deleteGroup(id: string): Outcome {
    const outcome = this.#write(id, (group) => {
      if (!group.spec.autoprovisioned) return refusal("invalid", `${id} is not marked as created by Bellows`);
      if (group.target > 0 || group.read().instances.length > 0) return refusal("stale", `${id} is not empty`);
      this.groups.delete(id);
      this.#deletedGroupsCost += group.cost;
      return ACCEPTED;
    });
    this.#world.journal.record({ kind: "delete-group", group: id, outcome });
    return outcome;
  }

  #write(id: string, write: (group: CloudGroup) => Outcome): Outcome {
    const group = this.groups.get(id);
    if (!group) return refusal("invalid", `there is no group ${id}`);
    return group.error === undefined ? write(group) : refusal("stale", group.error);
  }
}

/** An empty, marked copy of a group: the same place, labels and taints on another kind of machine. */
export function withMachineType(model: GroupSpec, type: MachineTypeSpec): GroupSpec {
  const { cpu: _cpu, memory: _memory, gpu: _gpu, pricePerHour: _price, real: _real, ...rest } = model;
  const { nodes: _nodes, prefix: _prefix, each: _each, ...kept } = rest;
  const labels = { ...model.labels, ...type.labels, [INSTANCE_TYPE_LABEL]: type.name };
  return { ...kept, ...type, labels, min: 0, size: 0, autoprovisioned: true };
}

function objectToGrowth({ max, stockOut, failure }: CloudGroup, { from, to }: Resize): Outcome | undefined {
  if (to <= from || to > max) return refusal("invalid", `${to} is not between ${from + 1} and the maximum of ${max}`);
  if (stockOut === "refused") return refusal(failure.kind === "quota" ? "quota" : "capacity", failure.message);
  return undefined;
}

function objectToTrim({ min, machines, launching }: CloudGroup, { from, to }: Resize): Outcome | undefined {
  if (launching || machines.length > to) return refusal("stale", `more than ${to} machines are there or on their way`);
  if (to >= from || to < min) return refusal("invalid", `${to} is not between the minimum of ${min} and ${from - 1}`);
  return undefined;
}
