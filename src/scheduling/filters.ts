import type { Cluster } from "../model/cluster.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Pod } from "../model/pod.ts";
import { AttachLimits } from "./attach-limits.ts";
import { Census } from "./census.ts";
import { Devices } from "./devices/devices.ts";
import { Domains } from "./domains.ts";
import type { ClaimRule, HostState, Hosts, Reservation, Sign } from "./host.ts";
import { takenPort } from "./host-ports.ts";
import { takenDisk } from "./inline-disks.ts";
import { selectorMisfit, selectsNode } from "./node-affinity.ts";
import { PodAffinity } from "./pod-affinity.ts";
import { Spread, spreadLabelMisfit } from "./spread.ts";
import { barringTaint, cordonBars, taintMisfit } from "./taints.ts";
import { Volumes } from "./volumes.ts";

/** kube-scheduler's filters, with the counts that they keep about one placement. */
export class Filters {
  readonly census: Census;
  readonly domains: Domains;
  readonly devices: Devices;
  readonly #claimRules: readonly ClaimRule[];
  readonly #attachLimits: AttachLimits;
  readonly #spread: Spread;
  readonly #podAffinity: PodAffinity;

  constructor(cluster: Cluster, hosts: Hosts) {
    this.census = new Census(cluster, hosts);
    this.domains = new Domains(hosts);
    this.devices = new Devices(cluster, hosts);
    this.#claimRules = [new Volumes(cluster, hosts), this.devices];
    this.#attachLimits = new AttachLimits(cluster);
    this.#spread = new Spread(this.census, this.domains);
    this.#podAffinity = new PodAffinity(cluster, this.census);
  }

  /** Lasting causes come first: they explain more than those that pass with the next pod to leave. */
  check(pod: Pod, host: HostState, alone: boolean): Misfit | undefined {
    const { shape } = pod;
    return (
      selectorMisfit(shape, host.node) ??
      taintMisfit(shape, host.node) ??
      spreadLabelMisfit(shape, host.node) ??
      this.#claimMisfit(pod, host) ??
      resourceMisfit(pod, host) ??
      this.#neighbourMisfit(pod, host, alone)
    );
  }

  fits(pod: Pod, host: HostState): boolean {
    const { shape } = pod;
    const { node } = host;
    return (
      host.lacks(shape.requests) === undefined &&
      selectsNode(shape, node) &&
      !cordonBars(shape, node) &&
      !barringTaint(shape, node) &&
      !spreadLabelMisfit(shape, node) &&
      !this.#neighbourMisfit(pod, host, false) &&
      !this.#claimMisfit(pod, host)
    );
  }

  /** The second pass, for a pod that fits without the host's nominees. `seat` puts one of them on the host. */
  checkBeside(
    pod: Pod,
    host: HostState,
    alone: boolean,
    nominees: readonly Pod[],
    seat: (nominee: Pod) => void,
  ): Misfit | undefined {
    const heedsTerms = this.#podAffinity.concerns(pod);
    nominees.forEach(seat);
    return (
      resourceMisfit(pod, host) ??
      this.#neighbourMisfit(pod, host, alone, heedsTerms) ??
      (alone ? undefined : this.#spread.checkEmptySelectors(pod, nominees))
    );
  }

  reserve(pod: Pod, host: HostState): Reservation[] {
    const reservations: Reservation[] = [];
    for (const rule of this.#claimRules) {
      const reservation = rule.reserve(pod, host);
      if (reservation) reservations.push(reservation);
    }
    return reservations;
  }

  moved(pod: Pod, host: HostState, sign: Sign): void {
    this.census.moved(pod, host.node, sign);
    this.#podAffinity.moved(pod, host.node, sign);
  }

  #claimMisfit(pod: Pod, host: HostState): Misfit | undefined {
    for (const rule of this.#claimRules) {
      const misfit = rule.check(pod, host);
      if (misfit) return misfit;
    }
    return undefined;
  }

  #neighbourMisfit(pod: Pod, host: HostState, alone: boolean, heedsTerms = true): Misfit | undefined {
    const port = takenPort(pod.shape, host);
    if (port) return { rule: "host-port", port };
    const disk = takenDisk(pod.shape, host);
    if (disk) return { rule: "disk-conflict", disk: disk.id };
    const near =
      this.#attachLimits.check(pod, host) ??
      (heedsTerms ? this.#podAffinity.checkAntiAffinity(pod, host.node, alone) : undefined);
    if (near || alone) return near;
    return this.#spread.check(pod, host.node) ?? this.#podAffinity.checkAffinity(pod, host.node);
  }
}

function resourceMisfit({ shape }: Pod, host: HostState): Misfit | undefined {
  const resource = host.lacks(shape.requests);
  if (resource === undefined) return undefined;
  return { rule: "resource", resource, needed: shape.requests[resource] ?? 1, free: host.free(resource) };
}
