// Single passes of the planner: what it buys, under each flag that bears on it.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { ZONE_LABEL } from "../../src/model/labels.ts";
import { daemonSet, hostPort, pod, pods, requirement, spread, taint, term, toleration } from "../support/facts.ts";
import { bought, NOW_MS, planFor, reasonOf } from "../support/planning.ts";
import { priorities } from "../support/simulated.ts";

const small = { name: "small", cpu: 4 };
const large = { name: "large", cpu: 16 };
const zonal = (spec = {}) => ["a", "b", "c"].map((zone) => ({ name: zone, zone, ...spec }));
const web = (count, spec = {}) => pods(count, "web", { cpu: 3, labels: { app: "web" }, ...spec });

const table = (rows) => {
  for (const [name, world, want] of rows) test(name, () => assert.deepEqual(bought(planFor(world)), want));
};

describe("which pods buy nodes", () => {
  const one = (spec, ...flags) => ({ groups: [small], pods: web(1, spec), flags });
  const rows = [
    ["one under the priority cutoff", one({ priority: -11 }), "expendable"],
    ["one at the cutoff", one({ priority: -10 }), "buying"],
    ["one under a raised cutoff", one({}, "--expendable-pods-priority-cutoff=1"), "expendable"],
    ["a gated one", one({ scheduling: "gated" }), "gated"],
    ["one that the scheduler has not tried", one({ scheduling: "untried" }), "untried"],
    [
      "that one, of a bypassed scheduler",
      one({ scheduling: "untried" }, "--bypassed-scheduler-names=default-scheduler"),
      "buying",
    ],
    ["one of a scheduler that is not allowed", one({}, "--allowed-scheduler-names=other"), "other-scheduler"],
    ["a young one, with a delay", one({ createdMs: NOW_MS - SECOND_MS }, "--new-pod-scale-up-delay=5s"), "too-new"],
    ["an old one, with a delay", one({ createdMs: NOW_MS - MINUTE_MS }, "--new-pod-scale-up-delay=5s"), "buying"],
    ["one that asks for a longer delay", one({ createdMs: NOW_MS - 9000, scaleUpDelayMs: MINUTE_MS }), "too-new"],
    ["a daemon's", one({ daemon: true }), "daemon"],
    ["one nominated to a node that is gone", one({ nominatedNodeName: "gone" }), "buying"],
    ["one with no ready node, when that is not allowed", one({}, "--scale-up-from-zero=false"), "no-group"],
  ];
  const check = ([name, world, kind]) => {
    test(`${name}: ${kind}`, () => {
      const plan = planFor(world);
      assert.deepEqual([reasonOf(plan, "web-0").kind, bought(plan)], [kind, kind === "buying" ? { small: 1 } : {}]);
    });
  };
  rows.forEach(check);

  test("the loop wakes when a delayed pod comes of age", () => {
    assert.equal(planFor(one({ createdMs: NOW_MS }, "--new-pod-scale-up-delay=5s")).wakeAtMs, NOW_MS + 5000);
  });

  test("a nominee waits for its victims, and its room is given to no other pod", () => {
    const victim = pod("victim", { cpu: 1, node: "small-0", deletionMs: NOW_MS + 5000 });
    const nominee = pod("nominee", { cpu: 4, priority: 10, nominatedNodeName: "small-0" });
    const plan = planFor({ groups: [{ ...small, size: 1 }], pods: [victim, nominee, ...web(1)] });
    assert.deepEqual([reasonOf(plan, "nominee").kind, bought(plan)], ["nominated", { small: 1 }]);
  });

  test("a pod that may not preempt gets a node, though expendable pods fill the one there is", () => {
    const filler = pod("filler", { cpu: 4, node: "small-0", priority: -20 });
    assert.deepEqual(
      bought(planFor({ groups: [{ ...small, size: 1 }], pods: [filler, ...web(1, { preempts: false })] })),
      { small: 1 },
    );
  });
});

