// What a KubeSchedulerConfiguration changes, from the file to the answers of the commands.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { checkScheduler } from "../../src/inspect/doctor/scheduler.ts";
import { answerPod, showPod } from "../../src/inspect/explain-pod.ts";
import { planFor as planIn } from "../../src/inspect/situation.ts";
import { snapshotLines } from "../../src/inspect/snapshot-file.ts";
import { HOUR_MS } from "../../src/model/duration.ts";
import { selectorOf, ZONE_LABEL } from "../../src/model/labels.ts";
import { DEFAULT_PROFILE, GKE_PACKING_PROFILE } from "../../src/model/profile.ts";
import { Random } from "../../src/model/random.ts";
import { parseSchedulerConfig } from "../../src/policy/scheduler-config.ts";
import { ALIVE_ANNOTATION, SETUP_KEY, SetupEncoder } from "../../src/report/status/setup.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import { schedule } from "../../src/scheduling/schedule.ts";
import { DUMPED, dumpedNode, dumpedPod, fileOf, listOf, situationIn, textOf } from "../inspect/sample.ts";
import { cluster, node, pod, pods, taint } from "../support/facts.ts";
import { configMap } from "../support/objects.ts";
import { bought, planFor } from "../support/planning.ts";

const HEAD = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n";
const withArgs = (name, args) => `${HEAD}profiles:\n- pluginConfig:\n  - name: ${name}\n    args:\n      ${args}\n`;
const read = (text) => parseSchedulerConfig(text, "config.yaml");
const under = (text) => ({ profiles: read(text) });

const PACKING = withArgs("NodeResourcesFit", "scoringStrategy: { type: MostAllocated }");
const ONLY_BLUE = withArgs(
  "NodeAffinity",
  "addedAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [{ key: colour, operator: In, values: [blue] }] }] } }",
);
const BY_ZONE = withArgs(
  "PodTopologySpread",
  `{ defaultingType: List, defaultConstraints: [{ maxSkew: 1, topologyKey: ${ZONE_LABEL}, whenUnsatisfiable: DoNotSchedule }] }`,
);

describe("the file", () => {
  test("without profiles, or with empty keys, is the default profile", () => {
    for (const rest of ["", "profiles:\n", "profiles:\n- plugins:\n  pluginConfig:\n"]) {
      assert.deepEqual(read(HEAD + rest), [DEFAULT_PROFILE]);
    }
  });

  test("names custom plugins and extenders, and keeps no key or address", () => {
    const plugins = "profiles: [{ plugins: { permit: { enabled: [{ name: Coscheduling }] } } }]";
    const extenders =
      "extenders: [{ urlPrefix: hidden, tlsConfig: { keyData: hidden }, managedResources: [{ name: a.io/b, ignoredByScheduler: true }] }]";
    const [profile] = read(`${HEAD}${plugins}\n${extenders}`);
    assert.deepEqual(profile.unmodelled, ["the plugin Coscheduling", "an extender"]);
    assert.deepEqual(profile.ignoredResources, ["a.io/b"]);
    assert.doesNotMatch(JSON.stringify(profile), /hidden/);
  });

  test("survives JSON, as snapshots need", () => {
    const profiles = read(fs.readFileSync(new URL("scheduler-config.yaml", import.meta.url), "utf8"));
    assert.deepEqual(JSON.parse(JSON.stringify(profiles)), profiles);
  });

  const shape =
    "scoringStrategy:\n        type: RequestedToCapacityRatio\n        requestedToCapacityRatio:\n          shape:";
  for (const [text, message] of [
    ["", /:1: apiVersion must be one of/],
    ["apiVersion: v1\nkind: ConfigMap", /:2: kind must be one of KubeSchedulerConfiguration/],
    [`${HEAD}profile: []`, /:3: profile is not a setting/],
    [`${HEAD}profiles:\n- schedulerName: a\n- schedulerName: a`, /:5: profiles\[1\].schedulerName is already used/],
    [`${HEAD}profiles:\n- schedulerName: a\n- {}`, /:5: profiles\[1\].schedulerName is missing/],
    [`${HEAD}profiles:\n- plugins:\n    scores: {}`, /:5: profiles\[0\].plugins.scores is not a setting/],
    [withArgs("NodeResourcesFit", "scoringStrategy: { type: Most }"), /:7: .*type must be one of LeastAllocated/],
    [withArgs("NodeResourcesFit", "scoringStrategy: {}\n      ignored: []"), /:8: .*args.ignored is not a setting/],
    [withArgs("NodeResourcesFit", "ignoredResourceGroups: [a.io/b]"), /:7: .*before the slash/],
    [withArgs("NodeResourcesFit", shape), /:10: .*shape needs at least one point/],
    [
      withArgs("NodeResourcesFit", `${shape}\n          - { utilization: 9 }\n          - { utilization: 9 }`),
      /:12: .*above the one before/,
    ],
    [BY_ZONE.replace("defaultingType: List, ", ""), /:7: .*needs defaultingType: List/],
    [ONLY_BLUE.replace("[blue]", "[]"), /:7: .*values must not be empty for In/],
    [`${PACKING}  - name: NodeResourcesFit`, /:8: .*name is already set above/],
  ]) {
    test(`is refused with ${message.source}`, () => assert.throws(() => read(text), { name: "InputError", message }));
  }
});

