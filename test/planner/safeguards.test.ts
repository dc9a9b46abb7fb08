import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { projectNode } from "../../src/kube/project/node.ts";
import { projectPod } from "../../src/kube/project/pod.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { ZONE_LABEL } from "../../src/model/labels.ts";
import { DO_NOT_DISRUPT_ANNOTATION, NO_LOAD_BALANCER_LABEL } from "../../src/model/node.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { term } from "../support/facts.ts";
import { evictions, nodeNames, on, simulate } from "../support/simulated.ts";

const TIMERS = ["--scan-interval=30s", "--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=1m"];
const CONSOLIDATE = [...TIMERS, "--consolidate"];
const RETIRE = { annotations: { "kube-bellows/retire": "true" } };

const why = (bellows, node) => explainNode(bellows.nodeReason(node), 0).cause;
const removedMs = (sim) => sim.journal.of("remove")[0]?.atMs;

/** `g-0` is underused, and its pod fits on `g-1`, which is not. */
function underused(flags = [], pod = {}) {
  const { sim, bellows } = simulate([{ name: "g", size: 2 }], [...TIMERS, ...flags]);
  sim.deploy("base", { cpu: 2.5, ...on("g-1") });
  const web = sim.deploy("web", { cpu: 0.5, ...on("g-0"), ...pod });
  return { sim, bellows, web, node: () => sim.state.get("nodes", "g-0") };
}

/** Three nodes above the threshold, whose pods fit on one cheaper node. */
function replaceable({ flags = [], old, pods } = {}) {
  const groups = [
    { name: "old", size: 3, ...old },
    { name: "next", cpu: 8, max: 1 },
  ];
  const { sim, bellows } = simulate(groups, [...CONSOLIDATE, ...flags]);
  return { sim, bellows, web: sim.deploy("web", { cpu: 2.5, ...on("old-0", "old-1", "old-2"), ...pods }) };
}

function fewestReady(sim, workload) {
  const seen = { count: Infinity };
  sim.afterEachStep(() => {
    seen.count = Math.min(seen.count, workload.ready);
  });
  return seen;
}

describe("do-not-disrupt", () => {
  test("is read from pods and nodes, and a duration counts from the pod's start", () => {
    const metadata = (value) => ({ name: "x", annotations: { [DO_NOT_DISRUPT_ANNOTATION]: value } });
    const status = { startTime: new Date(HOUR_MS).toISOString() };
    const read = (value) =>
      projectPod({ metadata: metadata(value), spec: { containers: [] }, status }).traits.doNotDisrupt;
    assert.deepEqual(["true", "30m", "false", "-1h", "soon"].map(read), [
      true,
      90 * MINUTE_MS,
      undefined,
      undefined,
      undefined,
    ]);
    assert.deepEqual(projectNode({ metadata: metadata("true") }).annotations, metadata("true").annotations);
  });

  test("on a pod outweighs its consent", async () => {
    const { sim, bellows } = underused([], { doNotDisrupt: true, safeToEvict: "true" });
    await sim.run(5 * MINUTE_MS);
    assert.match(why(bellows, "g-0"), /web-0 is annotated karpenter.sh\/do-not-disrupt=true/);
  });

  test("with a duration holds the node until then", async () => {
    const { sim, bellows } = simulate([{ name: "g", size: 2 }], TIMERS);
    const untilMs = sim.clock.now() + 10 * MINUTE_MS;
    sim.deploy("base", { cpu: 2.5, ...on("g-1") });
    sim.deploy("web", { cpu: 0.5, doNotDisrupt: untilMs, ...on("g-0") });
    await sim.run(9 * MINUTE_MS);
    assert.deepEqual(bellows.nodeReason("g-0").block, { why: "do-not-disrupt-yet", untilMs });
    await sim.run(4 * MINUTE_MS);
    assert.deepEqual(nodeNames(sim), ["g-1"]);
  });

  test("on a node keeps it", async () => {
    const { sim, bellows } = underused();
    sim.kubelets.editNode("g-0", { annotations: { [DO_NOT_DISRUPT_ANNOTATION]: "true" } });
    await sim.run(5 * MINUTE_MS);
    assert.match(why(bellows, "g-0"), /^it is annotated karpenter.sh\/do-not-disrupt/);
  });
});

