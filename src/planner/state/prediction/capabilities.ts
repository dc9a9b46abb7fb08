/** What the software on a group's next node will be able to do. */
import type { Cluster } from "../../../model/cluster.ts";
import { gateIsOn } from "../../../model/control-plane.ts";
import type { NodeTemplate } from "../../../model/group.ts";
import { hasCsiDriver, requiredCsiDrivers } from "../../../scheduling/attach-limits.ts";
import type { Samples } from "./samples.ts";

/** The newest node shows the kubelet that comes next. A driver counts if any node has it, since it starts late. */
export function learnCapabilities(
  cluster: Cluster,
  { all }: Samples,
): Pick<NodeTemplate, "csiDrivers" | "declaredFeatures"> {
  const required = requiredCsiDrivers(cluster);
  const isInstalled = (driver: string): boolean => all.some(({ key }) => hasCsiDriver(cluster, key, driver));
  return {
    ...(required.length > 0 && { csiDrivers: required.filter(isInstalled) }),
    ...(gateIsOn(cluster.controlPlane, "NodeDeclaredFeatures") && { declaredFeatures: all[0].declaredFeatures ?? [] }),
  };
}