describe("what a node holds", () => {
  test("a daemon takes what its running pods show, in any group, where that is more than its template says", () => {
    const owner = { kind: "DaemonSet", name: "agent" };
    const admitted = pod("agent-x", { cpu: 1.5, node: "stray-0", daemon: true, owner, labels: { app: "agent" } });
    const world = { groups: [small, large], strays: 1, daemonsets: [daemonSet("agent")], pods: [admitted, ...web(1)] };
    assert.deepEqual(bought(planFor(world)), { large: 1 });
  });

  table([
    [
      "DaemonSets take their share",
      {
        groups: [small, { name: "medium", cpu: 8 }],
        daemonsets: [daemonSet("agent", { cpu: 1 })],
        pods: web(2, { cpu: 3.4 }),
      },
      { medium: 1 },
    ],
    [
      "a DaemonSet that would not run there takes none",
      { groups: [small], daemonsets: [daemonSet("agent", { cpu: 2, nodeSelector: { a: "b" } })], pods: web(1) },
      { small: 1 },
    ],
    ["the pod count", { groups: [{ ...small, pods: 4 }], pods: web(9, { cpu: 0 }) }, { small: 3 }],
    ["a host port", { groups: [small, large], pods: web(3, { cpu: 0.1, hostPorts: [hostPort(443)] }) }, { small: 3 }],
    [
      "one pod of each of two workloads that repel themselves",
      {
        groups: [small],
        pods: ["x", "y"].flatMap((app) => pods(3, app, { cpu: 1, labels: { app }, antiAffinity: [term({ app })] })),
      },
      { small: 3 },
    ],
    [
      "none of two workloads that repel each other",
      {
        groups: [small],
        pods: [pod("x", { cpu: 1, labels: { app: "x" } }), pod("y", { cpu: 1, antiAffinity: [term({ app: "x" })] })],
      },
      { small: 2 },
    ],
    [
      "a pod beside the pending one that it needs",
      {
        groups: [small],
        pods: [pod("x", { cpu: 1, labels: { app: "x" } }), pod("y", { cpu: 2, affinity: [term({ app: "x" })] })],
      },
      { small: 1 },
    ],
    [
      "one pod a zone, of those that repel by zone",
      { groups: zonal(), pods: web(5, { antiAffinity: [term({ app: "web" }, ZONE_LABEL)] }) },
      { a: 1, b: 1, c: 1 },
    ],
    [
      "a spread opens zones to reach minDomains",
      { groups: zonal(), pods: web(6, { spread: [spread({ app: "web" }, ZONE_LABEL, { minDomains: 3 })] }) },
      { a: 2, b: 2, c: 2 },
    ],
    [
      "free pods ride with those that have no choice",
      {
        groups: [small, { name: "x", cpu: 4, labels: { x: "1" } }],
        pods: [...web(2, { nodeSelector: { x: "1" } }), ...pods(2, "any", { cpu: 1 })],
      },
      { x: 2 },
    ],
    [
      "a taint",
      {
        groups: [{ name: "t", taints: [taint("t")], pricePerHour: 0.01 }, small],
        pods: [...web(1), pod("ok", { cpu: 3, tolerations: [toleration("t")] })],
      },
      { t: 1, small: 1 },
    ],
  ]);
});

