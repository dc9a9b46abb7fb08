import type { Cluster } from "../../model/cluster.ts";
import { type ControlPlane, NEWEST_KNOWN_MINOR } from "../../model/control-plane.ts";
import { type Allocation, idsOf, type ResourceClaim } from "../../model/devices.ts";
import type { Misfit } from "../../model/misfit.ts";
import type { Pod } from "../../model/pod.ts";
import { DELETION_TAINT, hasTaint } from "../../model/taints.ts";
import { getOrCreate } from "../memo.ts";
import type { ClaimRule, MutableNodeInfo, NodeInfos, Reservation } from "../node-info.ts";
import { Tally } from "../tally.ts";
import { allocate } from "./allocator.ts";
import type { Stock } from "./candidates.ts";
import { classServing } from "./extended-resources.ts";
import { allocationsOf, claimsOn, reaches } from "./inventory.ts";
import { CLASS_PREFIX, type DeviceNeed, deviceNeeds, extendedNeeds } from "./needs.ts";
import { NodeDevices } from "./node-devices.ts";
import { presumedClaims } from "./presumed-claims.ts";
import { Selectors } from "./selectors.ts";
import { capacityLeft, freeDevicesOf, mostAllocations, singleAllocations } from "./supply.ts";

/** What one of a pod's claims has, or would get. */
export interface Grant {
  readonly claim: ResourceClaim;
  readonly allocation: Allocation;
  /** Other pods that name the claim get the same devices. */
  readonly shared: boolean;
}

type Unmet = Exclude<DeviceNeed, { kind: "blocked" }>;

const misfitOf = (claim: string, detail: string, unread?: true): Misfit => ({
  rule: "devices",
  claim,
  detail,
  ...(unread && { unread }),
});

const MOST_ALTERNATIVES = 8;

export const scoresAlternatives = ({ minor = NEWEST_KNOWN_MINOR }: ControlPlane): boolean => minor >= 35;

/** The DynamicResources score, before it is scaled: higher for earlier alternatives. */
export function alternativesScore(grants: readonly Grant[]): number {
  const ranks = grants.flatMap(({ claim, allocation }) =>
    claim.spec.requests.map((choices) => choices.findIndex(({ name }) => allocation.alternatives?.includes(name))),
  );
  return ranks.reduce((total, rank) => total + (rank < 0 ? 0 : MOST_ALTERNATIVES - rank), 0);
}

/** The DynamicResources filter. */
export class Devices implements ClaimRule {
  readonly #cluster: Cluster;
  readonly #hosts: NodeInfos;
  readonly #selectors = new Selectors();
  readonly #needs = new Map<Pod, DeviceNeed[]>();
  readonly #hasClasses: boolean;
  readonly #stocks = new WeakMap<MutableNodeInfo, Stock>();
  /** By device. The allocation of a shared claim is listed once for each of its pods. */
  readonly #reserved = new Map<string, Allocation[]>();
  readonly #placedUsers = new Tally();
  readonly #placed = new Map<string, Allocation>();

  constructor(cluster: Cluster, hosts: NodeInfos) {
    this.#cluster = cluster;
    this.#hosts = hosts;
    this.#hasClasses = cluster.all("deviceclasses").size > 0;
  }

