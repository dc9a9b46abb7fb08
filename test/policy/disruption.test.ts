import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { BUDGETED_CAUSES } from "../../src/model/lifecycle.ts";
import { parsePolicy } from "../../src/policy/parse.ts";

const read = (text) => parsePolicy(`version: 1\ndisruption:\n  ${text}`, "p").disruption;

test("the example in the manual reads as it says", () => {
  const page = fs.readFileSync(new URL("../../docs/lifecycle.md", import.meta.url), "utf8");
  const { budgets, optOuts, repairConditions } = parsePolicy(/```yaml\n([^`]*)/.exec(page)[1], "p").disruption;
  assert.deepEqual(
    budgets.map(({ group, nodes, causes, windows }) => [group, nodes, causes.length, windows.length]),
    [
      ["", { percent: 20 }, BUDGETED_CAUSES.length, 0],
      ["^db-", { count: 1 }, BUDGETED_CAUSES.length, 0],
      ["", { count: 0 }, 3, 1],
    ],
  );
  assert.deepEqual(optOuts[1], { group: "", namespace: "trading", causes: ["age", "consolidation"] });
  assert.deepEqual(
    repairConditions.map(({ afterMs }) => afterMs),
    [300_000, undefined],
  );
});

test("counts, shares and statuses may be quoted or not", () => {
  const nodes = read(`budgets: [{ nodes: "2" }, { nodes: 2 }, { nodes: 2.5 % }]`).budgets.map((each) => each.nodes);
  assert.deepEqual(nodes, [{ count: 2 }, { count: 2 }, { percent: 2.5 }]);
  for (const status of ["False", "false", '"False"'])
    assert.equal(
      read(`repairConditions: [{ type: A, status: ${status}, after: 0s }]`).repairConditions[0].status,
      "False",
    );
});

// biome-ignore format: one case a line
const REFUSED = [
  ["budgets: [{ nodes: 0.1 }]", /budgets\[0\].nodes must be a number of nodes or a share, such as 2 or 10%/],
  ["budgets: [{ nodes: 120% }]", /nodes must be a number of nodes or a share/],
  ["budgets: [{ nodes: -1 }]", /nodes must be a number of nodes or a share/],
  ["budgets: [{ group: a }]", /nodes must be a number of nodes or a share/],
  ["budgets: [{ nodes: 1, causes: [Drifted] }]", /causes\[0\] must be one of repair, retire, .*consolidation/],
  ["optOuts: [{ causes: [age] }]", /optOuts\[0\] needs group or namespace/],
  ["optOuts: [{ namespace: a.* }]", /must be the name of one namespace/],
  ["repairConditions: [{ type: A, status: broken, after: 1m }]", /status must be True, False or Unknown/],
  ["repairConditions: [{ type: A, status: True, after: 10 }]", /after must be a duration, such as 10m, or never/],
  ["repairConditions: [{ type: A, status: True, after: -1m }]", /after must be a duration/],
];
for (const [text, message] of REFUSED)
  test(`${String(text)} is refused by line`, () =>
    assert.throws(() => read(text), { message: new RegExp(`^p:3: .*${message.source}`) }));
