import assert from "node:assert/strict";
import { test } from "node:test";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { keptNodesIn } from "../../src/report/findings.ts";
import { BUDGETED, pass } from "./passes.ts";

test("a node that was just bought needs no excuse for pods that fit nowhere else", () => {
  const crowded = { kind: "no-room", pod: "shop/api" };
  const startups = new Map(["new", "held"].map((name) => [name, { state: "started", sinceMs: 0 }]));
  const nodes = { old: crowded, new: crowded, held: BUDGETED };
  const { plan } = pass(0, { nodes, stored: { ...EMPTY_STORED_STATE, startups } });
  assert.deepEqual(
    keptNodesIn(plan).map(({ node }) => node),
    ["old", "held"],
  );
});
