// npm run simulate -- [SEEDS] [FIRST]. With one seed it prints that run's journal.
import { runScenario } from "./scenario.ts";

const [count = 10_000, first = 1] = process.argv.slice(2).map(Number);
const stopsEarly = process.env.SIMULATE_UNTIL_FAILURE !== undefined;

const describe = ({ atMs, pod, pods, by, ...rest }) =>
  `${new Date(atMs).toISOString().slice(11, 23)} ${JSON.stringify({ ...rest, pod: pod?.name, pods: pods?.length, by: by?.name })}`;
const printJournal = (sim) =>
  sim.journal.onEntry((entry) => entry.kind === "write-status" || console.log(describe(entry)));

let [ran, failed] = [0, 0];
for (let seed = first; seed < first + count && !(stopsEarly && failed); seed++, ran++) {
  await runScenario(seed, count === 1 ? printJournal : undefined).catch((error) => {
    failed++;
    console.log(`seed ${seed}: ${error.message}`);
  });
}
console.log(`${ran - failed} passed, ${failed} failed`);
process.exitCode = failed ? 1 : 0;
