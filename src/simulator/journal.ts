import type { Outcome } from "../model/group.ts";
import type { NodeEdit } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Clock } from "../ports/clock.ts";
import type { ClusterEvent, WriteOutcome } from "../ports/cluster.ts";

/** `removed` is by name, through the provider. A `victim` is the cloud's own choice after a target was lowered. */
export type MachineEnd = "removed" | "victim" | "interrupted";

/** What truly happened. A write is entered when it reaches the server, whatever its caller gets to hear. */
export type Happening =
  | {
      readonly kind: "grow" | "trim";
      readonly group: string;
      readonly from: number;
      readonly to: number;
      readonly outcome: Outcome;
    }
  | {
      readonly kind: "remove";
      readonly group: string;
      readonly instances: readonly string[];
      readonly outcome: Outcome;
    }
  | { readonly kind: "create-group" | "delete-group"; readonly group: string; readonly outcome: Outcome }
  | { readonly kind: "edit-node"; readonly node: string; readonly edit: NodeEdit }
  | { readonly kind: "evict"; readonly pod: Pod; readonly graceSeconds: number; readonly outcome: WriteOutcome }
  | { readonly kind: "nominate"; readonly pod: Pod; readonly node: string }
  | { readonly kind: "set-deletion-cost"; readonly pod: Pod; readonly cost: number | undefined }
  | { readonly kind: "write-status" }
  | { readonly kind: "webhook-refused"; readonly operation: "editNode" | "evict"; readonly name: string }
  /** Entered when it is sent, unlike the others. */
  | { readonly kind: "write-without-lease"; readonly operation: string }
  | { readonly kind: "event"; readonly event: ClusterEvent }
  | { readonly kind: "machine-launched"; readonly group: string; readonly node: string }
  /** `pods` are those on its node at that moment, daemon and static pods aside. */
  | {
      readonly kind: "machine-ending";
      readonly group: string;
      readonly node: string;
      readonly why: MachineEnd;
      readonly pods: readonly Pod[];
    }
  | { readonly kind: "pod-bound"; readonly pod: Pod; readonly node: string; readonly waitedMs: number }
  | { readonly kind: "pod-preempted"; readonly pod: Pod; readonly by: Pod }
  /** It died with its node, with no eviction or before its grace period was over. */
  | { readonly kind: "pod-lost"; readonly pod: Pod; readonly why: MachineEnd | "node-failure" }
  | { readonly kind: "process"; readonly what: "started" | "killed" | "stopped" | "frozen" | "thawed" }
  /** A `note` is a test's own, for whoever reads the journal. */
  | { readonly kind: "fault" | "note"; readonly what: string };

export type Entry = Happening & { readonly atMs: number };

export class Journal {
  readonly entries: Entry[] = [];
  readonly #clock: Clock;
  readonly #listeners: ((entry: Entry) => void)[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  record(happening: Happening): void {
    const entry = { ...happening, atMs: this.#clock.now() };
    this.entries.push(entry);
    for (const listener of this.#listeners) listener(entry);
  }

  of<Kind extends Entry["kind"]>(kind: Kind): (Entry & { readonly kind: Kind })[] {
    return this.entries.filter((entry): entry is Entry & { readonly kind: Kind } => entry.kind === kind);
  }

  /** `listener` runs inside the happening, so it must not throw: check in `Simulation.afterEachStep` instead. */
  onEntry(listener: (entry: Entry) => void): void {
    this.#listeners.push(listener);
  }
}
