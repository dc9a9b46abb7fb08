import type { Cluster } from "../../model/cluster.ts";
import { gateIsTurnedOff } from "../../model/control-plane.ts";
import type { Device, DeviceTaintRule } from "../../model/devices.ts";
import type { Taint } from "../../model/taints.ts";
import type { Selectors } from "./selectors.ts";

/** `rule` is the DeviceTaintRule that it comes from, if it is not the driver's. */
export type DeviceTaint = Taint & { readonly rule?: string };

function applies(cluster: Cluster, selectors: Selectors, rule: DeviceTaintRule, device: Device): boolean {
  const { id, driver } = device;
  const slash = id.lastIndexOf("/");
  const own = { driver, pool: id.slice(driver.length + 1, slash), device: id.slice(slash + 1) };
  if ((["driver", "pool", "device"] as const).some((field) => (rule[field] ?? own[field]) !== own[field])) return false;
  const ofClass = rule.className === undefined ? [] : cluster.get("deviceclasses", rule.className)?.selectors;
  return ofClass !== undefined && selectors.select([...ofClass, ...rule.selectors], device) === true;
}

/** The taints that keep requests off a device: those of its slice, and those of rules. */
export function taintsOf(cluster: Cluster, selectors: Selectors, device: Device): readonly DeviceTaint[] {
  if (gateIsTurnedOff(cluster.controlPlane, "DRADeviceTaints")) return [];
  const taints: DeviceTaint[] = [...(device.taints ?? [])];
  if (gateIsTurnedOff(cluster.controlPlane, "DRADeviceTaintRules")) return taints;
  for (const rule of cluster.all("devicetaintrules").values()) {
    if (rule.taint && applies(cluster, selectors, rule, device)) taints.push({ ...rule.taint, rule: rule.key });
  }
  return taints;
}
