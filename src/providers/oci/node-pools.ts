/** OKE node pools. */
import type { models } from "oci-containerengine";
import type { ListWorkRequestsRequest } from "oci-containerengine/lib/request/list-work-requests-request.js";
import { digest } from "../../model/digest.ts";
import type { LaunchFailure } from "../../model/group.ts";
import type { Taint } from "../../model/taints.ts";
import { liveInstances } from "../shared/guards.ts";
import { launchFailure } from "../shared/outcome.ts";
import type { OciApi } from "./api.ts";
import { type Blueprint, differs, isGone, type Member, type PoolKind, type Scope, type Shortfall } from "./pool.ts";
import { explainShortfall, type WorkRequestSource } from "./work-requests.ts";

const LAUNCHES = /^NODEPOOL_(CREATE|UPDATE|RECONCILE|CYCLING)$/;
const RECENT_WORK_REQUESTS = 20;
/** OKE gives a preemptible node this taint, and a label with the same key. */
const PREEMPTIBLE: Taint = { key: "oci.oraclecloud.com/oke-is-preemptible", value: "present", effect: "NoSchedule" };

function failureOf({ lifecycleState, lifecycleDetails, nodeError }: models.Node): LaunchFailure | undefined {
  const state = String(lifecycleState);
  if (nodeError && state !== "ACTIVE") return launchFailure(nodeError.code, nodeError.message);
  return state === "FAILING" ? launchFailure(state, lifecycleDetails ?? "OKE gives no reason") : undefined;
}

const releaseOf = (version: string | undefined): string | undefined => version?.match(/\d+\.\d+\.\d+/)?.[0];

function revisionOf(pool: models.NodePool): string {
  const { kubernetesVersion, nodeShape, nodeShapeConfig, nodeSourceDetails, nodeMetadata, initialNodeLabels } = pool;
  const launch = [nodeShape, nodeShapeConfig, nodeSourceDetails, nodeMetadata, initialNodeLabels];
  return `${kubernetesVersion}-${digest(JSON.stringify(launch))}`;
}

function memberOf(node: models.Node, { compartmentId = "", kubernetesVersion }: models.NodePool): Member[] {
  const [id, state] = [node.id, String(node.lifecycleState)];
  if (!id || state === "DELETED") return [];
  if (state === "DELETING") return [{ id, compartmentId, state: "deleting" }];
  // A stopped machine is INACTIVE, and still part of the size.
  const started = state === "ACTIVE" || state === "INACTIVE";
  // A node states neither its image nor its shape, so one of the right version may be outdated too.
  const outdated = differs(releaseOf(node.kubernetesVersion), releaseOf(kubernetesVersion)) || undefined;
  return [{ id, compartmentId, state: started ? "running" : "creating", failure: failureOf(node), outdated }];
}

/** OKE lists a node before it has a machine, and keeps it with no id when the launch fails. */
function shortfallOfNodes(nodes: readonly models.Node[]): Shortfall | undefined {
  const failures = nodes.filter((node) => !node.id && !isGone(node.lifecycleState)).map(failureOf);
  if (failures.length === 0) return undefined;
  return { launching: failures.includes(undefined), failure: failures.find((failure) => failure) };
}

function blueprintsOf(pool: models.NodePool): Blueprint[] {
  if (!pool.nodeShape) return [];
  const network = pool.nodeConfigDetails?.nodePoolPodNetworkOptionDetails;
  const placements = pool.nodeConfigDetails?.placementConfigs ?? [];
  // Each placement has a capacity type of its own, and OKE chooses the placement.
  const mayBePreemptible = placements.some((placement) => placement.preemptibleNodeConfig);
  const preemptible = mayBePreemptible && placements.every((placement) => placement.preemptibleNodeConfig);
  const labels = (pool.initialNodeLabels ?? []).flatMap(({ key, value }) => (key ? [[key, value ?? ""]] : []));
  const blueprint = {
    shape: pool.nodeShape,
    ocpus: pool.nodeShapeConfig?.ocpus,
    memoryGib: pool.nodeShapeConfig?.memoryInGBs,
    bootVolumeGib: pool.nodeSourceDetails?.bootVolumeSizeInGBs,
    preemptible,
    availabilityDomains: placements.map((placement) => placement.availabilityDomain),
    faultDomain: placements[0]?.faultDomains?.[0],
    labels: { ...Object.fromEntries(labels), ...(preemptible && { [PREEMPTIBLE.key]: "true" }) },
    taints: mayBePreemptible ? [PREEMPTIBLE] : [],
    maxPods: network && "maxPodsPerNode" in network ? network.maxPodsPerNode : undefined,
    kubeletArguments: pool.nodeMetadata?.["kubelet-extra-args"],
  };
  return [blueprint];
}

