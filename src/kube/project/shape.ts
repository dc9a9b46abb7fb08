import { internShape, PLAIN_SHAPE } from "../../model/intern.ts";
import { type Labels, labelOf, type Selector } from "../../model/labels.ts";
import type { HostPort, InlineDisk, PodAffinityTerm, PodShape, SpreadConstraint, Weighted } from "../../model/pod.ts";
import type { Toleration } from "../../model/taints.ts";
import type {
  ApiAffinityTerm,
  ApiPodAffinity,
  ApiPodSpec,
  ApiPodStatus,
  ApiPodVolume,
  ApiSpreadConstraint,
  ApiToleration,
} from "./api.ts";
import { requiredFeaturesOf, TOLERATION_OPERATORS, unmodelledFieldsOf } from "./features.ts";
import { labelsIn, oneOf } from "./metadata.ts";
import { effectiveRequests, isSidecar } from "./requests.ts";
import { labelSelector, nodeSelector, nodeSelectorTerm } from "./selectors.ts";
import { likeTheLast, NONE, orNone, sorted } from "./share.ts";

export interface ShapeContext {
  readonly namespace: string;
  readonly labels: Labels;
  readonly status?: ApiPodStatus | undefined;
  /** A bound DaemonSet pod, whose affinity only names its node. Keeping that would give each a shape of its own. */
  readonly pinned?: boolean;
  /** A template, to whose affinity terms the API server has yet to add the pod's own labels. */
  readonly template?: boolean;
}

export const TAINT_EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"] as const;

// No right to read PriorityClasses is needed for pods; a template knows only the two built-in ones.
const BUILT_IN_PRIORITIES = new Map([
  ["system-cluster-critical", 2_000_000_000],
  ["system-node-critical", 2_000_001_000],
]);

/** Narrows a selector by the pod's own value for each of `keys` that it has. */
function withOwnLabels(
  selector: Selector | undefined,
  keys: readonly string[] | undefined,
  operator: "In" | "NotIn",
  labels: Labels,
): Selector | undefined {
  if (!selector || !keys) return selector;
  const added = keys.flatMap((key) => {
    const value = labelOf(labels, key);
    const present = selector.some((r) => r.key === key && r.operator === operator && r.values.join() === value);
    return value === undefined || present ? [] : { key, operator, values: [value] };
  });
  return [...selector, ...added];
}

function affinityTerm(term: ApiAffinityTerm, { namespace, labels, template }: ShapeContext): PodAffinityTerm {
  let selector = labelSelector(term.labelSelector);
  if (template) {
    selector = withOwnLabels(selector, term.matchLabelKeys, "In", labels);
    selector = withOwnLabels(selector, term.mismatchLabelKeys, "NotIn", labels);
  }
  const namespaceSelector = labelSelector(term.namespaceSelector);
  const namespaces = term.namespaces?.length || namespaceSelector ? orNone(term.namespaces) : [namespace];
  return { selector, namespaces, namespaceSelector, topologyKey: term.topologyKey ?? "" };
}

const requiredTerms = (affinity: ApiPodAffinity | undefined, context: ShapeContext): readonly PodAffinityTerm[] =>
  orNone(affinity?.requiredDuringSchedulingIgnoredDuringExecution?.map((term) => affinityTerm(term, context)));

function preferredTerms(
  affinity: ApiPodAffinity | undefined,
  sign: 1 | -1,
  context: ShapeContext,
): Weighted<PodAffinityTerm>[] {
  return (affinity?.preferredDuringSchedulingIgnoredDuringExecution ?? NONE).map(({ weight = 1, podAffinityTerm }) => ({
    weight: sign * weight,
    term: affinityTerm(podAffinityTerm ?? {}, context),
  }));
}

const spreadConstraint = (constraint: ApiSpreadConstraint, labels: Labels): SpreadConstraint => ({
  selector: withOwnLabels(labelSelector(constraint.labelSelector), constraint.matchLabelKeys, "In", labels),
  topologyKey: constraint.topologyKey ?? "",
  maxSkew: constraint.maxSkew ?? 1,
  minDomains: constraint.minDomains ?? 1,
  required: constraint.whenUnsatisfiable !== "ScheduleAnyway",
  honorsAffinity: constraint.nodeAffinityPolicy !== "Ignore",
  honorsTaints: constraint.nodeTaintsPolicy === "Honor",
});

