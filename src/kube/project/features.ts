/** The parts of a pod that only some releases of Kubernetes have. */
import type { ApiContainer, ApiPodSpec, ApiPodStatus } from "./api.ts";
import { NONE } from "./share.ts";

const anyContainer = (spec: ApiPodSpec, test: (container: ApiContainer) => unknown): boolean =>
  Boolean(spec.containers?.some(test) || spec.initContainers?.some(test));

/** The features that a node must declare, each with what in a pod calls for it. */
const FEATURES: Readonly<Record<string, (spec: ApiPodSpec) => boolean>> = {
  RestartAllContainersOnContainerExits: (spec) =>
    anyContainer(spec, ({ restartPolicyRules }) =>
      restartPolicyRules?.some(({ action }) => action === "RestartAllContainers"),
    ),
  UserNamespacesHostNetworkSupport: ({ hostNetwork, hostUsers }) => hostNetwork === true && hostUsers === false,
  VolumeBindMountOptions: (spec) =>
    anyContainer(
      spec,
      ({ bindMountOptions, volumeMounts }) =>
        bindMountOptions ?? volumeMounts?.some((mount) => mount.bindMountOptions?.length),
    ),
};

const FEATURE_NAMES = Object.keys(FEATURES);

const ifAny = (names: readonly string[]): readonly string[] | undefined => (names.length > 0 ? names : undefined);

export const requiredFeaturesOf = (spec: ApiPodSpec): readonly string[] | undefined =>
  ifAny(FEATURE_NAMES.filter((name) => FEATURES[name]?.(spec)));

/** A kubelet declares many features, of which only these bear on scheduling. */
export const schedulingFeaturesIn = (declared: readonly string[] = NONE): readonly string[] | undefined =>
  ifAny(FEATURE_NAMES.filter((name) => declared.includes(name)));

/** The fields of a pod's spec that Bellows models, or that bear neither on scheduling nor on eviction. */
const UNDERSTOOD_FIELDS = new Set(
  `activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
  ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets
  initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates
  resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates schedulingGroup securityContext
  serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds
  tolerations topologySpreadConstraints volumes workloadRef`.split(/\s+/),
);

export const TOLERATION_OPERATORS = ["Equal", "Exists", "Gt", "Lt"] as const;

export function unmodelledFieldsOf(spec: ApiPodSpec, status: ApiPodStatus | undefined): readonly string[] | undefined {
  const fields = new Set<string>();
  for (const name in spec) {
    if (!UNDERSTOOD_FIELDS.has(name) && spec[name as keyof ApiPodSpec] != null) fields.add(`spec.${name}`);
  }
  for (const { operator } of spec.tolerations ?? NONE) {
    const isKnown = !operator || TOLERATION_OPERATORS.some((known) => known === operator);
    if (!isKnown) fields.add(`spec.tolerations[].operator: ${operator}`);
  }
  if (spec.schedulingGroup && !spec.schedulingGroup.podGroupName)
    fields.add("spec.schedulingGroup without podGroupName");
  if (status?.nodeAllocatableResourceClaimStatuses?.length) fields.add("status.nodeAllocatableResourceClaimStatuses");
  return ifAny([...fields].sort());
}
