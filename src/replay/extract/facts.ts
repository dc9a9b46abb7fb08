import { isDeepStrictEqual } from "node:util";
import type { Cluster } from "../../model/cluster.ts";
import type { Facts, Kind } from "../../model/facts.ts";
import type { Change } from "../../ports/cluster.ts";

/** These follow from where pods and nodes were, so a replay makes its own or goes without. */
const OF_PLACEMENT: ReadonlySet<Kind> = new Set(["pods", "csinodes", "volumeattachments"]);

/** These are never deleted in a replay, where a pod may start after the recorded one has ended. */
const NEEDED_BY_PODS: ReadonlySet<Kind> = new Set(["persistentvolumeclaims", "persistentvolumes", "resourceclaims"]);

const waitsForConsumer = (cluster: Cluster, { className }: { readonly className: string }): boolean =>
  cluster.get("storageclasses", className)?.waitsForConsumer ?? false;

/**
 * What a replay should make of a change to anything but a pod: the fact to put, `undefined` to delete it, or "ignore"
 * when the change only tells of where a pod was placed.
 */
export function replayedFactOf(cluster: Cluster, change: Change): Facts[Kind] | undefined | "ignore" {
  if (OF_PLACEMENT.has(change.kind)) return "ignore";
  if (!change.after) return NEEDED_BY_PODS.has(change.kind) ? "ignore" : undefined;
  switch (change.kind) {
    case "poddisruptionbudgets": {
      const { before, after } = change;
      const isSame =
        before?.desiredHealthy === after.desiredHealthy && isDeepStrictEqual(before.selector, after.selector);
      return isSame ? "ignore" : after;
    }
    case "persistentvolumeclaims":
      return change.before && (change.after.unusable || waitsForConsumer(cluster, change.after))
        ? "ignore"
        : change.after;
    case "persistentvolumes":
      return waitsForConsumer(cluster, change.after) && !change.after.available ? "ignore" : change.after;
    case "resourceslices":
      return change.after.nodeName === undefined ? change.after : "ignore";
    case "resourceclaims":
      return change.before || change.after.ownerUid ? "ignore" : { ...change.after, users: [], allocation: undefined };
    case "provisioningrequests":
      return change.before ? "ignore" : change.after;
    default:
      return change.after;
  }
}
