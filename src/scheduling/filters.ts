import type { Cluster } from "../model/cluster.ts";
import { type ControlPlane, gateIsOn, profileOf } from "../model/control-plane.ts";
import type { Misfit } from "../model/misfit.ts";
import type { Pod, PodShape } from "../model/pod.ts";
import type { Profile } from "../model/profile.ts";
import { AttachLimits } from "./attach-limits.ts";
import { featureMisfit } from "./declared-features.ts";
import { Devices } from "./devices/devices.ts";
import { Domains } from "./domains.ts";
import { EffectiveShapes } from "./effective-shapes.ts";
import { takenPort } from "./host-ports.ts";
import { takenDisk } from "./inline-disks.ts";
import { addedAffinityMisfit, profileAdmits, selectorMisfit, selectsNode } from "./node-affinity.ts";
import type { ClaimRule, MutableNodeInfo, NodeInfos, Reservation, Sign } from "./node-info.ts";
import { PodAffinity } from "./pod-affinity.ts";
import { Spread, spreadLabelMisfit } from "./spread.ts";
import { taintMisfit } from "./taints.ts";
import { TopologyCounts } from "./topology-counts.ts";
import { Volumes } from "./volumes.ts";

/** kube-scheduler's filters, with the counts that they keep about one simulation. */
export class Filters {
  readonly topologyCounts: TopologyCounts;
  readonly domains: Domains;
  readonly devices: Devices;
  readonly shapes: EffectiveShapes;
  readonly #controlPlane: ControlPlane;
  readonly #claimRules: readonly ClaimRule[];
  readonly #attachLimits: AttachLimits;
  readonly #spread: Spread;
  readonly #podAffinity: PodAffinity;

  constructor(cluster: Cluster, hosts: NodeInfos) {
    this.#controlPlane = cluster.controlPlane;
    this.shapes = new EffectiveShapes(cluster);
    this.topologyCounts = new TopologyCounts(cluster, hosts);
    this.domains = new Domains(hosts);
    this.devices = new Devices(cluster, hosts);
    this.#claimRules = [new Volumes(cluster, hosts), this.devices];
    this.#attachLimits = new AttachLimits(cluster);
    this.#spread = new Spread(this.topologyCounts, this.domains);
    this.#podAffinity = new PodAffinity(cluster, this.topologyCounts);
  }

  profileOf(pod: Pod): Profile {
    return profileOf(this.#controlPlane, pod.shape.schedulerName);
  }

  /** Reports a lasting cause, such as a taint, before one that ends when another pod leaves. */
  check(pod: Pod, host: MutableNodeInfo, alone: boolean): Misfit | undefined {
    const shape = this.shapes.of(pod);
    const profile = this.profileOf(pod);
    const { node } = host;
    const misfit =
      (profile.disabledFilters.NodeAffinity
        ? undefined
        : (addedAffinityMisfit(profile, node) ?? selectorMisfit(shape, node))) ??
      taintMisfit(shape, node, profile) ??
      this.#featureMisfit(shape, host) ??
      spreadLabelMisfit(shape, node) ??
      this.#claimMisfit(pod, host) ??
      resourceMisfit(shape, host, this.devices) ??
      this.#neighbourMisfit(pod, shape, host, alone);
    const isDefaultConstraint = misfit?.rule === "spread" && pod.shape.spread.length === 0;
    return isDefaultConstraint ? { ...misfit, profile: profile.schedulerName } : misfit;
  }

  fits(pod: Pod, host: MutableNodeInfo): boolean {
    const shape = this.shapes.of(pod);
    if (host.lacks(shape.requests, this.devices) !== undefined) return false;
    const profile = this.profileOf(pod);
    const { node } = host;
    return (
      (profile.disabledFilters.NodeAffinity || (selectsNode(shape, node) && profileAdmits(profile, node))) &&
      !taintMisfit(shape, node, profile) &&
      !this.#featureMisfit(shape, host) &&
      !spreadLabelMisfit(shape, node) &&
      !this.#neighbourMisfit(pod, shape, host, false) &&
      !this.#claimMisfit(pod, host)
    );
  }

  /** The second pass, for a pod that fits without the host's nominees. `assume` puts one of them on the host. */
  checkWithNominatedPods(
    pod: Pod,
    host: MutableNodeInfo,
    alone: boolean,
    nominees: readonly Pod[],
    assume: (nominee: Pod) => void,
  ): Misfit | undefined {
    const shape = this.shapes.of(pod);
    const heedsTerms = this.#podAffinity.concerns(pod);
    nominees.forEach(assume);
    return (
      resourceMisfit(shape, host, this.devices) ??
      this.#neighbourMisfit(pod, shape, host, alone, heedsTerms) ??
      (alone ? undefined : this.#spread.checkEmptySelectors(shape, nominees))
    );
  }

  reserve(pod: Pod, host: MutableNodeInfo): Reservation[] {
    const reservations: Reservation[] = [];
    for (const rule of this.#claimRules) {
      const reservation = rule.reserve(pod, host);
      if (reservation) reservations.push(reservation);
    }
    return reservations;
  }

  moved(pod: Pod, host: MutableNodeInfo, sign: Sign): void {
    this.topologyCounts.moved(pod, host.node, sign);
    this.#podAffinity.moved(pod, host.node, sign);
  }

  #claimMisfit(pod: Pod, host: MutableNodeInfo): Misfit | undefined {
    for (const rule of this.#claimRules) {
      const misfit = rule.check(pod, host);
      if (misfit) return misfit;
    }
    return undefined;
  }

  #featureMisfit(shape: PodShape, host: MutableNodeInfo): Misfit | undefined {
    const applies = shape.requiredFeatures && gateIsOn(this.#controlPlane, "NodeDeclaredFeatures");
    return applies ? featureMisfit(shape, host) : undefined;
  }

  #neighbourMisfit(
    pod: Pod,
    shape: PodShape,
    host: MutableNodeInfo,
    alone: boolean,
    heedsTerms = true,
  ): Misfit | undefined {
    const off = this.profileOf(pod).disabledFilters;
    const port = takenPort(shape, host);
    if (port) return { rule: "host-port", port };
    const disk = off.VolumeRestrictions ? undefined : takenDisk(shape, host);
    if (disk) return { rule: "disk-conflict", disk: disk.id };
    const terms = heedsTerms && !off.InterPodAffinity ? this.#podAffinity : undefined;
    const near =
      (off.NodeVolumeLimits ? undefined : this.#attachLimits.check(pod, host)) ??
      terms?.checkAntiAffinity(pod, host.node, alone);
    if (near || alone) return near;
    return this.#spread.check(pod, shape, host.node) ?? terms?.checkAffinity(pod, host.node);
  }
}

function resourceMisfit(shape: PodShape, host: MutableNodeInfo, devices: Devices): Misfit | undefined {
  const resource = host.lacks(shape.requests, devices);
  if (resource === undefined) return undefined;
  return { rule: "resource", resource, needed: shape.requests[resource] ?? 1, free: host.free(resource) };
}