describe("a drain's deadline", () => {
  for (const [name, pod, evictedAfterS] of [
    ["evicts a pod that holds the node its grace period before", { doNotDisrupt: true }, [570]],
    ["passes a budget that never allows an eviction", { budget: { maxUnavailable: 0 } }, []],
  ]) {
    test(name, async () => {
      const { sim, web, node } = underused(["--drain-deadline=10m"], pod);
      sim.kubelets.editNode("g-0", RETIRE);
      await sim.runUntil(() => node().unschedulable, 5 * MINUTE_MS);
      const startMs = sim.clock.now();
      await sim.run(15 * MINUTE_MS);
      assert.deepEqual(
        evictions(sim).map(({ atMs }) => 10 * Math.round((atMs - startMs) / 10_000)),
        evictedAfterS,
      );
      assert.equal(Math.round((removedMs(sim) - startMs) / MINUTE_MS), 10);
      assert.deepEqual([node(), web.ready], [undefined, 1]);
    });
  }

  test("forces neither scale-down nor consolidation", async () => {
    const { sim } = underused(["--drain-deadline=1m", "--consolidate"], { doNotDisrupt: true });
    await sim.run(10 * MINUTE_MS);
    assert.ok(nodeNames(sim).includes("g-0") && !evictions(sim).some(({ pod }) => pod.name === "web-0"));
  });
});

describe("load balancers", () => {
  for (const seconds of [5, 90]) {
    test(`lose the node ${seconds} s before its first eviction`, async () => {
      const { sim, bellows, node } = underused(seconds > 5 ? [`--load-balancer-drain-delay=${seconds}s`] : []);
      await sim.runUntil(() => node().labels[NO_LOAD_BALANCER_LABEL], 5 * MINUTE_MS);
      const labelledMs = sim.clock.now();
      await sim.run(30 * SECOND_MS);
      if (seconds > 30) assert.match(why(bellows, "g-0"), /waits for external load balancers/);
      await sim.run(2 * MINUTE_MS);
      assert.equal(Math.round((evictions(sim)[0].atMs - labelledMs) / SECOND_MS), seconds);
    });
  }

  for (const before of [undefined, "true"]) {
    test(`get the node back after a failed drain ${before ? "not, if an operator excluded it" : "if Bellows excluded it"}`, async () => {
      const { sim, bellows, node } = underused(["--max-pod-eviction-time=10s"]);
      if (before) sim.kubelets.editNode("g-0", { labels: { [NO_LOAD_BALANCER_LABEL]: before } });
      sim.faults.script(({ operation }) => (operation === "evict" ? { kind: "deny" } : undefined));
      await sim.run(3 * MINUTE_MS);
      assert.deepEqual(
        [bellows.nodeReason("g-0").kind, node().labels[NO_LOAD_BALANCER_LABEL]],
        ["drain-failed", before],
      );
    });
  }
});

describe("a drained node waits for its volumes", () => {
  for (const [name, detaches, minutes] of [
    ["until they detach", true, 1],
    ["but only so long", false, 2],
  ]) {
    test(name, async () => {
      const { sim, bellows } = underused();
      sim.world.put("volumeattachments", { key: "va", nodeName: "g-0", driver: "disk", volumeName: "pv" });
      await sim.runUntil(() => evictions(sim).length > 0, 5 * MINUTE_MS);
      await sim.run(MINUTE_MS);
      assert.match(why(bellows, "g-0"), /waits for its volumes to detach/);
      if (detaches) sim.world.delete("volumeattachments", "va");
      await sim.run(3 * MINUTE_MS);
      assert.equal(Math.round((removedMs(sim) - evictions(sim)[0].atMs) / MINUTE_MS), minutes);
    });
  }
});

