// Plays Cluster API's controllers as events come, and records what the autoscaler asks for and when.
// Its groups are v1beta1 MachineSets, which old and new autoscalers read.
import { Random } from "../src/model/random.ts";
import { NOT_READY_TAINT } from "../src/model/taints.ts";
import { CAPACITY, GROUP_LABEL, MAX_SIZE, MIN_SIZE } from "../test/fakes/clusterapi.ts";
import { CAPI, DELETE_MARK, machineDefinition } from "../test/fakes/clusterapi-machines.ts";
import { unlessGone } from "../test/support/api.ts";
import { customResourceDefinition, node, ownedBy } from "../test/support/objects.ts";
import { inParallel, sleep } from "../test/support/wait.ts";
import { GPU, price, range, sum } from "./workloads.ts";

const VERSION = "v1beta1";
const API_VERSION = `${CAPI}/${VERSION}`;
const ROOT = `/apis/${API_VERSION}/namespaces/default`;
const SCALABLE = { status: {}, scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" } };
const HOUR_MS = 3_600_000;

const labelsOf = (group) => ({ [GROUP_LABEL]: group.name, ...group.labels });

/** The names of the nodes with which a group starts. */
export const firstNodesOf = (group) => range(group.size ?? 0).map((i) => `${group.name}-${i}`);

const nodeOf = (group, name, ageMs) =>
  node({
    name,
    providerID: `bench:///${name}`,
    resources: { cpu: String(group.cores), memory: `${group.gib}Gi`, ...(group.gpu && { [GPU]: String(group.gpu) }) },
    labels: labelsOf(group),
    annotations: { [`${CAPI}/machine`]: name, [`${CAPI}/cluster-namespace`]: "default" },
    taints: group.taints,
    ageMs,
  });

const notReady = (ready) => ({
  ...ready,
  spec: {
    ...ready.spec,
    taints: [...(ready.spec.taints ?? []), { key: NOT_READY_TAINT, effect: "NoSchedule" }],
  },
  status: { ...ready.status, conditions: [{ ...ready.status.conditions[0], status: "False" }] },
});

/** As the node controller does, it leaves the taints that others have set meanwhile. */
async function liftNotReadyTaint(api, name) {
  const path = `/api/v1/nodes/${name}`;
  const { metadata, spec } = await api.get(path);
  const taints = spec.taints?.filter(({ key }) => key !== NOT_READY_TAINT);
  try {
    await api.patch(path, { metadata: { resourceVersion: metadata.resourceVersion }, spec: { taints } });
  } catch (error) {
    if (error.status !== 409) throw error;
    await liftNotReadyTaint(api, name);
  }
}

/** The nodes that exist from the start: the groups' own, and one of the control plane that is in no group. */
export function* firstNodes(groups) {
  const taints = [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }];
  yield nodeOf({ name: "control", cores: 2, gib: 4, taints }, "control", HOUR_MS);
  for (const group of groups) for (const name of firstNodesOf(group)) yield nodeOf(group, name, HOUR_MS);
}

function machineSet(group) {
  const labels = { [`${CAPI}/cluster-name`]: "bench", [GROUP_LABEL]: group.name };
  const annotations = {
    [MIN_SIZE]: "0",
    [MAX_SIZE]: String(group.max ?? 2000),
    [`${CAPACITY}/cpu`]: String(group.cores),
    [`${CAPACITY}/memory`]: `${group.gib}Gi`,
    [`${CAPACITY}/maxPods`]: "110",
    [`${CAPACITY}/labels`]: Object.entries(labelsOf(group))
      .map((pair) => pair.join("="))
      .join(),
    ...(group.gpu && { [`${CAPACITY}/gpu-type`]: GPU, [`${CAPACITY}/gpu-count`]: String(group.gpu) }),
    ...(group.taints && {
      [`${CAPACITY}/taints`]: group.taints.map(({ key, value, effect }) => `${key}=${value}:${effect}`).join(),
    }),
  };
  const template = { spec: { clusterName: "bench" } };
  return {
    apiVersion: API_VERSION,
    kind: "MachineSet",
    metadata: { name: group.name, namespace: "default", labels, annotations },
    spec: { clusterName: "bench", replicas: group.size ?? 0, selector: { matchLabels: labels }, template },
  };
}

