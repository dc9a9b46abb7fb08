/** The PodGroups and Workloads of scheduling.k8s.io, in all of their versions. */
import type { PodGroupRef } from "../../model/pod.ts";
import type { PodGroup, PodGroupPolicy, Workload } from "../../model/pod-group.ts";
import type { ApiObject } from "../wire/format.ts";
import type { ApiPodSpec } from "./api.ts";
import { pathOf } from "./metadata.ts";

interface ApiPolicy {
  readonly basic?: object;
  readonly gang?: { readonly minCount?: number };
}

interface ApiPodGroup extends ApiObject {
  readonly spec?: {
    readonly schedulingPolicy?: ApiPolicy;
    readonly schedulingConstraints?: { readonly topology?: readonly { readonly key?: string }[] };
    /** `Pod` or `PodGroup` in 1.36, and an object from 1.37. */
    readonly disruptionMode?: string | { readonly single?: object; readonly all?: object };
    readonly priority?: number;
  };
}

interface ApiWorkload extends ApiObject {
  readonly spec?: { readonly podGroups?: readonly { readonly name?: string; readonly policy?: ApiPolicy }[] };
}

/** The fields of a PodGroup's spec that Bellows models, or that bear only on preemption or tell where it came from. */
const UNDERSTOOD_FIELDS = `disruptionMode podGroupTemplateRef preemptionPolicy priority priorityClassName
  schedulingConstraints schedulingPolicy workloadRef`.split(/\s+/);

export function podGroupRefOf({ schedulingGroup, workloadRef }: ApiPodSpec = {}): PodGroupRef | undefined {
  if (schedulingGroup?.podGroupName) return { name: schedulingGroup.podGroupName };
  if (!workloadRef?.name) return undefined;
  const { name, podGroup = "", podGroupReplicaKey } = workloadRef;
  return { name: podGroup, workload: name, replicaKey: podGroupReplicaKey || undefined };
}

const fieldsBeyond = (known: readonly string[], path: string, object: object | undefined): string[] =>
  Object.entries(object ?? {}).flatMap(([name, value]) =>
    known.includes(name) || value == null ? [] : `${path}.${name}`,
  );

function projectPolicy(path: string, policy: ApiPolicy | undefined, others: readonly string[] = []): PodGroupPolicy {
  const minCount = policy?.gang?.minCount;
  if (policy?.gang && !(Number.isInteger(minCount) && Number(minCount) > 0)) {
    throw new Error(`${path}.gang.minCount is not a positive whole number`);
  }
  const unmodelled = [
    ...others,
    ...fieldsBeyond(["basic", "gang"], path, policy),
    ...fieldsBeyond([], `${path}.basic`, policy?.basic),
    ...fieldsBeyond(["minCount"], `${path}.gang`, policy?.gang),
  ].sort();
  return { minCount: policy?.basic ? 0 : minCount, unmodelled: unmodelled.length > 0 ? unmodelled : undefined };
}

export function projectPodGroup(podGroup: ApiPodGroup): PodGroup {
  const { schedulingPolicy, schedulingConstraints, disruptionMode: mode, priority } = podGroup.spec ?? {};
  const [topology, further] = schedulingConstraints?.topology ?? [];
  const unmodelled = [
    ...fieldsBeyond(UNDERSTOOD_FIELDS, "spec", podGroup.spec),
    ...fieldsBeyond(["topology"], "spec.schedulingConstraints", schedulingConstraints),
    ...fieldsBeyond(["key"], "spec.schedulingConstraints.topology[0]", topology),
    ...(further ? ["spec.schedulingConstraints.topology[1]"] : []),
  ];
  return {
    key: pathOf(podGroup),
    ...projectPolicy("spec.schedulingPolicy", schedulingPolicy, unmodelled),
    topologyKey: topology?.key || undefined,
    // A mode that is not known is taken to be the stricter.
    disruptedTogether: typeof mode === "string" ? mode !== "Pod" : mode != null && !mode.single,
    priority,
  };
}

export const projectWorkload = (workload: ApiWorkload): Workload => ({
  key: pathOf(workload),
  podGroups: (workload.spec?.podGroups ?? []).map(({ name = "", policy }, i) => ({
    name,
    ...projectPolicy(`spec.podGroups[${i}].policy`, policy),
  })),
});
