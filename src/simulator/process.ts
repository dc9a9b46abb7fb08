import type { Clock } from "../ports/clock.ts";
import type { WatchedCluster } from "../ports/cluster.ts";
import type { Provider } from "../ports/provider.ts";
import { childOf } from "../ports/signal.ts";
import type { Cloud } from "./cloud.ts";
import { type ControlPlane, SimulatedCluster } from "./cluster-port.ts";
import { SimulatedProvider } from "./provider.ts";
import { Wire } from "./wire.ts";

/** All that a process has of the world. It calls `cluster.start` itself. */
export interface Ports {
  readonly cluster: WatchedCluster;
  readonly provider: Provider;
  readonly clock: Clock;
  /** Aborts on SIGTERM, and when the process notices that its lease has run out. A kill gives no such warning. */
  readonly signal: AbortSignal;
}

/** One life of a controller. Once it is killed, its timers, watches and calls never come back. */
export class Process implements Ports {
  readonly cluster: WatchedCluster;
  readonly provider: Provider;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** False once its lease has run out, whether it knows or not. */
  leads = true;
  readonly #termination = new AbortController();
  readonly #killed: () => void;
  #alive = true;
  /** While it is frozen: what has come due since, in order. */
  #held: (() => void)[] | undefined;

  constructor(plane: ControlPlane, cloud: Cloud, killed: () => void) {
    const { world, faults } = plane;
    this.#killed = killed;
    const expiry = (): Error | undefined =>
      this.leads || this.frozen ? undefined : new Error("the lease has run out");
    this.signal = childOf(this.#termination.signal, expiry).signal;
    this.clock = {
      now: () => world.clock.now() + faults.clockSkewMs,
      sleep: (ms, signal) =>
        new Promise((resolve, reject) => {
          world.clock.sleep(ms, signal).then(
            () => this.resume(resolve),
            (reason: unknown) => this.resume(() => reject(reason)),
          );
        }),
    };
    const wire = new Wire(world.clock, this, (call) => {
      if (call.write && !this.leads) world.journal.record({ kind: "write-without-lease", operation: call.operation });
      return faults.admit(call);
    });
    this.cluster = new SimulatedCluster(plane, wire, this);
    this.provider = new SimulatedProvider(cloud, wire);
  }

  get alive(): boolean {
    return this.#alive;
  }

  get frozen(): boolean {
    return this.#held !== undefined;
  }

  resume(code: () => void): void {
    if (this.#held) this.#held.push(code);
    else if (this.#alive) code();
  }

  /** SIGSTOP. `Simulation.freeze` also lets a standby take over. */
  freeze(): void {
    this.#held ??= [];
  }

  /** SIGCONT. */
  thaw(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const code of held) this.resume(code);
  }

  /** SIGKILL. */
  kill(): void {
    if (!this.#alive) return;
    this.#alive = false;
    this.#killed();
  }

  /** SIGTERM. */
  terminate(): void {
    this.resume(() => this.#termination.abort());
  }
}
