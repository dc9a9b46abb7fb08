// Single passes of the planner: why a node stays, under each rule and flag that bears on it.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { SCALE_DOWN_DISABLED_ANNOTATION } from "../../src/model/node.ts";
import { CANDIDATE_TAINT } from "../../src/model/taints.ts";
import { budget, pod, pods, taint } from "../support/facts.ts";
import { NOW_MS, planFor } from "../support/planning.ts";

/** `g-0` is the node in question. `home-0` has room, and stays. */
const world = (podSpecs, flags = [], { group = {}, ...more } = {}) => ({
  groups: [
    { name: "g", size: 1, ...group },
    { name: "home", cpu: 16, min: 1 },
  ],
  pods: podSpecs.map((spec, i) => pod(`p${i}`, { cpu: 0.5, node: "g-0", labels: { app: "p" }, ...spec })),
  flags,
  ...more,
});

function table(rows) {
  for (const [name, given, want] of rows) {
    test(`${name}: ${want}`, () => {
      const { reason } = planFor(given).nodes.get("g-0");
      assert.equal(reason.block?.why ?? reason.by ?? reason.kind, want);
    });
  }
}

describe("drain rules", () => {
  const system = { namespace: "kube-system", createdMs: NOW_MS - MINUTE_MS };
  const custom = { owner: { kind: "Rollout", name: "x" } };
  const everything = [{ key: "", operator: "Exists", value: "", effect: "" }];
  table([
    ["a replicated pod", world([{}]), "unneeded"],
    ["a bare pod", world([{ owner: undefined }]), "no-controller"],
    ["a bare pod that consents", world([{ owner: undefined, safeToEvict: "true" }]), "unneeded"],
    ["a bare pod that is expendable", world([{ owner: undefined, priority: -20 }]), "unneeded"],
    ["a bare pod that is terminating", world([{ owner: undefined, deletionMs: NOW_MS }]), "unneeded"],
    ["a static pod", world([{ owner: undefined, mirror: true }]), "unneeded"],
    ["a daemon with a host path", world([{ daemon: true, localVolumes: ["logs"] }]), "unneeded"],
    ["a pod that opts out", world([{ safeToEvict: "false" }]), "opted-out"],
    ["a pod that must finish", world([{ safeToEvict: "on-completion" }]), "until-completion"],
    ["a pod whose controller is gone", world([{ owner: { kind: "Job", name: "gone" } }]), "controller-gone"],
    [
      "that pod, when jobs cannot be read",
      world([{ owner: { kind: "Job", name: "gone" } }], [], { unread: ["jobs"] }),
      "unneeded",
    ],
    ["a pod of few replicas", world([{}], ["--min-replica-count=4"]), "min-replicas"],
    ["a custom controller's pod", world([custom]), "custom-controller"],
    ["that pod, by flag", world([custom], ["--skip-nodes-with-custom-controller-pods=false"]), "unneeded"],
    ["local storage", world([{ localVolumes: ["cache"] }]), "local-storage"],
    [
      "local storage, by flag",
      world([{ localVolumes: ["cache"] }], ["--skip-nodes-with-local-storage=false"]),
      "unneeded",
    ],
    ["a system pod", world([system]), "system-pod"],
    ["a system pod, by flag", world([system], ["--skip-nodes-with-system-pods=false"]), "unneeded"],
    ["a system pod past its time", world([system], ["--blocking-system-pod-distruption-timeout=30s"]), "unneeded"],
    ["an old system pod that opts out", world([{ ...system, createdMs: 0, safeToEvict: "false" }]), "opted-out"],
    [
      "a system pod with a budget",
      world([system], [], { poddisruptionbudgets: [budget("b", { app: "p" }, 1, system)] }),
      "unneeded",
    ],
    ["a pod that would come back", world([{ tolerations: everything }]), "tolerates-drain"],
    [
      "a pod that fits nowhere else",
      world([{ nodeSelector: { x: "1" } }], [], { group: { labels: { x: "1" } } }),
      "no-room",
    ],
  ]);
});

