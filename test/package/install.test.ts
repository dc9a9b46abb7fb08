// Installs Bellows outside the checkout, with the commands that a user would type.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { runBellows } from "../support/bellows.ts";
import { temporaryFolder } from "../support/processes.ts";

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
const LEFT_OUT = new Set([".git", "node_modules", "dist"]);

// `npm test` describes the checkout to its children in these, and an npm among them would believe it.
const OF_THE_CHECKOUT = /^(npm_(package_|lifecycle_|config_local_prefix)|GIT_|BELLOWS_BIN)/;
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !OF_THE_CHECKOUT.test(name))),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
};

const run = async (cwd, program, ...args) =>
  (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout;

/** Packing builds, and other tests are running the checkout's own `dist`. */
function copyOfCheckout(dir) {
  const copy = path.join(dir, "source");
  fs.cpSync(CHECKOUT, copy, { recursive: true, filter: (file) => !LEFT_OUT.has(path.relative(CHECKOUT, file)) });
  return copy;
}

const MOST_INSTALLED_MB = 50;

const installGlobally = (dir, ...args) =>
  run(dir, "npm", "install", "--global", `--prefix=${path.join(dir, "global")}`, ...args);

async function installAndTry(dir, ...args) {
  await installGlobally(dir, ...args);
  fs.rmSync(path.join(dir, "source"), { recursive: true });
  const megabytes = Number.parseInt(await run(dir, "du", "-s", "--block-size=MB", "global"), 10);
  assert.ok(megabytes <= MOST_INSTALLED_MB, `the install takes ${megabytes} MB`);

  const dist = path.join(dir, "global/lib/node_modules/kube-bellows/dist");
  const options = { command: [path.join(dir, "global/bin/bellows")], cwd: dir };
  const help = await runBellows(["--help"], options);
  assert.equal(help.code, 0, help.stderr);
  assert.match(help.stdout, /--cloud-provider/);
  const demo = await runBellows(["demo"], options);
  assert.equal(demo.code, 0, demo.stderr);
  assert.match(demo.stdout, /Growing spot[^]*Summary/);
  assert.deepEqual(
    fs.readdirSync(path.join(dist, "page")),
    fs.readdirSync(path.join(CHECKOUT, "src/report/dashboard/page")),
  );
  assert.match(
    fs.readFileSync(path.join(dist, "THIRD-PARTY-NOTICES.txt"), "utf8"),
    /^yaml \d[^=]*Copyright Eemeli Aro/m,
  );
}

test("installed from `npm pack`, the help and the demo work", async (t) => {
  const { dir, remove } = temporaryFolder("pack");
  t.after(remove);
  const source = copyOfCheckout(dir);
  fs.symlinkSync(fs.realpathSync(path.join(CHECKOUT, "node_modules")), path.join(source, "node_modules"));
  const tarball = (await run(source, "npm", "pack", "--pack-destination", dir)).trim().split("\n").at(-1);
  await installAndTry(dir, path.join(dir, tarball));
});

test("installed from a git URL, the help and the demo work", async (t) => {
  const { dir, remove } = temporaryFolder("git");
  t.after(remove);
  const source = copyOfCheckout(dir);
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], ["commit", "--no-verify", "-m", "Copy"]])
    await run(source, "git", ...identity, ...args);
  const url = `git+${pathToFileURL(source).href}`;
  await assert.rejects(installGlobally(dir, url), /Run: npm install --global --install-links URL/);
  await installAndTry(dir, "--install-links", url);
});
