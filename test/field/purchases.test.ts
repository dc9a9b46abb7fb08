// Purchases that do not help must stop, and those that need several pods in view must see them all.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { explainPod } from "../../src/report/wording/pod.ts";
import { putRequest } from "../support/batch.ts";
import { node, pod, pods, term } from "../support/facts.ts";
import { bought, planFor } from "../support/planning.ts";
import { eventsOf, growths, on, simulate } from "../support/simulated.ts";

const warnings = (sim, reason) =>
  eventsOf(sim, "").filter((event) => event.type === "Warning" && event.reason === reason);

describe("a scheduler that refuses pods which fit", () => {
  const picky = (min, spec) => {
    const { sim, bellows } = simulate([{ name: "g", min }], [], { reports: true });
    sim.scheduler.extend(() => false, "picky");
    return { sim, bellows, job: sim.deploy("job", { cpu: 0.1, schedulerName: "picky", ...spec }) };
  };

  for (const seconds of [50, 130]) {
    test(`gets one node when the pod is replaced every ${seconds} s, which goes unused`, async () => {
      const { sim, bellows } = picky(1, { pendingLimitMs: seconds * SECOND_MS });
      await sim.run(2 * HOUR_MS + 20 * SECOND_MS);
      assert.deepEqual([growths(sim), sim.targets.g], [["g 1->2"], 1]);
      assert.match(explainPod(bellows.podReason("job"), 0).cause, /its scheduler, picky,/);
      assert.match(warnings(sim, "SchedulerDisagrees").at(-1).message, /picky.*refused a new node too/);
    });
  }

  test("is found out in a cluster that always awaits some node", async () => {
    const busy = { name: "busy", max: 100, bootMs: 3 * MINUTE_MS, labels: { pool: "busy" } };
    const { sim } = simulate([{ name: "g", min: 1 }, busy], [], { reports: true });
    sim.scheduler.extend(() => false, "picky");
    sim.deploy("refused", { schedulerName: "picky" });
    await sim.run(3 * MINUTE_MS);
    const others = sim.deploy("others", { cpu: 3, nodeSelector: { pool: "busy" } });
    for (let replicas = 2; replicas < 12; replicas++) {
      await sim.run(2 * MINUTE_MS);
      others.scale(replicas);
    }
    assert.match(warnings(sim, "SchedulerDisagrees").at(-1).message, /refused a new node too/);
  });

  test("gets no more when most of the pods are cancelled", async () => {
    const { sim, job } = picky(1, { replicas: 20 });
    for (let left = 20; left > 0; left--) {
      job.scale(left);
      await sim.run(3 * MINUTE_MS);
    }
    assert.deepEqual(growths(sim), ["g 1->2"]);
  });

  test("is tried ever more rarely when no node is left, and is served once it relents", async () => {
    const { sim } = simulate([{ name: "g" }]);
    let relents = false;
    sim.scheduler.extend(() => relents);
    const web = sim.deploy("web");
    await sim.run(4 * HOUR_MS);
    assert.deepEqual([growths(sim).length, sim.group("g").peak], [4, 1]);
    relents = true;
    await sim.runUntil(() => web.ready === 1, 4 * HOUR_MS);
  });
});

test("a group whose new nodes keep going unused is backed off, whatever the cause", async () => {
  const flags = ["--scale-down-unneeded-time=30s", "--scale-down-delay-after-add=30s"];
  const { sim } = simulate([{ name: "g" }], flags, { reports: true });
  // Each pod gives up just before its node is ready.
  for (let round = 0; round < 40; round++) {
    const job = sim.deploy(`job${round}`, { cpu: 3 + round / 1000 });
    await sim.run(40 * SECOND_MS);
    job.scale(0);
    await sim.run(140 * SECOND_MS);
  }
  assert.equal(growths(sim).length, 8);
  assert.match(warnings(sim, "NodesUnused")[0].message, /Group g is backed off: 3 times in a row/);
  const web = sim.deploy("web", { cpu: 3 });
  await sim.runUntil(() => web.ready === 1, 32 * MINUTE_MS);
  web.scale(2);
  await sim.runUntil(() => web.ready === 2, 2 * MINUTE_MS);
});

test("a group is not backed off when the pods find room elsewhere and others use its new nodes", async () => {
  const { sim } = simulate([{ name: "g", size: 1 }], [], { reports: true });
  let old = sim.deploy("web0", { cpu: 3 });
  for (let round = 1; round <= 5; round++) {
    // As in a rollout, the new pod gets the room of the old one before its own node is ready.
    const next = sim.deploy(`web${round}`, { cpu: 3 + round / 1000 });
    await sim.run(20 * SECOND_MS);
    old.scale(0);
    old = next;
    await sim.runUntil(() => sim.nodes.filter(({ ready }) => ready).length > round, 3 * MINUTE_MS);
    sim.deploy(`other${round}`, { cpu: 2.5 });
    await sim.run(2 * MINUTE_MS);
  }
  assert.deepEqual(warnings(sim, "NodesUnused"), []);
});

test("a group is backed off when others take each new node and the pod that it was for still waits", async () => {
  const { sim } = simulate([{ name: "g" }], [], { reports: true });
  sim.journal.onEntry(({ kind, node }) => {
    if (kind === "machine-launched") sim.barePod(`squatter-${node}`, { node, cpu: 3 });
  });
  sim.deploy("web", { cpu: 2 });
  await sim.run(7 * MINUTE_MS);
  assert.equal(warnings(sim, "NodesUnused").length, 1);
  assert.equal(growths(sim).length, 4);
});

