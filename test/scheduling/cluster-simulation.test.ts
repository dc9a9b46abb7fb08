import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOSTNAME_LABEL as HOST, selectorOf, ZONE_LABEL as ZONE } from "../../src/model/labels.ts";
import { GIB } from "../../src/model/quantity.ts";
import { classify } from "../../src/scheduling/classes.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import { daemonPodsFor } from "../../src/scheduling/daemons.ts";
import { schedule } from "../../src/scheduling/schedule.ts";
import {
  claim,
  cluster,
  daemonSet,
  inZone,
  node,
  pod,
  pods,
  requirement,
  spread,
  storageClass,
  taint,
  term,
  toleration,
  volume,
} from "../support/facts.ts";

const web = { app: "web" };
const two = [node("a", { zone: "a" }), node("b", { zone: "b" })];
const planned = (name, spec = {}, more = {}) => ({ node: node(name, spec), daemons: [], ...more });

function over(facts) {
  const simulation = new ClusterSimulation(cluster({ nodes: two, ...facts }));
  return { simulation, a: simulation.host("a"), b: simulation.host("b") };
}

describe("a placement", () => {
  test("charges a planned node for its daemons and static pods, which many nodes may share", () => {
    const { simulation } = over({});
    const load = { daemons: [pod("agent", { cpu: 0.5 })], staticRequests: { cpu: 100 } };
    const hosts = ["x", "y"].map((name) => simulation.add(planned(name, {}, load)));
    simulation.drop(hosts[0]);
    assert.deepEqual([simulation.free(hosts[1], "cpu"), simulation.free(hosts[1], "pods")], [3400, 109]);
    assert.deepEqual(
      [...simulation.hosts()].map(({ name, planned }) => `${name} ${planned}`),
      ["a false", "b false", "y true"],
    );
  });

  test("counts a tainted node as a domain, and a dropped one no more", () => {
    const [moving, staying] = ["a", "b"].map((name) =>
      pod(name, { node: name, labels: web, spread: [spread(web, HOST)] }),
    );
    const { simulation, a, b } = over({ pods: [moving, staying] });
    simulation.taint(a, taint("draining"));
    simulation.removePod(moving, a);
    assert.equal(simulation.check(moving, b).rule, "spread");
    assert.equal(simulation.checkNodeLocal(moving, b), undefined);
    simulation.drop(a);
    assert.equal(simulation.check(moving, b), undefined);
  });

  test("checks anti-affinity alone only by hostname", () => {
    const { simulation, a } = over({ pods: [pod("old", { node: "a", labels: web })] });
    assert.equal(simulation.checkNodeLocal(pod("p", { antiAffinity: [term(web, ZONE)] }), a), undefined);
    assert.equal(simulation.checkNodeLocal(pod("p", { antiAffinity: [term(web)] }), a).rule, "pod-anti-affinity");
  });

  test("frees a nominee's room once it is placed", () => {
    const nominee = pod("nominee", { cpu: 4, nominatedNodeName: "a" });
    const { simulation, a, b } = over({ pods: [nominee] });
    const mark = simulation.mark();
    simulation.assumePod(nominee, b);
    assert.equal(simulation.fits(pod("p", { cpu: 1 }), a), true);
    simulation.rollback(mark);
    assert.equal(simulation.fits(pod("p", { cpu: 1 }), a), false);
  });

  const users = pods(3, "user", (i) => ({ claims: [`c${i}`] }));
  const storage = { persistentvolumeclaims: [0, 1, 2].map((i) => claim(`c${i}`)), storageclasses: [storageClass()] };

  test("spends the attach slots of a planned node", () => {
    const { simulation } = over(storage);
    const host = simulation.add(planned("x", {}, { attachLimits: { "disk.example.com": 2 } }));
    for (const user of users.slice(0, 2)) simulation.assumePod(user, host);
    assert.deepEqual(simulation.check(users[2], host), { rule: "attach-limit", driver: "disk.example.com", limit: 2 });
  });

  test("gives a free volume to one pod, until that is lifted", () => {
    const storageclasses = [storageClass("standard", { provisioner: "kubernetes.io/no-provisioner" })];
    const { simulation, a } = over({ ...storage, storageclasses, persistentvolumes: [volume("pv")] });
    simulation.assumePod(users[0], a);
    assert.equal(simulation.fits(users[1], a), false);
    simulation.removePod(users[0], a);
    assert.equal(simulation.fits(users[1], a), true);
  });

  test("pins a shared unbound claim to its first pod's node", () => {
    const { simulation, a, b } = over(storage);
    simulation.assumePod(users[0], a);
    const sharer = pod("sharer", { claims: ["c0"] });
    assert.deepEqual([simulation.fits(sharer, a), simulation.fits(sharer, b)], [true, false]);
  });

  test("moves a ReadWriteOncePod claim with its pod", () => {
    const [holder, rival] = [pod("holder", { node: "a", claims: ["c"] }), pod("rival", { claims: ["c"] })];
    const { simulation, a, b } = over({
      pods: [holder],
      persistentvolumeclaims: [claim("c", { volumeName: "pv", accessModes: ["ReadWriteOncePod"] })],
      persistentvolumes: [volume("pv", { claim: "default/c" })],
    });
    simulation.removePod(holder, a);
    assert.equal(simulation.fits(holder, b), true);
    simulation.assumePod(holder, b);
    assert.equal(simulation.check(rival, a).why, "in-use");
  });

  for (const [scope, key, fits] of [
    ["each node", "storage.example.com/node", true],
    ["a zone", ZONE, false],
  ]) {
    test(`${fits ? "assumes" : "does not assume"} room on a new node where capacity belongs to ${scope}`, () => {
      const place = key === ZONE ? "z" : "full";
      const { simulation } = over({
        ...storage,
        nodes: [node("full", { labels: { [key]: place } })],
        csidrivers: [{ key: "disk.example.com", tracksCapacity: true }],
        csistoragecapacities: [
          { key: "c", className: "standard", topology: selectorOf({ [key]: place }), largestBytes: GIB / 2 },
        ],
      });
      assert.equal(simulation.fits(users[0], simulation.host("full")), false);
      assert.equal(simulation.fits(users[0], simulation.add(planned("x", { labels: { [key]: place } }))), fits);
    });
  }
});

