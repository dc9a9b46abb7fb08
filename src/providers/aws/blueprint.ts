import type {
  AutoScalingGroup,
  InstanceRequirements,
  LaunchTemplateOverrides,
  LaunchTemplateSpecification,
} from "@aws-sdk/client-auto-scaling";
import { ARCH_LABEL, INSTANCE_TYPE_LABEL, type Labels, OS_LABEL } from "../../model/labels.ts";
import { parseTemplateTags, type TemplateTags } from "../shared/tags.ts";
import type { Catalog, Market } from "./catalog.ts";
import type { Found } from "./lookups.ts";
import { tagsOf } from "./reading.ts";
import type { Architecture, ImageSpec, InstanceSpec, LaunchSpec, NodegroupSpec } from "./specs.ts";

export const TEMPLATE_TAG = "k8s.io/cluster-autoscaler/node-template/";

const TAG_SYNTAX = { prefix: TEMPLATE_TAG, separator: "/" };
const PARAMETER_PREFIX = "resolve:ssm:";
const USUAL_ROOT_DEVICES = ["/dev/xvda", "/dev/sda1"];
const BOTTLEROCKET_DATA_DEVICE = "/dev/xvdb";
const BOTTLEROCKET_ROOT_GIB = 4;

/** All that a group's definition says about its next machine. */
export interface Blueprint {
  readonly region: string;
  readonly market: Market;
  readonly instanceType: string | undefined;
  /** Every type that AWS may launch, as far as it is known. */
  readonly instanceTypes: readonly string[];
  readonly instance: InstanceSpec | undefined;
  /** Set when the group picks its types by attributes. */
  readonly requirements: InstanceRequirements | undefined;
  /** From the image, or a tag. */
  readonly arch: Architecture | undefined;
  readonly diskGib: number | undefined;
  /** From the group's tags and its managed node group. */
  readonly declared: TemplateTags;
  readonly warnings: readonly string[];
}

/** What one override, or a group that has none, launches. */
interface Choice {
  readonly launch: LaunchSpec | undefined;
  readonly image: ImageSpec | undefined;
  readonly arch: Architecture | undefined;
  readonly requirements: InstanceRequirements | undefined;
  readonly types: readonly string[];
}

interface Sources {
  readonly asg: AutoScalingGroup;
  readonly catalog: Catalog;
  readonly nodegroup: NodegroupSpec | undefined;
  readonly declared: TemplateTags;
  readonly warnings: string[];
}

export const overridesOf = (asg: AutoScalingGroup): LaunchTemplateOverrides[] =>
  asg.MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? [];

/** The launch template of one choice of machine, by default the first. */
export function launchTemplateOf(
  asg: AutoScalingGroup,
  override = overridesOf(asg)[0],
): LaunchTemplateSpecification | undefined {
  const shared = asg.MixedInstancesPolicy?.LaunchTemplate?.LaunchTemplateSpecification ?? asg.LaunchTemplate;
  return override?.LaunchTemplateSpecification ?? shared;
}

async function readLaunch(
  { asg, catalog, warnings }: Sources,
  template: LaunchTemplateSpecification | undefined,
): Promise<LaunchSpec | undefined> {
  const configuration = asg.LaunchConfigurationName;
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

async function readChoice(sources: Sources, override: LaunchTemplateOverrides | undefined): Promise<Choice> {
  const { asg, catalog, nodegroup, declared, warnings } = sources;
  const template = launchTemplateOf(asg, override);
  const launch = await readLaunch(sources, template);
  const imageId = override?.ImageId ?? launch?.imageId;
  const inParameter = imageId?.startsWith(PARAMETER_PREFIX);
  const resolved = inParameter && template && !override?.ImageId ? await catalog.launchTemplate(template, true) : {};
  const image = await catalog.image(resolved.value?.imageId ?? imageId);
  const tagged = (["amd64", "arm64"] as const).find((each) => each === declared.labels[ARCH_LABEL]);
  const arch = image?.arch ?? tagged ?? (nodegroup?.amiType.includes("ARM_64") ? "arm64" : undefined);
  const requirements = override?.InstanceType ? undefined : (override?.InstanceRequirements ?? launch?.requirements);

  if (imageId && !image && !nodegroup) {
    const guessed = [...(requirements ? [ARCH_LABEL] : []), ...(inParameter ? [OS_LABEL] : [])];
    const tags = guessed.filter((key) => !declared.labels[key]).map((key) => `${TEMPLATE_TAG}label/${key}`);
    const guess = requirements ? "Linux on amd64" : "Linux";
    if (tags.length > 0)
      warnings.push(`image ${imageId} cannot be read, so ${guess} is assumed; set ${tags.join(" and ")}`);
  }
  const fixed = override?.InstanceType ?? launch?.instanceType;
  const types = requirements ? await catalog.typesMeeting(requirements, arch ?? "amd64") : fixed ? [fixed] : [];
  return { launch, image, arch, requirements, types };
}

export async function readBlueprint(asg: AutoScalingGroup, catalog: Catalog): Promise<Blueprint> {
  const warnings: string[] = [];
  const tags = tagsOf(asg);
  const nodegroup = await readNodegroup(tags, catalog, warnings);
  const declared = declarations(tags, nodegroup, warnings);
  const sources = { asg, catalog, nodegroup, declared, warnings };
  const [first, ...others] = overridesOf(asg);
  const { launch, image, arch, requirements, types } = await readChoice(sources, first);
  const allTypes = [...(types.length > 0 ? types : (nodegroup?.instanceTypes ?? []))];
  // Under instance requirements, a running instance says nothing about the type of the next.
  const running = requirements ? undefined : asg.Instances?.at(-1)?.InstanceType;
  const instanceType = allTypes[0] ?? declared.labels[INSTANCE_TYPE_LABEL] ?? running;
  for (const other of others) {
    allTypes.push(...(other.InstanceType ? [other.InstanceType] : (await readChoice(sources, other)).types));
  }
  const os = declared.labels[OS_LABEL];

  return {
    region: catalog.region,
    market: {
      zone: asg.AvailabilityZones?.[0],
      windows: os ? os === "windows" : (image?.windows ?? nodegroup?.amiType.startsWith("WINDOWS") ?? false),
      spotShare: spotShareOf(asg, launch, nodegroup),
    },
    instanceType,
    instanceTypes: [...new Set(allTypes)],
    instance: instanceType === undefined ? undefined : await catalog.instanceType(instanceType),
    requirements,
    arch,
    diskGib: diskGibOf(launch, image, nodegroup),
    declared,
    warnings: [...new Set(warnings)],
  };
}
