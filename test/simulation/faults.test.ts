import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { temporaryFolder } from "../support/processes.ts";
import { runScenario } from "./scenario.ts";

const SEEDS = 200;

test(`the invariants hold, and the cluster comes to rest, under the faults of ${SEEDS} seeds`, async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    await runScenario(seed).catch((error) => assert.fail(`${error.message}\nReplay it: npm run simulate -- 1 ${seed}`));
  }
});

// Rare seeds of the long run, each of which needs one safeguard.
const RARE = {
  1599: "a new node that seems empty and yet full, while the watch of pods lags, is no misprediction",
  5135: "two nodes of which neither can go do not take turns at being unneeded",
  5528: "a write is not forgotten when the clock is set back",
  7520: "a drain is not called off because headroom was seated in the room that its pods need",
};
for (const [seed, behaviour] of Object.entries(RARE)) test(behaviour, () => runScenario(Number(seed)));

test("a seed replays exactly", async () => {
  const [first, second] = [await runScenario(7), await runScenario(7)];
  assert.ok(first.journal.of("fault").length > 0);
  assert.deepEqual(first.journal.entries, second.journal.entries);
});

// Each breaks one safeguard in a copy of the source, to show that the simulation can fail.
const SABOTAGE = [
  {
    safeguard: "pods are read again after the taint lands",
    file: "controller/drain.ts",
    edit: ["if (objection !== undefined) throw new Error(objection);", ""],
    caught: /Invariant [23]/,
  },
  {
    safeguard: "machines that are on their way count",
    file: "planner/stage.ts",
    edit: ["i < pool.expected", "i < pool.expected - 1"],
    caught: /Invariant [67]/,
  },
  {
    safeguard: "a new leader lifts the taints that the last one left",
    file: "planner/shrink/removals.ts",
    edit: ["if (!mayBeGoing(draft, member)) release(", "if (false) release("],
    caught: /Invariant 6: .* is still marked/,
  },
];

for (const { safeguard, file, edit, caught } of SABOTAGE) {
  test(`it is caught unless ${safeguard}`, async () => {
    const copy = temporaryFolder("sabotage").dir;
    for (const part of ["src", "test/simulation", "test/support", "package.json"]) {
      fs.cpSync(part, path.join(copy, part), { recursive: true });
    }
    fs.symlinkSync(path.resolve("node_modules"), path.join(copy, "node_modules"));
    const target = path.join(copy, "src", file);
    const source = fs.readFileSync(target, "utf8");
    assert.ok(source.includes(edit[0]), `${file} no longer holds the safeguard that this test breaks`);
    fs.writeFileSync(target, source.replace(...edit));

    const options = { cwd: copy, env: { ...process.env, SIMULATE_UNTIL_FAILURE: "1" } };
    const run = promisify(execFile)(
      process.execPath,
      ["--import", "tsx", "test/simulation/run.ts", `${SEEDS}`],
      options,
    );
    await assert.rejects(run, ({ stdout }) => assert.match(stdout, caught) ?? true);
  });
}
