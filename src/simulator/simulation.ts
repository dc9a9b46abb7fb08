import type { Cluster } from "../model/cluster.ts";
import { SECOND_MS } from "../model/duration.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Random } from "../model/random.ts";
import { type BudgetSpec, Budgets } from "./budgets.ts";
import { pod as buildPod, type PodSpec } from "./builders.ts";
import { type ChaosSpec, unleash } from "./chaos.ts";
import type { VirtualClock } from "./clock.ts";
import { Cloud } from "./cloud.ts";
import type { ControlPlane } from "./cluster-port.ts";
import { DaemonSets } from "./daemon-sets.ts";
import { DeviceClaims } from "./devices.ts";
import { Faults } from "./faults.ts";
import type { CloudGroup } from "./group.ts";
import type { GroupSpec, MachineTypeSpec } from "./group-spec.ts";
import type { Journal } from "./journal.ts";
import { Kubelets, type PodTimes } from "./kubelets.ts";
import { type Ports, Process } from "./process.ts";
import { Provisioner } from "./provisioner.ts";
import { Scheduler } from "./scheduler.ts";
import { Workload, type WorkloadSpec } from "./workloads.ts";
import { World } from "./world.ts";

/** A Monday, at midnight UTC. */
const DEFAULT_START_MS = Date.UTC(2026, 0, 5);

/** The defaults of `--leader-elect-renew-deadline` and `--leader-elect-lease-duration`. */
const RENEW_DEADLINE_MS = 10 * SECOND_MS;
const LEASE_MS = 15 * SECOND_MS;

export interface SimulationSpec {
  readonly seed?: number;
  readonly startMs?: number;
  readonly groups?: readonly GroupSpec[];
  /** With any, the provider can create groups. */
  readonly machineTypes?: readonly MachineTypeSpec[];
}

/** A cluster and a cloud on a virtual clock. The same seed and the same calls give the same run. */
export class Simulation {
  /** The API server's facts: `put`, `patch` and `delete` any of them. */
  readonly world: World;
  /** The true state, which a process sees only through its watches. */
  readonly state: Cluster;
  readonly clock: VirtualClock;
  readonly journal: Journal;
  readonly cloud: Cloud;
  readonly kubelets: Kubelets;
  readonly scheduler: Scheduler;
  readonly devices: DeviceClaims;
  readonly volumes: Provisioner;
  readonly daemonSets: DaemonSets;
  readonly faults: Faults;
  readonly #plane: ControlPlane;
  readonly #chaosRandom: Random;
  #process: Process | undefined;
  #startStandby: (() => void) | undefined;
  #crash: { readonly error: unknown } | undefined;