describe("expanders", () => {
  const groups = [
    { ...small, pricePerHour: 1, max: 3 },
    { ...large, pricePerHour: 9 },
  ];
  const four = (flag, more = {}) => ({ groups, pods: web(3, { cpu: 4, memory: 16 }), flags: [flag], ...more });
  const config = (text) => ({ configmaps: [priorities(text)] });
  table([
    ["none: cost decides", four("-v=0"), { small: 3 }],
    [
      "least-waste",
      four("--expander=least-waste", {
        groups: [
          { ...small, pricePerHour: 9 },
          { ...large, pricePerHour: 1 },
        ],
      }),
      { small: 3 },
    ],
    ["least-nodes", four("--expander=least-nodes"), { large: 1 }],
    ["most-pods", four("--expander=most-pods", { pods: web(4, { cpu: 4 }) }), { large: 1 }],
    ["cost breaks the ties of most-pods", four("--expander=most-pods"), { small: 3 }],
    ["price", four("--expander=price"), { small: 3 }],
    ["priority", four("--expander=priority", config("9: [large]\n1: [small]")), { large: 1 }],
    ["a chain", four("--expander=priority,least-nodes", config("9: [large, small]")), { large: 1 }],
    [
      "the next priority takes what the first has no room for",
      four("--expander=priority", { ...config("9: [small]\n1: [large]"), pods: web(4, { cpu: 4 }) }),
      { small: 3, large: 1 },
    ],
    ["a group with no priority comes last", four("--expander=priority", config("-5: [large]")), { large: 1 }],
    [
      "priorities saved on Windows",
      four("--expander=priority", config("\uFEFF9:\r\n  - large \r\n1:\r\n  - .*\r\n")),
      { large: 1 },
    ],
    [
      "a pattern that would hang a backtracking matcher",
      four("--expander=priority", {
        ...config("9: ['^(a+)+$']\n1: [small]"),
        groups: [{ name: `${"a".repeat(60)}!` }, small],
      }),
      { small: 3 },
    ],
    [
      "the groups that a remote expander keeps",
      four("--expander=grpc", {
        flags: ["--expander=grpc", "--grpc-expander-url=x:1", "--grpc-expander-cert=x"],
        remote: () => ["large"],
      }),
      { large: 1 },
    ],
  ]);

  test("random picks each group at some time, and buys from one only", () => {
    const picks = Array.from({ length: 20 }, (_, i) =>
      Object.keys(bought(planFor({ ...four("--expander=random"), nowMs: NOW_MS + i }))).join(),
    );
    assert.deepEqual([...new Set(picks)].sort(), ["large", "small"]);
  });

  test("a broken priority list is named in a warning, and cost decides", () => {
    const plan = planFor(four("--expander=priority", config("high: [large]")));
    assert.match(plan.notices[0].message, /priority "high" is not an integer/);
    assert.deepEqual(bought(plan), { small: 3 });
  });
});

describe("balancing", () => {
  const balance = "--balance-similar-node-groups";
  const teams = zonal().map((group, i) => ({ ...group, labels: { team: `${i}`, tier: "web" } }));
  const [a, b] = zonal();
  table([
    ["is off by default", { groups: zonal(), pods: web(6) }, { a: 6 }],
    ["shares among similar groups", { groups: zonal(), pods: web(6), flags: [balance] }, { a: 2, b: 2, c: 2 }],
    [
      "evens out their sizes, within their maximums",
      { groups: [{ ...a, max: 1 }, b], pods: web(5), flags: [balance] },
      { a: 1, b: 4 },
    ],
    ["sees a label that differs", { groups: teams, pods: web(3), flags: [balance] }, { a: 3 }],
    [
      "unless it is ignored",
      { groups: teams, pods: web(3), flags: [balance, "--balancing-ignore-label=team"] },
      { a: 1, b: 1, c: 1 },
    ],
    [
      "or only another is compared",
      { groups: teams, pods: web(3), flags: [balance, "--balance-label=tier"] },
      { a: 1, b: 1, c: 1 },
    ],
    ["sees memory that differs", { groups: [a, { ...b, memory: 16.5 }], pods: web(2), flags: [balance] }, { a: 2 }],
    [
      "unless the ratio allows it",
      { groups: [a, { ...b, memory: 16.5 }], pods: web(2), flags: [balance, "--memory-difference-ratio=0.05"] },
      { a: 1, b: 1 },
    ],
    [
      "sees allocatable that differs",
      {
        groups: [a, { ...b, memory: 16.2 }],
        pods: web(2),
        flags: [balance, "--max-allocatable-difference-ratio=0.001"],
      },
      { a: 2 },
    ],
    [
      "sees free room that differs",
      {
        groups: [a, { ...b, memory: 16.2 }],
        pods: web(2, { memory: 1 }),
        flags: [balance, "--max-free-difference-ratio=0.001"],
      },
      { a: 2 },
    ],
    [
      "leaves out a zone that the pods cannot use",
      {
        groups: zonal(),
        pods: web(4, { nodeAffinity: [{ labels: [requirement(ZONE_LABEL, "In", "b", "c")], fields: [] }] }),
        flags: [balance],
      },
      { b: 2, c: 2 },
    ],
    [
      "never crosses priorities",
      {
        groups: zonal(),
        pods: web(2),
        flags: [balance, "--expander=priority"],
        configmaps: [priorities("9: [b, c]\n1: [a]")],
      },
      { b: 1, c: 1 },
    ],
  ]);
});

