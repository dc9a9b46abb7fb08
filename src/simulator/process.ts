import { setMaxListeners } from "node:events";
import type { Clock } from "../ports/clock.ts";
import type { ClusterPort } from "../ports/cluster.ts";
import type { Provider } from "../ports/provider.ts";
import type { Cloud } from "./cloud.ts";
import { type ControlPlane, SimulatedCluster } from "./cluster-port.ts";
import { SimulatedProvider } from "./provider.ts";
import { Wire } from "./wire.ts";

/** All that a process has of the world. It calls `cluster.start` itself. */
export interface Ports {
  readonly cluster: ClusterPort;
  readonly provider: Provider;
  readonly clock: Clock;
  /** Aborts on SIGTERM. A kill gives no such warning. */
  readonly signal: AbortSignal;
}

/** One life of a controller. Once it is killed, its timers, watches and calls never come back. */
export class Process implements Ports {
  readonly cluster: ClusterPort;
  readonly provider: Provider;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  readonly #termination = new AbortController();
  readonly #killed: () => void;
  #alive = true;

  constructor(plane: ControlPlane, cloud: Cloud, killed: () => void) {
    const { world, faults } = plane;
    this.#killed = killed;
    this.signal = this.#termination.signal;
    setMaxListeners(0, this.signal);
    this.clock = {
      now: () => world.clock.now() + faults.clockSkewMs,
      sleep: (ms, signal) =>
        world.clock.sleep(ms, signal).finally(() => (this.#alive ? undefined : new Promise(() => {}))),
    };
    const wire = new Wire(world.clock, this, (call) => faults.admit(call));
    this.cluster = new SimulatedCluster(plane, wire, this);
    this.provider = new SimulatedProvider(cloud, wire);
  }

  get alive(): boolean {
    return this.#alive;
  }

  /** SIGKILL. */
  kill(): void {
    if (!this.#alive) return;
    this.#alive = false;
    this.#killed();
  }

  /** SIGTERM. */
  terminate(): void {
    this.#termination.abort();
  }
}
