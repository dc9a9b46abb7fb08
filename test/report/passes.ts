// Builds the plans and passes that reporters are told of.
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { cluster, machine, node } from "../support/facts.ts";
import { settings } from "../support/settings.ts";

export const counts = (some = {}) => ({
  ready: 0,
  unready: 0,
  starting: 0,
  suspended: 0,
  deleting: 0,
  resourceUnready: 0,
  unregistered: 0,
  longUnregistered: 0,
  ...some,
});

export const groupStatus = (id, { group = {}, ...status } = {}) => ({
  group: { id, min: 0, max: 5, target: 1, instances: [], options: {}, warnings: [], ...group },
  template: machine({ cpu: 4, memory: 16 }),
  price: { perHour: 0.2, source: "estimate" },
  counts: counts({ ready: 1 }),
  upcoming: 0,
  healthy: true,
  backoff: undefined,
  ...status,
});

/** `nodes` gives each node's reason by its name. All are in group `a`, and have 4 cores. */
export function pass(nowMs, { nodes = {}, flags = [], taints = [], ...plan } = {}) {
  const verdicts = Object.entries(nodes).map(([name, reason]) => [
    name,
    { group: "a", state: "ready", pricePerHour: 0.25, reason },
  ]);
  const whole = {
    actions: [],
    pods: [],
    batch: { requests: [], buffers: [] },
    nodes: new Map(verdicts),
    groups: [groupStatus("a")],
    counts: counts({ ready: verdicts.length }),
    healthy: true,
    coolingDown: false,
    bill: { current: 0.25 * verdicts.length, bought: 0, boughtLowerBound: 0, released: 0 },
    notices: [],
    nominations: [],
    stored: EMPTY_STORED_STATE,
    wakeAtMs: Infinity,
    ...plan,
  };
  const snapshot = {
    cluster: cluster({ nodes: Object.keys(nodes).map((name) => node(name, { cpu: 4, memory: 16, taints })) }),
    cloud: { name: "test", gpuLabel: "accelerator", balancingIgnoredLabels: [] },
    groups: whole.groups.map(({ group }) => group),
  };
  return { snapshot, settings: settings(...flags), plan: whole, nowMs, planningMs: 3 };
}

export const BUSY = { kind: "utilized", resource: "cpu", utilization: 0.8, threshold: 0.5 };
export const BUDGETED = { kind: "held-by-pod", pod: "shop/api-1", block: { why: "budget", budget: "shop/api" } };
export const STOCK_OUT = { kind: "capacity", code: "OutOfStock", message: "no machines left" };
export const ACCEPTED = { kind: "accepted" };

export const atMax = (group) => ({ group, obstacle: { kind: "at-max", max: 5 } });
export const noGroup = (...misses) => ({ kind: "no-group", misses });
export const grow = (group, from, to) => ({ kind: "grow", group, from, to, why: "pods" });

export const wrongPool = (group) => ({
  group,
  obstacle: { kind: "misfit", misfit: { rule: "node-selector", key: "pool", wanted: "a", found: group } },
});
