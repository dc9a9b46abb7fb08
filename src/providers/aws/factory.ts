import type { AutoScalingGroup, CreateAutoScalingGroupType, Tag } from "@aws-sdk/client-auto-scaling";
import type { MachineType, Outcome } from "../../model/group.ts";
import { INSTANCE_TYPE_LABEL, type Labels } from "../../model/labels.ts";
import { CPU, gpuResourceOf, MEMORY, PODS } from "../../model/resources.ts";
import type { GroupFactory } from "../../ports/provider.ts";
import { unknownGroup } from "../shared/guards.ts";
import { ACCEPTED, attempt, attemptEach, refused } from "../shared/outcome.ts";
import type { TemplateTags } from "../shared/tags.ts";
import type { AutoScaling } from "./autoscaling.ts";
import { type Blueprint, launchTemplateOf, readBlueprint, TEMPLATE_TAG } from "./blueprint.ts";
import type { Catalog } from "./catalog.ts";
import { faultOf } from "./errors.ts";
import type { Inventory } from "./inventory.ts";
import { copyName, MODEL_TAG, modelOf } from "./marks.ts";
import type { InstanceSpec } from "./specs.ts";
import { missingSuspensions } from "./suspensions.ts";
import { templateOf } from "./template.ts";
import { readWeights } from "./weights.ts";

export interface FactoryParts {
  readonly api: AutoScaling;
  readonly inventory: Inventory;
  readonly catalog: Catalog;
  /** The group as last listed, else afresh. */
  readonly describe: (name: string, signal: AbortSignal) => Promise<AutoScalingGroup | undefined>;
  /** Called when a group may have come or gone. */
  readonly changed: () => void;
}

const TYPE_LABELS = [INSTANCE_TYPE_LABEL, "beta.kubernetes.io/instance-type"];
const TYPE_RESOURCES = [CPU, MEMORY, PODS];
const DECLARING_TAGS = ["label/", "taint/", "resources/"].map((kind) => TEMPLATE_TAG + kind);

const isBurstable = ({ name }: InstanceSpec): boolean => /^t\d/.test(name);
const acceleratorsOf = ({ resources }: InstanceSpec): string[] =>
  Object.keys(resources).filter((name) => !TYPE_RESOURCES.includes(name));

/** The model's image boots on one architecture and has the drivers of its own accelerators only. */
const canStandIn = (type: InstanceSpec, model: InstanceSpec): boolean =>
  type.arch === model.arch &&
  acceleratorsOf(type).join() === acceleratorsOf(model).join() &&
  (isBurstable(model) || !isBurstable(type));

function without<Value>(record: Readonly<Record<string, Value>>, keys: readonly string[]): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).filter(([key]) => !keys.includes(key)));
}

/** What the model declares, less what holds for its instance type only. */
function inherited({ declared }: Blueprint): TemplateTags {
  return {
    ...declared,
    labels: without(declared.labels, TYPE_LABELS),
    resources: without(declared.resources, [...TYPE_RESOURCES, gpuResourceOf(declared.resources) ?? ""]),
  };
}

/** A copy belongs to no managed node group, so all that was declared there becomes tags. */
function tagsFor(model: AutoScalingGroup, blueprint: Blueprint): Tag[] {
  const { labels, taints, resources } = inherited(blueprint);
  const added: Labels = Object.fromEntries([
    [MODEL_TAG, model.AutoScalingGroupName],
    ...Object.entries(labels).map(([key, value]) => [`${TEMPLATE_TAG}label/${key}`, value]),
    ...taints.map(({ key, value, effect }) => [`${TEMPLATE_TAG}taint/${key}`, `${value}:${effect}`]),
    ...Object.entries(resources).map(([name, amount]) => [`${TEMPLATE_TAG}resources/${name}`, String(amount)]),
  ]);
  const dropped = ["aws:", "eks:", MODEL_TAG, ...DECLARING_TAGS];
  return [
    ...(model.Tags ?? [])
      .filter(({ Key = "" }) => !dropped.some((prefix) => Key.startsWith(prefix)))
      .map(({ Key, Value, PropagateAtLaunch }) => ({ Key, Value, PropagateAtLaunch })),
    ...Object.entries(added).map(([Key, Value]) => ({ Key, Value, PropagateAtLaunch: false })),
  ];
}

