import type { Situation } from "../inspect/situation.ts";
import { Cluster } from "../model/cluster.ts";
import type { ControlPlane } from "../model/control-plane.ts";
import type { Group } from "../model/group.ts";
import type { Pod } from "../model/pod.ts";
import { DEFAULT_PROFILE, type Profile } from "../model/profile.ts";
import type { Settings } from "../model/settings.ts";
import { workloadKeyOf } from "./pods.ts";

/** The terms on which some demand is served. */
export interface Scenario {
  readonly settings: Settings;
  readonly controlPlane: ControlPlane;
  /** One that exists keeps its nodes. Any other starts empty. */
  readonly groups: readonly Group[];
  /** Workloads whose pods consent to eviction, by `workloadKeyOf`, and budgets that are lifted, by `budgetKeyOf`. */
  readonly unblocked: ReadonlySet<string>;
}

export const budgetKeyOf = (key: string): string => `PodDisruptionBudget ${key}`;

export function withConsent(pod: Pod, unblocked: Scenario["unblocked"]): Pod {
  if (unblocked.size === 0 || !unblocked.has(workloadKeyOf(pod))) return pod;
  return { ...pod, traits: { ...pod.traits, safeToEvict: "true", doNotDisrupt: undefined } };
}

/** Every profile prefers full nodes, and is otherwise as it was. */
export function withPacking(controlPlane: ControlPlane): ControlPlane {
  const profiles = (controlPlane.profiles ?? [DEFAULT_PROFILE]).map(
    (profile): Profile => ({ ...profile, strategy: { type: "MostAllocated", resources: profile.strategy.resources } }),
  );
  return { ...controlPlane, profiles };
}

/** The cluster of a situation on these terms. The facts are shared, and the situation stays as it is. */
export function situationUnder(
  situation: Situation,
  { settings, controlPlane, groups, unblocked }: Scenario,
): Situation {
  const original = situation.snapshot.cluster;
  const cluster = new Cluster();
  cluster.controlPlane = controlPlane;
  for (const kind of original.unread) cluster.unread.add(kind);
  for (const kind of original.kinds()) {
    for (const fact of original.all(kind).values()) {
      if (kind === "poddisruptionbudgets" && unblocked.has(budgetKeyOf(fact.key))) continue;
      cluster.put(kind, kind === "pods" ? withConsent(fact as Pod, unblocked) : fact);
    }
  }
  return { ...situation, settings, snapshot: { ...situation.snapshot, cluster, groups } };
}
