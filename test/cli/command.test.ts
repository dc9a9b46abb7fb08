import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import { test } from "node:test";
import { claimIdentity } from "../../src/cli/leadership.ts";
import { untilStopped } from "../../src/cli/signals.ts";
import { runBellows } from "../support/bellows.ts";

test("--help prints the commands and all of the flags, and exits 0", async () => {
  const { code, stdout, stderr } = await runBellows(["--help"]);
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  assert.match(stdout, /^ {2}manifest +\w.*--scan-interval=duration \(default 10s\).*not scaling\.\n$/ms);
});

test("--version prints the package's version", async () => {
  const { version } = JSON.parse(fs.readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  assert.deepEqual(await runBellows(["--version"]), { code: 0, stdout: `bellows ${version}\n`, stderr: "" });
});

const mistakes = [
  [["--scan-intervall=1s"], /^bellows: unknown flag --scan-intervall; did you mean --scan-interval\?\n$/],
  [["manifests"], /^bellows: unknown command "manifests"; did you mean manifest\?\n$/],
  [["--cloud-provider=cluster-api"], /^bellows: --cloud-provider: "cluster-api" is not one of .* clusterapi\?\n$/],
] as const;
for (const [args, message] of mistakes) {
  test(`${args[0]} exits 2 with one line`, async () => {
    const { code, stdout, stderr } = await runBellows(args);
    assert.match(stderr, message);
    assert.deepEqual({ code, stdout }, { code: 2, stdout: "" });
  });
}

test("a second process on a host does not lead under the first one's name", {
  skip: os.platform() !== "linux",
}, async () => {
  const lease = `test-${process.pid}`;
  assert.equal(await claimIdentity(lease), os.hostname());
  assert.notEqual(await claimIdentity(lease), os.hostname());
  assert.equal(await claimIdentity(`another-${lease}`), os.hostname());
});

test("a stop does not wait for ever on work that hangs, and a fault before it is not swallowed", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const stop = new AbortController();
  await assert.rejects(untilStopped(Promise.reject(new Error("bug")), stop.signal), /bug/);
  const waiting = untilStopped(new Promise(() => {}), stop.signal);
  stop.abort();
  t.mock.timers.tick(10_000);
  assert.equal(await waiting, undefined);
});
