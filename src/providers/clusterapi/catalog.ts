import { isDeepStrictEqual } from "node:util";
import type { Group } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { parseGroupOptions } from "../shared/declared.ts";
import { unreadGroup } from "../shared/guards.ts";
import type { ManagementApi } from "./api.ts";
import type { Config } from "./config.ts";
import { InfrastructureTemplates } from "./infrastructure.ts";
import { Inventory, type Served } from "./inventory.ts";
import { membersOf } from "./members.ts";
import { isNodeGroup, type NodeGroup, zonesOf } from "./scalables.ts";
import { CAPACITY_PREFIX, templateOf } from "./template.ts";

const keepEqual = <Value>(former: Value | undefined, value: Value): Value =>
  former !== undefined && isDeepStrictEqual(former, value) ? former : value;

/** The node groups of an inventory. Only those that an event touched are built again, and equal ones are kept. */
export class Catalog {
  readonly inventory: Inventory;
  /** Resolves when there is a first answer. */
  readonly started: Promise<void>;

  readonly #config: Config;
  readonly #templates: InfrastructureTemplates;
  readonly #listener: () => void;
  readonly #entries = new Map<string, { readonly source: NodeGroup; readonly group: Group }>();
  readonly #touched = new Set<string>();
  readonly #stopping = new AbortController();
  #groups: readonly Group[] = [];
  #problem: string | undefined;
  #scheduled: NodeJS.Immediate | undefined;

  constructor(api: ManagementApi, config: Config, served: Served, context: ProviderContext, listener: () => void) {
    this.#config = config;
    this.#listener = listener;
    this.#templates = new InfrastructureTemplates(api, context.clock, () => this.#touch());
    this.inventory = new Inventory(api, config, served, context, (id) => this.#touch(id));
    this.started = this.inventory.started.then(() => this.#update());
  }

  groups(): readonly Group[] {
    void this.#update();
    if (this.#problem) throw new Error(this.#problem);
    return this.#groups;
  }

  close(): void {
    this.inventory.close();
    this.#stopping.abort();
    clearImmediate(this.#scheduled);
  }

  #touch(id?: string): void {
    if (this.#stopping.signal.aborted) return;
    for (const each of id === undefined ? this.#entries.keys() : [id]) this.#touched.add(each);
    this.#scheduled ??= setImmediate(() => {
      this.#scheduled = undefined;
      void this.#update();
    });
  }

  /** The groups are current at once; the promise is for the infrastructure templates. */
  #update(): Promise<void> {
    const problem = this.inventory.problem();
    let changed = problem !== this.#problem;
    this.#problem = problem;
    for (const id of this.#touched) changed = this.#rebuild(id) || changed;
    this.#touched.clear();
    const entries = [...this.#entries.values()];
    if (changed) {
      this.#groups = entries.map(({ group }) => group).sort((a, b) => (a.id < b.id ? -1 : 1));
      this.#listener();
    }
    return this.#templates.refresh(
      entries.map(({ source }) => source),
      this.#stopping.signal,
    );
  }

  /** Whether the group reads differently now. */
  #rebuild(id: string): boolean {
    const source = this.inventory.scalables.get(id);
    if (!isNodeGroup(source)) return this.#entries.delete(id);
    const before = this.#entries.get(id)?.group;
    const built = this.#build(source);
    const group = keepEqual(before, { ...built, template: keepEqual(before?.template, built.template) });
    this.#entries.set(id, { source, group });
    return group !== before;
  }

  #build(source: NodeGroup): Group {
    const { id, replicas: target } = source;
    const { min, max, object, error = this.inventory.problemOf(source) } = source.managed;
    if (error) return unreadGroup(id, error);

    const sets = this.inventory.scalables.ownedBy(id);
    const machines = [source, ...sets].flatMap((owner) => this.inventory.machines.ownedBy(owner.id));
    const { instances, leaving, hold, revision, rollingItself } = membersOf(source, sets, machines);

    const warnings: string[] = [];
    const prefix = `${this.#config.apiGroup}/autoscaling-options-`;
    const options = parseGroupOptions(object.metadata?.annotations ?? {}, prefix, "annotation", warnings);
    const infrastructure = this.#templates.of(source);
    const template = infrastructure && templateOf(object, infrastructure, this.#config.defaultArch, warnings);
    if (infrastructure && !template && (min === 0 || target === 0)) {
      const cause = infrastructure.problem ?? "no infrastructure template states them";
      warnings.push(`to scale from zero, set the annotations ${CAPACITY_PREFIX}cpu and memory (${cause})`);
    }
    return {
      id,
      min,
      max,
      target,
      instances,
      template,
      zones: zonesOf(object),
      options,
      revision,
      rollingItself,
      removalHold: hold,
      ...(leaving.length > 0 && { removalPending: true }),
      warnings,
    };
  }
}
