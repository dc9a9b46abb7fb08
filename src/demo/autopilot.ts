import { Controller } from "../controller/controller.ts";
import type { ControllerOptions } from "../controller/options.ts";
import type { Simulation } from "../simulator/simulation.ts";

/** Runs the autoscaler's own controller on a simulation, from its first `run` on. */
export function startController(
  sim: Simulation,
  options: Pick<ControllerOptions, "log" | "observer" | "settings" | "scanIntervalMs">,
): void {
  sim.start(async ({ cluster, provider, clock, signal }) => {
    await cluster.start(signal);
    await new Controller({ ...options, cluster, provider, clock, keepsMemory: false }).run(signal);
  });
}
