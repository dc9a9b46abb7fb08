/** GPUs that a driver publishes as devices, and that pods take by claims and not by requests. */
import type { Cluster } from "../../model/cluster.ts";
import {
  type CounterSets,
  counterSetsOf,
  type Device,
  type Quantities,
  type ResourceSlice,
} from "../../model/devices.ts";
import { parseNanos } from "../../model/quantity.ts";

export interface ClaimedGpus {
  /** The partitions of one counter set are one GPU. */
  count: number;
  /** How many of them each pod holds, by its key. */
  readonly held: Map<string, number>;
}

function largestShare(taken: Quantities, whole: Quantities = {}): number {
  const amount = (text = "0"): number => Number(parseNanos(text) ?? 0);
  const shares = Object.entries(taken).map(([name, text]) => amount(text) / amount(whole[name]));
  return Math.max(0, ...shares.filter(Number.isFinite));
}

const sizeOf = ({ consumesCounters }: Device, sets: CounterSets): number =>
  consumesCounters
    ? Object.entries(consumesCounters).reduce((sum, [set, taken]) => sum + largestShare(taken, sets[set]), 0)
    : 1;

/** By the name of the node. */
export function claimedGpusIn(cluster: Cluster): Map<string, ClaimedGpus> {
  const pools = new Map<string, ResourceSlice[]>();
  for (const slice of cluster.sorted("resourceslices")) {
    if (slice.nodeName === undefined || !slice.pool.startsWith("gpu.")) continue;
    const known = pools.get(slice.pool) ?? [];
    const lead = slice.generation - (known[0]?.generation ?? -Infinity);
    if (lead >= 0) pools.set(slice.pool, lead > 0 ? [slice] : [...known, slice]);
  }

  const nodes = new Map<string, ClaimedGpus>();
  const devices = new Map<string, { device: Device; size: number; gpus: ClaimedGpus }>();
  for (const slices of pools.values()) {
    const [name, sets] = [slices[0]?.nodeName ?? "", counterSetsOf(slices)];
    const gpus = nodes.get(name) ?? { count: 0, held: new Map() };
    nodes.set(name, gpus);
    gpus.count += Object.keys(sets).length;
    for (const device of slices.flatMap((slice) => slice.devices)) {
      if (!device.consumesCounters) gpus.count++;
      devices.set(device.id, { device, size: sizeOf(device, sets), gpus });
    }
  }

  for (const { allocation, users } of devices.size > 0 ? cluster.all("resourceclaims").values() : []) {
    const whole = (allocation?.devices ?? []).map((id) => ({ id, consumed: undefined }));
    for (const { id, consumed } of [...whole, ...(allocation?.shares ?? [])]) {
      const found = devices.get(id);
      if (!found) continue;
      const { device, size, gpus } = found;
      const each = (size * (consumed ? largestShare(consumed, device.capacity) : 1)) / users.length;
      for (const user of users) gpus.held.set(user, (gpus.held.get(user) ?? 0) + each);
    }
  }
  return nodes;
}