describe("pods that must share a host", () => {
  const groups = [
    { name: "small", cpu: 2 },
    { name: "large", cpu: 8 },
  ];
  const near = (app) => ({ affinity: [term({ app })] });
  const app = (count, name, spec) => pods(count, name, { labels: { app: name }, ...spec });
  for (const [what, waiting, want] of [
    ["three of one kind", app(3, "trio", { cpu: 1.9, ...near("trio") }), { large: 1 }],
    [
      "a pod and its neighbour",
      [...app(1, "cache", { cpu: 1.5 }), ...app(1, "web", { cpu: 3, ...near("cache") })],
      { large: 1 },
    ],
    ["a small pair", [...app(1, "cache", { cpu: 0.5 }), ...app(1, "web", { cpu: 1, ...near("cache") })], { small: 1 }],
    ["four pairs", [...app(4, "cache", { cpu: 1 }), ...app(4, "web", { cpu: 3, ...near("cache") })], { large: 2 }],
    [
      "a chain",
      [
        ...app(1, "db", { cpu: 1 }),
        ...app(1, "api", { cpu: 1, ...near("db") }),
        ...app(1, "web", { cpu: 1, ...near("api") }),
      ],
      { large: 1 },
    ],
  ] as const) {
    test(`get their nodes together: ${what}`, () => {
      const plan = planFor({ groups, pods: waiting });
      assert.deepEqual([bought(plan), plan.pods.map(({ reason }) => reason.kind)], [want, ["buying"]]);
    });
  }
});

describe("a remote expander", () => {
  const flags = ["--expander=grpc", "--grpc-expander-url=x:1", "--grpc-expander-cert=x"];
  const labelled = (name, more) => ({ name, labels: { pool: name }, ...more });

  test("is asked about a pod and a ProvisioningRequest apart", async () => {
    const expander = { bestOptions: async (options) => options.map(({ group }) => group) };
    const { sim } = simulate([labelled("a"), labelled("b")], [...flags, "--enable-provisioning-requests"], {
      expander,
    });
    sim.deploy("web", { cpu: 3, nodeSelector: { pool: "a" } });
    putRequest(sim, "train", [{ count: 2, cpu: 3, nodeSelector: { pool: "b" } }]);
    await sim.run(10 * SECOND_MS);
    assert.deepEqual(growths(sim).sort(), ["a 0->1", "b 0->2"]);
  });

  test("is asked again about what its choice cannot take", () => {
    const remote = (options) => [options[0].group];
    const plan = planFor({
      groups: [labelled("a", { max: 1 }), labelled("b")],
      pods: pods(3, "web", { cpu: 3 }),
      flags,
      remote,
    });
    assert.deepEqual(bought(plan), { a: 1, b: 2 });
  });
});

test("a virtual kubelet uses up none of the cluster's limits", () => {
  const nodes = [node("virtual", { cpu: 10_000, labels: { type: "virtual-kubelet" }, unschedulable: true })];
  const flags = ["--cores-total=0:8", "--max-nodes-total=2"];
  assert.deepEqual(bought(planFor({ groups: [{ name: "g" }], nodes, pods: pods(3, "web", { cpu: 3 }), flags })), {
    g: 2,
  });
});

test("a stock-out is heeded when the cloud lowers the target again by itself", () => {
  const [spot, regular] = [
    { name: "spot", pricePerHour: 1 },
    { name: "regular", pricePerHour: 2 },
  ];
  const waiting = [pod("web", { cpu: 3 })];
  const { stored: memory } = planFor({ groups: [spot, regular], pods: waiting });
  const write = { ...memory.groups.get("spot").write, state: "accepted" };
  const shortfallFailure = { kind: "capacity", code: "OverconstrainedAllocationRequest", message: "none left" };
  const plan = planFor({
    groups: [{ ...spot, reading: { shortfallFailure } }, regular],
    pods: waiting,
    memory: { ...memory, groups: new Map([["spot", { write }]]) },
  });
  assert.deepEqual([bought(plan), plan.groups[0].backoff.failure], [{ regular: 1 }, shortfallFailure]);
});

test("a failed machine that the cloud will not take back keeps no empty node", async () => {
  const { sim } = simulate([{ name: "g", size: 3 }], [], { reports: true });
  sim.group("g").stockOut = "failed-instance";
  sim.group("g").resize(4);
  sim.faults.once("remove", { kind: "deny" });
  await sim.run(15 * MINUTE_MS);
  assert.deepEqual([sim.nodes.length, warnings(sim, "FailedMachineKept").length > 0], [0, true]);
});

test("a busy machine whose node has no provider id is not removed as unregistered", async () => {
  const { sim } = simulate([{ name: "g", size: 1 }], [], { reports: true });
  const web = sim.deploy("web", { cpu: 3, ...on("g-0") });
  sim.world.patch("nodes", "g-0", { providerId: "" });
  await sim.run(HOUR_MS);
  assert.deepEqual([web.pods[0].nodeName, warnings(sim, "NodeLacksProviderId").length > 0], ["g-0", true]);
});