/** A mixed instances policy changes the type without a new launch template, and so without a right to write one. */
function copyOf(
  model: AutoScalingGroup,
  blueprint: Blueprint,
  InstanceType: string,
  MaxSize: number,
): CreateAutoScalingGroupType {
  const { LaunchTemplateId, LaunchTemplateName, Version } = launchTemplateOf(model) ?? {};
  const mixed = model.MixedInstancesPolicy;
  const { OnDemandBaseCapacity: _base, ...distribution } = mixed?.InstancesDistribution ?? {};
  return {
    AutoScalingGroupName: copyName(model.AutoScalingGroupName ?? "", InstanceType),
    MinSize: 0,
    MaxSize,
    DesiredCapacity: 0,
    MixedInstancesPolicy: {
      LaunchTemplate: {
        LaunchTemplateSpecification: { ...(LaunchTemplateId ? { LaunchTemplateId } : { LaunchTemplateName }), Version },
        Overrides: [{ InstanceType, ImageId: mixed?.LaunchTemplate?.Overrides?.[0]?.ImageId }],
      },
      InstancesDistribution: mixed && distribution,
    },
    ...(model.VPCZoneIdentifier
      ? { VPCZoneIdentifier: model.VPCZoneIdentifier }
      : { AvailabilityZones: model.AvailabilityZones }),
    HealthCheckGracePeriod: model.HealthCheckGracePeriod,
    CapacityRebalance: model.CapacityRebalance,
    MaxInstanceLifetime: model.MaxInstanceLifetime,
    ServiceLinkedRoleARN: model.ServiceLinkedRoleARN,
    Tags: tagsFor(model, blueprint),
  };
}

/** Creates copies of a model group with other instance types. */
export class AwsFactory implements GroupFactory {
  readonly #parts: FactoryParts;

  constructor(parts: FactoryParts) {
    this.#parts = parts;
  }

  async machineTypes(name: string, signal: AbortSignal): Promise<readonly MachineType[]> {
    const model = await this.#parts.describe(name, signal);
    if (!model) throw new Error(unknownGroup(name).message);
    const blueprint = await readBlueprint(model, this.#parts.catalog);
    const types = await this.#candidates(model, blueprint);
    if (typeof types === "string") throw new Error(types);
    const priceOf = await this.#parts.catalog.prices(blueprint.market);
    const copy = { ...blueprint, declared: inherited(blueprint), requirements: undefined };
    return types.flatMap((instance) => {
      const template = templateOf({ ...copy, instanceType: instance.name, instance });
      return template ? [{ name: instance.name, template, pricePerHour: priceOf(instance.name) }] : [];
    });
  }

  create(name: string, machineType: string, signal: AbortSignal): Promise<Outcome> {
    const { api, inventory, catalog } = this.#parts;
    return this.#write(async () => {
      const model = await inventory.read(name, signal);
      if (!model) return unknownGroup(name);
      const copy = copyName(name, machineType);
      const [namesake] = await api.groupsNamed([copy], signal);
      const suspend = () => api.suspend(copy, missingSuspensions(model, namesake), signal);
      if (namesake) {
        if (modelOf(namesake) !== name || namesake.Status)
          return refused("invalid", `a group named ${copy} exists already`);
        await suspend();
        return ACCEPTED;
      }
      const blueprint = await readBlueprint(model, catalog);
      const types = await this.#candidates(model, blueprint);
      if (typeof types === "string") return refused("invalid", types);
      if (!types.some((type) => type.name === machineType)) {
        return refused("invalid", `${machineType} is not a type that a copy of ${name} could have`);
      }
      const maxNodes = Math.floor((model.MaxSize ?? 0) / (await readWeights(model, catalog)).next);
      const create = () => api.create(copyOf(model, blueprint, machineType, maxNodes), signal);
      return attemptEach([create, suspend], (step) => step(), faultOf);
    });
  }

  delete(name: string, signal: AbortSignal): Promise<Outcome> {
    return this.#write(async () => {
      const asg = await this.#parts.inventory.read(name, signal);
      if (!asg) return unknownGroup(name);
      if (modelOf(asg) === undefined) return refused("invalid", `${name} was not created by Bellows`);
      if (asg.DesiredCapacity !== 0 || asg.Instances?.length) return refused("stale", `${name} is not empty`);
      if (!asg.Status) await this.#parts.api.delete(name, signal);
      return ACCEPTED;
    });
  }

  /** The types that a copy could have, or why the group is no model. */
  async #candidates(model: AutoScalingGroup, { instance, market }: Blueprint): Promise<InstanceSpec[] | string> {
    const unfit = (cause: string): string => `${model.AutoScalingGroupName} cannot be copied: ${cause}`;
    if (!launchTemplateOf(model)) return unfit("it has no launch template");
    if (!model.MixedInstancesPolicy && market.spotShare > 0) {
      return unfit("its launch template asks for spot instances; ask in a mixed instances policy instead");
    }
    if (!instance) return unfit("its own instance type is unknown");
    const { value, error } = await this.#parts.catalog.typesOnOffer(market.zone ?? "");
    return value?.filter((type) => canStandIn(type, instance)) ?? unfit(`instance types cannot be listed: ${error}`);
  }

  async #write(write: () => Promise<Outcome>): Promise<Outcome> {
    const outcome = await attempt(write, faultOf);
    this.#parts.changed();
    return outcome;
  }
}
