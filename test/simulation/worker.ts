// Runs the seeds that the pool hands it, one at a time.
import { parentPort } from "node:worker_threads";
import { runSeed } from "./seed.ts";

parentPort.on("message", async (seed) => parentPort.postMessage(await runSeed(seed), []));
