import assert from "node:assert/strict";
import fs from "node:fs";
import { Readable } from "node:stream";
import { describe, test } from "node:test";
import fc from "fast-check";
import YAML from "yaml";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { loadSituation } from "../../src/cli/inspection/load.ts";
import { parseCommand } from "../../src/cli/inspection/options.ts";
import { plannerFlagsOf } from "../../src/cli/planner-flags.ts";
import { JsonSplitter } from "../../src/inspect/files/json.ts";
import { withoutLogs } from "../../src/inspect/files/logs.ts";
import { LARGEST_FILE_BYTES, readObjects } from "../../src/inspect/files/objects.ts";
import { YamlSplitter } from "../../src/inspect/files/yaml.ts";
import { planFor } from "../../src/inspect/situation.ts";
import { snapshotLines } from "../../src/inspect/snapshot-file.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { toJson } from "../../src/model/json.ts";
import { stateToEntries } from "../../src/model/stored/format.ts";
import { temporaryFolder } from "../support/processes.ts";
import { simulate } from "../support/simulated.ts";
import { dumpedPod, fileOf, listOf, quietly, SECRET, sampleObjects, situationIn } from "./sample.ts";

const json = (value) => JSON.stringify(value, null, 4);
const yaml = (value, options) => YAML.stringify(value, { indentSeq: false, aliasDuplicateObjects: false, ...options });
const crlf = (text) => text.replaceAll("\n", "\r\n");
const utf16 = (text) => Buffer.from(`\uFEFF${crlf(text)}`, "utf16le");
const snapshotOf = (situation) => [...snapshotLines(situation, "test")].join("");

/** All of a plan, without the difference between a field that is undefined and one that is absent. */
const whole = ({ nodes, stored, ...rest }) =>
  JSON.parse(toJson({ ...rest, nodes: [...nodes], memory: stateToEntries(stored) }));

// Logs hold anything, and need not end their last line.
const LOGS = `==== START logs for container app of pod shop/web ====
{"kind": "Node", "metadata": {"name": "logged"}}
==== END logs for container other of pod shop/web ====
an open "quote {==== END logs for container app of pod shop/web ====
`;

