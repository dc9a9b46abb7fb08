import type { VirtualMachine } from "@azure/arm-compute";
import type { Group, Instance, Outcome } from "../../../model/group.ts";
import type { ProviderContext } from "../../context.ts";
import type { NamedGroup } from "../../shared/flags.ts";
import { liveInstances } from "../../shared/guards.ts";
import { ACCEPTED, attemptEach } from "../../shared/outcome.ts";
import type { FreshReading } from "../../shared/writes.ts";
import type { AzureConfig } from "../config.ts";
import { outcomeOf } from "../errors.ts";
import { instancesOf, memberIdOf, sparingNodes } from "../instances.ts";
import type { Deployment, PoolApi } from "./api.ts";
import { deploymentOf, nameSuffixOf, type Source } from "./arm-template.ts";
import { Deletions } from "./deletions.ts";
import { Increases } from "./increases.ts";
import { isMember, numbersInUse } from "./machines.ts";

/** The resource group, with its deployments listed before its machines. */
export interface Listing {
  readonly deployments: readonly Deployment[];
  readonly machines: readonly VirtualMachine[];
}

export interface PoolReading extends FreshReading, Pick<Group, "shortfallFailure"> {
  readonly members: readonly VirtualMachine[];
  /** Above every number that is in use. */
  readonly nextNumber: number;
}

/** The machines of one availability set, read in the light of Bellows's own writes. */
export class AgentPool {
  readonly name: string;
  readonly #bounds: NamedGroup;
  readonly #context: ProviderContext;
  readonly #config: AzureConfig;
  readonly #api: PoolApi;
  readonly #increases: Increases;
  readonly #deletions: Deletions;

  constructor(bounds: NamedGroup, context: ProviderContext, config: AzureConfig, api: PoolApi) {
    this.name = bounds.name;
    this.#bounds = bounds;
    this.#context = context;
    this.#config = config;
    this.#api = api;
    this.#increases = new Increases(bounds.name, context.clock);
    this.#deletions = new Deletions(context, api);
  }

  get changing(): boolean {
    return this.#increases.any || this.#deletions.any;
  }

  read({ deployments, machines }: Listing, source: Source): PoolReading {
    const { name: id, min, max } = this.#bounds;
    const nameSuffix = nameSuffixOf(source);
    const members = machines.filter((machine) => isMember(machine, id, nameSuffix));
    const numbers = numbersInUse(members, machines);
    this.#increases.update(deployments, numbers);
    this.#deletions.update(machines);

    const listed = members.flatMap((machine) => {
      const provisioningState = this.#deletions.isGoing(machine.name ?? "") ? "Deleting" : machine.provisioningState;
      return instancesOf(id, { ...machine, provisioningState: provisioningState ?? "" }, this.#config);
    });
    const instances = sparingNodes(listed, this.#context.nodes());
    const { awaited, inDoubt, failure } = this.#increases;
    return {
      id,
      min,
      max,
      target: liveInstances(instances).length + awaited.length,
      instances,
      shortfallFailure: failure,
      lagging: inDoubt,
      members,
      nextNumber: Math.max(-1, ...numbers, ...awaited, ...this.#deletions.numbers) + 1,
    };
  }

  async add(count: number, { nextNumber }: PoolReading, source: Source, signal: AbortSignal): Promise<Outcome> {
    const range = { first: nextNumber, end: nextNumber + count };
    const name = this.#increases.nameFor(range);
    const deployment = deploymentOf(source, this.name, range);
    const outcome = await this.#api.deploy(name, deployment, signal).then(() => ACCEPTED, outcomeOf);
    if (outcome.kind === "accepted") this.#increases.record(name, range, "sent");
    if (outcome.kind === "unknown") this.#increases.record(name, range, "unknown");
    return outcome;
  }

  remove(victims: readonly Instance[], { members }: PoolReading, signal: AbortSignal): Promise<Outcome> {
    const names = new Set(victims.map(memberIdOf));
    const machines = members.filter(({ name = "" }) => names.has(name.toLowerCase()));
    return attemptEach(machines, (machine) => this.#deletions.start(machine, signal));
  }

  deleteParts(signal: AbortSignal): Promise<void> {
    return this.#deletions.deleteParts(signal);
  }
}