describe("budgets", () => {
  const under = (podSpecs, ...poddisruptionbudgets) => world(podSpecs, [], { poddisruptionbudgets });
  const b = (allowed, more, name = "b") => budget(name, { app: "p" }, allowed, more);
  const consenting = { owner: undefined, safeToEvict: "true" };
  table([
    ["no disruption left", under([{}], b(0)), "budget"],
    ["consent does not get past the Eviction API", under([{ safeToEvict: "true" }], b(0)), "budget"],
    ["nor does a low priority", under([{ priority: -20 }], b(0)), "budget"],
    ["one disruption for two pods that are replaced", under([{}, {}], b(1)), "unneeded"],
    ["one disruption for two that are not", under([consenting, consenting], b(1)), "budget"],
    ["two budgets for one pod", under([{}], b(5), b(5, {}, "other")), "several-budgets"],
    ["a status that lags the spec", under([{}], b(5, { current: false })), "budget"],
    ["a pod that has not started", under([{ phase: "pending", ready: false }], b(0)), "unneeded"],
    ["an unready pod of a healthy budget", under([{ ready: false }], b(0)), "unneeded"],
    ["an unready pod of a disrupted one", under([{ ready: false }], b(0, { currentHealthy: 0 })), "budget"],
    [
      "unless it always allows those",
      under([{ ready: false }], b(0, { currentHealthy: 0, alwaysAllowsUnready: true })),
      "unneeded",
    ],
    ["budgets that cannot be read", world([{}], [], { unread: ["poddisruptionbudgets"] }), "budgets-unread"],
  ]);

  test("one disruption frees one node of two", () => {
    const { nodes } = planFor(world([{}, { node: "g-1" }], [], { group: { size: 2 }, poddisruptionbudgets: [b(1)] }));
    assert.deepEqual([nodes.get("g-0").reason.kind, nodes.get("g-1").reason.kind], ["unneeded", "held-by-pod"]);
  });
});

describe("thresholds and floors", () => {
  const gpu = { group: { gpu: 4 } };
  const unready = { group: { node: () => ({ ready: false }) } };
  const annotated = { group: { node: () => ({ annotations: { [SCALE_DOWN_DISABLED_ANNOTATION]: "true" } }) } };
  table([
    ["half full", world([{ cpu: 2 }]), "unneeded"],
    ["over half of its CPU", world([{ cpu: 2.1 }]), "utilized"],
    ["over half of its memory", world([{ memory: 9 }]), "utilized"],
    ["under a raised threshold", world([{ cpu: 3 }], ["--scale-down-utilization-threshold=0.8"]), "unneeded"],
    [
      "over its group's own",
      world([{ cpu: 1 }], [], { group: { options: { utilizationThreshold: 0.1 } } }),
      "utilized",
    ],
    ["full of daemons", world([{ cpu: 3, daemon: true }]), "utilized"],
    ["which a flag ignores", world([{ cpu: 3, daemon: true }], ["--ignore-daemonsets-utilization"]), "unneeded"],
    ["full of static pods", world([{ cpu: 3, mirror: true }]), "utilized"],
    ["which another ignores", world([{ cpu: 3, mirror: true }], ["--ignore-mirror-pods-utilization"]), "unneeded"],
    ["full of a pod that is stuck terminating", world([{ cpu: 4, deletionMs: NOW_MS - HOUR_MS }]), "unneeded"],
    ["a GPU node with busy CPUs", world([{ cpu: 4 }], [], gpu), "unneeded"],
    [
      "a GPU node over its threshold",
      world([{ gpu: 1 }], ["--scale-down-gpu-utilization-threshold=0.2"], gpu),
      "utilized",
    ],
    ["scale-down switched off", world([], ["--scale-down-enabled=false"]), "flag"],
    ["the node's annotation", world([], [], annotated), "annotation"],
    ["an unready node", world([], [], unready), "unneeded"],
    ["an unready node, by flag", world([], ["--scale-down-unready-enabled=false"], unready), "unready-flag"],
    ["the group's minimum", world([], [], { group: { min: 1 } }), "at-min"],
    ["the cluster's least cores", world([], ["--cores-total=17:100"]), "cluster-min"],
    ["the cluster's least memory", world([], ["--memory-total=65:1000"]), "cluster-min"],
  ]);

  test("a pod may move to where expendable pods would give way to it, unless it never preempts", () => {
    const filler = { cpu: 16, node: "home-0", priority: -20 };
    const kinds = [true, false].map((preempts) => planFor(world([{ preempts }, filler])).nodes.get("g-0").reason.kind);
    assert.deepEqual(kinds, ["unneeded", "no-room"]);
  });
});

