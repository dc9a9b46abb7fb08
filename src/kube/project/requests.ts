/** A pod's effective request, as kube-scheduler computes it. Sums are exact, and rounded up once. */
import { MIB, nanosToAmount, parseNanos } from "../../model/quantity.ts";
import { CPU, MEMORY, PODS, type Resources } from "../../model/resources.ts";
import type { ApiContainer, ApiPodSpec, ApiPodStatus, Quantities } from "./api.ts";
import { conditionOf } from "./metadata.ts";
import { NONE, remembering, sorted } from "./share.ts";

type Nanos = Map<string, bigint>;

const NANOS_PER_UNIT = 1_000_000_000n;
/** What scoring counts for a container that states no request. */
const SCORING_DEFAULTS: ReadonlyMap<string, bigint> = new Map([
  [CPU, NANOS_PER_UNIT / 10n],
  [MEMORY, BigInt(200 * MIB) * NANOS_PER_UNIT],
]);

const nanosIn = remembering(parseNanos);

function nanosOf(name: string, quantity: string | number): bigint {
  const nanos = nanosIn(String(quantity));
  if (nanos === undefined || nanos < 0n) throw new Error(`${name}: "${quantity}" is not a quantity of 0 or more`);
  return nanos;
}

function read(quantities: Quantities | undefined): Nanos {
  const nanos: Nanos = new Map();
  for (const name in quantities) nanos.set(name, nanosOf(name, quantities[name] ?? 0));
  return nanos;
}

function add(total: Nanos, more: Nanos): Nanos {
  for (const [name, nanos] of more) total.set(name, (total.get(name) ?? 0n) + nanos);
  return total;
}

function raise(total: Nanos, floor: Nanos): Nanos {
  for (const [name, nanos] of floor) if (nanos > (total.get(name) ?? -1n)) total.set(name, nanos);
  return total;
}

export const amountIn = (name: string, quantity: string | number | undefined): number =>
  nanosToAmount(name, nanosOf(name, quantity ?? 0));

export function resourcesIn(quantities: Quantities | undefined): Resources {
  const amounts: Record<string, number> = {};
  for (const name in quantities) amounts[name] = amountIn(name, quantities[name]);
  return sorted(amounts);
}

export const isSidecar = (container: ApiContainer): boolean => container.restartPolicy === "Always";

const isPodLevelResource = (name: string): boolean => name === CPU || name === MEMORY || name.startsWith("hugepages-");

const isInfeasible = (status: ApiPodStatus | undefined): boolean =>
  conditionOf(status?.conditions, "PodResizePending")?.reason === "Infeasible";

/** While it is resized in place, a container holds the larger of what it asks for and what it has. */
function heldBy(container: ApiContainer, status: ApiPodStatus | undefined): Nanos {
  const named = ({ name }: { readonly name?: string }): boolean => name === container.name;
  const actual = status?.containerStatuses?.find(named) ?? status?.initContainerStatuses?.find(named);
  if (!actual?.resources) return read(container.resources?.requests);
  const held = raise(read(actual.resources.requests), read(actual.allocatedResources));
  return isInfeasible(status) ? held : raise(held, read(container.resources?.requests));
}

/** From 1.36 the kubelet reports what the whole pod has, which then counts in place of its containers' reports. */
function heldByPod(status: ApiPodStatus | undefined): Nanos | undefined {
  const [applied, allocated] = [status?.resources?.requests, status?.allocatedResources];
  return applied && allocated ? raise(read(applied), read(allocated)) : undefined;
}

interface Total {
  readonly nanos: Nanos;
  /** Some container states no cpu or no memory. */
  readonly hasGaps: boolean;
}

function total(spec: ApiPodSpec, status: ApiPodStatus | undefined, defaults: readonly [string, bigint][]): Total {
  let hasGaps = false;
  const filled = (nanos: Nanos): Nanos => {
    hasGaps ||= !nanos.has(CPU) || !nanos.has(MEMORY);
    for (const [name, amount] of defaults) if (!nanos.has(name)) nanos.set(name, amount);
    return nanos;
  };
  const held = heldByPod(status);
  const requestsOf = (container: ApiContainer): Nanos => filled(heldBy(container, held ? undefined : status));
  const nanos: Nanos = new Map();
  const startingPeak: Nanos = new Map();
  for (const container of spec.initContainers ?? NONE) {
    if (isSidecar(container)) add(nanos, requestsOf(container));
    else raise(startingPeak, add(requestsOf(container), nanos));
  }
  for (const container of spec.containers ?? NONE) add(nanos, requestsOf(container));
  raise(nanos, startingPeak);
  for (const [name, amount] of read(spec.resources?.requests)) if (isPodLevelResource(name)) nanos.set(name, amount);
  // A resize that the node can never grant does not count.
  if (held && isInfeasible(status)) for (const name of held.keys()) nanos.delete(name);
  if (held) raise(nanos, held);
  return { nanos: add(nanos, read(spec.overhead)), hasGaps };
}

function rounded(nanos: Nanos, keep: (name: string) => boolean): Resources {
  const amounts: Record<string, number> = {};
  for (const [name, amount] of nanos) if (amount > 0n && keep(name)) amounts[name] = nanosToAmount(name, amount);
  return sorted(amounts);
}

export function effectiveRequests(
  spec: ApiPodSpec,
  status?: ApiPodStatus,
): { readonly requests: Resources; readonly scoringRequests: Resources } {
  const { nanos, hasGaps } = total(spec, status, NONE);
  let scoring = nanos;
  if (hasGaps) {
    // With pod-level requests, a default is used only for a resource that nothing in the pod names.
    const podLevel = Object.keys(spec.resources?.requests ?? {}).some(isPodLevelResource);
    const defaults = [...SCORING_DEFAULTS].filter(([name]) => !podLevel || !nanos.has(name));
    scoring = total(spec, status, defaults).nanos;
  }
  return {
    requests: rounded(nanos, (name) => name !== PODS),
    scoringRequests: rounded(scoring, (name) => SCORING_DEFAULTS.has(name)),
  };
}