export function nodePools(api: OciApi): PoolKind {
  const workRequestsOf = (resourceId: string, { compartmentId }: Scope, signal: AbortSignal): WorkRequestSource => ({
    async launches() {
      const newestFirst = { sortBy: "TIME_ACCEPTED", sortOrder: "DESC" } as Partial<ListWorkRequestsRequest>;
      const { items } = await api.call("containerEngine", "ListWorkRequests", signal, (client) =>
        client.listWorkRequests({ ...newestFirst, compartmentId, resourceId, limit: RECENT_WORK_REQUESTS }),
      );
      return items.filter(({ operationType }) => LAUNCHES.test(operationType ?? ""));
    },
    errors: (workRequestId) =>
      api.call("containerEngine", "ListWorkRequestErrors", signal, async (client) => {
        return (await client.listWorkRequestErrors({ compartmentId, workRequestId })).items;
      }),
  });

  return {
    async list({ compartmentId, clusterId }, signal) {
      const pools = await api.list("containerEngine", "ListNodePools", signal, (client, paging) =>
        client.listNodePools({ compartmentId, ...(clusterId && { clusterId }), ...paging }),
      );
      return pools
        .filter((pool) => !isGone(pool.lifecycleState))
        .map((pool) => ({
          id: pool.id ?? "",
          freeformTags: pool.freeformTags ?? {},
          definedTags: pool.definedTags ?? {},
          fingerprint: digest(JSON.stringify(pool)),
        }));
    },

    async read(id, signal) {
      const { nodePool: pool, etag } = await api.call("containerEngine", "GetNodePool", signal, (client) =>
        client.getNodePool({ nodePoolId: id }),
      );
      if (isGone(pool.lifecycleState)) throw new Error(`the node pool is ${pool.lifecycleState}`);
      const size = pool.nodeConfigDetails?.size;
      if (typeof size !== "number") {
        throw new Error("the node pool has no nodeConfigDetails.size; one sized by quantityPerSubnet cannot be scaled");
      }
      const scope: Scope = { kind: "nodepool", compartmentId: pool.compartmentId ?? "", clusterId: pool.clusterId };
      const nodes = pool.nodes ?? [];
      const members = nodes.flatMap((node) => memberOf(node, pool));
      const warnings: string[] = [];
      let shortfall: Shortfall | undefined;
      if (liveInstances(members).length < size) {
        shortfall = shortfallOfNodes(nodes) ?? (await explainShortfall(workRequestsOf(id, scope, signal), warnings));
        shortfall ??= { launching: String(pool.lifecycleState).endsWith("ING") };
      }
      const freeformTags = pool.freeformTags ?? {};
      const cycles = pool.nodePoolCyclingDetails?.isNodeCyclingEnabled && members.some(({ outdated }) => outdated);
      const roll = { revision: revisionOf(pool), rollingItself: cycles ? "node cycling is enabled" : undefined };
      return {
        id,
        scope,
        etag,
        size,
        members,
        shortfall,
        ...roll,
        freeformTags,
        blueprints: blueprintsOf(pool),
        warnings,
      };
    },

    async resize({ id, etag }, size, signal) {
      await api.call("containerEngine", "UpdateNodePool", signal, (client) =>
        client.updateNodePool({
          nodePoolId: id,
          updateNodePoolDetails: { nodeConfigDetails: { size } },
          ...(etag && { ifMatch: etag }),
        }),
      );
    },

    async remove({ id }, nodeId, signal) {
      await api.call("containerEngine", "DeleteNode", signal, (client) =>
        client.deleteNode({
          nodePoolId: id,
          nodeId,
          isDecrementSize: true,
          // The node is drained already.
          overrideEvictionGraceDuration: "PT0M",
          isForceDeletionAfterOverrideGraceDuration: true,
        }),
      );
    },
  };
}
