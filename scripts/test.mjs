// Runs the test files, or those whose path holds one of the arguments. Node 20 cannot find .ts tests by itself.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const wanted = process.argv.slice(2);
const files = fs
  .readdirSync("test", { recursive: true })
  .filter((name) => name.endsWith(".test.ts"))
  .map((name) => path.join("test", name))
  .filter((file) => wanted.length === 0 || wanted.some((part) => file.includes(part)));
if (files.length === 0) {
  console.error(`No test file matches ${wanted.join(", ")}`);
  process.exit(1);
}

// End-to-end tests mostly wait, so one more file than there are cores keeps the machine busy.
const concurrency = Math.min(os.availableParallelism() + 1, 8);
const { status } = spawnSync(
  process.execPath,
  ["--import", "tsx", "--test", `--test-concurrency=${concurrency}`, "--test-reporter=spec", ...files],
  { stdio: "inherit", env: { ...process.env, BELLOWS_BIN: path.resolve("dist/bellows.js") } },
);
process.exit(status ?? 1);