describe("schedule", () => {
  const chosen = (controlPlane, spec = {}) => {
    const simulation = new ClusterSimulation(
      cluster({
        nodes: [node("empty"), node("busy")],
        pods: [pod("old", { node: "busy", cpu: 1, memory: 4 })],
        controlPlane,
      }),
    );
    return schedule(simulation, pod("p", { cpu: 1, ...spec }), [...simulation.hosts()], new Random(1, "tie")).name;
  };

  test("follows the profile that the pod names, and knows GKE's", () => {
    assert.deepEqual([chosen({}), chosen(under(PACKING))], ["empty", "busy"]);
    assert.equal(chosen(under(PACKING), { schedulerName: "other" }), "empty");
    assert.equal(chosen({}, { schedulerName: "gke.io/optimize-utilization-scheduler" }), "busy");
  });

  test("tries the nominated node first", () => assert.equal(chosen({}, { nominatedNodeName: "busy" }), "busy"));

  test("that scores only a few hosts still finds the fullest for a profile that packs", () => {
    const shunned = { taints: [taint("soft", "", "PreferNoSchedule")] };
    const nodes = [node("a"), node("b"), node("c"), node("full"), node("x", shunned), node("y", shunned)];
    const simulation = new ClusterSimulation(
      cluster({ nodes, pods: [pod("old", { node: "full", cpu: 2, memory: 8 })], controlPlane: under(PACKING) }),
    );
    const host = schedule(simulation, pod("p", { cpu: 1 }), [...simulation.hosts()], new Random(1, "tie"), {
      mostScored: 2,
    });
    assert.equal(host.name, "full");
  });
});

describe("a purchase", () => {
  const both = (world, text) => [bought(planFor(world)), bought(planFor({ ...world, controlPlane: under(text) }))];

  test("keeps to the added affinity", () => {
    const groups = [
      { name: "plain", cpu: 4, pricePerHour: 1 },
      { name: "blue", cpu: 4, pricePerHour: 2, labels: { colour: "blue" } },
    ];
    assert.deepEqual(both({ groups, pods: [pod("p", { cpu: 3 })] }, ONLY_BLUE), [{ plain: 1 }, { blue: 1 }]);
  });

  test("does not ask for an ignored resource", () => {
    const world = {
      groups: [{ name: "g", cpu: 4 }],
      pods: pods(4, "p", { requests: { cpu: 2000, "a.io/licence": 1 } }),
    };
    assert.deepEqual(both(world, withArgs("NodeResourcesFit", "ignoredResourceGroups: [a.io]")), [{}, { g: 2 }]);
  });

  test("passes over a filter that is off", () => {
    const world = { groups: [{ name: "g", cpu: 4, taints: [taint("own")] }], pods: [pod("p", { cpu: 1 })] };
    const text = `${HEAD}profiles: [{ plugins: { filter: { disabled: [{ name: TaintToleration }] } } }]`;
    assert.deepEqual(both(world, text), [{}, { g: 1 }]);
  });

  test("serves every zone of a required default constraint, by the controller's or a Service's selector", () => {
    const groups = ["a", "b"].map((zone, i) => ({ name: zone, zone, cpu: 4, size: 1, pricePerHour: 1 + i }));
    const [labels, selector] = [{ app: "web" }, selectorOf({ app: "web" })];
    const full = ["a-0", "b-0"].map((name) => pod(`on-${name}`, { node: name, cpu: 4 }));
    for (const owner of [
      { replicasets: [{ key: "default/app", replicas: 4, selector }] },
      { services: [{ key: "default/web", namespace: "default", selector }] },
    ]) {
      const world = { groups, pods: [...full, ...pods(4, "web", { cpu: 1, labels })], ...owner };
      assert.deepEqual(both(world, BY_ZONE), [{ a: 1 }, { a: 1, b: 1 }]);
    }
  });
});

