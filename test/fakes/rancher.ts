// Rancher's provisioning API on a real API server, and a controller that acts only when it is told to.
import assert from "node:assert/strict";
import { unlessGone } from "../support/api.ts";
import { customResourceDefinition, namespace as namespaceObject, rule } from "../support/objects.ts";
import { CAPI, idsOf, machineController, machineDefinition, stepper } from "./clusterapi-machines.ts";

const PROVISIONING = "provisioning.cattle.io";
const POOL_LABEL = "rke.cattle.io/rke-machine-pool-name";
export const AUTOSCALER = `cluster.${PROVISIONING}/autoscaler-`;

/** What Rancher's set-up guide grants, which is enough to grow. */
export const DOCUMENTED_RIGHTS = [
  rule(PROVISIONING, ["clusters"], ["get", "update"]),
  rule(CAPI, ["machines"], ["list"]),
];
export const RIGHTS = [...DOCUMENTED_RIGHTS, rule(CAPI, ["machines"], ["get", "update"])];

const open = (properties, rest) => ({
  type: "object",
  "x-kubernetes-preserve-unknown-fields": true,
  properties,
  ...rest,
});
const POOLS = {
  type: "array",
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["name"],
  items: open(
    { name: { type: "string" }, quantity: { type: "integer" }, machineConfigRef: open() },
    { required: ["name", "machineConfigRef"] },
  ),
};

export function installRancher(plane, version = "v1beta1") {
  const schema = open({ spec: open({ rkeConfig: open({ machinePools: POOLS }) }) });
  const cluster = { group: PROVISIONING, version: "v1", kind: "Cluster", subresources: { status: {} }, schema };
  return plane.install([machineDefinition(version), customResourceDefinition(cluster)]);
}

function poolOf({ name, size = 0, min = 0, max = 10, cpu = 4, memory = "16Gi", annotations, labels, taints, fields }) {
  const settings = { "min-size": min, "max-size": max, "resource-cpu": cpu, "resource-memory": memory, ...annotations };
  const stated = Object.entries(settings).filter(([, value]) => value !== null);
  return {
    name,
    quantity: size,
    workerRole: true,
    machineConfigRef: { kind: "FakeConfig", name },
    machineDeploymentAnnotations: Object.fromEntries(stated.map(([key, value]) => [AUTOSCALER + key, String(value)])),
    labels,
    taints,
    // Fields that a write through an old struct erases.
    dynamicSchemaSpec: '{"resourceFields":{}}',
    hostnameLengthLimit: 30,
    ...fields,
  };
}

const withoutQuantities = ({ metadata: { labels, annotations }, spec }) =>
  JSON.stringify({ labels, annotations, spec }, (key, value) => (key === "quantity" ? undefined : value));

export async function startRancher(plane, pools, options = {}) {
  const { kubelets, version = "v1beta1", namespace = "fleet-default", clusterName = "prod" } = options;
  const { api } = plane;
  const controller = machineController({ api, kubelets, version, namespace });
  const launches = new Map(pools.map(({ name, launch }) => [name, launch]));
  const revisions = new Map();
  await api.create(namespaceObject(namespace)).catch(unlessGone);
  let expected = await api.create({
    apiVersion: `${PROVISIONING}/v1`,
    kind: "Cluster",
    metadata: { name: clusterName, namespace, annotations: { "field.cattle.io/creatorId": "user-abc" } },
    spec: { kubernetesVersion: "v1.34.3+rke2r1", rkeConfig: { chartValues: {}, machinePools: pools.map(poolOf) } },
  });

  const read = () => api.get(expected);
  const poolIn = (cluster, name) => cluster.spec.rkeConfig.machinePools.find((pool) => pool.name === name);
  const ofPool = (machines, name) => machines.filter(({ metadata }) => metadata.labels[POOL_LABEL] === name);
  const touchStatus = () => api.patchStatus(expected, { heartbeat: String(process.hrtime.bigint()) });

  function setOf({ name, cpu = 4, memory = "16Gi", labels, taints }, replicas) {
    const deployment = `${clusterName}-${name}`.slice(0, 63);
    const setName = `${deployment}-r${revisions.get(name) ?? 1}`;
    const owner = {
      apiVersion: `${CAPI}/${version}`,
      kind: "MachineSet",
      name: setName,
      uid: setName,
      controller: true,
    };
    return {
      name,
      replicas,
      clusterName,
      labels: { [`${CAPI}/cluster-name`]: clusterName, [`${CAPI}/deployment-name`]: deployment, [POOL_LABEL]: name },
      ownerReferences: [owner],
      launch: launches.get(name),
      node: { resources: { cpu: String(cpu), memory }, labels, taints },
    };
  }

  async function step() {
    // Rancher writes the status all the time, so updates of the Cluster meet conflicts.
    const cluster = await touchStatus();
    const machines = await controller.list();
    const reconcile = (pool) =>
      controller.reconcile(setOf(pool, poolIn(cluster, pool.name).quantity ?? 0), ofPool(machines, pool.name));
    const changes = await Promise.all(pools.map(reconcile));
    for (const machine of machines) {
      const { labels, ownerReferences } = machine.metadata;
      const upToDate = ownerReferences[0].name.endsWith(`-r${revisions.get(labels[POOL_LABEL]) ?? 1}`);
      await controller.setUpToDate(machine, upToDate);
    }
    return changes.some(Boolean);
  }

  /** An edit by someone else. */
  async function editPool(name, edit) {
    const cluster = await read();
    edit(poolIn(cluster, name));
    const { rkeConfig } = cluster.spec;
    expected = await api.patch(cluster, { spec: { rkeConfig } });
  }

  const machinesOf = async (name) => ofPool(await controller.list(), name);
  return {
    ...stepper(step),
    namespace,
    clusterName,
    editPool,
    touchStatus,
    machinesOf,
    picked: controller.picked,
    target: async (name) => poolIn(await read(), name).quantity,
    machines: async (name) => idsOf(await machinesOf(name)),
    resize: (name, quantity) => editPool(name, (pool) => (pool.quantity = quantity)),
    /** "works", "hangs", "fails" or "vanishes", which is what Rancher does with a failed Machine. */
    setLaunch: (name, launch) => void launches.set(name, launch),
    /** The pool's further Machines belong to a new MachineSet. */
    startRollout: (name) => void revisions.set(name, 2),
    async assertOnlyQuantitiesChanged() {
      assert.equal(withoutQuantities(await read()), withoutQuantities(expected));
    },
  };
}
