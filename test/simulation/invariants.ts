// What must hold at every step, judged on the simulator's true state and not on what Bellows believes.
import assert from "node:assert/strict";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";

const WRITES = new Set(["grow", "trim", "remove"]);
/** Nobody can know of another writer's change before the next good reading. */
const BLIND_MS = 2 * MINUTE_MS;
/** A request that has been sent cannot be called back, and the simulator delays one by up to this long. */
const LONGEST_FLIGHT_MS = 21 * SECOND_MS;

const isProtected = ({ traits }) => traits.safeToEvict === "false" || (!traits.owner && traits.safeToEvict !== "true");

export function watchInvariants(sim, { maxNodes }) {
  const faults = [];
  const expect = (holds, invariant) =>
    holds || faults.push(`${invariant}, at ${new Date(sim.clock.now()).toISOString()}`);
  const unobserved = new Set();
  const releasedMs = new Map();
  const dead = new Set();
  // Groups that others changed, and that Bellows has not been able to read since.
  const changedUnseen = new Set();
  let meddledMs = -Infinity;
  let victims = [];

  // A reading counts when the cloud serves it: a call may fail on its way, or be overtaken by a write.
  const read = sim.cloud.read.bind(sim.cloud);
  sim.cloud.read = (stale) => {
    unobserved.clear();
    return read(stale);
  };
  sim.faults.script(({ operation }) => {
    if (operation !== "observe") return;
    for (const group of changedUnseen) {
      const wasRead = !sim.cloud.groups.get(group)?.error && sim.clock.now() > meddledMs + BLIND_MS;
      if (wasRead) changedUnseen.delete(group);
    }
  });

  const checkWrite = (write) => {
    expect(!unobserved.has(write.group), `4: ${write.group} was written twice with no reading between`);
    if (write.outcome.kind !== "accepted") return;
    unobserved.add(write.group);
    const { target, min, max } = sim.group(write.group);
    const total = [...sim.cloud.groups.values()].reduce((sum, group) => sum + group.target, 0);
    const informed = write.atMs > meddledMs + BLIND_MS && changedUnseen.size === 0;
    if (write.kind === "grow") {
      expect(target <= max, `1: ${write.group} grew past its maximum`);
      expect(total <= maxNodes || !informed, `1: the cluster grew to ${total} nodes, past its limit of ${maxNodes}`);
    } else {
      expect(target >= min, `1: ${write.group} shrank below its minimum`);
    }
  };

  sim.journal.onEntry((entry) => {
    if (WRITES.has(entry.kind)) checkWrite(entry);
    if (entry.kind === "fault" && entry.what.startsWith("second-writer")) {
      meddledMs = entry.atMs;
      changedUnseen.add(entry.what.split(" ")[1]);
      victims = [];
    }
    if (entry.kind === "machine-ending" && entry.why === "interrupted") changedUnseen.add(entry.group);
    if (entry.kind === "machine-ending" && entry.why === "victim") victims.push(entry.node);
    if (entry.kind === "machine-ending" && entry.why === "removed") {
      const alive = sim.kubelets.failedNodes.includes(entry.node)
        ? []
        : entry.pods.filter(({ key, deletionMs }) => !dead.has(key) && !(deletionMs < entry.atMs));
      expect(alive.length === 0, `2: ${entry.node} was removed while it ran ${alive[0]?.name}`);
    }
    if (entry.kind === "pod-lost")
      expect(entry.why !== "removed" || entry.pod.deletionMs, `2: ${entry.pod.name} died with no eviction`);
    if (entry.kind === "pod-lost") dead.add(entry.pod.key);
    if (entry.kind === "edit-node" && entry.edit.removeTaints?.includes(DELETION_TAINT))
      releasedMs.set(entry.node, entry.atMs);
    if (entry.kind === "evict") {
      const { name, nodeName } = entry.pod;
      expect(!isProtected(entry.pod), `3: ${name} may not be evicted`);
      const node = sim.state.get("nodes", nodeName);
      const wasInFlight = entry.atMs <= (releasedMs.get(nodeName) ?? -Infinity) + LONGEST_FLIGHT_MS;
      expect(
        !node || hasTaint(node.taints, DELETION_TAINT) || wasInFlight,
        `3: ${name} was evicted from a node with no taint`,
      );
    }
  });

  sim.afterEachStep(() => {
    expect(victims.length === 0, `2: the cloud was left to pick ${victims[0]}`);
    if (faults.length > 0) assert.fail(`Invariant ${faults[0]}`);
  });
}

/** Whether the cluster is as it should be at rest; if not, what is wrong. */
export function unrestOf(sim, bellows) {
  // An empty node of a group that cannot be read may be on its way out, and must take no pods.
  const isInDoubt = ({ key }) =>
    sim.kubelets.workloadOn(key).length === 0 &&
    [...sim.cloud.groups.values()].some(({ error, machines }) => error && machines.includes(key));
  const marked = sim.nodes.find(
    (node) => (node.unschedulable || hasTaint(node.taints, DELETION_TAINT)) && !isInDoubt(node),
  );
  if (marked) return `6: ${marked.key} is still marked for deletion`;
  const { pods, nodes, groups } = bellows.plan;
  const isAtBound = ({ obstacle }) => ["limit", "at-max", "misfit", "unreadable"].includes(obstacle.kind);
  // A daemon that lost the race for room on its own node is helped by no other.
  const isPastHelp = (reason) =>
    reason.kind === "daemon" || (reason.kind === "no-group" && reason.misses.every(isAtBound));
  const waiting = pods.find(({ reason }) => !isPastHelp(reason));
  if (waiting) return `5: ${waiting.pods[0].name} still waits: ${JSON.stringify(waiting.reason)}`;
  const passing = [
    "unneeded",
    "cooling-down",
    "queued",
    "removing",
    "deleting",
    "starting",
    "deferred",
    "drain-failed",
  ];
  const moving = [...nodes].find(([key, { reason }]) => passing.includes(reason.kind) && !isInDoubt({ key }));
  if (moving) return `7: ${moving[0]} is still ${moving[1].reason.kind}`;
  const short = groups.find(({ group, counts }) => !group.error && group.target > Math.max(group.min, counts.ready));
  return short && `6: ${short.group.id} still pays for machines that are no nodes`;
}
