/** What a replay takes from a history: the demand, free of where its pods happened to run, and what was really done. */
import type { RecordedSetup } from "../history/records.ts";
import type { ClaimSpec } from "../model/devices.ts";
import { SECOND_MS } from "../model/duration.ts";
import type { Facts, Kind } from "../model/facts.ts";
import type { Group, LaunchFailure, MachineType, NodeTemplate } from "../model/group.ts";
import type { Node } from "../model/node.ts";
import type { Price } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import type { Policy } from "../model/policy.ts";

/** Whatever has a pod of its own: a bare pod, or one of a Job, a StatefulSet or a custom controller. */
export interface Task {
  /** Its first pod. */
  readonly pod: Pod;
  /** How long it needs a node for. Infinity when it does not end by itself within the history. */
  runMs: number;
  /** When it is deleted, however long it has run. */
  untilMs: number;
  /** It ran to completion, so an eviction starts it from the beginning. */
  restarts: boolean;
}

export type Step = { readonly atMs: number } & (
  | { readonly kind: "fact"; readonly of: Kind; readonly key: string; readonly fact: Facts[Kind] | undefined }
  | {
      readonly kind: "scale";
      /** What its ReplicaSet makes pods like. */
      readonly pod: Pod;
      readonly replicas: number;
      /** One pod of another shape is deleted, as when an autoscaler of requests restarts it. */
      readonly renews?: boolean;
      /** In a rollout: it waits until the other ReplicaSets of its Deployment have so many ready pods. */
      readonly afterReady?: number;
    }
  | { readonly kind: "task"; readonly task: Task }
  | { readonly kind: "bounds"; readonly group: string; readonly min: number; readonly max: number }
  | { readonly kind: "stock"; readonly group: string; readonly failure: LaunchFailure | undefined }
);

export type StepOf<Name extends Step["kind"]> = Extract<Step, { kind: Name }>;

export interface Span {
  readonly startMs: number;
  readonly endMs: number;
}

/** A machine, from its request until its removal. */
export interface Rental extends Span {
  readonly group: string;
  /** Its price over that of its group's next node. */
  readonly size: number;
}

/** What an autoscaler made of the demand, in the history or in a replay. */
export interface Usage {
  readonly rentals: readonly Rental[];
  /** For each pod that needed a node, the time for which it had none. */
  readonly waits: readonly Span[];
  readonly evictionsMs: readonly number[];
}

export interface PodTimes {
  /** From its binding until it is ready. */
  readonly startMs: number;
  /** From its deletion until it is gone. */
  readonly stopMs: number;
}

/** A part of the history that has no gap. */
export interface Stretch extends Span {
  /** The cluster at its start. */
  readonly facts: readonly (readonly [Kind, Facts[Kind]])[];
  readonly unread: readonly Kind[];
  /** The groups at its start, each with the nodes among `facts` that are its own. */
  readonly groups: ReadonlyMap<string, Pick<Group, "min" | "max" | "target"> & { readonly nodes: readonly Node[] }>;
  /** The `Rental.size` of those nodes. */
  readonly sizes: ReadonlyMap<string, number>;
  /** In the order of time. Those at the very start take over the pods among `facts`. */
  readonly steps: readonly Step[];
  readonly usage: Usage;
}

export interface Boot {
  /** From the request until the node could take pods. */
  readonly bootMs: number;
  readonly unreadyMs: number;
}

/** For a history in which no machine was launched. */
export const ASSUMED_BOOT: Boot = { bootMs: 90 * SECOND_MS, unreadyMs: 15 * SECOND_MS };

export interface RecordedGroup {
  /** The last reading, without machines. */
  readonly reading: Group;
  /** Its nodes as they really were, one for each zone. Empty when nothing tells. */
  readonly variants: readonly NodeTemplate[];
  readonly price: Price | undefined;
}

/** How long things took. */
export interface Timings {
  readonly boots: ReadonlyMap<string, readonly Boot[]>;
  /** From a machine's removal until its node is gone. */
  readonly shutdownMs: number;
  /** By `workloadKeyOf`. */
  readonly pods: ReadonlyMap<string, Partial<PodTimes>>;
  readonly usualPod: PodTimes;
}

/** The setup is the last one that was recorded. */
export interface Recording
  extends Pick<RecordedSetup, "flags" | "scanIntervalMs" | "controlPlane" | "cloud" | "dryRun"> {
  readonly policy: Policy;
  readonly stretches: readonly Stretch[];
  readonly groups: readonly RecordedGroup[];
  readonly machineTypes: readonly MachineType[];
  readonly timings: Timings;
  /** Bellows set one, and so had the right to patch pods. */
  readonly sawDeletionCosts: boolean;
  /** The ResourceClaimTemplates, as the claims that were made from them show them. */
  readonly claimTemplates: ReadonlyMap<string, ClaimSpec>;
  /** Whole sentences about what the history lacks. */
  readonly notes: readonly string[];
}

export const lengthOf = ({ startMs, endMs }: Span): number => endMs - startMs;

export const totalLengthOf = (spans: readonly Span[]): number => spans.reduce((sum, span) => sum + lengthOf(span), 0);

/** A group's own boots, or else those of all groups. */
export function bootsOf({ boots }: Timings, group = ""): readonly Boot[] {
  const seen = boots.get(group) ?? [...boots.values()].flat();
  return seen.length > 0 ? seen : [ASSUMED_BOOT];
}

export const usualBootMs = (timings: Timings): number => medianOf(bootsOf(timings).map(({ bootMs }) => bootMs)) ?? 0;

export const joinUsages = (parts: readonly Usage[]): Usage => ({
  rentals: parts.flatMap(({ rentals }) => rentals),
  waits: parts.flatMap(({ waits }) => waits),
  evictionsMs: parts.flatMap(({ evictionsMs }) => evictionsMs),
});

export const medianOf = (values: readonly number[]): number | undefined =>
  values.toSorted((a, b) => a - b)[values.length >> 1];
