import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { Archive } from "../../src/history/archive.ts";
import { decodeDecisions, encodeDecisions } from "../../src/history/latest-decisions.ts";
import { RecentRecords } from "../../src/history/recent-records.ts";
import { Recorder } from "../../src/history/recorder.ts";
import { readExcerpt, tellStory } from "../../src/history/story/tell.ts";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { surplusSinceMs } from "../../src/model/steering.ts";
import { DELETION_TAINT } from "../../src/model/taints.ts";
import { isSurplus } from "../../src/report/wording/surplus.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { BUSY, pass } from "../report/passes.ts";
import { autoscale, evictions } from "../support/simulated.ts";
import { plain, readAll, record, scratch } from "./support.ts";

const BIG = { name: "big", cpu: 8, max: 10, pricePerHour: 0.4 };
const SMALL = { name: "small", cpu: 2, max: 10, pricePerHour: 0.11 };

async function storyIn(directory, kind, name) {
  const { records, toMs } = await readExcerpt(directory, { kind, name });
  return tellStory({ kind, name }, records, toMs);
}

const byName = (a, b) => a.localeCompare(b);
const textOf = ({ summary, entries }) =>
  [...summary, ...entries.flatMap(({ text, details = [] }) => [text, ...details])].join("\n");
const kindsOf = ({ entries }) => entries.map(({ kind }) => kind).filter((kind, i, all) => kind !== all[i - 1]);

/** Two nodes are bought. A budget holds the second when it is nearly empty, until that is lifted. */
async function growAndShrink(sim, { run }) {
  await run(30 * SECOND_MS);
  const filler = sim.deploy("filler", { replicas: 5, cpu: 1.5 });
  await run(3 * MINUTE_MS);
  const web = sim.deploy("web", { replicas: 2, cpu: 1, budget: { maxUnavailable: 0 } });
  await run(3 * MINUTE_MS);
  const pod = `default/${web.pods[0].name}`;
  filler.scale(3);
  await run(20 * MINUTE_MS);
  sim.protect(web, { maxUnavailable: 2 });
  await run(15 * MINUTE_MS);
  return pod;
}