describe("no service goes dark", () => {
  test("when all its pods are on one node", async () => {
    const { sim, bellows, web } = underused([], { ...on("g-0", "g-0"), startMs: MINUTE_MS });
    sim.kubelets.editNode("g-0", RETIRE);
    const fewest = fewestReady(sim, web);
    await sim.runUntil(() => evictions(sim).length > 0, 5 * MINUTE_MS);
    await sim.run(30 * SECOND_MS);
    assert.match(why(bellows, "g-0"), /until a workload has a ready pod elsewhere/);
    await sim.run(5 * MINUTE_MS);
    assert.deepEqual([fewest.count, web.ready, nodeNames(sim)], [1, 2, ["g-1"]]);
  });

  test("when its nodes are drained in parallel", async () => {
    const { sim, web } = replaceable({ flags: ["--max-drain-parallelism=3"], pods: { startMs: MINUTE_MS } });
    const fewest = fewestReady(sim, web);
    await sim.run(15 * MINUTE_MS);
    assert.deepEqual([fewest.count, web.ready, sim.targets], [1, 3, { old: 0, next: 1 }]);
  });

  test("when its other pod cannot start", async () => {
    const { sim, bellows } = underused(["--scale-down-utilization-threshold=0"], { ...on("g-0", "g-1") });
    const [, other] = sim.state.loadOf("g-1").pods;
    sim.world.patch("pods", other.key, { ready: false });
    sim.kubelets.editNode("g-0", RETIRE);
    await sim.run(5 * MINUTE_MS);
    assert.match(why(bellows, "g-0"), /web-0 is the last ready pod of ReplicaSet default\/web/);
    assert.deepEqual(evictions(sim), []);
  });
});

describe("consolidation leaves alone", () => {
  const apart = [{ weight: -100, term: term({ app: "web" }) }];
  const spread = [{ ...term({ app: "web" }), maxSkew: 1, minDomains: 1, required: false }];
  for (const [name, setting, cause] of [
    ["a running Job", { pods: { kind: "Job" } }, /belongs to Job web/],
    ["a node above its group's own threshold", { old: { options: { utilizationThreshold: 0.1 } } }, /above 10%/],
    ["pods that prefer to be apart", { pods: { preferredAffinity: apart } }, /would crowd a workload/],
    ["a preferred spread", { pods: { spread } }, /would crowd a workload/],
  ]) {
    test(name, async () => {
      const { sim, bellows } = replaceable(setting);
      await sim.run(10 * MINUTE_MS);
      assert.deepEqual([sim.targets, evictions(sim)], [{ old: 3, next: 0 }, []]);
      assert.match(
        nodeNames(sim)
          .map((node) => why(bellows, node))
          .join(),
        cause,
      );
    });
  }

  test("no Job that consents", async () => {
    const { sim } = replaceable({ pods: { kind: "Job", safeToEvict: "true" } });
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual(sim.targets, { old: 0, next: 1 });
  });

  for (const size of [1, 3]) {
    test(`two zones of ${size}, though one is cheaper`, async () => {
      const zone = (name, pricePerHour) => ({ name, size, pricePerHour, labels: { [ZONE_LABEL]: name } });
      const { sim, bellows } = simulate([zone("a", 0.1), zone("b", 0.2)], CONSOLIDATE);
      for (const node of nodeNames(sim)) sim.deploy(`on-${node}`, { cpu: 3, ...on(node) });
      await sim.run(15 * MINUTE_MS);
      assert.deepEqual(sim.targets, { a: size, b: size });
      assert.match(why(bellows, "b-0"), /without it zone b would be empty, or further behind/);
    });
  }
});
