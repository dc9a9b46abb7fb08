import type { Cluster } from "../../model/cluster.ts";
import type { Allocation, ResourceClaim } from "../../model/devices.ts";
import type { Misfit } from "../../model/misfit.ts";
import type { Pod } from "../../model/pod.ts";
import { DELETION_TAINT, hasTaint } from "../../model/taints.ts";
import type { ClaimRule, HostState, Hosts, Reservation } from "../host.ts";
import { obtain } from "../memo.ts";
import { Tally } from "../tally.ts";
import { allocate } from "./allocator.ts";
import { claimsOn, reaches } from "./inventory.ts";
import { type DeviceNeed, deviceNeeds } from "./needs.ts";
import { Selectors } from "./selectors.ts";
import { Shelf } from "./shelf.ts";

/** What one of a pod's claims has, or would get. */
export interface Grant {
  readonly claim: ResourceClaim;
  readonly allocation: Allocation;
  /** Other pods that name the claim get the same devices. */
  readonly shared: boolean;
}

type Unmet = Exclude<DeviceNeed, { kind: "blocked" }>;

const misfitOf = (claim: string, detail: string): Misfit => ({ rule: "devices", claim, detail });

/** The DynamicResources filter. */
export class Devices implements ClaimRule {
  readonly #cluster: Cluster;
  readonly #hosts: Hosts;
  readonly #selectors = new Selectors();
  readonly #needs = new Map<Pod, DeviceNeed[]>();
  readonly #shelves = new WeakMap<HostState, Shelf>();
  readonly #taken = new Tally();
  readonly #placedUsers = new Tally();
  readonly #placed = new Map<string, Allocation>();

  constructor(cluster: Cluster, hosts: Hosts) {
    this.#cluster = cluster;
    this.#hosts = hosts;
  }

  check(pod: Pod, host: HostState): Misfit | undefined {
    if (pod.devices.length === 0) return undefined;
    const grants = this.grantsFor(pod, host);
    return Array.isArray(grants) ? undefined : grants;
  }

  reserve(pod: Pod, host: HostState): Reservation | undefined {
    const grants = pod.devices.length > 0 && this.grantsFor(pod, host);
    if (!Array.isArray(grants)) return undefined;
    return (sign) => {
      for (const { claim, allocation, shared } of grants) {
        for (const id of allocation.devices) this.#taken.add(id, sign);
        if (!shared) continue;
        this.#placedUsers.add(claim.key, sign);
        if (this.#placedUsers.of(claim.key) > 0) this.#placed.set(claim.key, allocation);
        else this.#placed.delete(claim.key);
      }
    };
  }

  grantsFor(pod: Pod, host: HostState): Grant[] | Misfit {
    const grants: Grant[] = [];
    const unmet: Unmet[] = [];
    for (const need of obtain(this.#needs, pod, () => deviceNeeds(this.#cluster, pod))) {
      if (need.kind === "blocked") return misfitOf(need.name, need.detail);
      const allocation = need.kind === "claim" ? this.#allocationOf(need.claim, pod) : undefined;
      if (!allocation) unmet.push(need);
      else if (reaches(host.node, allocation.nodeSelector))
        grants.push({ claim: need.claim, allocation, shared: true });
      else return misfitOf(need.name, "is tied to devices on another node");
    }
    if (unmet.length === 0) return grants;

    const stock = { shelf: this.#shelfOf(host), classes: this.#cluster.all("deviceclasses"), inUse: this.#inUse };
    const specs = unmet.map(({ claim }) => claim.spec);
    const found = allocate(specs, stock);
    if (!Array.isArray(found)) return { ...found, rule: "devices", claim: unmet[found.claim]?.name ?? "" };
    return grants.concat(
      unmet.map(({ claim, kind }, i) => ({ claim, allocation: found[i] as Allocation, shared: kind === "claim" })),
    );
  }

  freeOfClass(host: HostState, className: string): number {
    const { selectors = [] } = this.#cluster.get("deviceclasses", className) ?? {};
    const free = this.#shelfOf(host).devices.filter(({ id }) => !this.#inUse(id));
    return free.filter(({ traits }) => this.#selectors.select(selectors, traits) === true).length;
  }

  #shelfOf(host: HostState): Shelf {
    return obtain(this.#shelves, host, () => new Shelf(this.#cluster, this.#selectors, host));
  }

  #allocationOf(claim: ResourceClaim, pod: Pod): Allocation | undefined {
    const replaced = pod.nodeName === undefined ? undefined : pod.key;
    return this.#placed.get(claim.key) ?? (this.#lasts(claim, replaced) ? claim.allocation : undefined);
  }

  readonly #inUse = (id: string): boolean =>
    this.#taken.of(id) > 0 || claimsOn(this.#cluster, id).some((claim) => this.#lasts(claim));

  /** A claim gives its devices back once the last pod that it was reserved for has gone. */
  #lasts({ users, heldByOther }: ResourceClaim, replaced?: string): boolean {
    return Boolean(heldByOther) || users.length === 0 || users.some((uid) => uid !== replaced && this.#stays(uid));
  }

  // The scheduler preempts nobody for a device, so lifting a pod frees its devices only if its node is going.
  #stays(uid: string): boolean {
    const pod = this.#cluster.get("pods", uid);
    if (pod?.nodeName === undefined) return pod !== undefined;
    const host = this.#hosts.named(pod.nodeName);
    return host !== undefined && (host.keeps(pod) || !hasTaint(host.node.taints, DELETION_TAINT));
  }
}
