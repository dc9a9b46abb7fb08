// Runs seeds on several threads, from a bundle: it is faster than tsx's output, and later edits cannot reach it.
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
// Inside node_modules, so that the bundle finds the libraries.
const CACHE = path.join(ROOT, "node_modules/.cache");

/** Calls `onResult` as each seed ends, and starts no more once it returns true. `plugins` are esbuild's. */
export async function runSeeds({ first = 1, count, jobs = 1, plugins = [] }, onResult) {
  fs.mkdirSync(CACHE, { recursive: true });
  const folder = fs.mkdtempSync(path.join(CACHE, "simulation-"));
  const outfile = path.join(folder, "worker.mjs");
  const entryPoints = [path.join(ROOT, "test/simulation/worker.ts")];
  let [next, stopped] = [first, false];
  const work = async () => {
    const worker = new Worker(outfile, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 96 } });
    try {
      while (next < first + count && !stopped) {
        worker.postMessage(next++, []);
        const [result] = await once(worker, "message");
        if (onResult(result) === true) stopped = true;
      }
    } finally {
      await worker.terminate();
    }
  };
  try {
    await build({ entryPoints, outfile, plugins, bundle: true, packages: "external", platform: "node", format: "esm" });
    await Promise.all(Array.from({ length: Math.min(jobs, count) }, work));
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}
