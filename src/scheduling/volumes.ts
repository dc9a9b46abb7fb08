import type { Cluster } from "../model/cluster.ts";
import { profileOf } from "../model/control-plane.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Pod } from "../model/pod.ts";
import type { Claim, Volume } from "../model/storage.ts";
import { AvailableVolumes } from "./available-volumes.ts";
import { type ClaimNeed, claimNeeds, type VolumeMisfit } from "./claims.ts";
import { getOrCreate } from "./memo.ts";
import type { ClaimRule, MutableNodeInfo, NodeInfos, Reservation } from "./node-info.ts";
import { Provisioning } from "./provisioning.ts";
import { Tally } from "./tally.ts";
import { affinityAdmits, zoneAdmits } from "./volume-topology.ts";

/** What a waiting claim gets: a volume that exists, or else a new one for this node. */
interface Binding {
  readonly volume: Volume | undefined;
  readonly nodeName: string;
}

const sizeOf = (need: ClaimNeed): number => (need.kind === "waiting" ? need.claim.bytes : 0);

/** The VolumeBinding and VolumeZone filters, and the rule of ReadWriteOncePod. */
export class Volumes implements ClaimRule {
  readonly #cluster: Cluster;
  readonly #hosts: NodeInfos;
  readonly #provisioning: Provisioning;
  readonly #needs = new Map<Pod, ClaimNeed[]>();
  readonly #placedUsers = new Tally();
  readonly #takenVolumes = new Tally();
  readonly #bindings = new Map<string, Binding>();
  #stock: AvailableVolumes | undefined;

  constructor(cluster: Cluster, hosts: NodeInfos) {
    this.#cluster = cluster;
    this.#hosts = hosts;
    this.#provisioning = new Provisioning(cluster);
  }

  check(pod: Pod, host: MutableNodeInfo): Misfit | undefined {
    return pod.volumes.length === 0 ? undefined : this.#bind(pod, host, new Map());
  }

  reserve(pod: Pod, host: MutableNodeInfo): Reservation | undefined {
    if (pod.volumes.length === 0) return undefined;
    const chosen = new Map<string, Binding>();
    this.#bind(pod, host, chosen);
    const keys = this.#needsOf(pod).flatMap((need) => (need.kind === "blocked" ? [] : need.claim.key));
    const bindings = keys.map((key) => ({
      key,
      binding: this.#bindings.get(key) ?? chosen.get(key) ?? { volume: undefined, nodeName: host.name },
    }));
    return (sign) => {
      for (const { key, binding } of bindings) {
        this.#placedUsers.add(key, sign);
        this.#takenVolumes.add(binding.volume?.key, sign);
        if (this.#placedUsers.of(key) > 0) this.#bindings.set(key, binding);
        else this.#bindings.delete(key);
      }
    };
  }

  // The smallest claim chooses first, so that it does not take the volume that a larger one needs.
  #needsOf(pod: Pod): ClaimNeed[] {
    return getOrCreate(this.#needs, pod, () => claimNeeds(this.#cluster, pod).sort((a, b) => sizeOf(a) - sizeOf(b)));
  }

  #bind(pod: Pod, host: MutableNodeInfo, chosen: Map<string, Binding>): Misfit | undefined {
    for (const need of this.#needsOf(pod)) {
      const why = this.#obstacle(pod, need, host, chosen);
      if (why) return { rule: "volume", claim: need.name, why };
    }
    return undefined;
  }

  #obstacle(
    pod: Pod,
    need: ClaimNeed,
    host: MutableNodeInfo,
    chosen: Map<string, Binding>,
  ): VolumeMisfit["why"] | undefined {
    if (need.kind === "blocked") return need.why;
    const { claim } = need;
    const { node } = host;
    const off = profileOf(this.#cluster.controlPlane, pod.shape.schedulerName).disabledFilters;
    if (!off.VolumeRestrictions && this.#heldByAnother(claim, pod)) return "in-use";
    if (need.kind === "bound") {
      return affinityAdmits(need.volume, node) && (off.VolumeZone || zoneAdmits(need.volume, node))
        ? undefined
        : "elsewhere";
    }

    const binding = this.#bindings.get(claim.key);
    if (binding?.volume) return affinityAdmits(binding.volume, node) ? undefined : "elsewhere";
    const pinnedTo = binding?.nodeName ?? claim.selectedNode;
    if (pinnedTo !== undefined && pinnedTo !== host.name) return "elsewhere";
    const volume = pinnedTo === undefined ? this.#freeVolume(claim, host, chosen) : undefined;
    // The scheduler looks for a volume for each mention of a claim, even when a pod names one claim twice.
    chosen.set(chosen.has(claim.key) ? `${claim.key} ${chosen.size}` : claim.key, { volume, nodeName: host.name });
    return volume ? undefined : this.#provisioning.obstacle(claim, need.storageClass, host);
  }

  #freeVolume(claim: Claim, host: MutableNodeInfo, chosen: Map<string, Binding>): Volume | undefined {
    const taken = (volume: Volume): boolean =>
      this.#takenVolumes.of(volume.key) > 0 || [...chosen.values()].some((binding) => binding.volume === volume);
    return (this.#stock ??= new AvailableVolumes(this.#cluster)).match(claim, host.node, taken);
  }

  #heldByAnother(claim: Claim, pod: Pod): boolean {
    if (!claim.accessModes.includes("ReadWriteOncePod")) return false;
    if (this.#placedUsers.of(claim.key) > 0) return true;
    return [...this.#cluster.podsUsingClaim(claim.key)].some(
      (user) => user.key !== pod.key && this.#hosts.keeping(user),
    );
  }
}