  constructor({ seed = 1, startMs = DEFAULT_START_MS, groups = [], machineTypes = [] }: SimulationSpec = {}) {
    const world = new World(seed, startMs);
    const kubelets = new Kubelets(world);
    this.world = world;
    this.state = world.state;
    this.clock = world.clock;
    this.journal = world.journal;
    this.kubelets = kubelets;
    this.cloud = new Cloud(world, kubelets, machineTypes);
    this.devices = new DeviceClaims(world);
    this.volumes = new Provisioner(world);
    this.scheduler = new Scheduler(world, kubelets, this.devices, this.volumes);
    this.faults = new Faults(world);
    this.#plane = { world, kubelets, faults: this.faults, budgets: new Budgets(world, kubelets) };
    this.daemonSets = new DaemonSets(world, kubelets);
    this.#chaosRandom = world.random("chaos");
    for (const group of groups) this.cloud.add(group);
    this.clock.onStep(() => {
      if (this.#crash) throw this.#crash.error;
    });
  }

  get nodes(): Node[] {
    return [...this.state.all("nodes").values()];
  }

  get pendingPods(): Pod[] {
    return [...this.state.unboundPods];
  }

  /** Each group's target, by name. */
  get targets(): Record<string, number> {
    return Object.fromEntries([...this.cloud.groups].map(([name, { target }]) => [name, target]));
  }

  group(name: string): CloudGroup {
    const group = this.cloud.groups.get(name);
    if (!group) throw new Error(`The simulation has no group ${name}`);
    return group;
  }

  deploy(name: string, spec: WorkloadSpec & { readonly budget?: BudgetSpec } = {}): Workload {
    const workload = new Workload(this.world, this.kubelets, name, spec);
    if (spec.budget) this.protect(workload, spec.budget);
    return workload;
  }

  protect(workload: Workload, budget: BudgetSpec): void {
    this.#plane.budgets.protect(workload, budget);
  }

  daemonSet(name: string, spec: PodSpec & PodTimes = {}): void {
    this.daemonSets.add(name, spec);
  }

  /** A pod that nothing owns or replaces. */
  barePod(name: string, spec: PodSpec & PodTimes = {}): Pod {
    const pod = buildPod(name, { owner: undefined, scheduling: "untried", createdMs: this.clock.now(), ...spec });
    this.kubelets.times.set(pod.traits, spec);
    this.world.put("pods", pod);
    return pod;
  }

  /** Fresh ports, for a test that makes the calls itself. */
  connect(killed: () => void = () => {}): Process {
    return new Process(this.#plane, this.cloud, killed);
  }

  /** Runs a controller, and again `restartMs` after each kill or exit. If it throws, so does `run`. */
  start(program: (ports: Ports) => Promise<unknown>, restartMs = 15 * SECOND_MS): void {
    let ending: "killed" | "stopped" = "killed";
    const process = this.connect(() => {
      this.journal.record({ kind: "process", what: ending });
      if (process.leads) this.clock.after(restartMs, () => this.start(program, restartMs));
    });
    const exit = (): void => {
      ending = "stopped";
      process.kill();
    };
    this.#process = process;
    this.#startStandby = () => this.start(program, restartMs);
    this.journal.record({ kind: "process", what: "started" });
    program(process).then(exit, (error: unknown) => {
      if (process.signal.aborted && error === process.signal.reason) exit();
      else this.#crash = { error };
    });
  }

  /** The latest process that `start` made, to `kill` or `terminate`. */
  get process(): Process | undefined {
    return this.#process;
  }

  /**
   * Freezes the leader. After 10 s its lease counts as lost, and after 15 s a standby takes over.
   * On thawing, what came due meanwhile runs before the timer of its lease does.
   */
  freeze(ms: number): void {
    const { clock, journal, process } = this;
    if (!process?.alive || !process.leads || process.frozen) return;
    process.freeze();
    journal.record({ kind: "process", what: "frozen" });
    if (ms >= RENEW_DEADLINE_MS) {
      clock.after(RENEW_DEADLINE_MS, () => {
        if (!process.alive) return;
        process.leads = false;
        clock.after(LEASE_MS - RENEW_DEADLINE_MS, () => this.#startStandby?.());
      });
    }
    clock.after(ms, () => {
      journal.record({ kind: "process", what: "thawed" });
      process.thaw();
      if (!process.leads) clock.after(1, () => process.terminate());
    });
  }

  /** Starts seeded faults. Returns the function that ends them. */
  unleash(spec: ChaosSpec = {}): () => void {
    return unleash({ ...this.#plane, cloud: this.cloud, freeze: (ms) => this.freeze(ms) }, this.#chaosRandom, spec);
  }

  /** Calls `check` whenever an instant has come to rest. What it throws, `run` throws. */
  afterEachStep(check: () => void): void {
    this.clock.onStep(check);
  }

  async run(ms: number): Promise<void> {
    await this.clock.run(ms);
  }

  /** Runs until `done` holds, and returns how long that took. Throws when `limitMs` is not enough. */
  async runUntil(done: () => unknown, limitMs: number): Promise<number> {
    const startMs = this.clock.now();
    if (await this.clock.run(limitMs, done)) return this.clock.now() - startMs;
    throw new Error(`Still not true after ${limitMs} ms: ${String(done)}`);
  }

  /** Lets time pass until a call on a port has its answer. */
  async settle<Value>(call: Promise<Value>, limitMs = 120 * SECOND_MS): Promise<Value> {
    let settled = false;
    const note = (): boolean => (settled = true);
    call.then(note, note);
    await this.runUntil(() => settled, limitMs);
    return call;
  }
}
