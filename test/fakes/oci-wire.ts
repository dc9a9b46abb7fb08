// How OCI's APIs show a pool.
import { CLUSTER } from "./oci-pool.ts";

/** `placements` lie over the pool's own definition, one for each availability domain. */
const placementsOf = ({ definition }) =>
  (definition.placements ?? [{}]).map((placement) => ({ domain: 2, ...definition, ...placement }));
const availabilityDomainOf = ({ domain }) => `Uocm:PHX-AD-${domain}`;

export const SHAPES = [
  { shape: "BM.GPU.A10.4", ocpus: 64, memoryInGBs: 1024, gpus: 4 },
  { shape: "VM.Standard2.4", ocpus: 4, memoryInGBs: 60, gpus: 0 },
  { shape: "VM.Standard.A1.Flex", ocpus: 1, memoryInGBs: 6, memoryOptions: { defaultPerOcpuInGBs: 6 } },
  { shape: "VM.Standard.E4.Flex", ocpus: 1, memoryInGBs: 16, memoryOptions: { defaultPerOcpuInGBs: 16 } },
  { shape: "VM.GPU.A10.1", ocpus: 15, memoryInGBs: 240, gpus: 1 },
];

const product = (displayName, ...tiers) => ({
  displayName,
  currencyCodeLocalizations: [
    { currencyCode: "USD", prices: tiers.map((value) => ({ model: "PAY_AS_YOU_GO", value })) },
  ],
});

export const PRICE_LIST = {
  items: [
    product("Compute - Standard - E4 - OCPU", 0.025),
    product("Compute - Standard - E4  - Memory", 0.0015),
    product("OCI - Compute - Standard - E4 Ax - OCPU", 9),
    product("Compute - Standard - A1 - OCPU", 0, 0.01),
    product("Compute - Standard - A1 - Memory", 0, 0.0015),
    product("Compute - GPU - A10", 2),
    { displayName: "Support" },
  ],
};

const identity = ({ id, compartmentId, definition }) => ({
  id,
  compartmentId,
  freeformTags: definition.freeformTags ?? {},
  definedTags: definition.definedTags ?? {},
});

export function nodePoolSummary(pool) {
  const { shape, shapeConfig, labels = {}, bootVolumeSizeInGBs = null, maxPodsPerNode, ...rest } = pool.definition;
  const placementConfigs = placementsOf(pool).map((placement) => ({
    availabilityDomain: availabilityDomainOf(placement),
    faultDomains: placement.faultDomains ?? null,
    preemptibleNodeConfig: placement.preemptible ? { preemptionAction: { type: "TERMINATE" } } : null,
  }));
  const network = maxPodsPerNode ? { cniType: "OCI_VCN_IP_NATIVE", maxPodsPerNode } : { cniType: "FLANNEL_OVERLAY" };
  return {
    ...identity(pool),
    clusterId: rest.clusterId ?? CLUSTER,
    lifecycleState: rest.state ?? (pool.busy ? "UPDATING" : "ACTIVE"),
    kubernetesVersion: `v1.34.${pool.revision}`,
    nodePoolCyclingDetails: rest.cycling ? { isNodeCyclingEnabled: true } : null,
    nodeShape: shape,
    nodeShapeConfig: shapeConfig,
    nodeSourceDetails: { sourceType: "IMAGE", imageId: "ocid1.image.oc1.phx.linux", bootVolumeSizeInGBs },
    initialNodeLabels: Object.entries(labels).map(([key, value]) => ({ key, value })),
    nodeConfigDetails: { size: pool.size, placementConfigs, nodePoolPodNetworkOptionDetails: network },
  };
}

const NODE_STATES = { running: "ACTIVE", stopped: "INACTIVE", failed: "FAILING" };

export function nodePool(pool) {
  const nodes = pool.machines.map(({ id, state, revision, error = null }) => ({
    id,
    kubernetesVersion: id ? `1.34.${revision}` : null,
    lifecycleState: NODE_STATES[state] ?? state.toUpperCase(),
    nodeError: error,
  }));
  return { ...nodePoolSummary(pool), nodeMetadata: pool.definition.metadata ?? {}, nodes: nodes.length ? nodes : null };
}

const configurationId = (pool, revision = pool.revision) =>
  `ocid1.instanceconfiguration.oc1.phx.r${revision}.${pool.name}`;

export const instancePoolSummary = (pool) => ({
  ...identity(pool),
  size: pool.size,
  lifecycleState: pool.definition.state ?? (pool.busy ? "SCALING" : "RUNNING"),
  instanceConfigurationId: configurationId(pool),
});

export const instancePool = (pool) => ({
  ...instancePoolSummary(pool),
  placementConfigurations: placementsOf(pool).map((each) => ({ availabilityDomain: availabilityDomainOf(each) })),
});

const INSTANCE_STATES = { running: "Running", stopped: "Stopping", deleting: "Terminating", deleted: "TERMINATED" };

export const poolInstances = (pool) =>
  pool.machines.map(({ id, state, revision }) => ({
    id,
    instanceConfigurationId: configurationId(pool, revision),
    compartmentId: pool.memberCompartmentId,
    state: INSTANCE_STATES[state],
  }));

export function instanceConfiguration({ definition }) {
  const { shape, shapes, shapeConfig, preemptible, bootVolumeSizeInGBs } = definition;
  const launchDetails = {
    shape,
    shapeConfig,
    sourceDetails: { sourceType: "image", bootVolumeSizeInGBs },
    preemptibleInstanceConfig: preemptible ? { preemptionAction: { type: "TERMINATE" } } : null,
  };
  const options = shapes?.map((each) => ({ instanceType: "compute", launchDetails: { ...launchDetails, ...each } }));
  return {
    instanceDetails: options
      ? { instanceType: "instance_options", options }
      : { instanceType: "compute", launchDetails },
  };
}

const OPERATIONS = {
  nodepool: { launch: "NODEPOOL_UPDATE", shrink: "NODEPOOL_UPDATE" },
  instancepool: { launch: "LaunchInstancesInPool", shrink: "TerminateInstancesInPool" },
};

export const workRequests = (pool) =>
  pool.workRequests.map(({ id, status, timeAccepted, operation }) => ({
    id,
    status,
    timeAccepted,
    operationType: OPERATIONS[pool.kind][operation],
  }));
