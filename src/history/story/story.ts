import type { Evictor } from "../records.ts";

/** A pod's name is `namespace/name`, or its name alone. */
export interface Subject {
  readonly kind: "node" | "pod";
  readonly name: string;
}

export interface StoryEntry {
  readonly atMs: number;
  /** Stable, for scripts and styles, such as `ordered`, `held`, `evicted` or `gone`. */
  readonly kind: string;
  /** Whole sentences. */
  readonly text: string;
  /** Lines that belong under it, such as one for each pod that moved. */
  readonly details?: readonly string[] | undefined;
  /** The other nodes and the pods that it is about, which have stories of their own. */
  readonly nodes?: readonly string[] | undefined;
  readonly pods?: readonly string[] | undefined;
}

/** What became of one node or pod. A name that was used again has all its lives in a row. */
export interface Story extends Subject {
  /** Absent while it is there, as far as the records go. */
  readonly goneMs?: number | undefined;
  /** Whole sentences that sum it up. */
  readonly summary: readonly string[];
  /** Oldest first. */
  readonly entries: readonly StoryEntry[];
}

/** Completes "Evicted ...". */
export const EVICTORS: Record<Evictor, string> = {
  bellows: "by Bellows",
  drain: "in a drain that was not Bellows's",
  "eviction-api": "through the Eviction API, not by Bellows",
  preemption: "by the scheduler, for a pod of higher priority",
  taint: "by a NoExecute taint on the node",
  kubelet: "by the kubelet, under pressure or at shutdown",
  "node-lost": "by the loss of the node",
};

export const isNamed = (path: string, name: string): boolean => path === name || path.endsWith(`/${name}`);

export const inOrder = (entries: readonly StoryEntry[]): StoryEntry[] => entries.toSorted((a, b) => a.atMs - b.atMs);
