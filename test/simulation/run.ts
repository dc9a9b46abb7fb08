import fs from "node:fs";
import os from "node:os";
import { parseArgs } from "node:util";
import { runSeeds } from "./pool.ts";

const USAGE = `Usage: npm run simulate -- [SEEDS [FIRST]] [--jobs N] [--record FILE] [--compare FILE]
Runs 10000 seeds from 1 on, on every core, unless told otherwise. With one seed it prints that run's journal.`;

function refuse(message) {
  console.error(`${message}\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const text = { type: "string" };
  const options = { jobs: text, record: text, compare: text };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [count = "10000", first = "1", extra] = positionals;
  if (extra !== undefined) throw new Error(`Unexpected argument "${extra}"`);
  const whole = (name, value) => {
    if (!/^[1-9]\d*$/.test(value)) throw new Error(`${name} must be a whole number from 1 on, not "${value}"`);
    return Number(value);
  };
  const jobs = whole("--jobs", values.jobs ?? `${os.availableParallelism()}`);
  const seeds = { count: whole("SEEDS", count), first: whole("FIRST", first), jobs };
  const recorded = values.compare === undefined ? undefined : readRecord(values.compare, seeds);
  // A path that cannot be written must show now, and not after a long run.
  if (values.record !== undefined) fs.appendFileSync(values.record, "");
  return { seeds, recorded, recordPath: values.record };
}

/** A record has a line "SEED DIGEST" for each seed. */
function readRecord(file, { first, count }) {
  const lines = fs.readFileSync(file, "utf8").matchAll(/^(\d+) (\w+)$/gm);
  const digests = new Map([...lines].map(([, seed, digest]) => [Number(seed), digest]));
  for (let seed = first; seed < first + count; seed++)
    if (!digests.has(seed)) throw new Error(`--compare: ${file} has no digest for seed ${seed}`);
  return digests;
}

async function replay(seed) {
  const { describe, runSeed } = await import("./seed.ts");
  return runSeed(seed, (entry) => entry.kind === "write-status" || console.log(describe(entry)));
}

const { seeds, recorded, recordPath } = await Promise.resolve()
  .then(readArguments)
  .catch((error) => refuse(error.message));
const results = [];
const differs = ({ seed, digest }) => recorded !== undefined && recorded.get(seed) !== digest;
function report(result) {
  results.push(result);
  if (result.failure) console.log(`seed ${result.seed}: ${result.failure}`);
  if (differs(result)) console.log(`seed ${result.seed}: its actions differ from the record`);
  if (results.length % 500 === 0)
    console.error(`${results.length} of ${seeds.count} in ${Math.round(process.uptime())} s`);
}

if (seeds.count === 1) report(await replay(seeds.first));
else await runSeeds(seeds, report);

results.sort((a, b) => a.seed - b.seed);
if (recordPath) fs.writeFileSync(recordPath, results.map(({ seed, digest }) => `${seed} ${digest}\n`).join(""));
const [failed, changed] = [results.filter(({ failure }) => failure).length, results.filter(differs).length];
console.log(
  `${results.length - failed} passed, ${failed} failed${recorded ? `, ${changed} differ from the record` : ""}`,
);
process.exitCode = failed + changed > 0 ? 1 : 0;
