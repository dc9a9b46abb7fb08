// What must hold at every step, judged on the simulator's true state and not on what Bellows believes.
// A write is judged as it was attempted: that a cloud or the API server refused it is no merit of Bellows.
import assert from "node:assert/strict";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { selects } from "../../src/model/labels.ts";
import { DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";

/** Nobody can know of another writer's change before the next good reading. */
const BLIND_MS = 2 * MINUTE_MS;
/** A request that has been sent cannot be called back, and the simulator delays one by up to this long. */
const LONGEST_FLIGHT_MS = 21 * SECOND_MS;
/** Readings that do not show a write are believed after this long. */
const SETTLE_MS = 30 * SECOND_MS;

/** Returns `expect(holds, message)`, which may be called inside a happening. The step's end throws its first failure. */
export function checker(sim) {
  let fault;
  sim.afterEachStep(() => assert.ok(!fault, fault));
  return (holds, message) => {
    if (!holds) fault ??= `${message}, at ${new Date(sim.clock.now()).toISOString().slice(11, 23)}`;
  };
}

/** Calls `judge` with the arguments of each call of a method, before the call takes effect. */
function before(object, method, judge) {
  const original = object[method].bind(object);
  object[method] = (...args) => {
    judge(...args);
    return original(...args);
  };
}

export const totalOf = (sim) => Object.values(sim.targets).reduce((sum, target) => sum + target, 0);

/** Whether evicting it can only do harm: nothing replaces it, it forbids it, or it comes straight back. */
export const isProtected = (sim, { traits, shape }) =>
  traits.safeToEvict === "false" ||
  (!traits.owner && traits.safeToEvict !== "true") ||
  sim.state.get("replicasets", `${shape.namespace}/${traits.owner?.name}`)?.template?.nodeName !== undefined;

/** Guarantee 1. */
function watchLimits(sim, expect, maxNodes) {
  // Groups that others changed, and that Bellows has not been able to read since.
  const changedUnseen = new Set();
  let meddledMs = -Infinity;
  const isInformed = () => sim.clock.now() > meddledMs + BLIND_MS;
  sim.journal.onEntry(({ kind, what, why, group, atMs }) => {
    if (kind === "fault" && what.startsWith("second-writer")) {
      meddledMs = atMs;
      changedUnseen.add(what.split(" ")[1]);
    }
    if (kind === "machine-ending" && why === "interrupted") changedUnseen.add(group);
  });
  sim.faults.script(({ operation }) => {
    if (operation !== "observe" || !isInformed()) return;
    for (const group of changedUnseen) if (!sim.cloud.groups.get(group)?.error) changedUnseen.delete(group);
  });

  before(sim.cloud, "resize", (kind, id, { from, to }) => {
    const group = sim.cloud.groups.get(id);
    if (!group) return;
    if (kind === "trim") return expect(to >= group.min, `Invariant 1: ${id} was to shrink below its minimum`);
    expect(to <= group.max, `Invariant 1: ${id} was to grow past its maximum`);
    // An increase from another size than the true one asks for nothing: every provider checks that first.
    const total = totalOf(sim) + (from === group.target ? to - from : -Infinity);
    const isExcused = !isInformed() || changedUnseen.size > 0;
    expect(total <= maxNodes || isExcused, `Invariant 1: the cluster was to grow to ${total}, past ${maxNodes} nodes`);
  });
  before(sim.cloud, "remove", (id, instances) => {
    const group = sim.cloud.groups.get(id);
    const count = group?.machines.filter((machine) => instances.includes(machine)).length;
    const holds = !count || group.target - count >= group.min || !isInformed() || changedUnseen.has(id);
    expect(holds, `Invariant 1: ${id} was to shrink below its minimum`);
  });
}

/** Guarantee 2. */
function watchRemovals(sim, expect) {
  const lost = new Set();
  const readySinceMs = new Map(sim.nodes.map(({ key }) => [key, -Infinity]));
  const selectedMs = new Map();
  sim.world.onChange(({ kind, before: was, after }) => {
    if (kind === "nodes" && after?.ready && !was?.ready) readySinceMs.set(after.key, sim.clock.now());
    if (kind === "persistentvolumeclaims" && after?.selectedNode !== was?.selectedNode)
      selectedMs.set(after.key, sim.clock.now());
  });

  before(sim.cloud, "remove", (id, instances) => {
    const nowMs = sim.clock.now();
    for (const name of sim.cloud.groups.get(id)?.machines.filter((each) => instances.includes(each)) ?? []) {
      const node = sim.state.get("nodes", name);
      if (!node || sim.kubelets.failedNodes.includes(name)) continue;
      const alive = sim.kubelets
        .workloadOn(name)
        .find(({ key, deletionMs }) => !lost.has(key) && !(deletionMs < nowMs));
      expect(!alive, `Invariant 2: ${name} was to go while it ran ${alive?.name}`);
      const isOpen = node.ready && readySinceMs.get(name) < nowMs - BLIND_MS && !hasTaint(node.taints, DELETION_TAINT);
      expect(!isOpen, `Invariant 2: ${name} was to go while its node was live and undrained`);
      const awaited = sim.pendingPods.find(
        (pod) =>
          sim.scheduler.assumedNodeOf(pod) === name &&
          selectedMs.get(`${pod.shape.namespace}/${pod.volumes[0].claim}`) < nowMs - LONGEST_FLIGHT_MS,
      );
      expect(!awaited, `Invariant 2: ${name} was to go while a volume was being made there for ${awaited?.name}`);
    }
  });

  let victims = [];
  sim.journal.onEntry(({ kind, what, why, node, pod }) => {
    if (kind === "fault" && what.startsWith("second-writer")) victims = [];
    if (kind === "machine-ending" && why === "victim") victims.push(node);
    if (kind !== "pod-lost") return;
    expect(why !== "removed" || pod.deletionMs, `Invariant 2: ${pod.name} died with no eviction`);
    lost.add(pod.key);
  });
  sim.afterEachStep(() => expect(victims.length === 0, `Invariant 2: the cloud was left to pick ${victims[0]}`));
}

/** Guarantee 3. */
function watchEvictions(sim, expect) {
  const [taintedMs, releasedMs, shutSinceMs, runningSinceMs] = [new Map(), new Map(), new Map(), new Map()];
  const follow = ({ kind, before: was, after }) => {
    const nowMs = sim.clock.now();
    if (kind === "pods" && after?.ready && !was?.ready) runningSinceMs.set(after.key, nowMs);
    if (kind !== "poddisruptionbudgets") return;
    if (after.disruptionsAllowed > 0) shutSinceMs.delete(after.key);
    else if (!shutSinceMs.has(after.key)) shutSinceMs.set(after.key, nowMs);
  };
  for (const after of sim.state.all("poddisruptionbudgets").values()) follow({ kind: "poddisruptionbudgets", after });
  sim.world.onChange(follow);

  /** Whether it ran under a budget that allowed nothing, from well before this moment until now. */
  const wasHeldAt = (pod, atMs) =>
    pod.ready &&
    runningSinceMs.get(pod.key) < atMs - BLIND_MS &&
    [...sim.state.all("poddisruptionbudgets").values()].some(
      ({ key, selector }) => selects(selector, pod.labels) && shutSinceMs.get(key) < atMs - BLIND_MS,
    );

  sim.journal.onEntry(({ kind, edit, node: name, pod, atMs }) => {
    if (kind === "edit-node" && edit.removeTaints?.includes(DELETION_TAINT)) releasedMs.set(name, atMs);
    if (kind === "edit-node" && hasTaint(edit.addTaints ?? [], DELETION_TAINT)) taintedMs.set(name, atMs);
    if (kind !== "evict") return;
    const node = sim.state.get("nodes", pod.nodeName);
    const wasInFlight = atMs <= (releasedMs.get(pod.nodeName) ?? -Infinity) + LONGEST_FLIGHT_MS;
    const isTainted = !node || hasTaint(node.taints, DELETION_TAINT) || wasInFlight;
    expect(isTainted, `Invariant 3: ${pod.name} was evicted from a node with no taint`);
    expect(!isProtected(sim, pod), `Invariant 3: ${pod.name} may not be evicted`);
    if (wasInFlight) return;
    const staying = [pod, ...sim.kubelets.workloadOn(pod.nodeName)].filter(
      ({ deletionMs }) => deletionMs === undefined,
    );
    const sinceMs = taintedMs.get(pod.nodeName);
    const holder = staying.find(
      (each) => (isProtected(sim, each) && each.createdMs <= sinceMs) || wasHeldAt(each, sinceMs),
    );
    expect(!holder, `Invariant 3: ${pod.name} was evicted in a drain that ${holder?.name} was known to stop`);
  });
}

/** Guarantee 4. A reading counts when the cloud serves it, and only if it shows the group as it is. */
function watchRepeats(sim, expect) {
  const unobservedSinceMs = new Map();
  const read = sim.cloud.read.bind(sim.cloud);
  sim.cloud.read = (stale) => {
    const groups = read(stale);
    for (const [id, sinceMs] of unobservedSinceMs) {
      const shown = groups.find((group) => group.id === id && group.error === undefined);
      const isTrue = shown?.target === sim.cloud.groups.get(id)?.target;
      if (isTrue || (shown && sim.clock.now() >= sinceMs + SETTLE_MS)) unobservedSinceMs.delete(id);
    }
    return groups;
  };
  // A write goes out even if its record fails, and a successor then cannot know of it.
  const unrecorded = new Set();
  let [recordFailedMs, startedMs] = [-Infinity, -Infinity];
  sim.journal.onEntry(({ kind, what, group, outcome, atMs }) => {
    if (kind === "fault" && what.endsWith("in writeStatus")) recordFailedMs = atMs;
    if (kind === "process" && what === "started") {
      startedMs = atMs;
      for (const id of unrecorded) unobservedSinceMs.delete(id);
    }
    if (kind !== "grow" && kind !== "trim" && kind !== "remove") return;
    expect(!unobservedSinceMs.has(group), `Invariant 4: ${group} was written twice with no true reading between`);
    if (outcome.kind !== "accepted") return;
    // The record may be held up for one flight and the write for another, so it can land under the successor.
    if (atMs <= recordFailedMs + 2 * LONGEST_FLIGHT_MS) unrecorded.add(group);
    else unrecorded.delete(group);
    const mayBePredecessors = recordFailedMs < startedMs && atMs <= startedMs + LONGEST_FLIGHT_MS;
    if (!(unrecorded.has(group) && mayBePredecessors)) unobservedSinceMs.set(group, atMs);
  });
}

export function watchInvariants(sim, { maxNodes }) {
  const expect = checker(sim);
  watchLimits(sim, expect, maxNodes);
  watchRemovals(sim, expect);
  watchEvictions(sim, expect);
  watchRepeats(sim, expect);
  sim.journal.onEntry(({ kind, operation }) => {
    if (kind === "write-without-lease") expect(false, `Invariant 8: a former leader sent ${operation}`);
  });
}
