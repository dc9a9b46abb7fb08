import assert from "node:assert/strict";
import { test } from "node:test";
import { Counter, exposition } from "../../src/report/metrics/registry.ts";

test("past a thousand series, new ones are counted together as `other`, and the sum stays true", () => {
  const counter = new Counter("errors_total", "Errors.");
  for (let code = 0; code < 1500; code++) counter.add({ code: `${code}` });
  counter.add({ code: "0" });
  const lines = exposition([counter]).trimEnd().split("\n").slice(2);
  assert.deepEqual(
    [lines.length, lines[0], lines.at(-1)],
    [1001, 'errors_total{code="0"} 2', 'errors_total{code="other"} 500'],
  );
});
