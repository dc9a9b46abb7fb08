import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { decodeState, describeDropped, encodeState, STATE_KEY } from "../../src/model/stored/format.ts";
import { pods } from "../support/facts.ts";
import { NOW_MS, planFor } from "../support/planning.ts";
import { growths, simulate } from "../support/simulated.ts";

const storedText = (memory) => JSON.stringify({ version: 1, savedMs: NOW_MS, memory });

for (const [memory, dropped, kept] of [
  [{ groups: 7, unneededSinceMs: [["n", 5]] }, ["groups"], { unneededSinceMs: [["n", 5]] }],
  [{ groups: [["g", null]] }, ["groups[g]"], {}],
  [{ groups: [["g", { removed: "x", grewMs: 3 }]] }, ["groups[g].removed"], { groups: [["g", { grewMs: 3 }]] }],
  [{ groups: [["g", { write: { kind: "grow" } }]] }, ["groups[g].write.to"], { groups: [["g", {}]] }],
  [{ arrivals: [["n", { state: "started", sinceMs: "now" }]] }, ["arrivals[n].sinceMs"], {}],
  [{ unneededSinceMs: [["a", "soon"], 3, ["b", 1]] }, ["unneededSinceMs[a]"], { unneededSinceMs: [["b", 1]] }],
]) {
  test(`only the bad part of ${JSON.stringify(memory)} is dropped`, () => {
    const read = decodeState(storedText(memory));
    assert.deepEqual(JSON.parse(encodeState(read.stored, 0)).memory, kept);
    assert.deepEqual(read.dropped.slice(0, 1), dropped);
    assert.ok(describeDropped(read.dropped, "ConfigMap status").includes(dropped[0]));
  });
}

test("a leader that finds a field of the wrong type scales all the same", async () => {
  const { sim } = simulate([{ name: "g" }]);
  sim.world.status = { annotations: {}, data: { [STATE_KEY]: storedText({ groups: [["g", { removed: "x" }]] }) } };
  sim.deploy("web", { cpu: 3 });
  await sim.run(MINUTE_MS);
  assert.deepEqual(growths(sim), ["g 0->1"]);
});

function* placesIn(value) {
  if (typeof value !== "object" || value === null) return;
  for (const key of Object.keys(value)) {
    yield [value, key];
    yield* placesIn(value[key]);
  }
}

test("no single wrong value in the memory makes a pass throw", () => {
  const world = {
    groups: [
      { name: "a", size: 2 },
      { name: "b", cpu: 8, size: 1, target: 2 },
    ],
    pods: pods(9, "web", { cpu: 3 }),
    flags: ["--consolidate"],
  };
  const { memory } = JSON.parse(encodeState(planFor(world).stored, NOW_MS));
  assert.ok([...placesIn(memory)].length > 30);
  const planWith = (index, junk) => {
    const copy = structuredClone(memory);
    const places = [...placesIn(copy)];
    const [parent, key] = places[index % places.length];
    parent[key] = junk;
    planFor({ ...world, memory: decodeState(storedText(copy)).stored });
  };
  for (const index of [...placesIn(memory)].keys()) for (const huge of [1e15, -1e15]) planWith(index, huge);
  fc.assert(fc.property(fc.nat(), fc.jsonValue({ maxDepth: 2 }), planWith), { seed: 1, numRuns: 300 });
});
