import { HOSTNAME_LABEL, labelOf, selectorOf, ZONE_LABEL } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Claim, Volume } from "../model/storage.ts";
import { claimNeeds } from "../scheduling/claims.ts";
import { VolumeStock } from "../scheduling/volume-stock.ts";
import type { World } from "./world.ts";

/** Gives the pod's waiting claims their volumes: a free one, or else a new one in the node's zone. */
export function bindClaims(world: World, pod: Pod, node: Node): void {
  for (const need of claimNeeds(world.state, pod)) {
    if (need.kind !== "waiting") continue;
    const { claim, storageClass } = need;
    const volume =
      new VolumeStock(world.state).match(claim, node, () => false) ??
      newVolume(world, claim, storageClass.provisioner, node);
    world.put("persistentvolumes", { ...volume, available: false, claim: claim.key });
    world.patch("persistentvolumeclaims", claim.key, { bound: true, volumeName: volume.key });
  }
}

// A driver that tracks capacity is taken to keep its volumes on the node itself.
function newVolume(world: World, claim: Claim, driver: string, node: Node): Volume {
  const { className, bytes, accessModes, volumeMode } = claim;
  const placeKey = world.state.get("csidrivers", driver)?.tracksCapacity ? HOSTNAME_LABEL : ZONE_LABEL;
  const place = labelOf(node.labels, placeKey);
  const nodeAffinity = place === undefined ? undefined : [{ labels: selectorOf({ [placeKey]: place }), fields: [] }];
  const key = `pv-${claim.key.replace("/", "-")}`;
  return { key, labels: {}, className, bytes, accessModes, volumeMode, available: true, nodeAffinity, driver };
}
