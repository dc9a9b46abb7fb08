import type { GroupOptions } from "../model/group.ts";
import type { LifecycleSettings } from "../model/lifecycle.ts";
import { EMPTY_POLICY, type Policy } from "../model/policy.ts";
import { GIB } from "../model/quantity.ts";
import type {
  BatchSettings,
  ConsolidationSettings,
  DrainSettings,
  HealthSettings,
  Limits,
  ScaleDownSettings,
  ScaleUpSettings,
  Settings,
} from "../model/settings.ts";
import { rateLimitFrom } from "./connection.ts";
import type { FlagName, Flags } from "./flags/parse.ts";

/** More cannot be opened at once. Each takes two calls, so the client's burst may allow fewer. */
const MOST_GATED_NODES = 200;

const groupDefaultsFrom = (flags: Flags): GroupOptions => ({
  utilizationThreshold: flags["scale-down-utilization-threshold"],
  gpuUtilizationThreshold: flags["scale-down-gpu-utilization-threshold"],
  unneededMs: flags["scale-down-unneeded-time"],
  unreadyMs: flags["scale-down-unready-time"],
  provisionMs: flags["max-node-provision-time"],
  startupMs: flags["max-node-startup-time"],
  ignoreDaemonSetsUtilization: flags["ignore-daemonsets-utilization"],
  zeroOrMax: false,
});

const limitsFrom = (flags: Flags): Limits => ({
  maxNodes: flags["max-nodes-total"] > 0 ? flags["max-nodes-total"] : Infinity,
  cores: flags["cores-total"],
  memoryBytes: { min: flags["memory-total"].min * GIB, max: flags["memory-total"].max * GIB },
  gpus: flags["gpu-total"],
  capacityQuotas: flags["capacity-quotas-enabled"],
});

const healthFrom = (flags: Flags): HealthSettings => ({
  okUnreadyCount: flags["ok-total-unready-count"],
  maxUnreadyPercent: flags["max-total-unready-percentage"],
  startupTaints: [...flags["startup-taint"], ...flags["ignore-taint"]],
  startupTaintPrefixes: flags["startup-taint-prefix"],
  statusTaints: flags["status-taint"],
  forceDeleteFailed: flags["force-delete-failed-nodes"],
  forceDeleteUnregistered: flags["force-delete-unregistered-nodes"],
});

const growFrom = (flags: Flags): ScaleUpSettings => ({
  expanders: flags.expander,
  balancing: {
    enabled: flags["balance-similar-node-groups"],
    labels: [...flags["balancing-label"], ...flags["balance-label"]],
    ignoredLabels: flags["balancing-ignore-label"],
    memoryRatio: flags["memory-difference-ratio"],
    allocatableRatio: flags["max-allocatable-difference-ratio"],
    freeRatio: flags["max-free-difference-ratio"],
  },
  newPodDelayMs: flags["new-pod-scale-up-delay"],
  nominate: flags["nominate-nodes"],
  maxGatedNodes: flags["open-nodes-together"]
    ? Math.min(MOST_GATED_NODES, (rateLimitFrom(flags)?.burst ?? Infinity) / 2)
    : 0,
  proactive: { enabled: flags["enable-proactive-scaleup"], podLimit: flags["pod-injection-limit"] },
  enforceMinSize: flags["enforce-node-group-min-size"],
  withoutReadyNodes: flags["scale-up-from-zero"],
  allowedSchedulers: flags["allowed-scheduler-names"],
  bypassedSchedulers: flags["bypassed-scheduler-names"],
  backoff: {
    initialMs: flags["initial-node-group-backoff-duration"],
    maxMs: flags["max-node-group-backoff-duration"],
    resetMs: flags["node-group-backoff-reset-timeout"],
  },
  templateLifeMs: flags["node-info-cache-expire-time"],
});

const shrinkFrom = (flags: Flags): ScaleDownSettings => ({
  enabled: flags["scale-down-enabled"],
  unreadyEnabled: flags["scale-down-unready-enabled"],
  ignoreMirrorUtilization: flags["ignore-mirror-pods-utilization"],
  delayAfterAddMs: flags["scale-down-delay-after-add"],
  delayAfterDeleteMs: flags["scale-down-delay-after-delete"],
  delayAfterFailureMs: flags["scale-down-delay-after-failure"],
  delaysPerGroup: flags["scale-down-delay-type-local"],
  maxRemovals: givenOr(flags, "max-scale-down-parallelism", flags["max-empty-bulk-delete"]),
  maxDrains: flags["max-drain-parallelism"],
  maxSoftTaints: flags["max-bulk-soft-taint-count"],
  steersPods: flags["steer-pods"],
  setsDeletionCost: flags["set-pod-deletion-cost"],
  candidateTtlMs: flags["node-deletion-candidate-ttl"],
  recheckMs: flags["unremovable-node-recheck-timeout"],
});

