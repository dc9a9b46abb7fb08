import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Quotas } from "../../src/kube/buffers/quotas.ts";
import { sizeOf } from "../../src/kube/buffers/size.ts";
import { projectObject } from "../../src/kube/project/resources.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { putBuffer } from "../support/batch.ts";
import { eventsOf, growths, simulate } from "../support/simulated.ts";

const ON = [
  "--capacity-buffer-pod-injection-enabled",
  "--scale-down-unneeded-time=1m",
  "--scale-down-delay-after-add=1m",
];

test("a buffer buys its room, keeps it, refills it, and gives it back", async () => {
  const { sim, bellows } = simulate([{ name: "a" }], ON);
  const buffer = putBuffer(sim, "spare", { replicas: 2, cpu: 3 });
  await sim.run(10 * MINUTE_MS);
  assert.deepEqual(bellows.nodeReason("a-0"), { kind: "reserved", holder: "CapacityBuffer default/spare" });
  assert.deepEqual([buffer.is("Provisioning"), buffer.condition("Provisioning").reason], [true, "FakePodsInjected"]);
  sim.deploy("web", { cpu: 3 });
  await sim.run(3 * MINUTE_MS);
  assert.ok(sim.journal.of("pod-bound")[0].waitedMs < 1000);
  assert.deepEqual(growths(sim), ["a 0->2", "a 2->3"]);
  assert.deepEqual(
    eventsOf(sim, "spare").map(({ reason }) => reason),
    ["TriggeredScaleUp", "TriggeredScaleUp"],
  );
  buffer.delete();
  await sim.run(3 * MINUTE_MS);
  assert.equal(sim.targets.a, 1);
});

test("a buffer that no group can hold says why, once", async () => {
  const { sim } = simulate([{ name: "a", max: 1 }], ON);
  const buffer = putBuffer(sim, "spare", { replicas: 3, cpu: 3 });
  await sim.run(10 * MINUTE_MS);
  assert.match(buffer.condition("Provisioning").message, /2 of its 3 slots/);
  const complaints = eventsOf(sim, "spare").filter(({ reason }) => reason === "NotTriggerScaleUp");
  assert.equal(complaints.length, 1);
  assert.match(complaints[0].message, /a fits but is at its maximum of 1/);
});

for (const [what, spec, flags, reason] of [
  ["that is not ready", { ready: false }, ON, "NotReadyForProvisioning"],
  ["that is empty", { replicas: 0 }, ON, "BufferIsEmpty"],
  ["of another strategy", { strategy: "example.com/standby" }, ON, undefined],
  ["without the flag", {}, [], undefined],
] as const) {
  test(`a buffer ${what} buys nothing`, async () => {
    const { sim } = simulate([{ name: "a" }], flags);
    const buffer = putBuffer(sim, "spare", { replicas: 1, cpu: 3, ...spec });
    await sim.run(MINUTE_MS);
    assert.deepEqual([growths(sim), buffer.condition("Provisioning")?.reason], [[], reason]);
  });
}

describe("a buffer's size", () => {
  const REQUESTS = { cpu: 400, memory: 100 };
  for (const [behaviour, spec, target, expected] of [
    ["is its replicas", { replicas: 5 }, undefined, 5],
    ["is a percentage, rounded up", { percentage: 25 }, 10, 3],
    ["is the larger of the two", { replicas: 4, percentage: 25 }, 10, 4],
    ["is capped by its limits", { replicas: 2, percentage: 25, limits: { cpu: 1000 } }, 10, 2],
    ["fills the tightest of its limits", { limits: { cpu: 4000, memory: 350, other: 1 } }, undefined, 3],
    ["cannot come from limits on nothing that is requested", { limits: { other: 1 } }, undefined, /spec.limits/],
    ["cannot be a percentage of nothing", { percentage: 10 }, undefined, /spec needs/],
    ["has a bound", { replicas: 2 ** 31 - 1 }, undefined, /may have 20000/],
  ]) {
    test(behaviour, () => {
      if (expected instanceof RegExp) assert.throws(() => sizeOf(spec, REQUESTS, target), expected);
      else assert.equal(sizeOf(spec, REQUESTS, target), expected);
    });
  }
});

describe("a quota", () => {
  const POD = {
    priorityClassName: "high",
    containers: [{ resources: { requests: { cpu: "500m" }, limits: { cpu: 2 } } }],
  };
  const quota = (spec, used = {}) => new Quotas([{ metadata: { name: "team" }, spec, status: { used } }]);
  const byClass = (operator) => ({ matchExpressions: [{ scopeName: "PriorityClass", operator, values: ["high"] }] });
  for (const [behaviour, spec, used, count] of [
    ["counts what is in use", { hard: { "requests.cpu": "4" } }, { "requests.cpu": "2500m" }, 3],
    ["bounds limits", { hard: { "limits.cpu": "5" } }, {}, 2],
    ["bounds pods", { hard: { pods: "4" } }, { pods: "5" }, 0],
    ["on other things bounds nothing", { hard: { services: "0" } }, {}, 10],
    ["of another scope bounds nothing", { hard: { pods: "0" }, scopes: ["BestEffort"] }, {}, 10],
    ["of the pod's priority class applies", { hard: { pods: "1" }, scopeSelector: byClass("In") }, {}, 1],
    ["of other priority classes does not", { hard: { pods: "1" }, scopeSelector: byClass("NotIn") }, {}, 10],
  ]) {
    test(behaviour, () => assert.equal(quota(spec, used).take(POD, 10).count, count));
  }

  test("is shared, first come first served", () => {
    const quotas = quota({ hard: { cpu: "2" } });
    assert.deepEqual(
      [quotas.take(POD, 3), quotas.take(POD, 3)],
      [
        { count: 3, limitedBy: [] },
        { count: 1, limitedBy: ["team"] },
      ],
    );
  });
});

test("a malformed request or buffer is named with its field", () => {
  const faultOf = (kind, spec) => projectObject({ kind, metadata: { name: "x" }, spec }).fault;
  assert.match(faultOf("ProvisioningRequest", {}), /ProvisioningRequest x: spec.podSets is missing/);
  assert.match(faultOf("ProvisioningRequest", { podSets: [{ count: -1 }] }), /podSets\[0\].count/);
  assert.match(faultOf("CapacityBuffer", { replicas: "many" }), /spec.replicas is not a whole number/);
  assert.match(faultOf("CapacityBuffer", { limits: { cpu: "lots" } }), /cpu: "lots"/);
});
