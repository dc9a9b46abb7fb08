// Cluster Autoscaler reads its priorities with go-yaml 2 into a map[int][]string, and what it reads must rank alike here.
import assert from "node:assert/strict";
import { test } from "node:test";
import { pods } from "../support/facts.ts";
import { bought, planFor } from "../support/planning.ts";
import { priorities } from "../support/simulated.ts";

/** The price would choose `cheap`. */
const planWith = (...lines) =>
  planFor({
    groups: [
      { name: "cheap", cpu: 4, pricePerHour: 1 },
      { name: "dear", cpu: 4, pricePerHour: 9 },
    ],
    pods: pods(1, "web", { cpu: 3 }),
    flags: ["--expander=priority"],
    configmaps: [priorities(lines.join("\n"))],
  });

const PREFERRING_DEAR = {
  "a later priority replaces an earlier": ["90: [cheap]", "50: [dear]", "90: [other]", "10: [cheap]"],
  "so it does in another spelling": ["16: [cheap]", "5: [dear]", "0x10: [other]", "1: [cheap]"],
  "an empty second document": ["10: [cheap]", "50: [dear]", "---"],
  "a second document, even a broken one": ["10: [cheap]", "50: [dear]", "---", "90: [cheap"],
  "null for no patterns": ["10: [cheap]", "50: [dear]", "20: null", "30: ~", "40:"],
  "a null pattern matches every group": ["10: [~]", "20: [dear]"],
  "digits in groups": ["999: [cheap]", "1_000: [dear]"],
  "a leading zero for octal": ["010: [cheap]", "9: [dear]"],
  "a leading zero before an 8 or 9 for decimal": ["8: [cheap]", "09: [dear]"],
  "hexadecimal and binary": ["0b1111: [cheap]", "0x10: [dear]"],
  signs: ["-0x10: [cheap]", "+0: [dear]"],
  "an exponent": ["999: [cheap]", "1e3: [dear]"],
  "a fraction, which is dropped": ["10.9: [cheap]", "10: [dear]", "1: [cheap]"],
  "aliases and merge keys": ["<<: {10: [cheap]}", "1: &best [dear]", "50: *best"],
  "patterns that look like numbers": ["10: [cheap]", "50: [1.10, yes, dear]"],
};
for (const [name, lines] of Object.entries(PREFERRING_DEAR)) {
  test(name, () => {
    const plan = planWith(...lines);
    assert.deepEqual([bought(plan), plan.notices], [{ dear: 1 }, []]);
  });
}

const REFUSED = {
  "": /must map integers to lists/,
  "_1: [dear]": /priority "_1" is not an integer/,
  "10: dear": /priority 10 must have a list/,
  "10: [[dear]]": /priority 10 must have a list/,
  "10: [dear": /line 1/,
};
for (const [text, message] of Object.entries(REFUSED)) {
  test(`"${text}" is named in a warning, and the price decides`, () => {
    const plan = planWith(text);
    assert.match(plan.notices[0].message, message);
    assert.deepEqual(bought(plan), { cheap: 1 });
  });
}
