import { isDecision } from "./latest-decisions.ts";
import type { HistoryRecord } from "./records.ts";
import type { RecordedState } from "./state.ts";
import { isMilestone } from "./story/pod.ts";

/** Each class has room of its own, so that a burst of pods pushes out no decision. */
const MOST_KEPT = { decisions: 2000, reasons: 10_000, pods: 20_000, setup: 1 };

type RecordClass = keyof typeof MOST_KEPT;

function classOf(record: HistoryRecord): RecordClass | undefined {
  if (isDecision(record)) return "decisions";
  if (record.kind === "logged" || record.kind === "ordered") return "reasons";
  if (record.kind === "placed" || record.kind === "replaced") return "pods";
  if (record.kind !== "changed") return undefined;
  if (record.of === "setup") return "setup";
  if (record.of === "verdicts") return "reasons";
  return record.of === "waits" || (record.of === "pods" && isMilestone(record.before, record.after))
    ? "pods"
    : undefined;
}

/** The latest records that stories are made of, in memory. */
export class RecentRecords {
  /** As of the last record. Absent before the first pass. */
  state: RecordedState | undefined;
  /** Differs whenever `decisions` does. */
  revision = 0;
  readonly #kept = new Map<RecordClass, { readonly number: number; readonly record: HistoryRecord }[]>();
  readonly #onlyDecisions: boolean;
  #count = 0;

  /** A process that serves no stories keeps only what the status ConfigMap holds. */
  constructor({ onlyDecisions = false } = {}) {
    this.#onlyDecisions = onlyDecisions;
  }

  take(record: HistoryRecord, state: RecordedState): void {
    this.state = state;
    const recordClass = classOf(record);
    if (!recordClass || (this.#onlyDecisions && recordClass !== "decisions")) return;
    const kept = this.#kept.get(recordClass) ?? [];
    this.#kept.set(recordClass, kept);
    // The setup comes first, since it says how the rest is to be read.
    kept.push({ number: recordClass === "setup" ? 0 : ++this.#count, record });
    if (kept.length > 1.25 * MOST_KEPT[recordClass]) kept.splice(0, kept.length - MOST_KEPT[recordClass]);
    if (recordClass === "decisions") this.revision++;
  }

  /** Puts the decisions of earlier processes before those of this one. */
  inherit(records: readonly HistoryRecord[]): void {
    const earlier = records.map((record, index) => ({ number: index - records.length, record }));
    this.#kept.set("decisions", [...earlier, ...(this.#kept.get("decisions") ?? [])]);
    this.revision++;
  }

  get decisions(): HistoryRecord[] {
    return this.#kept.get("decisions")?.map(({ record }) => record) ?? [];
  }

  /** In their order. */
  where(matches: (record: HistoryRecord) => boolean): HistoryRecord[] {
    return [...this.#kept.values()]
      .flatMap((kept) => kept.filter(({ record }) => matches(record)))
      .sort((a, b) => a.number - b.number)
      .map(({ record }) => record);
  }
}
