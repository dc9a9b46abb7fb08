import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import { TtlCache } from "../shared/cache.ts";
import type { OciApi } from "./api.ts";
import type { Blueprint } from "./pool.ts";

export interface Hardware {
  readonly arch: "amd64" | "arm64";
  readonly ocpus: number;
  readonly vcpus: number;
  readonly memoryGib: number;
  readonly gpus: number;
}

interface ListedShape {
  readonly ocpus: number | undefined;
  readonly memoryGib: number | undefined;
  readonly memoryGibPerOcpu: number | undefined;
  readonly gpus: number | undefined;
}

// Not every "A" is Arm: VM.GPU.A10.1 has Intel cores.
const ARM = /\.Standard\.A\d|\.GPU\.GB\d/;
const ONE_THREAD_PER_OCPU = /\.Standard\.A1\.|\.GPU\.GB\d/;

/** Works out a machine's size from its shape and the shape's configuration. */
export class Shapes {
  readonly #api: OciApi;
  readonly #catalogs: TtlCache<Map<string, ListedShape>>;

  constructor(api: OciApi, clock: Clock) {
    this.#api = api;
    this.#catalogs = new TtlCache(clock, { ttlMs: 6 * HOUR_MS, retryMs: 5 * MINUTE_MS, keepOnError: true });
  }

  async hardwareOf(blueprint: Blueprint, compartmentId: string, signal: AbortSignal): Promise<Hardware> {
    const { shape } = blueprint;
    const threads = ONE_THREAD_PER_OCPU.test(shape) ? 1 : 2;
    const stated = blueprint.ocpus || (blueprint.vcpus ?? 0) / threads;
    const complete = stated && blueprint.memoryGib && !shape.includes("GPU");
    const listed = complete ? undefined : (await this.#catalog(compartmentId, signal)).get(shape);

    const ocpus = stated || listed?.ocpus;
    const byDefault = ocpus && listed?.memoryGibPerOcpu ? ocpus * listed.memoryGibPerOcpu : listed?.memoryGib;
    const memoryGib = blueprint.memoryGib || byDefault;
    if (!ocpus || !memoryGib) throw new Error("the compartment does not offer it");
    return {
      arch: ARM.test(shape) ? "arm64" : "amd64",
      ocpus,
      vcpus: ocpus * threads,
      memoryGib,
      gpus: listed?.gpus ?? 0,
    };
  }

  #catalog(compartmentId: string, signal: AbortSignal): Promise<Map<string, ListedShape>> {
    return this.#catalogs.get(compartmentId, async () => {
      const shapes = await this.#api.list("compute", "ListShapes", signal, (client, paging) =>
        client.listShapes({ compartmentId, ...paging }),
      );
      return new Map(
        shapes.map(({ shape, ocpus, memoryInGBs, memoryOptions, gpus }) => [
          shape,
          { ocpus, memoryGib: memoryInGBs, memoryGibPerOcpu: memoryOptions?.defaultPerOcpuInGBs, gpus },
        ]),
      );
    });
  }
}