function tolerationsOf(stated: readonly ApiToleration[] | undefined): readonly Toleration[] {
  const tolerations: Toleration[] = [];
  for (const toleration of stated ?? NONE) {
    const operator = oneOf(TOLERATION_OPERATORS, toleration.operator || "Equal");
    const effect = toleration.effect ? oneOf(TAINT_EFFECTS, toleration.effect) : "";
    // One that is not understood tolerates nothing, as in the scheduler.
    if (!operator || effect === undefined) continue;
    tolerations.push({ key: toleration.key ?? "", operator, value: String(toleration.value ?? ""), effect });
  }
  return orNone(tolerations);
}

function hostPortsOf({ containers, initContainers, hostNetwork }: ApiPodSpec): readonly HostPort[] {
  const hostPorts: HostPort[] = [];
  for (const { ports } of [...(initContainers?.filter(isSidecar) ?? NONE), ...(containers ?? NONE)]) {
    for (const { hostPort, containerPort, protocol, hostIP } of ports ?? NONE) {
      const port = hostPort || (hostNetwork && containerPort);
      if (port) hostPorts.push({ ip: hostIP || "0.0.0.0", protocol: protocol || "TCP", port });
    }
  }
  return orNone(hostPorts);
}

function inlineDisk(volume: ApiPodVolume): InlineDisk | readonly never[] {
  const { awsElasticBlockStore: ebs, gcePersistentDisk: pd, azureDisk, iscsi, rbd } = volume;
  const readOnly = (ebs ?? pd ?? azureDisk ?? iscsi ?? rbd)?.readOnly ?? false;
  if (ebs) return { kind: "aws-ebs", id: ebs.volumeID ?? "", readOnly };
  if (pd) return { kind: "gce-pd", id: pd.pdName ?? "", readOnly };
  if (azureDisk) return { kind: "azure-disk", id: azureDisk.diskURI ?? "", readOnly };
  if (iscsi) return { kind: "iscsi", id: iscsi.iqn ?? "", readOnly };
  return rbd ? { kind: "rbd", id: `${rbd.pool || "rbd"}/${rbd.image}`, readOnly } : NONE;
}

const hasInlineDisk = (volume: ApiPodVolume): boolean => inlineDisk(volume) !== NONE;

/** Replicas differ in their node and in the name of their token's volume, neither of which is of the shape. */
export function projectShape(spec: ApiPodSpec, context: ShapeContext): PodShape {
  const volumes = orNone(spec.volumes?.filter(hasInlineDisk));
  // A spread that adds a field would give each copy a hidden class of its own.
  return shapeLikeTheLast([Object.assign({}, spec, { nodeName: "", volumes }), context]);
}

const shapeLikeTheLast = likeTheLast(([spec, context]: readonly [ApiPodSpec, ShapeContext]) => shapeOf(spec, context));

function shapeOf(spec: ApiPodSpec, context: ShapeContext): PodShape {
  const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const { requests, scoringRequests } = effectiveRequests(spec, context.status);
  return internShape({
    namespace: context.namespace,
    schedulerName: spec.schedulerName || PLAIN_SHAPE.schedulerName,
    priority: spec.priority ?? BUILT_IN_PRIORITIES.get(spec.priorityClassName ?? "") ?? 0,
    preempts: spec.preemptionPolicy !== "Never",
    requests,
    scoringRequests,
    containerScoringRequests: spec.resources?.requests && effectiveRequests({ ...spec, resources: {} }).scoringRequests,
    nodeSelector: sorted(labelsIn("nodeSelector", spec.nodeSelector)),
    nodeAffinity: context.pinned
      ? undefined
      : nodeSelector(nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution),
    preferredNodeAffinity: orNone(
      nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution?.map(({ weight = 1, preference }) => ({
        weight,
        term: nodeSelectorTerm(preference),
      })),
    ),
    tolerations: tolerationsOf(spec.tolerations),
    hostPorts: hostPortsOf(spec),
    claimTemplates: spec.resourceClaims?.length
      ? spec.resourceClaims.map((claim) => claim.resourceClaimTemplateName ?? "")
      : undefined,
    affinity: requiredTerms(podAffinity, context),
    antiAffinity: requiredTerms(podAntiAffinity, context),
    preferredAffinity: orNone([
      ...preferredTerms(podAffinity, 1, context),
      ...preferredTerms(podAntiAffinity, -1, context),
    ]),
    spread: orNone(spec.topologySpreadConstraints?.map((constraint) => spreadConstraint(constraint, context.labels))),
    inlineDisks: orNone(spec.volumes?.flatMap(inlineDisk)),
    requiredFeatures: requiredFeaturesOf(spec),
    unmodelled: unmodelledFieldsOf(spec, context.status),
  });
}
