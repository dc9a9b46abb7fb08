import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { InputError } from "../model/errors.ts";
import { podPath } from "../model/pod.ts";
import type { Clock } from "../ports/clock.ts";
import { openHistory, type ReadOptions } from "./reader.ts";
import type { RecentRecords } from "./recent-records.ts";
import type { HistoryRecord, RecordOf } from "./records.ts";
import { podsIn } from "./story/pod.ts";
import { isNamed, type Story, type Subject } from "./story/story.ts";
import { concerns, readExcerpt, tellStory } from "./story/tell.ts";

export type LoggedLine = RecordOf<"logged">;
export type Sample = Omit<RecordOf<"sample">, "kind">;

/** What is newer than a reading of the directory comes from memory, so a reading serves for this long. */
const READING_LIFE_MS = 5 * MINUTE_MS;
const MOST_READINGS = 16;
const MOST_WAITING = 4;
const LONGEST_WAIT_MS = 30 * SECOND_MS;
const LINES_LOOKBACK_MS = 6 * HOUR_MS;

/** Answers questions about the past in a running process: from memory, and from the directory if there is one. */
export class Archive {
  readonly #recent: RecentRecords;
  readonly #clock: Clock;
  readonly #directory: string | undefined;
  readonly #readings = new Map<string, { readAtMs: number; readonly result: Promise<unknown> }>();
  /** Those that `samples` came across in the directory. */
  readonly #goneNodes = new Set<string>();
  #turn: Promise<unknown> = Promise.resolve();
  #waiting = 0;

  constructor(recent: RecentRecords, clock: Clock, directory?: string) {
    this.#recent = recent;
    this.#clock = clock;
    this.#directory = directory;
  }

