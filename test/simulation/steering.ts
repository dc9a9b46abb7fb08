// Steering is on in every run. These features give it more to do, and `steeringMark` says what it must leave behind.
import { hasForeignDeletionCost, hasOurDeletionCost, SURPLUS_TAINT } from "../../src/model/steering.ts";
import { hasTaint } from "../../src/model/taints.ts";
import { fencedGroup } from "./batch-features.ts";
import { checker } from "./invariants.ts";

/** Grants the right to patch pods, beside a workload that sets its own deletion costs. */
export function deletionCosts(sim, random) {
  sim.faults.mayPatchPods = true;
  const each = (ordinal) => ({ deletionCost: ordinal % 2 === 0 ? 10 : undefined });
  const ranked = sim.deploy("ranked", { replicas: 6, cpu: 0.25, each });
  const expect = checker(sim);
  sim.journal.onEntry(({ kind, pod }) => {
    if (kind !== "set-deletion-cost") return;
    expect(!hasForeignDeletionCost(pod), `Steering: the cost that ${pod.name} has set itself was to be overwritten`);
    expect(pod.traits.owner?.kind === "ReplicaSet", `Steering: ${pod.name} has no ReplicaSet, and got a cost`);
  });
  return { stir: () => ranked.scale(random.between(2, 8)) };
}

/** A pool whose nodes are too full to be underused, and whose demand changes often enough for a lasting trend. */
export function waves(sim, random) {
  const place = fencedGroup(sim, "waves", { cpu: 4, size: 4, max: 7 });
  const budget = random.pick([undefined, { maxUnavailable: 2 }]);
  const workload = sim.deploy("waves", { replicas: 16, cpu: 0.75, budget, ...place });
  return { stir: () => workload.scale(random.between(12, 24)) };
}

/** Once demand is steady, no node is surplus and no pod has a cost of Bellows's. */
export function steeringMark(sim) {
  const node = sim.nodes.find(({ taints }) => hasTaint(taints, SURPLUS_TAINT.key));
  if (node) return `Invariant 6: ${node.key} is still surplus`;
  const pod = [...sim.state.all("pods").values()].find((each) => hasOurDeletionCost(each) && !each.deletionMs);
  return pod && `Invariant 6: ${pod.name} still has a deletion cost`;
}
