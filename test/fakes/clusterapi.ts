// Cluster API on a real API server: its resources, and controllers that act only when they are told to.
import { unlessGone } from "../support/api.ts";
import { customResourceDefinition, namespace as namespaceObject, ownedBy } from "../support/objects.ts";
import { CAPI, idsOf, machineController, machineDefinition, stepper } from "./clusterapi-machines.ts";

export const CAPACITY = "capacity.cluster-autoscaler.kubernetes.io";
export const MIN_SIZE = `${CAPI}/cluster-api-autoscaler-node-group-min-size`;
export const MAX_SIZE = `${CAPI}/cluster-api-autoscaler-node-group-max-size`;
export const INFRASTRUCTURE = `infrastructure.${CAPI}`;
/** Every node carries its group's name under this label. */
export const GROUP_LABEL = "test/group";

const REVISION = "machinedeployment.clusters.x-k8s.io/revision";
const GROUP_KINDS = ["MachineDeployment", "MachineSet", "MachinePool"];
const SCALABLE = { status: {}, scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" } };
const revisionOf = (set) => Number(set.metadata.annotations[REVISION]);
// Its plural is not its kind with an "s".
const TEMPLATE_KIND = "FakeMachineClass";

/** Once for each control plane. */
export function installClusterApi(plane, { version = "v1beta2", kinds = GROUP_KINDS } = {}) {
  return plane.install([
    machineDefinition(version),
    ...kinds.map((kind) => customResourceDefinition({ group: CAPI, version, kind, subresources: SCALABLE })),
    customResourceDefinition({ group: INFRASTRUCTURE, version, kind: TEMPLATE_KIND, plural: "fakemachineclasses" }),
  ]);
}

function annotationsOf({ min = 0, max = 10, cpu = 4, memory = "16Gi", declared = true, taints, ...group }, labels) {
  const pairs = Object.entries(labels).map((pair) => pair.join("="));
  return {
    [MIN_SIZE]: String(min),
    [MAX_SIZE]: String(max),
    ...(declared && { [`${CAPACITY}/cpu`]: String(cpu), [`${CAPACITY}/memory`]: memory }),
    [`${CAPACITY}/labels`]: pairs.join(),
    [`${CAPACITY}/taints`]: taints?.map(({ key, value = "", effect }) => `${key}=${value}:${effect}`).join(),
    ...group.annotations,
  };
}

/** The groups of one namespace of the management cluster `plane`. `kubelets` are those of the workload cluster. */
export async function startClusterApi(plane, { kubelets, version = "v1beta2", namespace = "default" } = {}) {
  const { api } = plane;
  const apiVersion = `${CAPI}/${version}`;
  const controller = machineController({ api, kubelets, version, namespace });
  const groups = new Map();
  await api.create(namespaceObject(namespace)).catch(unlessGone);

  const list = (kind) => api.list(`/apis/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s`);
  const ownedOf = (objects, owner) =>
    objects.filter(({ metadata }) => metadata.ownerReferences?.[0].uid === owner.metadata.uid);

  function addSet(deployment, revision, replicas) {
    const { name, labels } = deployment.metadata;
    const metadata = { name: `${name}-r${revision}`, namespace, ownerReferences: ownedBy(deployment) };
    // The real controller copies the annotations down, bounds included.
    const annotations = { ...deployment.metadata.annotations, [REVISION]: String(revision) };
    const own = { [`${CAPI}/cluster-name`]: labels[`${CAPI}/cluster-name`], ...deployment.spec.selector.matchLabels };
    const spec = { ...deployment.spec, replicas };
    return api.create({ apiVersion, kind: "MachineSet", metadata: { ...metadata, annotations, labels: own }, spec });
  }

  async function reconcileOwner(group, owner, machines, createsNone = false) {
    const { replicas, selector, clusterName } = owner.spec;
    const labels = selector?.matchLabels ?? {
      [`${CAPI}/cluster-name`]: clusterName,
      [`${CAPI}/pool-name`]: group.name,
    };
    const own = ownedOf(machines, owner);
    const set = { ...group, name: owner.metadata.name, replicas, clusterName, labels, ownerReferences: ownedBy(owner) };
    const kubernetesVersion = owner.spec.template.spec.version;
    const launch = group.launches?.[kubernetesVersion] ?? group.launch;
    const changed = await controller.reconcile({ ...set, kubernetesVersion, launch, createsNone }, own);
    if (owner.status?.replicas === own.length) return changed;
    await api.patchStatus(owner, { replicas: own.length });
    return true;
  }

  /** Growth goes to the newest set. A decrease falls on the oldest, wherever the marked Machine is. */
  async function reconcileOnDelete(group, deployment, sets, machines) {
    const newest = sets.reduce((a, b) => (revisionOf(b) > revisionOf(a) ? b : a));
    const scale = (set, by) => api.patch(set, { spec: { replicas: set.spec.replicas + by } });
    const vacated = sets.find((set) => set !== newest && set.spec.replicas > (set.status?.replicas ?? 0));
    if (vacated) return scale(vacated, -1);
    const total = (sizeOf) => sets.reduce((sum, set) => sum + sizeOf(set), 0) - deployment.spec.replicas;
    const surplus = total(({ spec }) => spec.replicas);
    const oldest = sets.find((set) => set !== newest && set.spec.replicas > 0) ?? newest;
    if (surplus > 0) return scale(oldest, -Math.min(surplus, oldest.spec.replicas));
    // Machines that are being deleted still count.
    const shortfall = -total(({ spec, status }) => Math.max(spec.replicas, status?.replicas ?? 0));
    if (shortfall > 0) return scale(newest, shortfall);
    return (await Promise.all(sets.map((set) => reconcileOwner(group, set, machines, set !== newest)))).some(Boolean);
  }

  async function reconcile(group, objects, machines) {
    const object = objects.find(({ metadata }) => metadata.uid === group.object.metadata.uid);
    if (!object || group.withoutMachines) return false;
    group.peak = Math.max(group.peak, object.spec.replicas);
    if (object.kind !== "MachineDeployment") return reconcileOwner(group, object, machines);
    const sets = ownedOf(objects, object);
    if (group.strategy === "OnDelete") return reconcileOnDelete(group, object, sets, machines);
    const difference = object.spec.replicas - sets.reduce((sum, set) => sum + set.spec.replicas, 0);
    if (difference === 0) {
      return (await Promise.all(sets.map((set) => reconcileOwner(group, set, machines)))).some(Boolean);
    }
    // In a rollout the change falls on a set of the controller's choice, wherever the marked Machine is.
    const set = sets.findLast(({ spec }) => spec.replicas + difference >= 0) ?? sets.at(-1);
    return api.patch(set, { spec: { replicas: Math.max(0, set.spec.replicas + difference) } });
  }

  async function step() {
    const present = [...groups.values()];
    const objects = [];
    // Owners before what they own, so that a lowered size is never seen without the marks that came before it.
    for (const kind of GROUP_KINDS) {
      if (kind === "MachineSet" || present.some(({ object }) => object.kind === kind))
        objects.push(...(await list(kind)));
    }
    const machines = await controller.list();
    return (await Promise.all(present.map((group) => reconcile(group, objects, machines)))).some(Boolean);
  }

  /**
   * `{ name, kind, size, min, max, cpu, memory, labels, taints, annotations, launch }`; `declared: false` leaves the
   * capacity annotations out, and `infrastructure` is the status of its infrastructure template. `strategy` is a
   * MachineDeployment's, such as "OnDelete".
   */
  async function addGroup(definition) {
    const { name, kind = "MachineDeployment", size = 0, clusterName = "test", cpu = 4, memory = "16Gi" } = definition;
    const labels = { [GROUP_LABEL]: name, ...definition.labels };
    const clusterLabel = { [`${CAPI}/cluster-name`]: clusterName };
    const nameLabel = `${CAPI}/${kind === "MachineSet" ? "set" : "deployment"}-name`;
    const selector = kind === "MachinePool" ? undefined : { matchLabels: { ...clusterLabel, [nameLabel]: name } };

    let infrastructureRef;
    if (definition.infrastructure) {
      const type = { apiVersion: `${INFRASTRUCTURE}/${version}`, kind: TEMPLATE_KIND };
      await api.create({ ...type, metadata: { name, namespace }, status: definition.infrastructure });
      infrastructureRef =
        version === "v1beta1" ? { ...type, name } : { apiGroup: INFRASTRUCTURE, kind: type.kind, name };
    }
    const annotations = annotationsOf(definition, labels);
    const template = {
      metadata: { labels: definition.machineLabels },
      spec: { clusterName, infrastructureRef, version: "v1.34.1" },
    };
    const strategy = kind === "MachineDeployment" ? { type: definition.strategy ?? "RollingUpdate" } : undefined;
    const object = await api.create({
      apiVersion,
      kind,
      metadata: { name, namespace, annotations, labels: { ...clusterLabel, ...definition.groupLabels } },
      spec: {
        clusterName,
        replicas: size,
        selector,
        template,
        ...(strategy && (version === "v1beta1" ? { strategy } : { rollout: { strategy } })),
        providerIDList: definition.withoutMachines,
        failureDomains: definition.failureDomains,
      },
    });
    if (kind === "MachineDeployment") await addSet(object, 1, size);
    const node = { resources: { cpu: String(cpu), memory }, labels, taints: definition.taints };
    groups.set(name, { ...definition, object, node, peak: size });
    return object;
  }

  const objectOf = (name) => groups.get(name).object;
  const target = async (name) => (await api.get(objectOf(name))).spec.replicas;
  const machinesOf = async (name) =>
    (await controller.list()).filter(({ metadata }) => metadata.name.replace(/(-r\d+)?-\d+$/, "") === name);

  return {
    ...stepper(step),
    namespace,
    addGroup,
    objectOf,
    target,
    machinesOf,
    picked: controller.picked,
    idOf: (name) => `${objectOf(name).kind}/${namespace}/${name}`,
    machines: async (name) => idsOf(await machinesOf(name)),
    /** The highest target that the controllers have seen. */
    peak: (name) => groups.get(name).peak,
    resize: (name, replicas) => api.patch(objectOf(name), { spec: { replicas } }),
    /** "works", "hangs", "fails" or "vanishes". */
    setLaunch: (name, launch) => void (groups.get(name).launch = launch),
    /**
     * Raises the Kubernetes version in the group's template. A MachineDeployment gets an empty MachineSet of the next
     * revision. `launch` is how the Machines of that version fare, as in `setLaunch`.
     */
    async changeTemplate(name, launch) {
      const group = groups.get(name);
      group.edits = (group.edits ?? 1) + 1;
      const next = `v1.34.${group.edits}`;
      group.launches = { ...group.launches, [next]: launch };
      const object = await api.patch(group.object, { spec: { template: { spec: { version: next } } } });
      if (object.kind === "MachineDeployment") await addSet(object, group.edits, 0);
    },
    /** Moves `replicas` of a MachineDeployment to its second revision. */
    async rollOut(name, replicas) {
      const [old, current] = ownedOf(await list("MachineSet"), objectOf(name));
      await api.patch(old, { spec: { replicas: (await target(name)) - replicas } });
      await (current ? api.patch(current, { spec: { replicas } }) : addSet(objectOf(name), 2, replicas));
    },
  };
}
