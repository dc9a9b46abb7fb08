import type { HealthSettings } from "../../model/settings.ts";
import { CANDIDATE_TAINT, DELETION_TAINT, type Taint, UNSCHEDULABLE_TAINT } from "../../model/taints.ts";

const STARTUP_PREFIXES = ["startup-taint", "ignore-taint"].map((name) => `${name}.cluster-autoscaler.kubernetes.io/`);
const STATUS_PREFIX = "status-taint.cluster-autoscaler.kubernetes.io/";

const UNREADY_KEYS = new Set([
  "node.kubernetes.io/not-ready",
  "node.kubernetes.io/unreachable",
  "node.kubernetes.io/disk-pressure",
  "node.kubernetes.io/network-unavailable",
  "node.cloudprovider.kubernetes.io/uninitialized",
]);

const STATUS_KEYS = new Set([
  DELETION_TAINT,
  CANDIDATE_TAINT,
  UNSCHEDULABLE_TAINT,
  "node.kubernetes.io/memory-pressure",
  "node.kubernetes.io/pid-pressure",
  "node.cloudprovider.kubernetes.io/shutdown",
  "cloud.google.com/impending-node-termination",
  "NodeWithImpairedVolumes",
]);

export function meansUnready({ key }: Taint, settings: HealthSettings): boolean {
  const startsKey = (prefix: string): boolean => key.startsWith(prefix);
  return (
    UNREADY_KEYS.has(key) ||
    settings.startupTaints.includes(key) ||
    STARTUP_PREFIXES.some(startsKey) ||
    settings.startupTaintPrefixes.some(startsKey)
  );
}

/** The taints that say what kind of node this is, without those that tell of its present state. */
export function lastingTaints(taints: readonly Taint[], settings: HealthSettings): Taint[] {
  const isStatus = ({ key }: Taint): boolean =>
    STATUS_KEYS.has(key) || key.startsWith(STATUS_PREFIX) || settings.statusTaints.includes(key);
  return taints.filter((taint) => !meansUnready(taint, settings) && !isStatus(taint));
}

export const includesTaint = (taints: readonly Taint[], { key, value, effect }: Taint): boolean =>
  taints.some((taint) => taint.key === key && taint.value === value && taint.effect === effect);
