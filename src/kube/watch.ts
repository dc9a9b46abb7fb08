import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf } from "../model/errors.ts";
import { type Clock, systemClock } from "../ports/clock.ts";
import { type KubeClient, KubeError } from "./client.ts";
import type { ApiObject, ListMeta, WireFormat } from "./wire/format.ts";
import { json } from "./wire/json.ts";

export interface Collection {
  readonly path: string;
  readonly fieldSelector?: string | undefined;
  readonly labelSelector?: string | undefined;
  /** Asked for first. JSON is always understood. */
  readonly format?: WireFormat | undefined;
  /**
   * It is listed from the API server's cache, which also feeds the watch. Reading a large collection from etcd
   * takes the server many times as long.
   */
  readonly cached?: boolean | undefined;
}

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
  /** How long the server is asked to keep a watch open. One that is silent for a quarter longer is dead. */
  readonly watchMs?: number | undefined;
}

const PAGE_ITEMS = 2000;
export const ANY_VERSION = "0";
const LIST_IDLE_MS = 65_000;
const WATCH_MS = 60_000;
const SLICE_MS = 10;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 5000;
const LONGEST_REFUSED_RETRY_MS = 60_000;
/** A watch that lasted this long worked, however it ended. */
const STEADY_MS = 1000;

function urlOf({ path, fieldSelector, labelSelector }: Collection, query: Record<string, string | undefined>): string {
  const given = Object.entries({ fieldSelector, labelSelector, ...query }).filter(([, value]) => value);
  return `${path}?${new URLSearchParams(given as [string, string][]).toString()}`;
}

const acceptOf = ({ format }: Collection): string => [format?.mediaType ?? [], json.mediaType].flat().join(", ");

const formatOf = ({ format }: Collection, contentType: string): WireFormat =>
  format && contentType.startsWith(format.mediaType) ? format : json;

/** A fast sender can keep a socket readable for seconds, and timers would wait that long. */
async function feed(chunks: AsyncIterable<Buffer>, push: (chunk: Buffer) => void): Promise<void> {
  let yieldedMs = performance.now();
  for await (const chunk of chunks) {
    push(chunk);
    if (performance.now() - yieldedMs < SLICE_MS) continue;
    await nextTurn();
    yieldedMs = performance.now();
  }
}

/**
 * Streams every item of a list, and returns the list's resource version. The list is consistent and comes in pages,
 * unless one that is `notOlderThan` a version will do: the server's cache sends that in one piece.
 */
export async function list<Item extends ApiObject>(
  client: KubeClient,
  collection: Collection,
  onItem: (object: Item) => void,
  signal: AbortSignal,
  notOlderThan?: string,
): Promise<string> {
  const options = { signal, accept: acceptOf(collection), idleMs: LIST_IDLE_MS };
  let page: ListMeta = {};
  do {
    const url = urlOf(
      collection,
      notOlderThan && !page.continue
        ? { resourceVersion: notOlderThan, resourceVersionMatch: "NotOlderThan" }
        : { limit: String(PAGE_ITEMS), continue: page.continue },
    );
    page = await client.stream(url, options, async (chunks, contentType) => {
      const reader = formatOf(collection, contentType).listReader((object) => onItem(object as Item));
      await feed(chunks, (chunk) => reader.push(chunk));
      return reader.end();
    });
  } while (page.continue);
  return page.resourceVersion ?? "";
}

function retryMs(error: unknown, count: number): number {
  const refusal = error instanceof KubeError ? error : undefined;
  const lasting = refusal && [401, 403, 404].includes(refusal.status);
  const backoffMs = Math.min(FIRST_RETRY_MS * 2 ** (count - 1), lasting ? LONGEST_REFUSED_RETRY_MS : LONGEST_RETRY_MS);
  const askedMs = Math.min(refusal?.retryAfterMs ?? 0, LONGEST_REFUSED_RETRY_MS);
  return Math.max(askedMs, backoffMs * (0.75 + Math.random() / 4));
}

/** Lists, then watches, and recovers from every fault. It resolves when the signal aborts, and never rejects. */
export async function reflect<Item extends ApiObject>(
  client: KubeClient,
  collection: Collection,
  sink: WatchSink<Item>,
  { signal, clock = systemClock, watchMs = WATCH_MS }: ReflectOptions,
): Promise<void> {
  /** Where the next watch resumes; undefined when a list is due. */
  let version: string | undefined;
  /** The latest version seen, behind which the cache may not take the sink. Undefined when the cache is not to be asked. */
  let reached = collection.cached ? ANY_VERSION : undefined;
  let openedMs: number | undefined;
  let faults = 0;

  const advanceTo = (latest: string | undefined): void => {
    version = latest ?? version;
    if (collection.cached) reached = version;
  };
  const relist = async (): Promise<void> => {
    // Should the cache fail, or be too slow for one piece, the next try reads pages.
    const notOlderThan = reached;
    reached = undefined;
    sink.beginList();
    const listed = await list<Item>(client, collection, (object) => sink.put(object), signal, notOlderThan);
    sink.endList();
    advanceTo(listed);
  };

  const watch = (): Promise<void> => {
    const timeoutSeconds = String(Math.ceil(watchMs / 1000));
    const url = urlOf(collection, {
      watch: "1",
      allowWatchBookmarks: "true",
      resourceVersion: version,
      timeoutSeconds,
    });
    const options = { signal, accept: acceptOf(collection), idleMs: watchMs * 1.25, pace: "exempt" } as const;
    return client.stream(url, options, (chunks, contentType) => {
      openedMs = clock.now();
      sink.live();
      const push = formatOf(collection, contentType).watchReader(({ type, object }) => {
        if (type === "ERROR") {
          if (object.code !== 429) version = undefined;
          const message = object.message ?? "the watch failed";
          throw new KubeError({ status: object.code ?? 500, message, retryAfterMs: undefined });
        }
        if (type === "DELETED") sink.remove(object as Item);
        else if (type !== "BOOKMARK") sink.put(object as Item);
        advanceTo(object.metadata?.resourceVersion);
      });
      return feed(chunks, push);
    });
  };
  const wasSteady = (): boolean => openedMs !== undefined && clock.now() - openedMs >= STEADY_MS;

  while (!signal.aborted) {
    let verb: WatchFault["verb"] = "list";
    let waitMs = 0;
    openedMs = undefined;
    try {
      if (version === undefined) await relist();
      verb = "watch";
      await watch();
      faults = 0;
      if (!wasSteady()) waitMs = FIRST_RETRY_MS;
    } catch (error) {
      if (signal.aborted) return;
      const status = error instanceof KubeError ? error.status : undefined;
      // 504 is how the server says that the version lies in its future, as after a restore of etcd.
      if (status === 410 || status === 404 || status === 504) version = undefined;
      faults = wasSteady() ? 1 : faults + 1;
      sink.failed({ verb, status, message: messageOf(error), count: faults });
      waitMs = retryMs(error, faults);
    }
    if (waitMs > 0) await clock.sleep(waitMs, signal).catch(() => undefined);
  }
}
