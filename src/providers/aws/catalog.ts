import type { InstanceRequirements, LaunchTemplateSpecification } from "@aws-sdk/client-auto-scaling";
import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import type { ProviderContext } from "../context.ts";
import type { AutoScaling } from "./autoscaling.ts";
import type { Ec2 } from "./ec2.ts";
import type { Eks } from "./eks.ts";
import { instanceFromName } from "./instance-names.ts";
import { type Found, Lookups } from "./lookups.ts";
import { type Partition, partitionOf } from "./partition.ts";
import type { Pricing } from "./pricing.ts";
import { Service } from "./service.ts";
import type { Session } from "./session.ts";
import {
  type Architecture,
  type ImageSpec,
  type InstanceSpec,
  isNumbered,
  type LaunchSpec,
  type NodegroupSpec,
} from "./specs.ts";

const DAY_MS = 24 * HOUR_MS;
const DEFINITION_TTL_MS = 5 * MINUTE_MS;
const IMMUTABLE = Number.POSITIVE_INFINITY;

/** Where and how a machine is bought. */
export interface Market {
  readonly zone: string | undefined;
  readonly windows: boolean;
  /** From 0 to 1. */
  readonly spotShare: number;
}

export type PriceList = (instanceType: string) => number | undefined;

function once<Value>(make: () => Promise<Value>): () => Promise<Value> {
  let made: Promise<Value> | undefined;
  return () => (made ??= make());
}

/** What EC2, EKS and the price list say about the parts of a group. No method throws. */
export class Catalog {
  readonly region: string;
  readonly #context: ProviderContext;
  readonly #autoScaling: AutoScaling;
  readonly #lookups: Lookups;
  readonly #ec2: () => Promise<Ec2>;
  readonly #eks: () => Promise<Eks>;
  readonly #partition: Partition;
  /** Undefined where there is no price list. */
  readonly #pricing: () => Promise<Pricing | undefined>;

  constructor(context: ProviderContext, session: Session, autoScaling: AutoScaling, lifetime: AbortSignal) {
    this.region = session.region;
    this.#context = context;
    this.#autoScaling = autoScaling;
    this.#lookups = new Lookups(context.clock);
    const service = (name: string): Service => new Service(name, context, lifetime);
    this.#partition = partitionOf(session.region);
    this.#ec2 = once(async () => new (await import("./ec2.ts")).Ec2(await session.settings("ec2"), service("ec2")));
    this.#eks = once(async () => new (await import("./eks.ts")).Eks(await session.settings("eks"), service("eks")));
    this.#pricing = once(async () => {
      const { pricingRegion } = this.#partition;
      if (!pricingRegion) {
        context.log.warn(`AWS serves no price list for ${session.region}, so on-demand prices are estimated.`);
        return undefined;
      }
      const { Pricing } = await import("./pricing.ts");
      return new Pricing(await session.settings("pricing", pricingRegion), service("pricing"));
    });
  }

  renew(): Promise<void> {
    return this.#lookups.renew();
  }

  launchConfiguration(name: string): Promise<Found<LaunchSpec>> {
    return this.#lookups.get(`configuration ${name}`, HOUR_MS, () => this.#autoScaling.launchConfiguration(name));
  }

  launchTemplate(template: LaunchTemplateSpecification, resolve = false, sinceMs = 0): Promise<Found<LaunchSpec>> {
    const key = `template ${template.LaunchTemplateId ?? template.LaunchTemplateName} ${template.Version} ${resolve}`;
    // A parameter can change under a numbered version.
    const ttlMs = isNumbered(template.Version) && !resolve ? IMMUTABLE : DEFINITION_TTL_MS;
    return this.#lookups.get(key, ttlMs, async () => (await this.#ec2()).launchTemplate(template, resolve), sinceMs);
  }

  async image(id: string | undefined): Promise<ImageSpec | undefined> {
    if (!id?.startsWith("ami-")) return undefined;
    return (await this.#lookups.get(`image ${id}`, IMMUTABLE, async () => (await this.#ec2()).image(id))).value;
  }

  nodegroup(cluster: string, name: string, sinceMs = 0): Promise<Found<NodegroupSpec>> {
    const load = async () => (await this.#eks()).nodegroup(cluster, name);
    return this.#lookups.get(`nodegroup ${cluster} ${name}`, DEFINITION_TTL_MS, load, sinceMs);
  }

  isRefreshing(group: string, sinceMs: number): Promise<Found<boolean>> {
    return this.#lookups.get(`refresh ${group}`, MINUTE_MS, () => this.#autoScaling.isRefreshing(group), sinceMs);
  }

  async describedType(name: string): Promise<InstanceSpec | undefined> {
    if (this.#context.flags.awsUseStaticInstanceList) return undefined;
    const load = async () => (await this.#ec2()).instanceType(name);
    return (await this.#lookups.get(`type ${name}`, IMMUTABLE, load)).value;
  }

  async instanceType(name: string): Promise<InstanceSpec | undefined> {
    return (await this.describedType(name)) ?? instanceFromName(name);
  }

  async typesMeeting(requirements: InstanceRequirements, arch: Architecture): Promise<readonly string[]> {
    const load = async () => (await this.#ec2()).typesMeeting(requirements, arch);
    return (await this.#lookups.get(`requirements ${arch} ${JSON.stringify(requirements)}`, DAY_MS, load)).value ?? [];
  }

  /** The types that a new group in `zone` could have. */
  async typesOnOffer(zone: string): Promise<Found<InstanceSpec[]>> {
    const offers = await this.#lookups.get(`offers ${zone}`, DAY_MS, async () =>
      (await this.#ec2()).typesOfferedIn(zone),
    );
    const described = this.#context.flags.awsUseStaticInstanceList
      ? undefined
      : await this.#lookups.get("types", DAY_MS, async () => (await this.#ec2()).currentInstanceTypes());
    const offered = offers.value;
    if (described?.value) return { value: described.value.filter(({ name }) => offered?.has(name) ?? true) };
    return offered ? { value: [...offered].flatMap((name) => instanceFromName(name) ?? []) } : { error: offers.error };
  }

  /** Dollars an hour in `market`: for `onlyType` when it is given, which is the cheaper call, else for all types. */
  async prices({ zone, windows, spotShare }: Market, onlyType?: string): Promise<PriceList> {
    const loadOnDemand = async () =>
      (await this.#pricing())?.onDemand(this.region, windows, onlyType) ?? new Map<string, number>();
    const loadSpot = async () => (await this.#ec2()).spotPrices(zone ?? "", windows, this.#context.clock.now());
    const onDemand = spotShare < 1 ? await this.#lookups.get(`price ${windows} ${onlyType}`, DAY_MS, loadOnDemand) : {};
    const spot = spotShare > 0 ? await this.#lookups.get(`spot ${windows} ${zone}`, HOUR_MS, loadSpot) : {};
    return (type) => {
      const part = (share: number, price: number | undefined): number =>
        share > 0 ? share * (price ?? Number.NaN) : 0;
      const price = part(1 - spotShare, onDemand.value?.get(type)) + part(spotShare, spot.value?.get(type));
      return price > 0 ? price / this.#partition.perDollar : undefined;
    };
  }
}
