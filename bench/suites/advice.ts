// Whether `bellows advise` keeps its promise: `jobs` is recorded, and then played again as the advice says.
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { temporaryFolder } from "../../test/support/processes.ts";
import { jobsOf } from "../days/demand.ts";
import { playOnPlane } from "../days/on-plane.ts";
import { price, round } from "../workloads.ts";

/** For each number of GPUs, the cores on offer. Each size comes with 2, 4 and 8 GiB a core. */
const CORES_BY_GPUS = { 0: [8, 16, 32, 64], 1: [4, 8, 16, 32], 2: [16, 32], 4: [48, 64] };

const TYPES = new Map(
  Object.entries(CORES_BY_GPUS).flatMap(([gpus, sizes]) =>
    sizes.flatMap((cores) =>
      [2, 4, 8].map((gibPerCore) => [
        `g${gpus}c${cores}m${gibPerCore}`,
        { cores, gib: cores * gibPerCore, gpu: +gpus },
      ]),
    ),
  ),
);

const PRICE_LIST = [
  "type,vcpu,memory_gib,gpus,usd_per_hour",
  ...Array.from(TYPES, ([name, size]) => [name, size.cores, size.gib, size.gpu, round(price(size), 4)].join()),
].join("\n");

/** The groups and the autoscaler's flags that these arguments of a replay stand for. */
export function following(groups, args) {
  const valuesOf = (flag) => args.flatMap((arg) => (arg.startsWith(`${flag}=`) ? arg.slice(flag.length + 1) : []));
  const groupOf = (id) => groups.find(({ name }) => id.endsWith(`/${name}`));
  const added = valuesOf("--add-group").map((value) => {
    const { name, like, type } = Object.fromEntries(value.split(",").map((pair) => pair.split("=")));
    return { ...groupOf(like), ...TYPES.get(type), name };
  });
  const dropped = valuesOf("--drop-group").map(groupOf);
  return {
    groups: [...groups.filter((group) => !dropped.includes(group)), ...added],
    flags: args.filter((arg) => !/^--(add|drop)-group=/.test(arg)),
  };
}

async function adviceOn([command, ...args], history, prices) {
  await writeFile(prices, PRICE_LIST);
  // The benchmark's scheduler has the default profile.
  const asked = ["advise", history, `--machine-types=${prices}`, "--skip=scheduler", "-o", "json"];
  return JSON.parse((await promisify(execFile)(command, [...args, ...asked])).stdout);
}

const percentOver = (amount, base) => round(100 * (amount / base - 1), 1);

export async function advice(command, seed) {
  const { dir, remove } = temporaryFolder("advice");
  try {
    const [demand, history] = [jobsOf(seed), join(dir, "history")];
    const before = await playOnPlane(demand, command, [`--history-dir=${history}`]);
    const { tried, really, promised } = await adviceOn(command, history, join(dir, "prices.csv"));
    const advised = tried.filter(({ verdict }) => verdict === "kept").flatMap(({ args }) => args);
    const { groups, flags } = following(demand.groups, advised);
    const after = await playOnPlane({ ...demand, groups }, command, flags);
    return {
      promisedPercent: percentOver(promised.perHour, really.perHour),
      realPercent: percentOver(after.dollars, before.dollars),
      advised,
      before,
      after,
    };
  } finally {
    remove();
  }
}
