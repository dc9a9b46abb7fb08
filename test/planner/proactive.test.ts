import assert from "node:assert/strict";
import { test } from "node:test";
import { projectObject } from "../../src/kube/project/resources.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { decodeState, encodeState } from "../../src/model/stored/format.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { claim, pod, pods, volume } from "../support/facts.ts";
import { bought, NOW_MS, planFor } from "../support/planning.ts";

const ON = "--enable-proactive-scaleup";
const VERSIONS = { ReplicaSet: "apps/v1", StatefulSet: "apps/v1", Job: "batch/v1", ReplicationController: "v1" };

/** A controller with one waiting pod, unless `each` says otherwise. A pod takes a node to itself. */
function workload(kind, spec, { status, each = [{}], name = "web" } = {}) {
  const { kind: resource, fact } = projectObject({
    apiVersion: VERSIONS[kind],
    kind,
    metadata: { name },
    spec,
    status,
  });
  const own = pods(each.length, name, (i) => ({ cpu: 3, owner: { kind, name }, ...each[i] }));
  return { [resource]: [fact], pods: own };
}
const five = (...each) => workload("ReplicaSet", { replicas: 5 }, { each });
const job = (spec, status) => workload("Job", { parallelism: 5, ...spec }, { status });
const planOf = (world, flags = [ON]) => planFor({ groups: [{ name: "g", cpu: 4 }], flags, ...world });

const cases = [
  ["a ReplicaSet gets nodes for all of its replicas", five({}), 5],
  ["not without the flag", five({}), 1, []],
  ["nor before it has a pod", five(), 0],
  ["a pod that is not tried yet has a copy", five({}, { scheduling: "untried" }), 5],
  ["a gated pod has none", five({ scheduling: "gated" }, { createdMs: 1 }), 4],
  ["the newest pod is copied", five({}, { cpu: 0.1, createdMs: 1 }), 1],
  ["an expendable pod is not", five({ priority: -100 }), 0],
  ["nor one of a pod group", { ...five({ podGroup: { name: "gang" } }), unread: ["podgroups"] }, 1],
  ["nor one that is too new", five({ createdMs: NOW_MS }), 0, [ON, "--new-pod-scale-up-delay=1m"]],
  ["copies and waiting pods together stay within the limit", five({}, {}), 3, [ON, "--pod-injection-limit=3"]],
  ["which never holds back a real pod", five({}, {}), 2, [ON, "--pod-injection-limit=1"]],
  ["a huge count costs no more than the limit", workload("ReplicaSet", { replicas: 2e9 }), 100],
  ["a parallel StatefulSet counts", workload("StatefulSet", { replicas: 5, podManagementPolicy: "Parallel" }), 5],
  ["an ordered one does not", workload("StatefulSet", { replicas: 5 }), 1],
  ["nor a ReplicationController", workload("ReplicationController", { replicas: 5 }), 1],
  ["a Job wants its parallelism", job({ completions: 9 }, { succeeded: 1 }), 5],
  ["or the completions that are left", job({ completions: 9 }, { succeeded: 7 }), 2],
  ["without completions, its parallelism", job({}), 5],
  ["until a pod succeeds", job({}, { succeeded: 1 }), 1],
  ["a suspended Job wants nothing", job({ suspend: true }), 1],
  ["nor a failed one", job({}, { conditions: [{ type: "Failed", status: "True" }] }), 1],
];
for (const [name, world, nodes, flags] of cases) {
  test(name, () => {
    const plan = planOf(world, flags);
    assert.equal(bought(plan).g ?? 0, nodes);
    assert.deepEqual(new Set(plan.pods.flatMap((verdict) => verdict.pods)), new Set(world.pods));
  });
}

test("copies keep nodes, which say so, and do not share their model's own volume", () => {
  const each = [{ node: "g-0", claims: ["data-0"] }];
  const plan = planOf({
    ...workload("StatefulSet", { replicas: 3, podManagementPolicy: "Parallel" }, { each }),
    groups: [{ name: "g", cpu: 4, size: 2 }],
    persistentvolumeclaims: [claim("data-0", { volumeName: "disk", accessModes: ["ReadWriteOncePod"] })],
    persistentvolumes: [volume("disk", { claim: "default/data-0" })],
  });
  assert.deepEqual([bought(plan), plan.actions[0].why], [{ g: 1 }, "proactive"]);
  const { cause } = explainNode(plan.nodes.get("g-1").reason, NOW_MS);
  assert.equal(cause, "its room is kept for the pods that StatefulSet default/web has yet to create");
});

test("at a maximum, a real pod goes before a copy of any priority", () => {
  const world = five({ priority: 9 });
  const plan = planOf({
    ...world,
    pods: [...world.pods, pod("other", { cpu: 3 })],
    groups: [{ name: "g", cpu: 4, max: 2 }],
  });
  assert.deepEqual(new Set(plan.pods.map(({ reason }) => reason.kind)), new Set(["buying"]));
});

test("a controller whose copies fit no group is backed off, and leaves the limit to others", () => {
  const huge = workload("ReplicaSet", { replicas: 50 }, { name: "huge", each: [{ cpu: 64 }] });
  const web = five({});
  const world = { replicasets: [...huge.replicasets, ...web.replicasets], pods: [...huge.pods, ...web.pods] };
  const flags = [ON, "--pod-injection-limit=10"];
  const first = planOf(world, flags);
  const memory = decodeState(encodeState({ ...first.stored, groups: new Map() }, NOW_MS)).stored;
  const second = planOf({ ...world, memory }, flags);
  assert.deepEqual([bought(first), bought(second)], [{ g: 1 }, { g: 5 }]);
  assert.match(second.notices[0].message, /pods that ReplicaSet default\/huge has yet to create/);

  const waits = [];
  for (let [stored, nowMs] = [undefined, NOW_MS]; waits.length < 6; ) {
    ({ stored } = planOf({ ...huge, memory: stored, nowMs }, flags));
    const { untilMs } = stored.proactiveBackoffs.get("ReplicaSet default/huge");
    waits.push(Math.floor((untilMs - nowMs) / MINUTE_MS));
    nowMs = untilMs;
  }
  assert.deepEqual(waits, [5, 7, 11, 16, 25, 30]);
});
