import type { InstanceRequirements } from "@aws-sdk/client-auto-scaling";
import type { NodeTemplate } from "../../model/group.ts";
import { GIB, MIB } from "../../model/quantity.ts";
import { CPU, EPHEMERAL_STORAGE, MEMORY, NVIDIA_GPU, type Resources } from "../../model/resources.ts";
import { buildTemplate } from "../shared/template.ts";
import { type Blueprint, TEMPLATE_TAG } from "./blueprint.ts";

export const EBS_ZONE_LABEL = "topology.ebs.csi.aws.com/zone";

/** The kubelet keeps this share of the disk free by default. */
const DISK_EVICTION_SHARE = 0.1;

/** What every type that meets the requirements has at least. */
function minimums(requirements: InstanceRequirements | undefined): Resources {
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
  const { market, instance, declared, diskGib = 0 } = blueprint;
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
    arch: instance?.arch ?? blueprint.imageArch,
    instanceType: blueprint.instanceType,
    region: blueprint.region,
    zone: market.zone,
    betaLabels: true,
    labels: { ...(market.zone && { [EBS_ZONE_LABEL]: market.zone }), ...declared.labels },
    taints: declared.taints,
    capacity,
    reserved: diskDeclared ? {} : { [EPHEMERAL_STORAGE]: Math.ceil(diskGib * GIB * DISK_EVICTION_SHARE) },
  });
}

export function noTemplateWarning({ instanceType }: Blueprint): string {
  const cause = instanceType ? `the size of instance type ${instanceType} is unknown` : "the instance type is unknown";
  return `${cause}; to scale from zero, set the tags ${TEMPLATE_TAG}resources/cpu and ${TEMPLATE_TAG}resources/memory`;
}