describe("classes", () => {
  const indexed = (i) => ({ labels: { ...web, index: String(i) } });
  const own = (i) => ({ claims: [`c${i}`] });
  const claims = (more = () => ({})) => ({
    storageclasses: [storageClass()],
    persistentvolumeclaims: [0, 1, 2, 3].map((i) => claim(`c${i}`, more(i))),
  });
  const inZones = [0, 1, 2, 3].map((i) => volume(`pv${i}`, { nodeAffinity: inZone(i < 3 ? "a" : "b") }));
  const repelsFirst = pod("old", { node: "a", antiAffinity: [term([requirement("index", "In", "0")])] });
  for (const [behaviour, facts, spec, sizes] of [
    ["labels that nothing reads make no difference", {}, (i) => ({ ...indexed(i), spread: [spread(web)] }), [4]],
    ["a value that a bound pod's term names does", { pods: [repelsFirst] }, indexed, [1, 3]],
    ["shapes differ", {}, (i) => ({ cpu: 1 + (i % 2) }), [2, 2]],
    ["a nomination sets a pod apart", {}, (i) => ({ nominatedNodeName: i ? undefined : "a" }), [1, 3]],
    ["fresh claims of one class are alike", claims(), own, [4]],
    ["a shared claim is like no other", claims(), (i) => own(Math.min(i, 2)), [2, 2]],
    [
      "bound claims go by their place",
      { ...claims((i) => ({ volumeName: `pv${i}` })), persistentvolumes: inZones },
      own,
      [3, 1],
    ],
  ]) {
    test(behaviour, () => {
      const classes = classify(cluster(facts), pods(4, "p", spec));
      assert.deepEqual(
        classes.map(({ length }) => length),
        sizes,
      );
    });
  }
});

test("a node gets the daemons that select and tolerate it, whether or not they fit", () => {
  const tolerations = [toleration("gpu")];
  const daemonsets = [
    daemonSet("intolerant"),
    daemonSet("huge", { cpu: 99, tolerations }),
    daemonSet("elsewhere", { nodeSelector: { x: "y" }, tolerations }),
  ];
  const daemons = daemonPodsFor(cluster({ daemonsets }), node("n", { taints: [taint("gpu")] }));
  assert.deepEqual(
    daemons.map(({ name, traits }) => [name, traits.daemon]),
    [["huge-n", true]],
  );
});

describe("scoring", () => {
  const busyB = pod("busy", { node: "b", cpu: 1, memory: 4 });
  const chosen = (facts, spec, draw) => {
    const { simulation } = over(facts);
    return schedule(simulation, pod("p", spec), [...simulation.hosts()], { next: () => draw })?.name;
  };
  const webOnA = pod("web", { node: "a", labels: web });
  const softTaint = [node("a", { taints: [taint("x", "", "PreferNoSchedule")] }), two[1]];
  const replicasets = [{ key: "default/app", replicas: 2, selector: selectorOf(web) }];
  const fan = pod("fan", { node: "b", preferredAffinity: [{ weight: 1, term: term(web) }] });
  for (const [behaviour, facts, spec, want] of [
    ["the emptier node wins", { pods: [busyB] }, {}, "a"],
    ["a soft taint outweighs room", { nodes: softTaint, pods: [busyB] }, {}, "b"],
    [
      "so does a preferred node",
      { pods: [busyB] },
      { preferredNodeAffinity: [{ weight: 1, term: inZone("b")[0] }] },
      "b",
    ],
    ["and a soft spread", { pods: [busyB, webOnA] }, { spread: [spread(web, ZONE, { required: false })] }, "b"],
    ["and the default spread of a ReplicaSet", { pods: [busyB, webOnA], replicasets }, { labels: web }, "b"],
    [
      "and preferred anti-affinity",
      { pods: [busyB, webOnA] },
      { preferredAffinity: [{ weight: -1, term: term(web) }] },
      "b",
    ],
    ["and another pod's wish for company", { pods: [busyB, fan] }, { labels: web }, "b"],
    ["no node wins when none fits", {}, { cpu: 5 }, undefined],
  ]) {
    test(behaviour, () => {
      for (const draw of [0, 0.99]) assert.equal(chosen(facts, { cpu: 1, ...spec }, draw), want);
    });
  }

  test("chance breaks a tie", () => {
    const picks = [0, 0.99].map((draw) => chosen({}, {}, draw));
    assert.deepEqual(picks, ["a", "b"]);
  });
});
