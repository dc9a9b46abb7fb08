/** The flags that decide what is bought and what is removed. */

import { core, inert, own, tuning } from "./flag.ts";
import { drainBands, expanderChain, gpuRange, range } from "./formats.ts";
import {
  appending,
  bool,
  count,
  duration,
  float,
  int,
  listOf,
  positiveCount,
  positiveDuration,
  repeated,
  share,
  string,
} from "./types.ts";

const strings = repeated(string);
const names = appending(listOf(string));

// biome-ignore format: one flag a line
export const CLOUD = {
  "cloud-provider": core(string, "gce", "Where the nodes come from: aws, azure, clusterapi, externalgrpc, gce, oci, oci-oke or rancher."),
  "cloud-config": core(string, "", "Path of the provider's configuration file."),
  "cluster-name": core(string, "", "The cluster's name, for providers that ask for it."),
  "nodes": core(strings, "", "A node group to manage, as min:max:id."),
  "node-group-auto-discovery": core(strings, "", "A rule that finds node groups, such as asg:tag=KEY, mig:namePrefix=P, label:KEY=VALUE or clusterapi:clusterName=NAME."),
  "scan-interval": core(positiveDuration, "10s", "How often the cloud is read. Changes in the cluster are acted on at once."),
  "regional": core(bool, "false", "gce: look for groups in every zone of the region."),
  "aws-use-static-instance-list": core(bool, "false", "aws: derive the sizes of instance types from their names and do not ask EC2."),
  "aws-interruption-queue": own(string, "", "aws: the name or URL of an SQS queue that gets EventBridge's notices of interruptions. No other program may read it."),
  "clusterapi-cloud-config-authoritative": core(bool, "false", "clusterapi: without --cloud-config, the management cluster is the one Bellows runs in, whatever --kubeconfig says."),
  "policy-file": own(string, "", "Path of a file with headroom, prices and disruption windows. Edits apply without a restart."),
};

// biome-ignore format: one flag a line
export const LIMITS = {
  "max-nodes-total": core(int, "0", "The most nodes that the cluster may have, unmanaged ones included. 0 sets no limit."),
  "cores-total": core(range, "0:320000", "The fewest and the most cores in the cluster."),
  "memory-total": core(range, "0:6400000", "The least and the most memory in the cluster, in GiB."),
  "gpu-total": core(repeated(gpuRange), "", "The fewest and the most GPUs of one type in the cluster."),
  "enforce-node-group-min-size": core(bool, "false", "Grow a group that is below its minimum, even with no pod waiting."),
};

// biome-ignore format: one flag a line
export const GROWING = {
  "expander": core(expanderChain, "", "Rules that choose among groups, applied in order: random, most-pods, least-waste, least-nodes, price, priority, grpc. With none, the cheapest mix of groups is bought."),
  "expendable-pods-priority-cutoff": core(int, "-10", "A pod whose priority is below this gets no new node and keeps none."),
  "new-pod-scale-up-delay": core(duration, "0s", "How old a pod must be before a node is bought for it."),
  "steer-pods": own(bool, "true", "While pods come and go, keep new ones off the least used nodes by a soft taint, so that those empty without evictions."),
  "set-pod-deletion-cost": own(bool, "true", "Have scale-in take the pods on those nodes first. It does nothing without the right to patch pods."),
  "open-nodes-together": own(bool, "true", "Keep pods off the nodes of a mixed purchase until all are ready, for a minute at most, so that fewer wait for a second boot."),
  "nominate-nodes": own(bool, "false", "Nominate waiting pods for the nodes that were bought for them, and buy a tighter mix."),
  "allowed-scheduler-names": core(names, "", "Buy nodes only for the pods of these schedulers. With none, all count."),
  "bypassed-scheduler-names": core(names, "", "Buy nodes for these schedulers' pods without waiting to hear that they do not fit."),
  "scale-up-from-zero": core(bool, "true", "Grow even when the whole cluster has no ready node."),
  "scale-from-unschedulable": inert(core(bool, "false", "A group's next node is never expected to be cordoned, as if this were true.")),
  "force-ds": inert(core(bool, "false", "Every matching DaemonSet is always counted on a new node, as if this were true.")),
  "node-info-cache-expire-time": core(duration, "87600h", "How long what a group's nodes looked like is remembered after the last one goes."),
  "initial-node-group-backoff-duration": core(duration, "5m", "How long a group is passed over after its first failed scale-up."),
  "max-node-group-backoff-duration": core(duration, "30m", "The longest that a group is passed over; the time doubles with each failure."),
  "node-group-backoff-reset-timeout": core(duration, "3h", "After this long without a failure, a group's back-off starts from the beginning."),
};

