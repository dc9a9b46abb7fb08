import assert from "node:assert/strict";
import { describe, test } from "node:test";
import YAML from "yaml";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { situationOf } from "../../src/cli/inspection/load.ts";
import { parseCommand } from "../../src/cli/inspection/options.ts";
import { plannerFlagsOf } from "../../src/cli/planner-flags.ts";
import { withManifests } from "../../src/inspect/additions.ts";
import { checkGroups } from "../../src/inspect/doctor/groups.ts";
import { answerNode, showNode } from "../../src/inspect/explain-node.ts";
import { answerPod, showPod } from "../../src/inspect/explain-pod.ts";
import { settle } from "../../src/inspect/forecast.ts";
import { groupsFromStatus } from "../../src/inspect/groups/autoscaler-status.ts";
import { inferGroups } from "../../src/inspect/groups/inferred.ts";
import { outlookOf, showOutlook } from "../../src/inspect/outlook.ts";
import { overviewOf, showOverview } from "../../src/inspect/overview.ts";
import { planFor } from "../../src/inspect/situation.ts";
import { projectNode } from "../../src/kube/project/node.ts";
import { digest } from "../../src/model/digest.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { SURPLUS_TAINT } from "../../src/model/steering.ts";
import { decodeSetup, SetupEncoder } from "../../src/report/status/setup.ts";
import { runBellows } from "../support/bellows.ts";
import { lookAt } from "../support/explained.ts";
import { configMap, daemonSet, deployment, disruptionBudget, replicaSet } from "../support/objects.ts";
import { on, simulate } from "../support/simulated.ts";
import {
  askAbout,
  DUMPED,
  dumpedNode,
  dumpedPod,
  fileOf,
  listOf,
  POOL,
  quietly,
  sampleObjects,
  situationIn,
  textOf,
} from "./sample.ts";

const sample = (...flags) => situationIn(listOf(sampleObjects()), ...flags);
const outlook = (situation) => outlookOf(situation, { additions: [], before: situation }, quietly);
const sizes = ({ groups }) => Object.fromEntries(groups.map(({ id, settled }) => [id, settled]));
const membersOf = (groups) => Object.fromEntries(groups.map(({ id, instances }) => [id, instances.map((i) => i.id)]));

/** Runs Bellows on a simulation; `look` sees it as a command with no flags and no cloud account would. */
function observed(groups, flags = [], options = {}) {
  const { sim, bellows } = simulate(groups, flags, { reports: true, ...options });
  return { sim, bellows, look: (...typed) => lookAt(sim, ...typed) };
}