describe("health", () => {
  const broken = (count, flags = []) =>
    planFor({
      groups: [{ name: "g", size: 8, node: (i) => ({ ready: i >= count }) }],
      pods: pods(9, "web", { cpu: 3 }),
      flags,
    });
  for (const [count, flags, healthy] of [
    [3, [], true],
    [4, [], false],
    [4, ["--ok-total-unready-count=4"], true],
    [4, ["--max-total-unready-percentage=50"], true],
  ]) {
    test(`${Number(count)} of 8 nodes unready ${flags.join()} ${healthy ? "stop nothing" : "stop everything"}`, () => {
      const plan = broken(count, flags);
      assert.deepEqual([plan.healthy, plan.actions.length > 0], [healthy, healthy]);
    });
  }

  for (const [flag, state] of [
    ["--startup-taint=boot/x", "unready"],
    ["--ignore-taint=boot/x", "unready"],
    ["--startup-taint-prefix=boot/", "unready"],
    ["--status-taint=boot/x", "ready"],
  ]) {
    test(`with ${flag} such a node is ${state}, and the next is expected without the taint`, () => {
      const plan = planFor({ groups: [{ name: "g", size: 1, taints: [taint("boot/x")] }], flags: [flag] });
      assert.deepEqual([plan.nodes.get("g-0").state, plan.groups[0].template.taints], [state, []]);
    });
  }

  test("a young node that is not ready is starting, for as long as the flag says", () => {
    const groups = [{ name: "g", size: 1, node: () => ({ ready: false, createdMs: NOW_MS - 2 * MINUTE_MS }) }];
    const states = [[], ["--max-node-startup-time=1m"]].map(
      (flags) => planFor({ groups, flags }).nodes.get("g-0").state,
    );
    assert.deepEqual(states, ["starting", "unready"]);
  });
});

describe("a pass starts", () => {
  const due = "--scale-down-unneeded-time=0";
  const count = (plan, kind) => plan.actions.filter((action) => action.kind === kind).length;
  const many = { group: { size: 12 } };
  const occupied = Array.from({ length: 12 }, (_, i) => ({ node: `g-${i}` }));
  for (const [name, given, kind, want] of [
    ["ten empty nodes", world([], [due], many), "drain", 10],
    ["as many as the flag says", world([], [due, "--max-scale-down-parallelism=3"], many), "drain", 3],
    ["or the legacy flag", world([], [due, "--max-empty-bulk-delete=4"], many), "drain", 4],
    ["one drain", world(occupied, [due], many), "drain", 1],
    ["or more by flag", world(occupied, [due, "--max-drain-parallelism=5"], many), "drain", 5],
    ["ten soft taints", world([], [], many), "mark-candidate", 10],
    ["or none by flag", world([], ["--max-bulk-soft-taint-count=0"], many), "mark-candidate", 0],
  ]) {
    test(name, () => assert.equal(count(planFor(given), kind), want));
  }

  test("a soft taint restores its timer only within the flag's time", () => {
    const mark = taint(CANDIDATE_TAINT, `${(NOW_MS - 11 * MINUTE_MS) / 1000}`, "PreferNoSchedule");
    const drains = (ttl) =>
      count(
        planFor(world([], [`--node-deletion-candidate-ttl=${ttl}`], { group: { node: () => ({ taints: [mark] }) } })),
        "drain",
      );
    assert.deepEqual([drains("0s"), drains("5m"), drains("1h")], [0, 0, 1]);
  });
});