const machine = (set, name) => ({
  apiVersion: API_VERSION,
  kind: "Machine",
  metadata: { name, namespace: "default", labels: set.metadata.labels, ownerReferences: ownedBy(set) },
  spec: { clusterName: "bench", providerID: `bench:///${name}` },
});

const joined = (name) => ({ phase: "Running", nodeRef: { apiVersion: "v1", kind: "Node", name } });

/**
 * A group is `{ name, cores, gib, gpu, size, max, labels, taints }`, and the plane has its first nodes already. New machines join
 * after `bootMs`, which may be Infinity, and up to `scatterMs` more. Their nodes are not ready for the first `unreadyMs`.
 * `leave` takes away the node of a machine that is gone.
 */
export async function startCloud(plane, groups, { bootMs = Infinity, scatterMs = 0, unreadyMs = 0, leave }) {
  const { api } = plane;
  const scalable = (kind) => customResourceDefinition({ group: CAPI, version: VERSION, kind, subresources: SCALABLE });
  await plane.install([machineDefinition(VERSION), scalable("MachineSet"), scalable("MachineDeployment")]);

  const pools = new Map();
  const requests = [];
  await inParallel(groups, async (group) => {
    const [set, names] = [await api.create(machineSet(group)), firstNodesOf(group)];
    pools.set(group.name, { group, set, target: names.length, serial: names.length, members: new Set(names) });
    await plane.store(names.map((name) => ({ ...machine(set, name), status: joined(name) })));
    await api.patchStatus(set, { replicas: names.length });
  });

  // A call with no status met a server that is stopping.
  const unlessOver = (error) => error.status && unlessGone(error);

  async function join(pool, name) {
    await sleep(bootMs + scatterMs * new Random(0, name).next(), undefined, { ref: false });
    if (!pool.members.has(name)) return;
    const ready = nodeOf(pool.group, name, 0);
    await api.create(unreadyMs > 0 ? notReady(ready) : ready);
    await api.patchStatus(`${ROOT}/machines/${name}`, joined(name));
    if (unreadyMs === 0) return;
    await sleep(unreadyMs, undefined, { ref: false });
    await api.patchStatus(`/api/v1/nodes/${name}`, ready.status);
    await liftNotReadyTaint(api, name);
  }

  async function launch(pool) {
    const name = `${pool.group.name}-${pool.serial++}`;
    pool.members.add(name);
    await api.create(machine(pool.set, name));
    void join(pool, name).catch(unlessOver);
  }

  /** As in Cluster API, marked machines go first, and then the oldest. */
  async function terminate(pool, count) {
    const machines = await api.list(`${ROOT}/machines?labelSelector=${GROUP_LABEL}=${pool.group.name}`);
    const marked = machines.filter(({ metadata }) => metadata.annotations?.[DELETE_MARK] !== undefined);
    const victims = [...new Set([...marked.map(({ metadata }) => metadata.name), ...pool.members])].slice(0, count);
    await inParallel(victims, async (name) => {
      pool.members.delete(name);
      await api.delete(`${ROOT}/machines/${name}`);
      await leave(name);
    });
  }

  async function reconcile(pool) {
    const missing = pool.target - pool.members.size;
    if (missing > 0 && bootMs === Infinity) return;
    await (missing < 0 ? terminate(pool, -missing) : inParallel(range(missing), () => launch(pool)));
    await api.patchStatus(pool.set, { replicas: pool.members.size });
  }

  await api.watch(`${ROOT}/machinesets`, (_, { metadata, spec }) => {
    const pool = pools.get(metadata.name);
    if (spec.replicas === pool.target) return;
    requests.push({ atMs: Date.now(), group: pool.group, change: spec.replicas - pool.target });
    pool.target = spec.replicas;
    pool.queue = Promise.resolve(pool.queue)
      .then(() => reconcile(pool))
      .catch(unlessOver);
  });

  /** Adds up `measure(group)` over the nodes that the groups are meant to have. */
  const total = (measure) => sum([...pools.values()].map(({ group, target }) => target * measure(group)));
  return {
    /** Every change of a size, as `{ atMs, group, change }`. */
    requests,
    nodes: () => total(() => 1),
    cores: () => total((group) => group.cores),
    perHour: () => total(price),
  };
}