describe("explain", () => {
  test("gives a pod's misses nearest first, with the numbers and the cure", async () => {
    const situation = await sample("--nodes=1:1:large");
    const text = textOf(showPod, answerPod(situation, planFor(situation), "shop/index-1"));
    assert.match(text, /1\. large fits but is at its maximum of 1\.\n +Cure: raise the maximum of large\./);
    assert.match(text, /2\. general offers 4 CPU after DaemonSets and the pod needs 15\.5 CPU/);
  });

  test("puts first the group that lacks the fewest labels", async () => {
    const picky = dumpedPod("picky", undefined, { spec: { nodeSelector: { disk: "ssd", [POOL]: "large" } } });
    const situation = await situationIn(listOf([...sampleObjects(), picky]));
    assert.match(answerPod(situation, planFor(situation), "picky").cause, /^large has no label disk/);
  });

  test("says where a pod runs, and offers names for one that is not there", async () => {
    const situation = await sample();
    const plan = planFor(situation);
    assert.equal(answerPod(situation, plan, "debug").cause, "it runs on general-c");
    assert.throws(
      () => answerPod(situation, plan, "shop/index"),
      /no pod shop\/index.*shop\/index-1 and shop\/index-0/,
    );
    assert.throws(() => answerNode(situation, plan, "large"), /no node large; there are large-a/);
  });

  test("names every pod that holds a node, not only the first", async () => {
    const annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" };
    const second = dumpedPod("pinned", "general-c", { owner: "web-7c9", annotations });
    const situation = await situationIn(listOf([...sampleObjects(), second]));
    const text = textOf(showNode, answerNode(situation, planFor(situation), "general-c"));
    assert.match(text, /Pod tools\/debug has no controller[^]*hold it too:\n +Pod shop\/pinned is annotated/);
    assert.match(text, /kubectl annotate --namespace=shop pod\/pinned \S+safe-to-evict-$/m);
  });

  test("tells of a pause that outlasts an unneeded node's timer", async () => {
    const situation = await sample("--scale-down-delay-after-add=1h");
    const { cause, also } = answerNode(situation, planFor(situation), "general-d");
    assert.match(cause, /goes in 10m/);
    assert.match(also[0].cause, /pause for another 1h after a scale-up/);
  });

  test("groups what is stuck by cause, with its cost an hour", async () => {
    const situation = await situationIn(listOf([...sampleObjects(), dumpedPod("shell", "general-d")]));
    const text = textOf(showOverview, overviewOf(planFor(situation), situation.nowMs));
    assert.match(text, /^1 pod stuck, and 2 nodes held, at \$0\.408 an hour\./);
    assert.match(text, /pod without a controller +2 +\$0\.408 +general-c and general-d/);
  });

  test("agrees with a running Bellows on every pod, node, timer and back-off", async () => {
    const groups = [
      { name: "general", cpu: 4, memory: 16, size: 4, max: 4 },
      { name: "scarce", cpu: 16, memory: 64, max: 2 },
    ];
    const { sim, bellows, look } = observed(groups, [
      "--scale-down-unneeded-time=7m",
      "--scale-down-utilization-threshold=0.3",
    ]);
    sim.group("scarce").stockOut = true;
    sim.deploy("index", { replicas: 1, cpu: 12 });
    sim.deploy("web", { cpu: 1.5, ...on(sim.nodes[0].key, sim.nodes[1].key) });
    await sim.run(3 * MINUTE_MS);

    const situation = await look();
    const plan = planFor(situation);
    assert.deepEqual(situation.origin, { groups: "bellows", running: true, notes: [] });
    assert.deepEqual(plan.nodes, bellows.plan.nodes);
    assert.deepEqual(plan.pods, bellows.plan.pods);
    assert.equal(plan.pods[0].reason.misses[0].obstacle.kind, "backed-off");
    assert.match(answerNode(situation, plan, sim.nodes[3].key).cause, /unneeded for 3m, and goes in 4m/);
  });

  test("does not believe what a Bellows that has stopped left behind", async () => {
    const { sim } = observed([{ name: "general", size: 2, min: 2 }], ["--consolidate"]);
    await sim.run(MINUTE_MS);
    const sighting = { cluster: sim.state, status: sim.world.status, nowMs: sim.clock.now() + HOUR_MS, notes: [] };
    const { origin, settings } = await situationOf(parseCommand({ options: {} }, []), sighting);
    assert.equal(origin.running || settings.consolidation.enabled, false);
    assert.match(origin.notes[0], /Bellows last reported 1h ago/);
  });
});

describe("the published setup", () => {
  async function passOf(groups) {
    let last;
    const { sim } = simulate(groups, [], { onPass: (pass) => (last = pass) });
    await sim.run(1000);
    return last;
  }
  const encode = (pass) => new SetupEncoder(plannerFlagsOf(parseFlags([]))).encode(pass);

  test("holds the groups of 5,000 nodes", async () => {
    const pass = await passOf(Array.from({ length: 100 }, (_, i) => ({ name: `g${i}`, size: 50, min: 50, max: 50 })));
    const { groups } = decodeSetup(encode(pass), pass.snapshot.cluster);
    assert.equal(groups.length, 100);
    for (const { id, instances } of groups) {
      assert.deepEqual(
        instances.map(({ nodeName }) => pass.plan.nodes.get(nodeName).group),
        Array(50).fill(id),
      );
    }
  });

  test("is left out when it would crowd the status and the memory", async () => {
    const pass = await passOf([{ name: "general" }]);
    const warnings = Array.from({ length: 20_000 }, (_, i) => digest(`warning ${i}`));
    const text = encode({
      ...pass,
      snapshot: { ...pass.snapshot, groups: [{ ...pass.snapshot.groups[0], warnings }] },
    });
    assert.throws(() => decodeSetup(text, pass.snapshot.cluster), /the groups are too many to fit/);
  });
});

