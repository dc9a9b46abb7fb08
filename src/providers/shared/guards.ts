/** The checks before each write. Each takes a reading made for this write, and returns the refusal or undefined. */
import type { Group, Instance } from "../../model/group.ts";
import type { Resize } from "../../ports/provider.ts";
import { type Refusal, refused } from "./outcome.ts";

export type Reading = Pick<Group, "id" | "min" | "max" | "target" | "instances" | "error">;

/** The machines that are part of the target. */
export const liveInstances = (instances: readonly Instance[]): Instance[] =>
  instances.filter((instance) => instance.state !== "deleting");

/** The part of the target that has no machine. */
export const shortfallOf = ({ target, instances }: Pick<Reading, "target" | "instances">): number =>
  Math.max(0, target - liveInstances(instances).length);

export const unknownGroup = (id: string): Refusal => refused("invalid", `${id} is not a managed group`);

function refuseUnread({ id, error }: Reading): Refusal | undefined {
  return error === undefined ? undefined : refused("stale", `${id} could not be read: ${error}`);
}

function refuseStale(group: Reading, { from }: Resize): Refusal | undefined {
  if (group.error !== undefined || group.target === from) return refuseUnread(group);
  return refused("stale", `the size of ${group.id} is ${group.target}, not ${from}`);
}

export function refuseGrow(group: Reading, size: Resize): Refusal | undefined {
  const stale = refuseStale(group, size);
  if (stale) return stale;
  if (!Number.isInteger(size.to) || size.to <= size.from) {
    return refused("invalid", `${size.to} is no increase on ${size.from}`);
  }
  return size.to > group.max
    ? refused("invalid", `${size.to} is above ${group.id}'s maximum of ${group.max}`)
    : undefined;
}

/** `launching` says that the cloud is working on a machine that it does not list yet. */
export function refuseTrim(group: Reading, size: Resize, launching = false): Refusal | undefined {
  const stale = refuseStale(group, size);
  if (stale) return stale;
  if (!Number.isInteger(size.to) || size.to >= size.from) {
    return refused("invalid", `${size.to} is no decrease on ${size.from}`);
  }
  const machines = liveInstances(group.instances).length;
  if (machines > size.to) return refused("stale", `${group.id} has ${machines} machines, more than ${size.to}`);
  if (launching) return refused("stale", `${group.id} is launching a machine`);
  return size.to < group.min
    ? refused("invalid", `${size.to} is below ${group.id}'s minimum of ${group.min}`)
    : undefined;
}

/** Those of `ids` that are members and not going already, each once. */
export function removable(group: Pick<Group, "instances">, ids: readonly string[]): Instance[] {
  const wanted = new Set(ids);
  return liveInstances(group.instances).filter((instance) => wanted.has(instance.id));
}

/** `victims` is what `removable` returned. */
export function refuseRemove(group: Reading, victims: readonly Instance[]): Refusal | undefined {
  if (group.error !== undefined || victims.length === 0) return refuseUnread(group);
  if (group.target - victims.length >= group.min) return undefined;
  return refused("invalid", `removing ${victims.length} would take ${group.id} below its minimum of ${group.min}`);
}

/** What `observe` reports for a group that could not be read. */
export function unreadGroup(id: string, error: string): Group {
  return { id, min: 0, max: 0, target: 0, instances: [], options: {}, warnings: [], error };
}
