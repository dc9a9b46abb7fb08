/** Single calls on a collection: a list, a watch, and the question for its version. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { bodyOf, type KubeClient } from "./client.ts";
import type { ApiObject, ListMeta, WatchEvent, WireFormat } from "./wire/format.ts";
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
  /** Whether a list waits for a Retry-After and tries again. Providers keep to it by themselves. */
  readonly retry?: boolean | undefined;
}

const PAGE_ITEMS = 2000;
export const ANY_VERSION = "0";
const LIST_IDLE_MS = 65_000;
const SLICE_MS = 10;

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
  // A cache that cannot serve the list is not waited for, since the pages are there to fall back on.
  const retry = Boolean(collection.retry) && !notOlderThan;
  const options = { signal, accept: acceptOf(collection), idleMs: LIST_IDLE_MS, retry };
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

/** The version that the server's cache of a collection has reached. No object has the name that is asked for. */
export async function serverVersion(
  client: KubeClient,
  { path }: Collection,
  signal: AbortSignal,
): Promise<string | undefined> {
  const url = urlOf({ path, fieldSelector: "metadata.name=-" }, { resourceVersion: ANY_VERSION });
  const response = await client.request<{ metadata?: ListMeta }>("GET", url, { signal, pace: "exempt", retry: false });
  return bodyOf(response).metadata?.resourceVersion;
}

export interface WatchCall {
  readonly from: string | undefined;
  /** How long the server is asked to keep the watch open. One that is silent for a quarter longer is dead. */
  readonly watchMs: number;
  readonly signal: AbortSignal;
  readonly onOpen?: () => void;
  readonly onEvent: (event: WatchEvent) => void;
}

/** Resolves when the server ends the watch. */
export function watch(client: KubeClient, collection: Collection, call: WatchCall): Promise<void> {
  const { from, watchMs, signal } = call;
  const timeoutSeconds = String(Math.ceil(watchMs / 1000));
  const url = urlOf(collection, { watch: "1", allowWatchBookmarks: "true", resourceVersion: from, timeoutSeconds });
  const accept = acceptOf(collection);
  const options = { signal, accept, idleMs: watchMs * 1.25, pace: "exempt", retry: false } as const;
  return client.stream(url, options, (chunks, contentType) => {
    call.onOpen?.();
    return feed(chunks, formatOf(collection, contentType).watchReader(call.onEvent));
  });
}
