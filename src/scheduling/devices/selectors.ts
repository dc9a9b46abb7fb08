import type { Cluster } from "../../model/cluster.ts";
import type { DeviceTraits } from "../../model/devices.ts";
import { getOrCreate } from "../memo.ts";
import { Tally } from "../tally.ts";
import type { Evaluation, Program } from "./cel.ts";
import { usesExtendedResources } from "./extended-resources.ts";

const MOST_KEPT = 1000;
/** What an evaluation costs beyond the ordinary counts against an allowance for each expression in each simulation. */
const ORDINARY_COST = 1000;
const ALLOWANCE = 1_000_000;

let compile: ((source: string) => Program) | undefined;
const programs = new Map<string, Program>();

/** Whether `loadCel` must be awaited before this cluster is planned for. Planning itself cannot wait. */
export const awaitsCel = (cluster: Cluster): boolean =>
  !compile && (cluster.all("resourceclaims").size > 0 || usesExtendedResources(cluster));

export async function loadCel(): Promise<void> {
  ({ compile } = await import("./cel.ts"));
}

/** Facts are immutable, so an expression is evaluated once for each device. */
function remembering(program: Program): Program {
  const known = new WeakMap<DeviceTraits, Evaluation>();
  return (device) => getOrCreate(known, device, program);
}

/** The selectors of one simulation. */
export class Selectors {
  readonly #excess = new Tally();

  /** Whether all of them hold, or else why one has no answer. */
  select(sources: readonly string[], device: DeviceTraits): boolean | string {
    for (const source of sources) {
      const result = this.#evaluate(source, device);
      if (result !== true) return result;
    }
    return true;
  }

  #evaluate(source: string, device: DeviceTraits): boolean | string {
    const load = compile;
    if (!load) return "the CEL library is not loaded";
    if (this.#excess.of(source) > ALLOWANCE) return "it is too costly";
    if (programs.size > MOST_KEPT) programs.clear();
    const { result, cost } = getOrCreate(programs, source, () => remembering(load(source)))(device);
    if (cost > ORDINARY_COST) this.#excess.add(source, cost);
    return result;
  }
}
