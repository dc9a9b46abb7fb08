import { SECOND_MS } from "../../model/duration.ts";
import { span } from "../../report/wording/phrases.ts";
import type { HistoryRecord } from "../records.ts";
import type { StoryEntry } from "./story.ts";

const SHORTEST_TOLD_MS = SECOND_MS;

/** Follows whether records show what happened just then, or at some time in a gap, or only what was there at first. */
export class Gaps {
  #sinceMs: number | undefined;
  readonly #entries: StoryEntry[] = [];

  take(record: HistoryRecord): void {
    if (record.kind === "synced") this.#sinceMs = undefined;
    if (record.kind !== "gap") return;
    const { atMs, sinceMs } = record;
    this.#sinceMs = sinceMs;
    if (atMs - sinceMs >= SHORTEST_TOLD_MS)
      this.#entries.push({ atMs: sinceMs, kind: "gap", text: `Nothing was recorded for ${span(atMs - sinceMs)}.` });
  }

  /** Whether the changes that come now were missed when they happened. */
  get isCatchingUp(): boolean {
    return this.#sinceMs !== undefined;
  }

  /** Ends a sentence about such a change. */
  get suffix(): string {
    return this.isCatchingUp ? ", while nothing was recorded." : ".";
  }

  between(fromMs: number, toMs: number): StoryEntry[] {
    return this.#entries.filter(({ atMs }) => atMs >= fromMs && atMs < toMs);
  }
}
