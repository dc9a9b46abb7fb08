import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { InputError } from "../../src/model/errors.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { policyJsonSchema } from "../../src/policy/definition.ts";
import { parsePolicy } from "../../src/policy/parse.ts";
import { readPolicy, watchPolicy } from "../../src/policy/watch.ts";
import { silentLog } from "../../src/ports/log.ts";

const repositoryFile = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

const FULL = `version: 1
headroom:
  - name: büro
    slot: { cpu: 0.5, memory: 1Gi }
    slots: 4
    nodeSelector: { pool: web }
    tolerations: [{ key: web, operator: Exists }]
    windows:
      - { days: [fri-MON, Wednesday], start: 8:30, end: 18:00, timeZone: Europe/Berlin }
prices:
  - { group: spot$, discount: 0.7 }
prepaid:
  - { group: ^m5, nodes: 4 }
disruption:
  paused: true
  windows: [{ days: [Sun] }]
devices:
  - group: ^gpu
    driver: gpu.example.com
    count: 8
    attributes: { model: H100, numa: 0, cuda: { version: 9.0.0 } }
    capacity: { memory: 80Gi }
`;

const FULL_POLICY = {
  headroom: [
    {
      name: "büro",
      slot: { cpu: 500, memory: 2 ** 30 },
      amount: { kind: "fixed", slots: 4 },
      nodeSelector: { pool: "web" },
      tolerations: [{ key: "web", operator: "Exists", value: "", effect: "" }],
      windows: [{ days: [0, 1, 3, 5, 6], startMinute: 510, endMinute: 1080, timeZone: "Europe/Berlin" }],
    },
  ],
  prices: [{ group: "spot$", discount: 0.7 }],
  prepaid: [{ group: "^m5", nodes: 4 }],
  spendingCaps: [],
  minimums: [],
  devices: [
    {
      group: "^gpu",
      kind: {
        driver: "gpu.example.com",
        count: 8,
        attributes: { model: "H100", numa: 0, cuda: { version: "9.0.0" } },
        capacity: { memory: "80Gi" },
      },
    },
  ],
  disruption: {
    ...EMPTY_POLICY.disruption,
    paused: true,
    windows: [{ days: [0], startMinute: 0, endMinute: 1440, timeZone: "UTC" }],
  },
};

const withRule = (...lines) => `version: 1\nheadroom:\n  - name: a\n${lines.map((line) => `    ${line}\n`).join("")}`;
const withAmount = (...lines) => withRule("slot: { cpu: 1 }", ...lines);

function folder(t) {
  const path = mkdtempSync(join(tmpdir(), "policy-"));
  t.after(() => rmSync(path, { recursive: true }));
  return path;
}

test("sections that are absent or empty give the empty policy", () => {
  assert.deepEqual(parsePolicy("version: 1", "p"), EMPTY_POLICY);
  assert.deepEqual(parsePolicy("version: 1\nheadroom:\nprices:\ndisruption:\n", "p"), EMPTY_POLICY);
});

test("reservations and savings plans are read in their order", () => {
  const text = "version: 1\nprepaid:\n  - { group: ^m5, nodes: 4 }\n  - { group: ., perHour: 2.5 }";
  assert.deepEqual(parsePolicy(text, "p").prepaid, [
    { group: "^m5", nodes: 4 },
    { group: ".", perHour: 2.5 },
  ]);
});

test("each way to size headroom is read, with its defaults", () => {
  const amount = (line) => parsePolicy(withAmount(line), "p").headroom[0].amount;
  assert.deepEqual(amount("slots: 0"), { kind: "fixed", slots: 0 });
  assert.deepEqual(amount("percent: 12.5"), { kind: "percent", percent: 12.5 });
  assert.deepEqual(amount("ladder: { nodes: [[1, 2]] }"), { kind: "ladder", cores: [], nodes: [[1, 2]] });
  assert.deepEqual(amount("linear: { nodesPerSlot: 4 }"), {
    kind: "linear",
    coresPerSlot: 0,
    nodesPerSlot: 4,
    min: 1,
    max: 0,
    preventSinglePointFailure: false,
  });
});

