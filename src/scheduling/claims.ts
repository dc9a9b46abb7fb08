import type { Cluster } from "../model/cluster.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Pod, VolumeUse } from "../model/pod.ts";
import type { Claim, StorageClass, Volume } from "../model/storage.ts";

export type VolumeMisfit = Extract<Misfit, { rule: "volume" }>;

/** What one of a pod's claims asks of a node. `name` is the claim's name within the pod's namespace. */
export type ClaimNeed = { readonly name: string } & (
  | { readonly kind: "bound"; readonly claim: Claim; readonly volume: Volume }
  /** WaitForFirstConsumer: it is bound once the pod has a node. */
  | { readonly kind: "waiting"; readonly claim: Claim; readonly storageClass: StorageClass }
  | { readonly kind: "blocked"; readonly why: "missing" | "unread" | "unbound" }
);

export const claimKeyOf = (pod: Pod, use: VolumeUse): string => `${pod.shape.namespace}/${use.claim}`;

/** A bound pod stands for its replacement, which gets new ephemeral claims. */
export function claimNeeds(cluster: Cluster, pod: Pod): ClaimNeed[] {
  return pod.volumes.flatMap((use) => needOf(cluster, pod, use) ?? []);
}

function needOf(cluster: Cluster, pod: Pod, use: VolumeUse): ClaimNeed | undefined {
  const name = use.claim;
  const moving = pod.nodeName !== undefined;
  const missing: ClaimNeed = { kind: "blocked", name, why: "missing" };
  // When storage objects cannot be listed, a pending pod is assumed to fit, and a running pod is not moved.
  const unknown = moving ? ({ ...missing, why: "unread" } as const) : undefined;

  const claim = cluster.get("persistentvolumeclaims", claimKeyOf(pod, use));
  if (!claim) return cluster.unread.has("persistentvolumeclaims") ? unknown : missing;
  const storageClass = cluster.get("storageclasses", claim.className);
  if (use.ephemeral && moving) {
    const fresh = { ...claim, volumeName: undefined, selectedNode: undefined, bound: false };
    if (storageClass) return { kind: "waiting", name, claim: fresh, storageClass };
    return cluster.unread.has("storageclasses") ? unknown : missing;
  }
  if (claim.unusable || (use.ephemeral && claim.ownerUid !== pod.key)) return missing;
  if (claim.bound) {
    const volume = cluster.get("persistentvolumes", claim.volumeName ?? "");
    if (volume) return { kind: "bound", name, claim, volume };
    return cluster.unread.has("persistentvolumes") ? unknown : missing;
  }
  if (!storageClass && cluster.unread.has("storageclasses")) return unknown;
  if (!storageClass?.waitsForConsumer || claim.volumeName) return { kind: "blocked", name, why: "unbound" };
  return { kind: "waiting", name, claim, storageClass };
}