describe("a dump", () => {
  const objects = sampleObjects();
  const typedList = (kind) => ({
    kind: `${kind}List`,
    items: objects.filter((object) => object.kind === kind).map((object) => ({ ...object, kind: undefined })),
  });
  const typedLists = ["Node", "ReplicaSet", "Pod"].map(typedList);
  const FORMS = {
    "as YAML": yaml(listOf(objects)),
    "as YAML with indented items": yaml(listOf(objects), { indentSeq: true }),
    "as YAML documents": `# saved by hand\n---\n${objects.map((object) => yaml(object)).join("--- # next\n")}---\n`,
    "as JSON on one line": JSON.stringify(listOf(objects)),
    "as JSON objects in a row": objects.map(json).join("\n"),
    "as a JSON array": json(objects),
    "as the API's typed lists": typedLists.map(json).join(""),
    "as typed lists in YAML": typedLists.map((list) => yaml(list)).join("---\n"),
    "as typed lists in YAML, appended to one file": typedLists.map((list) => yaml(list)).join(""),
    "as lists in YAML, appended to one file": [objects.slice(0, 6), objects.slice(6)]
      .map((part) => yaml(listOf(part)))
      .join(""),
    "with a key given twice, of which the last counts": yaml(listOf(objects)).replaceAll(
      "\n  kind:",
      "\n  kind: Other\n  kind:",
    ),
    "with the logs of `cluster-info dump`": typedLists.map((list) => `${json(list)}\n${LOGS}`).join(""),
    "with those logs, in YAML": typedLists.map((list) => `${yaml(list)}${LOGS}`).join("---\n"),
    "with the last line of an older kubectl": `${json(listOf(objects))}\nCluster info dumped to standard output\n`,
    "with line ends of CR alone": yaml(listOf(objects)).replaceAll("\n", "\r"),
    "that quotes a charset in HTML": `# <meta charset="utf-16le"><meta charset="iso-2022-kr">\n${yaml(listOf(objects))}`,
    "with its kinds in lower case": listOf(objects.map((object) => ({ ...object, kind: object.kind.toLowerCase() }))),
    "as JSON from PowerShell": utf16(json(listOf(objects))),
    "as YAML from PowerShell": utf16(yaml(listOf(objects))),
    "as UTF-16 to which a shell added a line end": Buffer.concat([utf16(json(listOf(objects))), Buffer.from("\n")]),
    "as big-endian UTF-16": utf16(json(listOf(objects))).swap16(),
    "as YAML with a byte order mark": `\uFEFF${crlf(yaml(listOf(objects)))}`,
  };
  for (const [form, content] of Object.entries(FORMS)) {
    test(`${form} gives the same plan as kubectl's JSON`, async () => {
      assert.deepEqual(whole(planFor(await situationIn(content))), whole(planFor(await situationIn(listOf(objects)))));
    });
  }

  test("in JSON reads the same wherever its chunks end", () => {
    const items = fc.array(fc.dictionary(fc.constantFrom("items", "kind", '"\\', "{["), fc.jsonValue({ maxDepth: 2 })));
    const property = fc.property(items, fc.integer({ min: 1, max: 20 }), (all, size) => {
      const [text, splitter, values] = [json(listOf(all)), new JsonSplitter(), []];
      for (let at = 0; at < text.length; at += size) values.push(...splitter.push(text.slice(at, at + size)));
      assert.equal(json(values.map(({ value }) => value)), json([...all, listOf([])]));
    });
    fc.assert(property, { seed: 1 });
  });

  test("in YAML hands over a long list before its end, and loses nothing", async () => {
    const note = `first\n- not an item\n---\n${"x".repeat(4000)}`;
    const pods = Array.from({ length: 150 }, (_, i) => dumpedPod(`pod-${i}`, "a", { annotations: { note } }));
    const text = yaml(listOf(pods));
    assert.ok([...new YamlSplitter().push(text)].length >= 2);
    const read = [];
    await readObjects("--from", fileOf(utf16(text)), quietly, (object) => read.push(object));
    assert.equal(json(read), json(pods));
  });

  test("in YAML keeps the items of a long typed list whose kind comes last", async () => {
    const items = Array.from({ length: 150 }, (_, i) => ({ metadata: { name: `${i}`, note: "x".repeat(4000) } }));
    const read = [];
    const file = fileOf(yaml({ apiVersion: "v1", items, kind: "PodList" }));
    await readObjects("--from", file, quietly, (object) => read.push(object));
    assert.deepEqual(
      read,
      items.map((item) => ({ ...item, kind: "Pod" })),
    );
  });

  test("loses its logs and keeps its line numbers wherever its chunks end", async () => {
    const text = `{}\n${LOGS}${LOGS}[]\n=\n`;
    for (let size = 1; size <= text.length; size++) {
      const chunks = text.match(new RegExp(`[^]{1,${size}}`, "g"));
      assert.equal((await Readable.from(withoutLogs(chunks)).toArray()).join(""), `{}${"\n".repeat(9)}[]\n=\n`);
    }
  });

  test("as a folder is read whole, and a fault names its file", async (t) => {
    const { dir, remove } = temporaryFolder("dump");
    t.after(remove);
    const read = () => loadSituation(parseCommand({ options: {} }, ["--from", dir]), quietly);
    await assert.rejects(read(), /there is no .json, .yaml or .yml file in it/);
    const [nodes, replicaSets, pods] = typedLists;
    fs.mkdirSync(`${dir}/shop/web.json`, { recursive: true });
    fs.writeFileSync(`${dir}/nodes.json`, json(nodes));
    fs.writeFileSync(`${dir}/shop/pods.json`, json(pods));
    fs.writeFileSync(`${dir}/shop/replicasets.yaml`, yaml(replicaSets));
    fs.writeFileSync(`${dir}/shop/web.json/logs.txt`, LOGS);
    assert.deepEqual(whole(planFor(await read())), whole(planFor(await situationIn(listOf(objects)))));
    fs.writeFileSync(`${dir}/shop/events.json`, "{");
    await assert.rejects(read(), /shop\/events.json: line 1: .*cut short/);
  });

  test("of the two namespaces that `cluster-info dump` takes without -A says so", async () => {
    const notesWith = async (emptyNamespaces) => {
      const lists = [...typedLists, ...Array(emptyNamespaces).fill({ kind: "PodList", items: [] })];
      return (await situationIn(lists.map(json).join("\n"))).origin.notes.join();
    };
    assert.match(await notesWith(1), /covers 2 namespaces. If kubectl ran without -A/);
    assert.doesNotMatch(await notesWith(3), /without -A/);
  });

  const FAULTS = {
    "YAML that was cut short between items": [yaml(listOf(objects)).split(/^kind: List/m)[0], /line \d+: .*cut short/],
    "YAML that was cut short in an item": [yaml(listOf(objects)).slice(0, -200), /line \d+: .*cut short/],
    "a dump that was cut short in a log": [
      `${json(listOf(objects))}\n${LOGS.slice(0, -20)}`,
      /shop\/web; it was cut short/,
    ],
    "an empty file": ["\n", /it is empty/],
    "kubectl's table": ["NAME   STATUS\nnode-a Ready\n", /line 1: this is not a Kubernetes object; .*-o json/],
    "JSON that was cut short": [json(listOf(objects)).slice(0, -500), /line \d+: the file ends in the middle/],
    "broken JSON": [`{"items": [\n{"a":\n${SECRET}}]}`, /line [23]: this is not valid JSON$/],
    "broken YAML": [`kind: Pod\nspec:\n\tenv: ${SECRET}\n`, /line 3: this is not valid YAML/],
    "a dump of nodes alone": [listOf(objects.filter(({ kind }) => kind === "Node")), /no pods in it. Use: kubectl get/],
    "an endless object": [`{"a": [${"1,".repeat(2 ** 23 + 2 ** 16)}`, /line 1: an object is over the limit of 16 MiB/],
  };
  for (const [what, [content, message]] of Object.entries(FAULTS)) {
    test(`${what} is refused with the place and the cause`, async () => {
      await assert.rejects(situationIn(content), (error) => {
        assert.equal(error.name, "InputError");
        assert.match(error.message, message);
        return error.message.startsWith("--from /") && !error.message.includes(SECRET);
      });
    });
  }

  test("over the size limit is refused unread", async () => {
    const file = fileOf("");
    fs.truncateSync(file, LARGEST_FILE_BYTES + 1);
    await assert.rejects(readObjects("--from", file, assert.fail, assert.fail), /over the limit of 8 GiB/);
  });

  test("with a broken pod is read, and that pod keeps its node", async () => {
    const situation = await situationIn(listOf([...objects, dumpedPod("odd", "general-d", { cpu: "lots" })]));
    assert.match(situation.origin.notes[0], /Cannot read Pod shop\/odd: cpu: "lots"/);
    assert.equal(planFor(situation).nodes.get("general-d").reason.pod, "shop/odd");
  });

  test("that lacks a node on which pods run says so", async () => {
    const { origin } = await situationIn(listOf(objects.slice(1)));
    assert.match(origin.notes.join(), /Pods run on general-a, which the dump lacks/);
  });

  test("of one namespace says that the nodes look too empty", async () => {
    const { origin } = await situationIn(listOf(objects.filter(({ metadata }) => metadata.namespace !== "tools")));
    assert.match(origin.notes.join(), /of namespace shop. If kubectl ran without -A/);
  });
});

