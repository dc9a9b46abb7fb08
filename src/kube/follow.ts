/** Chooses how a kind is followed: a watch where that is served and allowed, and polling where only `get` is. */
import { messageOf } from "../model/errors.ts";
import type { Kind } from "../model/facts.ts";
import type { Clock } from "../ports/clock.ts";
import { bodyOf, type KubeClient, KubeError } from "./client.ts";
import { collectionPath, servedResources } from "./discovery.ts";
import type { Feed } from "./feed.ts";
import { RESOURCES } from "./project/resources.ts";
import { type Collection, reflect, type WatchFault, type WatchSink } from "./watch.ts";
import type { ApiObject, WireFormat } from "./wire/format.ts";
import { protobuf } from "./wire/protobuf.ts";
import { NODE, POD } from "./wire/schemas.ts";

export interface FollowOptions {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly clock: Clock;
  readonly signal: AbortSignal;
}

const POLL_MS = 10_000;
const REDISCOVER_MS = 5 * 60_000;
/** The kinds that are numerous and large enough to be worth a schema. */
const PROTOBUF: Partial<Record<Kind, WireFormat>> = { pods: protobuf(POD), nodes: protobuf(NODE) };

export function collectionOf(client: KubeClient, kind: Kind, namespace?: string): Collection {
  const { apiVersion, fieldSelector, only } = RESOURCES[kind];
  return {
    path: collectionPath(apiVersion, kind, only && namespace),
    fieldSelector: only ? `metadata.name=${only}` : fieldSelector,
    format: client.protobuf ? PROTOBUF[kind] : undefined,
    // Nodes bear the last leader's taints, so their list must be current. A node's pods are read again before it goes.
    cached: kind === "pods",
  };
}

/** Watches until the signal aborts, or until a fault that `givesUp` accepts. */
async function watchUntil(feed: Feed, options: FollowOptions, givesUp: (fault: WatchFault) => boolean): Promise<void> {
  const { client, namespace, clock, signal } = options;
  const own = new AbortController();
  const stop = (): void => own.abort();
  const sink: WatchSink = {
    beginList: () => feed.beginList(),
    put: (object) => feed.put(object),
    remove: (object) => feed.remove(object),
    endList: () => feed.endList(),
    live: () => feed.live(),
    failed: (fault) => (givesUp(fault) ? stop() : feed.failed(fault)),
  };
  if (signal.aborted) return;
  signal.addEventListener("abort", stop);
  await reflect(client, collectionOf(client, feed.kind, namespace), sink, { signal: own.signal, clock });
  signal.removeEventListener("abort", stop);
}

async function poll(feed: Feed, name: string, { client, namespace, clock, signal }: FollowOptions): Promise<void> {
  const path = `${collectionOf(client, feed.kind, namespace).path}/${name}`;
  for (let faults = 0; !signal.aborted; await clock.sleep(POLL_MS, signal).catch(() => undefined)) {
    try {
      const response = await client.request<ApiObject>("GET", path, { signal });
      feed.beginList();
      if (response.status !== 404) feed.put(bodyOf(response));
      feed.endList();
      feed.live();
      faults = 0;
    } catch (error) {
      const status = error instanceof KubeError ? error.status : undefined;
      if (!signal.aborted) feed.failed({ verb: "get", status, message: messageOf(error), count: ++faults });
    }
  }
}

/** When discovery fails, the list is tried, and tells the rest. */
const mayBeServed = (feed: Feed, { client, signal }: FollowOptions): Promise<boolean> =>
  servedResources(client, feed.resource.apiVersion, signal).then(
    (resources) => resources.some(({ name }) => name === feed.kind),
    () => true,
  );

/** Resolves when the signal aborts. */
export async function follow(feed: Feed, options: FollowOptions): Promise<void> {
  const { only, mayBeAbsent } = feed.resource;
  const { clock, signal } = options;
  if (only) {
    await watchUntil(feed, options, ({ status }) => status === 403);
    return poll(feed, only, options);
  }
  if (!mayBeAbsent) return watchUntil(feed, options, () => false);
  while (!signal.aborted) {
    // Asked first, since a role that does not name an unserved kind would answer 403 and cause a warning.
    if (await mayBeServed(feed, options)) await watchUntil(feed, options, ({ status }) => status === 404);
    if (signal.aborted) return;
    feed.absent();
    await clock.sleep(REDISCOVER_MS, signal).catch(() => undefined);
  }
}
