import type { Instance as AsgInstance, AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Instance } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import type { Bounds } from "../shared/flags.ts";
import type { Reading } from "../shared/guards.ts";
import type { OwnWrites } from "../shared/own-writes.ts";

/** A group's size in nodes. AWS counts in capacity units, which differ when instance types have weights. */
export interface AsgReading extends Reading {
  /** The desired capacity at which the group has this many nodes. */
  readonly desiredFor: (nodes: number) => number;
  readonly warnings: readonly string[];
}

export const tagsOf = (asg: AutoScalingGroup): Labels =>
  Object.fromEntries((asg.Tags ?? []).map(({ Key = "", Value = "" }) => [Key, Value]));

export const weightOf = (item: { WeightedCapacity?: string | undefined } | undefined): number =>
  Number(item?.WeightedCapacity) || 1;

/** Undefined for instances on standby, leaving or in the warm pool: they count for nothing and are left alone. */
function stateOf(instance: AsgInstance): Instance["state"] | undefined {
  const state = instance.LifecycleState ?? "";
  if (/Standby$|^Detach|^Warmed/.test(state)) return undefined;
  if (state.startsWith("Terminat")) return "deleting";
  return state.startsWith("Pending") ? "creating" : "running";
}

const isLive = (instance: AsgInstance): boolean => (stateOf(instance) ?? "deleting") !== "deleting";

/** The group as it is once Bellows's recent writes show. It is the same object when they already do. */
export function withOwnWrites(asg: AutoScalingGroup, ownWrites: OwnWrites): AutoScalingGroup {
  const { AutoScalingGroupName: name = "", DesiredCapacity: read = 0, Instances: instances = [] } = asg;
  const [desired, removed] = [ownWrites.size(name, read), ownWrites.removed(name)];
  const lingers = (instance: AsgInstance): boolean => removed.has(instance.InstanceId ?? "") && isLive(instance);
  if (desired === read && !instances.some(lingers)) return asg;
  return {
    ...asg,
    DesiredCapacity: desired,
    Instances: instances.map((each) => (lingers(each) ? { ...each, LifecycleState: "Terminating" } : each)),
  };
}

/** `stated` are the bounds from `--nodes`. They cannot widen the group's own, which AWS enforces. */
export function readingOf(asg: AutoScalingGroup, stated: Bounds | undefined): AsgReading {
  const live = (asg.Instances ?? []).filter(isLive);
  const liveUnits = live.reduce((units, instance) => units + weightOf(instance), 0);
  const firstChoice = asg.MixedInstancesPolicy?.LaunchTemplate?.Overrides?.[0];
  const weight = weightOf(firstChoice?.WeightedCapacity ? firstChoice : live[0]);
  const max = Math.floor((asg.MaxSize ?? 0) / weight);
  const min = Math.min(max, Math.ceil((asg.MinSize ?? 0) / weight));
  const within = (size: number): number => Math.min(max, Math.max(min, size));
  const exceeds = stated && (stated.min < min || stated.max > max);
  return {
    id: asg.AutoScalingGroupName ?? "",
    min: within(stated?.min ?? min),
    max: within(stated?.max ?? max),
    target: Math.max(0, live.length + Math.ceil(((asg.DesiredCapacity ?? 0) - liveUnits) / weight)),
    instances: (asg.Instances ?? []).flatMap((instance) => {
      const { InstanceId: id = "", AvailabilityZone: zone } = instance;
      const state = stateOf(instance);
      return state ? [{ id, providerId: `aws:///${zone}/${id}`, state }] : [];
    }),
    error: asg.Status ? `its status is "${asg.Status}"` : undefined,
    desiredFor: (nodes) => liveUnits + (nodes - live.length) * weight,
    warnings: exceeds
      ? [`--nodes gives ${stated.min}:${stated.max}, but AWS keeps to ${min}:${max}; widen MinSize and MaxSize`]
      : [],
  };
}
