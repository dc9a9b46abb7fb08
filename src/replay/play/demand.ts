import type { Facts, Kind } from "../../model/facts.ts";
import type { Pod } from "../../model/pod.ts";
import type { Budget } from "../../model/workloads.ts";
import type { Simulation } from "../../simulator/simulation.ts";
import type { Recording, Step, Stretch } from "../recording.ts";
import { budgetKeyOf, type Scenario } from "../scenario.ts";
import { RecordedBudgets } from "./budgets.ts";
import { keepsBounds } from "./groups.ts";
import type { Pace } from "./pace.ts";
import { PodMaker } from "./pod-maker.ts";
import { Replicas } from "./replicas.ts";
import { Tasks } from "./tasks.ts";

/** Plays the users of a cluster and their controllers. */
export class Demand {
  readonly #sim: Simulation;
  readonly #unblocked: Scenario["unblocked"];
  /** The groups whose bounds follow the history. */
  readonly #following: ReadonlySet<string>;
  readonly #maker: PodMaker;
  readonly #replicas: Replicas;
  readonly #tasks: Tasks;
  readonly #budgets: RecordedBudgets;

  constructor(sim: Simulation, recording: Recording, { groups, unblocked }: Scenario) {
    this.#sim = sim;
    this.#unblocked = unblocked;
    this.#following = new Set(groups.filter((group) => keepsBounds(recording, group)).map(({ id }) => id));
    this.#maker = new PodMaker(sim, recording.timings, unblocked);
    this.#replicas = new Replicas(sim, this.#maker);
    this.#tasks = new Tasks(sim, this.#maker);
    this.#budgets = new RecordedBudgets(sim.world);
    for (const [name, spec] of recording.claimTemplates) sim.devices.template(name, spec);
    sim.world.onChange(({ kind, before, after }) => {
      if (kind !== "pods") return;
      this.#replicas.podChanged(before, after);
      this.#tasks.podChanged(before, after);
      this.#budgets.podChanged(before, after);
    });
  }

  /** Fills the cluster as it was at the start. */
  load({ facts, unread }: Stretch): void {
    const { state, world, faults, daemonSets } = this.#sim;
    faults.forbidden = unread;
    for (const [kind, fact] of facts) this.#put(kind, kind === "pods" ? this.#maker.admit(fact as Pod) : fact);
    for (const pod of state.all("pods").values()) if (pod.traits.owner?.kind === "DaemonSet") daemonSets.adopt(pod);
    // The simulator knows only pods as owners, and would delete a claim that anything else owns.
    for (const { key, ownerUid } of state.all("resourceclaims").values())
      if (!state.get("pods", ownerUid ?? "")) world.patch("resourceclaims", key, { ownerUid: undefined });
  }

  /** Takes the steps of this moment, and each later one when it is due. */
  play(steps: readonly Step[], pace: Pace, from = 0): void {
    const { clock } = this.#sim;
    let next = from;
    for (let step = steps[next]; step && pace.stepOf(step.atMs) <= clock.now(); step = steps[++next]) this.#take(step);
    this.#replicas.reconcile();
    const due = steps[next];
    if (due) clock.after(pace.stepOf(due.atMs) - clock.now(), () => this.play(steps, pace, next));
  }

  #take(step: Step): void {
    const { cloud, world, kubelets } = this.#sim;
    if (step.kind === "scale") return this.#replicas.scale(step);
    if (step.kind === "task") return this.#tasks.begin(step.task);
    if (step.kind === "fact") {
      if (step.fact) return this.#put(step.of, step.fact);
      return step.of === "nodes" ? kubelets.leave(step.key, "interrupted") : world.delete(step.of, step.key);
    }
    const group = cloud.groups.get(step.group);
    if (!group) return;
    if (step.kind === "stock") {
      group.stockOut = step.failure && "shortfall";
      group.failure = step.failure ?? group.failure;
    } else if (this.#following.has(step.group)) {
      group.redefine({ min: step.min, max: step.max });
      // Clouds raise a group to its new minimum by themselves.
      if (group.target < step.min) group.resize(step.min);
    }
  }

  #put(kind: Kind, fact: Facts[Kind]): void {
    if (kind !== "poddisruptionbudgets") this.#sim.world.put(kind, fact);
    else if (!this.#unblocked.has(budgetKeyOf(fact.key))) this.#budgets.put(fact as Budget);
  }
}