describe("groups", () => {
  const ZONE = "topology.kubernetes.io/zone";
  const nodeOf = (...args) => projectNode(dumpedNode(...args));
  const statusOf = (...groups) =>
    YAML.stringify({
      nodeGroups: groups.map(([name, total, cloudProviderTarget = total]) => ({
        name,
        health: { nodeCounts: { registered: { total } }, cloudProviderTarget, minSize: 1, maxSize: 7 },
      })),
    });

  test("are inferred from pool labels, split by zone and size, without the control plane", () => {
    const nodes = [
      nodeOf("a", "web", { labels: { [ZONE]: "x" } }),
      nodeOf("b", "web", { labels: { [ZONE]: "y" } }),
      nodeOf("c", undefined, { labels: { "cloud.google.com/gke-nodepool": "batch" } }),
      nodeOf("d", undefined, { cpu: 8 }),
      nodeOf("e", undefined, { labels: { "node-role.kubernetes.io/control-plane": "" } }),
    ];
    assert.deepEqual(membersOf(inferGroups(nodes)), {
      "8cpu-32gi": ["d"],
      batch: ["c"],
      "web/x": ["a"],
      "web/y": ["b"],
    });
  });

  test("in Cluster Autoscaler's status find their nodes on each cloud", async () => {
    const members = {
      "eks-web-8ec4": nodeOf("ip-10-0-0-1", "web"),
      "eks-webhooks-11aa": nodeOf("ip-10-0-0-2", "webhooks"),
      "https://www.googleapis.com/compute/v1/projects/p/zones/z/instanceGroups/gke-c-pool-1a-grp":
        nodeOf("gke-c-pool-1a-x7"),
      "aks-p-123-vmss": nodeOf("aks-p-123-vmss00000a", undefined, {
        providerID: "azure:///s/virtualMachineScaleSets/aks-p-123-vmss/virtualMachines/10",
      }),
      "MachineDeployment/default/md-0": nodeOf("md-0-abc-def"),
      "MachineDeployment/default/md-0-gpu": nodeOf("md-0-gpu-abc-def"),
    };
    const text = statusOf(...Object.keys(members).map((id) => [id, 1]));
    const { groups, notes } = await groupsFromStatus(text, [...Object.values(members), nodeOf("bastion")]);
    assert.deepEqual(
      membersOf(groups),
      Object.fromEntries(Object.entries(members).map(([id, { key }]) => [id, [key]])),
    );
    assert.deepEqual(notes, []);
  });

  test("whose nodes cannot be found give way to inferred ones, and expect no node", async () => {
    const found = await groupsFromStatus(statusOf(["eks-web-1", 1, 3], ["opaque", 1]), [
      nodeOf("a", "web"),
      nodeOf("b", "db"),
    ]);
    assert.deepEqual(
      found.groups.map(({ id, target }) => [id, target]),
      [
        ["eks-web-1", 3],
        ["db", 1],
      ],
    );
    assert.match(found.notes[0], /nodes of opaque could not be told/);
  });

  test("take their bounds from the status in a dump, in its older form too", async () => {
    const status =
      "NodeGroups:\n  Name:        eks-general-1\n  Health:      Healthy (ready=4 unready=0 notStarted=0 longNotStarted=0 registered=4 longUnregistered=0 cloudProviderTarget=4 (minSize=4, maxSize=9))\n";
    const situation = await situationIn(
      listOf([...sampleObjects(), configMap("cluster-autoscaler-status", { status })]),
    );
    assert.equal(situation.origin.groups, "cluster-autoscaler");
    assert.deepEqual(planFor(situation).nodes.get("general-d").reason, { kind: "at-min", min: 4 });
  });
});

