import type { PodGroupMembership, PodGroupObstacle } from "../../model/pod-group.ts";
import { explainShortage } from "./batch.ts";
import { counted, type Explanation } from "./phrases.ts";

function explainNoRoom(name: string, obstacle: PodGroupObstacle & { why: "no-room" }, nowMs: number): Explanation {
  const { shortage, canStart, topologyKey } = obstacle;
  const rule = canStart ? "has room for enough pods to start" : "gets all of the nodes that it needs or none";
  const lead = `it belongs to ${name}, which ${rule}${topologyKey ? ` within one ${topologyKey}` : ""}`;
  if (topologyKey && shortage.misses?.length === 0 && !shortage.halted) {
    return {
      cause: `${lead}; ${shortage.short} of its ${counted(shortage.pods, "pod")} find no room there, and no group is sure to put new nodes there`,
      cure: `add a group whose nodes all have the same ${topologyKey}`,
    };
  }
  const { cause, cure } = explainShortage(shortage, "pod", nowMs);
  return { cause: `${lead}; ${cause}`, cure };
}

/** "It" is a pod of the group `name`. */
export function explainPodGroup(name: string, obstacle: PodGroupObstacle, nowMs: number): Explanation {
  switch (obstacle.why) {
    case "missing":
      return {
        cause: `it belongs to ${name}, which does not exist or is malformed, so the scheduler would not use a new node`,
        cure: "create the group, or correct the name in the pod's spec",
      };
    case "too-few-pods":
      return {
        cause: `it belongs to ${name}, which starts only with ${counted(obstacle.minCount, "pod")} and has ${obstacle.pods} that can be scheduled`,
        cure: "create or release the other pods, or lower minCount",
      };
    case "no-room":
      return explainNoRoom(name, obstacle, nowMs);
  }
}

/** Whole sentences on what Bellows does not know of a pod's group. */
export function podGroupNotes({ name, policy }: PodGroupMembership): string[] {
  const unmodelled = policy?.unmodelled ?? [];
  const notes = unmodelled.map((field) => `Bellows does not model ${field}, which is set on ${name}.`);
  const isUnknown = policy && policy.minCount === undefined;
  return isUnknown ? [...notes, `The policy of ${name} cannot be read, so all of its pods count as one gang.`] : notes;
}
