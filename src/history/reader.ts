import { MINUTE_MS } from "../model/duration.ts";
import { InputError, messageOf } from "../model/errors.ts";
import { type Row, SegmentDecoder, type Selection } from "./decoder.ts";
import { HISTORY_KIND, HISTORY_VERSION, type SegmentHeader } from "./format.ts";
import type { HistoryRecord, RecordedFact, RecordedKind } from "./records.ts";
import { linesOf, listSegments, type Segment, segmentsAround } from "./segments.ts";
import { changedFields, RecordedState } from "./state.ts";

export interface ReadOptions extends Selection {
  readonly fromMs?: number | undefined;
  readonly toMs?: number | undefined;
  /** Reads only the latest time in which the files hold this text, such as the name of a node. */
  readonly around?: string | undefined;
}

/** Each pass leaves a sample, so a silence that is this much longer than two scan intervals is a gap. */
const LONGEST_SILENCE_MS = MINUTE_MS;

function headerIn(line: string): SegmentHeader {
  const header: SegmentHeader = JSON.parse(line);
  if (header.kind !== HISTORY_KIND || !Number.isFinite(header.startMs)) throw new Error("it has no header");
  if (header.version === HISTORY_VERSION) return header;
  const { version, release } = header;
  throw new Error(`it is of version ${version} by Bellows ${release}, and this release reads ${HISTORY_VERSION}`);
}

export const nothingRecorded = ({ startMs }: HistoryReader): string =>
  `nothing was recorded in that time; the history starts at ${new Date(startMs).toISOString().slice(0, 19)}Z`;

/** Throws an `InputError` when the directory holds no history. */
export async function openHistory(directory: string, options: ReadOptions = {}): Promise<HistoryReader> {
  const segments = await listSegments(directory).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOTDIR") throw new InputError(`${directory} is a file; give the directory of a history`);
    throw new InputError(`cannot read the history in ${directory}: ${messageOf(error)}`);
  });
  const [first] = segments;
  if (!first) throw new InputError(`${directory} holds no history. Run Bellows with --history-dir to record one`);
  const wanted = options.around === undefined ? segments : await segmentsAround(segments, options.around);
  return new HistoryReader(directory, wanted, first.startMs, options);
}

/**
 * One reading of a history, as a single stream: the first state as changes, `synced`, and then what happened.
 * Where one segment gives way to the next, only what differs is given. It throws an `InputError` if it gives nothing.
 */
export class HistoryReader implements AsyncIterable<HistoryRecord> {
  /** As of the record that was given last. */
  readonly state = new RecordedState();
  /** Whole sentences about files that could not be read to their end. */
  readonly notes: string[] = [];
  /** When the oldest segment starts. */
  readonly startMs: number;
  /** How far the reading has come. At its end, the last moment that was recorded, or `toMs`. */
  atMs = -Infinity;
  readonly #directory: string;
  readonly #options: ReadOptions;
  readonly #totalBytes: number;
  #unread: Segment[];
  #ended = false;

  constructor(directory: string, segments: readonly Segment[], startMs: number, options: ReadOptions) {
    this.#directory = directory;
    this.#options = options;
    this.#unread = [...segments];
    this.#totalBytes = segments.reduce((total, { bytes }) => total + bytes, 0);
    this.startMs = startMs;
  }

  /** The share of the bytes, from 0 to 1, that is in segments which have been begun. */
  get progress(): number {
    return 1 - this.#unread.reduce((total, { bytes }) => total + bytes, 0) / (this.#totalBytes || 1);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<HistoryRecord> {
    let writer: string | undefined;
    for (let segment = this.#next(writer); segment && !this.#ended; segment = this.#next(writer)) {
      const before = this.atMs;
      try {
        yield* this.#read(segment, segment.writer === writer);
      } catch (error) {
        this.notes.push(`${segment.path} cannot be read to its end: ${messageOf(error)}.`);
      }
      if (this.atMs > before) writer = segment.writer;
    }
    if (this.atMs > -Infinity) return;
    const { fromMs, toMs } = this.#options;
    const cause =
      fromMs === undefined && toMs === undefined
        ? `the files in ${this.#directory} are empty or cut short before their first state`
        : nothingRecorded(this);
    throw new InputError(this.notes.join(" ") || cause);
  }

