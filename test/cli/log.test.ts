import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { createLogger } from "../../src/cli/log/logger.ts";

function open(line = "") {
  const seen = { stdout: "", stderr: "" };
  const stream = (name) => ({ write: (text) => (seen[name] += text) });
  const log = createLogger(parseFlags(line.split(" ").filter(Boolean)), {
    stdout: stream("stdout"),
    stderr: stream("stderr"),
  });
  return { log, seen };
}

/** Logs the first letter of each level at that level. */
function logAll(line) {
  const { log, seen } = open(`--skip-headers ${line}`);
  for (const level of ["debug", "info", "warn", "error"]) log[level](level[0]);
  return { stdout: seen.stdout.replaceAll("\n", ""), stderr: seen.stderr.replaceAll("\n", "") };
}

function folder(t) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), "bellows-log-"));
  t.after(() => fs.rmSync(dir, { recursive: true }));
  return { dir, read: (name) => fs.readFileSync(path.join(dir, name), "utf8") };
}

test("a line has a time, a level and a message", () => {
  const { log, seen } = open();
  log.warn("Out of stock.", { group: "a" });
  assert.match(seen.stderr, /^\d{4}-\d\d-\d\dT[\d:.]+Z WARN {2}Out of stock\.\n$/);
});

test("a message can neither forge a line nor steer a terminal", () => {
  const { log, seen } = open("--skip-headers");
  log.info("a\nb\r\u001b[2J");
  assert.equal(seen.stderr, "a\n    b  [2J\n");
});

test("JSON has the fields too, and they cannot replace the message", () => {
  const { log, seen } = open("--logging-format=json");
  log.info("Two\nlines", { group: "a", to: 3, msg: "other" });
  const { ts, ...rest } = JSON.parse(seen.stderr);
  assert.deepEqual(rest, { level: "info", msg: "Two\nlines", group: "a", to: 3 });
  assert.ok(Math.abs(ts - Date.now()) < 60_000);
});

const consoleCases = [
  ["--v=4", "", "iwe"],
  ["--v=5", "", "diwe"],
  ["--vmodule=l?g.*=5", "", "diwe"],
  ["--vmodule=other=5,log=5", "", "iwe"],
  ["--stderrthreshold=WARNING", "", "we"],
  ["--stderrthreshold=ERROR --legacy-stderr-threshold-behavior", "", "iwe"],
  ["--log-text-split-stream", "iw", "e"],
  ["--log-json-split-stream", "", "iwe"],
];
for (const [line, stdout, stderr] of consoleCases) {
  test(`${line} writes [${stdout}] to stdout and [${stderr}] to stderr`, () =>
    assert.deepEqual(logAll(line), { stdout, stderr }));
}

const fileCases = [
  ["", "e"],
  ["--stderrthreshold=WARNING", "we"],
  ["--alsologtostderr", "iwe"],
  ["--alsologtostderr --alsologtostderrthreshold=WARNING", "we"],
];
for (const [line, stderr] of fileCases) {
  test(`with a file and [${line}], the file has all and stderr has [${stderr}]`, (t) => {
    const { dir, read } = folder(t);
    assert.equal(logAll(`--logtostderr=false --log-file=${dir}/log ${line}`).stderr, stderr);
    assert.match(read("log"), /^Log file begun on .*\ni\nw\ne\n$/);
  });
}

for (const [line, want] of [
  ["", ["i\nw\ne\n", "w\ne\n", "e\n"]],
  ["--one-output", ["i\n", "w\n", "e\n"]],
] as const) {
  test(`a log folder has a file for each severity [${line}]`, (t) => {
    const { dir, read } = folder(t);
    logAll(`--logtostderr=false --log-dir=${dir} --skip-log-headers ${line}`);
    assert.deepEqual(
      ["INFO", "WARNING", "ERROR"].map((name) => read(`bellows.${name}`)),
      want,
    );
  });
}

test("a file is appended to, and set aside when it is full", (t) => {
  const { dir, read } = folder(t);
  const earlier = "x".repeat(2 ** 20 - 3);
  fs.writeFileSync(`${dir}/log`, earlier);
  logAll(`--logtostderr=false --log-file=${dir}/log --log-file-max-size=1 --skip-log-headers`);
  assert.ok(read("log.1") === `${earlier}i\n`);
  assert.equal(read("log"), "w\ne\n");
});

test("a file that cannot be opened is bad input", (t) => {
  const line = `--logtostderr=false --log-file=${folder(t).dir}/no/log`;
  assert.throws(() => open(line), { name: "InputError", message: /--log-file: cannot write .*ENOENT/ });
});

test("gathered lines come out at their size, at their age, or on a flush", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const { log, seen } = open(
    "--skip-headers --log-text-split-stream --log-text-info-buffer-size=4 --log-flush-frequency=2s",
  );
  const after = (step) => (step(), seen.stdout.replaceAll("\n", ""));
  assert.equal(
    after(() => log.info("a")),
    "",
  );
  assert.equal(
    after(() => log.info("b")),
    "ab",
  );
  log.info("c");
  assert.equal(
    after(() => t.mock.timers.tick(1999)),
    "ab",
  );
  assert.equal(
    after(() => t.mock.timers.tick(1)),
    "abc",
  );
  log.info("d");
  assert.equal(
    after(() => log.flush()),
    "abcd",
  );
});

test("JSON streams are split and gathered by their own flags", () => {
  const { log, seen } = open("--logging-format=json --log-json-split-stream --log-json-info-buffer-size=1Ki");
  log.info("i");
  log.error("e");
  assert.deepEqual([seen.stdout, JSON.parse(seen.stderr).msg], ["", "e"]);
  log.flush();
  assert.equal(JSON.parse(seen.stdout).msg, "i");
});

test("a line can show where it comes from, and a stack trace can be asked for there", () => {
  const say = ({ log, seen }) => {
    log.info("here");
    return seen.stderr;
  };
  const [, place] = / cli\/(log\.test\.ts:\d+) here\n$/.exec(say(open("--add-dir-header")));
  assert.match(say(open(`--log-backtrace-at=${place}`)), /here\n {4}at say /);
  assert.match(say(open("--log-backtrace-at=log.test.ts:99999")), /here\n$/);
});