describe("plan", () => {
  test("shows the purchase, and the bill now, next and once the timers have run", async () => {
    const result = outlook(await sample());
    assert.deepEqual(sizes(result), { general: 2, large: 2 });
    const text = textOf(showOutlook, result);
    assert.match(text, /grow large from 1 to 2 for pod shop\/index-1/);
    assert.match(
      text,
      /now +6 +\$1\.84[^]*after these actions +7 +\$2\.65[^]*settled +5 +\$2\.24 +\$1,638 +\+\$298 a month/,
    );
  });

  test("answers what other settings would do", async () => {
    assert.deepEqual(sizes(outlook(await sample("--scale-down-enabled=false"))), { general: 4, large: 2 });
    assert.deepEqual(sizes(outlook(await sample("--nodes=3:9:general", "--max-nodes-total=5"))), {
      general: 3,
      large: 1,
    });
    await assert.rejects(sample("--nodes=0:1:huge"), /there is no group huge; there are general and large/);
  });

  for (const flags of [[], ["--consolidate"]]) {
    test(`foresees where the real loop ends ${flags[0] ?? "by default"}`, async () => {
      const groups = [
        { name: "dear", cpu: 8, memory: 32, size: 8, max: 10, pricePerHour: 0.6 },
        { name: "cheap", cpu: 4, memory: 16, max: 20, pricePerHour: 0.15 },
      ];
      const { sim, bellows, look } = observed(groups, [...flags, "--scan-interval=1m"]);
      sim.daemonSet("agent", { cpu: 0.2 });
      const names = sim.nodes.map(({ key }) => key);
      sim.deploy("web", {
        cpu: 1.2,
        ...on(...names.slice(0, 4).flatMap((name) => Array(4).fill(name)), ...names.slice(4, 7)),
      });
      await sim.run(10_000);

      const foreseen = outlook(await look());
      await sim.run(HOUR_MS);
      assert.deepEqual(sizes(foreseen), sim.targets);
      assert.equal(foreseen.bill.settled.perHour.toFixed(3), bellows.plan.bill.current.toFixed(3));
      assert.ok(foreseen.complete && foreseen.bill.settled.perHour < (flags[0] ? 1.3 : 3));
    });
  }

  test("foresees consolidation also while pods are being steered", async () => {
    const { sim, look } = observed([{ name: "g", size: 3 }], ["--consolidate"]);
    sim.deploy("web", { cpu: 1.25, memory: 5, ...on("g-0", "g-0", "g-1", "g-1", "g-2", "g-2") });
    await sim.run(10_000);
    const situation = await look();
    const changes = [1, 2].map((ago) => ({ atMs: situation.nowMs - ago, perHour: 10 }));
    const stored = { ...situation.stored, demand: new Map([["cpu", { perHour: 1, changes }]]) };
    assert.deepEqual(sizes(outlook({ ...situation, stored })), { g: 2 });
  });

  test("replaces the nodes that are too old now, and settles though all would be in time", async () => {
    const objects = [
      dumpedNode("old", "g"),
      dumpedNode("young", "g"),
      ...["old", "young"].map((node) => dumpedPod(`on-${node}`, node, { owner: "web", cpu: 3 })),
    ];
    objects[1].metadata.creationTimestamp = DUMPED;
    const { complete, evictions, bill } = outlook(await situationIn(listOf(objects), "--max-node-age=12h"));
    assert.deepEqual([complete, evictions, bill.settled.nodes], [true, 1, 2]);
  });

  test("follows a large cluster's consolidation coarsely, and leaves no pod without a node", async () => {
    const objects = Array.from({ length: 201 }, (_, i) => [
      dumpedNode(`n-${i}`, "g"),
      ...(i < 30 ? [1.1, 1.1] : [3.9]).map((cpu, j) => dumpedPod(`p-${i}-${j}`, `n-${i}`, { owner: `w-${cpu}`, cpu })),
    ]);
    const { complete, coarse, bill, remaining } = outlook(await situationIn(listOf(objects.flat()), "--consolidate"));
    assert.deepEqual([complete, coarse, bill.settled.nodes, remaining.pods], [true, true, 191, []]);
  });

  test("foresees a group that Bellows would create", async () => {
    const flags = ["--node-autoprovisioning-enabled", "--autoprovisioning-model-group=base"];
    const machineTypes = [{ name: "c32", cpu: 32, memory: 128, pricePerHour: 2 }];
    const { sim, look } = observed([{ name: "base", cpu: 4, min: 1, pricePerHour: 0.2 }], flags, { machineTypes });
    await sim.run(MINUTE_MS);
    sim.deploy("wide", { cpu: 20, replicas: 2 });

    const foreseen = outlook(await look());
    await sim.run(10 * MINUTE_MS);
    assert.deepEqual(sizes(foreseen), { base: 1, "base-auto-c32": 2 });
    assert.deepEqual(sizes(foreseen), sim.targets);
    assert.equal(foreseen.bill.settled.perHour.toFixed(2), "4.20");
  });

  async function adding(...manifests) {
    const before = await sample();
    const file = fileOf(manifests.map((manifest) => YAML.stringify(manifest)).join("---\n"));
    const { situation, additions } = await withManifests(before, [file], quietly);
    return outlookOf(situation, { additions, before }, quietly);
  }

  test("--add buys for the pods that do not fit, and passes over what makes none", async () => {
    const result = await adding(
      { kind: "Service", metadata: { name: "api" } },
      deployment({ name: "api", replicas: 9, cpu: 2 }),
    );
    assert.deepEqual(result.additions, [
      { workload: "Deployment default/api", pods: 9, onExistingNodes: 4, replaced: 0 },
    ]);
    assert.equal(result.bill.settledWithoutAdditions.nodes, 5);
    assert.ok(result.bill.settled.perHour >= result.bill.settledWithoutAdditions.perHour + 4 * 0.204 - 1e-9);
    assert.deepEqual(
      result.remaining.pods.flatMap(({ names }) => names),
      ["shop/giant"],
    );
  });

  test("--add of a workload that runs replaces its pods", async () => {
    const { additions, bill } = await adding(deployment({ name: "web", namespace: "shop", replicas: 2, cpu: 1 }));
    assert.equal(additions[0].replaced, 4);
    assert.ok(bill.settled.nodes <= bill.settledWithoutAdditions.nodes);
  });

  test("--add of a DaemonSet takes its share of new nodes", async () => {
    const { remaining } = await adding(daemonSet({ name: "agent", cpu: 1 }));
    assert.match(remaining.pods[0].cause, /large offers 15 CPU after DaemonSets/);
  });

  test("--add names the manifest and the field that is wrong", async () => {
    await assert.rejects(
      adding(deployment({ name: "api", replicas: "many" })),
      /Deployment default\/api: spec.replicas is not/,
    );
    await assert.rejects(
      adding(deployment({ name: "api", cpu: "2 cores" })),
      /Deployment default\/api: cpu: "2 cores"/,
    );
    await assert.rejects(adding(deployment({ name: "api", replicas: 1e9 })), /more than 150000 pods/);
    await assert.rejects(adding({ kind: "Service" }), /there is no Pod, DaemonSet, Deployment/);
  });
});

