import { MINUTE_MS } from "../../model/duration.ts";
import type { Pod } from "../../model/pod.ts";
import type { Random } from "../../model/random.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { inScaleInOrder } from "../../simulator/scale-in.ts";
import { shuffle } from "../../simulator/shuffle.ts";
import type { Simulation } from "../../simulator/simulation.ts";
import { CONTROLLER_DELAY_MS } from "../../simulator/workloads.ts";
import { isReplica, replicaKindOf, workloadKeyOf } from "../pods.ts";
import type { StepOf } from "../recording.ts";
import type { PodMaker } from "./pod-maker.ts";

/** The default of `progressDeadlineSeconds`. A rollout that is later than this goes on all the same. */
const PROGRESS_DEADLINE_MS = 10 * MINUTE_MS;

interface ReplicaSet {
  pod: Pod;
  replicas: number;
  readonly pods: Map<string, Pod>;
}

interface Deployment {
  readonly sets: Map<string, ReplicaSet>;
  /** Steps that are due. The first may wait for ready pods, and the others wait for it. */
  readonly due: StepOf<"scale">[];
}

/** The ReplicaSet controller, and rollouts that take the recorded steps but never outrun their new pods. */
export class Replicas {
  readonly #sim: Simulation;
  readonly #maker: PodMaker;
  readonly #random: Random;
  readonly #deployments = new Map<string, Deployment>();

  readonly #changed = new Set<Deployment>();
  readonly #reconcileSoon: () => void;

  constructor(sim: Simulation, maker: PodMaker) {
    this.#sim = sim;
    this.#maker = maker;
    this.#random = sim.world.random("scale-in");
    this.#reconcileSoon = sim.clock.gathered(CONTROLLER_DELAY_MS, () => this.reconcile());
  }

  podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const pod = (after ?? before) as Pod;
    if (!replicaKindOf(pod)) return;
    const deployment = this.#deploymentOf(pod);
    const { pods, replicas } = this.#setOf(deployment, pod);
    if (isReplica(after)) pods.set(pod.key, after);
    else pods.delete(pod.key);
    if (pods.size === replicas && deployment.due.length === 0) return;
    this.#changed.add(deployment);
    this.#reconcileSoon();
  }

  /** It takes effect in the next `reconcile`. */
  scale(step: StepOf<"scale">): void {
    const deployment = this.#deploymentOf(step.pod);
    deployment.due.push(step);
    this.#changed.add(deployment);
    if (step.afterReady)
      this.#sim.clock.after(PROGRESS_DEADLINE_MS, () => {
        this.#changed.add(deployment);
        this.#reconcileSoon();
      });
  }

  reconcile(): void {
    for (const deployment of this.#changed) {
      const { due, sets } = deployment;
      const waiting = due.findIndex((step) => !this.#take(deployment, step));
      due.splice(0, waiting < 0 ? due.length : waiting);
      for (const set of sets.values()) this.#resize(deployment, set);
      this.#changed.delete(deployment);
    }
  }

  #take(deployment: Deployment, { atMs, pod, replicas, renews, afterReady = 0 }: StepOf<"scale">): boolean {
    const set = this.#setOf(deployment, pod);
    if (afterReady > 0 && this.#sim.clock.now() < atMs + PROGRESS_DEADLINE_MS) {
      let ready = 0;
      for (const other of deployment.sets.values())
        if (other !== set) for (const each of other.pods.values()) ready += Number(each.ready);
      if (ready < afterReady) return false;
    }
    set.pod = pod;
    set.replicas = replicas;
    const outdated = renews && [...set.pods.values()].find(({ shape }) => shape.id !== pod.shape.id);
    if (outdated) this.#sim.kubelets.terminate(outdated);
    return true;
  }

  #resize({ sets }: Deployment, { pod, pods, replicas }: ReplicaSet): void {
    for (let missing = replicas - pods.size; missing > 0; missing--) this.#maker.create(pod);
    if (pods.size <= replicas) return;
    const shuffled = shuffle([...pods.values()], this.#random);
    const related = [...sets.values()].flatMap((set) => [...set.pods.values()]);
    const victims = inScaleInOrder(shuffled, related, this.#sim.clock.now()).slice(0, pods.size - replicas);
    for (const victim of victims) this.#sim.kubelets.terminate(victim);
  }

  #deploymentOf(pod: Pod): Deployment {
    return getOrCreate(this.#deployments, workloadKeyOf(pod), () => ({ sets: new Map(), due: [] }));
  }

  #setOf({ sets }: Deployment, pod: Pod): ReplicaSet {
    return getOrCreate(sets, pod.traits.owner?.name ?? "", () => ({ pod, replicas: 0, pods: new Map() }));
  }
}
