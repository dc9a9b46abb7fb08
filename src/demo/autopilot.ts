import { Controller } from "../controller/controller.ts";
import type { ControllerOptions } from "../controller/options.ts";
import { SECOND_MS } from "../model/duration.ts";
import type { Simulation } from "../simulator/simulation.ts";

/** Long enough for the first pods to be running, so that the autoscaler finds a cluster in use. */
const WARM_UP_MS = 10 * SECOND_MS;

/** Runs the autoscaler's own controller on a simulation. */
export function startController(
  sim: Simulation,
  options: Pick<ControllerOptions, "log" | "observer" | "settings" | "scanIntervalMs">,
): void {
  sim.clock.after(WARM_UP_MS, () =>
    sim.start(async ({ cluster, provider, clock, signal }) => {
      await cluster.start(signal);
      await new Controller({ ...options, cluster, provider, clock, storesState: false }).run(signal);
    }),
  );
}
