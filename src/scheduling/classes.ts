import type { Cluster } from "../model/cluster.ts";
import { type Labels, labelOf } from "../model/labels.ts";
import type { Pod, PodShape } from "../model/pod.ts";
import { CPU, MEMORY } from "../model/resources.ts";
import { AvailableVolumes } from "./available-volumes.ts";
import { type ClaimNeed, claimKeyOf, claimNeeds } from "./claims.ts";
import { deviceReader } from "./devices/needs.ts";
import { EffectiveShapes } from "./effective-shapes.ts";
import { getOrCreate, textOf } from "./memo.ts";
import { Tally } from "./tally.ts";
import { placeLabelsOf } from "./volume-topology.ts";

/** Groups the pods that the scheduler's filters cannot tell apart, in order of first appearance. */
export function classify(cluster: Cluster, pods: Iterable<Pod>): Pod[][] {
  const all = [...pods];
  const traitsOf = traitReader(cluster, all);
  const classes = new Map<string, Pod[]>();
  for (const pod of all) {
    getOrCreate(classes, `${pod.shape.id}|${pod.nominatedNodeName ?? ""}|${traitsOf(pod)}`, () => []).push(pod);
  }
  return [...classes.values()];
}

/** With fewer pods, checking each is cheaper than finding those that could share a check. */
const FEWEST_TO_GROUP = 64;

/**
 * Groups pods that have the same constraints and differ at most in CPU and memory. Returns, for each pod, the index of
 * the first pod of its group.
 */
export function groupByConstraints(cluster: Cluster, pods: readonly Pod[]): number[] {
  if (pods.length < FEWEST_TO_GROUP) return pods.map((_, i) => i);
  const traitsOf = traitReader(cluster, pods);
  const firsts = new Map<string, number>();
  return pods.map((pod, i) => getOrCreate(firsts, `${rulesOf(pod.shape)}|${traitsOf(pod)}`, () => i));
}

function rulesOf(shape: PodShape): string {
  const requests = { ...shape.requests, [CPU]: 0, [MEMORY]: 0 };
  return JSON.stringify({ ...shape, id: "", priority: 0, requests, scoringRequests: undefined });
}

/** Describes what the filters read of a pod besides its shape. */
function traitReader(cluster: Cluster, pods: readonly Pod[]): (pod: Pod) => string {
  const effective = new EffectiveShapes(cluster);
  const labelTraits = labelReader(cluster, pods, effective);
  const claimTraits = claimReader(cluster, pods);
  const deviceTraits = deviceReader(cluster, pods);
  const profileTraits = (pod: Pod): string => (pod.shape.spread.length > 0 ? "" : textOf(effective.of(pod).spread[0]));
  return (pod) => `${profileTraits(pod)}|${labelTraits(pod.labels)}|${claimTraits(pod)}|${deviceTraits(pod)}`;
}

/** Reduces labels to the keys and values that some selector reads, so that other labels do not split a class. */
function labelReader(cluster: Cluster, pods: readonly Pod[], effective: EffectiveShapes): (labels: Labels) => string {
  const shapes = new Set<PodShape>(cluster.podsWithAntiAffinity.keys());
  for (const holders of [pods, cluster.unboundPods, cluster.all("daemonsets").values()]) {
    for (const { shape } of holders) shapes.add(shape);
  }
  for (const pod of pods) shapes.add(effective.of(pod));
  const named = new Map<string, Set<string>>();
  for (const { affinity, antiAffinity, spread } of shapes) {
    for (const { selector = [] } of [...affinity, ...antiAffinity, ...spread]) {
      for (const { key, values } of selector) {
        const known = getOrCreate(named, key, () => new Set());
        for (const value of values) known.add(value);
      }
    }
  }
  return (labels) => {
    const seen: string[] = [];
    for (const key in labels) {
      const values = named.get(key);
      const value = labelOf(labels, key) ?? "";
      if (values) seen.push(values.has(value) ? `${key}=${value}` : key);
    }
    return seen.sort().join();
  };
}

/** Reduces a pod's claims to what they require of a node. A claim that several pods share is described by its name. */
function claimReader(cluster: Cluster, pods: readonly Pod[]): (pod: Pod) => string {
  const unboundUsers = new Tally();
  for (const pod of new Set([...pods, ...cluster.unboundPods])) {
    if (pod.nodeName === undefined) for (const use of pod.volumes) unboundUsers.add(claimKeyOf(pod, use), 1);
  }
  let stock: AvailableVolumes | undefined;
  const describe = (need: ClaimNeed): unknown => {
    if (need.kind === "blocked") return need.why;
    const { claim } = need;
    if (unboundUsers.of(claim.key) + cluster.podsUsingClaim(claim.key).size > 1) return claim.key;
    if (need.kind === "bound")
      return [need.volume.driver, textOf(need.volume.nodeAffinity), placeLabelsOf(need.volume)];
    const reserved = (stock ??= new AvailableVolumes(cluster)).reservedFor(claim);
    const { className, bytes, accessModes, volumeMode, selector, selectedNode } = claim;
    return [className, bytes, accessModes, volumeMode, selector, selectedNode, reserved?.key];
  };
  return (pod) => (pod.volumes.length === 0 ? "" : JSON.stringify(claimNeeds(cluster, pod).map(describe)));
}
