// What must hold once demand is steady and the faults are over. Each check returns what is wrong, if anything.
import assert from "node:assert/strict";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { isGated } from "../../src/model/gate.ts";
import { ZONE_LABEL } from "../../src/model/labels.ts";
import { DELETION_TAINT, hasTaint } from "../../src/model/taints.ts";
import { ClusterSimulation } from "../../src/scheduling/cluster-simulation.ts";
import { daemonPodsFor } from "../../src/scheduling/daemons.ts";
import { PICKY } from "./cluster.ts";
import { isProtected, totalOf } from "./invariants.ts";
import { steeringMark } from "./steering.ts";

/** A clock that was set back by an hour delays the timers by as much. */
const LONGEST_RECOVERY_MS = 120 * MINUTE_MS;
export const REST_MS = 6 * MINUTE_MS;
const DEEDS = new Set(["grow", "trim", "remove", "evict", "create-group", "delete-group"]);

const readableGroups = (sim) => [...sim.cloud.groups.values()].filter(({ error }) => error === undefined);

function mayGrow(sim, { spec, target, max }, maxNodes) {
  const twins = sim.nodes.filter(({ key }) => key.endsWith("-twin")).length;
  return target < max && totalOf(sim) + twins + (spec.options?.zeroOrMax ? max - target : 1) <= maxNodes;
}

/** A zone that the provider does not report and no node of the group shows cannot be known. */
function isKnowable(sim, { spec, machines }, { labels }) {
  const shown = machines.map((name) => sim.state.get("nodes", name)?.labels[ZONE_LABEL]);
  return !spec.hidesChoices || !spec.zones || [spec.zones[0], ...shown].includes(labels[ZONE_LABEL]);
}

function wouldHold(sim, { spec }, node, pod) {
  const simulation = new ClusterSimulation(sim.state);
  const host = simulation.add({ node, daemons: [], devices: spec.devices });
  for (const daemon of daemonPodsFor(sim.state, node))
    if (simulation.fits(daemon, host)) simulation.assumePod(daemon, host);
  return simulation.fits(pod, host);
}

/** No pod waits that a group's true next node would hold, whichever type the cloud picks for it. */
export function strandedPod(sim, { maxNodes }) {
  const groups = readableGroups(sim).filter((group) => mayGrow(sim, group, maxNodes));
  for (const pod of sim.pendingPods) {
    if (sim.scheduler.assumedNodeOf(pod)) return `Invariant 7: ${pod.name} still waits for its volume`;
    if (pod.traits.daemon || pod.shape.schedulerName === PICKY) continue;
    const helps = (group) =>
      group.nextNodes.every((node) => isKnowable(sim, group, node) && wouldHold(sim, group, node, pod));
    const group = groups.find(helps);
    if (group) return `Invariant 9: ${pod.name} waits, and a new node of ${group.spec.name} would hold it`;
  }
  return undefined;
}

/** As in Cluster Autoscaler, daemons count towards the utilization threshold of one half. */
const isFilledByDaemons = (sim, name) =>
  sim.state.loadOf(name).requested.memory > sim.state.get("nodes", name).allocatable.memory / 2;

/** No machine is paid for that is dead or no node, or that is empty with no minimum or kept room to call for it. */
export function uselessMachine(sim, { maxNodes, keepsRoomIn }) {
  for (const group of readableGroups(sim)) {
    const { spec, machines, target, min } = group;
    const nodes = machines.filter((name) => sim.state.get("nodes", name));
    if (target > Math.max(min, nodes.length))
      return `Invariant 6: ${spec.name} still pays for machines that are no nodes`;
    for (const name of nodes) {
      const pods = sim.kubelets.workloadOn(name);
      if (sim.kubelets.failedNodes.includes(name)) {
        const isHeld = pods.some((pod) => pod.deletionMs === undefined && isProtected(sim, pod));
        if (!isHeld && (target > min || mayGrow(sim, group, maxNodes)))
          return `Invariant 7: ${name} is dead, and stays`;
      } else if (pods.length === 0 && target > min && !keepsRoomIn(spec.name) && !isFilledByDaemons(sim, name)) {
        return `Invariant 7: ${name} is empty, and stays`;
      }
    }
  }
  return undefined;
}

/** An empty node of a group that cannot be read may be on its way out, and must take no pods. */
const isInDoubt = (sim, name) =>
  sim.kubelets.workloadOn(name).length === 0 &&
  [...sim.cloud.groups.values()].some(({ error, machines }) => error && machines.includes(name));

export function markedNode(sim) {
  const gated = sim.nodes.find(isGated);
  if (gated) return `Invariant 6: ${gated.key} is still behind a gate`;
  const marked = sim.nodes.find(
    ({ key, unschedulable, taints }) => (unschedulable || hasTaint(taints, DELETION_TAINT)) && !isInDoubt(sim, key),
  );
  return marked && `Invariant 6: ${marked.key} is still marked for deletion`;
}

const BOUNDS = new Set(["limit", "at-max", "misfit", "unreadable"]);
const PROMISES = new Set(["buying", "node-coming", "group-coming", "nominated", "deferred", "cluster-unhealthy"]);
const PASSING = new Set([
  "unneeded",
  "cooling-down",
  "queued",
  "removing",
  "deleting",
  "starting",
  "deferred",
  "drain-failed",
]);

/** The plan, too, must say that nothing is left to do. Where nodes are as declared, only a bound may keep a pod waiting. */
function unfinishedPlan(sim, { bellows, tidy }) {
  if (!bellows.plan) return "Invariant 5: no plan";
  // A daemon that lost the race for room on its own node is helped by no other.
  const isAtBound = (reason) =>
    reason.kind === "daemon" ||
    (reason.kind === "no-group" && reason.misses.every(({ obstacle }) => BOUNDS.has(obstacle.kind)));
  const waiting = bellows.plan.pods.find(({ reason }) => (tidy ? !isAtBound(reason) : PROMISES.has(reason.kind)));
  if (waiting) return `Invariant 5: ${waiting.pods[0].name} still waits: ${JSON.stringify(waiting.reason)}`;
  const moving = [...bellows.plan.nodes].find(([key, { reason }]) => PASSING.has(reason.kind) && !isInDoubt(sim, key));
  return moving && `Invariant 7: ${moving[0]} is still ${moving[1].reason.kind}`;
}

/** Steady demand must reach a state with nothing left to do, and stay there. */
export async function comeToRest(sim, run) {
  const deadlineMs = sim.clock.now() + LONGEST_RECOVERY_MS;
  for (let restingMs = 0; restingMs < REST_MS; ) {
    const from = sim.journal.entries.length;
    await sim.run(2 * MINUTE_MS);
    const deed = sim.journal.entries.slice(from).find(({ kind }) => DEEDS.has(kind));
    const unrest = deed
      ? `Invariant 7: it still does ${deed.kind} on ${deed.group ?? deed.pod.name}`
      : (markedNode(sim) ??
        steeringMark(sim) ??
        strandedPod(sim, run) ??
        run.features.map((feature) => feature.unrest?.(run.bellows)).find(Boolean) ??
        uselessMachine(sim, run) ??
        unfinishedPlan(sim, run));
    restingMs = unrest ? 0 : restingMs + 2 * MINUTE_MS;
    assert.ok(!unrest || sim.clock.now() < deadlineMs, `${unrest}, two hours after the last fault`);
  }
}
