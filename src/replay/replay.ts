/** Plays recorded demand through the real controller, on the simulator. */
import { Controller } from "../controller/controller.ts";
import { MINUTE_MS } from "../model/duration.ts";
import { silentLog } from "../ports/log.ts";
import type { Observer } from "../ports/observer.ts";
import { BatchStatusWriter } from "../report/batch-status.ts";
import { Simulation } from "../simulator/simulation.ts";
import { type Holder, HolderTally, holdersIn } from "./holders.ts";
import { WaitMeter } from "./meter.ts";
import { Demand } from "./play/demand.ts";
import { groupSpecOf } from "./play/groups.ts";
import { inSteps, Pace } from "./play/pace.ts";
import { isDemand } from "./pods.ts";
import { joinUsages, lengthOf, type Recording, type Stretch, totalLengthOf, type Usage } from "./recording.ts";
import type { Scenario } from "./scenario.ts";

const LONGEST_SLICE_MS = 5 * MINUTE_MS;
const SLICES = 200;
/** The fewest that kube-scheduler scores. In a large cluster it takes up to four times as many, at four times the work. */
const SCORED_NODES = 100;

export interface ReplayOptions {
  readonly seed: number;
  readonly stepMs: number;
  /** Hears the share that is done, from 0 to 1. */
  readonly progress?: (share: number) => void;
}

export interface Replayed {
  readonly usage: Usage;
  /** Dollars an hour for one node of each group, those that were created on the way included. */
  readonly prices: ReadonlyMap<string, number>;
  readonly holders: readonly Holder[];
}

/** What the passes of all stretches show. */
interface Findings {
  readonly prices: Map<string, number>;
  readonly tally: HolderTally;
}

/** Fills its lists while the simulation runs. The machines of the start cost what they really did. */
function followJournal({ journal }: Simulation, stretch: Stretch): Omit<Usage, "waits"> {
  const evictionsMs: number[] = [];
  const rentals: { group: string; startMs: number; endMs: number; size: number }[] = [];
  const byNode = new Map<string, (typeof rentals)[number]>();
  const rent = (group: string, node: string, startMs: number, size: number): void => {
    const rental = { group, startMs, endMs: stretch.endMs, size };
    rentals.push(rental);
    byNode.set(node, rental);
  };
  for (const [group, { nodes }] of stretch.groups)
    for (const { key } of nodes) rent(group, key, stretch.startMs, stretch.sizes.get(key) ?? 1);
  journal.onEntry((entry) => {
    if (entry.kind === "machine-launched") rent(entry.group, entry.node, entry.atMs, 1);
    const ended = entry.kind === "machine-ending" && byNode.get(entry.node);
    if (ended) ended.endMs = entry.atMs;
    if (entry.kind === "evict" && entry.outcome.kind === "done" && isDemand(entry.pod)) evictionsMs.push(entry.atMs);
  });
  return { rentals, evictionsMs };
}

function simulationOf(
  recording: Recording,
  stretch: Stretch,
  scenario: Scenario,
  seed: number,
  pace: Pace,
): Simulation {
  const sim = new Simulation({ seed, startMs: stretch.startMs, machineTypes: recording.machineTypes });
  sim.state.controlPlane = scenario.controlPlane;
  sim.scheduler.sampleSize = SCORED_NODES;
  sim.scheduler.retryMs = pace.stepMs / 2;
  // The settings say whether it is used.
  sim.faults.mayPatchPods = true;
  sim.cloud.traits = recording.cloud;
  const demand = new Demand(sim, recording, scenario);
  demand.load(stretch);
  const random = sim.world.random("boots");
  for (const group of scenario.groups) {
    // Bellows makes such a group itself, if it needs it.
    if (group.autoprovisioned && !stretch.groups.has(group.id)) continue;
    const added = sim.cloud.add(groupSpecOf(recording, stretch, group, random));
    added.resize(Math.max(added.target, added.min, Math.min(added.max, stretch.groups.get(group.id)?.target ?? 0)));
  }
  demand.play(stretch.steps, pace);
  return sim;
}

