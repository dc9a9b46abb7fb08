/** The rights that Bellows runs with. The chart and the Puppet module hold copies that deploy/generate.ts writes. */

export interface PolicyRule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly resourceNames?: readonly string[];
  readonly verbs: readonly string[];
}

const CORE = "";
const READ = ["get", "list", "watch"];

const rule = (group: string, resources: readonly string[], verbs: readonly string[]): PolicyRule => ({
  apiGroups: [group],
  resources,
  verbs,
});

/** Cluster Autoscaler's chart grants every one of these, so an image swap needs no new right. */
export const RULES = {
  /** For a ClusterRole. */
  cluster: [
    rule(CORE, ["nodes"], [...READ, "update"]),
    rule(CORE, ["pods", "namespaces", "services", "replicationcontrollers", "configmaps"], READ),
    rule(CORE, ["persistentvolumes", "persistentvolumeclaims"], READ),
    rule(CORE, ["pods/eviction"], ["create"]),
    rule(CORE, ["pods/status"], ["update"]),
    rule(CORE, ["events"], ["create", "patch"]),
    rule(CORE, ["podtemplates"], [...READ, "create", "update", "patch"]),
    rule("apps", ["daemonsets", "deployments", "replicasets", "statefulsets"], READ),
    rule("batch", ["jobs", "cronjobs"], READ),
    rule("policy", ["poddisruptionbudgets"], ["list", "watch"]),
    rule("storage.k8s.io", ["storageclasses", "csinodes", "csidrivers", "csistoragecapacities"], READ),
    rule("storage.k8s.io", ["volumeattachments"], READ),
    rule("resource.k8s.io", ["resourceslices", "deviceclasses", "resourceclaims"], READ),
    rule("autoscaling.x-k8s.io", ["provisioningrequests", "provisioningrequests/status"], [...READ, "update", "patch"]),
    rule("autoscaling.x-k8s.io", ["capacitybuffers", "capacityquotas"], READ),
    rule("autoscaling.x-k8s.io", ["capacitybuffers/status", "capacityquotas/status"], ["update", "patch"]),
  ],
  /** Leader election, in either role. */
  lease: [
    rule("coordination.k8s.io", ["leases"], ["create"]),
    { ...rule("coordination.k8s.io", ["leases"], ["get", "update"]), resourceNames: ["cluster-autoscaler"] },
  ],
  /** For a Role in the namespace of `--namespace`. */
  status: [
    rule(CORE, ["configmaps"], ["create"]),
    { ...rule(CORE, ["configmaps"], ["get", "update", "delete"]), resourceNames: ["cluster-autoscaler-status"] },
  ],
  /** For that Role, when the priority expander is used and no ClusterRole lets ConfigMaps be read. */
  priorities: [
    rule(CORE, ["configmaps"], ["list", "watch"]),
    { ...rule(CORE, ["configmaps"], ["get"]), resourceNames: ["cluster-autoscaler-priority-expander"] },
  ],
  /** For the cluster that holds the Cluster API objects. */
  clusterApi: [
    rule("cluster.x-k8s.io", ["machinedeployments", "machinepools", "machines", "machinesets"], [...READ, "update"]),
    rule("cluster.x-k8s.io", ["machinedeployments/scale", "machinepools/scale"], ["get", "patch", "update"]),
  ],
} as const satisfies Record<string, readonly PolicyRule[]>;

/** Rights beyond Cluster Autoscaler's chart. Each serves one optional feature, and none is granted unasked. */
export const EXTRA_RULES = {
  /** Sizing a CapacityBuffer by another workload's replicas, and keeping it within quotas. */
  capacityBuffers: [rule(CORE, ["resourcequotas"], ["list", "watch"]), rule("*", ["*/scale"], ["get"])],
  /** Keeping pods off the devices that a DeviceTaintRule bars. */
  deviceTaintRules: [rule("resource.k8s.io", ["devicetaintrules"], ["list", "watch"])],
  /** Knowing how many pods a gang needs, and in which topology domain. */
  podGroups: [rule("scheduling.k8s.io", ["podgroups", "workloads"], ["list", "watch"])],
  /** Taking a lone pod from its ReplicaSet by a change of its labels, for --surge-lone-replicas. */
  surgeLoneReplicas: [rule(CORE, ["pods"], ["update"])],
  /** Having scale-in take the pods on surplus nodes first, by their deletion cost. */
  podDeletionCost: [rule(CORE, ["pods"], ["patch"])],
  /** Learning the size of an empty group's machines from its infrastructure template. */
  machineTemplates: [rule("infrastructure.cluster.x-k8s.io", ["*"], READ)],
} as const satisfies Record<string, readonly PolicyRule[]>;

/** The ClusterRole of an installation on any provider but Cluster API. */
export const CLUSTER_ROLE_RULES: readonly PolicyRule[] = [...RULES.cluster, ...RULES.lease];

/** Its Role. */
export const ROLE_RULES: readonly PolicyRule[] = RULES.status;
