/** Short titles under which pods and nodes with the same kind of cause are counted together. */
import { isLifecycleCause, type LifecycleCause } from "../../model/lifecycle.ts";
import type { NodeReason, PodReason } from "../../model/reasons.ts";
import { missKindOf } from "./group.ts";
import { isUnread } from "./misfit.ts";

export interface Topic {
  /** Stable, for scripts. */
  readonly id: string;
  readonly title: string;
  /** Whether it lasts until someone does something. */
  readonly stuck: boolean;
}

type Titles = Readonly<Record<string, string>>;

const PASSING_POD: Titles = {
  buying: "a node is being bought",
  "node-coming": "a node is on its way",
  "fits-existing": "fits an existing node",
  nominated: "room is being made",
  "too-new": "too new",
  untried: "not tried by the scheduler yet",
  deferred: "left to the next pass",
  "group-coming": "a group is being created",
  busy: "group is being resized",
};

const STUCK_POD: Titles = {
  "at-max": "group at its maximum",
  limit: "cluster limit reached",
  "capacity-quota": "CapacityQuota reached",
  "spending-cap": "spending cap reached",
  "backed-off": "group backed off",
  unhealthy: "group unhealthy",
  unreadable: "group cannot be read",
  "not-chosen": "passed over by the expander",
  mispredicted: "template differs from real nodes",
  "no-template": "group has no template",
  "no-group": "no node group",
  resource: "too large for any node",
  taint: "taint not tolerated",
  "node-selector": "no group has its labels",
  spread: "topology spread",
  volume: "volume out of reach",
  expendable: "priority below the cutoff",
  "pod-group": "held back with its pod group",
  gated: "scheduling gate",
  daemon: "DaemonSet pod without room",
};

const PASSING_NODE: Titles = {
  utilized: "in use",
  unneeded: "unneeded, going soon",
  "cooling-down": "unneeded, going after a pause",
  queued: "due to go",
  removing: "being removed",
  deleting: "being deleted",
  starting: "starting",
  unmanaged: "in no managed group",
  deferred: "left to a later pass",
  reserved: "room kept for pods or headroom",
  consolidation: "waiting for consolidation",
  "small-saving": "in use, with no cheaper home",
  prepaid: "prepaid",
  surplus: "surplus, and waiting for its drain",
  "not-surplus": "in use, and not surplus",
  "many-evictions": "waiting for fewer evictions",
  "own-threshold": "in use, by its group's threshold",
  "zone-balance": "kept for the balance of zones",
  spread: "kept for the spread of its pods",
  "running-job": "runs a Job",
  "do-not-disrupt-yet": "pod not to be disrupted yet",
  "budget-in-use": "waiting its turn under a disruption budget",
  "node-budget": "waiting for a node budget",
  "outside-window": "waiting for a time window",
  "in-line": "in line to be replaced",
  "first-node": "waiting for the first new node",
  "cloud-rolls": "left to the cloud",
  "awaits-replacement": "replacement on its way",
  "awaits-room": "room for its pods on its way",
  "not-drained": "not drained by Bellows",
  receiving: "room kept for a replaced node's pods",
};

const STUCK_NODE: Titles = {
  "no-controller": "pod without a controller",
  "custom-controller": "pod of an unknown controller",
  "opted-out": "pod not safe to evict",
  "until-completion": "pod must run to its end",
  "pod-group": "pod of a gang",
  "do-not-disrupt": "pod not to be disrupted",
  "last-ready": "last ready pod of a workload",
  "disabled-do-not-disrupt": "node not to be disrupted",
  "local-storage": "pod with local storage",
  budget: "disruption budget",
  "spending-cap": "consolidation held by a spending cap",
  "no-room": "pods fit nowhere else",
  unread: "pod whose claims were not read",
  "at-min": "group at its minimum",
  "cluster-min": "cluster at its minimum",
  "disabled-annotation": "scale-down disabled on the node",
  "disabled-flag": "scale-down switched off",
  "disabled-pause": "disruption paused",
  "policy-opt-out": "opted out in the policy file",
  "false-alarm": "too many faults at once",
};

const DUE: Record<LifecycleCause, string> = {
  retire: "retired",
  age: "too old",
  outdated: "outdated",
  repair: "faulty",
  interruption: "interrupted",
};

/** A cause with no title of its own is told by its id. */
const topicOf = (id: string, passing: Titles, stuck: Titles): Topic => ({
  id,
  title: passing[id] ?? stuck[id] ?? id.replaceAll("-", " "),
  stuck: !(id in passing),
});

export function podTopic(reason: PodReason): Topic {
  const nearest = reason.kind === "no-group" ? reason.misses[0] : undefined;
  return topicOf(nearest ? missKindOf(nearest) : reason.kind, PASSING_POD, STUCK_POD);
}

export function nodeTopic(reason: NodeReason): Topic {
  const topic = plainNodeTopic(reason);
  const due = reason.kind === "removing" && isLifecycleCause(reason.cause) ? reason.cause : reason.due;
  return due ? { ...topic, id: `${due}-${topic.id}`, title: `${DUE[due]}: ${topic.title}` } : topic;
}

function plainNodeTopic(reason: NodeReason): Topic {
  if (reason.kind === "replacement") return topicOf(reason.hold.why, PASSING_NODE, STUCK_NODE);
  if (reason.unready && reason.kind === "utilized") return { id: "unready", title: "unready, with pods", stuck: true };
  if (reason.kind === "held-by-pod") return topicOf(reason.block.why, PASSING_NODE, STUCK_NODE);
  if (reason.kind === "no-room" && isUnread(reason.nearest?.misfit)) return topicOf("unread", PASSING_NODE, STUCK_NODE);
  const settled = reason.kind === "consolidation" && (reason.hold.why in PASSING_NODE || reason.hold.why in STUCK_NODE);
  if (settled) return topicOf(reason.hold.why, PASSING_NODE, STUCK_NODE);
  return topicOf(reason.kind === "disabled" ? `disabled-${reason.by}` : reason.kind, PASSING_NODE, STUCK_NODE);
}
