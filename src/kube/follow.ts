/** Chooses how a kind is followed: a watch where that is served and allowed, and polling where only `get` is. */
import { messageOf } from "../model/errors.ts";
import type { Kind } from "../model/facts.ts";
import type { Clock } from "../ports/clock.ts";
import { childOf } from "../ports/signal.ts";
import { bodyOf, type KubeClient, KubeError } from "./client.ts";
import { collectionPath } from "./discovery.ts";
import { RESOURCES } from "./project/resources.ts";
import type { Store } from "./store.ts";
import { servedResource } from "./versions.ts";
import { type Collection, Reflector, type WatchFault, type WatchSink } from "./watch.ts";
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
const FIRST_REDISCOVER_MS = 200;
/** The kinds that are numerous and large enough to be worth a schema. */
const PROTOBUF: Partial<Record<Kind, WireFormat>> = { pods: protobuf(POD), nodes: protobuf(NODE) };

export function collectionOf(
  client: KubeClient,
  kind: Kind,
  namespace?: string,
  apiVersion = RESOURCES[kind].apiVersion,
): Collection {
  const { fieldSelector, only } = RESOURCES[kind];
  return {
    path: collectionPath(apiVersion, kind, only && namespace),
    fieldSelector: only ? `metadata.name=${only}` : fieldSelector,
    format: client.protobuf ? PROTOBUF[kind] : undefined,
    // Nodes bear the last leader's taints, so their list must be current. A node's pods are read again before it goes.
    cached: kind === "pods",
    retry: true,
  };
}

/** Watches until the signal aborts, or until a fault that `givesUp` accepts, which it returns. */
async function watchUntil(
  feed: Store,
  options: FollowOptions,
  givesUp: (fault: WatchFault) => boolean,
): Promise<WatchFault | undefined> {
  const { client, namespace, clock, signal } = options;
  const own = childOf(signal);
  let last: WatchFault | undefined;
  const sink: WatchSink = {
    beginList: () => feed.beginList(),
    put: (object) => feed.put(object),
    remove: (object) => feed.remove(object),
    endList: () => feed.endList(),
    live: () => feed.live(),
    failed(fault) {
      if (!givesUp(fault)) return feed.failed(fault);
      last = fault;
      own.abort();
    },
  };
  const collection = collectionOf(client, feed.kind, namespace, feed.resource.apiVersion);
  feed.reflector = new Reflector(client, collection, sink, { signal: own.signal, clock });
  await feed.reflector.run();
  feed.reflector = undefined;
  return last;
}

async function poll(feed: Store, name: string, { client, namespace, clock, signal }: FollowOptions): Promise<void> {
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

/** Resolves when the signal aborts. */
export async function follow(feed: Store, options: FollowOptions): Promise<void> {
  const { only, mayBeAbsent, older } = feed.resource;
  const { client, clock, signal } = options;
  if (only) {
    await watchUntil(feed, options, ({ status }) => status === 403);
    return poll(feed, only, options);
  }
  if (!mayBeAbsent && !older) {
    await watchUntil(feed, options, () => false);
    return;
  }
  for (let misses = 1; !signal.aborted; misses++) {
    // Asked first, since a role that does not name an unserved kind would answer 403 and cause a warning.
    const served = await servedResource(client, feed.kind, signal);
    let waitMs = REDISCOVER_MS;
    if (served) {
      feed.resource = served;
      // An upgrade has ended this version, or it was a wrong guess, for which a role may answer 403.
      const fault = await watchUntil(feed, options, ({ status }) => status === 404 || served.isGuess === true);
      if (!fault) return;
      if (!feed.problem) misses = 1;
      const message = fault.status === 404 ? `${served.apiVersion} does not serve them` : fault.message;
      feed.failed({ ...fault, message, count: misses });
      waitMs = Math.min(FIRST_REDISCOVER_MS * 2 ** (misses - 1), REDISCOVER_MS);
    } else {
      misses = 0;
      feed.absent();
    }
    await clock.sleep(waitMs, signal).catch(() => undefined);
  }
}
