import type { Cluster } from "../model/cluster.ts";
import { gateIsTurnedOff } from "../model/control-plane.ts";
import type { Misfit } from "../model/misfit.ts";
import type { InlineDisk, Pod } from "../model/pod.ts";
import type { Volume } from "../model/storage.ts";
import { claimKeyOf } from "./claims.ts";
import { getOrCreate } from "./memo.ts";
import { type MutableNodeInfo, perRevision } from "./node-info.ts";
import { Tally } from "./tally.ts";

const MIGRATED_DRIVERS: Partial<Record<InlineDisk["kind"], string>> = {
  "aws-ebs": "ebs.csi.aws.com",
  "gce-pd": "pd.csi.storage.gke.io",
  "azure-disk": "disk.csi.azure.com",
};

/** The CSI driver of each volume, by the volume's unique name. */
type Attachments = Map<string, string>;

function attach(attachments: Attachments, driver: string | undefined, handle: string): void {
  if (driver) attachments.set(`${driver}/${handle}`, driver);
}

const handleOf = (volume: Volume): string => volume.handle ?? volume.key;

/** With `fresh`, the pod's ephemeral claims count as not yet provisioned. */
function attachmentsOf(cluster: Cluster, pod: Pod, fresh: boolean, into: Attachments = new Map()): Attachments {
  for (const disk of pod.shape.inlineDisks) attach(into, MIGRATED_DRIVERS[disk.kind], disk.id);
  for (const use of pod.volumes) {
    const claim = cluster.get("persistentvolumeclaims", claimKeyOf(pod, use));
    if (!claim) continue;
    const volume = fresh && use.ephemeral ? undefined : cluster.get("persistentvolumes", claim.volumeName ?? "");
    if (volume) attach(into, volume.driver, handleOf(volume));
    else attach(into, cluster.get("storageclasses", claim.className)?.provisioner, `claim ${claim.key}`);
  }
  return into;
}

const isMoving = (pod: Pod): boolean => pod.nodeName !== undefined;

/** The CSI drivers without which a node takes no pod that has their volumes. */
export function requiredCsiDrivers(cluster: Cluster): string[] {
  if (gateIsTurnedOff(cluster.controlPlane, "VolumeLimitScaling") || cluster.unread.has("csinodes")) return [];
  return [...cluster.all("csidrivers").values()].filter(({ requiredOnNode }) => requiredOnNode).map(({ key }) => key);
}

export const hasCsiDriver = (cluster: Cluster, nodeName: string, driver: string): boolean =>
  cluster.get("csinodes", nodeName)?.drivers?.includes(driver) ?? false;

/** The NodeVolumeLimits filter. */
export class AttachLimits {
  readonly #cluster: Cluster;
  readonly #wanted = new Map<Pod, Attachments>();
  readonly #requiredDrivers: readonly string[];
  #recordedByNode: Map<string, Attachments> | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#requiredDrivers = requiredCsiDrivers(cluster);
  }

  check(pod: Pod, host: MutableNodeInfo): Misfit | undefined {
    if (pod.volumes.length + pod.shape.inlineDisks.length === 0) return undefined;
    const missing = this.#requiredDrivers.length > 0 ? this.#missingDriver(pod, host) : undefined;
    if (missing !== undefined) return { rule: "csi-driver", driver: missing };
    const limits = host.plan ? host.plan.attachLimits : this.#cluster.get("csinodes", host.name)?.attachLimits;
    if (!limits) return undefined;
    const { mounted, slots } = this.#usage(host);
    const added = new Tally();
    for (const [name, driver] of this.#wantedBy(pod)) {
      const limit = limits[driver];
      if (limit === undefined || mounted.has(name)) continue;
      added.add(driver, 1);
      if (slots.of(driver) + added.of(driver) > limit) return { rule: "attach-limit", driver, limit };
    }
    return undefined;
  }

  #missingDriver(pod: Pod, { plan, name }: MutableNodeInfo): string | undefined {
    const isThere = (driver: string): boolean =>
      plan ? (plan.csiDrivers?.includes(driver) ?? true) : hasCsiDriver(this.#cluster, name, driver);
    return [...this.#wantedBy(pod).values()].find(
      (driver) => this.#requiredDrivers.includes(driver) && !isThere(driver),
    );
  }

  #wantedBy(pod: Pod): Attachments {
    return getOrCreate(this.#wanted, pod, () => attachmentsOf(this.#cluster, pod, isMoving(pod)));
  }

  readonly #usage = perRevision((host) => {
    const mounted: Attachments = new Map();
    const leaving: Attachments = new Map();
    for (const pod of host.load.pods) attachmentsOf(this.#cluster, pod, false, host.keeps(pod) ? mounted : leaving);
    for (const { pod } of host.assumedPods) for (const [name, driver] of this.#wantedBy(pod)) mounted.set(name, driver);
    const slots = new Tally();
    for (const driver of mounted.values()) slots.add(driver, 1);
    // A volume holds its slot until it is detached, which can be long after its pod has gone.
    const recorded = host.planned ? undefined : (this.#recordedByNode ??= this.#readAttachments()).get(host.name);
    for (const [name, driver] of recorded ?? []) if (!mounted.has(name) && !leaving.has(name)) slots.add(driver, 1);
    return { mounted, slots };
  });

  #readAttachments(): Map<string, Attachments> {
    const byNode = new Map<string, Attachments>();
    for (const { nodeName, driver, volumeName = "" } of this.#cluster.all("volumeattachments").values()) {
      const volume = this.#cluster.get("persistentvolumes", volumeName);
      if (!volume?.driver) continue;
      attach(
        getOrCreate(byNode, nodeName, () => new Map()),
        driver,
        handleOf(volume),
      );
    }
    return byNode;
  }
}
