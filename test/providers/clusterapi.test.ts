import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { KubeError } from "../../src/kube/client.ts";
import { readConfig } from "../../src/providers/clusterapi/config.ts";
import { membershipOf, projectMachine } from "../../src/providers/clusterapi/machines.ts";
import { Mirror } from "../../src/providers/clusterapi/mirror.ts";
import { projectScalable } from "../../src/providers/clusterapi/scalables.ts";
import { withNodesSpelling } from "../../src/providers/clusterapi/spelling.ts";
import { CAPACITY_PREFIX, templateOf } from "../../src/providers/clusterapi/template.ts";
import { remove } from "../../src/providers/clusterapi/writes.ts";
import { providerContext } from "../support/provider-context.ts";

const CAPI = "cluster.x-k8s.io";
const configOf = (flags = {}, env = {}) =>
  readConfig(providerContext({ flags, env, kube: { kubeconfig: "workload", context: "w" } }));
const machine = (id, rest) => ({ id, owner: "set", nodeName: id, deleting: false, ...rest });

describe("configuration", () => {
  for (const [behaviour, flags, kubeconfig, context] of [
    ["the management cluster is the workload cluster by default", {}, "workload", "w"],
    ["--cloud-config names it, without the workload's context", { cloudConfig: "management" }, "management"],
    ["an authoritative empty --cloud-config means in-cluster", { clusterapiCloudConfigAuthoritative: true }],
  ]) {
    test(behaviour, () => {
      const { connection } = configOf(flags);
      assert.deepEqual([connection.kubeconfig, connection.context], [kubeconfig, context]);
    });
  }

  test("a discovery flag may have stray spaces and empty values", () => {
    const { filters } = configOf({ nodeGroupAutoDiscovery: [" clusterapi: namespace = a , clusterName=,role=, "] });
    assert.deepEqual(filters, [{ namespace: "a", clusterName: undefined, labels: { role: "" } }]);
  });

  for (const [flag, message] of [
    ["asg:tag=x", /must start with "clusterapi:"/],
    ["clusterapi:prod", /clusterapi:prod: expected KEY=VALUE, not "prod"/],
    ["clusterapi:namespace=a/b", /"a\/b" is not a namespace's name/],
  ]) {
    test(`${flag} is refused`, () => {
      assert.throws(() => configOf({ nodeGroupAutoDiscovery: [flag] }), { name: "InputError", message });
    });
  }

  test("CAPI_GROUP moves the annotations too", () => {
    const config = configOf({}, { CAPI_GROUP: "machine.example.org\n", CAPI_SCALE_ZERO_DEFAULT_ARCH: "ARM64" });
    const maxOf = (group) => {
      const annotations = { [`${group}/cluster-api-autoscaler-node-group-max-size`]: " 3 " };
      return projectScalable("MachineSet", { metadata: { annotations } }, config).managed?.max;
    };
    assert.deepEqual([maxOf("machine.example.org"), maxOf(CAPI), config.defaultArch], [3, undefined, "arm64"]);
  });
});

describe("the next node", () => {
  function build(suffixes, { infrastructure = {}, template } = {}) {
    const stated = Object.entries({ cpu: "2", memory: "1Gi", ...suffixes });
    const annotations = Object.fromEntries(stated.map(([suffix, value]) => [CAPACITY_PREFIX + suffix, value]));
    const warnings = [];
    return {
      ...templateOf({ metadata: { annotations }, spec: { template } }, infrastructure, "s390x", warnings),
      warnings,
    };
  }

  test("has the declared disk, pods, GPUs, devices and attach limits", () => {
    const gpus = { "gpu-type": "nvidia.com/gpu", "gpu-count": "2", "dra-driver": "gpu.example" };
    const node = build({ ...gpus, "ephemeral-disk": "1Ki", maxPods: "20", "csi-driver": "ebs=25, nfs=0" });
    assert.deepEqual(node.allocatable, {
      cpu: 2000,
      memory: 2 ** 30,
      "ephemeral-storage": 1024,
      pods: 20,
      "nvidia.com/gpu": 2,
    });
    assert.deepEqual(node.devices, [{ driver: "gpu.example", count: 2, attributes: { type: "gpu" } }]);
    assert.deepEqual([node.attachLimits, node.warnings], [{ ebs: 25 }, []]);
  });

  test("has only those of the Machine's labels that reach nodes, and keeps defaults over empty values", () => {
    const synced = { "node-role.kubernetes.io/worker": "", "a.node.cluster.x-k8s.io/b": "c" };
    const template = { metadata: { labels: { ...synced, team: "x", "xnode.cluster.x-k8s.io/d": "e" } } };
    const { labels } = build({ labels: "disk=ssd" }, { template, infrastructure: { nodeInfo: { architecture: "" } } });
    assert.deepEqual(labels, { "kubernetes.io/os": "linux", "kubernetes.io/arch": "s390x", disk: "ssd", ...synced });
  });

  test("has the annotation's taints over the Machine's", () => {
    const template = { spec: { taints: ["a", "b"].map((key) => ({ key, value: "old", effect: "NoSchedule" })) } };
    const { taints } = build({ taints: "b=new:NoSchedule" }, { template });
    assert.deepEqual(
      taints.map(({ key, value }) => key + value),
      ["aold", "bnew"],
    );
  });

  test("falls back on the infrastructure template where an annotation is bad, and names it", () => {
    const { capacity, warnings } = build(
      { memory: "16GB" },
      { infrastructure: { capacity: { memory: "1Ki", pods: 30 } } },
    );
    assert.deepEqual(capacity, { cpu: 2000, memory: 1024, pods: 30 });
    assert.match(warnings.join(), /^annotation capacity\S+\/memory: "16GB" is ignored/);
  });
});

describe("Machines", () => {
  const failure = { failureReason: "CreateError", failureMessage: "vCPU quota reached" };
  for (const [behaviour, status, kind] of [
    ["a v1beta1 failure is read", { phase: "Failed", ...failure }, "quota"],
    ["a v1beta2 failure is read", { deprecated: { v1beta1: failure } }, "quota"],
    ["the phase alone is a failure", { phase: "Failed" }, "other"],
    ["one that became a node has not failed to launch", { nodeRef: { name: "n" }, ...failure }, undefined],
  ]) {
    test(behaviour, () => assert.equal(projectMachine({ status }, CAPI).failure?.kind, kind));
  }

  for (const [behaviour, machines, target, hold] of [
    ["a full group can shrink", [machine("a"), machine("b", { deleting: true })], 1, /^$/],
    ["a shortfall would swallow a decrease", [machine("a")], 2, /yet to create 1/],
    ["a surplus is Cluster API's to settle", [machine("a"), machine("b")], 1, /about to delete 1/],
    ["another's mark would go first", [machine("a", { mark: "foreign" }), machine("b")], 2, /Machine a would go/],
  ]) {
    test(behaviour, () => assert.match(membershipOf(machines, target).hold ?? "", hold));
  }

  const SETS = "/subscriptions/s/virtualMachineScaleSets";
  for (const [behaviour, ofMachines, ofNodes, expected = ofMachines] of [
    ["one whose id lacks its node's zone is still that node", ["aws:////i-1"], ["aws:///z/i-1"], ["aws:///z/i-1"]],
    ["one never takes the node of another", ["gce://p/a/n", "gce://p/b/n"], ["gce://p/b/n"]],
    ["a scale set's number alone is no match", [`azure://${SETS}/a/0`], [`azure://${SETS}/b/0`]],
    ["one with no id matches no node that has none", [undefined], [""]],
  ]) {
    test(behaviour, () => {
      const nodes = new Map(ofNodes.map((providerId) => [providerId, { providerId }]));
      const [group] = withNodesSpelling([{ instances: ofMachines.map((providerId) => ({ providerId })) }], nodes);
      assert.deepEqual(
        group.instances.map(({ providerId }) => providerId),
        expected,
      );
    });
  }

  test("a write outlasts a watch that lags, but not a new list", () => {
    const mirror = new Mirror(() => {});
    const sink = mirror.sink(({ size }) => ({ id: "a", size }));
    const put = (size, resourceVersion) => sink.put({ size, metadata: { resourceVersion } });
    put(1, "8");
    mirror.advance({ id: "a", size: 2 }, "10");
    put(1, "9");
    assert.equal(mirror.get("a").size, 2);
    sink.beginList();
    put(7, "3");
    sink.endList();
    assert.equal(mirror.get("a").size, 7);
    sink.beginList();
    sink.endList();
    mirror.advance({ id: "a", size: 2 }, "11");
    assert.equal(mirror.get("a"), undefined);
  });
});

/** A MachineSet in memory. Before each call, `events` say what else happens or how the call fails. */
function troubledSet(names, events) {
  const set = { target: names.length, version: 0, marks: new Map(names.map((name) => [name, undefined])), deleted: [] };
  set.reconcile = () => {
    const ranked = [...set.marks].toSorted(([, a], [, b]) => Number(!a) - Number(!b));
    for (const [name] of ranked.slice(0, Math.max(0, set.marks.size - set.target))) {
      set.marks.delete(name);
      set.deleted.push(name);
      set.version++;
    }
  };
  async function call(effect) {
    const event = events.shift();
    if (event === "crash") throw new Error("never sent");
    if (event === "reconcile") set.reconcile();
    if (event === "status") set.version++;
    const result = effect();
    if (event === "lost") throw new Error("no reply");
    return result;
  }
  const resizeAt = (version) => (target) =>
    call(() => {
      if (version !== set.version++) throw new KubeError({ status: 409, message: "conflict" });
      set.target = target;
    });
  const read = () =>
    call(() => ({
      ...membershipOf(
        [...set.marks].map(([name, mark]) => machine(name, { mark })),
        set.target,
      ),
      id: "set",
      min: 0,
      target: set.target,
      resize: resizeAt(set.version),
    }));
  const mark = (name, on) =>
    call(() => (set.marks.has(name) ? set.marks.set(name, on ? "own" : undefined) : undefined));
  return Object.assign(set, { remove: (ids) => remove(read, ids, mark) });
}

test("under any crashes, conflicts and lost replies, only named Machines go and the target drops once for each", () => {
  const names = ["a", "b", "c", "d", "e"];
  const events = fc.array(fc.constantFrom("calm", "calm", "crash", "lost", "reconcile", "status"), {
    size: "medium",
    maxLength: 30,
  });
  const requests = fc.array(fc.subarray(names, { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(events, requests, async (troubles, removals) => {
    const set = troubledSet(names, [...troubles]);
    for (const ids of removals) await set.remove(ids);
    const named = names.filter((name) => removals.flat().includes(name));
    set.reconcile();
    assert.deepEqual(
      set.deleted.filter((name) => !named.includes(name)),
      [],
    );
    while ((await set.remove(named)).kind !== "accepted");
    set.reconcile();
    assert.deepEqual([new Set(set.deleted), set.target], [new Set(named), names.length - named.length]);
  });
  return fc.assert(property, { seed: 1, numRuns: 1000 });
});
