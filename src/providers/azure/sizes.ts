import type { ResourceSku } from "@azure/arm-compute";
import { HOUR_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import { TtlCache } from "../shared/cache.ts";
import { type Arm, collect } from "./arm.ts";
import { faultOf } from "./errors.ts";
import { type Size, sizeFromName } from "./size-names.ts";

function sizesOf({ resourceType, name, capabilities = [] }: ResourceSku): [string, Size][] {
  const stated = new Map(capabilities.map((capability) => [capability.name, capability.value]));
  // A constrained size has fewer cores than it is built on.
  const cpus = Number(stated.get("vCPUsAvailable") ?? stated.get("vCPUs"));
  if (resourceType !== "virtualMachines" || !name || !cpus) return [];
  const arch = stated.get("CpuArchitectureType")?.toLowerCase() === "arm64" ? "arm64" : "amd64";
  const size = {
    name,
    cpus,
    memoryGib: Number(stated.get("MemoryGB") ?? 0),
    gpus: Number(stated.get("GPUs") ?? 0),
    arch,
  } as const;
  return [[name.toLowerCase(), size]];
}

/** The sizes on sale, by location. */
export class Sizes {
  readonly #arm: Arm;
  readonly #catalogs: TtlCache<ReadonlyMap<string, Size>>;

  constructor(clock: Clock, arm: Arm) {
    this.#arm = arm;
    const isLasting = (error: unknown): boolean => faultOf(error).status === 403;
    this.#catalogs = new TtlCache(clock, { ttlMs: 24 * HOUR_MS, retryMs: HOUR_MS, isLasting, keepOnError: true });
  }

  async find(location: string, name: string, warnings: string[], signal: AbortSignal): Promise<Size | undefined> {
    let cause = `${location} does not list it`;
    try {
      const options = { filter: `location eq '${location}'`, abortSignal: signal };
      const load = async () => new Map((await collect(this.#arm.compute.resourceSkus.list(options))).flatMap(sizesOf));
      const catalog = await this.#catalogs.get(location, load);
      const size = catalog.get(name.toLowerCase()) ?? catalog.get(name.toLowerCase().replace(/_promo$/, ""));
      if (size) return size;
    } catch (error) {
      cause = `the list of sizes takes Microsoft.Compute/skus/read (${messageOf(error)})`;
    }
    const guess = sizeFromName(name);
    warnings.push(`size ${name} is ${guess ? "judged by its name" : "unknown"}: ${cause}`);
    return guess;
  }
}