const faults = [
  ["an empty file", "", /^p:1: version must be 1/],
  ["a later version", "# note\nversion: 2", /^p:2: version must be 1/],
  ["a list at the top", "- 1", /^p:1: the policy must be a mapping/],
  ["a tab", "version: 1\ndisruption:\n\tpaused: true", /^p:3: Tabs/],
  ["a repeated key", "version: 1\nprices: []\nprices: []", /^p:3: this key is already set/],
  ["a second document", "version: 1\n---\nversion: 1", /^p:2: a second YAML document/],
  [
    "a misspelt key",
    "version: 1\ndisruption:\n  pause: true",
    /^p:3: disruption.pause is not a .* paused, windows, budgets, .*$/,
  ],
  ["a missing slot", withRule("slots: 1"), /^p:3: headroom\[0\].slot is missing/],
  ["a slot of nothing", withRule("slots: 1", "slot: { cpu: 0 }"), /^p:5: headroom\[0\].slot must ask for/],
  ["a bad quantity", withRule("slots: 1", "slot:", "  memory: 2GB"), /^p:6: headroom\[0\].slot.memory must be a qu/],
  ["memory in millibytes", withRule("slots: 1", "slot: { memory: 512m }"), /^p:5: .*write Mi/],
  ["a misspelt resource", withRule("slots: 1", "slot: { cpus: 1 }"), /^p:5: .*cpus is no resource/],
  ["no amount", withAmount(), /^p:3: headroom\[0\] needs exactly one of/],
  ["two amounts", withAmount("slots: 1", "percent: 5"), /^p:3: headroom\[0\] needs exactly one of/],
  ["half a slot", withAmount("slots: 1.5"), /^p:5: headroom\[0\].slots must be a whole number/],
  ["negative slots", withAmount("slots: -1"), /^p:5: headroom\[0\].slots must be at least 0/],
  ["a line with no ratio", withAmount("linear: { min: 2 }"), /^p:5: .*needs coresPerSlot or nodesPerSlot/],
  ["a max below the min", withAmount("linear: { nodesPerSlot: 1, min: 3, max: 2 }"), /^p:5: .*max must be at least/],
  ["a step that is no pair", withAmount("ladder:", "  nodes:", "    - [1]"), /^p:7: .*must be a pair/],
  ["a label that is a number", withAmount("slots: 1", "nodeSelector: { v: 1.10 }"), /^p:6: .*put it in quotes/],
  ["an unknown day", withAmount("slots: 1", "windows: [{ days: [T] }]"), /^p:6: .*days\[0\] must be a day/],
  ["an hour past the day", withAmount("slots: 1", "windows: [{ end: 25:00 }]"), /^p:6: .*end must be a time/],
  ["an unknown zone", withAmount("slots: 1", "windows: [{ timeZone: Berlin }]"), /^p:6: .*IANA/],
  ["a repeated name", `${withAmount("slots: 1")}  - { name: a, slot: { cpu: 1 }, slots: 1 }`, /^p:6: .*is taken/],
  ["a bad pattern", "version: 1\nprices:\n  - { group: '(', perHour: 1 }", /^p:3: prices\[0\].group is no RE2/],
  ["a discount in percent", "version: 1\nprices:\n  - { group: a, discount: 70 }", /^p:3: .*share below 1/],
  ["a price rule with no price", "version: 1\nprices:\n  - group: a", /^p:3: .*needs perHour or discount/],
  ["a prepaid rule with no amount", "version: 1\nprepaid:\n  - group: a", /^p:3: prepaid\[0\] needs either nodes or/],
  ["a prepaid rule with two", "version: 1\nprepaid:\n  - { group: a, nodes: 1, perHour: 1 }", /^p:3: .*needs either/],
  ["half a prepaid node", "version: 1\nprepaid:\n  - { group: a, nodes: 1.5 }", /^p:3: .*nodes must be a whole number/],
  [
    "a savings plan of nothing",
    "version: 1\nprepaid:\n  - { group: a, perHour: 0 }",
    /^p:3: .*perHour must be (above|more)/,
  ],
  ["devices with no count", "version: 1\ndevices:\n  - { group: a, driver: d }", /^p:3: devices\[0\].count is missing/],
  [
    "a capacity in GB",
    "version: 1\ndevices:\n  - { group: a, driver: d, count: 1, capacity: { memory: 80GB } }",
    /^p:3: .*memory must be a quantity/,
  ],
  [
    "a version of two parts",
    "version: 1\ndevices:\n  - { group: a, driver: d, count: 1, attributes: { v: { version: 8.0 } } }",
    /^p:3: .*8\.0\.0/,
  ],
  ["an alias with no anchor", "version: 1\nprices: *none", /^p:2: .*alias/],
];

for (const [name, text, message] of faults) {
  test(`${name} is refused by line`, () =>
    assert.throws(() => parsePolicy(text, "p"), { name: "InputError", message }));
}

