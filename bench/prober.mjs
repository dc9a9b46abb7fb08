// Asks for a health check again and again until it is told to stop, then reports the slowest answer.
import { once } from "node:events";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";

const PAUSE_MS = 50;

const probe = () =>
  once(http.get(workerData), "response").then(
    ([response]) => response.resume().statusCode,
    () => undefined,
  );

let stopping = false;
parentPort.on("message", () => (stopping = true));
const result = { slowestMs: 0, failures: 0 };
let listens = false;
while (!stopping) {
  const startedMs = performance.now();
  const status = await probe();
  listens ||= status !== undefined;
  if (listens && status !== 200) result.failures++;
  result.slowestMs = Math.max(result.slowestMs, performance.now() - startedMs);
  await sleep(PAUSE_MS);
}
parentPort.postMessage(result);
