import { span } from "../../report/wording/phrases.ts";
import type { StoryEntry } from "./story.ts";

const MOST_TOLD = 20;
const LATEST_TOLD = 5;

export interface Span extends Pick<StoryEntry, "atMs" | "kind" | "pods"> {
  /** Equal for spans that are one. */
  readonly cause: string;
  /** A clause that completes "For 5m: ...". */
  readonly clause: string;
  /** What the time is summed under, if it is. */
  readonly title?: string | undefined;
}

/** The reasons that held one after another, each until the next. */
export class Spans {
  readonly #spans: (Span & { untilMs?: number })[] = [];

  begin(next: Span): void {
    const last = this.#spans.at(-1);
    if (last && last.untilMs === undefined && last.cause === next.cause) return;
    this.end(next.atMs);
    this.#spans.push({ ...next });
  }

  end(atMs: number): void {
    const last = this.#spans.at(-1);
    if (last) last.untilMs ??= atMs;
  }

  /** Of many, the latest and the longest. */
  entries(nowMs: number): StoryEntry[] {
    const lengthOf = ({ atMs, untilMs = nowMs }: Span & { untilMs?: number }): number => untilMs - atMs;
    const earlier = this.#spans.slice(0, -LATEST_TOLD).sort((a, b) => lengthOf(b) - lengthOf(a));
    const untold = new Set(earlier.slice(MOST_TOLD - LATEST_TOLD));
    return this.#spans
      .filter((each) => !untold.has(each))
      .map((each) => {
        const { atMs, kind, pods, clause, untilMs } = each;
        const length = `${span(lengthOf(each))}${untilMs === undefined ? " so far" : ""}`;
        return { atMs, kind, text: `For ${length}: ${clause}.`, pods };
      });
  }

  /** How many spans `entries` leaves out. */
  get untold(): number {
    return Math.max(0, this.#spans.length - MOST_TOLD);
  }

  /** Such as "in use (3h); disruption budget (20m)", the longest first. */
  totals(nowMs: number): string {
    const totals = new Map<string, number>();
    for (const { title, atMs, untilMs = nowMs } of this.#spans)
      if (title !== undefined) totals.set(title, (totals.get(title) ?? 0) + untilMs - atMs);
    return [...totals]
      .sort(([, a], [, b]) => b - a)
      .map(([title, ms]) => `${title} (${span(ms)})`)
      .join("; ");
  }
}
