import { digest } from "../../model/digest.ts";
import { MINUTE_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Group, MachineType } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { type CacheRules, TtlCache } from "../shared/cache.ts";
import type { ComputeApi, Manager } from "./api.ts";
import { type Blueprint, blueprintOf, KUBE_ENV_KEY } from "./blueprint.ts";
import { faultOf } from "./errors.ts";
import { type Machine, machineOf, parseCustomType } from "./machines.ts";
import { lastSegment, parseTemplateUrl, regionOf, type ZonalName } from "./names.ts";
import type { PriceList } from "./prices.ts";
import { nodeTemplateOf } from "./template.ts";

export type Description = Pick<Group, "template" | "instanceTypes" | "pricePerHour" | "spot" | "options" | "warnings">;

// Neither templates nor machine types can be edited, so what was read once stays true.
const IMMUTABLE: CacheRules = {
  ttlMs: Number.POSITIVE_INFINITY,
  retryMs: 30 * MINUTE_MS,
  isLasting: (error) => [403, 404].includes(faultOf(error).status ?? 0),
};

/** New machines get the version that takes all, or else the one that is no canary: a canary has a share, even of 0. */
export function templateUrlOf({ versions, instanceTemplate }: Manager): string {
  const version =
    versions?.find(({ targetSize }) => targetSize?.percent === 100) ??
    versions?.find(({ targetSize }) => typeof (targetSize?.fixed ?? targetSize?.percent) !== "number");
  return version?.instanceTemplate ?? instanceTemplate ?? "";
}

/** The machine types among which the group chooses. A lower rank is tried first. */
const selectionsOf = ({ instanceFlexibilityPolicy }: Manager): { type: string; rank: number }[] =>
  Object.values(instanceFlexibilityPolicy?.instanceSelections ?? {}).flatMap(({ machineTypes, rank }) =>
    (machineTypes ?? []).map((url) => ({ type: lastSegment(url), rank: rank ?? 0 })),
  );

export const kubeEnvOverrideOf = (manager: Manager): string | undefined =>
  manager.allInstancesConfig?.properties?.metadata?.[KUBE_ENV_KEY];

const blueprintKey = (manager: Manager): string =>
  `${templateUrlOf(manager)} ${digest(kubeEnvOverrideOf(manager) ?? "")}`;

/** Templates, machine types and prices: all that tells what a group's next node will be. */
export class Catalog {
  readonly #api: ComputeApi;
  readonly #prices: PriceList;
  readonly #blueprints: TtlCache<Blueprint>;
  readonly #machines: TtlCache<Machine>;

  constructor({ clock }: ProviderContext, api: ComputeApi, prices: PriceList) {
    this.#api = api;
    this.#prices = prices;
    this.#blueprints = new TtlCache(clock, IMMUTABLE);
    this.#machines = new TtlCache(clock, IMMUTABLE);
  }

  /** Forgets the templates that no group uses any more, since a name can be given to a new one. */
  retain(managers: readonly Manager[]): void {
    this.#blueprints.retain(managers.map(blueprintKey));
  }

  blueprint(manager: Manager, signal: AbortSignal): Promise<Blueprint> {
    return this.#blueprints.get(blueprintKey(manager), async () => {
      const template = await this.#api.getTemplate(parseTemplateUrl(templateUrlOf(manager)), signal);
      return blueprintOf(template, kubeEnvOverrideOf(manager));
    });
  }

  machine({ project, zone }: ZonalName, machineType: string, signal: AbortSignal): Promise<Machine> {
    return this.#machines.get(`${project}/${zone}/${machineType}`, async () => {
      const custom = parseCustomType(machineType);
      if (custom) return custom;
      const type = await this.#api.call("machineTypes.get", signal, (compute, options) =>
        compute.machineTypes.get({ project, zone, machineType }, options),
      );
      return machineOf(type);
    });
  }

  offer(blueprint: Blueprint, machine: Machine, zone: string, warnings: string[] = []): MachineType {
    const template = nodeTemplateOf(blueprint, machine, zone, warnings);
    return { name: machine.name, template, pricePerHour: this.#prices.perHour(regionOf(zone), blueprint, machine) };
  }

  /** Never throws: a group without a template can still shrink, and grow by the example of its nodes. */
  async describe(ref: ZonalName, manager: Manager, signal: AbortSignal): Promise<Description> {
    const selections = selectionsOf(manager);
    const types = [...new Set(selections.map(({ type }) => type))];
    const instanceTypes = types.length > 1 ? types : undefined;
    try {
      const blueprint = await this.blueprint(manager, signal);
      const choices = selections.length > 0 ? selections : [{ type: blueprint.machineType, rank: 0 }];
      const machines = await Promise.all(
        choices.map(async ({ type, rank }) => ({ ...(await this.machine(ref, type, signal)), rank })),
      );
      // The selections come in no order, and the template must not change with it.
      machines.sort((a, b) => a.rank - b.rank || a.cpus - b.cpus || (a.name < b.name ? -1 : 1));
      // The likeliest type gives the name, but only the least size can be counted on.
      const least = machines.reduce((a, b) => ({
        ...a,
        cpus: Math.min(a.cpus, b.cpus),
        memoryBytes: Math.min(a.memoryBytes, b.memoryBytes),
      }));
      const warnings = [...blueprint.warnings];
      const { template, pricePerHour } = this.offer(blueprint, least, ref.zone, warnings);
      const { spot, kubeEnv } = blueprint;
      return { template, instanceTypes, pricePerHour, spot, options: kubeEnv.options, warnings };
    } catch (error) {
      const name = lastSegment(templateUrlOf(manager));
      const cure = "it takes compute.instanceTemplates.get and compute.machineTypes.get";
      return {
        instanceTypes,
        options: {},
        warnings: [`instance template ${name} cannot be read (${cure}): ${messageOf(error)}`],
      };
    }
  }
}
