import { SECOND_MS } from "../../model/duration.ts";
import { span } from "../../report/wording/phrases.ts";
import type { StoryEntry } from "./story.ts";

const MOST_TOLD = 20;
const LATEST_TOLD = 5;

export interface Span extends Pick<StoryEntry, "atMs" | "kind" | "pods"> {
  /** Equal for spans that are one. */
  readonly cause: string;
  /** A clause that completes "For 5m: ...". */
  readonly clause: string;
  /** What its time is summed under. */
  readonly title: string;
}

type TimedSpan = Span & { untilMs?: number };

const lengthOf = ({ atMs, untilMs }: TimedSpan, nowMs: number): number => (untilMs ?? nowMs) - atMs;

/** The reasons that held one after another, each until the next. */
export class Spans {
  readonly #spans: TimedSpan[] = [];
  readonly #shortestMs: number;

  /** A reason that gives way to another sooner than this is forgotten. */
  constructor(shortestMs: number) {
    this.#shortestMs = shortestMs;
  }

  begin(next: Span): void {
    const last = this.#spans.at(-1)?.untilMs === undefined ? this.#spans.at(-1) : undefined;
    if (last?.cause === next.cause) return;
    if (last && next.atMs - last.atMs < this.#shortestMs) this.#spans.pop();
    else this.end(next.atMs);
    const earlier = this.#spans.at(-1);
    const resumes = last && earlier?.cause === next.cause && earlier.untilMs === last.atMs;
    if (resumes) delete earlier.untilMs;
    else this.#spans.push({ ...next });
  }

  end(atMs: number): void {
    const last = this.#spans.at(-1);
    if (last) last.untilMs ??= atMs;
  }

  /** Of many, the latest and the longest. */
  entries(nowMs: number): StoryEntry[] {
    const earlier = this.#spans.slice(0, -LATEST_TOLD).sort((a, b) => lengthOf(b, nowMs) - lengthOf(a, nowMs));
    const untold = new Set(earlier.slice(MOST_TOLD - LATEST_TOLD));
    return this.#spans
      .filter((each) => !untold.has(each))
      .map((each) => {
        const { atMs, kind, pods, clause, untilMs } = each;
        const length = lengthOf(each, nowMs) < SECOND_MS ? "a moment" : span(lengthOf(each, nowMs));
        return { atMs, kind, text: `For ${length}${untilMs === undefined ? " so far" : ""}: ${clause}.`, pods };
      });
  }

  /** How many spans `entries` leaves out. */
  get untold(): number {
    return Math.max(0, this.#spans.length - MOST_TOLD);
  }

  lengthMs(nowMs: number): number {
    return this.#spans.reduce((total, each) => total + lengthOf(each, nowMs), 0);
  }

  /** Such as "in use (3h); disruption budget (20m)", the longest first. */
  totals(nowMs: number): string {
    const totals = new Map<string, number>();
    for (const each of this.#spans) totals.set(each.title, (totals.get(each.title) ?? 0) + lengthOf(each, nowMs));
    return [...totals]
      .filter(([, ms]) => ms >= SECOND_MS)
      .sort(([, a], [, b]) => b - a)
      .map(([title, ms]) => `${title} (${span(ms)})`)
      .join("; ");
  }
}
