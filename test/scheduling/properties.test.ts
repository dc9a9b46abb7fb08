import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { HOSTNAME_LABEL as HOST, selects, ZONE_LABEL as ZONE } from "../../src/model/labels.ts";
import { classify } from "../../src/scheduling/classes.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import * as facts from "../support/facts.ts";

const { requirement } = facts;
const of = fc.constantFrom;
const rarely = (value) => fc.oneof({ weight: 2, arbitrary: of([]) }, fc.array(value, { minLength: 1, maxLength: 2 }));
const key = of(HOST, ZONE);
const selector = of(
  [requirement("app", "In", "x")],
  [requirement("app", "In", "x", "y")],
  [requirement("app", "NotIn", "x")],
  [requirement("app", "Exists"), requirement("tier", "In", "t")],
  [requirement("tier", "Exists")],
);
const term = fc.record({ selector, topologyKey: key, namespaces: of(["default"], ["default", "other"]) });
const spread = fc.record({
  selector,
  topologyKey: key,
  maxSkew: of(1, 1, 2),
  minDomains: of(1, 1, 3),
  required: of(true),
  honorsAffinity: fc.boolean(),
  honorsTaints: fc.boolean(),
});
const nodeSpec = fc.record({ zone: of("a", "b", "c", undefined), labels: of({}, { pool: "p" }) });
const plainPod = {
  namespace: of("default", "default", "other"),
  labels: of({ app: "x" }, { app: "x", tier: "t" }, { app: "y" }, { app: "z" }, {}),
  cpu: of(0, 0, 1),
  nodeSelector: of({}, {}, { pool: "p" }),
  deletionMs: of(undefined, undefined, undefined, 1),
  affinity: fc.oneof(of([]), rarely(term)),
  antiAffinity: fc.oneof(of([]), rarely(term)),
  spread: fc.array(spread, { maxLength: 2 }),
  node: of("n0", "n1", "n2", undefined, undefined),
};
const fullPod = {
  ...plainPod,
  gpu: of(0, 0, 0, 1),
  hostPorts: rarely(of(facts.hostPort(80))),
  claims: rarely(of("once", "local-1", "local-2", "fresh-1", "fresh-2")),
  nominatedNodeName: of(undefined, undefined, "n0"),
};
const step = fc.record({
  move: of("place", "place", "place", "lift", "add", "drop", "taint", "mark", "rollback", "ask"),
  pod: fc.nat(20),
  host: fc.nat(20),
  nodeSpec,
});
const scenario = (podSpec) =>
  fc.record({
    nodeSpecs: fc.array(nodeSpec, { minLength: 3, maxLength: 4 }),
    podSpecs: fc.array(fc.record(podSpec), { minLength: 4, maxLength: 10 }),
    steps: fc.array(step, { minLength: 10, maxLength: 30 }),
  });

const STORAGE = {
  storageclasses: [facts.storageClass(), facts.storageClass("local", { provisioner: "kubernetes.io/no-provisioner" })],
  persistentvolumeclaims: [
    facts.claim("once", { volumeName: "bound", accessModes: ["ReadWriteOncePod"] }),
    ...[1, 2].flatMap((i) => [facts.claim(`local-${i}`, { className: "local" }), facts.claim(`fresh-${i}`)]),
  ],
  persistentvolumes: [facts.volume("bound", { claim: "default/once" }), facts.volume("free", { className: "local" })],
  csinodes: [{ key: "n1", attachLimits: { "disk.example.com": 1 } }],
};

function build({ nodeSpecs, podSpecs }) {
  const pods = podSpecs.map((spec, i) => facts.pod(`p${i}`, spec));
  const nodes = nodeSpecs.map((spec, i) => facts.node(`n${i}`, { gpu: 1, ...spec }));
  const cluster = facts.cluster({ ...STORAGE, nodes, pods });
  return { pods, cluster, simulation: new ClusterSimulation(cluster) };
}

/** Makes the moves. `ask` runs now and then, so that counts are first taken at any point of the history. */
function play(simulation, pods, steps, ask) {
  const marks = [];
  steps.forEach(({ move, pod: podIndex, host: hostIndex, nodeSpec }, i) => {
    const hosts = [...simulation.hosts()];
    const [pod, host] = [pods[podIndex % pods.length], hosts[hostIndex % hosts.length]];
    if (move === "add" || !host) simulation.add({ node: facts.node(`new${i}`, nodeSpec), daemons: [pods[0]] });
    else if (move === "place") simulation.assumePod(pod, host);
    else if (move === "lift") simulation.removePod([...simulation.podsOn(host)][podIndex % 2] ?? pod, host);
    else if (move === "drop") simulation.drop(host);
    else if (move === "taint") simulation.taint(host, facts.taint("t"));
    else if (move === "mark") marks.push(simulation.mark());
    else if (move === "rollback") simulation.rollback(marks.pop() ?? simulation.mark());
    else ask(pod);
  });
}

const answers = (simulation, pods) =>
  [...simulation.hosts()].map((host) => ({
    node: host.node,
    pods: [...simulation.podsOn(host)].map(({ name }) => name),
    free: ["cpu", "pods", "nvidia.com/gpu"].map((resource) => simulation.free(host, resource)),
    misfits: pods.map((pod) => simulation.check(pod, host)),
  }));

