import type { ResourceSku } from "@azure/arm-compute";
import { HOUR_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import { TtlCache } from "../shared/cache.ts";
import type { ScaleSetApi } from "./api.ts";
import { ArmError } from "./errors.ts";

export interface Size {
  readonly name: string;
  readonly cpus: number;
  readonly memoryGib: number;
  readonly gpus: number;
  readonly arch: "amd64" | "arm64";
}

const SIZE_NAME = /^standard_(ds?|es?|f)(\d+)(?:-(\d+))?([a-z]*)(?:_v(\d+))?(?:_promo)?$/i;
// In the first two generations of the D family the number is a rank, not a count of cores.
const EARLY_D_SIZES = new Map([
  [1, [1, 3.5]],
  [2, [2, 7]],
  [3, [4, 14]],
  [4, [8, 28]],
  [5, [16, 56]],
  [11, [2, 14]],
  [12, [4, 28]],
  [13, [8, 56]],
  [14, [16, 112]],
  [15, [20, 140]],
]);

/** What Azure's naming rules say of a size in the general families D, E and F. It errs on the small side. */
export function sizeFromName(name: string): Size | undefined {
  const [, series = "", digits, constrained, features = "", generation = "1"] =
    SIZE_NAME.exec(name.toLowerCase()) ?? [];
  if (digits === undefined) return undefined;
  const number = Number(digits);
  let [cpus, memoryGib]: (number | undefined)[] = [number, 2 * number];
  if (series.startsWith("e")) memoryGib = Math.min(8 * number, 432);
  else if (series.startsWith("d") && Number(generation) <= 2) [cpus, memoryGib] = EARLY_D_SIZES.get(number) ?? [];
  else if (series.startsWith("d") && !features.includes("l")) memoryGib = Math.min(4 * number, 208);
  if (!cpus || !memoryGib) return undefined;
  return {
    name,
    cpus: Number(constrained ?? cpus),
    memoryGib,
    gpus: 0,
    arch: features.includes("p") ? "arm64" : "amd64",
  };
}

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
  readonly #api: ScaleSetApi;
  readonly #catalogs: TtlCache<ReadonlyMap<string, Size>>;

  constructor(clock: Clock, api: ScaleSetApi) {
    this.#api = api;
    this.#catalogs = new TtlCache(clock, { ttlMs: 24 * HOUR_MS, retryMs: HOUR_MS, keepOnError: true });
  }

  async find(location: string, name: string, warnings: string[], signal: AbortSignal): Promise<Size | undefined> {
    let cause = `${location} does not list it`;
    try {
      const load = async () => new Map((await this.#api.skus(location, signal)).flatMap(sizesOf));
      const catalog = await this.#catalogs.get(location, load);
      const size = catalog.get(name.toLowerCase()) ?? catalog.get(name.toLowerCase().replace(/_promo$/, ""));
      if (size) return size;
    } catch (error) {
      // Only a denial is worth remembering for an hour.
      if (!(error instanceof ArmError && error.status === 403)) this.#catalogs.delete(location);
      cause = `the list of sizes takes Microsoft.Compute/skus/read (${messageOf(error)})`;
    }
    const guess = sizeFromName(name);
    warnings.push(`size ${name} is ${guess ? "judged by its name" : "unknown"}: ${cause}`);
    return guess;
  }
}
