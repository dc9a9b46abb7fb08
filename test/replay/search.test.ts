import assert from "node:assert/strict";
import { test } from "node:test";
import { Search } from "../../src/advise/search.ts";

const trial = (perHour, stuckPods = 0) => ({ perHour, stuckPods, evictions: 0, waitMinutes: 0, holders: [] });
const change = (name) => ({ topic: "types", title: `Do ${name}`, args: [name], steps: [] });

/** `trials` has what each set of changes comes to, from a bill of 100. */
async function searched(trials, attempts) {
  const price = async (args) => trials[args.join("")] ?? assert.fail(`${args} was not to be tried`);
  const search = new Search({ scenarioOf: (args) => args, price, skipped: [], progress() {} }, trial(100));
  for (const [name, carry] of Object.entries(attempts)) await search.attempt(change(name), carry);
  search.dropCarried();
  const told = ({ title, before, after, verdict }) => `${title}: ${before.perHour} to ${after.perHour}, ${verdict}`;
  return [search.args.join(""), ...search.tried.map(told)];
}

test("small savings that pay together are kept as one change", async () =>
  assert.deepEqual(await searched({ a: trial(99), ab: trial(97.5) }, { a: "if-cheaper", b: "if-cheaper" }), [
    "ab",
    "Do a; do b: 100 to 97.5, kept",
  ]));

test("small savings that do not pay together are not kept", async () =>
  assert.deepEqual(await searched({ a: trial(99), ab: trial(98.5) }, { a: "if-cheaper", b: "if-cheaper" }), [
    "",
    "Do a: 100 to 99, small-saving",
    "Do b: 99 to 98.5, small-saving",
  ]));

test("a dearer change goes into the next trial only if that is asked for", async () => {
  const trials = { a: trial(105), ab: trial(80), b: trial(90) };
  assert.equal((await searched(trials, { a: "always", b: "never" }))[0], "ab");
  assert.equal((await searched(trials, { a: "if-cheaper", b: "never" }))[0], "b");
});

test("a change that leaves pods stuck is neither kept nor carried, whatever it saves", async () =>
  assert.deepEqual(await searched({ a: trial(50, 3), b: trial(90) }, { a: "always", b: "never" }), [
    "b",
    "Do a: 100 to 50, strands-pods",
    "Do b: 100 to 90, kept",
  ]));
