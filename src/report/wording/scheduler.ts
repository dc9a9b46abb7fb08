/** What Bellows assumes about the scheduler, and what it cannot model. */
import type { Cluster } from "../../model/cluster.ts";
import { type ControlPlane, newerReleaseNotice } from "../../model/control-plane.ts";
import { podPath } from "../../model/pod.ts";
import { podGroupOf } from "../../model/pod-group.ts";
import type { Profile } from "../../model/profile.ts";
import { someOf } from "./phrases.ts";
import { podGroupNotes } from "./pod-group.ts";

const MOST_GROUP_NOTES = 5;

export const describeScoring = ({ weights, strategy }: Profile): string =>
  weights.NodeResourcesFit > 0 ? `scores by ${strategy.type}` : "does not score by free resources";

export const profileNotes = ({ profiles = [] }: ControlPlane): string[] =>
  profiles
    .filter(({ unmodelled }) => unmodelled.length > 0)
    .map(
      ({ schedulerName, unmodelled }) =>
        `The scheduler profile ${schedulerName} has ${unmodelled.join(" and ")}, which Bellows does not model.`,
    );

function fieldNotes(cluster: Cluster): string[] {
  const byField = new Map<string, string[]>();
  const groupNotes = new Set<string>();
  for (const pod of cluster.all("pods").values()) {
    const group = podGroupOf(cluster, pod);
    for (const note of group ? podGroupNotes(group) : []) groupNotes.add(note);
    for (const field of pod.shape.unmodelled ?? []) {
      if (!byField.has(field)) byField.set(field, []);
      byField.get(field)?.push(podPath(pod));
    }
  }
  const notes = [...byField].map(
    ([field, pods]) => `Bellows does not model ${field}, which is set on ${someOf(pods)}.`,
  );
  return [...notes, ...[...groupNotes].slice(0, MOST_GROUP_NOTES)];
}

/** Whole sentences, for the foot of an answer. */
export const schedulerNotes = (cluster: Cluster): string[] => [
  ...[newerReleaseNotice(cluster.controlPlane) ?? []].flat(),
  ...profileNotes(cluster.controlPlane),
  ...fieldNotes(cluster),
];
