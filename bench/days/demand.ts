// Twelve hours of demand, the same for a seed on the simulator and on a real control plane.
import { Random } from "../../src/model/random.ts";
import { GPU, price, range, services, ZONE } from "../workloads.ts";

export const MINUTES = 720;

const normal = (random) => Math.sqrt(-2 * Math.log(1 - random.next())) * Math.cos(2 * Math.PI * random.next());

/** Requests in each ten minutes: a morning and an afternoon peak, and slow and quick swings of the service's own. */
function requestsOf(random) {
  const peak = (at, width, height) => (slot) => height * Math.exp(-(((slot - at) / width) ** 2));
  const peaks = [
    peak(17 + 2 * normal(random), 8, 0.4 + 0.5 * random.next()),
    peak(48 + 3 * normal(random), 13, 0.7 + 0.3 * random.next()),
  ];
  let swing = 0;
  return range(MINUTES / 10).map((slot) => {
    swing = 0.7 * swing + 0.2 * normal(random);
    return peaks.reduce((total, at) => total + at(slot), 0.03) * Math.exp(swing + 0.25 * normal(random));
  });
}

/** As an HPA would, it follows the last half hour, and keeps three tenths of its peak. */
function replicasOver(requests, most, lagMinutes) {
  const load = requests.map((_, slot) => requests.slice(Math.max(0, slot - 2), slot + 1).reduce((a, b) => a + b));
  const highest = Math.max(...load);
  const shareAt = (minute) => 0.3 + (0.7 * load[Math.floor(Math.max(0, minute - lagMinutes) / 10)]) / highest;
  return (minute) => Math.max(2, Math.ceil(most * shareAt(minute)));
}

const FAMILIES = { c: 2, m: 4, r: 8 };
/** List prices for a core of each family, as a large cloud has them: memory costs less than the linear price says. */
const LIST_PRICES = { c: 0.0425, m: 0.048, r: 0.063 };

/** What is left for pods once the hypervisor and the kubelet have had their shares. */
const allocatableOf = ({ cores, gib }) => ({ cores: cores - 0.07 - cores / 400, gib: 0.925 * gib - 0.7 - cores / 14 });

/**
 * Thirty Deployments over three zones, with budgets. Three in four follow their requests, one in three spreads over
 * the zones, the small ones keep to a pod a node, and one is rolled out every half hour.
 */
export function dayOf(seed, { listPrices = false } = {}) {
  const random = new Random(seed, "day");
  const groups = ["a", "b", "c"].flatMap((zone) =>
    Object.entries(FAMILIES).flatMap(([family, gibPerCore]) =>
      [8, 32].map((cores) => {
        const size = { cores, gib: cores * gibPerCore };
        const listed = listPrices && { perHour: cores * LIST_PRICES[family], allocatable: allocatableOf(size) };
        return { name: `${family}${cores}${zone}`, ...size, labels: { [ZONE]: zone }, ...listed };
      }),
    ),
  );
  const deployments = services(seed, 30).map(({ replicas, ...service }, i) => {
    const following = replicasOver(requestsOf(random), 2 * replicas, random.between(0, 9));
    const placement = i % 3 === 0 ? "over-zones" : replicas <= 3 ? "one-per-host" : undefined;
    return { ...service, placement, replicasAt: i % 4 === 3 ? () => replicas : following };
  });
  const rollouts = range(MINUTES / 30).map((i) => ({ minute: 30 * i + 15, name: random.pick(deployments).name }));
  return { groups, deployments, rollouts, jobs: [] };
}

const MACHINES = {
  c32: [32, 256],
  c96: [96, 384],
  g2s: [16, 120, 2],
  g2l: [64, 256, 2],
  g4: [32, 128, 4],
  g8: [96, 384, 8],
};
const JOB_SIZES = [
  { weight: 30, cores: 3, gib: 6, gpu: 1 },
  { weight: 25, cores: 11.5, gib: 48, gpu: 1 },
  { weight: 14, cores: 8, gib: 30, gpu: 1 },
  { weight: 12, cores: 4, gib: 22, gpu: 1 },
  { weight: 4, cores: 16, gib: 32, gpu: 1 },
  { weight: 1, cores: 24, gib: 96, gpu: 2 },
  { weight: 6, cores: 8, gib: 30, gpu: 0 },
  { weight: 8, cores: 14, gib: 52, gpu: 0 },
].flatMap(({ weight, ...size }) => range(weight).map(() => size));

/** About 500 jobs that may not be evicted. They come in small batches; half run under ten minutes, and a few all day. */
export function jobsOf(seed) {
  const random = new Random(seed, "jobs");
  const taints = [{ key: GPU, value: "present", effect: "NoSchedule" }];
  const groups = Object.entries(MACHINES).map(([name, [cores, gib, gpu]]) => ({
    name,
    cores,
    gib,
    ...(gpu && { gpu, taints }),
  }));
  const requests = requestsOf(random);
  const jobs = range(MINUTES).flatMap((minute) => {
    if (!random.chance(0.25 + 0.4 * requests[Math.floor(minute / 10)])) return [];
    const size = random.pick(JOB_SIZES);
    return range(random.pick([1, 1, 1, 1, 1, 2, 2, 4])).map((i) => ({
      name: `job${minute}x${i}`,
      minute,
      runsMinutes: 10 * Math.exp(1.8 * normal(random)),
      ...size,
    }));
  });
  return { groups, deployments: [], rollouts: [], jobs };
}

export const perHourOf = (group) => group.perHour ?? price(group);