const drainFrom = (flags: Flags): DrainSettings => ({
  skipSystemPods: flags["skip-nodes-with-system-pods"],
  systemPodTimeoutMs: flags["blocking-system-pod-distruption-timeout"],
  skipLocalStorage: flags["skip-nodes-with-local-storage"],
  skipCustomControllers: flags["skip-nodes-with-custom-controller-pods"],
  minReplicas: flags["min-replica-count"],
  cordon: flags["cordon-node-before-terminating"],
  delayAfterTaintMs: flags["node-delete-delay-after-taint"],
  maxGraceSeconds: flags["max-graceful-termination-sec"],
  bands: flags["drain-priority-config"].toSorted((a, b) => a.priority - b.priority),
  evictionRetryMs: flags["max-pod-eviction-time"],
  evictDaemonsOfEmptyNodes: flags["daemonset-eviction-for-empty-nodes"],
  evictDaemonsOfOccupiedNodes: flags["daemonset-eviction-for-occupied-nodes"],
  deletionDelayTimeoutMs: flags["node-deletion-delay-timeout"],
  volumeDetachTimeoutMs: flags["volume-detach-timeout"],
  loadBalancerDelayMs: flags["load-balancer-drain-delay"],
  deadlineMs: flags["drain-deadline"] || undefined,
  surgeLoneReplicas: flags["surge-lone-replicas"],
});

const consolidationFrom = (flags: Flags): ConsolidationSettings => ({
  enabled: flags.consolidate,
  minSaving: flags["consolidate-min-saving"],
  maxSurplusDrains: givenOr(flags, "max-drain-parallelism", flags["consolidate-max-nodes"]),
  minNodeAgeMs: givenOr(flags, "consolidate-min-node-age", flags["scale-down-delay-after-add"]),
  maxNodes: flags["consolidate-max-nodes"],
});

const lifecycleFrom = (flags: Flags): LifecycleSettings => ({
  maxNodeAgeMs: flags["max-node-age"],
  replaceOutdated: flags["replace-outdated-nodes"],
  repair: flags["repair-nodes"],
  buyForInterruptions: flags["buy-for-interrupted-nodes"] || flags["drain-interrupted-nodes"],
  drainInterrupted: flags["drain-interrupted-nodes"],
});

const batchFrom = (flags: Flags): BatchSettings => ({
  provisioningRequests: {
    enabled: flags["enable-provisioning-requests"],
    processorInstance: flags["check-capacity-processor-instance"],
    initialBackoffMs: flags["provisioning-request-initial-backoff-time"],
    maxBackoffMs: flags["provisioning-request-max-backoff-time"],
  },
  buffers: {
    controller: flags["capacity-buffer-controller-enabled"],
    injection: flags["capacity-buffer-pod-injection-enabled"],
  },
  autoprovisioning: {
    enabled: flags["node-autoprovisioning-enabled"],
    maxGroups: flags["max-autoprovisioned-node-group-count"],
    modelGroup: flags["autoprovisioning-model-group"],
  },
});

/** For a flag whose default is another flag's value. */
function givenOr<Name extends FlagName>(flags: Flags, name: Name, otherwise: Flags[Name]): Flags[Name] {
  return flags.given.has(name) ? flags[name] : otherwise;
}

export function settingsFrom(flags: Flags, policy: Policy = EMPTY_POLICY): Settings {
  return {
    expendablePriority: flags["expendable-pods-priority-cutoff"],
    groupDefaults: groupDefaultsFrom(flags),
    limits: limitsFrom(flags),
    health: healthFrom(flags),
    scaleUp: growFrom(flags),
    scaleDown: shrinkFrom(flags),
    drain: drainFrom(flags),
    consolidation: consolidationFrom(flags),
    lifecycle: lifecycleFrom(flags),
    batch: batchFrom(flags),
    policy,
  };
}
