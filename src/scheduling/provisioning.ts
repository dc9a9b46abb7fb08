import type { Cluster } from "../model/cluster.ts";
import { HOSTNAME_LABEL, selects } from "../model/labels.ts";
import type { Claim, StorageCapacity, StorageClass } from "../model/storage.ts";
import type { VolumeMisfit } from "./claims.ts";
import { getOrCreate } from "./memo.ts";
import type { NodeInfo } from "./node-info.ts";
import { SelectorIndex } from "./selector-index.ts";

const NO_PROVISIONER = "kubernetes.io/no-provisioner";

interface ClassCapacity {
  readonly index: SelectorIndex<StorageCapacity>;
  /** The driver reports capacity for each node. */
  perNode: boolean;
}

/** Whether a new volume can be provisioned where a node can reach it. */
export class Provisioning {
  readonly #cluster: Cluster;
  #byClass: Map<string, ClassCapacity> | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  obstacle(claim: Claim, storageClass: StorageClass, host: NodeInfo): VolumeMisfit["why"] | undefined {
    const { provisioner, allowedTopologies } = storageClass;
    if (provisioner === "" || provisioner === NO_PROVISIONER) return "no-provisioner";
    const allowed = allowedTopologies.some((term) => term.length > 0 && selects(term, host.node.labels));
    if (allowedTopologies.length > 0 && !allowed) return "elsewhere";
    const tracked = this.#cluster.get("csidrivers", provisioner)?.tracksCapacity;
    if (!tracked || this.#cluster.unread.has("csistoragecapacities")) return undefined;
    return this.#hasRoom(claim, host) ? undefined : "no-capacity";
  }

  #hasRoom(claim: Claim, { node, planned }: NodeInfo): boolean {
    const capacities = (this.#byClass ??= this.#readCapacities()).get(claim.className);
    // A driver reports capacity only where it has a node, so a missing report says nothing about a planned node.
    if (!capacities || (planned && capacities.perNode)) return planned;
    const reports: StorageCapacity[] = [];
    capacities.index.visit(node.labels, (capacity) => {
      if (selects(capacity.topology, node.labels)) reports.push(capacity);
    });
    return reports.length === 0 ? planned : reports.some(({ largestBytes }) => largestBytes >= claim.bytes);
  }

  #readCapacities(): Map<string, ClassCapacity> {
    const byClass = new Map<string, ClassCapacity>();
    for (const capacity of this.#cluster.all("csistoragecapacities").values()) {
      if (!capacity.topology) continue;
      const entry = getOrCreate(byClass, capacity.className, () => ({
        index: new SelectorIndex<StorageCapacity>(),
        perNode: false,
      }));
      entry.index.add(capacity.topology, capacity);
      entry.perNode ||= capacity.topology.some(
        ({ key, values }) => key === HOSTNAME_LABEL || values.some((value) => this.#cluster.get("nodes", value)),
      );
    }
    return byClass;
  }
}
