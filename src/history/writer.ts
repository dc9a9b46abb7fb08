import { randomBytes } from "node:crypto";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { doubledMs, HOUR_MS, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import { MIB } from "../model/quantity.ts";
import type { Clock } from "../ports/clock.ts";
import { SegmentEncoder } from "./encoder.ts";
import { HISTORY_KIND, HISTORY_VERSION, type SegmentHeader, WHOLE_MARK } from "./format.ts";
import { isDecision } from "./latest-decisions.ts";
import type { HistoryRecord, RecordedFact, RecordedKind } from "./records.ts";
import { Retention } from "./retention.ts";
import { SegmentFile } from "./segment-file.ts";
import { segmentName } from "./segments.ts";
import type { RecordedState } from "./state.ts";

export interface WriterOptions {
  readonly directory: string;
  readonly maxBytes: number;
  readonly clock: Clock;
  /** Hears why nothing can be written when that begins or changes, and undefined when it ends. */
  readonly onTrouble?: (message: string | undefined) => void;
}

const FLUSH_MS = SECOND_MS;
/** A write costs more than the few records in it, so all but decisions wait for others. */
const BATCH = { longestMs: 5 * SECOND_MS, mostRecords: 5000 };
/** Encoding pauses after so much text, so that the state of a large cluster never holds up a pass. */
const CHUNK_LENGTH = 256 * 1024;
/** Beyond this, what waits for the disk is dropped. */
const MOST_QUEUED = 100_000;
const LONGEST_WRITE_MS = 30 * SECOND_MS;
/** After so long without a record no passes are being made, and the time does not count as recorded. */
const LONGEST_QUIET_MS = 30 * SECOND_MS;
const LONGEST_RETRY_MS = MINUTE_MS;
const LONGEST_CLOSE_MS = 2 * SECOND_MS;
const SEGMENT = { mostBytes: 16 * MIB, shareOfCap: 1 / 8, longestMs: 6 * HOUR_MS };

/** The state with which a segment starts. Facts are immutable, so it can be encoded later. */
interface Opening {
  readonly header: SegmentHeader;
  readonly facts: readonly (readonly [RecordedKind, readonly RecordedFact[]])[];
}

interface OpenSegment {
  readonly path: string;
  readonly startMs: number;
  readonly file: SegmentFile;
  readonly encoder: SegmentEncoder;
  /** Absent until the state has been written. */
  openingBytes?: number;
}

/** Writes records to a directory. Taking one never waits and never throws: what the disk cannot take becomes a gap. */
export class HistoryWriter {
  readonly #options: WriterOptions;
  readonly #retention: Retention;
  readonly #name = randomBytes(4).toString("hex");
  #queue: HistoryRecord[] = [];
  /** The segment that starts after the first `queued` records. */
  #next: { readonly opening: Opening; readonly queued: number } | undefined;
  /** Why the next record must start a segment, if it must. */
  #due: "rotation" | "gap" | undefined = "gap";
  #segment: OpenSegment | undefined;
  #segmentCount = 0;
  #takenMs = 0;
  #holdsDecision = false;
  #flushing: Promise<void> = Promise.resolve();
  #busySinceMs: number | undefined;
  #failures = { count: 0, atMs: 0 };
  #trouble: string | undefined;

  constructor(options: WriterOptions) {
    this.#options = options;
    this.#retention = new Retention(options.directory, options.maxBytes);
  }

  /** `state` shows the record already. */
  take(record: HistoryRecord, state: RecordedState): void {
    const nowMs = this.#options.clock.now();
    if (nowMs - (this.#busySinceMs ?? nowMs) > LONGEST_WRITE_MS) this.#report("the disk does not answer");
    if (this.#queue.length >= MOST_QUEUED) this.#dropQueue();
    if (this.#due === "gap" && (this.#busySinceMs !== undefined || this.#isBackedOff(nowMs))) return;
    // A sample ends a pass, so no event is parted from its change there.
    if (!this.#next && (this.#due === "gap" || (this.#due && record.kind === "sample"))) {
      const header: SegmentHeader = {
        kind: HISTORY_KIND,
        version: HISTORY_VERSION,
        release: state.setup?.release ?? "",
        startMs: Math.round(record.atMs),
        continues: this.#due === "rotation",
      };
      const facts = state.kinds().map((kind) => [kind, [...state.all(kind).values()]] as const);
      this.#next = { opening: { header, facts }, queued: this.#queue.length };
      this.#due = undefined;
    }
    this.#queue.push(record);
    this.#takenMs = nowMs;
    this.#holdsDecision ||= isDecision(record);
  }

  /** Flushes until the signal aborts, and then closes, unless the disk hangs. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    for (let waitedMs = FLUSH_MS; !signal.aborted; waitedMs += FLUSH_MS) {
      await clock.sleep(FLUSH_MS, signal).catch(() => {});
      const isUrgent = this.#holdsDecision || this.#next || this.#queue.length >= BATCH.mostRecords;
      if (this.#busySinceMs !== undefined || (!isUrgent && waitedMs < BATCH.longestMs)) continue;
      waitedMs = 0;
      void this.flush();
    }
    const patience = new AbortController();
    await Promise.race([this.close(), clock.sleep(LONGEST_CLOSE_MS, patience.signal)]);
    patience.abort();
  }

  /** Resolves when all that was taken is in the file, or lost. */
  flush(): Promise<void> {
    return this.#inTurn(() => this.#writeQueue());
  }

  close(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#writeQueue();
      await this.#finishSegment();
      this.#dropQueue();
    });
  }

  /** One call on the disk at a time, since each that hangs takes one of the few threads that DNS needs too. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#flushing = this.#flushing.then(async () => {
      this.#busySinceMs = this.#options.clock.now();
      await work().catch((error: unknown) => this.#recover(error));
      this.#busySinceMs = undefined;
    });
    return this.#flushing;
  }

  async #writeQueue(): Promise<void> {
    const [records, next] = [this.#queue, this.#next];
    [this.#queue, this.#next, this.#holdsDecision] = [[], undefined, false];
    if (records.length === 0) return this.#markTime();
    if (next) {
      await this.#writeRecords(records.splice(0, next.queued));
      await this.#finishSegment();
      await this.#openSegment(next.opening);
    }
    await this.#writeRecords(records);
    this.#failures.count = 0;
    this.#report(undefined);
    if (!this.#next && this.#segment && this.#isFull(this.#segment)) this.#due ??= "rotation";
  }

  /** Shows a reader how long a process lived that was killed in a quiet moment. */
  async #markTime(): Promise<void> {
    const nowMs = this.#options.clock.now();
    if (this.#due === "gap" || nowMs - this.#takenMs > LONGEST_QUIET_MS) return;
    await this.#segment?.file.append(this.#segment.encoder.advance(nowMs));
  }

  #isFull({ file, startMs, openingBytes = 0 }: OpenSegment): boolean {
    const { maxBytes, clock } = this.#options;
    const mostBytes = Math.max(Math.min(SEGMENT.mostBytes, maxBytes * SEGMENT.shareOfCap), 2 * openingBytes);
    return file.bytes >= mostBytes || clock.now() - startMs >= SEGMENT.longestMs;
  }

  async #openSegment({ header, facts }: Opening): Promise<void> {
    const { directory } = this.#options;
    const { startMs } = header;
    const path = join(directory, segmentName(startMs, this.#name, this.#segmentCount++));
    await mkdir(directory, { recursive: true });
    this.#retention.recount();
    const file = await SegmentFile.create(path, (bytes) => this.#retention.makeRoom(bytes, path));
    const encoder = new SegmentEncoder(startMs);
    const segment: OpenSegment = { path, startMs, file, encoder };
    this.#segment = segment;
    function* lines(): Generator<string> {
      yield `${JSON.stringify(header)}\n`;
      for (const [kind, ofKind] of facts) for (const fact of ofKind) yield encoder.put(kind, fact);
      yield `${WHOLE_MARK}\n`;
    }
    await this.#append(file, lines());
    segment.openingBytes = file.bytes;
    this.#retention.wrote(file.bytes);
  }

  async #writeRecords(records: readonly HistoryRecord[]): Promise<void> {
    if (!this.#segment) return;
    const { file, encoder } = this.#segment;
    const before = file.bytes;
    function* lines(): Generator<string> {
      for (const record of records) yield encoder.encode(record);
    }
    await this.#append(file, lines());
    this.#retention.wrote(file.bytes - before);
  }

  async #append(file: SegmentFile, lines: Iterable<string>): Promise<void> {
    let text = "";
    for (const line of lines) {
      text += line;
      if (text.length < CHUNK_LENGTH) continue;
      await file.append(text);
      this.#busySinceMs = this.#options.clock.now();
      text = "";
    }
    await file.append(text);
  }

  async #finishSegment(): Promise<void> {
    await this.#segment?.file.finish();
    await this.#segment?.file.close();
    this.#segment = undefined;
  }

  async #recover(error: unknown): Promise<void> {
    const segment = this.#segment;
    this.#segment = undefined;
    this.#dropQueue();
    this.#failures = { count: this.#failures.count + 1, atMs: this.#options.clock.now() };
    const { code, syscall } = error as NodeJS.ErrnoException;
    // The file's name would make each try's message new.
    this.#report(syscall ? messageOf(error).replace(/, \w+ '.*$/, "") : messageOf(error));
    // The trouble is reported, and the next segment is tried whatever comes of these.
    const ignore = (): void => {};
    await segment?.file.close().catch(ignore);
    if (segment && segment.openingBytes === undefined) await rm(segment.path).catch(ignore);
    if (code === "ENOSPC" || code === "EDQUOT") await this.#retention.afterFullVolume().catch(ignore);
  }

  #dropQueue(): void {
    [this.#queue, this.#next, this.#due] = [[], undefined, "gap"];
  }

  #isBackedOff(nowMs: number): boolean {
    const { count, atMs } = this.#failures;
    return count > 0 && Math.abs(nowMs - atMs) < doubledMs(FLUSH_MS, count - 1, LONGEST_RETRY_MS);
  }

  #report(cause: string | undefined): void {
    if (cause === this.#trouble) return;
    this.#trouble = cause;
    const { directory, onTrouble } = this.#options;
    onTrouble?.(cause && `The history cannot be written to ${directory}: ${cause}. Scaling goes on.`);
  }
}
