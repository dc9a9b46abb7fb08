/** The search for devices that meet all of a pod's claims at once, as kube-scheduler's structured allocator does it. */
import type { Allocation, ClaimSpec, DeviceClass, DeviceConstraint, DeviceRequest } from "../../model/devices.ts";
import { tolerates } from "../../model/taints.ts";
import { obtain } from "../memo.ts";
import type { Shelf, Stocked } from "./shelf.ts";

export interface Stock {
  readonly shelf: Shelf;
  readonly classes: ReadonlyMap<string, DeviceClass>;
  inUse(deviceId: string): boolean;
}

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
  readonly device: Stocked;
}

/** The devices that a request could have if it were alone, and how many it needs. */
interface Options {
  readonly devices: readonly Stocked[];
  readonly needed: number;
  readonly shortage?: string | undefined;
  /** The shortage is no plain lack, so a later alternative proves nothing. */
  readonly doubtful?: boolean;
}

const MOST_PER_CLAIM = 32;
/** Devices looked at in one search. The scheduler's has a time limit. */
const MOST_STEPS = 200_000;

const doubt = (shortage: string): Options => ({ devices: [], needed: 1, shortage, doubtful: true });

function optionsOf(request: DeviceRequest, stock: Stock): Options {
  const { shelf, classes } = stock;
  const { className, count, adminAccess, tolerations } = request;
  if (count === "all" && shelf.incompletePool) {
    return doubt(`asks for all devices while pool ${shelf.incompletePool} is being updated`);
  }
  const isFree = ({ id }: Stocked): boolean => adminAccess || !stock.inUse(id);
  const selected: Stocked[] = [];
  for (const device of count === "all" ? shelf.devices : shelf.devices.filter(isFree)) {
    const verdict = shelf.selects(request, classes.get(className)?.selectors ?? [], device);
    if (typeof verdict === "string") return doubt(`has a selector that cannot be evaluated: ${verdict}`);
    if (verdict) selected.push(device);
  }
  const unmodelled = selected.find(({ traits }) => traits.unmodelled)?.traits.unmodelled;
  if (unmodelled) return doubt(`selects devices with ${unmodelled}, which Bellows does not model`);

  const devices = selected.filter((each) => isFree(each) && each.taints.every((one) => tolerates(tolerations, one)));
  const needed = count === "all" ? Math.max(1, selected.length) : count;
  if (devices.length >= needed) return { devices, needed };
  const wanted = `${needed} matching ${needed === 1 ? "device" : "devices"} of class ${className}`;
  return { devices, needed, shortage: `needs ${wanted} and finds ${devices.length || "none"} free` };
}

/** Text that is equal for equal values of one type. */
function valueOf({ traits: { attributes, driver } }: Stocked, name: string): string | undefined {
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
  readonly #options = new Map<DeviceRequest, Options>();
  #steps = 0;

  constructor(slots: readonly Slot[], stock: Stock) {
    this.#slots = slots;
    this.#stock = stock;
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
    return obtain(this.#options, request, () => optionsOf(request, this.#stock));
  }

  // Only later devices are tried after each pick, since the order within a request makes no difference.
  #take(index: number, slot: Slot, request: DeviceRequest, from: readonly Stocked[], needed: number): boolean {
    if (needed === 0) return this.fill(index + 1);
    this.#steps += from.length;
    if (this.#steps > MOST_STEPS) this.refusal ??= { claim: slot.claim, detail: "has too many combinations to try" };
    const open = from.filter((device) => this.#admits(slot, request, device));
    for (let i = 0; i + needed <= open.length && !this.refusal; i++) {
      this.picks.push({ claim: slot.claim, request, device: open[i] as Stocked });
      if (this.#take(index, slot, request, open.slice(i + 1), needed - 1)) return true;
      this.picks.pop();
    }
    return false;
  }

  #admits({ claim, constraints }: Slot, request: DeviceRequest, device: Stocked): boolean {
    const isTaken = (pick: Pick): boolean => pick.device === device && (!request.adminAccess || pick.claim === claim);
    if (this.picks.some(isTaken)) return false;
    return constraints.every((constraint) => {
      if (!binds(constraint, request)) return true;
      const value = valueOf(device, constraint.attribute);
      const agrees = (pick: Pick): boolean =>
        pick.claim !== claim ||
        !binds(constraint, pick.request) ||
        (valueOf(pick.device, constraint.attribute) === value) === (constraint.kind === "match");
      return value !== undefined && this.picks.every(agrees);
    });
  }
}

function allocationOf(picks: readonly Pick[]): Allocation {
  const terms = [...new Set(picks.flatMap(({ device }) => device.reach ?? []))];
  const all = { labels: terms.flatMap(({ labels }) => labels), fields: terms.flatMap(({ fields }) => fields) };
  return {
    devices: picks.filter(({ request }) => !request.adminAccess).map(({ device }) => device.id),
    nodeSelector: terms.length > 0 ? [all] : undefined,
  };
}

function faultOf({ requests, unmodelled }: ClaimSpec, { classes, shelf }: Stock): string | undefined {
  if (unmodelled) return `uses ${unmodelled}, which Bellows does not model`;
  const unknown = requests.flat().find(({ className }) => !classes.has(className));
  if (unknown) return `names the DeviceClass ${unknown.className}, which does not exist`;
  return shelf.repeated && `meets a pool that lists ${shelf.repeated} twice`;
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
