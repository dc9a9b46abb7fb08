// Guarantee 10: purchases and evictions are bounded by the changes in demand. It counts from the journal alone.
import { belongsToNode } from "../../src/model/pod.ts";
import { SURPLUS_TAINT } from "../../src/model/steering.ts";
import { hasTaint } from "../../src/model/taints.ts";
import { checker } from "./invariants.ts";

/** One trial for each of a group's possible nodes, and one more after each back-off that a run can hold. */
const MOST_UNUSED = 5;
/** A pod may be moved off a node that a later, better move then takes too. */
const MOST_MOVES = 3;
/** A node's rank changes as the pods of one change in demand are placed and moved. */
const MOST_TAINTS = 5;

/**
 * Counts from now on, while no machine fails. Returns the function to call at each change in demand.
 * Each pod that is wanted at a change may cost one node, and so may each slot of room that is kept.
 */
export function watchChurn(sim, { keptRoom, keepsRoomIn }) {
  const expect = checker(sim);
  const [bought, used] = [new Set(), new Set()];
  const [unused, evictions, allowedEvictions, taints] = [new Map(), new Map(), new Map(), new Map()];
  let [changes, allowedNodes] = [0, 0];
  const add = (counts, key, count = 1) => counts.set(key, (counts.get(key) ?? 0) + count).get(key);

  const demandChanged = () => {
    const pods = [...sim.state.all("pods").values()].filter((pod) => !belongsToNode(pod));
    const homeless = changes++ === 0 ? pods : pods.filter(({ nodeName }) => nodeName === undefined);
    allowedNodes += homeless.length + keptRoom() + MOST_UNUSED;
    for (const { traits } of pods) add(allowedEvictions, traits.owner?.name, MOST_MOVES);
  };
  demandChanged();

  sim.journal.onEntry(({ kind, group, node, pod, edit, outcome }) => {
    if (kind === "edit-node" && hasTaint(edit.addTaints ?? [], SURPLUS_TAINT.key)) {
      const count = add(taints, node);
      expect(count <= MOST_TAINTS * changes, `Invariant 10: ${node} was made surplus ${count} times`);
    }
    if (kind === "pod-bound" && !belongsToNode(pod)) used.add(node);
    if (kind === "machine-launched") {
      bought.add(node);
      expect(
        bought.size <= allowedNodes,
        `Invariant 10: ${bought.size} nodes were bought for a demand of ${allowedNodes}`,
      );
    }
    if (kind === "machine-ending" && bought.has(node) && !used.has(node)) {
      const count = add(unused, group);
      expect(
        count <= (MOST_UNUSED + (keepsRoomIn(group) ? keptRoom() : 0)) * changes,
        `Invariant 10: ${count} nodes of ${group} came and went unused`,
      );
    }
    if (kind === "evict" && outcome.kind === "done" && !belongsToNode(pod)) {
      const owner = pod.traits.owner?.name;
      const count = add(evictions, owner);
      expect(
        count <= (allowedEvictions.get(owner) ?? MOST_MOVES),
        `Invariant 10: pods of ${owner} were evicted ${count} times`,
      );
    }
  });
  return demandChanged;
}