describe("limits", () => {
  const gpu = { name: "gpu", gpu: 2, labels: { accelerator: "t4" } };
  const team = (name) => ({ name, labels: { team: name } });
  const enforce = "--enforce-node-group-min-size";
  table([
    [
      "nodes, unmanaged ones included",
      { groups: [small], strays: 1, pods: web(5), flags: ["--max-nodes-total=3"] },
      { small: 2 },
    ],
    [
      "nodes, upcoming ones included",
      { groups: [{ ...small, target: 2 }], pods: web(5), flags: ["--max-nodes-total=3"] },
      { small: 1 },
    ],
    ["cores", { groups: [small], pods: web(5), flags: ["--cores-total=0:11"] }, { small: 2 }],
    ["memory", { groups: [small], pods: web(5), flags: ["--memory-total=0:48"] }, { small: 3 }],
    ["GPUs of a type", { groups: [gpu], pods: web(9, { cpu: 0, gpu: 1 }), flags: ["--gpu-total=t4:0:5"] }, { gpu: 2 }],
    [
      "GPUs of another type are not counted",
      { groups: [gpu], pods: web(6, { cpu: 0, gpu: 1 }), flags: ["--gpu-total=a100:0:1"] },
      { gpu: 3 },
    ],
    [
      "the last node allowed is a large one",
      {
        groups: [
          { ...small, pricePerHour: 1 },
          { ...large, pricePerHour: 9 },
        ],
        pods: web(5),
        flags: ["--max-nodes-total=1"],
      },
      { large: 1 },
    ],
    [
      "and goes to the higher priority",
      {
        groups: [team("x"), team("y")],
        pods: [
          pod("low", { cpu: 4, nodeSelector: { team: "x" } }),
          pod("high", { cpu: 1, priority: 9, nodeSelector: { team: "y" } }),
        ],
        flags: ["--max-nodes-total=1"],
      },
      { y: 1 },
    ],
    ["a minimum is left alone by default", { groups: [{ ...small, min: 2, size: 0 }] }, {}],
    ["and enforced on request", { groups: [{ ...small, min: 2, size: 0 }], flags: [enforce] }, { small: 2 }],
    [
      "pods use the nodes that a minimum brings",
      { groups: [{ ...large, min: 1, size: 0 }, small], pods: web(1), flags: [enforce] },
      { large: 1 },
    ],
    [
      "at a limit pods come before minimums",
      {
        groups: [{ ...team("x"), min: 2, size: 0 }, team("y")],
        pods: web(1, { nodeSelector: { team: "y" } }),
        flags: [enforce, "--max-nodes-total=2"],
      },
      { y: 1, x: 1 },
    ],
  ]);

  test("of groups with the wrong labels, the one with the fewest comes first", () => {
    const groups = [{ name: "far" }, { name: "near", labels: { a: "1" } }];
    const { misses } = reasonOf(planFor({ groups, pods: web(1, { nodeSelector: { a: "1", b: "2" } }) }), "web-0");
    assert.deepEqual(
      misses.map(({ group }) => group),
      ["near", "far"],
    );
  });

  test("a pod that is left out hears of the limit first", () => {
    const plan = planFor({ groups: [{ name: "tiny", cpu: 2 }, small], pods: web(2), flags: ["--max-nodes-total=1"] });
    const { misses } = plan.pods.find(({ reason }) => reason.kind === "no-group").reason;
    assert.deepEqual(
      misses.map(({ group, obstacle }) => `${group} ${obstacle.kind}`),
      ["small limit", "tiny misfit"],
    );
  });
});

test("a write is not repeated after its group was missing from one reading", () => {
  const tiny = { name: "tiny", cpu: 1 };
  const first = planFor({ groups: [small, tiny], pods: web(1) });
  const { stored: memory } = planFor({ groups: [tiny], pods: web(1), memory: first.stored });
  assert.deepEqual(
    [bought(first), bought(planFor({ groups: [small, tiny], pods: web(1), memory }))],
    [{ small: 1 }, {}],
  );
});

test("planning changes none of its arguments, and gives the same answer twice", () => {
  const world = { groups: zonal({ size: 1 }), pods: web(9, { spread: [spread({ app: "web" })] }) };
  const { stored: memory } = planFor(world);
  const before = structuredClone(memory);
  assert.deepEqual(planFor({ ...world, memory }), planFor({ ...world, memory }));
  assert.deepEqual(memory, before);
});