test("doctor tells how each group's template differs from its nodes", async () => {
  const { sim, look } = observed([
    { name: "true", size: 1, min: 1 },
    { name: "short", size: 1, min: 1, memory: 16, real: { memory: 12, labels: { disk: "ssd" } } },
    { name: "mute", undeclared: true },
  ]);
  sim.deploy("db", { replicas: 1, nodeSelector: { disk: "ssd" } });
  await sim.run(MINUTE_MS);
  const situation = await look();
  const lines = checkGroups(situation, planFor(situation)).map(({ level, message }) => `${level}: ${message}`);
  assert.equal(lines.length, 5);
  assert.match(lines[0], /^ok: true agrees with its 1 node/);
  assert.match(lines[1], /^warning: short declares 16Gi memory and its nodes offer 12Gi memory/);
  assert.match(lines[2], /^warning: short does not declare disk=ssd/);
  assert.match(lines[3], /^ok: short, not declared but seen on nodes that were there already: label disk, size$/);
  assert.match(lines[4], /^problem: mute declares no node, so it cannot grow from zero/);
});

describe("the terminal", () => {
  const HOSTILE = "x\u001b]0;title\u0007\u009b31m\u202e\n$(reboot)";

  test("gets no control character from the cluster, in text, JSON or complaints", async () => {
    const input = JSON.stringify(listOf([...sampleObjects(), dumpedPod(HOSTILE, "general-d")]));
    const commands = [["node/general-d"], ["node/general-d", "-ojson"], ["pod/x"]];
    const [text, json, complaint] = await Promise.all(
      commands.map((args) => runBellows(["explain", "--from=-", ...args], { input })),
    );
    for (const output of [text.stdout, json.stdout, complaint.stderr]) {
      assert.match(output, /x\\u001b\]0;title/);
      assert.doesNotMatch(output, /(?!\n)[\p{Cc}\p{Bidi_Control}]/u);
    }
    assert.doesNotMatch(text.stdout, /kubectl/);
    assert.equal(JSON.parse(json.stdout).reason.pod, `shop/${HOSTILE}`);
    assert.equal(complaint.code, 2);
  });

  test("gets colour, and lines that fit it", async () => {
    const situation = await sample();
    const text = textOf(showOverview, overviewOf(planFor(situation), situation.nowMs), { colour: true, width: 90 });
    assert.ok(text.startsWith("\u001b[1m1 pod stuck"));
    for (const line of text.replace(/\p{Cc}\[\d+m/gu, "").split("\n")) assert.ok(line.length <= 90, line);
  });
});

