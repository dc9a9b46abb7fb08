/** The search for devices that meet all of a pod's claims at once, as kube-scheduler's structured allocator does it. */
import type { Allocation, ClaimSpec, DeviceConstraint, DeviceRequest } from "../../model/devices.ts";
import { getOrCreate } from "../memo.ts";
import { type Candidate, type Options, optionsOf, type Stock } from "./candidates.ts";
import { quantitiesOf } from "./capacity.ts";
import { Ledger } from "./ledger.ts";

/** `detail` completes "claim NAME ...", for the claim of this index. */
export interface Refusal {
  readonly claim: number;
  readonly detail: string;
  readonly barren?: boolean;
}

/** One request of one claim, with its alternatives. */
interface Slot {
  readonly claim: number;
  readonly alternatives: readonly DeviceRequest[];
  readonly constraints: readonly DeviceConstraint[];
}

interface Pick {
  readonly claim: number;
  readonly request: DeviceRequest;
  readonly candidate: Candidate;
}

const MOST_PER_CLAIM = 32;
/** Devices looked at in one search. The scheduler's has a time limit. */
const MOST_STEPS = 200_000;

/** Text that is equal for equal values of one type. */
function valueOf({ device: { attributes, driver } }: Candidate, name: string): string | undefined {
  const short = name.startsWith(`${driver}/`) ? name.slice(driver.length + 1) : name;
  const key = [name, short].find((each) => Object.hasOwn(attributes, each));
  return key === undefined ? undefined : JSON.stringify(attributes[key]);
}

const binds = ({ requests }: DeviceConstraint, { name }: DeviceRequest): boolean =>
  requests.length === 0 || requests.some((named) => name === named || name.startsWith(`${named}/`));

class Search {
  readonly picks: Pick[] = [];
  refusal: Refusal | undefined;
  readonly #slots: readonly Slot[];
  readonly #stock: Stock;
  /** Without the picks, since options are kept for the whole search. */
  readonly #before: Ledger;
  readonly #ledger: Ledger;
  readonly #options = new Map<DeviceRequest, Options>();
  #steps = 0;

  constructor(slots: readonly Slot[], stock: Stock) {
    this.#slots = slots;
    this.#stock = stock;
    this.#before = new Ledger(stock.allocationsOn);
    this.#ledger = new Ledger(stock.allocationsOn);
  }

