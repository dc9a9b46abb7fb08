import type { Pod } from "../model/pod.ts";
import { amountOf, CPU, MEMORY } from "../model/resources.ts";
import type { Host, Placement } from "../scheduling/placement.ts";

/** The share of the host's CPU that is free, by which hosts are put in order. */
export const freeShareOf = (placement: Placement, host: Host): number =>
  placement.free(host, CPU) / (amountOf(host.node.allocatable, CPU) || 1);

/**
 * Hosts in order of preference, for first fit. Free CPU and memory are kept in flat arrays, which rules out
 * most hosts without running a filter. The figures may be too high, never too low: `refresh` after freeing room.
 */
export class Rooms {
  readonly #placement: Placement;
  readonly #hosts: Host[] = [];
  readonly #indexes = new Map<Host, number>();
  readonly #cpu: number[] = [];
  readonly #memory: number[] = [];

  constructor(placement: Placement, hosts: Iterable<Host>) {
    this.#placement = placement;
    for (const host of hosts) this.add(host);
  }

  get hosts(): readonly Host[] {
    return this.#hosts;
  }

  add(host: Host): void {
    this.#indexes.set(host, this.#hosts.push(host) - 1);
    this.refresh(host);
  }

  refresh(host: Host): void {
    const index = this.#indexes.get(host);
    if (index === undefined) return;
    this.#cpu[index] = Math.max(0, this.#placement.free(host, CPU));
    this.#memory[index] = Math.max(0, this.#placement.free(host, MEMORY));
  }

  /** Passes the host over until it is refreshed. */
  close(host: Host): void {
    const index = this.#indexes.get(host);
    if (index !== undefined) this.#cpu[index] = -1;
  }

  /** Places the pod on the first host that takes it, starting at `from` and wrapping round. */
  seat(pod: Pod, from?: Host): Host | undefined {
    const [cpus, memories, hosts] = [this.#cpu, this.#memory, this.#hosts];
    const [cpu, memory] = [amountOf(pod.shape.requests, CPU), amountOf(pod.shape.requests, MEMORY)];
    const start = (from && this.#indexes.get(from)) ?? 0;
    for (let left = hosts.length, i = start; left > 0; left--, i = i + 1 < hosts.length ? i + 1 : 0) {
      if ((cpus[i] as number) < cpu || (memories[i] as number) < memory) continue;
      const host = hosts[i] as Host;
      if (!this.#placement.fits(pod, host)) continue;
      this.#placement.place(pod, host);
      this.refresh(host);
      return host;
    }
    return undefined;
  }
}
