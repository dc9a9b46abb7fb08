import { doubledMs, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Kind } from "../model/facts.ts";
import type { Clock } from "../ports/clock.ts";
import { WATCH_SILENT, type WatchedCluster } from "../ports/cluster.ts";
import type { Observer } from "../ports/observer.ts";

export interface MonitorOptions {
  readonly clock: Clock;
  readonly observer: Pick<Observer, "happened">;
}

/** The comparison of one read with the cache. */
export interface Audit {
  /** Takes the keys on which the two differ. Resolves once the watch has brought them, or a list has. */
  end(differing: readonly string[]): Promise<void>;
}

const POLL_MS = 100;
/** A watch that has delivered a change this recently needs no probe. */
const RECENT_MS = 2 * SECOND_MS;
/** How long a watch may take to bring what a read has shown: when it is silent, and when it delivers other changes. */
const LONGEST_LAG_MS = { silent: 5 * SECOND_MS, busy: 30 * SECOND_MS };
/** A silent watch is given the benefit of the doubt once lists have found nothing new for this long. */
const ALL_CLEAR_MS = 5 * MINUTE_MS;
const LONGEST_PAUSE_MS = 10 * MINUTE_MS;
/** Repeated lists take no more than about a fifth of the time. */
const LIST_REST = 4;

/** Finds out when the watch of one kind misses changes, and replaces it by lists for as long as it does. */
export class WatchMonitor {
  /** The cache is behind the server, and no list has mended it yet. */
  stale = false;
  /** How many changes have been found by forced lists, and not by the watch. */
  missed = 0;

  readonly #cluster: WatchedCluster;
  readonly #kind: Kind;
  readonly #options: MonitorOptions;
  readonly #signal: AbortSignal;
  /** For each audit under way: the keys that have changed since its read began. */
  readonly #audits = new Set<Set<string>>();
  #deliveredMs = -Infinity;
  /** When a list last found a missed change. Undefined while the watch is taken to work. */
  #missedMs: number | undefined;
  #listTookMs = 0;
  #needlessLists = 0;
  #probing: Promise<void> | undefined;
  #listing: Promise<void> | undefined;

  constructor(cluster: WatchedCluster, kind: Kind, options: MonitorOptions, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#kind = kind;
    this.#options = options;
    this.#signal = signal;
  }

  changed(key: string): void {
    for (const changed of this.#audits) changed.add(key);
    if (this.#listing) this.missed++;
    else {
      this.#deliveredMs = this.#options.clock.now();
      this.#endTrouble();
    }
  }

  /** Probes the watch whenever it has been silent for `silenceMs`. Resolves when the signal aborts. */
  async run(silenceMs: number): Promise<void> {
    const { clock } = this.#options;
    while (!this.#signal.aborted) {
      // A server that sends no bookmarks fails every probe, though nothing is missed.
      const pauseMs = this.stale ? silenceMs : doubledMs(silenceMs, this.#needlessLists, LONGEST_PAUSE_MS);
      await this.#sleep(Math.max(pauseMs, LIST_REST * this.#listTookMs));
      if (this.#missedMs !== undefined && clock.now() - this.#missedMs >= ALL_CLEAR_MS) this.#endTrouble();
      if (this.stale || !this.#deliveredWithin(silenceMs)) await this.verify();
    }
  }

  /** Resolves once the watch is seen to work, or a list has been tried in its place. */
  async verify(): Promise<void> {
    if (this.stale || this.#missedMs !== undefined) return this.#relist();
    if (this.#deliveredWithin(RECENT_MS)) return;
    this.#probing ??= this.#probe().finally(() => {
      this.#probing = undefined;
    });
    return this.#probing;
  }

  /** Call it before the read, since the watch may bring a later state while the answer is on its way. */
  beginAudit(): Audit {
    const changed = new Set<string>();
    this.#audits.add(changed);
    const end = async (differing: readonly string[]): Promise<void> => {
      const isBehind = (): boolean => !this.#signal.aborted && differing.some((key) => !changed.has(key));
      const longestMs = (): number => LONGEST_LAG_MS[this.#deliveredWithin(LONGEST_LAG_MS.silent) ? "busy" : "silent"];
      for (let waitedMs = 0; isBehind() && waitedMs < longestMs(); waitedMs += POLL_MS) await this.#sleep(POLL_MS);
      this.#audits.delete(changed);
      if (isBehind()) await this.#relist();
    };
    return { end };
  }

  async #probe(): Promise<void> {
    // A server that cannot be asked proves nothing about the watch, which reports its own faults.
    const works = await this.#cluster.probeWatch(this.#kind, this.#signal).catch(() => true);
    if (!works) await this.#relist();
  }

  #relist(): Promise<void> {
    this.#listing ??= this.#list();
    return this.#listing;
  }

  async #list(): Promise<void> {
    const { clock, observer } = this.#options;
    const [kind, beganMs, missedBefore] = [this.#kind, clock.now(), this.missed];
    this.stale = true;
    // The pause lets `#listing` be set before the list's first change arrives.
    await this.#sleep(0);
    this.stale = await this.#cluster.relist(kind, this.#signal).then(
      () => false,
      () => true,
    );
    this.#listing = undefined;
    this.#listTookMs = this.stale ? 0 : Math.min(clock.now() - beganMs, LONGEST_PAUSE_MS / LIST_REST);
    if (this.missed === missedBefore) {
      if (!this.stale && this.#missedMs === undefined) this.#needlessLists++;
      return;
    }
    this.#needlessLists = 0;
    this.#missedMs = clock.now();
    const message =
      `The watch of ${kind} is open but misses changes, so they are listed again and again and scaling is slow. ` +
      "Look for a proxy that holds back streamed answers, or an API server whose cache is stuck.";
    observer.happened({ kind: "trouble", id: `watch/${kind}`, reason: WATCH_SILENT, message });
  }

  #endTrouble(): void {
    if (this.#missedMs === undefined) return;
    this.#missedMs = undefined;
    this.#options.observer.happened({ kind: "trouble-ended", id: `watch/${this.#kind}` });
  }

  #deliveredWithin(ms: number): boolean {
    // The clock may have been set back.
    return Math.abs(this.#options.clock.now() - this.#deliveredMs) < ms;
  }

  #sleep(ms: number): Promise<void> {
    return this.#options.clock.sleep(ms, this.#signal).catch(() => undefined);
  }
}
