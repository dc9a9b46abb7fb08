import assert from "node:assert/strict";
import { test } from "node:test";
import { isPressing } from "../../src/controller/cloud-reader.ts";
import { Inbox } from "../../src/controller/inbox.ts";
import { resolvePods } from "../../src/model/pod-keys.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { applyOutcome } from "../../src/planner/outcomes.ts";
import { plan } from "../../src/planner/plan.ts";
import { cluster, machine, pod } from "../support/facts.ts";
import { NOW_MS } from "../support/planning.ts";
import { settings } from "../support/settings.ts";

const group = { id: "g", min: 0, max: 9, target: 0, instances: [], template: machine({}), options: {}, warnings: [] };
const waiting = pod("web", { cpu: 1, scheduling: "unschedulable" });
const snapshot = {
  cluster: cluster({ pods: [waiting] }),
  cloud: { name: "test", balancingIgnoredLabels: [] },
  groups: [group],
};

test("a plan names the cluster's pods by key, and a copy of it resolves to the same pods", () => {
  const keyed = plan(snapshot, EMPTY_STORED_STATE, settings(), NOW_MS);
  assert.deepEqual(keyed.pods[0].pods, [waiting.key]);
  assert.deepEqual(structuredClone(keyed), keyed);
  assert.equal(resolvePods(structuredClone(keyed), snapshot.cluster).pods[0].pods[0], waiting);
  assert.throws(() => resolvePods(keyed, cluster({})), /not in the cluster/);
});

test("an outcome that comes while a plan is made is applied to that plan's state, with its own time", () => {
  let nowMs = NOW_MS;
  const first = plan(snapshot, EMPTY_STORED_STATE, settings(), nowMs);
  let { stored } = first;
  const inbox = new Inbox({ now: () => nowMs }, (input, atMs) => {
    stored = applyOutcome(stored, input, { cluster: snapshot.cluster, settings: settings(), atMs });
  });
  inbox.hold();
  const second = plan(snapshot, stored, settings(), nowMs);
  inbox.send(structuredClone({ kind: "group-written", write: first.actions[0], outcome: { kind: "accepted" } }));
  nowMs += 1000;
  stored = second.stored;
  inbox.release();
  const { state, atMs } = stored.groups.get("g").write;
  assert.deepEqual([state, atMs], ["accepted", NOW_MS]);
});

test("a reading is pressing when a notice of interruption comes, goes or moves to another machine", () => {
  const interruption = { cause: "a spot interruption", reclaimed: true };
  const reading = (doomed) => {
    const instances = ["a", "b"].map((id) => ({ id, state: "running", ...(id === doomed && { interruption }) }));
    return { readAtMs: 0, groups: [{ ...group, instances }] };
  };
  assert.ok(isPressing(reading(), reading("a")));
  assert.ok(isPressing(reading("a"), reading()));
  assert.ok(isPressing(reading("a"), reading("b")));
  assert.ok(!isPressing(reading("a"), reading("a")));
});