// biome-ignore format: one flag a line
export const BALANCING = {
  "balance-similar-node-groups": core(bool, "false", "Spread a scale-up over groups whose nodes are alike, to keep their sizes even."),
  "balancing-label": core(strings, "", "Groups are alike when they agree on these labels; nothing else is compared."),
  "balance-label": core(strings, "", "Another spelling of --balancing-label."),
  "balancing-ignore-label": core(strings, "", "A label in which alike groups may differ, besides zone, hostname and the provider's own."),
  "memory-difference-ratio": core(float, "0.015", "The share by which alike groups may differ in memory capacity."),
  "max-allocatable-difference-ratio": core(float, "0.05", "The share by which alike groups may differ in allocatable resources."),
  "max-free-difference-ratio": core(float, "0.05", "The share by which alike groups may differ in what is left after DaemonSets."),
};

// biome-ignore format: one flag a line
export const SHRINKING = {
  "scale-down-enabled": core(bool, "true", "Remove nodes that are not needed."),
  "scale-down-unready-enabled": core(bool, "true", "Remove unready nodes too."),
  "scale-down-utilization-threshold": core(float, "0.5", "A node may go when its pods request at most this share of its CPU and of its memory. A group can override it."),
  "scale-down-gpu-utilization-threshold": core(float, "0.5", "A GPU node may go when its pods request at most this share of its GPUs. A group can override it."),
  "ignore-daemonsets-utilization": core(bool, "false", "Do not count DaemonSet pods towards a node's utilization. A group can override it."),
  "ignore-mirror-pods-utilization": core(bool, "false", "Do not count static pods towards a node's utilization."),
  "scale-down-unneeded-time": core(duration, "10m", "How long a ready node must be unneeded before it goes. A group can override it."),
  "scale-down-unready-time": core(duration, "20m", "How long an unready node must be unneeded before it goes. A group can override it."),
  "scale-down-delay-after-add": core(duration, "10m", "How long removals pause after a scale-up."),
  "scale-down-delay-after-delete": core(duration, "0s", "How long removals pause after a removal."),
  "scale-down-delay-after-failure": core(duration, "3m", "How long removals pause after one fails."),
  "scale-down-delay-type-local": core(bool, "false", "Apply those three pauses only to the group concerned."),
  "max-scale-down-parallelism": core(count, "10", "How many nodes may be on their way out at once."),
  "max-empty-bulk-delete": core(count, "10", "An older name for --max-scale-down-parallelism, which wins if both are given."),
  "max-drain-parallelism": core(count, "1", "How many of those nodes may have pods to evict."),
  "max-bulk-soft-taint-count": core(count, "10", "How many nodes may gain or lose the DeletionCandidate taint in one pass. 0 sets none."),
  "node-deletion-candidate-ttl": core(duration, "0s", "After a restart, a DeletionCandidate taint younger than this resumes its node's timer. 0 trusts none."),
  "unremovable-node-recheck-timeout": tuning(duration, "5m", "How long a node is left alone after its drain fails."),
  "consolidate": own(bool, "false", "Also replace nodes with cheaper ones, and empty nodes above the utilization threshold."),
  "consolidate-min-saving": own(share, "0.1", "The share of the old nodes' price that a replacement must save."),
  "consolidate-min-node-age": own(duration, "10m", "How old a node must be before it is consolidated. Unless given, it follows --scale-down-delay-after-add."),
  "consolidate-max-nodes": own(positiveCount, "5", "How many nodes one consolidation may disrupt, and how many surplus nodes are drained at once unless --max-drain-parallelism is given."),
  "max-node-age": own(duration, "0s", "Replace each node within the last tenth of this age. 0 sets no limit."),
  "replace-outdated-nodes": own(bool, "false", "Replace the nodes that were made from another template than their group's present one."),
  "repair-nodes": own(bool, "false", "Replace the nodes whose conditions tell of a lasting fault."),
  "buy-for-interrupted-nodes": own(bool, "true", "Find or buy room for a node's pods as soon as the cloud announces that it ends the machine."),
  "drain-interrupted-nodes": own(bool, "false", "Also drain and remove such a node, in place of a termination handler."),
};

