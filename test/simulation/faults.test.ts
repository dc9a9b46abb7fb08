import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { runSeeds } from "./pool.ts";
import { runSeed } from "./seed.ts";

const SEEDS = 100;

test(`the invariants hold, and the cluster comes to rest, under the faults of ${SEEDS} seeds`, async () => {
  const [failures, digests] = [[], new Map()];
  await runSeeds({ count: SEEDS }, ({ seed, failure, digest }) => {
    digests.set(seed, digest);
    if (failure) failures.push(`${failure}\nReplay it: npm run simulate -- 1 ${seed}`);
  });
  assert.deepEqual(failures, []);
  assert.ok(new Set(digests.values()).size > 0.9 * SEEDS, "the digests tell the runs apart");
});

test("a seed replays exactly, whatever ran before it", async () => {
  const [first, second] = [[], []];
  const { digest } = await runSeed(7, (entry) => first.push(entry));
  await runSeed(7, (entry) => second.push(entry));
  assert.ok(first.some(({ kind }) => kind === "fault"));
  assert.deepEqual(first, second);
  const inTurn = [];
  await runSeeds({ first: 6, count: 2 }, (result) => inTurn.push(result.digest));
  assert.equal(inTurn[1], digest);
});

// Each breaks one safeguard while the source is bundled, to show that the simulation can fail.
const SABOTAGE = [
  {
    safeguard: "pods are read again after the taint lands",
    edit: ["if (objection !== undefined) throw new Objection(objection);", ""],
    caught: /Invariant [23]/,
  },
  {
    safeguard: "machines that are on their way count",
    edit: ["i < group.expected", "i < group.expected - 1"],
    caught: /Invariant [67]/,
  },
  {
    safeguard: "each write checks the lease as it is sent",
    edit: ["if (inherited ?? expiry) checkOnRead(", "if (false) checkOnRead("],
    caught: /Invariant 8/,
  },
  {
    safeguard: "a new leader lifts the taints that the last one left",
    edit: ["if (!mayBeGoing(context, member)) release(", "if (false) release("],
    caught: /Invariant 6: .* is still marked/,
  },
  {
    safeguard: "deletion costs are removed from nodes that are no longer surplus",
    edit: ["hasOurDeletionCosts ||= hasOurDeletionCost(pod);", ""],
    caught: /Invariant 6: .* still has a deletion cost/,
  },
];

function replacing([before, after]) {
  const setup = (build) => {
    let found = false;
    build.onLoad({ filter: /src.*\.ts$/ }, ({ path }) => {
      const source = fs.readFileSync(path, "utf8");
      found ||= source.includes(before);
      return { contents: source.replace(before, after), loader: "ts" };
    });
    build.onEnd(() => ({ errors: found ? [] : [{ text: `No source file holds this safeguard any more: ${before}` }] }));
  };
  return { name: "sabotage", setup };
}

for (const { safeguard, edit, caught } of SABOTAGE) {
  test(`it is caught unless ${safeguard}`, async () => {
    let isCaught = false;
    await runSeeds(
      { count: SEEDS, plugins: [replacing(edit)] },
      ({ failure = "" }) => (isCaught = caught.test(failure)),
    );
    assert.ok(isCaught);
  });
}
