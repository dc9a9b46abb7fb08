import type { Pod } from "../../model/pod.ts";
import type { Simulation } from "../../simulator/simulation.ts";
import { CONTROLLER_DELAY_MS } from "../../simulator/workloads.ts";
import { isDemand } from "../pods.ts";
import type { Task } from "../recording.ts";
import type { PodMaker } from "./pod-maker.ts";

interface Run {
  readonly task: Task;
  /** The key of its latest pod. */
  key: string;
  leftMs: number;
  running?: { readonly sinceMs: number; readonly cancel: () => void } | undefined;
  over?: boolean;
}

/** Runs each task for its time. An evicted pod is replaced if it has a controller, and is lost if not. */
export class Tasks {
  readonly #sim: Simulation;
  readonly #maker: PodMaker;
  readonly #runs = new Map<string, Run>();

  constructor(sim: Simulation, maker: PodMaker) {
    this.#sim = sim;
    this.#maker = maker;
  }

  /** Takes over its pod if the cluster started with that. */
  begin(task: Task): void {
    const { state, clock } = this.#sim;
    const pod = state.get("pods", task.pod.key) ?? this.#maker.create(task.pod, task.pod.name);
    const run: Run = { task, key: pod.key, leftMs: task.runMs };
    this.#runs.set(pod.key, run);
    this.podChanged(undefined, pod);
    if (task.untilMs < Infinity) clock.after(task.untilMs - clock.now(), () => this.#end(run));
  }

  podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const run = this.#runs.get(((after ?? before) as Pod).key);
    if (!run) return;
    const { clock } = this.#sim;
    if (isDemand(after)) {
      if (after.nodeName === undefined || run.running || run.leftMs === Infinity) return;
      run.running = { sinceMs: clock.now(), cancel: clock.after(run.leftMs, () => this.#end(run)) };
      return;
    }
    const { task, running } = run;
    running?.cancel();
    if (running && !task.restarts) run.leftMs -= clock.now() - running.sinceMs;
    run.running = undefined;
    // A StatefulSet makes a namesake only once the old pod is gone.
    if (after && task.pod.traits.owner?.kind === "StatefulSet") return;
    this.#runs.delete(run.key);
    if (task.pod.traits.owner) clock.after(CONTROLLER_DELAY_MS, () => this.#replace(run));
  }

  #replace(run: Run): void {
    if (run.over) return;
    run.key = this.#maker.create(run.task.pod, run.task.pod.name).key;
    this.#runs.set(run.key, run);
  }

  #end(run: Run): void {
    run.over = true;
    const pod = this.#sim.state.get("pods", run.key);
    if (!pod || !this.#runs.delete(run.key)) return;
    // One that has run to its end frees its room at once.
    if (run.task.restarts) this.#sim.world.patch("pods", run.key, { phase: "finished", ready: false });
    this.#sim.kubelets.terminate(this.#sim.state.get("pods", run.key) ?? pod);
  }
}
