import type { AutoScalingGroup, InstanceRequirements, LaunchTemplateSpecification } from "@aws-sdk/client-auto-scaling";
import { INSTANCE_TYPE_LABEL, type Labels } from "../../model/labels.ts";
import { parseTemplateTags, type TemplateTags } from "../shared/tags.ts";
import type { Catalog, Market } from "./catalog.ts";
import type { Found } from "./lookups.ts";
import { tagsOf } from "./reading.ts";
import type { Architecture, ImageSpec, InstanceSpec, LaunchSpec, NodegroupSpec } from "./specs.ts";

export const TEMPLATE_TAG = "k8s.io/cluster-autoscaler/node-template/";

const TAG_SYNTAX = { prefix: TEMPLATE_TAG, separator: "/" };
const USUAL_ROOT_DEVICES = ["/dev/xvda", "/dev/sda1"];
const BOTTLEROCKET_DATA_DEVICE = "/dev/xvdb";
const BOTTLEROCKET_ROOT_GIB = 4;

/** All that a group's definition says about its next machine. */
export interface Blueprint {
  readonly region: string;
  readonly market: Market;
  readonly instanceType: string | undefined;
  readonly instance: InstanceSpec | undefined;
  /** Set when the group picks its types by attributes. */
  readonly requirements: InstanceRequirements | undefined;
  readonly imageArch: Architecture | undefined;
  readonly diskGib: number | undefined;
  /** From the group's tags and its managed node group. */
  readonly declared: TemplateTags;
  readonly warnings: readonly string[];
}

/** The launch template of the group's first choice of machine. */
export function launchTemplateOf(asg: AutoScalingGroup): LaunchTemplateSpecification | undefined {
  const mixed = asg.MixedInstancesPolicy?.LaunchTemplate;
  return mixed?.Overrides?.[0]?.LaunchTemplateSpecification ?? mixed?.LaunchTemplateSpecification ?? asg.LaunchTemplate;
}

async function readLaunch(
  asg: AutoScalingGroup,
  catalog: Catalog,
  warnings: string[],
): Promise<LaunchSpec | undefined> {
  const [template, configuration] = [launchTemplateOf(asg), asg.LaunchConfigurationName];
  let found: Found<LaunchSpec> = {};
  if (template) found = await catalog.launchTemplate(template);
  else if (configuration) found = await catalog.launchConfiguration(configuration);
  const what = template
    ? `launch template ${template.LaunchTemplateName ?? template.LaunchTemplateId}`
    : `launch configuration ${configuration}`;
  if (found.error) warnings.push(`${what} cannot be read: ${found.error}`);
  return found.value;
}

async function readNodegroup(tags: Labels, catalog: Catalog, warnings: string[]): Promise<NodegroupSpec | undefined> {
  const [cluster, name] = [tags["eks:cluster-name"], tags["eks:nodegroup-name"]];
  if (!cluster || !name) return undefined;
  const { value, error } = await catalog.nodegroup(cluster, name);
  if (error) warnings.push(`the labels and taints of managed node group ${name} cannot be read: ${error}`);
  return value;
}

function declarations(tags: Labels, nodegroup: NodegroupSpec | undefined, warnings: string[]): TemplateTags {
  const own = parseTemplateTags(tags, TAG_SYNTAX, warnings);
  const managed = parseTemplateTags(nodegroup?.tags ?? {}, TAG_SYNTAX, warnings);
  const eksTags = Object.entries(tags).filter(([key]) => key.startsWith("eks:"));
  const name = tags["eks:nodegroup-name"];
  return {
    labels: {
      ...Object.fromEntries(eksTags.map(([key, value]) => [key.slice("eks:".length), value])),
      ...(name && { "eks.amazonaws.com/nodegroup": name }),
      ...own.labels,
      ...nodegroup?.labels,
    },
    taints: [...own.taints, ...(nodegroup?.taints ?? [])],
    resources: { ...own.resources, ...managed.resources },
    options: own.options,
  };
}

/** The volume that holds the kubelet's data: the root, but Bottlerocket's second. */
function diskGibOf(launch?: LaunchSpec, image?: ImageSpec, nodegroup?: NodegroupSpec): number | undefined {
  const volumes = { ...image?.volumesGib, ...launch?.volumesGib };
  const root = [image?.rootDevice ?? [], USUAL_ROOT_DEVICES].flat().find((device) => device in volumes);
  const rootGib = root === undefined ? undefined : volumes[root];
  const bottlerocket =
    /bottlerocket/i.test(`${image?.name} ${launch?.imageId} ${nodegroup?.amiType}`) ||
    (rootGib !== undefined && rootGib <= BOTTLEROCKET_ROOT_GIB);
  return (bottlerocket ? volumes[BOTTLEROCKET_DATA_DEVICE] : rootGib) ?? nodegroup?.diskGib;
}

function spotShareOf(asg: AutoScalingGroup, launch?: LaunchSpec, nodegroup?: NodegroupSpec): number {
  const { OnDemandBaseCapacity = 0, OnDemandPercentageAboveBaseCapacity: onDemandPercent } =
    asg.MixedInstancesPolicy?.InstancesDistribution ?? {};
  if (onDemandPercent === undefined) return launch?.spot || nodegroup?.spot ? 1 : 0;
  return (asg.DesiredCapacity ?? 0) < OnDemandBaseCapacity ? 0 : 1 - onDemandPercent / 100;
}

export async function readBlueprint(asg: AutoScalingGroup, catalog: Catalog): Promise<Blueprint> {
  const warnings: string[] = [];
  const tags = tagsOf(asg);
  const launch = await readLaunch(asg, catalog, warnings);
  const nodegroup = await readNodegroup(tags, catalog, warnings);
  const declared = declarations(tags, nodegroup, warnings);
  const override = asg.MixedInstancesPolicy?.LaunchTemplate?.Overrides?.[0];
  const image = await catalog.image(override?.ImageId ?? launch?.imageId);
  const imageArch = image?.arch ?? (nodegroup?.amiType.includes("ARM_64") ? "arm64" : undefined);

  const requirements = override?.InstanceType ? undefined : (override?.InstanceRequirements ?? launch?.requirements);
  const defined = requirements
    ? await catalog.firstTypeMeeting(requirements, imageArch ?? "amd64")
    : (override?.InstanceType ?? launch?.instanceType);
  const instanceType =
    defined ?? nodegroup?.instanceType ?? declared.labels[INSTANCE_TYPE_LABEL] ?? asg.Instances?.at(-1)?.InstanceType;

  return {
    region: catalog.region,
    market: {
      zone: asg.AvailabilityZones?.[0],
      windows: image?.windows ?? nodegroup?.amiType.startsWith("WINDOWS") ?? false,
      spotShare: spotShareOf(asg, launch, nodegroup),
    },
    instanceType,
    instance: instanceType === undefined ? undefined : await catalog.instanceType(instanceType),
    requirements,
    imageArch,
    diskGib: diskGibOf(launch, image, nodegroup),
    declared,
    warnings: [...new Set(warnings)],
  };
}
