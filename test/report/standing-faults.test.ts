import assert from "node:assert/strict";
import { test } from "node:test";
import { STATUS, start } from "./reporters.ts";

const trouble = { kind: "trouble", id: "n1", reason: "NodeUpdateRefused", message: "the webhook says no" };
const series = (reason) => `bellows_standing_faults{reason="${reason}"}`;

test("a trouble that lasts is one warning, an event and a metric, until it ends", async (t) => {
  const w = await start(t);
  w.happen(trouble);
  await w.wait(60, (second) => second % 10 === 0 && w.pass());
  assert.equal(w.lines.filter((line) => line.includes("the webhook says no")).length, 1);
  assert.deepEqual(w.told(), [`${STATUS} Warning NodeUpdateRefused`]);
  assert.equal(w.metric(series("NodeUpdateRefused")), 1);
  w.happen({ kind: "trouble-ended", id: "n1" });
  assert.equal(w.metric(series("NodeUpdateRefused")), Number.NaN);
});

test("a trouble that passes is not told", async (t) => {
  const w = await start(t);
  w.happen(trouble);
  await w.wait(5, () => w.pass());
  w.happen({ kind: "trouble-ended", id: "n1" });
  await w.wait(60, () => w.pass());
  assert.deepEqual([w.told(), w.lines.filter((line) => line.includes("webhook"))], [[], []]);
});

test("a stall that lasts is an event and a metric, though no pass is made", async (t) => {
  const w = await start(t);
  await w.wait(60, () => w.happen({ kind: "stalled", source: "cloud", message: "no route" }));
  assert.match(w.events[0].message, /The cloud cannot be read: no route/);
  assert.equal(w.metric(series("ScalingStalled")), 1);
});
