import type { Pod } from "../../model/pod.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import type { Simulation } from "../../simulator/simulation.ts";
import { podLike, workloadKeyOf } from "../pods.ts";
import type { Timings } from "../recording.ts";
import { withConsent } from "../scenario.ts";

/** Puts pods like the recorded ones into a simulation. */
export class PodMaker {
  readonly #sim: Simulation;
  readonly #timings: Timings;
  readonly #unblocked: ReadonlySet<string>;
  readonly #admitted = new WeakMap<Pod, Pod>();
  readonly #schedulers = new Set<string>();
  #made = 0;

  constructor(sim: Simulation, timings: Timings, unblocked: ReadonlySet<string>) {
    this.#sim = sim;
    this.#timings = timings;
    this.#unblocked = unblocked;
    sim.kubelets.usualTimes = timings.usualPod;
  }

  /** The pod as this replay has it, with a scheduler to place it and its own times to start and stop. */
  admit(recorded: Pod): Pod {
    const pod = withConsent(recorded, this.#unblocked);
    const times = this.#timings.pods.get(workloadKeyOf(pod));
    // Bare pods share their traits, so each would overwrite the others' times.
    if (times && pod.traits.owner) this.#sim.kubelets.times.set(pod.traits, times);
    const { schedulerName } = pod.shape;
    if (!this.#schedulers.has(schedulerName)) this.#sim.scheduler.extend(undefined, schedulerName);
    this.#schedulers.add(schedulerName);
    return pod;
  }

  create(like: Pod, name?: string): Pod {
    const key = `replayed-${this.#made++}`;
    const admitted = getOrCreate(this.#admitted, like, () => this.admit(like));
    const pod = podLike(admitted, key, name ?? `${like.traits.owner?.name}-${this.#made}`, this.#sim.clock.now());
    this.#sim.world.put("pods", pod);
    return pod;
  }
}
