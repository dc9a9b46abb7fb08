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

export type Description = Pick<Group, "template" | "pricePerHour" | "spot" | "options" | "warnings">;

// Neither templates nor machine types can be edited, so what was read once stays true.
const IMMUTABLE: CacheRules = {
  ttlMs: Number.POSITIVE_INFINITY,
  retryMs: 30 * MINUTE_MS,
  isLasting: (error) => [403, 404].includes(faultOf(error).status ?? 0),
};

/** New machines get the version that has no fixed share, as canaries do. */
export const templateUrlOf = ({ versions, instanceTemplate }: Manager): string =>
  versions?.find(({ targetSize }) => !targetSize?.fixed && !targetSize?.percent)?.instanceTemplate ??
  instanceTemplate ??
  "";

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
    try {
      const blueprint = await this.blueprint(manager, signal);
      const mix = Object.values(manager.instanceFlexibilityPolicy?.instanceSelections ?? {});
      const types = mix.flatMap(({ machineTypes }) => machineTypes ?? []).map(lastSegment);
      const machines = await Promise.all(
        (types.length > 0 ? types : [blueprint.machineType]).map((type) => this.machine(ref, type, signal)),
      );
      // Of a mix of types, only the least can be counted on.
      const least = machines.reduce((a, b) => ({
        ...a,
        cpus: Math.min(a.cpus, b.cpus),
        memoryBytes: Math.min(a.memoryBytes, b.memoryBytes),
      }));
      const warnings = [...blueprint.warnings];
      const { template, pricePerHour } = this.offer(blueprint, least, ref.zone, warnings);
      return { template, pricePerHour, spot: blueprint.spot, options: blueprint.kubeEnv.options, warnings };
    } catch (error) {
      const name = lastSegment(templateUrlOf(manager));
      const cure = "it takes compute.instanceTemplates.get and compute.machineTypes.get";
      return { options: {}, warnings: [`instance template ${name} cannot be read (${cure}): ${messageOf(error)}`] };
    }
  }
}
