/** What a cluster adds to a workload that is applied. The planner reads only pods, which have all of it already. */
import type { ApiContainer, ApiPodSpec, ApiToleration, Quantities } from "../kube/project/api.ts";
import { namespaceOf, pathOf } from "../kube/project/metadata.ts";
import type { ApiObject } from "../kube/wire/format.ts";
import type { Labels } from "../model/labels.ts";

interface ApiLimit {
  readonly type?: string;
  readonly default?: Quantities;
  readonly defaultRequest?: Quantities;
  readonly max?: Quantities;
  readonly min?: Quantities;
}

/** The fields that are read, of all the kinds below. */
export interface AdmissionObject extends ApiObject {
  readonly value?: number | undefined;
  readonly globalDefault?: boolean | undefined;
  readonly preemptionPolicy?: string | undefined;
  readonly overhead?: { readonly podFixed?: Quantities } | undefined;
  readonly scheduling?: { readonly nodeSelector?: Labels; readonly tolerations?: readonly ApiToleration[] } | undefined;
  readonly spec?: {
    readonly limits?: readonly ApiLimit[] | undefined;
    readonly scaleTargetRef?: { readonly kind?: string; readonly name?: string } | undefined;
    readonly minReplicas?: number | undefined;
    readonly maxReplicas?: number | undefined;
  };
}

/** The path of each kind's collection. */
export const ADMISSION_PATHS = {
  PriorityClass: "/apis/scheduling.k8s.io/v1/priorityclasses",
  RuntimeClass: "/apis/node.k8s.io/v1/runtimeclasses",
  LimitRange: "/api/v1/limitranges",
  HorizontalPodAutoscaler: "/apis/autoscaling/v1/horizontalpodautoscalers",
};

export const isAdmissionKind = (kind: unknown): boolean => Object.hasOwn(ADMISSION_PATHS, String(kind));

/** A snapshot keeps the result, so annotations and all else that may be secret are left out. */
export function trimmed(object: AdmissionObject): AdmissionObject {
  const { kind = "", metadata, value, globalDefault, preemptionPolicy, overhead, scheduling } = object;
  const { limits, scaleTargetRef, minReplicas, maxReplicas } = object.spec ?? {};
  const namespace = kind.endsWith("Class") ? "" : namespaceOf(object);
  const spec = { limits, scaleTargetRef, minReplicas, maxReplicas };
  const identity = { kind, metadata: { name: metadata?.name ?? "", namespace } };
  return { ...identity, value, globalDefault, preemptionPolicy, overhead, scheduling, spec };
}

/** The API server fills each of a LimitRange's defaults from its other fields. */
const defaultRequestsOf = (limit: ApiLimit): Quantities =>
  limit.type === "Container" ? { ...limit.min, ...limit.max, ...limit.default, ...limit.defaultRequest } : {};

export type AdmittedSpec = ApiPodSpec & { readonly runtimeClassName?: string };

export class Admission {
  readonly #objects: readonly AdmissionObject[];

  /** Of two objects with one name, the later counts. */
  constructor(objects: readonly AdmissionObject[]) {
    const named = objects.map(trimmed).filter(({ metadata }) => metadata?.name);
    this.#objects = [...new Map(named.map((object) => [`${object.kind} ${pathOf(object)}`, object])).values()];
  }

  /** The spec as the API server would store it, and the classes that it names and that are not known. */
  admit(spec: AdmittedSpec, namespace: string): { spec: ApiPodSpec; unknown: string[] } {
    const { priorityClassName, runtimeClassName } = spec;
    const priority = this.#all("PriorityClass").find(({ metadata, globalDefault }) =>
      priorityClassName ? metadata?.name === priorityClassName : globalDefault,
    );
    const runtime = this.#all("RuntimeClass").find(({ metadata }) => metadata?.name === runtimeClassName);
    if (priority && !Number.isInteger(priority.value))
      throw new Error(`the value of PriorityClass ${priority.metadata?.name} is not a whole number`);

    const limits = this.#all("LimitRange", namespace).flatMap((range) => range.spec?.limits ?? []);
    const defaults: Quantities = Object.assign({}, ...limits.map(defaultRequestsOf).reverse());
    // A container's own limit stands in for its request before any LimitRange is asked.
    const filled = ({ resources, ...container }: ApiContainer): ApiContainer => ({
      ...container,
      resources: { requests: { ...defaults, ...resources?.limits, ...resources?.requests } },
    });
    const admitted: ApiPodSpec = {
      ...spec,
      ...(Array.isArray(spec.containers) && { containers: spec.containers.map(filled) }),
      ...(spec.initContainers && { initContainers: spec.initContainers.map(filled) }),
      ...(priority?.value !== undefined && { priority: priority.value }),
      ...(priority?.preemptionPolicy && { preemptionPolicy: priority.preemptionPolicy }),
      ...(runtime?.overhead?.podFixed && { overhead: runtime.overhead.podFixed }),
      ...(runtime?.scheduling && {
        nodeSelector: { ...spec.nodeSelector, ...runtime.scheduling.nodeSelector },
        tolerations: [...(spec.tolerations ?? []), ...(runtime.scheduling.tolerations ?? [])],
      }),
    };
    const isKnown = priority !== undefined || spec.priority !== undefined || priorityClassName?.startsWith("system-");
    const unknown = [
      ...(priorityClassName && !isKnown ? [`PriorityClass ${priorityClassName}`] : []),
      ...(runtimeClassName && !runtime ? [`RuntimeClass ${runtimeClassName}`] : []),
    ];
    return { spec: admitted, unknown };
  }

  /** The bounds of the HorizontalPodAutoscaler that scales a workload. */
  boundsOf(kind: string, namespace: string, name: string): { min: number; max: number } | undefined {
    const { spec } =
      this.#all("HorizontalPodAutoscaler", namespace).find(
        (each) => each.spec?.scaleTargetRef?.kind === kind && each.spec.scaleTargetRef.name === name,
      ) ?? {};
    if (!spec) return undefined;
    const [min, max] = [spec.minReplicas ?? 1, spec.maxReplicas ?? Number.NaN];
    if (Number.isInteger(min) && Number.isInteger(max) && min >= 0 && min <= max) return { min, max };
    throw new Error("its HorizontalPodAutoscaler needs whole numbers in minReplicas and maxReplicas, the lower first");
  }

  #all(kind: keyof typeof ADMISSION_PATHS, namespace = ""): AdmissionObject[] {
    return this.#objects.filter((object) => object.kind === kind && object.metadata?.namespace === namespace);
  }
}
