import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { HOSTNAME_LABEL as HOST, ZONE_LABEL as ZONE } from "../../src/model/labels.ts";
import { GIB } from "../../src/model/quantity.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import {
  claim,
  cluster,
  hostPort,
  inZone,
  node,
  nodeTerm,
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
const zones = [node("a1", { zone: "a" }), node("a2", { zone: "a" }), node("b1", { zone: "b" }), node("bare")];
const webOn = (...names) => names.map((name, i) => pod(`web-${i}`, { node: name, labels: web }));

/** Each case is a behaviour, the cluster, the pod, and what each node says: "ok", or its rule and any detail. */
function table(title, cases) {
  describe(title, () => {
    for (const [behaviour, facts, spec, want] of cases) {
      test(behaviour, () => {
        const { nodes = [node("n")] } = facts;
        const simulation = new ClusterSimulation(cluster({ ...facts, nodes }));
        const newcomer = pod("new", spec);
        const verdicts = nodes.map(({ key }) => {
          const host = simulation.host(key);
          const misfit = simulation.check(newcomer, host);
          assert.equal(simulation.fits(newcomer, host), !misfit);
          return misfit ? (misfit.why ?? misfit.resource ?? (misfit.theirs ? "theirs" : misfit.rule)) : "ok";
        });
        assert.equal(verdicts.join(" "), want);
      });
    }
  });
}

const one = (spec) => ({ nodes: [node("n", spec)] });
const beside = (spec) => ({ pods: [pod("old", { node: "n", ...spec })] });

table("resources", [
  ["a pod may take exactly what is left", beside({ cpu: 3 }), { cpu: 1 }, "ok"],
  ["one millicore more is too much", beside({ cpu: 3 }), { cpu: 1.001 }, "cpu"],
  ["a resource that the node lacks is zero", {}, { gpu: 1 }, "nvidia.com/gpu"],
  ["extended resources run out", { ...one({ gpu: 1 }), ...beside({ gpu: 1 }) }, { gpu: 1 }, "nvidia.com/gpu"],
  ["what is not asked for may be overcommitted", beside({ cpu: 9 }), { memory: 1 }, "ok"],
  ["the pod count is a limit", { ...one({ pods: 1 }), ...beside({}) }, {}, "pods"],
  ["a terminating pod holds its share", beside({ memory: 16, deletionMs: 1 }), { memory: 1 }, "memory"],
  ["a finished pod holds nothing", beside({ cpu: 4, phase: "finished" }), { cpu: 4 }, "ok"],
]);

const gpuTaint = one({ taints: [taint("gpu", "yes")] });
table("taints", [
  ["NoSchedule bars", gpuTaint, {}, "taint"],
  ["NoExecute bars", one({ taints: [taint("x", "", "NoExecute")] }), {}, "taint"],
  ["PreferNoSchedule does not", one({ taints: [taint("x", "", "PreferNoSchedule")] }), {}, "ok"],
  ["an equal value is tolerated", gpuTaint, { tolerations: [toleration("gpu", "yes")] }, "ok"],
  ["another value is not", gpuTaint, { tolerations: [toleration("gpu", "no")] }, "taint"],
  ["another effect is not", gpuTaint, { tolerations: [{ ...toleration("gpu"), effect: "NoExecute" }] }, "taint"],
  ["an empty key tolerates all", gpuTaint, { tolerations: [toleration("")] }, "ok"],
  ["a cordon bars", one({ unschedulable: true }), {}, "cordoned"],
  [
    "a cordon can be tolerated",
    one({ unschedulable: true }),
    { tolerations: [toleration("node.kubernetes.io/unschedulable")] },
    "ok",
  ],
  ["an unready node bars only through its taints", one({ ready: false }), {}, "ok"],
]);

const sized = { nodes: [node("s", { labels: { size: "2" } }), node("l", { labels: { size: "10" } }), node("none")] };
const needs = (...parts) => ({ nodeAffinity: [nodeTerm(requirement("size", ...parts))] });
const NO = "node-selector";
table("node affinity", [
  ["a selector needs its value", sized, { nodeSelector: { size: "2" } }, `ok ${NO} ${NO}`],
  ["NotIn passes without the label", sized, needs("NotIn", "2"), `${NO} ok ok`],
  ["Gt compares numbers", sized, needs("Gt", "3"), `${NO} ok ${NO}`],
  ["terms are alternatives", { nodes: zones }, { nodeAffinity: [...inZone("a"), ...inZone("b")] }, `ok ok ok ${NO}`],
  ["selector and affinity both hold", sized, { nodeSelector: { size: "2" }, ...needs("Gt", "3") }, `${NO} ${NO} ${NO}`],
  ["an empty term matches nothing", {}, { nodeAffinity: [nodeTerm()] }, NO],
  [
    "a field names the node",
    sized,
    { nodeAffinity: [{ labels: [], fields: [requirement("metadata.name", "In", "l")] }] },
    `${NO} ok ${NO}`,
  ],
  ["what objects inherit is no label", {}, { nodeAffinity: [nodeTerm(requirement("constructor", "Exists"))] }, NO],
]);