test("a file reads the same however it was saved", async (t) => {
  const path = join(folder(t), "policy.yaml");
  const windows = `\ufeff${FULL.replaceAll("\n", "\r\n")}`;
  for (const bytes of [FULL, windows, Buffer.from(windows, "utf16le"), Buffer.from(windows, "utf16le").swap16()]) {
    writeFileSync(path, bytes);
    assert.deepEqual(await readPolicy(path), FULL_POLICY);
  }
});

test("a file over the limit is refused", async (t) => {
  const path = join(folder(t), "policy.yaml");
  writeFileSync(path, `version: 1\n${"#".repeat(2 ** 18)}`);
  await assert.rejects(readPolicy(path), /over the limit of 0.25 MiB/);
});

test("the JSON Schema is current", () => {
  assert.deepEqual(JSON.parse(repositoryFile("schema/policy.schema.json")), policyJsonSchema());
});

test("the parser is not loaded until a file is read", () => {
  const script = `await import("./src/policy/watch.ts"); console.log("__zod_globalConfig" in globalThis);
    await import("./src/policy/parse.ts"); console.log("__zod_globalConfig" in globalThis);`;
  const options = { cwd: new URL("../..", import.meta.url), encoding: "utf8" };
  const output = execFileSync(process.execPath, ["--import=tsx", "--input-type=module", "-e", script], options);
  assert.equal(output, "false\ntrue\n");
});

/** Watches with a clock that `poll` turns by hand. */
async function watched(path) {
  const [errors, changes] = [[], []];
  let wake;
  let asleep = () => {};
  const sleep = () =>
    new Promise((resolve) => {
      wake = resolve;
      asleep();
    });
  const log = { ...silentLog, error: (message) => errors.push(message) };
  const options = { log, clock: { now: () => 0, sleep }, onChange: (policy) => changes.push(policy) };
  const current = await watchPolicy(path, options, new AbortController().signal);
  async function poll(times) {
    for (let turn = 0; turn < times; turn++) {
      await new Promise((resolve) => {
        asleep = resolve;
        wake();
      });
    }
  }
  return { current, poll, errors, changes };
}

test("a bad edit or a lost file is reported once and keeps the last good policy", async (t) => {
  const path = join(folder(t), "policy.yaml");
  writeFileSync(path, FULL);
  const { current, poll, errors, changes } = await watched(path);
  writeFileSync(path, FULL.replace("slots: 4", "slots: four"));
  await poll(4);
  rmSync(path);
  await poll(4);
  assert.deepEqual([current(), changes, errors.length], [FULL_POLICY, [], 2]);
  assert.match(errors[0], /policy.yaml:5: headroom\[0\].slots must be a number/);
  assert.match(errors[1], /cannot read/);

  writeFileSync(path, "version: 1");
  await poll(4);
  assert.deepEqual([current(), changes], [EMPTY_POLICY, [EMPTY_POLICY]]);
});

test("a file caught halfway through a write is not applied", async (t) => {
  const path = join(folder(t), "policy.yaml");
  writeFileSync(path, FULL);
  const { poll, changes } = await watched(path);
  writeFileSync(path, "version: 1\n");
  await poll(1);
  writeFileSync(path, FULL);
  await poll(2);
  assert.deepEqual(changes, []);
});

test("a ConfigMap's symlink swap is followed", async (t) => {
  const mount = folder(t);
  function publish(revision, text) {
    mkdirSync(join(mount, revision));
    writeFileSync(join(mount, revision, "policy.yaml"), text);
    symlinkSync(revision, join(mount, "..data_tmp"));
    renameSync(join(mount, "..data_tmp"), join(mount, "..data"));
  }
  publish("..1", "version: 1");
  symlinkSync("..data/policy.yaml", join(mount, "policy.yaml"));
  const { current, poll } = await watched(join(mount, "policy.yaml"));
  publish("..2", FULL);
  await poll(2);
  assert.deepEqual(current(), FULL_POLICY);
});

test("a bad file at the start is an input error", async (t) => {
  const path = join(folder(t), "policy.yaml");
  writeFileSync(path, "version: 0");
  await assert.rejects(watched(path), InputError);
});

test("the manual's examples are valid", () => {
  for (const page of ["docs/policy.md", "docs/headroom.md"]) {
    const [, example] = /```yaml\n([^`]*)```/.exec(repositoryFile(page));
    assert.ok(parsePolicy(example, page).headroom.length > 0);
  }
});
