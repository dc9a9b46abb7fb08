import type { Cluster } from "../model/cluster.ts";
import { selects } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Claim, Volume } from "../model/storage.ts";
import { getOrCreate } from "./memo.ts";
import { SelectorIndex } from "./selector-index.ts";
import { affinityAdmits } from "./volume-topology.ts";

const holds = (volume: Volume, claim: Claim): boolean =>
  volume.className === claim.className && volume.bytes >= claim.bytes && volume.volumeMode === claim.volumeMode;

/** The PersistentVolumes that a waiting claim could get. */
export class AvailableVolumes {
  readonly #reserved = new Map<string, Volume[]>();
  readonly #free = new SelectorIndex<Volume>();
  readonly #freeByNode = new WeakMap<Node, Volume[]>();

  constructor(cluster: Cluster) {
    for (const volume of cluster.all("persistentvolumes").values()) {
      if (volume.claim !== undefined) {
        const waits = cluster.get("persistentvolumeclaims", volume.claim)?.bound === false;
        if (waits) getOrCreate(this.#reserved, volume.claim, () => []).push(volume);
      } else if (volume.available) {
        for (const term of volume.nodeAffinity ?? [{ labels: [] }]) this.#free.add(term.labels, volume);
      }
    }
  }

  reservedFor(claim: Claim): Volume | undefined {
    return this.#reserved.get(claim.key)?.find((volume) => holds(volume, claim));
  }

  /** The volume reserved for the claim, or else the smallest that suits it. */
  match(claim: Claim, node: Node, taken: (volume: Volume) => boolean): Volume | undefined {
    const reserved = this.reservedFor(claim);
    if (reserved) return affinityAdmits(reserved, node) ? reserved : undefined;
    return getOrCreate(this.#freeByNode, node, this.#within).find(
      (volume) =>
        holds(volume, claim) &&
        !taken(volume) &&
        claim.accessModes.every((mode) => volume.accessModes.includes(mode)) &&
        selects(claim.selector ?? [], volume.labels),
    );
  }

  readonly #within = (node: Node): Volume[] => {
    const near = new Set<Volume>();
    this.#free.visit(node.labels, (volume) => near.add(volume));
    return [...near].filter((volume) => affinityAdmits(volume, node)).sort((a, b) => a.bytes - b.bytes);
  };
}