describe("a removal", () => {
  // A scheduler that spreads gives the first pod the emptier node, and then has no room for the last.
  const world = {
    groups: [{ name: "g", cpu: 16, memory: 64, size: 1 }],
    nodes: [node("a", { cpu: 4, memory: 16 }), node("b", { cpu: 4, memory: 16 })],
    pods: [
      ["a", 2],
      ["b", 1],
      ["g-0", 2],
      ["g-0", 1.5],
      ["g-0", 1.5],
    ].map(([on, cpu], i) => pod(`p${i}`, { node: on, cpu, memory: 4 * Number(cpu) })),
    flags: ["--scale-down-unneeded-time=0s"],
  };

  test("is simulated under the pods' profile", () => {
    const verdict = (controlPlane) => planFor({ ...world, controlPlane }).nodes.get("g-0").reason.kind;
    assert.deepEqual([verdict({}), verdict(under(PACKING))], ["no-room", "removing"]);
  });

  test("by consolidation is too", () => {
    const small = {
      groups: [{ name: "g", cpu: 4, memory: 16, size: 1 }],
      nodes: world.nodes,
      pods: [
        ["a", 3],
        ["b", 2],
        ["g-0", 2],
        ["g-0", 1],
      ].map(([on, cpu], i) => pod(`p${i}`, { node: on, cpu, memory: 4 * Number(cpu) })),
      flags: [...world.flags, "--consolidate"],
    };
    const verdict = (controlPlane) => planFor({ ...small, controlPlane }).nodes.get("g-0").reason.kind;
    assert.equal(verdict({}), "consolidation");
    assert.match(verdict(under(PACKING)), /^(queued|removing)$/);
  });
});

describe("the commands", () => {
  const objects = () => [dumpedNode("a", "general"), dumpedPod("old", "a", { cpu: 4 }), dumpedPod("new")];
  const explained = (situation) => textOf(showPod, answerPod(situation, planIn(situation), "new"));
  const REFUSED =
    /profile default-scheduler, which scores by LeastAllocated[^]*no label colour where the scheduler profile default-scheduler wants blue/;
  const withFile = (text) =>
    situationIn(listOf(objects()), `--scheduler-config-file=${fileOf(text)}`, "--feature-gates=A=true");

  test("explain names the profile, and its rule that refuses the pod", async () => {
    assert.match(explained(await withFile(ONLY_BLUE)), REFUSED);
    assert.match(explained(await withFile(BY_ZONE)), /being bought/);
  });

  test("a snapshot keeps the profiles and the gates, and flags override them", async () => {
    const snapshot = [...snapshotLines(await withFile(ONLY_BLUE), "test")].join("");
    assert.match(explained(await situationIn(snapshot)), REFUSED);
    const changed = await situationIn(
      snapshot,
      `--scheduler-config-file=${fileOf(PACKING)}`,
      "--feature-gates=B=false",
    );
    assert.match(explained(changed), /scores by MostAllocated[^]*being bought/);
    assert.deepEqual(changed.snapshot.cluster.controlPlane.gates, { A: true, B: false });
  });

  test("they take the profiles that the running process has published", async () => {
    const running = await withFile(ONLY_BLUE);
    const setup = new SetupEncoder(running.flags).encode({ ...running, plan: planIn(running) });
    const status = configMap("cluster-autoscaler-status", { [SETUP_KEY]: setup });
    status.metadata.annotations = { [ALIVE_ANNOTATION]: DUMPED };
    assert.match(explained(await situationIn(listOf([...objects(), status]))), REFUSED);
  });
});

describe("doctor", () => {
  /** Sixty pods of four sizes that came one by one, placed by a scheduler with this profile. */
  function placedBy(profile, controlPlane) {
    const nodes = Array.from({ length: 12 }, (_, i) => node(`n${i}`, { cpu: 8, memory: 32, createdMs: 0 }));
    const simulation = new ClusterSimulation(
      cluster({ nodes, controlPlane: { profiles: [{ ...profile, schedulerName: "default-scheduler" }] } }),
    );
    const random = new Random(1, "history");
    const placed = Array.from({ length: 60 }, (_, i) => {
      const spec = { cpu: random.pick([0.5, 1]), memory: random.pick([2, 4]), createdMs: HOUR_MS + 1000 * i };
      return pod(`p${i}`, {
        ...spec,
        node: schedule(simulation, pod(`p${i}`, spec), [...simulation.hosts()], random).name,
      });
    });
    // A fifth of them have gone since.
    return checkScheduler(cluster({ nodes, pods: placed.filter(() => random.chance(0.8)), controlPlane }));
  }

  test("notices a scheduler that packs where none was declared, and the reverse", () => {
    const [packs] = placedBy(GKE_PACKING_PROFILE, {});
    assert.match(
      `${packs.level} ${packs.message} ${packs.fix}`,
      /^warning .*LeastAllocated, but .* packs .*--scheduler-config-file/,
    );
    assert.match(placedBy(DEFAULT_PROFILE, under(PACKING))[0].message, /MostAllocated, but .* spreads/);
  });

  test("is content where the placements agree", () => {
    const findings = [...placedBy(DEFAULT_PROFILE, {}), ...placedBy(GKE_PACKING_PROFILE, under(PACKING))];
    assert.deepEqual(
      findings.map(({ level }) => level),
      ["ok", "ok"],
    );
  });

  test("names a scheduler that the file lacks", () => {
    const findings = placedBy(DEFAULT_PROFILE, under(`${HEAD}profiles: [{ schedulerName: second }]`));
    assert.match(findings.at(-1).message, /no profile for default-scheduler/);
  });
});
