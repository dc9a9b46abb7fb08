import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";

/** A copy with these suspended could not scale. */
const NEEDED = ["Launch", "Terminate"];

export const suspensionsOf = (asg: AutoScalingGroup | undefined): string[] =>
  (asg?.SuspendedProcesses ?? []).map(({ ProcessName = "" }) => ProcessName);

/** The processes that the model suspends and its copy does not yet. `AZRebalance`, for one, ends undrained nodes. */
export function missingSuspensions(model: AutoScalingGroup | undefined, copy: AutoScalingGroup | undefined): string[] {
  const moot = (copy ?? model)?.AvailabilityZones?.length === 1 ? ["AZRebalance"] : [];
  const settled = new Set([...NEEDED, ...moot, ...suspensionsOf(copy)]);
  return suspensionsOf(model).filter((name) => !settled.has(name));
}
