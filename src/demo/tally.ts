import { HOUR_MS, SECOND_MS } from "../model/duration.ts";
import { counted, dollars, span } from "../report/wording/phrases.ts";
import type { Simulation } from "../simulator/simulation.ts";

/** The simulated scheduler binds a pod that has room well within this. */
const PROMPT_BINDING_MS = 5 * SECOND_MS;

/** Measures a run by the simulator's own records, not by what the autoscaler says of itself. */
export class Tally {
  readonly #sim: Simulation;
  readonly #startMs: number;
  #fewestNodes = Infinity;
  #mostNodes = 0;
  #dearestPerHour = 0;
  #neverPlaced = 0;

  constructor(sim: Simulation) {
    this.#sim = sim;
    this.#startMs = sim.clock.now();
    this.#countNodes();
    sim.world.onChange((change) => {
      if (change.kind === "nodes") this.#countNodes();
      if (change.kind !== "pods" || change.after || !change.before) return;
      if (change.before.nodeName === undefined && !change.before.traits.daemon) this.#neverPlaced++;
    });
  }

  /** Label and value. */
  rows(): [string, string][] {
    const { journal, cloud, clock } = this.#sim;
    const playedMs = clock.now() - this.#startMs;
    const bindings = journal.of("pod-bound").filter(({ pod }) => !pod.traits.daemon);
    const waitsMs = bindings
      .map(({ waitedMs }) => waitedMs)
      .filter((waitedMs) => waitedMs > PROMPT_BINDING_MS)
      .sort((a, b) => a - b);
    const waits = `median ${span(waitsMs[waitsMs.length >> 1] ?? 0)}, longest ${span(waitsMs.at(-1) ?? 0)}, boot included`;
    const evictions = journal.of("evict").filter(({ outcome, pod }) => outcome.kind === "done" && !pod.traits.daemon);
    const fixedCost = (this.#dearestPerHour * playedMs) / HOUR_MS;
    return [
      ["Simulated time", span(playedMs)],
      ["Nodes", `${this.#fewestNodes} at the fewest, ${this.#mostNodes} at the most`],
      ["Machines launched", `${journal.of("machine-launched").length}`],
      ["Pods placed", `${bindings.length}, of which ${waitsMs.length} waited for a node (${waits})`],
      ["Pods never placed", `${this.#neverPlaced}, deleted while they waited`],
      ["Pods moved", `${counted(evictions.length, "eviction")}, ${journal.of("pod-lost").length} lost with a node`],
      ["Bill", `${dollars(cloud.cost)}, against ${dollars(fixedCost)} for keeping the peak's nodes throughout`],
    ];
  }

  #countNodes(): void {
    const { state, cloud } = this.#sim;
    const nodes = state.all("nodes");
    let perHour = 0;
    for (const { machines, spec } of cloud.groups.values()) {
      perHour += machines.filter((name) => nodes.has(name)).length * (spec.pricePerHour ?? 0);
    }
    this.#fewestNodes = Math.min(this.#fewestNodes, nodes.size);
    this.#mostNodes = Math.max(this.#mostNodes, nodes.size);
    this.#dearestPerHour = Math.max(this.#dearestPerHour, perHour);
  }
}
