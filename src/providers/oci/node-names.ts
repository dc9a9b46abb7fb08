/** Finds the Kubernetes node of each machine. */
import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import { labelOf } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import type { Clock } from "../../ports/clock.ts";
import { TtlCache } from "../shared/cache.ts";
import type { OciApi } from "./api.ts";
import type { Member } from "./pool.ts";

const PREFIX = "oci.oraclecloud.com/";
const SCHEME = "oci://";

/** An OCID is too long for one label, so a node may carry it in two. */
function ocidOn({ labels, annotations }: Node, name: string): string | undefined {
  const [head, tail] = [labelOf(labels, `${name}_prefix`), labelOf(labels, `${name}_suffix`)];
  return head && tail ? `${head}.${tail}` : labelOf(annotations, PREFIX + name);
}

/** The cluster's nodes at one moment, by what ties them to OCI. */
export class NodeIndex {
  readonly nameByInstance = new Map<string, string>();
  /** Only nodes that name no instance. */
  readonly nameByAddress = new Map<string, string>();
  /** What this cluster's provider ids start with. */
  readonly scheme: string = "";
  readonly #claims = new Map<string, number>();

  constructor(nodes: Iterable<Node>) {
    for (const node of nodes) {
      if (node.providerId.startsWith(SCHEME)) this.scheme = SCHEME;
      const instanceId = node.providerId.replace(SCHEME, "") || ocidOn(node, "instance-id");
      const poolId = ocidOn(node, "node-pool-id") ?? ocidOn(node, "instancepool-id");
      if (poolId) this.#claims.set(poolId, this.claimsOn(poolId) + 1);
      if (instanceId) this.nameByInstance.set(instanceId, node.key);
      else for (const address of [node.key, ...(node.addresses ?? [])]) this.nameByAddress.set(address, node.key);
    }
  }

  /** How many nodes say that they belong to the pool. */
  claimsOn(poolId: string): number {
    return this.#claims.get(poolId) ?? 0;
  }
}

/** Machines' addresses, for clusters whose nodes have no provider id. */
export class Addresses {
  readonly #api: OciApi;
  readonly #known: TtlCache<string[]>;

  constructor(api: OciApi, clock: Clock) {
    this.#api = api;
    this.#known = new TtlCache(clock, { ttlMs: 6 * HOUR_MS, retryMs: MINUTE_MS, keepOnError: true });
  }

  of({ id: instanceId, compartmentId }: Member, signal: AbortSignal): Promise<string[]> {
    return this.#known.get(instanceId, async () => {
      const attachments = await this.#api.list("compute", "ListVnicAttachments", signal, (client, paging) =>
        client.listVnicAttachments({ compartmentId, instanceId, ...paging }),
      );
      const addresses: string[] = [];
      for (const { vnicId, lifecycleState } of attachments) {
        if (!vnicId || String(lifecycleState) !== "ATTACHED") continue;
        const { vnic } = await this.#api.call("virtualNetwork", "GetVnic", signal, (client) =>
          client.getVnic({ vnicId }),
        );
        addresses.push(...[vnic.privateIp, vnic.publicIp].flatMap((address) => address || []));
      }
      if (addresses.length === 0) throw new Error(`${instanceId} has no address yet`);
      return addresses;
    });
  }

  retain(instanceIds: Iterable<string>): void {
    this.#known.retain(instanceIds);
  }
}