// biome-ignore format: one flag a line
export const DRAINING = {
  "skip-nodes-with-system-pods": core(bool, "true", "Keep a node that runs a kube-system pod with no disruption budget."),
  "blocking-system-pod-distruption-timeout": core(duration, "1h", "The age at which such a pod stops keeping its node. The name is spelled as in Cluster Autoscaler."),
  "skip-nodes-with-local-storage": core(bool, "true", "Keep a node that runs a pod with a hostPath volume or an emptyDir on disk."),
  "skip-nodes-with-custom-controller-pods": core(bool, "true", "Keep a node that runs a pod whose controller is not built into Kubernetes."),
  "min-replica-count": core(count, "0", "Keep a node that runs a pod of a ReplicaSet or ReplicationController with fewer replicas than this."),
  "cordon-node-before-terminating": core(bool, "true", "Cordon a node as well as tainting it before its drain."),
  "node-delete-delay-after-taint": core(duration, "5s", "How long the scheduler gets to see the deletion taint before the drain begins."),
  "max-graceful-termination-sec": core(int, "600", "The longest grace period, in seconds, that an evicted pod gets. 0 leaves each pod its own."),
  "drain-priority-config": core(drainBands, "", "Evict in bands of rising priority, each with its own grace period. It replaces --max-graceful-termination-sec."),
  "max-pod-eviction-time": core(duration, "2m", "How long a refused eviction is tried again before the drain is undone."),
  "daemonset-eviction-for-empty-nodes": core(bool, "false", "Evict DaemonSet pods from a node that runs nothing else before removing it."),
  "daemonset-eviction-for-occupied-nodes": core(bool, "true", "Evict DaemonSet pods along with the others in a drain."),
  "node-deletion-delay-timeout": core(duration, "2m", "How long a delay-deletion annotation may hold a drained node."),
  "volume-detach-timeout": own(duration, "2m", "How long a drained node is kept for its volumes to detach. 0 does not wait."),
  "load-balancer-drain-delay": own(duration, "0s", "How long a node is out of external load balancers before its first pod is evicted."),
  "drain-deadline": own(duration, "0s", "How long pods and their budgets may block the drain of a retired, old or outdated node before it goes all the same. 0 sets no deadline."),
  "surge-lone-replicas": own(bool, "false", "When Bellows consolidates or replaces a node, start a Deployment's second pod before evicting its only one. It needs the right to update pods."),
};

// biome-ignore format: one flag a line
export const NODE_HEALTH = {
  "max-node-provision-time": core(duration, "15m", "How long a new machine has to become a node before the scale-up counts as failed. A group can override it."),
  "max-node-startup-time": core(duration, "15m", "How long a new node may be unready and still count as starting. A group can override it."),
  "ok-total-unready-count": core(count, "3", "This many unready nodes never stop scaling."),
  "max-total-unready-percentage": core(float, "45", "Beyond that count, scaling stops when more than this percentage of nodes is unready."),
  "startup-taint": core(strings, "", "The key of a taint that a node carries only while it starts."),
  "ignore-taint": core(strings, "", "An older name for --startup-taint."),
  "startup-taint-prefix": core(strings, "", "Taints whose keys begin with this are startup taints."),
  "status-taint": core(strings, "", "The key of a taint that reports a passing state, so new nodes are not expected to have it."),
  "force-delete-failed-nodes": core(bool, "false", "Delete machines that failed to launch even if the group falls below its minimum."),
  "force-delete-unregistered-nodes": core(bool, "false", "Delete machines that never joined even if the group falls below its minimum."),
};
