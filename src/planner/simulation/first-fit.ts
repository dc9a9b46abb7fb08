import type { Pod } from "../../model/pod.ts";
import { amountOf, CPU, MEMORY } from "../../model/resources.ts";
import type { ClusterSimulation, NodeInfo } from "../../scheduling/cluster-simulation.ts";

/** The share of the host's CPU that is free, by which hosts are put in order. */
export const freeShareOf = (simulation: ClusterSimulation, host: NodeInfo): number =>
  simulation.free(host, CPU) / (amountOf(host.node.allocatable, CPU) || 1);

/**
 * Hosts in order of preference, for first fit. Free CPU and memory are kept in flat arrays, which rules out
 * most hosts without running a filter. The figures may be too high, never too low: `refresh` after freeing room.
 */
export class FirstFitIndex {
  readonly #simulation: ClusterSimulation;
  readonly #hosts: NodeInfo[] = [];
  readonly #indexes = new Map<NodeInfo, number>();
  readonly #cpu: number[] = [];
  readonly #memory: number[] = [];

  constructor(simulation: ClusterSimulation, hosts: Iterable<NodeInfo>) {
    this.#simulation = simulation;
    for (const host of hosts) this.add(host);
  }

  get hosts(): readonly NodeInfo[] {
    return this.#hosts;
  }

  add(host: NodeInfo): void {
    this.#indexes.set(host, this.#hosts.push(host) - 1);
    this.refresh(host);
  }

  refresh(host: NodeInfo): void {
    const index = this.#indexes.get(host);
    if (index === undefined) return;
    this.#cpu[index] = Math.max(0, this.#simulation.free(host, CPU));
    this.#memory[index] = Math.max(0, this.#simulation.free(host, MEMORY));
  }

  /** Passes the host over until it is refreshed. */
  close(host: NodeInfo): void {
    const index = this.#indexes.get(host);
    if (index !== undefined) this.#cpu[index] = -1;
  }

  /** Places the pod on the first host that takes it, starting at `from` and wrapping round. */
  assume(pod: Pod, from?: NodeInfo): NodeInfo | undefined {
    const [cpus, memories, hosts] = [this.#cpu, this.#memory, this.#hosts];
    const [cpu, memory] = [amountOf(pod.shape.requests, CPU), amountOf(pod.shape.requests, MEMORY)];
    const start = (from && this.#indexes.get(from)) ?? 0;
    for (let left = hosts.length, i = start; left > 0; left--, i = i + 1 < hosts.length ? i + 1 : 0) {
      if ((cpus[i] as number) < cpu || (memories[i] as number) < memory) continue;
      const host = hosts[i] as NodeInfo;
      if (!this.#simulation.fits(pod, host)) continue;
      this.#simulation.assumePod(pod, host);
      this.refresh(host);
      return host;
    }
    return undefined;
  }
}
