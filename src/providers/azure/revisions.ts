/** Which machines of a scale set predate its model, and whether Azure replaces them by itself. */
import type { ImageReference } from "@azure/arm-compute";
import { digest } from "../../model/digest.ts";
import type { Instance } from "../../model/group.ts";
import type { Machine, ScaleSet } from "./api.ts";

const sizesOf = ({ skuProfile, sku }: ScaleSet): string[] =>
  (skuProfile?.vmSizes ?? [sku]).flatMap((size) => size?.name?.toLowerCase() ?? []);

export const revisionOf = (set: ScaleSet): string => digest(JSON.stringify([sizesOf(set), set.virtualMachineProfile]));

/** Undefined for a reference that follows the latest version, which a machine may spell otherwise than its set. */
function pinnedImageOf(image: ImageReference = {}): string | undefined {
  const { publisher, offer, sku, version } = image;
  const path = image.id ?? image.sharedGalleryImageId ?? image.communityGalleryImageId;
  const text = (path ?? [publisher, offer, sku, "versions", version].join("/")).toLowerCase();
  return /\/versions\/\d|\/microsoft\.compute\/images\//.test(text) ? text : undefined;
}

/** A Flexible set's machines do not say which model they have, so only a different size or image shows. */
function differsFromModel(set: ScaleSet, { hardwareProfile, storageProfile }: Machine): boolean {
  const [size, sizes] = [hardwareProfile?.vmSize?.toLowerCase(), sizesOf(set)];
  if (size !== undefined && sizes.length > 0 && !sizes.includes(size)) return true;
  const own = pinnedImageOf(storageProfile?.imageReference);
  const wanted = pinnedImageOf(set.virtualMachineProfile?.storageProfile?.imageReference);
  return own !== undefined && wanted !== undefined && own !== wanted;
}

export function isOutdated(set: ScaleSet, machine: Machine): boolean | undefined {
  if (set.orchestrationMode === "Flexible") return differsFromModel(set, machine) || undefined;
  if (!("latestModelApplied" in machine) || machine.latestModelApplied === undefined) return undefined;
  // Its owner has exempted it from changes of the model.
  return machine.protectionPolicy?.protectFromScaleSetActions ? undefined : !machine.latestModelApplied;
}

export function rollingItselfOf({ upgradePolicy, tags }: ScaleSet, instances: readonly Instance[]): string | undefined {
  if (!instances.some(({ outdated }) => outdated)) return undefined;
  const { mode = "Manual", automaticOSUpgradePolicy } = upgradePolicy ?? {};
  if (mode !== "Manual") return `its upgrade mode is ${mode}`;
  if (automaticOSUpgradePolicy?.enableAutomaticOSUpgrade) return "its automatic OS upgrades are on";
  // AKS leaves the mode at Manual, and drains and reimages the machines itself.
  return Object.keys(tags ?? {}).some((key) => /^aks-managed-/i.test(key)) ? "AKS upgrades its own pools" : undefined;
}