  /** Meets the requests from this one on. It stops early when it sets `refusal`. */
  fill(index: number): boolean {
    const slot = this.#slots[index];
    if (!slot) return true;
    const held = this.picks.filter(({ claim }) => claim === slot.claim).length;
    for (const request of slot.alternatives) {
      const { devices, needed, shortage = "", doubtful } = this.#optionsOf(request);
      if (doubtful) this.refusal ??= { claim: slot.claim, detail: shortage };
      if (this.refusal) return false;
      if (held + needed <= MOST_PER_CLAIM && this.#take(index, slot, request, devices, needed)) return true;
    }
    return false;
  }

  /** A request that fails even alone. Finding it first spares the search, and explains best. */
  hopeless(): Refusal | undefined {
    for (const { claim, alternatives } of this.#slots) {
      const telling = alternatives.find((request) => {
        const { shortage, doubtful } = this.#optionsOf(request);
        return doubtful ?? shortage === undefined;
      });
      const detail = this.#optionsOf(telling ?? (alternatives[0] as DeviceRequest)).shortage;
      if (detail === undefined) continue;
      if (telling) return { claim, detail };
      const barren = alternatives.every((request) => this.#optionsOf(request).devices.length === 0);
      return { claim, detail: alternatives.length > 1 ? `${detail}, and no alternative fits` : detail, barren };
    }
    return undefined;
  }

  #optionsOf(request: DeviceRequest): Options {
    return getOrCreate(this.#options, request, () => optionsOf(request, this.#stock, this.#before));
  }

  // Only later devices are tried after each pick, since the order within a request makes no difference.
  #take(index: number, slot: Slot, request: DeviceRequest, from: readonly Candidate[], needed: number): boolean {
    if (needed === 0) return this.fill(index + 1);
    this.#steps += from.length;
    if (this.#steps > MOST_STEPS) this.refusal ??= { claim: slot.claim, detail: "has too many combinations to try" };
    const open = from.filter((candidate) => this.#admits(slot, request, candidate));
    for (let i = 0; i + needed <= open.length && !this.refusal; i++) {
      const candidate = open[i] as Candidate;
      const { device, pool, share } = candidate;
      this.picks.push({ claim: slot.claim, request, candidate });
      this.#ledger.pick(device, pool, share, 1);
      if (this.#take(index, slot, request, open.slice(i + 1), needed - 1)) return true;
      this.#ledger.pick(device, pool, share, -1);
      this.picks.pop();
    }
    return false;
  }

  #admits({ claim, constraints }: Slot, request: DeviceRequest, candidate: Candidate): boolean {
    const { device, pool, share } = candidate;
    const isTaken = (pick: Pick): boolean =>
      pick.candidate.device === device && (!request.adminAccess || pick.claim === claim);
    if (!device.allowMultipleAllocations && this.picks.some(isTaken)) return false;
    if (this.#ledger.lackingCapacity(device, share) ?? this.#ledger.lackingCounter(device, pool)) return false;
    return constraints.every((constraint) => {
      if (!binds(constraint, request)) return true;
      const value = valueOf(candidate, constraint.attribute);
      const agrees = (pick: Pick): boolean =>
        pick.claim !== claim ||
        !binds(constraint, pick.request) ||
        (valueOf(pick.candidate, constraint.attribute) === value) === (constraint.kind === "match");
      return value !== undefined && this.picks.every(agrees);
    });
  }
}

function allocationOf(picks: readonly Pick[]): Allocation {
  const terms = [...new Set(picks.flatMap(({ candidate }) => candidate.reach ?? []))];
  const all = { labels: terms.flatMap(({ labels }) => labels), fields: terms.flatMap(({ fields }) => fields) };
  const held = picks.filter(({ request }) => !request.adminAccess).map(({ candidate }) => candidate);
  const shares = held
    .filter(({ device }) => device.allowMultipleAllocations)
    .map(({ device, share }) => ({ id: device.id, consumed: quantitiesOf(share) }));
  const alternatives = picks.map(({ request }) => request.name).filter((name) => name.includes("/"));
  return {
    devices: held.filter(({ device }) => !device.allowMultipleAllocations).map(({ device }) => device.id),
    shares: shares.length > 0 ? shares : undefined,
    alternatives: alternatives.length > 0 ? alternatives : undefined,
    nodeSelector: terms.length > 0 ? [all] : undefined,
  };
}

function faultOf({ requests, unmodelled }: ClaimSpec, { classes }: Stock): string | undefined {
  if (unmodelled) return `uses ${unmodelled}, which Bellows does not model`;
  const unknown = requests.flat().find(({ className }) => !classes.has(className));
  return unknown && `names the DeviceClass ${unknown.className}, which does not exist`;
}

/** An allocation for each claim, in their order. */
export function allocate(specs: readonly ClaimSpec[], stock: Stock): Allocation[] | Refusal {
  for (const [claim, spec] of specs.entries()) {
    const detail = faultOf(spec, stock);
    if (detail) return { claim, detail };
  }
  const slots = specs.flatMap(({ requests, constraints }, claim) =>
    requests.map((alternatives) => ({ claim, alternatives, constraints })),
  );
  const search = new Search(slots, stock);
  const hopeless = search.hopeless();
  if (hopeless) return hopeless;
  if (search.fill(0)) return specs.map((_, i) => allocationOf(search.picks.filter(({ claim }) => claim === i)));

  const bound = slots.find(({ constraints }) => constraints.length > 0);
  const attributes = bound?.constraints.map(({ attribute }) => attribute).join(" and ");
  const detail = bound
    ? `finds too few free devices that meet its constraint on ${attributes}`
    : "finds too few free devices for all of the pod's requests together";
  return search.refusal ?? { claim: bound?.claim ?? 0, detail };
}
