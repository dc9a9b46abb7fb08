// Runs the seeds that the pool hands it, one at a time.
import { on } from "node:events";
import { parentPort } from "node:worker_threads";
import { runSeed } from "./seed.ts";

for await (const [seed] of on(parentPort, "message")) parentPort.postMessage(await runSeed(seed), []);
