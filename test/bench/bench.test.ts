import assert from "node:assert/strict";
import { test } from "node:test";
import { parseArguments } from "../../bench/arguments.ts";
import { BENCHMARKS } from "../../bench/benchmarks.ts";
import { startCloud } from "../../bench/cloud.ts";
import { startLightPlane } from "../../bench/light/plane.ts";
import { following } from "../../bench/suites/advice.ts";
import { bellowsCommand } from "../support/bellows.ts";
import { until } from "../support/wait.ts";

test("a name alone runs its usual sizes, and each -- begins a command", () => {
  assert.deepEqual(parseArguments(["groups", "cost:7", "--", "a", "--flag", "--", "b"]), {
    runs: [
      { name: "groups", size: 50 },
      { name: "groups", size: 500 },
      { name: "cost", size: 7 },
    ],
    commands: [["a", "--flag"], ["b"]],
  });
});

test("a mistake in the arguments is named before anything runs", () => {
  assert.throws(() => parseArguments(["cost", "quick"]), /no benchmark named "quick"/);
  assert.throws(() => parseArguments(["scale:1e3"]), /scale:1e3: the nodes must be a whole number/);
  assert.throws(() => parseArguments(["cost", "--"]), /a command must follow/);
});

test("following advice adds and drops its groups, and passes the rest as flags", () => {
  const taints = [{ key: "gpu" }];
  const groups = [
    { name: "g2", cores: 16, gib: 120, gpu: 2, taints },
    { name: "big-g2", cores: 64, gib: 256, gpu: 2 },
  ];
  const advised = [
    "--add-group=name=small,like=MachineSet/default/g2,type=g1c8m4,max=9",
    "--expander=least-waste",
    "--drop-group=MachineSet/default/big-g2",
  ];
  assert.deepEqual(following(groups, advised), {
    groups: [groups[0], { name: "small", cores: 8, gib: 32, gpu: 1, taints }],
    flags: ["--expander=least-waste"],
  });
});

test("a node that turns ready keeps the taints that others gave it meanwhile", async (t) => {
  const plane = await startLightPlane({ preload: [] });
  t.after(() => plane.stop());
  const { api } = plane;
  await startCloud(plane, [{ name: "g", cores: 4, gib: 16 }], { bootMs: 0, unreadyMs: 1000 });
  await api.patch("/apis/cluster.x-k8s.io/v1beta1/namespaces/default/machinesets/g", { spec: { replicas: 1 } });
  const taintsOf = async () => (await api.find("/api/v1/nodes/g-0"))?.spec.taints;
  const [notReady] = await until("the node", taintsOf);
  const gate = { key: "gate", effect: "NoSchedule" };
  await api.patch("/api/v1/nodes/g-0", { spec: { taints: [notReady, gate] } });
  await until("the node to be ready", async () => !(await taintsOf())?.some(({ key }) => key === notReady.key));
  assert.deepEqual(await taintsOf(), [gate]);
});

test("a benchmark drives the real command through the light API server", {
  skip: process.platform !== "linux",
}, async () => {
  const figures = await BENCHMARKS.get("burst").run(bellowsCommand(), 40);
  // The pods repel each other, so each needs a node.
  assert.deepEqual([figures.pods, figures.bought, figures.failedProbes], [40, 40, 0]);
});