test("plan tells a running Bellows's roll, and what each outdated node waits for", async () => {
  const { sim, look } = observed([{ name: "g", size: 3, bootMs: 10 * MINUTE_MS }], ["--replace-outdated-nodes"]);
  sim.deploy("web", { cpu: 3, ...on("g-0", "g-1", "g-2") });
  sim.group("g").publishRevision();
  await sim.run(3 * MINUTE_MS);
  const answer = outlook(await look());
  assert.deepEqual(
    [answer.groups[0].roll.outdated, answer.groups[0].roll.replacing, answer.due.map(({ due }) => due)],
    [3, 1, ["outdated", "outdated", "outdated"]],
  );
  assert.match(textOf(showOutlook, answer), /Nodes to be replaced\n\s+Group g: .*\n\s+g-0: /);
  assert.deepEqual(
    [answer.evictions, answer.remaining.nodes.flatMap(({ names }) => names).filter((name) => name.startsWith("g-"))],
    [3, []],
  );
});

test("explain knows of an interruption that only the running Bellows's provider was told of", async () => {
  const { sim, look } = observed([{ name: "g", size: 1 }]);
  sim.deploy("web", { cpu: 3, ...on("g-0") });
  await sim.run(MINUTE_MS);
  sim.group("g").announceInterruption("g-0");
  await sim.run(1.5 * MINUTE_MS);
  assert.equal(planFor(await look()).nodes.get("g-0").reason.due, "interruption");
});

describe("a dump", () => {
  const ownerless = (labels) => dumpedNode("n", undefined, { labels });
  const agent = dumpedPod("agent", "n", { cpu: "10m" });
  const priceOf = async (...objects) =>
    [...planFor(await situationIn(listOf([agent, ...objects]))).nodes.values()].map(({ pricePerHour }) =>
      pricePerHour.toFixed(3),
    );

  test("prices a node with a spot label as spot, also beside others of its pool", async () => {
    for (const labels of [
      { "eks.amazonaws.com/capacityType": "SPOT" },
      { "cloud.google.com/gke-spot": "true" },
      { "kubernetes.azure.com/scalesetpriority": "spot" },
      { "cluster.x-k8s.io/interruptible": "" },
    ])
      assert.deepEqual(await priceOf(ownerless(labels), dumpedNode("o")), ["0.102", "0.204"]);
    assert.deepEqual(await priceOf(ownerless({ "cloud.google.com/gke-spot": "false" })), ["0.204"]);
  });

  test("without claims does not call them missing", async () => {
    const spec = { volumes: [{ name: "d", persistentVolumeClaim: { claimName: "pages" } }] };
    const situation = await situationIn(
      listOf([...sampleObjects(), dumpedPod("wiki", "general-d", { owner: "web-7c9", spec })]),
    );
    const { topic, cause, cure } = answerNode(situation, planFor(situation), "general-d");
    assert.equal(topic, "unread");
    assert.match(`${cause}; ${cure}`, /^pod shop\/wiki is not moved: .* were not read; .*add pvc,pv,sc to the dump$/);
  });

  const withStatus = (status, ...nodes) =>
    situationIn(listOf([agent, ...nodes, configMap("cluster-autoscaler-status", { status })]));
  const statusOf = (total) =>
    YAML.stringify({
      nodeGroups: [
        {
          name: "tf-asg-1",
          health: { nodeCounts: { registered: { total } }, cloudProviderTarget: total, minSize: 2, maxSize: 9 },
        },
      ],
    });

  test("keeps the minimum of a group whose nodes only their number tells", async () => {
    const situation = await withStatus(statusOf(2), dumpedNode("n"), dumpedNode("o", undefined, { cpu: 8 }));
    assert.deepEqual(sizes(outlook(situation)), { "tf-asg-1": 2 });
    assert.match(situation.origin.notes.join(), /nodes of tf-asg-1 were told only by their number/);
  });

  test("says so when the status cannot be matched or read", async () => {
    const notesOf = async (status) => (await withStatus(status, dumpedNode("n"))).origin.notes.join();
    assert.match(
      await notesOf(statusOf(3)),
      /tf-asg-1 could not be told .* The 2 nodes that their minimums keep may show as a saving/,
    );
    assert.match(await notesOf("nodeGroups: {"), /lists no groups that can be read/);
  });
});

