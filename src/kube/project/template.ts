/** The API server completes a pod when it is created, and leaves templates as they were written. */
import type { Labels } from "../../model/labels.ts";
import type { PodShape } from "../../model/pod.ts";
import type { ApiContainer, ApiPodSpec, ApiPodTemplate, ApiToleration } from "./api.ts";
import { labelsIn } from "./metadata.ts";
import { projectShape } from "./shape.ts";
import { NONE, share } from "./share.ts";

const tolerate = (effect: string, condition: string): ApiToleration => ({
  key: `node.kubernetes.io/${condition}`,
  operator: "Exists",
  effect,
});

const DAEMON_TOLERATIONS = [
  ...["not-ready", "unreachable"].map((condition) => tolerate("NoExecute", condition)),
  ...["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].map((c) => tolerate("NoSchedule", c)),
];
const HOST_NETWORK_TOLERATION = tolerate("NoSchedule", "network-unavailable");

const withLimitsAsRequests = (container: ApiContainer): ApiContainer => ({
  ...container,
  resources: { requests: { ...container.resources?.limits, ...container.resources?.requests } },
});

/** Limits stand in for missing requests. */
export function withPodDefaults(spec: ApiPodSpec): ApiPodSpec {
  if (!Array.isArray(spec.containers)) throw new Error("spec.containers is missing");
  const containers = spec.containers.map(withLimitsAsRequests);
  const initContainers = spec.initContainers?.map(withLimitsAsRequests) ?? NONE;
  // The containers' own requests for cpu and memory come before the pod's limit.
  const requested = (name: string): boolean =>
    !name.startsWith("hugepages-") &&
    [...containers, ...initContainers].some(({ resources }) => resources?.requests?.[name] !== undefined);
  const limits = Object.entries(spec.resources?.limits ?? {}).filter(([name]) => !requested(name));
  const requests = { ...Object.fromEntries(limits), ...spec.resources?.requests };
  return { ...spec, containers, initContainers, resources: { requests } };
}

/** The shape and labels of the pods that a template makes. */
export function projectTemplate(
  { metadata, spec = {} }: ApiPodTemplate,
  namespace: string,
): { readonly shape: PodShape; readonly labels: Labels } {
  const labels = share(labelsIn("labels", metadata?.labels));
  return { shape: projectShape(withPodDefaults(spec), { namespace, labels, template: true }), labels };
}

/** Adds the tolerations that the DaemonSet controller adds, and holds a template that names a node to that node. */
export function asDaemonTemplate(template: ApiPodTemplate): ApiPodTemplate {
  const spec = template.spec ?? {};
  const own = spec.tolerations ?? NONE;
  const added = [...DAEMON_TOLERATIONS, ...(spec.hostNetwork ? [HOST_NETWORK_TOLERATION] : [])].filter(
    ({ key, operator, effect }) => !own.some((t) => t.key === key && t.operator === operator && t.effect === effect),
  );
  const tolerations = [...own, ...added];
  if (!spec.nodeName) return { ...template, spec: { ...spec, tolerations } };

  const nodeSelectorTerms = [{ matchFields: [{ key: "metadata.name", operator: "In", values: [spec.nodeName] }] }];
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
  return { ...template, spec: { ...spec, tolerations, affinity: { ...spec.affinity, nodeAffinity } } };
}