describe("a snapshot", () => {
  test("reproduces the plan at any moment of a troubled run", async () => {
    const flags = ["--consolidate", "--max-nodes-total=14", "--scale-down-unneeded-time=2m", "--expander=random"];
    const groups = [
      { name: "small", cpu: 2, memory: 8, size: 3, max: 8, zone: "a" },
      { name: "large", cpu: 8, memory: 32, max: 4, zone: "b" },
    ];
    const saved = [];
    const onPass = ({ snapshot, settings, plan, nowMs }) => {
      if (plan.actions.length === 0 || saved.length >= 25) return;
      const origin = { groups: "provider", running: true, notes: [] };
      const situation = {
        snapshot,
        settings,
        stored: plan.stored,
        nowMs,
        origin,
        flags: plannerFlagsOf(parseFlags(flags)),
      };
      saved.push([snapshotOf(situation), whole(planFor(situation))]);
    };
    const { sim } = simulate(groups, flags, { seed: 3, onPass });
    sim.daemonSet("agent", { cpu: 0.1 });
    const web = sim.deploy("web", { replicas: 30, cpu: 0.7, budget: { maxUnavailable: 1 } });
    sim.deploy("index", { replicas: 2, cpu: 5 });
    sim.unleash();
    await sim.run(10 * MINUTE_MS);
    web.scale(6);
    await sim.run(15 * MINUTE_MS);

    assert.ok(saved.length > 10);
    for (const [text, expected] of saved) assert.deepEqual(whole(planFor(await situationIn(text))), expected);
  });

  test("holds no environment, command, image or foreign annotation, and no flag but the planner's", async () => {
    const situation = await situationIn(listOf(sampleObjects()), `--cloud-config=${SECRET}`, `--kubernetes=${SECRET}`);
    assert.doesNotMatch(snapshotOf(situation), new RegExp(`${SECRET}|PASSWORD|app:1`));
  });

  test("writes a shape once, and its pods share it again", async () => {
    const text = snapshotOf(await situationIn(listOf(sampleObjects())));
    const { cluster } = (await situationIn(text)).snapshot;
    const [first, second] = ["uid-web-7c9-0", "uid-web-7c9-3"].map((key) => cluster.get("pods", key).shape);
    assert.equal(first, second);
    assert.equal(text.split(first.id).length, 2);
  });

  test("keeps its flags and its unbounded values, and a typed flag overrides even with the default", async () => {
    const policy = fileOf("version: 1\nheadroom:\n- {name: spare, slot: {cpu: 1}, linear: {nodesPerSlot: 2}}\n");
    const first = await situationIn(listOf(sampleObjects()), "--scale-down-enabled=false", `--policy-file=${policy}`);
    const text = snapshotOf(first);
    assert.equal(toJson((await situationIn(text)).settings), toJson(first.settings));
    assert.equal((await situationIn(text, "--scale-down-enabled=true")).settings.scaleDown.enabled, true);
  });

  // Never write this file anew: it stands for the snapshots that people have attached to reports.
  const VERSION_1 = fs.readFileSync(new URL("snapshot-v1.jsonl", import.meta.url), "utf8");

  test("of version 1 still opens, with its groups, settings, timers and back-offs", async () => {
    const plan = planFor(await situationIn(VERSION_1));
    const reasonOf = (name) => plan.pods.find(({ pods }) => pods[0].name === name).reason;
    assert.deepEqual(reasonOf("giant").misses[0].obstacle.misfit, {
      rule: "resource",
      resource: "cpu",
      needed: 20_000,
      free: 16_000,
    });
    assert.equal(reasonOf("index-1").misses[0].obstacle.kind, "backed-off");
    assert.deepEqual(plan.nodes.get("general-c").reason.block, { why: "no-controller" });
    assert.equal(plan.nodes.get("general-d").reason.untilMs, Date.parse("2026-01-06T00:16:00Z"));
  });

  test("says when it was edited, and not when it was only saved another way", async () => {
    const notesOn = async (content) => (await situationIn(content)).origin.notes.join();
    assert.match(await notesOn(VERSION_1.replace('"ready":true', '"ready":false')), /changed after it was written/);
    const indented = VERSION_1.trimEnd()
      .split("\n")
      .map((line) => json(JSON.parse(line)));
    assert.doesNotMatch(await notesOn(utf16(indented.join("\n"))), /changed/);
  });

  const DAMAGE = {
    "of a later version": [
      VERSION_1.replace('"version":1', '"version":2'),
      /version 2 by Bellows 0.1.0, and this release reads 1/,
    ],
    "that was cut short": [VERSION_1.split("\n").slice(0, -4).join("\n"), /no end mark; it was cut short/],
    "that lacks a line": [
      VERSION_1.replace(/^\{"shared":0,.*\n/m, ""),
      /record \d+ of the snapshot is damaged: its labels/,
    ],
  };
  for (const [what, [text, message]] of Object.entries(DAMAGE)) {
    test(`${what} is refused`, () => assert.rejects(situationIn(text), message));
  }
});
