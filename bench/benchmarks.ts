import { advice } from "./suites/advice.ts";
import * as days from "./suites/days.ts";
import { history } from "./suites/history.ts";
import * as large from "./suites/large.ts";
import { replay } from "./suites/replay.ts";
import { roll } from "./suites/roll.ts";
import * as small from "./suites/small.ts";

const benchmark = (run, unit, sizes, summary) => ({ run, unit, sizes, summary });

/** `run(command, size)` resolves to the figures. A name without a size runs each of `sizes`. */
export const BENCHMARKS = new Map(
  Object.entries({
    react: benchmark(small.react, "trials", [9], "From a pod's Unschedulable mark to the request for its node"),
    fanout: benchmark(small.fanout, "groups", [20], "The same, when every group is needed at once"),
    deploy: benchmark(
      small.deploy,
      "seed",
      [1, 2, 3],
      "Price paid over price asked, for 30 services applied over 10 s",
    ),
    day: benchmark(days.day, "seed", [1, 2, 3], "The same ratio over twelve hours of services, at a minute a second"),
    jobs: benchmark(days.jobs, "seed", [1, 2, 3], "The same for GPU jobs that may not be evicted"),
    advice: benchmark(
      advice,
      "seed",
      [1, 2, 3],
      "What `jobs` saves by following bellows advise, and what was promised",
    ),
    "sim-day": benchmark(days.simulatedDay, "seed", [1, 2, 3], "`day` on the simulator, in true time"),
    "sim-jobs": benchmark(days.simulatedJobs, "seed", [1, 2, 3], "`jobs` on the simulator, in true time"),
    "sim-priced": benchmark(days.listPricedDay, "seed", [1, 2, 3], "`sim-day` with a cloud's prices and reserved room"),
    cost: benchmark(small.cost, "seed", [1, 2, 3], "The ratio when all 30 services wait from the start"),
    trickle: benchmark(small.trickle, "seed", [1, 2, 3], "The same ratio, when the nodes come one by one"),
    shrink: benchmark(small.shrink, "seed", [1, 2, 3], "The same ratio, after shrinking from half-empty nodes"),
    roll: benchmark(roll, "nodes", [100], "Full nodes replaced under the default budget, on the simulator"),
    replay: benchmark(replay, "nodes", [1000], "How long bellows replay takes for a day"),
    scale: benchmark(large.scale, "nodes", [1000], "Start, idle cost and a burst of pods, on a real API server"),
    burst: benchmark(large.burst, "nodes", [500, 5000], "The same burst on the light API server, as are all below"),
    distinct: benchmark(large.distinct, "pods", [2000, 20_000], "A burst of pods that all differ"),
    constrained: benchmark(large.constrained, "nodes", [500, 5000], "Every pod has anti-affinity and spread"),
    groups: benchmark(large.groups, "groups", [50, 500], "A burst over many groups that all differ"),
    churn: benchmark(large.churn, "seconds", [60], "Memory under 500 pod changes a second"),
    history: benchmark(history, "seconds", [60], "The CPU and the disk that --history-dir takes at 1,000 busy nodes"),
    relist: benchmark(large.relist, "pods", [15_000, 150_000], "The watch of pods expires"),
    drain: benchmark(large.drain, "nodes", [500, 5000], "Scale-down of half-empty nodes with budgets"),
    consolidate: benchmark(large.consolidate, "nodes", [500, 5000], "The same with --consolidate"),
  }),
);
