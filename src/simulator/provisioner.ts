import { HOSTNAME_LABEL, labelOf, selectorOf, ZONE_LABEL } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import { GIB } from "../model/quantity.ts";
import type { Claim, Volume } from "../model/storage.ts";
import { AvailableVolumes } from "../scheduling/available-volumes.ts";
import { type ClaimNeed, claimNeeds } from "../scheduling/claims.ts";
import type { World } from "./world.ts";

export interface StorageSpec {
  /** From the scheduler's choice of a node until the volume is there: no time unless given. */
  readonly provisionMs?: number;
  /** The node label whose value a new volume is tied to: the zone unless given. */
  readonly topologyKey?: string;
}

/** The volume controller and the CSI drivers. */
export class Provisioner {
  readonly #world: World;
  readonly #specs = new Map<string, StorageSpec>();

  constructor(world: World) {
    this.#world = world;
  }

  /** A class whose volumes are made once their pod has a node. */
  storageClass(name: string, spec: StorageSpec = {}): void {
    this.#specs.set(name, spec);
    const provisioner = `${name}.csi.example.com`;
    this.#world.put("storageclasses", { key: name, provisioner, waitsForConsumer: true, allowedTopologies: [] });
  }

  /** For pods with `claims: [NAME]`. A claim that exists stays as it is. */
  claim(name: string, className: string, namespace = "default"): void {
    const key = `${namespace}/${name}`;
    if (this.#world.state.get("persistentvolumeclaims", key)) return;
    const wish = { bytes: GIB, accessModes: ["ReadWriteOnce"], volumeMode: "Filesystem" };
    this.#world.put("persistentvolumeclaims", { key, className, bound: false, unusable: false, ...wish });
  }

  /** How long the pod would wait for its volumes once it has been given a node. */
  delayMs(pod: Pod): number {
    return Math.max(0, ...this.#waiting(pod).map(({ claim }) => this.#specs.get(claim.className)?.provisionMs ?? 0));
  }

  /** Names a node in the pod's waiting claims, or takes the name back. */
  select(pod: Pod, selectedNode: string | undefined): void {
    for (const { claim } of this.#waiting(pod))
      this.#world.patch("persistentvolumeclaims", claim.key, { selectedNode });
  }

  /** Gives the pod's waiting claims their volumes: a free one, or else a new one where the node is. */
  bind(pod: Pod, node: Node): void {
    const world = this.#world;
    for (const { claim, storageClass } of this.#waiting(pod)) {
      const volume =
        new AvailableVolumes(world.state).match(claim, node, () => false) ??
        this.#newVolume(claim, storageClass.provisioner, node);
      world.put("persistentvolumes", { ...volume, available: false, claim: claim.key });
      world.patch("persistentvolumeclaims", claim.key, { bound: true, volumeName: volume.key });
    }
  }

  #waiting(pod: Pod): Extract<ClaimNeed, { kind: "waiting" }>[] {
    return claimNeeds(this.#world.state, pod).filter((need) => need.kind === "waiting");
  }

  // A driver that tracks capacity is taken to keep its volumes on the node itself.
  #newVolume(claim: Claim, driver: string, node: Node): Volume {
    const { className, bytes, accessModes, volumeMode } = claim;
    const isLocal = this.#world.state.get("csidrivers", driver)?.tracksCapacity;
    const placeKey = this.#specs.get(className)?.topologyKey ?? (isLocal ? HOSTNAME_LABEL : ZONE_LABEL);
    const place = labelOf(node.labels, placeKey);
    const nodeAffinity = place === undefined ? undefined : [{ labels: selectorOf({ [placeKey]: place }), fields: [] }];
    const key = `pv-${claim.key.replace("/", "-")}`;
    return { key, labels: {}, className, bytes, accessModes, volumeMode, available: true, nodeAffinity, driver };
  }
}
