import type { InstanceRequirements } from "@aws-sdk/client-auto-scaling";
import type { NodeTemplate } from "../../model/group.ts";
import { GIB, MIB } from "../../model/quantity.ts";
import { CPU, EPHEMERAL_STORAGE, MEMORY, NVIDIA_GPU, type Resources } from "../../model/resources.ts";
import { buildTemplate } from "../shared/template.ts";
import { type Blueprint, TEMPLATE_TAG } from "./blueprint.ts";
import { acceleratorFromName, architectureFromName } from "./instance-names.ts";

export const EBS_ZONE_LABEL = "topology.ebs.csi.aws.com/zone";

/** The kubelet keeps this share of the disk free by default. */
const DISK_EVICTION_SHARE = 0.1;

/** What every type that meets the requirements has at least. */
export function minimums(requirements: InstanceRequirements | undefined): Resources {
  if (!requirements) return {};
  const { VCpuCount, MemoryMiB, AcceleratorCount, AcceleratorManufacturers, AcceleratorTypes } = requirements;
  const nvidia = AcceleratorManufacturers?.includes("nvidia") && AcceleratorTypes?.includes("gpu");
  return {
    ...(VCpuCount?.Min && { [CPU]: VCpuCount.Min * 1000 }),
    ...(MemoryMiB?.Min && { [MEMORY]: MemoryMiB.Min * MIB }),
    ...(nvidia && { [NVIDIA_GPU]: AcceleratorCount?.Min ?? 1 }),
  };
}

/** Undefined when the machine's size is unknown. */
export function templateOf(blueprint: Blueprint): NodeTemplate | undefined {
  const { market, instance, instanceType, declared, diskGib = 0 } = blueprint;
  const capacity: Resources = {
    [EPHEMERAL_STORAGE]: diskGib * GIB,
    ...instance?.resources,
    ...minimums(blueprint.requirements),
    ...declared.resources,
  };
  if (!capacity[CPU] || !capacity[MEMORY]) return undefined;
  const diskDeclared = EPHEMERAL_STORAGE in declared.resources;
  return buildTemplate({
    os: market.windows ? "windows" : "linux",
    arch: instance?.arch ?? blueprint.arch ?? (instanceType && architectureFromName(instanceType)),
    instanceType,
    region: blueprint.region,
    zone: market.zone,
    betaLabels: true,
    labels: { ...(market.zone && { [EBS_ZONE_LABEL]: market.zone }), ...declared.labels },
    taints: declared.taints,
    capacity,
    reserved: diskDeclared ? {} : { [EPHEMERAL_STORAGE]: Math.ceil(diskGib * GIB * DISK_EVICTION_SHARE) },
  });
}

/** Names the tags that must still be set for a machine whose size neither EC2 nor its name gives. */
export function sizeWarnings({ instanceType, instance, requirements, declared }: Blueprint): string[] {
  const known = { ...instance?.resources, ...minimums(requirements), ...declared.resources };
  const accelerator = instanceType && acceleratorFromName(instanceType);
  const missing = [CPU, MEMORY].filter((name) => !known[name]);
  if (accelerator && !instance && !(accelerator in known)) missing.push(accelerator);
  if (missing.length === 0) return [];
  const cause = instanceType ? `the size of instance type ${instanceType} is unknown` : "the instance type is unknown";
  const tags = missing.map((name) => `${TEMPLATE_TAG}resources/${name}`);
  return [`${cause}; to scale from zero, set the ${tags.length > 1 ? "tags" : "tag"} ${tags.join(" and ")}`];
}
