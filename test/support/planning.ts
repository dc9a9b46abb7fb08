import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { resolvePods } from "../../src/model/pod-keys.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { plan } from "../../src/planner/plan.ts";
import { cluster, machine, node, taint } from "./facts.ts";
import { settings } from "./settings.ts";

export const NOW_MS = 1000 * HOUR_MS;

const CLOUD = { name: "test", gpuLabel: "accelerator", balancingIgnoredLabels: [] };

/**
 * One pass over a small world. A group has `size` nodes named `NAME-0`, `NAME-1`..., changed by `node(i)` if given.
 * `strays` are tainted nodes of no group. `remote` answers for a gRPC expander. Any other key is a kind of fact, such as `pods`.
 */
export function planFor({
  groups,
  flags = [],
  memory = EMPTY_STORED_STATE,
  nowMs = NOW_MS,
  strays = 0,
  remote,
  policy,
  gathersUntilMs,
  nodes: others = [],
  ...facts
}) {
  const nodes = Array.from({ length: strays }, (_, i) => node(`stray-${i}`, { taints: [taint("stray")] }));
  const readings = groups.map((spec) => {
    const { name, min = 0, max = 100, size = min, target = size, pricePerHour, options = {} } = spec;
    const members = Array.from({ length: size }, (_, i) => node(`${name}-${i}`, { ...spec, ...spec.node?.(i) }));
    nodes.push(...members);
    const instances = members.map(({ key, providerId }) => ({ id: key, providerId, state: "running" }));
    return {
      id: name,
      min,
      max,
      target,
      instances,
      template: machine(spec),
      pricePerHour,
      options,
      warnings: [],
      ...spec.reading,
    };
  });
  const replicasets = ["default", "kube-system"].map((namespace) => ({ key: `${namespace}/app`, replicas: 3 }));
  const state = cluster({ nodes: [...nodes, ...others], replicasets, ...facts });
  for (const expanderAnswers = {}; ; ) {
    const snapshot = { cluster: state, cloud: CLOUD, groups: readings, gathersUntilMs, expanderAnswers };
    // The copy shows, for every test of the planner, that a plan is plain data.
    const planned = resolvePods(
      structuredClone(plan(snapshot, memory, { ...settings(...flags), ...(policy && { policy }) }, nowMs)),
      state,
    );
    const asked = remote && planned.actions.find(({ kind }) => kind === "ask-expander");
    if (!asked) return planned;
    expanderAnswers[asked.question] = remote(asked.options);
  }
}

/** A memory in which the demand on untainted nodes without GPUs has lately changed twice, by so many dollars an hour. */
export function withTrend(perHour = 10) {
  const changes = [20, 1].map((minutes) => ({ atMs: NOW_MS - minutes * MINUTE_MS, perHour }));
  return { ...EMPTY_STORED_STATE, demand: new Map([["cpu", { perHour: 1, changes }]]) };
}

/** How many nodes the plan buys from each group. */
export const bought = ({ actions }) =>
  Object.fromEntries(actions.filter(({ kind }) => kind === "grow").map(({ group, from, to }) => [group, to - from]));

export const reasonOf = ({ pods }, name) =>
  pods.find((verdict) => verdict.pods.some((pod) => pod.name === name))?.reason;
