import assert from "node:assert/strict";
import { test } from "node:test";
import { IdlePass } from "../../src/controller/idle.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { pass } from "../report/passes.ts";

const memoryWith = (field, value) => ({ ...EMPTY_STORED_STATE, [field]: new Map([["key", value]]) });

function isReused(before, stored) {
  const [idle, made] = [new IdlePass(), pass(0, { stored })];
  idle.keep(made, before);
  return idle.reuse(made.snapshot, stored, made.settings, 1000) !== undefined;
}

test("a pass with no action is not reused if it moved on in its plannerState, since the next may act", () => {
  const inPhase = (phase) => memoryWith("commands", { phase });
  assert.equal(isReused(inPhase("tainting"), inPhase("draining")), false);
  assert.equal(isReused(inPhase("tainting"), inPhase("tainting")), true);
});

test("refusing a node's removal once more is no change", () => {
  const refused = (atMs) => memoryWith("refusals", { reason: { kind: "no-room" }, atMs });
  assert.deepEqual([isReused(refused(1), refused(2)), isReused(EMPTY_STORED_STATE, refused(2))], [true, false]);
});