async function replayStretch(
  recording: Recording,
  stretch: Stretch,
  scenario: Scenario,
  { seed, stepMs, progress }: ReplayOptions,
  { prices, tally }: Findings,
): Promise<Usage> {
  const settings = inSteps(scenario.settings, stepMs, recording.timings);
  const { startMs, endMs } = stretch;
  const pace = new Pace(startMs, stepMs);
  const sim = simulationOf(recording, stretch, scenario, seed, pace);
  const { rentals, evictionsMs } = followJournal(sim, stretch);
  const meter = new WaitMeter(sim.state, startMs);
  sim.world.onChange(({ kind, before, after }) => kind === "pods" && meter.changed(before, after, sim.clock.now()));

  let held = { holders: [] as readonly Holder[], sinceMs: startMs };
  const hold = (holders: readonly Holder[]): void => {
    tally.add(held.holders, sim.clock.now() - held.sinceMs);
    held = { holders, sinceMs: sim.clock.now() };
  };
  let bug: string | undefined;
  sim.start(async ({ cluster, provider, clock, signal }) => {
    cluster.state.controlPlane = scenario.controlPlane;
    await cluster.start(signal);
    // The planner reads the conditions of requests back.
    const batch = new BatchStatusWriter({ cluster, clock, log: silentLog });
    const observer: Observer = {
      passed(pass) {
        const { plan, nowMs } = pass;
        batch.passed(pass);
        pace.passed(nowMs);
        hold(holdersIn(plan, cluster.state));
        for (const { group, price } of plan.groups) if (price) prices.set(group.id, price.perHour);
      },
      happened(activity) {
        if (activity.kind === "stalled" && activity.source === "internal") bug = activity.message;
      },
    };
    const controller = new Controller({
      cluster,
      provider,
      clock,
      observer,
      log: silentLog,
      settings: () => settings,
      scanIntervalMs: Math.max(recording.scanIntervalMs, stepMs),
      storesState: false,
      beforePass: (passing) => pace.untilPass(clock, passing),
    });
    batch.lead(signal);
    await controller.run(signal);
  });

  const sliceMs = Math.min(LONGEST_SLICE_MS, Math.ceil(lengthOf(stretch) / SLICES));
  while (sim.clock.now() < endMs) {
    await sim.run(Math.min(sliceMs, endMs - sim.clock.now()));
    if (bug) throw new Error(`The controller failed in the replay: ${bug}`);
    sim.journal.entries.length = 0;
    progress?.((sim.clock.now() - startMs) / lengthOf(stretch));
  }
  hold([]);
  return { rentals, evictionsMs, waits: meter.finish(endMs) };
}

/** Each stretch starts from the cluster as it really was. The same seed gives the same result. */
export async function replay(recording: Recording, scenario: Scenario, options: ReplayOptions): Promise<Replayed> {
  const findings = { prices: new Map<string, number>(), tally: new HolderTally() };
  const totalMs = totalLengthOf(recording.stretches);
  const usages: Usage[] = [];
  let doneMs = 0;
  for (const stretch of recording.stretches) {
    const progress = (share: number): void => options.progress?.((doneMs + share * lengthOf(stretch)) / totalMs);
    usages.push(await replayStretch(recording, stretch, scenario, { ...options, progress }, findings));
    doneMs += lengthOf(stretch);
  }
  return { usage: joinUsages(usages), prices: findings.prices, holders: findings.tally.holders };
}

/** The scheduler breaks ties by chance and boots differ, so one replay is one sample. The seeds count up from `seed`. */
export async function replayOften(
  recording: Recording,
  scenario: Scenario,
  { runs, seed, stepMs, progress }: ReplayOptions & { readonly runs: number },
): Promise<[Replayed, ...Replayed[]]> {
  const once = (i: number): Promise<Replayed> =>
    replay(recording, scenario, { stepMs, seed: seed + i, progress: (share) => progress?.((i + share) / runs) });
  const replays: [Replayed, ...Replayed[]] = [await once(0)];
  while (replays.length < runs) replays.push(await once(replays.length));
  return replays;
}
