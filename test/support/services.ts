import { Random } from "../../src/model/random.ts";

const CORES = [0.25, 0.5, 0.75, 1, 1, 2, 2, 3, 4, 6];
const GIB_PER_CORE = [1, 2, 3, 4, 4, 6, 8, 10];

export const priceOf = ({ cpu, memory }) => 0.033 * cpu + 0.0045 * memory;

/** Three families of machine in four sizes, at prices that are linear in their size. */
export const MACHINES = [2, 4, 8].flatMap((gibPerCore) =>
  [4, 8, 16, 32].map((cpu) => ({ name: `${cpu}x${cpu * gibPerCore}`, cpu, memory: cpu * gibPerCore, max: 500 })),
);

/** Services of mixed sizes, in cores and GiB. The same seed gives the same ones. */
export function services(seed, count) {
  const random = new Random(seed, "services");
  return Array.from({ length: count }, (_, i) => {
    const cpu = random.pick(CORES);
    return { name: `service${i}`, cpu, memory: cpu * random.pick(GIB_PER_CORE), replicas: random.between(2, 16) };
  });
}