const port = (more) => ({ hostPorts: [hostPort(80, more)] });
const disk = (kind, readOnly) => ({ inlineDisks: [{ kind, id: "d", readOnly }] });
table("ports and inline disks", [
  ["a port is taken once", beside(port({})), port({}), "host-port"],
  ["protocols have their own ports", beside(port({})), port({ protocol: "UDP" }), "ok"],
  ["addresses have their own ports", beside(port({ ip: "10.0.0.1" })), port({ ip: "10.0.0.2" }), "ok"],
  ["the wildcard clashes with any address", beside(port({ ip: "10.0.0.1" })), port({}), "host-port"],
  ["an EBS volume is never shared", beside(disk("aws-ebs", true)), disk("aws-ebs", true), "disk-conflict"],
  ["readers share a GCE disk", beside(disk("gce-pd", true)), disk("gce-pd", true), "ok"],
  ["a writer shares with nobody", beside(disk("rbd", false)), disk("rbd", true), "disk-conflict"],
]);

const [AFF, ANTI] = ["pod-affinity", "pod-anti-affinity"];
const webInA = { nodes: zones, pods: webOn("a1") };
const webElsewhere = { nodes: zones, pods: [pod("w", { node: "a1", labels: web, namespace: "other" })] };
const inNamespaces = (namespaceSelector) => ({
  antiAffinity: [term(web, HOST, { namespaces: [], namespaceSelector })],
});
table("pod affinity", [
  ["affinity needs a match in the domain", webInA, { affinity: [term(web, ZONE)] }, `ok ok ${AFF} ${AFF}`],
  [
    "the first pod goes on any node with the key",
    { nodes: zones },
    { labels: web, affinity: [term(web, ZONE)] },
    `ok ok ok ${AFF}`,
  ],
  ["a first pod must match itself", {}, { affinity: [term(web)] }, AFF],
  [
    "a match in no domain leaves the pod first",
    { nodes: zones, pods: webOn("bare") },
    { labels: web, affinity: [term(web, ZONE)] },
    `ok ok ok ${AFF}`,
  ],
  [
    "one pod has to match all terms",
    { pods: [...webOn("n"), pod("db", { node: "n", labels: { tier: "db" } })] },
    { affinity: [term(web), term({ tier: "db" })] },
    AFF,
  ],
  ["anti-affinity bars the domain", webInA, { antiAffinity: [term(web, ZONE)] }, `${ANTI} ${ANTI} ok ok`],
  ["a terminating pod still repels", beside({ labels: web, deletionMs: 1 }), { antiAffinity: [term(web)] }, ANTI],
  ["anti-affinity works both ways", beside({ antiAffinity: [term(web)] }), { labels: web }, "theirs"],
  ["affinity works one way", beside({ affinity: [term(web)] }), {}, "ok"],
  ["an absent selector matches none", beside({}), { antiAffinity: [term(undefined)] }, "ok"],
  ["an empty selector matches all", beside({}), { antiAffinity: [term([])] }, ANTI],
  ["other namespaces do not count", webElsewhere, { antiAffinity: [term(web)] }, "ok ok ok ok"],
  ["an empty namespace selector takes in all", webElsewhere, inNamespaces([]), `${ANTI} ok ok ok`],
  [
    "a namespace selector reads the namespace's labels",
    { ...webElsewhere, namespaces: [{ key: "other", labels: { team: "x" } }] },
    inNamespaces([requirement("team", "In", "x")]),
    `${ANTI} ok ok ok`,
  ],
  [
    "a namespace is known by its name when namespaces cannot be read",
    { ...webElsewhere, unread: ["namespaces"] },
    inNamespaces([requirement("kubernetes.io/metadata.name", "In", "other")]),
    `${ANTI} ok ok ok`,
  ],
]);