  /** Where two processes wrote at once, one is followed for as long as it goes on. */
  #next(writer: string | undefined): Segment | undefined {
    const { fromMs = -Infinity, toMs = Infinity } = this.#options;
    const sinceMs = Math.max(fromMs, this.atMs);
    const own = this.#unread.find((each) => each.writer === writer && each.startMs <= sinceMs + LONGEST_SILENCE_MS);
    const current = new Map(
      this.#unread.filter(({ startMs }) => startMs <= sinceMs).map((each) => [each.writer, each]),
    );
    this.#unread = this.#unread.filter((each) => each.startMs > sinceMs || current.get(each.writer) === each);
    const next = own ?? this.#unread[0];
    this.#unread = this.#unread.filter((each) => each !== next);
    return next && next.startMs <= toMs ? next : undefined;
  }

  async *#read(segment: Segment, isSameWriter: boolean): AsyncGenerator<HistoryRecord> {
    const { fromMs = -Infinity, toMs = Infinity } = this.#options;
    // What another process recorded of a time that has been given already is passed over.
    const firstMs = Math.max(fromMs, isSameWriter ? this.atMs : this.atMs + 1);
    let decoder: SegmentDecoder | undefined;
    let [continues, joined] = [false, false];
    for await (const lines of linesOf(segment)) {
      for (const line of lines) {
        if (!decoder) {
          const header = headerIn(line);
          decoder = new SegmentDecoder(header.startMs, this.#options);
          continues = isSameWriter && header.continues;
          continue;
        }
        const record = decoder.decode(line);
        if (!joined) {
          joined = decoder.whole && decoder.atMs >= firstMs;
          if (!joined) continue;
          yield* this.#join(decoder.rows.values(), Math.max(segment.startMs, firstMs), continues);
        }
        if (decoder.atMs > toMs) {
          this.#ended = true;
          if (!this.#isGap(decoder.atMs)) this.atMs = toMs;
          return;
        }
        if (this.#isGap(decoder.atMs)) {
          yield { atMs: decoder.atMs, kind: "gap", sinceMs: this.atMs };
          yield { atMs: decoder.atMs, kind: "synced" };
        }
        this.atMs = Math.max(this.atMs, decoder.atMs);
        if (record) yield this.#applied(record);
      }
    }
  }

  #isGap(atMs: number): boolean {
    const silenceMs = atMs - this.atMs - LONGEST_SILENCE_MS;
    return silenceMs > 0 && silenceMs > 2 * (this.state.setup?.scanIntervalMs ?? 0);
  }

  /** Brings the state to that of a new segment. */
  *#join(rows: Iterable<Row>, atMs: number, continues: boolean): Generator<HistoryRecord> {
    const { state } = this;
    const isFirst = this.atMs === -Infinity;
    const isGap = !isFirst && (!continues || this.#isGap(atMs));
    if (isGap) yield { atMs, kind: "gap", sinceMs: this.atMs };
    this.atMs = atMs;
    const change = (of: RecordedKind, before: RecordedFact | undefined, after?: RecordedFact): HistoryRecord =>
      this.#applied({ atMs, kind: "changed", of, before, after } as HistoryRecord);

    const facts = new Map<RecordedKind, Map<string, RecordedFact>>();
    for (const { kind, fact } of rows) facts.set(kind, (facts.get(kind) ?? new Map()).set(fact.key, fact));
    for (const kind of state.kinds().reverse())
      for (const fact of state.all(kind).values()) if (!facts.get(kind)?.has(fact.key)) yield change(kind, fact);
    for (const [kind, ofKind] of facts) {
      for (const fact of ofKind.values()) {
        const before = state.get(kind, fact.key);
        if (changedFields(before, fact).length > 0) yield change(kind, before, fact);
      }
    }
    if (isFirst || isGap) yield { atMs, kind: "synced" };
  }

  #applied(record: HistoryRecord): HistoryRecord {
    if (record.kind !== "changed") return record;
    const { cluster } = this.state;
    this.state.set(record.of, (record.after ?? record.before)?.key ?? "", record.after);
    if (record.of === "setup" && record.after) {
      cluster.controlPlane = record.after.controlPlane;
      cluster.unread.clear();
      for (const kind of record.after.unread) cluster.unread.add(kind);
    }
    return record;
  }
}
