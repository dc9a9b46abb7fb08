/** The devices that one request could have if it were alone. */
import type { Allocation, DeviceClass, DeviceRequest } from "../../model/devices.ts";
import { tolerates } from "../../model/taints.ts";
import { type Amounts, consumptionOf } from "./capacity.ts";
import type { Ledger } from "./ledger.ts";
import type { NodeDevices, ReachableDevice } from "./node-devices.ts";

export interface Stock {
  readonly shelf: NodeDevices;
  readonly classes: ReadonlyMap<string, DeviceClass>;
  readonly allocationsOn: (deviceId: string) => readonly Allocation[];
}

export interface Candidate extends ReachableDevice {
  /** What the request would consume of the device's capacity. */
  readonly share: Amounts;
}

export interface Options {
  readonly devices: readonly Candidate[];
  readonly needed: number;
  readonly shortage?: string | undefined;
  /** The shortage is no plain lack, so a later alternative proves nothing. */
  readonly doubtful?: boolean;
}

const doubt = (shortage: string): Options => ({ devices: [], needed: 1, shortage, doubtful: true });

/** Completes "a matching device ...". */
function hindranceOf(
  { device, pool, taints }: ReachableDevice,
  request: DeviceRequest,
  ledger: Ledger,
): string | undefined {
  const taint = taints.find((each) => !tolerates(request.tolerations, each));
  if (taint) {
    const source = taint.rule === undefined ? "" : ` from DeviceTaintRule ${taint.rule}`;
    return `has the taint ${taint.key}${taint.value && `=${taint.value}`}:${taint.effect}${source}`;
  }
  const counter = ledger.lackingCounter(device, pool);
  return counter && `needs more of the shared counter ${counter} than other partitions leave`;
}

/** The device with the request's share of it, or else what completes "a matching device ...". */
function candidateOf(stocked: ReachableDevice, request: DeviceRequest, ledger: Ledger): Candidate | string {
  const share = consumptionOf(request, stocked.device);
  if (!share) {
    const asked = Object.entries(request.capacity ?? {}).map(([name, amount]) => `${amount} of ${name}`);
    return `cannot give ${asked.join(" and ") || "its default share"}`;
  }
  const lacking = ledger.lackingCapacity(stocked.device, share);
  return lacking === undefined ? { ...stocked, share } : `has too little ${lacking} left`;
}

export function optionsOf(request: DeviceRequest, { shelf, classes }: Stock, ledger: Ledger): Options {
  const { className, count, adminAccess } = request;
  if (count === "all" && shelf.faultyPool) return doubt(`asks for all devices while ${shelf.faultyPool}`);
  const isFree = ({ device }: ReachableDevice): boolean => adminAccess || !ledger.isTaken(device);
  const devices: Candidate[] = [];
  let matching = 0;
  let hindered: string | undefined;
  for (const stocked of count === "all" ? shelf.devices : shelf.devices.filter(isFree)) {
    const verdict = shelf.selects(request, classes.get(className)?.selectors ?? [], stocked);
    if (typeof verdict === "string") return doubt(`has a selector that cannot be evaluated: ${verdict}`);
    if (!verdict) continue;
    const { unmodelled } = stocked.device;
    if (unmodelled) return doubt(`selects devices with ${unmodelled}, which Bellows does not model`);
    // Capacity selects: "all" leaves out a device that has too little, but fails on one that is taken or tainted.
    const candidate = candidateOf(stocked, request, ledger);
    if (typeof candidate === "string") {
      hindered ??= candidate;
      continue;
    }
    matching++;
    if (!isFree(stocked)) continue;
    const hindrance = hindranceOf(stocked, request, ledger);
    if (hindrance) hindered ??= hindrance;
    else devices.push(candidate);
  }

  const needed = count === "all" ? Math.max(1, matching) : count;
  if (devices.length >= needed) return { devices, needed };
  const wanted = `${needed} matching ${needed === 1 ? "device" : "devices"} of class ${className}`;
  const cause = hindered ? `a matching device ${hindered}` : shelf.faultyPool;
  const shortage = `needs ${wanted} and finds ${devices.length || "none"} free${cause ? ` (${cause})` : ""}`;
  return { devices, needed, shortage };
}