const spreading = (more = {}, spec = {}) => ({ labels: web, spread: [spread(web, ZONE, more)], ...spec });
const taintedB = { nodes: [zones[0], node("b1", { zone: "b", taints: [taint("x")] })], pods: webOn("a1") };
const onlyA = { nodeSelector: { [ZONE]: "a" } };
table("topology spread", [
  ["the emptiest domain takes the next pod", webInA, spreading(), "skew skew ok no-label"],
  ["maxSkew gives slack", webInA, spreading({ maxSkew: 2 }), "ok ok ok no-label"],
  ["a level field is open", { nodes: zones, pods: webOn("a1", "b1") }, spreading(), "ok ok ok no-label"],
  ["a pod outside its selector adds nothing", webInA, spreading({}, { labels: {} }), "ok ok ok no-label"],
  [
    "too few domains make the minimum zero",
    { nodes: zones, pods: webOn("a1", "b1") },
    spreading({ minDomains: 3 }),
    "skew skew skew no-label",
  ],
  ["a soft constraint bars nothing", webInA, spreading({ required: false }), "ok ok ok ok"],
  ["an empty selector counts no pod", webInA, spreading({ selector: [] }), "ok ok ok no-label"],
  ["other namespaces do not count", webElsewhere, spreading(), "ok ok ok no-label"],
  [
    "terminating pods do not count",
    { nodes: zones, pods: [pod("w", { node: "a1", labels: web, deletionMs: 1 })] },
    spreading(),
    "ok ok ok no-label",
  ],
  ["nodes outside the pod's affinity form no domain", webInA, spreading({}, onlyA), `ok ok ${NO} ${NO}`],
  ["unless the policy ignores affinity", webInA, spreading({ honorsAffinity: false }, onlyA), `skew skew ${NO} ${NO}`],
  ["a tainted node forms a domain", taintedB, spreading(), "skew taint"],
  ["unless the policy honours taints", taintedB, spreading({ honorsTaints: true }), "ok taint"],
  [
    "a node needs the keys of all constraints to form a domain",
    { nodes: [zones[0], zones[3]], pods: webOn("a1") },
    { labels: web, spread: [spread(web, HOST), spread(web, ZONE)] },
    "ok no-label",
  ],
]);

const data = { claims: ["data"] };
const two = [zones[0], zones[2]];
const bound = (more = {}, claimed = {}) => ({
  persistentvolumeclaims: [claim("data", { volumeName: "pv", ...claimed })],
  persistentvolumes: [volume("pv", { claim: "default/data", ...more })],
});
const waiting = (claimed = {}, more = {}) => ({
  nodes: two,
  persistentvolumeclaims: [claim("data", claimed), claim("logs")],
  storageclasses: [storageClass("standard", more)],
});
const local = (claimed, ...persistentvolumes) => ({
  ...waiting(claimed, { provisioner: "kubernetes.io/no-provisioner" }),
  persistentvolumes,
});
const inA = (name, more = {}) => volume(name, { nodeAffinity: inZone("a"), ...more });
const tracked = (...csistoragecapacities) => ({
  ...waiting({ size: 50 }),
  csidrivers: [{ key: "disk.example.com", tracksCapacity: true }],
  csistoragecapacities,
});
const room = (zone, size) => ({
  key: zone,
  className: "standard",
  topology: [requirement(ZONE, "In", zone)],
  largestBytes: size * GIB,
});
const scratch = { volumes: [{ claim: "data", ephemeral: true }] };
const NONE = "no-provisioner no-provisioner";
table("volumes", [
  ["a missing claim fits nowhere", {}, data, "missing"],
  ["nor does one that is being deleted", bound({}, { unusable: true }), data, "missing"],
  [
    "a bound volume keeps the pod in its zone",
    { nodes: two, ...bound({ nodeAffinity: inZone("b") }) },
    data,
    "elsewhere ok",
  ],
  [
    "zone labels bind nodes that have any",
    { nodes: zones, ...bound({ labels: { "failure-domain.beta.kubernetes.io/zone": "b__c" } }) },
    data,
    "elsewhere elsewhere ok ok",
  ],
  ["an immediate claim must be bound first", waiting({}, { waitsForConsumer: false }), data, "unbound unbound"],
  ["so must one that names its volume", waiting({ volumeName: "pv", bound: false }), data, "unbound unbound"],
  ["a waiting claim is provisioned anywhere", waiting(), data, "ok ok"],
  [
    "within the allowed topologies",
    waiting({}, { allowedTopologies: [[requirement(ZONE, "In", "b")]] }),
    data,
    "elsewhere ok",
  ],
  ["a selected node pins the claim", waiting({ selectedNode: "b1" }), data, "elsewhere ok"],
  ["a claim that is named twice needs two free volumes", local({}, inA("pv")), { claims: ["data", "data"] }, NONE],
  ["a free volume serves the nodes that reach it", local({}, inA("pv")), data, "ok no-provisioner"],
  ["a volume that is too small does not", local({ size: 2 }, inA("pv")), data, NONE],
  ["nor one without the access mode", local({ accessModes: ["ReadWriteMany"] }, inA("pv")), data, NONE],
  ["nor one outside the selector", local({ selector: [requirement("x", "Exists")] }, inA("pv")), data, NONE],
  ["one volume does not serve two claims", local({}, inA("pv")), { claims: ["data", "logs"] }, NONE],
  [
    "the smaller claim leaves the larger volume",
    local({ size: 5 }, inA("large", { size: 5 }), inA("small")),
    { claims: ["data", "logs"] },
    "ok no-provisioner",
  ],
  [
    "a reserved volume is the only candidate",
    local({}, inA("mine", { claim: "default/data" }), volume("free")),
    data,
    "ok no-provisioner",
  ],
  ["tracked capacity must cover the claim", tracked(room("a", 20), room("b", 50)), data, "no-capacity ok"],
  ["capacity that cannot be read bars nothing", { ...tracked(), unread: ["csistoragecapacities"] }, data, "ok ok"],
  ["an ephemeral claim must be the pod's own", bound({}, { ownerUid: "another" }), scratch, "missing"],
  ["and then it serves", bound({}, { ownerUid: "default/new" }), scratch, "ok"],
  [
    "a replacement gets a new ephemeral volume",
    { ...waiting(), ...bound({ nodeAffinity: inZone("a") }, { ownerUid: "default/new" }) },
    { ...scratch, node: "a1" },
    "ok ok",
  ],
  ["ReadWriteOnce is not checked", { ...bound(), ...beside(data) }, data, "ok"],
  ["ReadWriteOncePod is", { ...bound({}, { accessModes: ["ReadWriteOncePod"] }), ...beside(data) }, data, "in-use"],
  ["a waiting pod fits when claims cannot be read", { unread: ["persistentvolumeclaims"] }, data, "ok"],
  ["a running pod then stays where it is", { unread: ["persistentvolumeclaims"] }, { ...data, node: "x" }, "unread"],
]);

