import { doubledMs } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import { type Clock, systemClock } from "../ports/clock.ts";
import { childOf } from "../ports/signal.ts";
import { type KubeClient, KubeError } from "./client.ts";
import { ANY_VERSION, type Collection, list, serverVersion, watch } from "./collection.ts";
import type { ApiObject, WatchEvent } from "./wire/format.ts";

export { ANY_VERSION, type Collection, list };

export interface WatchFault {
  readonly verb: "list" | "watch";
  /** The HTTP status, when there was an answer. */
  readonly status: number | undefined;
  readonly message: string;
  /** Faults in a row, with this one. */
  readonly count: number;
}

export interface WatchSink<Item extends ApiObject = ApiObject> {
  /** A list begins. It may begin again without having ended. */
  beginList(): void;
  put(object: Item): void;
  remove(object: Item): void;
  /** What has not been put since `beginList` is gone. */
  endList(): void;
  /** A watch is open, so the sink is current until the next `beginList` or `failed`. */
  live(): void;
  failed(fault: WatchFault): void;
}

export interface ReflectOptions {
  readonly signal: AbortSignal;
  readonly clock?: Clock | undefined;
  /** How long the server is asked to keep a watch open. */
  readonly watchMs?: number | undefined;
  /** Asked before each list, for a collection that may move, as to another API version. Undefined while it is not served. */
  readonly locate?: ((signal: AbortSignal) => Promise<Collection | undefined>) | undefined;
}

const WATCH_MS = 60_000;
/** The API server sends a bookmark some two seconds before a watch ends, and none on a shorter one. */
const PROBE_MS = 4000;
/** How much later than one watch another may bring the same event. */
const PROBE_MARGIN_MS = 1000;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 5000;
const LONGEST_REFUSED_RETRY_MS = 60_000;
const UNSERVED_RETRY_MS = 5 * 60_000;
/** A watch that lasted this long worked, however it ended. */
const STEADY_MS = 1000;

function retryMs(error: unknown, count: number): number {
  const refusal = error instanceof KubeError ? error : undefined;
  const lasting = refusal && [401, 403, 404].includes(refusal.status);
  const backoffMs = doubledMs(FIRST_RETRY_MS, count - 1, lasting ? LONGEST_REFUSED_RETRY_MS : LONGEST_RETRY_MS);
  const askedMs = Math.min(refusal?.retryAfterMs ?? 0, LONGEST_REFUSED_RETRY_MS);
  return Math.max(askedMs, backoffMs * (0.75 + Math.random() / 4));
}

/** Lists, then watches, and recovers from every fault. */
export class Reflector<Item extends ApiObject = ApiObject> {
  readonly #client: KubeClient;
  #collection: Collection;
  readonly #sink: WatchSink<Item>;
  readonly #options: ReflectOptions;
  readonly #clock: Clock;
  /** Where the next watch resumes; undefined when a list is due. */
  #version: string | undefined;
  /** The latest version seen, behind which the cache may not take the sink. Undefined when the cache is not to be asked. */
  #reached: string | undefined;
  /** A probe has shown that nothing happened between `#version` and this one. */
  #confirmed: string | undefined;
  #openedMs: number | undefined;
  /** Aborts the present list, watch or pause. */
  #round: AbortController | undefined;
  /** Those who wait for the outcome of the next list. */
  readonly #waiting: ((fault?: unknown) => void)[] = [];

  constructor(client: KubeClient, collection: Collection, sink: WatchSink<Item>, options: ReflectOptions) {
    this.#client = client;
    this.#collection = collection;
    this.#sink = sink;
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#reached = collection.cached ? ANY_VERSION : undefined;
  }

