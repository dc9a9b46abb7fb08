/** Flags that adjust machinery which Bellows does not have. They parse, so that no deployment needs an edit. */

import { type Flag, inert, tuning } from "./flag.ts";
import { cidr } from "./formats.ts";
import { bool, duration, type FlagType, float, int, listOf, oneOf, positiveCount } from "./types.ts";

const unused = <Value>(type: FlagType<Value>, fallback: string, why: string): Flag<Value> =>
  inert(tuning(type, fallback, why));

const OWN_PACKING = "Bellows packs all groups in one plan, within an effort budget of its own.";
const ALL_NODES = "Bellows weighs nodes for removal within an effort budget of its own.";
const NO_SCHEDULER = "Bellows embeds no scheduler.";
const ALL_REQUESTS = "Every pass considers all open requests.";
const GCE_READS = "The gce provider paces its own reads.";
const NO_BALANCERS = "It concerns load balancers, not scaling.";

// biome-ignore format: one flag a line
export const INTERNALS = {
  "estimator": unused(oneOf("binpacking"), "binpacking", OWN_PACKING),
  "fastpath-binpacking-enabled": unused(bool, "false", OWN_PACKING),
  "max-binpacking-time": unused(duration, "5m", OWN_PACKING),
  "max-nodegroup-binpacking-duration": unused(duration, "10s", OWN_PACKING),
  "max-nodes-per-scaleup": unused(int, "1000", OWN_PACKING),
  "salvo-scale-up": unused(bool, "false", OWN_PACKING),
  "salvo-scale-up-budget": unused(duration, "1m", OWN_PACKING),
  "enable-graceful-degradation": unused(bool, "false", OWN_PACKING),
  "pending-pods-batching-timeout": unused(duration, "4m", OWN_PACKING),
  "parallel-scale-up": unused(bool, "false", "Groups are always resized side by side."),
  "frequent-loops-enabled": unused(bool, "true", "Changes in the cluster always start a pass."),
  "scaleup-simulation-for-skipped-node-groups-enabled": unused(bool, "false", "A waiting pod's reason always covers every group."),
  "scale-down-candidates-pool-min-count": unused(int, "50", ALL_NODES),
  "scale-down-candidates-pool-ratio": unused(float, "0.1", ALL_NODES),
  "scale-down-non-empty-candidates-count": unused(int, "30", ALL_NODES),
  "scale-down-simulation-timeout": unused(duration, "30s", ALL_NODES),
  "parallel-drain": unused(bool, "true", "--max-drain-parallelism alone decides how many drains run."),
  "max-bulk-soft-taint-time": unused(duration, "3s", "Taints are written in the background and hold up no pass."),
  "node-deletion-batcher-interval": unused(duration, "0s", "The drained nodes of a group are removed in one call without a wait."),
  "dynamic-node-delete-delay-after-taint-enabled": unused(bool, "false", "After the taint, a node's pods are read from the API server, so a slow watch does no harm."),
  "cluster-snapshot-parallelism": unused(int, "16", NO_SCHEDULER),
  "predicate-parallelism": unused(positiveCount, "4", NO_SCHEDULER),
  "enable-inter-pod-affinity-hostname-fast-path": unused(bool, "false", NO_SCHEDULER),
  "scheduler-verbosity": unused(int, "0", NO_SCHEDULER),
  "check-capacity-provisioning-request-batch-timebox": unused(duration, "10s", ALL_REQUESTS),
  "check-capacity-provisioning-request-max-batch-size": unused(int, "10", ALL_REQUESTS),
  "provisioning-request-max-backoff-cache-size": unused(int, "1000", ALL_REQUESTS),
  "bulk-mig-instances-listing-enabled": unused(bool, "false", GCE_READS),
  "gce-concurrent-refreshes": unused(int, "1", GCE_READS),
  "gce-mig-instances-min-refresh-wait-time": unused(duration, "5s", GCE_READS),
  "gce-expander-ephemeral-storage-support": unused(bool, "true", "Ephemeral storage always counts."),
  "cloud-provider-gce-l7lb-src-cidrs": unused(listOf(cidr), "130.211.0.0/22,35.191.0.0/16", NO_BALANCERS),
  "cloud-provider-gce-lb-src-cidrs": unused(listOf(cidr), "130.211.0.0/22,209.85.152.0/22,209.85.204.0/22,35.191.0.0/16", NO_BALANCERS),
};
