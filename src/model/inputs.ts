/** What the outside world tells the controller. All of it is plain data, so it can be queued, copied or recorded. */
import type { Group, MachineType, Outcome } from "./group.ts";
import type { GroupWrite } from "./plan.ts";
import type { Pod } from "./pod.ts";
import type { Removal } from "./stored-state.ts";

export interface CloudReading {
  readonly groups: readonly Group[];
  /** When the reading began. */
  readonly readAtMs: number;
}

export interface DrainFailure {
  readonly message: string;
  /** The taint could not be set, which is a fault of the cluster and not of one node's pods. */
  readonly taintFailed?: boolean;
  /** Nothing failed: the node's pods or their budgets changed after the drain was planned. */
  readonly calledOff?: boolean | undefined;
}

/** What came of an action, or of an operator's request. Nothing else changes the stored state between passes. */
export type ActionOutcome =
  | { readonly kind: "group-written"; readonly write: GroupWrite; readonly outcome: Outcome }
  | { readonly kind: "creation-answered"; readonly machineType: string; readonly outcome: Outcome }
  /** It carries the whole pod, which the cluster may no longer have. */
  | { readonly kind: "pod-evicted"; readonly pod: Pod }
  | {
      readonly kind: "drain-advanced";
      readonly node: string;
      readonly phase: Removal["phase"];
      readonly waitsFor?: Removal["waitsFor"];
    }
  | { readonly kind: "drain-failed"; readonly node: string; readonly failure: DrainFailure }
  | { readonly kind: "forget-requested"; readonly groups: readonly string[] };

/** News from the provider and the expander. Each replaces the one before it, an answer only for its own question. */
export type Reading =
  /** There is no reading until the cloud has answered once. */
  | { readonly kind: "cloud-read"; readonly reading: CloudReading | undefined }
  | { readonly kind: "machine-types-listed"; readonly machineTypes: readonly MachineType[] }
  | { readonly kind: "expander-answered"; readonly question: string; readonly groups: readonly string[] };
