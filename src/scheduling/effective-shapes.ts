import type { Cluster } from "../model/cluster.ts";
import { gateIsTurnedOff, profileOf } from "../model/control-plane.ts";
import { internShape } from "../model/intern.ts";
import { type Selector, selects } from "../model/labels.ts";
import type { Pod, PodShape, SpreadConstraint } from "../model/pod.ts";
import { type DefaultConstraint, type Profile, SYSTEM_CONSTRAINTS } from "../model/profile.ts";
import { isNumeric } from "../model/taints.ts";
import { ownerResourceOf, type Service } from "../model/workloads.ts";
import { getOrCreate, textOf } from "./memo.ts";

const NATIVE_RESOURCE = /^[^/]*$|kubernetes\.io\//;

/** Only extended resources can be ignored. */
const isIgnored = ({ ignoredResources, ignoredResourceGroups }: Profile, name: string): boolean =>
  !NATIVE_RESOURCE.test(name) &&
  (ignoredResources.includes(name) || ignoredResourceGroups.includes(name.slice(0, name.indexOf("/"))));

/**
 * A pod's shape as the filters see it under its profile: with the default spread constraints that are required, and
 * without ignored resources and the rules of disabled filters. On a node, the pod still holds all that its own shape has.
 */
export class EffectiveShapes {
  readonly #cluster: Cluster;
  readonly #dropsNumericTolerations: boolean;
  readonly #byPod = new Map<Pod, PodShape>();
  readonly #byShapeAndSelector = new Map<string, PodShape>();
  #servicesByNamespace: Map<string, Service[]> | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#dropsNumericTolerations = gateIsTurnedOff(cluster.controlPlane, "TaintTolerationComparisonOperators");
  }

  of(pod: Pod): PodShape {
    if (!this.#cluster.controlPlane.profiles && !this.#dropsNumericTolerations) return pod.shape;
    return getOrCreate(this.#byPod, pod, this.#find);
  }

  /** The profile's default constraints for a pod that has none of its own. They need a controller or a Service. */
  defaultSpreadOf(pod: Pod, profile: Profile): SpreadConstraint[] {
    const selector = this.#defaultSelector(pod);
    const constraints: readonly DefaultConstraint[] = profile.defaultConstraints ?? SYSTEM_CONSTRAINTS;
    return selector ? constraints.map((constraint) => ({ selector, ...constraint })) : [];
  }

  #defaultSelector({ shape, labels, traits: { owner } }: Pod): Selector | undefined {
    const kind = ownerResourceOf(owner);
    const counts = owner && kind && kind !== "jobs" && kind !== "daemonsets";
    let selector = (counts ? this.#cluster.get(kind, `${shape.namespace}/${owner.name}`)?.selector : undefined) ?? [];
    // Services are watched only with a configuration file. A command lists them always, and must answer as the process would.
    for (const service of this.#cluster.controlPlane.profiles ? this.#servicesIn(shape.namespace) : []) {
      if (selects(service.selector, labels)) selector = [...selector, ...service.selector];
    }
    return selector.length > 0 ? selector : undefined;
  }

  #servicesIn(namespace: string): readonly Service[] {
    if (!this.#servicesByNamespace) {
      this.#servicesByNamespace = new Map();
      for (const service of this.#cluster.all("services").values()) {
        getOrCreate(this.#servicesByNamespace, service.namespace, () => []).push(service);
      }
    }
    return this.#servicesByNamespace.get(namespace) ?? [];
  }

  readonly #find = (pod: Pod): PodShape => {
    const { shape } = pod;
    const profile = profileOf(this.#cluster.controlPlane, shape.schedulerName);
    const takesDefaults = shape.spread.length === 0 && profile.defaultConstraints?.some(({ required }) => required);
    const spread = takesDefaults ? this.defaultSpreadOf(pod, profile) : shape.spread;
    return getOrCreate(this.#byShapeAndSelector, `${shape.id}|${textOf(spread[0]?.selector)}`, () => {
      const off = profile.disabledFilters;
      const effective = internShape({
        ...shape,
        requests: Object.fromEntries(Object.entries(shape.requests).filter(([name]) => !isIgnored(profile, name))),
        spread: off.PodTopologySpread ? [] : spread,
        ...(this.#dropsNumericTolerations && { tolerations: shape.tolerations.filter((each) => !isNumeric(each)) }),
        ...(off.NodePorts && { hostPorts: [] }),
        ...(off.InterPodAffinity && { affinity: [], antiAffinity: [] }),
        ...(off.NodeDeclaredFeatures && { requiredFeatures: undefined }),
      });
      return effective.id === shape.id ? shape : effective;
    });
  };
}
