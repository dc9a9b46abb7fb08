import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import path from "node:path";
import { test } from "node:test";
import { reservePort, temporaryFolder } from "../support/processes.ts";
import { cacheFolder, ETCD_VERSION, KUBERNETES_VERSION, kubeBinaries, toolOrSkip } from "../support/tools.ts";
import { until } from "../support/wait.ts";

const LINUX_ONLY = { skip: process.platform !== "linux" && "Kubernetes releases its servers for Linux only" };
const sha256 = (content) => createHash("sha256").update(content).digest("hex");

/** A release site on loopback, and an environment with an empty cache and no micromamba. */
async function releaseSite(t) {
  const { dir, remove } = temporaryFolder("tools");
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const etcd = `etcd-v${ETCD_VERSION}-linux-${arch}`;
  fs.mkdirSync(path.join(dir, etcd));
  fs.writeFileSync(path.join(dir, etcd, "etcd"), "etcd", { mode: 0o755 });
  const archive = execFileSync("tar", ["-czf", "-", "-C", dir, etcd]);
  const files = new Map([
    [`/v${ETCD_VERSION}/${etcd}.tar.gz`, archive],
    [`/v${ETCD_VERSION}/SHA256SUMS`, `${sha256("")}  other.zip\n${sha256(archive)}  ${etcd}.tar.gz\n`],
  ]);
  const folder = `/v${KUBERNETES_VERSION}/bin/linux/${arch}`;
  for (const name of ["kube-apiserver", "kube-scheduler", "kube-controller-manager"]) {
    files.set(`${folder}/${name}`, name).set(`${folder}/${name}.sha256`, sha256(name));
  }
  const asked = [];
  const server = http.createServer(({ url }, response) => {
    asked.push(url);
    response.writeHead(files.has(url) ? 200 : 404, { connection: "close" }).end(files.get(url));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close(remove));
  const url = `http://127.0.0.1:${server.address().port}`;
  const env = { XDG_CACHE_HOME: dir, PATH: "" };
  return { files, folder, asked, env, install: () => kubeBinaries({ env, releases: { kubernetes: url, etcd: url } }) };
}

test("releases are downloaded once, however many ask together", LINUX_ONLY, async (t) => {
  const site = await releaseSite(t);
  const [bin] = await Promise.all([site.install(), site.install(), site.install()]);
  await site.install();
  assert.deepEqual([new Set(site.asked), site.asked.length], [new Set(site.files.keys()), site.files.size]);
  for (const name of ["etcd", "kube-apiserver"]) {
    assert.equal(fs.readFileSync(path.join(bin, name), "utf8"), name);
    fs.accessSync(path.join(bin, name), fs.constants.X_OK);
  }
});

test("a download with the wrong checksum is refused, and not kept for the next run", LINUX_ONLY, async (t) => {
  const site = await releaseSite(t);
  site.files.set(`${site.folder}/kube-scheduler`, "cut short");
  await assert.rejects(site.install(), /kube-scheduler: the checksum is/);
  site.files.set(`${site.folder}/kube-scheduler`, "kube-scheduler");
  assert.equal(fs.readFileSync(path.join(await site.install(), "kube-scheduler"), "utf8"), "kube-scheduler");
});

test("the lock of a process that died does not block an install", LINUX_ONLY, async (t) => {
  const site = await releaseSite(t);
  const deadPid = execFileSync("sh", ["-c", "echo $$"], { encoding: "utf8" }).trim();
  fs.mkdirSync(cacheFolder(site.env));
  fs.symlinkSync(deadPid, path.join(cacheFolder(site.env), `releases-${KUBERNETES_VERSION}-${ETCD_VERSION}.lock0`));
  assert.ok(fs.existsSync(path.join(await site.install(), "etcd")));
});

test("KUBE_BIN says what it lacks", async () => {
  await assert.rejects(
    kubeBinaries({ env: { KUBE_BIN: import.meta.dirname } }),
    /KUBE_BIN: .* lacks etcd, kube-apiserver/,
  );
});

test("a missing program skips its test, but fails it in CI", async () => {
  const skips = [];
  const context = { name: "a test", diagnostic() {}, skip: (why) => skips.push(why) };
  assert.equal(await toolOrSkip(context, "puppet", { PATH: "" }), undefined);
  assert.deepEqual(skips, ["puppet is missing: it is not on the PATH"]);
  await assert.rejects(toolOrSkip(context, "puppet", { PATH: "", CI: "true" }), /puppet is missing/);
});

test("a test process that is killed leaves no child and no folder", async () => {
  const port = await reservePort();
  const script = `
    import { launch, temporaryFolder } from ${JSON.stringify(import.meta.resolve("../support/processes.ts"))};
    const { dir } = temporaryFolder("orphan");
    const server = "require('net').createServer((socket) => socket.on('error', () => {})).listen(${port}, '127.0.0.1')";
    const child = launch(process.execPath, ["-e", server], { logFile: dir + "/log" });
    console.log(dir);
    await child.exited();`;
  const parent = spawn(process.execPath, ["--import", import.meta.resolve("tsx"), "--input-type=module", "-e", script]);
  const dir = String(await once(parent.stdout, "data")).trim();
  const answers = () => {
    const socket = net.connect(port, "127.0.0.1");
    return once(socket, "connect").then(
      () => Boolean(socket.destroy()),
      () => false,
    );
  };
  await until("the child to listen", answers);
  parent.kill("SIGKILL");
  await until("the child and the folder to go", async () => !(await answers()) && !fs.existsSync(dir));
});
