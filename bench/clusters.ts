// Large clusters, as `{ groups, objects }`, and the bursts of pending pods that hit them.
import { disruptionBudget, replicaSet } from "../test/support/objects.ts";
import { firstNodesOf } from "./cloud.ts";
import { catalogue, onePerHost, overZones, picker, podMaker, range, withQuantities, ZONE } from "./workloads.ts";

const PODS_PER_NODE = 30;
const REPLICAS = 100;
const BURST_REPLICAS = 50;

const zoneOf = (i) => ({ [ZONE]: "abc"[i % 3] });
const bothRules = (app) => ({ ...onePerHost(app), ...overZones(app) });

function budgeted(workload) {
  const healthy = { currentHealthy: REPLICAS, desiredHealthy: REPLICAS - 10, expectedPods: REPLICAS };
  const budget = disruptionBudget({ name: workload.name, maxUnavailable: 10 });
  return [replicaSet(withQuantities(workload)), { ...budget, status: { ...healthy, disruptionsAllowed: 10 } }];
}

/**
 * 16-core nodes in 30 groups over three zones, each with 30 pods of services that have 100 replicas. By default a node
 * has one core free, and one of its pods repels its like.
 */
export function largeCluster(nodes, { podCores = 0.5, rules, budgets = false } = {}) {
  const sizeOf = (i) => Math.floor(nodes / 30) + Number(i < nodes % 30);
  const groups = range(30).map((i) => ({ name: `g${i}`, cores: 16, gib: 64, labels: zoneOf(i), size: sizeOf(i) }));
  function* objects() {
    const names = groups.flatMap(firstNodesOf);
    for (let first = 0; first < nodes; first += REPLICAS) {
      for (const slot of range(PODS_PER_NODE)) {
        const name = `app${first / REPLICAS}x${slot}`;
        const spec = rules?.(name) ?? (slot === 0 ? onePerHost(name) : undefined);
        const workload = { name, cores: podCores, gib: 1, replicas: REPLICAS, spec };
        if (budgets) yield* budgeted(workload);
        const podOf = podMaker(workload);
        yield* names.slice(first, first + REPLICAS).map((nodeName, i) => podOf(i, nodeName));
      }
    }
  }
  return { groups, objects: objects() };
}

/** Services have budgets. None repels its like where it has a pod on every node, for then no node could go. */
export const halfEmptyCluster = (nodes, podCores) =>
  largeCluster(nodes, { podCores, budgets: true, rules: nodes > REPLICAS ? undefined : () => ({}) });

const inServices = (pods, describe) =>
  range(Math.ceil(pods / BURST_REPLICAS)).map((i) => ({
    name: `new${i}`,
    replicas: Math.min(BURST_REPLICAS, pods - i * BURST_REPLICAS),
    ...describe(`new${i}`, i),
  }));

/** As many pending pods as nodes, of which eight fill a node. One service in five repels itself, and one spreads. */
export const usualBurst = (nodes) => ({
  ...largeCluster(nodes),
  burst: inServices(nodes, (name, i) => ({
    cores: 1.95,
    gib: 2 + i / 1024,
    spec: [onePerHost(name), overZones(name)][i % 5],
  })),
});

/** The same, but every pod, running or pending, repels its like and spreads over zones. */
export const constrainedBurst = (nodes) => ({
  ...largeCluster(nodes, { rules: bothRules }),
  burst: inServices(nodes, (name, i) => ({ cores: 1.95, gib: 2 + i / 1024, spec: bothRules(name) })),
});

/** No two pending pods ask for the same. Twelve more kinds of machine are on offer. */
export function distinctBurst(pods) {
  const { groups, objects } = largeCluster(Math.ceil(pods / 20));
  const pick = picker(1);
  const [millicores, gibPerCore] = [range(3000), [1, 2, 4, 6]];
  const burst = range(pods).map((i) => {
    const cores = 1.001 + pick(millicores) / 1000;
    const spec = { priority: i % 3 };
    return { name: `job${i}`, replicas: 1, cores, gib: cores * pick(gibPerCore) + (i % 997) / 1024, spec };
  });
  return { groups: [...groups, ...catalogue().map((group) => ({ ...group, max: 2000 }))], objects, burst };
}

/** No two groups have the same machine. Each has a service of its own, and as many services may run anywhere. */
export function burstOnManyGroups(count) {
  const pick = picker(1);
  const groups = range(count).map((i) => {
    const cores = pick([8, 16, 32, 48, 64]);
    return { name: `g${i}`, cores, gib: cores * pick([2, 4, 8]) + i, labels: { ...zoneOf(i), team: `t${i}` } };
  });
  const burst = range(2 * count).map((i) => ({
    name: `new${i}`,
    replicas: 5,
    cores: pick([1.5, 2, 3, 5, 7]),
    gib: pick([2, 4, 8, 12]) + i / 1024,
    spec: i < count ? { nodeSelector: { team: `t${i}` } } : undefined,
  }));
  return { groups, objects: [], burst };
}
