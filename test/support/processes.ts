// Child processes, folders and ports that do not outlive the test process, however it ends.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";

/** A shell runs `script` when its pipe to this process closes, which even SIGKILL causes. Returns a way to cancel. */
function whenOrphaned(script, argument) {
  const shell = spawn("/bin/sh", ["-c", `read cancelled || { ${script}; }`, "sh", argument], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  shell.stdin.on("error", () => {}).unref();
  shell.unref();
  return () => shell.stdin.end("\n");
}

export function temporaryFolder(prefix) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), `bellows-${prefix}-`));
  const cancel = whenOrphaned('sleep 1; rm -rf "$1"', dir);
  const remove = () => {
    fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    cancel();
  };
  return { dir, remove };
}

/** Starts a program with its output appended to `logFile`. It does not keep this process alive. */
export function launch(command, args, { logFile, env = process.env, cwd }) {
  const output = fs.openSync(logFile, "a");
  const child = spawn(command, args, { stdio: ["ignore", output, output], env, cwd });
  fs.closeSync(output);
  child.unref();
  const cancel = child.pid ? whenOrphaned('kill -9 "$1"', String(child.pid)) : () => {};

  let ending;
  const ended = once(child, "exit")
    .then(
      ([code, signal]) => (ending = { code, signal }),
      (error) => (ending = { code: null, signal: null, error: error.message }),
    )
    .finally(cancel);
  const exited = () => {
    child.ref();
    return ended;
  };
  const log = () => fs.readFileSync(logFile, "utf8");
  return {
    pid: child.pid,
    log,
    /** Resolves to `{ code, signal }`. */
    exited,
    assertAlive() {
      if (ending) throw new Error(`${command} ended with ${JSON.stringify(ending)}:\n${log().slice(-4000)}`);
    },
    stop(signal = "SIGKILL") {
      child.kill(signal);
      return exited();
    },
  };
}

// Below the ephemeral range, so that no outgoing connection takes a port between its choice and its use.
const FIRST_PORT = 20_000;
const PORT_COUNT = 5000;

const tryListen = (port) =>
  new Promise((resolve) => {
    const server = net.createServer().on("error", () => resolve(undefined));
    server.listen(port, "127.0.0.1", () => resolve(server.unref()));
  });

/** A loopback port for a child to listen on. Holding its twin keeps other test processes from choosing it. */
export async function reservePort() {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    const twin = await tryListen(port + PORT_COUNT);
    const probe = twin && (await tryListen(port));
    if (probe) {
      await once(probe.close(), "close");
      return port;
    }
    twin?.close();
  }
  throw new Error("found no free port on 127.0.0.1");
}
