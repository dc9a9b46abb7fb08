import assert from "node:assert/strict";
import { test } from "node:test";
import { IdlePass } from "../../src/controller/idle.ts";
import { EMPTY_MEMORY } from "../../src/model/memory.ts";
import { pass } from "../report/passes.ts";

const memoryWith = (field, value) => ({ ...EMPTY_MEMORY, [field]: new Map([["key", value]]) });

function isReused(before, memory) {
  const [idle, made] = [new IdlePass(), pass(0, { memory })];
  idle.keep(made, before);
  return idle.reuse(made.snapshot, memory, made.settings, 1000) !== undefined;
}

test("a pass with no action is not reused if it moved on in its memory, since the next may act", () => {
  const inPhase = (phase) => memoryWith("commands", { phase });
  assert.equal(isReused(inPhase("tainting"), inPhase("draining")), false);
  assert.equal(isReused(inPhase("tainting"), inPhase("tainting")), true);
});

test("refusing a node's removal once more is no change", () => {
  const refused = (atMs) => memoryWith("refusals", { reason: { kind: "no-room" }, atMs });
  assert.deepEqual([isReused(refused(1), refused(2)), isReused(EMPTY_MEMORY, refused(2))], [true, false]);
});