/** The rules once more, by scanning everything and keeping nothing. */
function fitsByRecount(simulation, pod, { node }) {
  const { shape } = pod;
  const nodes = [...simulation.hosts()].map((host) => host.node);
  const all = [...simulation.hosts()].flatMap((host) =>
    [...simulation.podsOn(host)].map((other) => [other, host.node]),
  );
  const selected = (at) => Object.entries(shape.nodeSelector).every(([name, value]) => at.labels[name] === value);
  const matches = (term, other) =>
    selects(term.selector, other.labels) && term.namespaces.includes(other.shape.namespace);
  const near = ({ topologyKey }, at) => topologyKey in at.labels && at.labels[topologyKey] === node.labels[topologyKey];
  const cpu = all.reduce((sum, [other, at]) => sum + (at === node ? (other.shape.requests.cpu ?? 0) : 0), 0);
  if (!selected(node) || node.taints.length > 0 || (shape.requests.cpu && cpu + shape.requests.cpu > 4000))
    return false;

  const repelled = all.some(
    ([other, at]) =>
      shape.antiAffinity.some((term) => near(term, at) && matches(term, other)) ||
      other.shape.antiAffinity.some((term) => near(term, at) && matches(term, pod)),
  );
  const friendly = (other) => shape.affinity.every((term) => matches(term, other));
  const friends = all.filter(
    ([other, at]) => friendly(other) && shape.affinity.some((t) => t.topologyKey in at.labels),
  );
  const attracted = shape.affinity.every((term) =>
    friends.length === 0 && friendly(pod) ? near(term, node) : friends.some(([, at]) => near(term, at)),
  );
  const level = shape.spread.every((rule) => {
    const counts = new Map();
    for (const at of nodes) {
      if (!shape.spread.every(({ topologyKey }) => topologyKey in at.labels)) continue;
      if ((rule.honorsAffinity && !selected(at)) || (rule.honorsTaints && at.taints.length > 0)) continue;
      const kin = { ...rule, namespaces: [shape.namespace] };
      const here = all.filter(([other, on]) => on === at && !other.deletionMs && matches(kin, other));
      counts.set(at.labels[rule.topologyKey], (counts.get(at.labels[rule.topologyKey]) ?? 0) + here.length);
    }
    const least = counts.size < rule.minDomains ? 0 : Math.min(...counts.values());
    const own = (counts.get(node.labels[rule.topologyKey]) ?? 0) + Number(selects(rule.selector, pod.labels));
    return near(rule, node) && own - least <= rule.maxSkew;
  });
  return !repelled && attracted && level;
}

const holds = (podSpec, property) => fc.assert(fc.property(scenario(podSpec), property), { seed: 7, numRuns: 400 });

test("counts that are kept lazily agree with a recount after any moves", () => {
  const seen = { true: 0, false: 0 };
  holds(plainPod, (input) => {
    const { pods, simulation } = build(input);
    const compare = (pod) => {
      for (const host of simulation.hosts()) {
        const want = fitsByRecount(simulation, pod, host);
        assert.deepEqual([simulation.fits(pod, host), !simulation.check(pod, host)], [want, want]);
        seen[want]++;
      }
    };
    play(simulation, pods, input.steps, compare);
    pods.forEach(compare);
  });
  assert.ok(seen.true > 1000 && seen.false > 1000, JSON.stringify(seen));
});

test("a rollback restores every answer, and the cluster is never touched", () => {
  holds(fullPod, (input) => {
    const { pods, cluster, simulation } = build(input);
    const pristine = answers(new ClusterSimulation(cluster), pods);
    const ask = (pod) => answers(simulation, [pod]);
    play(simulation, pods, input.steps.slice(0, 5), ask);
    const [mark, before] = [simulation.mark(), answers(simulation, pods.slice(0, 3))];
    play(simulation, pods, [...Array(5).fill({ move: "mark", pod: 0, host: 0 }), ...input.steps.slice(5)], ask);
    simulation.rollback(mark);
    assert.deepEqual(answers(simulation, pods.slice(0, 3)), before);
    simulation.rollback(0);
    assert.deepEqual(answers(simulation, pods), pristine);
  });
});

test("pods of one class get the same answers, and leave the same answers behind", () => {
  let pairs = 0;
  holds(fullPod, (input) => {
    const [first] = input.podSpecs;
    const twins = input.podSpecs.map(({ labels, claims }) => ({ ...first, labels, claims, node: undefined }));
    const { pods, cluster, simulation } = build({ ...input, podSpecs: [...input.podSpecs, ...twins] });
    const pending = [...cluster.unboundPods].filter((pod) => pod.deletionMs === undefined && !pod.nominatedNodeName);
    for (const [one, other] of classify(cluster, pending).filter(({ length }) => length > 1)) {
      const rest = pods.filter((pod) => pod !== one && pod !== other && pod.nodeName === undefined);
      const outcome = (pod) => {
        const hosts = [...simulation.hosts()];
        const own = hosts.map((host) => simulation.fits(pod, host));
        if (own.includes(true)) simulation.assumePod(pod, hosts[own.indexOf(true)]);
        const others = rest.flatMap((each) => hosts.map((host) => simulation.fits(each, host)));
        simulation.rollback(0);
        return [own, others];
      };
      assert.deepEqual(outcome(one), outcome(other));
      pairs++;
    }
  });
  assert.ok(pairs > 100, `${pairs} pairs`);
});