  /** Resolves when the signal aborts, and never rejects. */
  async run(): Promise<void> {
    for (let faults = 0; !this.#options.signal.aborted; this.#round.abort()) {
      this.#round = childOf(this.#options.signal);
      const { signal } = this.#round;
      let verb: WatchFault["verb"] = "list";
      let waitMs = 0;
      this.#openedMs = undefined;
      try {
        if (this.#version === undefined || this.#waiting.length > 0) {
          await this.#locate(signal);
          await this.#list(signal);
        }
        verb = "watch";
        await this.#watch(signal);
        faults = 0;
        if (!this.#wasSteady()) waitMs = FIRST_RETRY_MS;
      } catch (error) {
        if (signal.aborted) continue;
        const status = error instanceof KubeError ? error.status : undefined;
        // 504 is how the server says that the version lies in its future, as after a restore of etcd.
        if (status === 410 || status === 404 || status === 504) this.#version = undefined;
        faults = this.#wasSteady() ? 1 : faults + 1;
        this.#sink.failed({ verb, status, message: messageOf(error), count: faults });
        waitMs = retryMs(error, faults);
      }
      this.#openedMs = undefined;
      if (waitMs > 0) await this.#clock.sleep(waitMs, signal).catch(() => undefined);
    }
    this.#tellWaiting(this.#options.signal.reason);
  }

  /**
   * False when the server is ahead and the watch stays silent. A server's version also moves with changes to other
   * objects, so short watches from the same version must tell whether anything was missed.
   */
  async probe(signal: AbortSignal): Promise<boolean> {
    const from = this.#version;
    const isSilent = (): boolean => this.#openedMs !== undefined && this.#version === from;
    if (!isSilent()) return true;
    const latest = await serverVersion(this.#client, this.#collection, signal);
    const isAhead = Number(latest) > Math.max(Number(from), Number(this.#confirmed ?? from));
    if (!isAhead || !isSilent()) return true;

    if (await this.#missedNothing(from, Number(latest), signal)) {
      this.#confirmed = latest;
      return true;
    }
    return !isSilent();
  }

  /** Drops the watch for a list, and settles with that list. */
  relist(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#options.signal.throwIfAborted();
      this.#waiting.push((fault) => (fault === undefined ? resolve() : reject(fault)));
      if (this.#openedMs !== undefined) this.#round?.abort();
    });
  }

  /** Whether a new watch works, and has no event up to `latest` that the lasting one should have brought. */
  async #missedNothing(from: string | undefined, latest: number, signal: AbortSignal): Promise<boolean> {
    const probing = childOf(signal);
    let [works, missed] = [false, false];
    const open = (collection: Collection): Promise<void> => {
      const onEvent = ({ type, object }: WatchEvent): void => {
        if (type === "BOOKMARK" && Number(object.metadata?.resourceVersion) < latest) return;
        missed ||= type === "ERROR" || (type !== "BOOKMARK" && collection === this.#collection);
        if (!works)
          void this.#clock.sleep(PROBE_MARGIN_MS, probing.signal).then(
            () => probing.abort(),
            () => undefined,
          );
        works = true;
      };
      return watch(this.#client, collection, { from, watchMs: PROBE_MS, signal: probing.signal, onEvent });
    };
    // Events that the selector hides, such as a finished pod's, bring no bookmark. A watch without it shows them.
    const { cached, fieldSelector } = this.#collection;
    const unfiltered = cached && fieldSelector ? [{ ...this.#collection, fieldSelector: undefined }] : [];
    await Promise.allSettled([this.#collection, ...unfiltered].map(open));
    probing.abort();
    signal.throwIfAborted();
    return works && !missed;
  }

  /** Waits until the collection is served. */
  async #locate(signal: AbortSignal): Promise<void> {
    while (this.#options.locate) {
      const found = await this.#options.locate(signal);
      this.#collection = found ?? this.#collection;
      if (found) return;
      this.#tellWaiting();
      await this.#clock.sleep(UNSERVED_RETRY_MS, signal);
    }
  }

  async #list(signal: AbortSignal): Promise<void> {
    // Should the cache fail, or be too slow for one piece, the next try reads pages.
    // So does a forced list: the cache feeds the watch, and may be what is stuck.
    const notOlderThan = this.#waiting.length > 0 ? undefined : this.#reached;
    this.#version = this.#reached = this.#confirmed = undefined;
    try {
      this.#sink.beginList();
      const put = (object: Item): void => this.#sink.put(object);
      const listed = await list(this.#client, this.#collection, put, signal, notOlderThan);
      this.#sink.endList();
      this.#advanceTo(listed);
      this.#tellWaiting();
    } catch (error) {
      this.#tellWaiting(error);
      throw error;
    }
  }

  #watch(signal: AbortSignal): Promise<void> {
    const onOpen = (): void => {
      this.#openedMs = this.#clock.now();
      this.#sink.live();
      if (this.#waiting.length > 0) this.#round?.abort();
    };
    const onEvent = ({ type, object }: WatchEvent): void => {
      if (type === "ERROR") {
        if (object.code !== 429) this.#version = undefined;
        const message = object.message ?? "the watch failed";
        throw new KubeError({ status: object.code ?? 500, message, retryAfterMs: undefined });
      }
      if (type === "DELETED") this.#sink.remove(object as Item);
      else if (type !== "BOOKMARK") this.#sink.put(object as Item);
      this.#advanceTo(object.metadata?.resourceVersion);
    };
    const { watchMs = WATCH_MS } = this.#options;
    return watch(this.#client, this.#collection, { from: this.#version, watchMs, signal, onOpen, onEvent });
  }

  #advanceTo(latest: string | undefined): void {
    this.#version = latest ?? this.#version;
    if (this.#collection.cached) this.#reached = this.#version;
  }

  #wasSteady(): boolean {
    return this.#openedMs !== undefined && this.#clock.now() - this.#openedMs >= STEADY_MS;
  }

  #tellWaiting(fault?: unknown): void {
    for (const tell of this.#waiting.splice(0)) tell(fault);
  }
}

/** Runs a reflector that nobody needs to probe. */
export const reflect = <Item extends ApiObject>(
  ...args: ConstructorParameters<typeof Reflector<Item>>
): Promise<void> => new Reflector(...args).run();
