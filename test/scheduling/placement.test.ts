import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOSTNAME_LABEL as HOST, selectorOf, ZONE_LABEL as ZONE } from "../../src/model/labels.ts";
import { GIB } from "../../src/model/quantity.ts";
import { classify } from "../../src/scheduling/classes.ts";
import { daemonPodsFor } from "../../src/scheduling/daemons.ts";
import { Placement } from "../../src/scheduling/placement.ts";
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
  const placement = new Placement(cluster({ nodes: two, ...facts }));
  return { placement, a: placement.host("a"), b: placement.host("b") };
}

describe("a placement", () => {
  test("charges a planned node for its daemons and static pods, which many nodes may share", () => {
    const { placement } = over({});
    const load = { daemons: [pod("agent", { cpu: 0.5 })], staticRequests: { cpu: 100 } };
    const hosts = ["x", "y"].map((name) => placement.add(planned(name, {}, load)));
    placement.drop(hosts[0]);
    assert.deepEqual([placement.free(hosts[1], "cpu"), placement.free(hosts[1], "pods")], [3400, 109]);
    assert.deepEqual(
      [...placement.hosts()].map(({ name, planned }) => `${name} ${planned}`),
      ["a false", "b false", "y true"],
    );
  });

  test("counts a tainted node as a domain, and a dropped one no more", () => {
    const [moving, staying] = ["a", "b"].map((name) =>
      pod(name, { node: name, labels: web, spread: [spread(web, HOST)] }),
    );
    const { placement, a, b } = over({ pods: [moving, staying] });
    placement.taint(a, taint("draining"));
    placement.lift(moving, a);
    assert.equal(placement.check(moving, b).rule, "spread");
    assert.equal(placement.checkAlone(moving, b), undefined);
    placement.drop(a);
    assert.equal(placement.check(moving, b), undefined);
  });

  test("checks anti-affinity alone only by hostname", () => {
    const { placement, a } = over({ pods: [pod("old", { node: "a", labels: web })] });
    assert.equal(placement.checkAlone(pod("p", { antiAffinity: [term(web, ZONE)] }), a), undefined);
    assert.equal(placement.checkAlone(pod("p", { antiAffinity: [term(web)] }), a).rule, "pod-anti-affinity");
  });

  test("frees a nominee's room once it is placed", () => {
    const nominee = pod("nominee", { cpu: 4, nominatedNodeName: "a" });
    const { placement, a, b } = over({ pods: [nominee] });
    const mark = placement.mark();
    placement.place(nominee, b);
    assert.equal(placement.fits(pod("p", { cpu: 1 }), a), true);
    placement.rollback(mark);
    assert.equal(placement.fits(pod("p", { cpu: 1 }), a), false);
  });

  const users = pods(3, "user", (i) => ({ claims: [`c${i}`] }));
  const storage = { persistentvolumeclaims: [0, 1, 2].map((i) => claim(`c${i}`)), storageclasses: [storageClass()] };

  test("spends the attach slots of a planned node", () => {
    const { placement } = over(storage);
    const host = placement.add(planned("x", {}, { attachLimits: { "disk.example.com": 2 } }));
    for (const user of users.slice(0, 2)) placement.place(user, host);
    assert.deepEqual(placement.check(users[2], host), { rule: "attach-limit", driver: "disk.example.com", limit: 2 });
  });

  test("gives a free volume to one pod, until that is lifted", () => {
    const storageclasses = [storageClass("standard", { provisioner: "kubernetes.io/no-provisioner" })];
    const { placement, a } = over({ ...storage, storageclasses, persistentvolumes: [volume("pv")] });
    placement.place(users[0], a);
    assert.equal(placement.fits(users[1], a), false);
    placement.lift(users[0], a);
    assert.equal(placement.fits(users[1], a), true);
  });

  test("pins a shared unbound claim to its first pod's node", () => {
    const { placement, a, b } = over(storage);
    placement.place(users[0], a);
    const sharer = pod("sharer", { claims: ["c0"] });
    assert.deepEqual([placement.fits(sharer, a), placement.fits(sharer, b)], [true, false]);
  });

  test("moves a ReadWriteOncePod claim with its pod", () => {
    const [holder, rival] = [pod("holder", { node: "a", claims: ["c"] }), pod("rival", { claims: ["c"] })];
    const { placement, a, b } = over({
      pods: [holder],
      persistentvolumeclaims: [claim("c", { volumeName: "pv", accessModes: ["ReadWriteOncePod"] })],
      persistentvolumes: [volume("pv", { claim: "default/c" })],
    });
    placement.lift(holder, a);
    assert.equal(placement.fits(holder, b), true);
    placement.place(holder, b);
    assert.equal(placement.check(rival, a).why, "in-use");
  });

  for (const [scope, key, fits] of [
    ["each node", "storage.example.com/node", true],
    ["a zone", ZONE, false],
  ]) {
    test(`${fits ? "assumes" : "does not assume"} room on a new node where capacity belongs to ${scope}`, () => {
      const place = key === ZONE ? "z" : "full";
      const { placement } = over({
        ...storage,
        nodes: [node("full", { labels: { [key]: place } })],
        csidrivers: [{ key: "disk.example.com", tracksCapacity: true }],
        csistoragecapacities: [
          { key: "c", className: "standard", topology: selectorOf({ [key]: place }), largestBytes: GIB / 2 },
        ],
      });
      assert.equal(placement.fits(users[0], placement.host("full")), false);
      assert.equal(placement.fits(users[0], placement.add(planned("x", { labels: { [key]: place } }))), fits);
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
    const { placement } = over(facts);
    return schedule(placement, pod("p", spec), [...placement.hosts()], { next: () => draw })?.name;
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
