import assert from "node:assert/strict";
import { test } from "node:test";
import { parseArguments } from "../../bench/arguments.ts";
import { BENCHMARKS } from "../../bench/benchmarks.ts";
import { bellowsCommand } from "../support/bellows.ts";

test("a name alone runs its usual sizes, and each -- begins a command", () => {
  assert.deepEqual(parseArguments(["groups", "cost:7", "--", "a", "--flag", "--", "b"]), {
    runs: [
      { name: "groups", size: 50 },
      { name: "groups", size: 500 },
      { name: "cost", size: 7 },
    ],
    commands: [["a", "--flag"], ["b"]],
  });
});

test("a mistake in the arguments is named before anything runs", () => {
  assert.throws(() => parseArguments(["cost", "quick"]), /no benchmark named "quick"/);
  assert.throws(() => parseArguments(["scale:1e3"]), /scale:1e3: the nodes must be a whole number/);
  assert.throws(() => parseArguments(["cost", "--"]), /a command must follow/);
});

test("a benchmark drives the real command through the light API server", {
  skip: process.platform !== "linux",
}, async () => {
  const figures = await BENCHMARKS.get("burst").run(bellowsCommand(), 40);
  // The pods repel each other, so each needs a node.
  assert.deepEqual([figures.pods, figures.bought, figures.failedProbes], [40, 40, 0]);
});
