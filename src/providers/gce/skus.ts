/** The billing catalog tells what a SKU is for only in its description. */

const MACHINE_SKU =
  /^(?:([a-z]\d\w*) )?(?:(?:AMD|Arm|Predefined|Memory-optimized) )?(Custom )?(?:Instance )?(Core|Ram)$/i;
const GPU_SKU = /^(?:A4 )?((?:Nvidia|H\d+|RTX) .+?)(?: GPU| \(1 gpu slice\))?$/i;

/** The descriptions that name no family, and the words that stand for one. */
const UNNAMED_FAMILIES: readonly [RegExp, string][] = [
  [/^Custom /i, "n1 Custom "],
  [/^Compute optimized /i, "c2 "],
  [/^Memory-optimized (?!Upgrade)/i, "m1 "],
  [/^Memory.optimized Upgrade Premium for /i, "m2premium "],
];

const FIXED_ITEMS: readonly [RegExp, string][] = [
  [/^Micro Instance with burstable CPU$/i, "f1-micro"],
  [/^Small Instance with 1 VCPU$/i, "g1-small"],
  [/^Storage PD Capacity/, "disk pd-standard"],
  [/^Balanced PD Capacity/, "disk pd-balanced"],
  [/^SSD backed PD Capacity/, "disk pd-ssd"],
  [/^Hyperdisk Balanced Capacity/, "disk hyperdisk-balanced"],
  [/^SSD backed Local Storage/, "disk local-ssd"],
];

/** The GPUs that the catalog calls otherwise than Compute Engine does. */
const GPU_ALIASES = new Map([
  ["h10080gbplus", "h100mega80gb"],
  ["h10080gbmega", "h100mega80gb"],
  ["rtx600096gb", "rtxpro6000"],
]);

/** Takes a GPU's name in the catalog, or its accelerator type. */
export function gpuItem(name: string): string {
  const plain = name.toLowerCase().replaceAll(/nvidia|tesla|[ -]/g, "");
  return `gpu ${GPU_ALIASES.get(plain) ?? plain}`;
}

/** What a SKU sells, such as "n2d custom core", "gpu l4" or "disk pd-ssd". */
export function itemOf(description: string): string | undefined {
  const text = description.replaceAll(/^(Spot )?Preemptible | attached to Spot Preemptible VMs| running in .*/g, "");
  const named = UNNAMED_FAMILIES.reduce((sofar, [pattern, words]) => sofar.replace(pattern, words), text);
  const [, family, custom = "", part] = MACHINE_SKU.exec(named) ?? [];
  if (family) return `${family} ${custom}${part}`.toLowerCase();
  const [, gpu] = GPU_SKU.exec(text) ?? [];
  return gpu ? gpuItem(gpu) : FIXED_ITEMS.find(([pattern]) => pattern.test(text))?.[1];
}
