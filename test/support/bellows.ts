// Runs the real command, as a user would.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { launch, reservePort, temporaryFolder } from "./processes.ts";
import { upstreamRights } from "./upstream-rights.ts";
import { until } from "./wait.ts";

export const HURRIED_TIMERS = [
  "--scan-interval=1s",
  "--scale-down-unneeded-time=2s",
  "--scale-down-delay-after-add=2s",
  "--scale-down-delay-after-delete=0s",
  "--scale-down-delay-after-failure=2s",
  "--unremovable-node-recheck-timeout=1s",
  "--node-delete-delay-after-taint=1s",
];

/** For tests that wait for one removal after another, and assert nothing about time. */
export const BRISK_TIMERS = [
  "--scan-interval=500ms",
  "--scale-down-unneeded-time=500ms",
  "--scale-down-delay-after-add=500ms",
  "--node-delete-delay-after-taint=200ms",
];

export function bellowsCommand() {
  if (process.env.BELLOWS_BIN) return [process.execPath, path.resolve(process.env.BELLOWS_BIN)];
  const entry = fileURLToPath(new URL("../../src/bellows.ts", import.meta.url));
  return [process.execPath, "--import", import.meta.resolve("tsx"), entry];
}

// Nothing of the developer's own reaches the command: no kube context, no cloud credentials, no proxy.
const cleanEnvironment = (home, env) => ({ PATH: process.env.PATH, HOME: home, ...env });

/** Runs a command to its end, and resolves to `{ code, stdout, stderr }`. */
export function runBellows(args, { env = {}, cwd, input = "", command = bellowsCommand() } = {}) {
  const { dir, remove } = temporaryFolder("home");
  const options = { env: cleanEnvironment(dir, env), cwd, maxBuffer: 2 ** 28, timeout: 300_000 };
  return new Promise((resolve) => {
    const child = execFile(command[0], [...command.slice(1), ...args], options, (error, stdout, stderr) => {
      remove();
      resolve({ code: error ? error.code : 0, stdout, stderr });
    });
    child.stdin.on("error", () => {}).end(input);
  });
}

const nameOf = (flag) => flag.split("=")[0];
const valueOf = (flags, name) => flags.findLast((flag) => nameOf(flag) === name)?.slice(name.length + 1);

/**
 * Starts the autoscaler on a control plane, and resolves once the status ConfigMap says Running, unless `wait` is
 * false. It runs as `user` (or `plane`, for the administrator), by default one with the upstream chart's rights.
 */
export async function startBellows(
  plane,
  { flags = [], env = {}, command = bellowsCommand(), user, hurry = true, wait = true, timeoutMs } = {},
) {
  const id = randomUUID().slice(0, 8);
  const namespace = valueOf(flags, "--namespace") ?? "kube-system";
  const statusName = valueOf(flags, "--status-config-map-name") ?? "cluster-autoscaler-status";
  const readStatus = () => plane.api.find(`/api/v1/namespaces/${namespace}/configmaps/${statusName}`);
  user ??= await plane.user(`bellows-${id}`, upstreamRights(flags, namespace));

  const address = `127.0.0.1:${await reservePort()}`;
  const defaults = [`--kubeconfig=${user.kubeconfig}`, `--address=${address}`, ...(hurry ? HURRIED_TIMERS : [])];
  const args = [...command.slice(1), ...defaults.filter((flag) => !flags.map(nameOf).includes(nameOf(flag))), ...flags];
  const home = fs.mkdtempSync(path.join(plane.dir, "home-"));
  const formerVersion = (await readStatus())?.metadata.resourceVersion;
  const startedMs = Date.now();
  const child = launch(command[0], args, { logFile: path.join(home, "log"), env: cleanEnvironment(home, env) });

  /** As `until`, but it gives up when the process ends, and a failure shows the log. */
  const untilTrue = (what, probe, limitMs) =>
    until(
      async () => `${typeof what === "function" ? await what() : what}; the log ends:\n${child.log().slice(-6000)}`,
      () => child.assertAlive() ?? probe(),
      limitMs,
    );

  async function isRunning() {
    const status = await readStatus();
    return (
      status?.metadata.resourceVersion !== formerVersion && /autoscalerStatus: "?Running/.test(status?.data?.status)
    );
  }
  if (wait) await untilTrue("the status ConfigMap to say Running", isRunning, timeoutMs);

  const proc = (name) => fs.readFileSync(`/proc/${child.pid}/${name}`, "utf8");
  return {
    ...child,
    user,
    url: `http://${address}`,
    startSeconds: (Date.now() - startedMs) / 1000,
    until: untilTrue,
    /** The text of the status ConfigMap. */
    status: async () => (await readStatus())?.data?.status ?? "",
    forbidden: () => plane.forbidden(user.username),
    cpuSeconds() {
      const [userTicks, systemTicks] = proc("stat").split(") ").at(-1).split(" ").slice(11, 13);
      return (Number(userTicks) + Number(systemTicks)) / 100;
    },
    peakMiB: () => Math.round(Number(/VmHWM:\s+(\d+)/.exec(proc("status"))[1]) / 1024),
  };
}
