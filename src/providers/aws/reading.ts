import type { Instance as AsgInstance, AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Instance } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import type { Bounds } from "../shared/flags.ts";
import type { Reading } from "../shared/guards.ts";
import type { OwnWrites } from "../shared/own-writes.ts";
import type { Weights } from "./weights.ts";

/** A group's size in nodes. AWS counts in capacity units, which differ when instance types have weights. */
export interface AsgReading extends Reading {
  /** The desired capacity at which the group has this many nodes. */
  readonly desiredFor: (nodes: number) => number;
  readonly weights: Weights;
  readonly warnings: readonly string[];
}

export const tagsOf = (asg: AutoScalingGroup): Labels =>
  Object.fromEntries((asg.Tags ?? []).map(({ Key = "", Value = "" }) => [Key, Value]));

/** Undefined for instances on standby, leaving or in the warm pool: they count for nothing and are left alone. */
function stateOf(instance: AsgInstance): Instance["state"] | undefined {
  const state = instance.LifecycleState ?? "";
  if (/Standby$|^Detach|^Warmed/.test(state)) return undefined;
  if (state.startsWith("Terminat")) return "deleting";
  return state.startsWith("Pending") ? "creating" : "running";
}

export const isLive = (instance: AsgInstance): boolean => (stateOf(instance) ?? "deleting") !== "deleting";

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

/** Converts between units and nodes, starting from the machines that exist, since their weights may differ. */
function scaleOf(asg: AutoScalingGroup, { next, of }: Weights) {
  const lightestFirst = (asg.Instances ?? [])
    .filter(isLive)
    .map(of)
    .sort((a, b) => a - b);
  const [count, heaviest] = [lightestFirst.length, lightestFirst.at(-1) ?? next];
  const held = lightestFirst.reduce((sum, weight) => sum + weight, 0);
  return {
    /** AWS may overshoot, so units in excess count only where they amount to a whole machine. */
    nodesAt: (units: number, round: (nodes: number) => number): number =>
      units >= held ? count + round((units - held) / next) : count - Math.floor((held - units) / heaviest),
    unitsAt: (nodes: number): number => held + (nodes - count) * (nodes >= count ? next : heaviest),
    /** The fewest nodes that have this many units, whichever of the machines remain. */
    nodesCovering: (units: number): number => {
      let nodes = 0;
      for (let left = units; left > 0 && nodes < count; nodes++) left -= lightestFirst[nodes] ?? 0;
      return nodes + Math.max(0, Math.ceil((units - held) / next));
    },
  };
}

/** `stated` are the bounds from `--nodes`. They cannot widen the group's own, which AWS enforces. */
export function readingOf(asg: AutoScalingGroup, weights: Weights, stated: Bounds | undefined): AsgReading {
  const { nodesAt, unitsAt, nodesCovering } = scaleOf(asg, weights);
  const target = nodesAt(asg.DesiredCapacity ?? 0, Math.ceil);
  const max = Math.max(target, nodesAt(asg.MaxSize ?? 0, Math.floor));
  const min = Math.min(max, nodesCovering(asg.MinSize ?? 0));
  const within = (size: number): number => Math.min(max, Math.max(min, size));
  const exceeds = stated && (stated.min < min || stated.max > max);
  return {
    id: asg.AutoScalingGroupName ?? "",
    min: within(stated?.min ?? min),
    max: within(stated?.max ?? max),
    target,
    instances: (asg.Instances ?? []).flatMap((instance) => {
      const { InstanceId: id = "", AvailabilityZone: zone } = instance;
      const state = stateOf(instance);
      return state ? [{ id, providerId: `aws:///${zone}/${id}`, state }] : [];
    }),
    error: asg.Status ? `its status is "${asg.Status}"` : weights.error,
    desiredFor: unitsAt,
    weights,
    warnings: exceeds
      ? [`--nodes gives ${stated.min}:${stated.max}, but AWS keeps to ${min}:${max}; widen MinSize and MaxSize`]
      : [],
  };
}