  check(pod: Pod, host: MutableNodeInfo): Misfit | undefined {
    if (!this.#concerns(pod, host)) return undefined;
    const grants = this.grantsFor(pod, host);
    return Array.isArray(grants) ? undefined : grants;
  }

  reserve(pod: Pod, host: MutableNodeInfo): Reservation | undefined {
    const grants = this.#concerns(pod, host) && this.grantsFor(pod, host);
    if (!Array.isArray(grants)) return undefined;
    return (sign) => {
      for (const { claim, allocation, shared } of grants) {
        for (const id of idsOf(allocation)) {
          const reserved = getOrCreate(this.#reserved, id, () => []);
          if (sign > 0) reserved.push(allocation);
          else reserved.splice(reserved.lastIndexOf(allocation), 1);
        }
        if (!shared) continue;
        this.#placedUsers.add(claim.key, sign);
        if (this.#placedUsers.of(claim.key) > 0) this.#placed.set(claim.key, allocation);
        else this.#placed.delete(claim.key);
      }
    };
  }

  grantsFor(pod: Pod, host: MutableNodeInfo): Grant[] | Misfit {
    const grants: Grant[] = [];
    const unmet: Unmet[] = [];
    const stated = getOrCreate(this.#needs, pod, () => deviceNeeds(this.#cluster, pod));
    for (const need of [...stated, ...extendedNeeds(this.#cluster, pod, host.node, host.planned)]) {
      if (need.kind === "blocked") return misfitOf(need.name, need.detail, need.unread);
      const allocation = need.kind === "claim" ? this.#allocationOf(need.claim, pod) : undefined;
      if (!allocation) unmet.push(need);
      else if (reaches(host.node, allocation.nodeSelector))
        grants.push({ claim: need.claim, allocation, shared: true });
      else return misfitOf(need.name, "is tied to devices on another node");
    }
    if (unmet.length === 0) return grants;

    const specs = unmet.map(({ claim }) => claim.spec);
    const found = allocate(specs, this.#stockOf(host));
    if (!Array.isArray(found)) return { ...found, rule: "devices", claim: unmet[found.claim]?.name ?? "" };
    return grants.concat(
      unmet.map(({ claim, kind }, i) => ({ claim, allocation: found[i] as Allocation, shared: kind === "claim" })),
    );
  }

  /** Whether devices, and not the host's allocatable, would have to meet a request for this resource. */
  serves(resource: string, host: MutableNodeInfo): boolean {
    return this.#hasClasses && classServing(this.#cluster, resource, host.node) !== undefined;
  }

  /** What is free of a resource that devices serve, or of one named by `CLASS_PREFIX`. Undefined for any other. */
  free(host: MutableNodeInfo, resource: string): number | undefined {
    if (!resource.startsWith(CLASS_PREFIX)) {
      const served = this.#hasClasses ? classServing(this.#cluster, resource, host.node) : undefined;
      if (!served) return undefined;
      const stock = this.#stockOf(host);
      return singleAllocations(stock, freeDevicesOf(stock, this.#selectors, served), served);
    }
    const [className = "", capacity] = resource.slice(CLASS_PREFIX.length).split(" ");
    const [stock, deviceClass] = [this.#stockOf(host), this.#cluster.get("deviceclasses", className)];
    const free = deviceClass ? freeDevicesOf(stock, this.#selectors, deviceClass) : [];
    return capacity === undefined ? mostAllocations(free) : capacityLeft(stock, free, capacity);
  }

  #concerns({ devices, shape }: Pod, host: MutableNodeInfo): boolean {
    if (devices.length > 0) return true;
    return this.#hasClasses && Object.keys(shape.requests).some((resource) => this.serves(resource, host));
  }

  #stockOf(host: MutableNodeInfo): Stock {
    return getOrCreate(this.#stocks, host, () => {
      const cluster = this.#cluster;
      const shelf = new NodeDevices(cluster, this.#selectors, host.node, host.plan?.devices);
      const presumed = presumedClaims(cluster, host.node, () => shelf);
      const allocationsOn = (id: string): Allocation[] => {
        const lasting = [...claimsOn(cluster, id), ...(presumed.get(id) ?? [])].filter((claim) => this.#lasts(claim));
        return [...new Set([...allocationsOf(lasting), ...(this.#reserved.get(id) ?? [])])];
      };
      return { shelf, classes: cluster.all("deviceclasses"), allocationsOn };
    });
  }

  #allocationOf(claim: ResourceClaim, pod: Pod): Allocation | undefined {
    const replaced = pod.nodeName === undefined ? undefined : pod.key;
    return this.#placed.get(claim.key) ?? (this.#lasts(claim, replaced) ? claim.allocation : undefined);
  }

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