test("a node's and a pod's whole story", async (t) => {
  const [directory, sim, recent] = [await scratch(t), new Simulation({ groups: [BIG] }), new RecentRecords()];
  const recording = record(sim, directory, [], { sinks: [recent] });
  const podName = await growAndShrink(sim, recording);
  const [node, pod] = [await storyIn(directory, "node", "big-1"), await storyIn(directory, "pod", podName)];

  await t.test("the node", () => {
    const text = textOf(node);
    assert.match(
      text,
      /Bought by Bellows, which grew big from 1 to 2 for 2 pods \(default\/web-0 and default\/web-1\), at \$0\.40/,
    );
    assert.match(text, /Took 2 pods that had waited up to 1m\d*s? for a new node/);
    assert.match(text, /Why it stayed: disruption budget \(2\dm\)/);
    assert.match(
      text,
      /Bellows removed it, because it is underused and its pods fit elsewhere\. That saves \$0\.40 an hour/,
    );
    assert.match(text, /default\/web-0 moved to big-0, as default\/web-[23]/);
    assert.match(text, /For 10m: it is unneeded\.\n/);
    assert.deepEqual(kindsOf(node).slice(-5), ["held", "drain-started", "evicted", "removed", "gone"]);
  });

  await t.test("a reason that lasted names no figure of its first moment", async () => {
    assert.match(
      textOf(await storyIn(directory, "node", "big-0")),
      /: its pods request more than the threshold of 50%/,
    );
  });

  await t.test("the pod", () => {
    assert.deepEqual(kindsOf(pod), ["created", "ordered", "waiting", "bound", "started", "evicted", "moved", "gone"]);
    assert.match(
      textOf(pod),
      /Bound to big-1 after 1m\d*s?\. That is the new node that it waited for, of big at \$0\.40/,
    );
    assert.match(textOf(pod), /Bellows grew big from 1 to 2 for it and 1 more, at \$0\.40 an hour/);
    assert.match(textOf(pod), /Evicted from big-1 by Bellows/);
  });

  await t.test("a pod that was scaled away was not evicted, and has no replacement", async () => {
    const { of } = await readAll(directory);
    assert.deepEqual(
      of("evicted")
        .map((each) => each.pod.path)
        .sort(byName),
      ["default/web-0", "default/web-1"],
    );
    assert.equal(of("replaced").length, 2);
    assert.match(textOf(await storyIn(directory, "pod", "filler-4")), /It was deleted, with no eviction/);
  });

  await t.test("memory tells the same as the directory, and finds what has gone", async () => {
    for (const archive of [new Archive(recent, sim.clock), new Archive(recent, sim.clock, directory)]) {
      assert.deepEqual(plain(await archive.story({ kind: "node", name: "big-1" })), plain(node));
      assert.deepEqual(plain(await archive.story({ kind: "pod", name: podName })), plain(pod));
      assert.equal(await archive.story({ kind: "node", name: "big-9" }), undefined);
      assert.deepEqual(archive.names("big-1", 5), [{ kind: "node", name: "big-1" }]);
      assert.match((await archive.decisions({ limit: 50 })).at(-1).text, /^Removed big-1/);
    }
  });

  await t.test("a later process finds the lines and the samples in the directory", async () => {
    const archive = new Archive(new RecentRecords(), sim.clock, directory);
    const lines = await archive.decisions({ untilMs: node.entries[0].atMs, limit: 1 });
    assert.match(lines[0].text, /^Growing big from 1 to 2/);
    const samples = await archive.samples();
    assert.deepEqual(archive.names("big-1", 5), [{ kind: "node", name: "big-1" }]);
    assert.deepEqual([...new Set(samples.map(({ nodes }) => nodes))], [0, 1, 2]);
    assert.equal(Math.max(...samples.map(({ perHour }) => perHour)), 0.8);
  });

  await t.test("the latest decisions alone tell why it went, and which pods moved", () => {
    const story = tellStory(
      { kind: "node", name: "big-1" },
      decodeDecisions(encodeDecisions(recent.decisions)).records,
      sim.clock.now(),
    );
    assert.deepEqual(kindsOf(story), ["ordered", "joined", "drain-started", "evicted", "removed", "gone"]);
    assert.match(textOf(story), /default\/web-1 moved to big-0/);
  });
  await recording.stop();
});