const slots = (limit, more = {}) => ({
  csinodes: [{ key: "n", attachLimits: { "disk.example.com": limit, "ebs.csi.aws.com": 0 } }],
  storageclasses: [storageClass()],
  persistentvolumeclaims: [claim("data"), claim("old", { volumeName: "pv" })],
  persistentvolumes: [volume("pv", { claim: "default/old", driver: "disk.example.com", handle: "h" })],
  ...beside({ claims: ["old"] }),
  ...more,
});
const attached = { volumeattachments: [{ key: "va", nodeName: "n", driver: "disk.example.com", volumeName: "pv" }] };
table("attach limits", [
  ["an unbound claim counts under its provisioner", slots(1), data, "attach-limit"],
  ["the last slot can be used", slots(2), data, "ok"],
  ["a volume that is there needs no slot", slots(1), { claims: ["old"] }, "ok"],
  ["a lingering attachment holds a slot", slots(1, { ...attached, pods: [] }), data, "attach-limit"],
  ["an attachment in use counts once", slots(2, attached), data, "ok"],
  ["an inline disk counts under its CSI driver", slots(2), disk("aws-ebs", false), "attach-limit"],
  ["without a CSINode there is no limit", slots(1, { csinodes: [] }), data, "ok"],
]);

const nominee = (spec) => ({ pods: pods(1, "nominee", { nominatedNodeName: "n", priority: 5, ...spec }) });
table("nominated pods", [
  ["a nominee holds its room against equals", nominee({ cpu: 4 }), { cpu: 1, priority: 5 }, "cpu"],
  ["but not against a higher priority", nominee({ cpu: 4 }), { cpu: 1, priority: 6 }, "ok"],
  ["nor against itself", nominee({ cpu: 4 }), { cpu: 4, key: "default/nominee-0" }, "ok"],
  [
    "a nominee repels a pod that has terms",
    nominee({ antiAffinity: [term(web)] }),
    { labels: web, antiAffinity: [term({ x: "y" })] },
    "theirs",
  ],
  [
    "but not one for which the scheduler skips that filter",
    nominee({ antiAffinity: [term(web)] }),
    { labels: web },
    "ok",
  ],
  [
    "an empty spread selector counts nominees",
    { nodes: [node("n"), node("m")], ...nominee({}) },
    { spread: [spread([], HOST)] },
    "skew ok",
  ],
  ["a nominee satisfies no affinity", nominee({ labels: web }), { affinity: [term(web)] }, AFF],
]);

test("a lasting cause is named before a passing one, with the closest term's miss", () => {
  const simulation = new ClusterSimulation(cluster({ nodes: [node("n", { zone: "a" })] }));
  const far = nodeTerm(requirement("x", "Exists"), requirement("y", "Exists"));
  assert.deepEqual(
    simulation.check(pod("p", { cpu: 9, nodeAffinity: [far, ...inZone("b", "c")] }), simulation.host("n")),
    {
      rule: "node-selector",
      key: ZONE,
      wanted: "b or c",
      found: "a",
    },
  );
});
