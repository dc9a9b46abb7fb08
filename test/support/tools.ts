// Finds the external programs that tests run, and installs those that it can into the user's cache folder.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { until } from "./wait.ts";

const run = promisify(execFile);

export const KUBERNETES_VERSION = "1.34.3";
export const OLDEST_KUBERNETES_VERSION = "1.20.1";
export const ETCD_VERSION = "3.6.5";
const KUBERNETES_PROGRAMS = ["kube-apiserver", "kube-scheduler", "kube-controller-manager"];
const RELEASES = {
  kubernetes: "https://dl.k8s.io/release",
  etcd: "https://github.com/etcd-io/etcd/releases/download",
};
const INSTALL_TIMEOUT_MS = 15 * 60_000;

/** The conda-forge packages that hold a program. Any other program has to be on the PATH. */
export const CONDA_PACKAGES = {
  helm: ["kubernetes-helm"],
  tofu: ["opentofu", "terraform-provider-oci", "terraform-provider-helm", "terraform-provider-time"],
  prometheus: ["prometheus"],
  moto_server: ["moto", "flask", "flask-cors"],
  kubectl: [`kubernetes-client=${KUBERNETES_VERSION}`],
};

export const cacheFolder = (env = process.env) =>
  path.join(env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache"), "kube-bellows");

export function onPath(program, env = process.env) {
  const folders = (env.PATH ?? "").split(path.delimiter).filter(Boolean);
  return folders.map((folder) => path.join(folder, program)).find((file) => fs.existsSync(file));
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error.code !== "ESRCH";
  }
}

/** A lock is a link to its holder's process id. That of a dead holder is passed over, so no two can both break it. */
function tryLock(prefix) {
  for (let turn = 0; ; turn++) {
    const lock = `${prefix}.lock${turn}`;
    try {
      fs.symlinkSync(String(process.pid), lock);
      return lock;
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
    try {
      if (isRunning(Number(fs.readlinkSync(lock)))) return undefined;
    } catch {
      return undefined;
    }
  }
}

/** Fills a folder of the cache once, whatever other processes do, and returns its `bin`. */
async function cached(name, env, install) {
  const prefix = path.join(cacheFolder(env), name);
  const complete = path.join(prefix, ".complete");
  if (!fs.existsSync(complete)) {
    fs.mkdirSync(cacheFolder(env), { recursive: true });
    const lock = await until(`another process to install ${name}`, () => tryLock(prefix), INSTALL_TIMEOUT_MS, 200);
    try {
      if (!fs.existsSync(complete)) {
        fs.rmSync(prefix, { recursive: true, force: true });
        await install(prefix);
        fs.writeFileSync(complete, "");
      }
    } finally {
      fs.unlinkSync(lock);
    }
  }
  return path.join(prefix, "bin");
}

/** The `bin` folder of an environment with these conda-forge packages. */
export function fromConda(packages, env = process.env) {
  return cached(`conda-${packages.join("+").replaceAll("=", "-")}`, env, async (prefix) => {
    const micromamba = onPath("micromamba", env);
    if (!micromamba) throw new Error("micromamba is not on the PATH");
    const args = ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", ...packages];
    await run(micromamba, args, { env, timeout: INSTALL_TIMEOUT_MS });
  });
}

async function get(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(INSTALL_TIMEOUT_MS) });
  if (!response.ok) throw new Error(`${url}: status ${response.status}`);
  return response;
}

async function download(url, file, sha256) {
  await pipeline(Readable.fromWeb((await get(url)).body), fs.createWriteStream(file, { mode: 0o755 }));
  const hash = createHash("sha256");
  await pipeline(fs.createReadStream(file), hash);
  const actual = hash.digest("hex");
  if (actual !== sha256) throw new Error(`${url}: the checksum is ${actual}, but ${sha256} is published`);
}

function fromReleases(releases, env) {
  return cached(`releases-${KUBERNETES_VERSION}-${ETCD_VERSION}`, env, async (prefix) => {
    if (process.platform !== "linux") throw new Error("Kubernetes releases its servers for Linux only");
    const arch = process.arch === "x64" ? "amd64" : process.arch;
    const bin = path.join(prefix, "bin");
    fs.mkdirSync(bin, { recursive: true });
    for (const program of KUBERNETES_PROGRAMS) {
      const url = `${releases.kubernetes}/v${KUBERNETES_VERSION}/bin/linux/${arch}/${program}`;
      await download(url, path.join(bin, program), (await (await get(`${url}.sha256`)).text()).trim());
    }
    const [folder, name] = [`${releases.etcd}/v${ETCD_VERSION}`, `etcd-v${ETCD_VERSION}-linux-${arch}`];
    const sums = (await (await get(`${folder}/SHA256SUMS`)).text()).split("\n").map((line) => line.split(/\s+/));
    const archive = path.join(prefix, `${name}.tar.gz`);
    await download(`${folder}/${name}.tar.gz`, archive, sums.find(([, file]) => file === `${name}.tar.gz`)?.[0]);
    await run("tar", ["-xzf", archive, "-C", bin, "--strip-components=1", "--no-same-owner", `${name}/etcd`]);
    fs.rmSync(archive);
  });
}

/** The folder with etcd and Kubernetes' servers: KUBE_BIN, else conda-forge's if micromamba is here, else releases. */
export async function kubeBinaries({ env = process.env, releases = RELEASES } = {}) {
  if (env.KUBE_BIN) {
    const missing = ["etcd", ...KUBERNETES_PROGRAMS].filter((name) => !fs.existsSync(path.join(env.KUBE_BIN, name)));
    if (missing.length > 0) throw new Error(`KUBE_BIN: ${env.KUBE_BIN} lacks ${missing.join(", ")}`);
    return env.KUBE_BIN;
  }
  if (onPath("micromamba", env)) return fromConda([`kubernetes-server=${KUBERNETES_VERSION}`, "etcd"], env);
  return fromReleases(releases, env);
}

/** The folder with the servers of another release of Kubernetes, which only conda-forge is asked for. */
export const serversOf = (release, env = process.env) => fromConda([`kubernetes-server=${release}`], env);

/** The path of a program, from the PATH or conda-forge. Throws when it cannot be had. */
export async function findTool(program, env = process.env) {
  const found = onPath(program, env);
  if (found) return found;
  if (!CONDA_PACKAGES[program]) throw new Error("it is not on the PATH");
  return path.join(await fromConda(CONDA_PACKAGES[program], env), program);
}

/** As `findTool`, but a missing program skips the test `t` and gives undefined. With CI=true it fails the test. */
export async function toolOrSkip(t, program, env = process.env, find = findTool) {
  try {
    return await find(program, env);
  } catch (error) {
    const message = `${program} is missing: ${error.message}`;
    if (env.CI === "true") throw new Error(message, { cause: error });
    t.diagnostic(`WARNING: "${t.name}" did not run, because ${message}`);
    t.skip(message);
    return undefined;
  }
}
