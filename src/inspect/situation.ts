import type { Cluster } from "../model/cluster.ts";
import type { Plan, Snapshot } from "../model/plan.ts";
import { resolvePods } from "../model/pod-keys.ts";
import type { Settings } from "../model/settings.ts";
import type { StoredState } from "../model/stored-state.ts";
import { plan } from "../planner/plan.ts";
import type { StatusDocument } from "../ports/cluster.ts";
import type { PlannerFlags } from "../report/status/setup.ts";
import type { AdmissionObject } from "./admission.ts";

/** What was read from an API server or from kubectl's output. */
export interface Sighting {
  readonly cluster: Cluster;
  readonly status: StatusDocument | undefined;
  /** The namespace in which the status was found. */
  readonly statusNamespace?: string | undefined;
  readonly admission?: readonly AdmissionObject[] | undefined;
  readonly nowMs: number;
  readonly notes: readonly string[];
}

/** Where the knowledge comes from. Every answer says so, since it is only as good as that. */
export interface Origin {
  readonly groups: "bellows" | "provider" | "cluster-autoscaler" | "labels";
  /** Whether settings, timers and back-offs are those of a running Bellows. */
  readonly running: boolean;
  /** Whole sentences about what was missing or assumed. */
  readonly notes: readonly string[];
}

/** The arguments of `plan`, and where they came from. */
export interface Situation {
  readonly snapshot: Snapshot;
  readonly stored: StoredState;
  readonly settings: Settings;
  readonly nowMs: number;
  /** What `settings` was made of. */
  readonly flags: PlannerFlags;
  readonly origin: Origin;
  /** What `--add` needs beyond the planner's facts, as far as it was read. */
  readonly admission?: readonly AdmissionObject[] | undefined;
}

export const planFor = ({ snapshot, stored, settings, nowMs }: Situation): Plan =>
  resolvePods(plan(snapshot, stored, settings, nowMs), snapshot.cluster);

export const withNotes = (situation: Situation, notes: readonly string[]): Situation => ({
  ...situation,
  origin: { ...situation.origin, notes: [...situation.origin.notes, ...notes] },
});

/** Hears how a long task is getting on. It may be called for every object. */
export type Progress = (describe: () => string) => void;