  /** Undefined for a name that it has never seen. */
  async story(subject: Subject): Promise<Story | undefined> {
    const read = await this.#read(`${subject.kind} ${subject.name}`, (directory) => readExcerpt(directory, subject));
    const recent = this.#recent.where((record) => concerns(subject, record));
    const nowMs = this.#clock.now();
    const later = recent.filter(({ atMs }) => atMs > (read?.toMs ?? -Infinity));
    const whole =
      read && tellStory(subject, read.records, nowMs) && tellStory(subject, [...read.records, ...later], nowMs);
    return whole ?? tellStory(subject, this.#withPresent(subject, recent), nowMs);
  }

  /** The nodes and pods whose name holds the text, present or lately gone, the exact ones first. */
  names(text: string, limit: number): Subject[] {
    const { state } = this.#recent;
    const nodes = new Set([...(state?.all("nodes").keys() ?? []), ...this.#goneNodes]);
    const pods = new Set<string>();
    for (const pod of state?.all("pods").values() ?? []) if (podPath(pod).includes(text)) pods.add(podPath(pod));
    for (const record of this.#recent.where(() => true)) {
      if (record.kind === "gone" || record.kind === "removed") nodes.add(record.node);
      for (const path of podsIn(record)) pods.add(path);
    }
    const found = (kind: Subject["kind"], names: Set<string>): Subject[] =>
      [...names].filter((name) => name.includes(text)).map((name) => ({ kind, name }));
    const rankOf = ({ name }: Subject): number => (isNamed(name, text) ? 0 : 1);
    return [...found("node", nodes), ...found("pod", pods)].sort((a, b) => rankOf(a) - rankOf(b)).slice(0, limit);
  }

  /** The latest lines of the log of decisions up to a time, oldest first. Those of earlier processes count too. */
  async decisions({
    untilMs = Infinity,
    limit,
  }: {
    readonly untilMs?: number;
    readonly limit: number;
  }): Promise<LoggedLine[]> {
    const isLine = (record: HistoryRecord): record is LoggedLine => record.kind === "logged" && record.atMs <= untilMs;
    const recent = this.#recent.where(isLine) as LoggedLine[];
    if (recent.length >= limit) return recent.slice(-limit);
    const toMs = Math.ceil(Math.min(untilMs, this.#clock.now()) / HOUR_MS) * HOUR_MS;
    const read = await this.#read(`lines ${toMs}`, async (directory) => {
      const lines: LoggedLine[] = [];
      for await (const record of await eventsIn(directory, { fromMs: toMs - LINES_LOOKBACK_MS, toMs }))
        if (record.kind === "logged") lines.push(record);
      return lines;
    });
    const lines = read?.filter(isLine) ?? [];
    const [firstMs, lastMs] = [lines[0]?.atMs ?? Infinity, lines.at(-1)?.atMs ?? Infinity];
    const [earlier, later] = [recent.filter(({ atMs }) => atMs < firstMs), recent.filter(({ atMs }) => atMs > lastMs)];
    return [...earlier, ...lines, ...later].slice(-limit);
  }

  /** The peaks of each minute that the directory holds. A minute with no sample was not recorded. */
  async samples(fromMs = -Infinity): Promise<Sample[]> {
    const read = await this.#read(
      `samples ${fromMs}`,
      async (directory) => {
        const peaks = new Map<number, Sample>();
        for await (const record of await eventsIn(directory, { fromMs })) {
          if (record.kind === "gone") this.#goneNodes.add(record.node);
          if (record.kind !== "sample") continue;
          const minute = Math.floor(record.atMs / MINUTE_MS);
          const { atMs, nodes, pending, perHour } = peaks.get(minute) ?? record;
          const peak = { nodes: Math.max(nodes, record.nodes), pending: Math.max(pending, record.pending) };
          peaks.set(minute, { atMs, ...peak, perHour: Math.max(perHour, record.perHour) });
        }
        return [...peaks.values()];
      },
      Infinity,
    );
    return read ?? [];
  }

  /** What has not changed for long has no record in memory, or only later ones. */
  #withPresent({ kind, name }: Subject, records: readonly HistoryRecord[]): HistoryRecord[] {
    const { state } = this.#recent;
    const of = kind === "node" ? "verdicts" : "pods";
    const first = records.find((record) => record.kind === "changed" && record.of === of) as
      | RecordOf<"changed">
      | undefined;
    const present = () =>
      kind === "node"
        ? state?.get("verdicts", name)
        : [...(state?.all("pods").values() ?? [])].find((pod) => isNamed(podPath(pod), name));
    const after = first ? first.before : present();
    if (!after) return [...records];
    const start = first ? records.indexOf(first) : records.length;
    const known = { atMs: first?.atMs ?? this.#clock.now(), kind: "changed", of, before: undefined, after };
    return records.toSpliced(start, 0, known as HistoryRecord);
  }

  /** One reading at a time, so that a disk that hangs takes one thread. Undefined when there is none to be had. */
  async #read<Result>(
    key: string,
    read: (directory: string) => Promise<Result>,
    waitMs = LONGEST_WAIT_MS,
  ): Promise<Result | undefined> {
    const [directory, nowMs] = [this.#directory, this.#clock.now()];
    for (const [known, { readAtMs }] of this.#readings)
      if (nowMs - readAtMs > READING_LIFE_MS || this.#readings.size > MOST_READINGS) this.#readings.delete(known);
    if (directory === undefined || (!this.#readings.has(key) && this.#waiting >= MOST_WAITING)) return undefined;
    if (!this.#readings.has(key)) {
      this.#waiting++;
      const result = this.#turn.then(() => read(directory)).finally(() => this.#waiting--);
      const reading = { readAtMs: Infinity, result };
      this.#turn = result.catch(() => {}).then(() => (reading.readAtMs = this.#clock.now()));
      this.#readings.set(key, reading);
    }
    const patience = new AbortController();
    try {
      const result = this.#readings.get(key)?.result as Promise<Result>;
      return await Promise.race([result, this.#clock.sleep(waitMs, patience.signal).then(() => undefined)]);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.#readings.delete(key);
      return undefined;
    } finally {
      patience.abort();
    }
  }
}

const eventsIn = (directory: string, options: ReadOptions): Promise<AsyncIterable<HistoryRecord>> =>
  openHistory(directory, { ...options, kinds: [] });
