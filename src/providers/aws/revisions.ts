/** Which instances predate their group's launch template, and whether AWS is replacing them by itself. */
import type {
  Instance as AsgInstance,
  AutoScalingGroup,
  LaunchTemplateSpecification,
} from "@aws-sdk/client-auto-scaling";
import type { Group } from "../../model/group.ts";
import type { Clock } from "../../ports/clock.ts";
import { launchTemplateOf, overridesOf } from "./blueprint.ts";
import type { Catalog } from "./catalog.ts";
import type { Found } from "./lookups.ts";
import { isLive, tagsOf } from "./reading.ts";
import { isNumbered } from "./specs.ts";

/** One way in which a group launches. What it leaves out may be anything. */
interface Launch {
  readonly configuration?: string | undefined;
  readonly template?: LaunchTemplateSpecification | undefined;
  readonly version?: string | undefined;
  /** The version was looked up before the group's newest instance was seen, which may be of a later one. */
  readonly stale?: boolean;
  readonly instanceType?: string | undefined;
  readonly imageId?: string | undefined;
}

export interface Revision extends Pick<Group, "revision" | "rollingItself"> {
  /** By instance id. */
  readonly outdated: ReadonlyMap<string | undefined, boolean | undefined>;
}

const isSince = ({ readMs = -Infinity }: Found<unknown>, sinceMs: number): boolean => readMs >= sinceMs;
const differs = (a: string | undefined, b: string | undefined): boolean => Boolean(a && b && a !== b);

/** Undefined when it cannot be told. */
function isFrom(instance: AsgInstance, launch: Launch): boolean | undefined {
  const { LaunchTemplate: own, LaunchConfigurationName: configuration } = instance;
  // It was attached, or its launch configuration has been deleted.
  if (!own && !configuration) return undefined;
  if (!own || !launch.template) return configuration !== undefined && configuration === launch.configuration;
  const { LaunchTemplateId, LaunchTemplateName } = launch.template;
  if (differs(own.LaunchTemplateId, LaunchTemplateId) || differs(own.LaunchTemplateName, LaunchTemplateName))
    return false;
  if (differs(instance.InstanceType, launch.instanceType) || differs(instance.ImageId, launch.imageId)) return false;
  return launch.version && !launch.stale && isNumbered(own.Version) ? own.Version === launch.version : undefined;
}

function isOutdated(instance: AsgInstance, launches: readonly Launch[]): boolean | undefined {
  const matches = launches.map((launch) => isFrom(instance, launch));
  if (matches.includes(true)) return false;
  return matches.includes(undefined) ? undefined : true;
}

function nameOf({ configuration, template, version, imageId }: Launch): string | undefined {
  if (!template) return configuration;
  const name = template.LaunchTemplateName ?? template.LaunchTemplateId;
  return version && [name, version, imageId ?? []].flat().join(":");
}

function compare(asg: AutoScalingGroup, launches: readonly Launch[]): Revision {
  const names = launches.map(nameOf);
  const types = launches.flatMap(({ instanceType }) => instanceType ?? []);
  return {
    revision: names.every(Boolean) ? [...new Set(names), ...types.toSorted()].join() : undefined,
    outdated: new Map(asg.Instances?.filter(isLive).map((each) => [each.InstanceId, isOutdated(each, launches)])),
  };
}

const hasOutdated = ({ outdated }: Revision): boolean => [...outdated.values()].includes(true);

/**
 * Compares from cached descriptions. Where that finds an outdated instance, it counts only on descriptions that are
 * younger than the last change of the group's instances or template: a roll of AWS's own begins with one of those.
 */
export class Revisions {
  readonly #catalog: Catalog;
  readonly #clock: Clock;
  readonly #changes = new Map<string, { readonly signature: string; readonly sinceMs: number }>();

  constructor(catalog: Catalog, clock: Clock) {
    this.#catalog = catalog;
    this.#clock = clock;
  }

  async of(asg: AutoScalingGroup): Promise<Revision> {
    const name = asg.AutoScalingGroupName ?? "";
    const cached = compare(asg, await this.#launches(asg, 0));
    if (!hasOutdated(cached)) {
      this.#changes.delete(name);
      return cached;
    }
    const signature = [cached.revision, ...[...cached.outdated.keys()].map(String).toSorted()].join();
    const last = this.#changes.get(name);
    const sinceMs = last?.signature === signature ? last.sinceMs : this.#clock.now();
    this.#changes.set(name, { signature, sinceMs });
    const confirmed = compare(asg, await this.#launches(asg, sinceMs));
    return hasOutdated(confirmed) ? { ...confirmed, rollingItself: await this.#roll(asg, sinceMs) } : confirmed;
  }

  #launches(asg: AutoScalingGroup, sinceMs: number): Promise<Launch[]> {
    const overrides = overridesOf(asg);
    const launches = (overrides.length > 0 ? overrides : [{}]).map(async (override): Promise<Launch> => {
      const template = launchTemplateOf(asg, override);
      if (!template) return { configuration: asg.LaunchConfigurationName };
      const imageId = override.ImageId?.startsWith("ami-") ? override.ImageId : undefined;
      const launch = { template, instanceType: override.InstanceType, imageId };
      if (isNumbered(template.Version)) return { ...launch, version: template.Version };
      const found = await this.#catalog.launchTemplate(template, false, sinceMs);
      return { ...launch, version: found.value?.version, stale: !isSince(found, sinceMs) };
    });
    return Promise.all(launches);
  }

  async #roll(asg: AutoScalingGroup, sinceMs: number): Promise<string | undefined> {
    const unknown = (what: string, { error = "AWS does not answer" }: Found<unknown>): string =>
      `${what} may be under way: ${error}`;
    const { "eks:cluster-name": cluster, "eks:nodegroup-name": name } = tagsOf(asg);
    if (cluster && name) {
      const nodegroup = await this.#catalog.nodegroup(cluster, name, sinceMs);
      if (!isSince(nodegroup, sinceMs)) return unknown("an update by EKS", nodegroup);
      if (nodegroup.value?.updating) return "EKS is updating the node group";
    }
    const refresh = await this.#catalog.isRefreshing(asg.AutoScalingGroupName ?? "", sinceMs);
    if (!isSince(refresh, sinceMs)) return unknown("an instance refresh", refresh);
    return refresh.value ? "an instance refresh is under way" : undefined;
  }
}
