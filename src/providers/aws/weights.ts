/** AWS counts a group in capacity units: machines, the weights of their types, vCPUs or MiB. */
import type { Instance as AsgInstance, AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { MIB } from "../../model/quantity.ts";
import { amountOf, CPU, MEMORY } from "../../model/resources.ts";
import { overridesOf, readBlueprint } from "./blueprint.ts";
import type { Catalog } from "./catalog.ts";
import { minimums } from "./template.ts";

export interface Weights {
  /** The units of the machine that the template shows. AWS may launch a lighter or a heavier one. */
  readonly next: number;
  readonly of: (instance: AsgInstance) => number;
  /** Why the group cannot be counted. */
  readonly error?: string;
}

const MEASURES = new Map([
  ["vcpu", { resource: CPU, unit: 1000 }],
  ["memory-mib", { resource: MEMORY, unit: MIB }],
]);

const statedWeight = (item?: { WeightedCapacity?: string | undefined }): number => Number(item?.WeightedCapacity);

export async function readWeights(asg: AutoScalingGroup, catalog: Catalog): Promise<Weights> {
  const measure = MEASURES.get(asg.DesiredCapacityType ?? "");
  if (!measure) {
    const overrides = overridesOf(asg);
    const ofType = (type?: string): number => statedWeight(overrides.find(({ InstanceType }) => InstanceType === type));
    return {
      next: statedWeight(overrides[0]) || 1,
      of: (instance) => statedWeight(instance) || ofType(instance.InstanceType) || 1,
    };
  }

  const { resource, unit } = measure;
  const unweighted = (asg.Instances ?? []).filter((instance) => !statedWeight(instance));
  const byType = new Map<string | undefined, number>();
  for (const type of new Set(unweighted.map(({ InstanceType = "" }) => InstanceType))) {
    // A name gives memory only roughly, and a sum that is too low would make AWS end a machine.
    const spec = await (resource === MEMORY ? catalog.describedType(type) : catalog.instanceType(type));
    byType.set(type, amountOf(spec?.resources ?? {}, resource) / unit);
  }
  const { requirements, instance } = await readBlueprint(asg, catalog);
  const next = Math.ceil(amountOf({ ...instance?.resources, ...minimums(requirements) }, resource) / unit);
  const unknown = next ? [...byType].find(([, weight]) => !weight)?.[0] : "its next machine";
  const cure = "allow ec2:DescribeInstanceTypes, and leave --aws-use-static-instance-list off";
  return {
    next: next || 1,
    of: (each) => statedWeight(each) || byType.get(each.InstanceType) || 1,
    ...(unknown !== undefined && {
      error: `it counts in ${asg.DesiredCapacityType}, and the size of ${unknown} is unknown; ${cure}`,
    }),
  };
}
