import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { INSTANCE_TYPE_LABEL } from "../../src/model/labels.ts";
import { scratch } from "../history/support.ts";
import { runBellows } from "../support/bellows.ts";
import { MINUTE, recorded } from "./support.ts";

const PRICES = "type,vcpu,memory_gib,usd_per_hour\nlarge,16,64,0.8\nsmall,4,16,0.2\n";

async function answerOf(args) {
  const { code, stdout, stderr } = await runBellows([...args, "-o", "json"]);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

const keptIn = ({ tried }) => tried.filter(({ verdict }) => verdict === "kept").flatMap(({ args }) => args);

test("advice on a history promises what its own command then shows", async (t) => {
  const group = { name: "g", cpu: 16, pricePerHour: 0.8, labels: { [INSTANCE_TYPE_LABEL]: "large" } };
  const { directory } = await recorded(t, [group], 60, (sim, at) => {
    for (const minute of [1, 30]) at(minute, () => sim.barePod(`job${minute}`, { cpu: 3, runMs: 10 * MINUTE }));
  });
  const [prices, page] = [join(directory, "prices.csv"), join(directory, "report.html")];
  await writeFile(prices, PRICES);
  const advice = await answerOf(["advise", directory, "--machine-types", prices, "--runs=1"]);
  assert.deepEqual(keptIn(advice), [
    "--scale-down-unneeded-time=2m",
    "--scale-down-delay-after-add=2m",
    "--add-group=name=small,like=g,type=small,max=400",
  ]);
  assert.match(advice.notes.join(), /no column arch/);
  assert.ok(advice.promised.perHour < 0.2 * advice.really.perHour);

  const { replayed, seconds } = await answerOf([...advice.check.slice(1), "--html", page]);
  assert.equal(((replayed.dollars * 3600) / seconds).toFixed(6), advice.promised.perHour.toFixed(6));
  assert.match(await readFile(page, "utf8"), /<h1>With these changes, Bellows would have paid \$0\.\d\d \(8\d/);
});

test("advice on a dump promises what plan then shows", async (t) => {
  const directory = await scratch(t);
  const [dump, prices] = [join(directory, "dump.json"), join(directory, "prices.csv")];
  const size = { cpu: "16", memory: "64Gi", pods: "110" };
  const labels = { [INSTANCE_TYPE_LABEL]: "large", "eks.amazonaws.com/nodegroup": "general" };
  const items = [
    {
      apiVersion: "v1",
      kind: "Node",
      metadata: { name: "n1", labels, creationTimestamp: "2026-01-01T00:00:00Z" },
      status: { capacity: size, allocatable: size, conditions: [{ type: "Ready", status: "True" }] },
    },
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        name: "web-1",
        ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "web", controller: true }],
      },
      spec: { nodeName: "n1", containers: [{ resources: { requests: { cpu: "2" } } }] },
      status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
    },
    { apiVersion: "apps/v1", kind: "ReplicaSet", metadata: { name: "web" }, spec: { replicas: 1 } },
  ];
  await writeFile(dump, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  await writeFile(prices, PRICES);
  const advice = await answerOf(["advise", "--from", dump, "--machine-types", prices]);
  assert.deepEqual(keptIn(advice), ["--add-group=name=small,like=general,type=small,max=1000", "--consolidate"]);
  assert.deepEqual([advice.promised.perHour.toFixed(3), advice.promised.evictions], ["0.204", 1]);
  assert.equal((await answerOf(advice.check.slice(1))).bill.settled.perHour, advice.promised.perHour);
});

test("a directory without a history is refused", async (t) => {
  const { code, stderr } = await runBellows(["replay", await scratch(t)]);
  assert.equal(code, 2);
  assert.match(stderr, /holds no history/);
});
