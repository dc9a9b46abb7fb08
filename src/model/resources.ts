/** Amounts by resource name: millicores for `cpu`, whole units (bytes, devices) for the rest. */
export type Resources = Readonly<Record<string, number>>;

export const CPU = "cpu";
export const MEMORY = "memory";
export const PODS = "pods";
export const EPHEMERAL_STORAGE = "ephemeral-storage";
export const NVIDIA_GPU = "nvidia.com/gpu";

const GPU_RESOURCES = [NVIDIA_GPU, "amd.com/gpu", "gpu.intel.com/xe", "habana.ai/gaudi", "microsoft.com/directx"];

/** A lookup by a name that varies is several times slower, and nearly all are of these two. */
export const amountOf = (resources: Resources, name: string): number =>
  (name === CPU ? resources.cpu : name === MEMORY ? resources.memory : resources[name]) ?? 0;

export function gpuResourceOf(resources: Resources): string | undefined {
  // Most have no extended resource, and looking up a name that is absent is slow.
  for (const name in resources) if (isExtended(name)) return GPU_RESOURCES.find((gpu) => amountOf(resources, gpu) > 0);
  return undefined;
}

export function gpuCountOf(resources: Resources): number {
  const name = gpuResourceOf(resources);
  return name ? amountOf(resources, name) : 0;
}

/** Adds `times` copies of `amounts` to a running total. */
export function accumulate(total: Record<string, number>, amounts: Resources, times = 1): void {
  for (const name in amounts) total[name] = amountOf(total, name) + times * amountOf(amounts, name);
}

export function sumResources(parts: Iterable<Resources>): Resources {
  const total: Record<string, number> = {};
  for (const part of parts) accumulate(total, part);
  return total;
}

/** Device plugins name their resources under a domain. */
export const isExtended = (name: string): boolean => name.includes("/");

/** A GPU or the like, whole, in slices or shared. */
export const isAccelerator = (name: string): boolean =>
  GPU_RESOURCES.includes(name) || /^nvidia\.com\/(mig-|gpu)|\/.*gpu|^gpu\.|^aws\.amazon\.com\/neuron/.test(name);
