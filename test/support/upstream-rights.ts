// Exactly what Cluster Autoscaler's Helm chart (9.59) grants. Bellows has to work within it.
import { rule } from "./objects.ts";

const READ = ["get", "list", "watch"];

const CLUSTER_RULES = [
  rule("", ["nodes"], [...READ, "update"]),
  rule("", ["pods", "namespaces", "services", "replicationcontrollers", "configmaps"], READ),
  rule("", ["persistentvolumes", "persistentvolumeclaims"], READ),
  rule("", ["pods/eviction"], ["create"]),
  rule("", ["pods/status"], ["update"]),
  rule("", ["events", "endpoints"], ["create", "patch"]),
  rule("", ["endpoints"], ["get", "update"], ["cluster-autoscaler"]),
  rule("", ["podtemplates"], [...READ, "create", "update", "patch"]),
  rule("apps", ["daemonsets", "deployments", "replicasets", "statefulsets"], READ),
  rule("extensions", ["daemonsets", "replicasets"], READ),
  rule("batch", ["jobs"], [...READ, "patch"]),
  rule("batch", ["cronjobs"], READ),
  rule("policy", ["poddisruptionbudgets"], ["list", "watch"]),
  rule("storage.k8s.io", ["storageclasses", "csinodes", "csidrivers", "csistoragecapacities"], READ),
  rule("storage.k8s.io", ["volumeattachments"], READ),
  rule("resource.k8s.io", ["resourceslices", "deviceclasses", "resourceclaims"], READ),
  rule("coordination.k8s.io", ["leases"], ["create"]),
  rule("coordination.k8s.io", ["leases"], ["get", "update"], ["cluster-autoscaler"]),
  rule("autoscaling.x-k8s.io", ["provisioningrequests", "provisioningrequests/status"], [...READ, "update", "patch"]),
  rule("autoscaling.x-k8s.io", ["capacitybuffers", "capacityquotas"], READ),
  rule("autoscaling.x-k8s.io", ["capacitybuffers/status", "capacityquotas/status"], ["update", "patch"]),
];

export const clusterApiRules = (group = "cluster.x-k8s.io") => [
  rule(group, ["machinedeployments", "machinepools", "machines", "machinesets"], [...READ, "update"]),
  rule(group, ["machinedeployments/scale", "machinepools/scale"], ["get", "patch", "update"]),
];

/** The rights of a release in `namespace` that runs with `flags`, in the form that `plane.user` takes. */
export function upstreamRights(flags = [], namespace = "kube-system") {
  const configMaps = ["cluster-autoscaler-status"];
  if (flags.some((flag) => /^--expander=.*priority/.test(flag)))
    configMaps.push("cluster-autoscaler-priority-expander");
  const own = [rule("", ["configmaps"], ["create"]), rule("", ["configmaps"], ["get", "update", "delete"], configMaps)];
  return {
    rules: [...CLUSTER_RULES, ...(flags.includes("--cloud-provider=clusterapi") ? clusterApiRules() : [])],
    namespaced: { [namespace]: own },
  };
}