test("a dry run records what the other autoscaler did, beside what Bellows would have", async (t) => {
  const [directory, sim] = [await scratch(t), new Simulation({ groups: [BIG] })];
  autoscale(sim, ["--new-pod-scale-up-delay=30s"]);
  const recording = record(sim, directory, ["--dry-run", "--scale-down-unneeded-time=2m"]);
  const podName = await growAndShrink(sim, recording);
  await recording.stop();

  const node = textOf(await storyIn(directory, "node", "big-1"));
  assert.match(node, /Bought by something other than Bellows, which grew big from 1 to 2 while 2 pods .* waited/);
  assert.match(node, /For [78]m\d*s?: Bellows would remove it, because it is underused/);
  assert.match(node, /Something other than Bellows began to drain it/);
  assert.match(node, /2 pods were evicted in a drain that was not Bellows's\.\ndefault\/web-. moved to big-0/);
  assert.doesNotMatch(node, /Bellows (removed|had its|began to remove)/);
  assert.match(textOf(await storyIn(directory, "pod", podName)), /Bellows would buy a node for it from big/);
  assert.equal((await readAll(directory)).of("replaced").length, evictions(sim).length);
});

test("a consolidation is one line of the log, with its nodes and its saving", async (t) => {
  const [directory, sim] = [await scratch(t), new Simulation({ groups: [{ ...BIG, size: 4 }, SMALL] })];
  for (const i of [0, 1, 2, 3]) sim.deploy(`app${i}`, { cpu: i === 0 ? 7.5 : 4.5, node: `big-${i}` });
  sim.cloud.add({ name: "medium", cpu: 5, max: 10, pricePerHour: 0.25 });
  const recording = record(sim, directory, ["--consolidate"]);
  await recording.run(45 * MINUTE_MS);
  await recording.stop();

  const { of } = await readAll(directory);
  const lines = of("logged").map(({ text }) => text);
  assert.deepEqual(sim.targets, { big: 1, small: 0, medium: 3 });
  assert.deepEqual(
    lines.filter((line) => /^Marking.*consolidation takes up/.test(line)),
    [],
  );
  const moves = of("logged").filter(({ topic }) => topic === "move");
  assert.deepEqual(moves.flatMap(({ fields }) => fields.nodes.split(",")).sort(byName), ["big-1", "big-2", "big-3"]);
  assert.equal(moves.reduce((total, { fields }) => total + fields.savingPerHour, 0).toFixed(2), "0.45");
  assert.match(moves[0].text, /^Consolidating big-\d.* into \d new nodes? of medium, which saves \$0\.\d+ an hour\.$/);
  assert.match(textOf(await storyIn(directory, "node", "big-1")), /less elsewhere\. The move saves \$0\.\d+ an hour/);
});

test("a node that is bought just before a kill keeps its purchase, and one that goes in a gap says so", async (t) => {
  const [directory, sim] = [await scratch(t), new Simulation({ groups: [BIG, { ...SMALL, size: 1 }] })];
  const first = record(sim, directory);
  await first.run(20 * SECOND_MS);
  sim.deploy("web", { cpu: 6 });
  await first.run(10 * SECOND_MS);
  first.process.kill();
  sim.world.delete("nodes", "small-0");
  await sim.run(2 * MINUTE_MS);
  const second = record(sim, directory);
  await second.run(MINUTE_MS);
  await Promise.all([first.writer.close(), second.stop()]);

  assert.match(textOf(await storyIn(directory, "node", "big-0")), /Bought by Bellows, .* for pod default\/web-0/);
  assert.match(
    textOf(await storyIn(directory, "node", "small-0")),
    /Nothing was recorded for 2m.*\nIt left the cluster, while nothing/,
  );
});

for (const [disruption, by] of [
  ["PreemptionByScheduler", "preemption"],
  ["EvictionByEvictionAPI", "eviction-api"],
  ["DeletionByTaintManager", "taint"],
  [undefined, undefined],
]) {
  test(`a pod that ends with the reason ${disruption} is ${by ? `evicted by ${by}` : "not evicted"}`, async (t) => {
    const [directory, sim] = [await scratch(t), new Simulation({ groups: [{ ...BIG, min: 1 }] })];
    const db = sim.deploy("db", { kind: "StatefulSet", cpu: 1 });
    const recording = record(sim, directory);
    await recording.run(20 * SECOND_MS);
    sim.world.patch("pods", db.pods[0].key, { disruption });
    sim.kubelets.terminate(db.pods[0]);
    await recording.run(MINUTE_MS);
    await recording.stop();

    const { of, records } = await readAll(directory);
    assert.deepEqual(
      of("evicted").map((each) => each.by),
      by ? [by] : [],
    );
    if (by) assert.equal(records[records.indexOf(of("replaced")[0]) + 1].after.key, db.pods[0].key);
    const story = await storyIn(directory, "pod", "db-0");
    assert.equal(story.goneMs, undefined);
    assert.equal(kindsOf(story).filter((kind) => kind === "created").length, 2);
  });
}

test("a node's story tells when it was surplus", async (t) => {
  const [directory, sim] = [await scratch(t), new Simulation({ groups: [{ ...BIG, size: 4 }] })];
  const web = sim.deploy("web", { replicas: 24, cpu: 1 });
  const recording = record(sim, directory, ["--scale-down-unneeded-time=1m"]);
  for (const replicas of [26, 22, 24]) {
    await recording.run(2 * MINUTE_MS);
    web.scale(replicas);
  }
  await recording.run(2 * MINUTE_MS);
  const [node] = [...sim.state.all("nodes").values()].filter(isSurplus);
  const sinceMs = surplusSinceMs(node);
  await recording.run(20 * MINUTE_MS);
  assert.equal([...sim.state.all("nodes").values()].some(isSurplus), false, "demand is steady again");

  const story = await storyIn(directory, "node", node.key);
  const entry = story.entries.findLast(({ kind }) => kind === "surplus");
  assert.ok(Math.abs(entry.atMs - sinceMs) <= 11 * SECOND_MS);
  assert.match(entry.text, /^For \d+m\w*: it is surplus/);
  assert.match(story.summary.join(" "), /in use \(28m\)\. It was surplus for \d+m\w*: while pods come and go/);
});

/** Feeds a recorder by hand, for the orders of events that only a real cluster shows. Its one node is `n`. */
function byHand(reason) {
  const recent = new RecentRecords();
  let [nowMs, onChange] = [0, undefined];
  const { snapshot } = pass(0, { nodes: { n: reason } });
  const cluster = { state: snapshot.cluster, onChange: (listener) => (onChange = listener) };
  const recorder = new Recorder({ cluster, clock: { now: () => nowMs }, sinks: [recent], flags: {} });
  function passAt(seconds, reason, notices = []) {
    nowMs = seconds * SECOND_MS;
    recorder.passed({ ...pass(nowMs, { nodes: { n: reason }, notices }), snapshot });
  }
  function taint(taints) {
    const before = cluster.state.get("nodes", "n");
    cluster.state.put("nodes", { ...before, taints });
    onChange({ kind: "nodes", before, after: cluster.state.get("nodes", "n") });
  }
  passAt(0, reason);
  const text = () => textOf(tellStory({ kind: "node", name: "n" }, recent.where(Boolean), nowMs));
  return { recorder, passAt, taint, text };
}

test("a taint that lands after its drain was called off is still Bellows's, and both causes are told", () => {
  const { recorder, passAt, taint, text } = byHand(BUSY);
  recorder.happened({ kind: "drain-started", node: "n", cause: "consolidated" });
  passAt(1, BUSY, [{ kind: "move-dropped", nodes: ["n"], why: "it did not go through" }]);
  taint([{ key: DELETION_TAINT, value: "1", effect: "NoSchedule" }]);
  taint([]);
  recorder.happened({ kind: "released", node: "n", why: "its pods no longer fit" });
  assert.doesNotMatch(text(), /other than Bellows/);
  assert.match(text(), /called off: it did not go through; its pods no longer fit\./);
  passAt(120, BUSY);
  taint([{ key: DELETION_TAINT, value: "120", effect: "NoSchedule" }]);
  assert.match(text(), /Something other than Bellows began to drain it/);
});

test("a reason is not told for longer than its own timer ran", () => {
  const { passAt, text } = byHand({ kind: "cooling-down", after: "add", untilMs: 10 * SECOND_MS });
  for (const seconds of [10, 30, 60]) passAt(seconds, BUSY);
  assert.match(text(), /For 10s: it is unneeded, but removals pause after a scale-up\.\nFor 50s so far/);
});

test("as many of the latest decisions are kept as fit beside the other keys of the ConfigMap", () => {
  const records = Array.from({ length: 3000 }, (_, atMs) => ({ atMs, kind: "gone", node: randomUUID() }));
  const text = encodeDecisions(records);
  const kept = decodeDecisions(text).records;
  assert.ok(text.length <= 18_000 && kept.length > 300);
  assert.deepEqual(kept, records.slice(-kept.length));
  assert.match(decodeDecisions('{"version":2}').fault, /bellows-decisions .* its version is 2/);
});

test("what version 1 wrote opens whole", async () => {
  const directory = join(import.meta.dirname, "version-1");
  const { reader, of } = await readAll(directory);
  assert.deepEqual(reader.notes, []);
  assert.deepEqual([of("ordered").length, of("evicted").length, of("gone").length], [2, 2, 1]);
  assert.deepEqual(
    [reader.state.setup.settings.limits.maxNodes, reader.state.get("groups", "big").price.perHour],
    [Infinity, 0.4],
  );
  assert.equal(reader.state.cluster.loadOf("big-0").requested.cpu, 6500);
  const decisions = decodeDecisions(await readFile(join(directory, "bellows-decisions.txt"), "utf8")).records;
  for (const story of [
    await storyIn(directory, "node", "big-1"),
    tellStory({ kind: "node", name: "big-1" }, decisions, 0),
  ])
    assert.match(textOf(story), /underused .* saves \$0\.40 an hour[^]*web-0 moved to big-0/);
});
