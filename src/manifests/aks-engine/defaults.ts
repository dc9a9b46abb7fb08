/** The addon's name, which is also that of its container and of most of its objects. */
export const ADDON_NAME = "cluster-autoscaler";

/** The addon's `config` options. Several differ from the flags' own defaults, so all are rendered. */
export const DEFAULT_CONFIG: Readonly<Record<string, string>> = {
  "balance-similar-node-groups": "true",
  "expendable-pods-priority-cutoff": "-10",
  "ignore-daemonsets-utilization": "false",
  "ignore-mirror-pods-utilization": "false",
  "max-autoprovisioned-node-group-count": "15",
  "max-empty-bulk-delete": "10",
  "max-failing-time": "15m0s",
  "max-graceful-termination-sec": "600",
  "max-inactivity": "10m0s",
  "max-node-provision-time": "15m0s",
  "max-nodes-total": "0",
  "max-total-unready-percentage": "45",
  "memory-total": "0:6400000",
  "min-replica-count": "0",
  "new-pod-scale-up-delay": "0s",
  "node-autoprovisioning-enabled": "false",
  "ok-total-unready-count": "3",
  "scale-down-candidates-pool-min-count": "50",
  "scale-down-candidates-pool-ratio": "0.1",
  "scale-down-delay-after-add": "10m0s",
  "scale-down-delay-after-delete": "1m",
  "scale-down-delay-after-failure": "3m0s",
  "scale-down-enabled": "true",
  "scale-down-non-empty-candidates-count": "30",
  "scale-down-unneeded-time": "10m0s",
  "scale-down-unready-time": "20m0s",
  "scale-down-utilization-threshold": "0.5",
  "scan-interval": "1m",
  "skip-nodes-with-local-storage": "false",
  "skip-nodes-with-system-pods": "true",
  stderrthreshold: "2",
  "unremovable-node-recheck-timeout": "5m0s",
  v: "3",
  "write-status-configmap": "true",
};

/** Flags that `config` cannot set. */
export const FIXED_FLAGS: Readonly<Record<string, string>> = {
  logtostderr: "true",
  "cloud-provider": "azure",
  namespace: "kube-system",
};

/**
 * Flags that the addon lacks, and that `config` may override. The versions of Cluster Autoscaler that it shipped logged
 * every line under --logtostderr, whatever --stderrthreshold said.
 */
export const COMPATIBILITY_FLAGS: Readonly<Record<string, string>> = { "legacy-stderr-threshold-behavior": "true" };

export const SECRET_NAME = "cluster-autoscaler-azure";

/** The volume from which new machines of an availability set get their parameters, as in Cluster Autoscaler's guide. */
export const DEPLOY_PARAMETERS = {
  secretName: "cluster-autoscaler-azure-deploy-parameters",
  items: [{ key: "deploy-parameters", path: "azuredeploy.parameters.json" }],
} as const;

/** Both the request and the limit. */
export const DEFAULT_RESOURCES = { cpu: "100m", memory: "300Mi" } as const;