test("a node whose budget is spent on another waits its turn, and is not held", async () => {
  const budget = disruptionBudget({ name: "api", namespace: "shop" });
  const api = (node) => dumpedPod(`api-${node}`, node, { owner: "api", labels: { app: "api" }, cpu: 0.5 });
  const topicsWith = async (status, taints) => {
    const nodes = [dumpedNode("a", "g", { taints }), dumpedNode("b", "g"), dumpedNode("c", "g")];
    const objects = [...nodes, api("a"), api("b"), dumpedPod("big", "c", { cpu: 2.5 }), { ...budget, status }];
    const situation = await situationIn(listOf(objects));
    const { stuck, id } = overviewOf(planFor(situation), situation.nowMs).nodes.find(({ names }) =>
      names.includes("b"),
    );
    return [id, stuck];
  };
  assert.deepEqual(await topicsWith({ disruptionsAllowed: 1 }), ["budget-in-use", false]);
  const draining = [{ key: "ToBeDeletedByClusterAutoscaler", value: "1", effect: "NoSchedule" }];
  assert.deepEqual(await topicsWith({ disruptionsAllowed: 0 }, draining), ["budget-in-use", false]);
  assert.deepEqual(await topicsWith({ disruptionsAllowed: 0 }), ["budget", true]);
});

test("expendable pods give way in a forecast, as the scheduler would make them", async () => {
  const filler = (name, node) => dumpedPod(name, node, { owner: "filler", cpu: 1, spec: { priority: -100 } });
  const objects = [
    ...["a", "b"].flatMap((node) => [
      dumpedNode(node, "g"),
      dumpedPod(`web-${node}`, node, { owner: "web", cpu: 1.5 }),
      ...[0, 1].map((i) => filler(`filler-${node}${i}`, node)),
    ]),
    ...["web", "filler"].map((name) => replicaSet({ name, namespace: "shop", replicas: 4, cpu: 1 })),
  ];
  const { settled, evictions, cluster } = settle(await situationIn(listOf(objects)), quietly);
  assert.deepEqual([settled, evictions, cluster.all("nodes").size, cluster.unboundPods.size], [true, 1, 1, 3]);
});

test("explain says for how long and why a node has been surplus", async () => {
  const taints = [{ ...SURPLUS_TAINT, value: String((Date.parse(DUMPED) - 7 * MINUTE_MS) / 1000) }];
  const objects = [dumpedNode("a", "g", { taints }), dumpedNode("b", "g"), dumpedPod("web", "a")];
  assert.match(await askAbout(objects, "explain", "node/a"), /It has been surplus for 7m: while pods come and go/);
  assert.doesNotMatch(await askAbout(objects, "explain", "node/b"), /surplus/);
  assert.match(await askAbout(objects, "explain"), /Surplus: a\. /);
});
