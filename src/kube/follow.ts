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
import { type Collection, Reflector, type WatchSink } from "./watch.ts";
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

/** Discovery is asked first, since a role that does not name an unserved kind would answer a list with 403. */
async function locate(store: Store, { client, namespace }: FollowOptions, signal: AbortSignal) {
  const served = await servedResource(client, store.kind, signal);
  if (served) store.resource = served;
  else store.absent();
  return served && collectionOf(client, store.kind, namespace, served.apiVersion);
}

async function poll(store: Store, name: string, { client, namespace, clock, signal }: FollowOptions): Promise<void> {
  const path = `${collectionOf(client, store.kind, namespace).path}/${name}`;
  for (let faults = 0; !signal.aborted; await clock.sleep(POLL_MS, signal).catch(() => undefined)) {
    try {
      const response = await client.request<ApiObject>("GET", path, { signal });
      store.beginList();
      if (response.status !== 404) store.put(bodyOf(response));
      store.endList();
      store.live();
      faults = 0;
    } catch (error) {
      const status = error instanceof KubeError ? error.status : undefined;
      if (!signal.aborted) store.failed({ verb: "get", status, message: messageOf(error), count: ++faults });
    }
  }
}

/** Resolves when the signal aborts. */
export async function follow(store: Store, options: FollowOptions): Promise<void> {
  const { client, namespace, clock } = options;
  const { only } = store.resource;
  const watching = childOf(options.signal);
  const sink: WatchSink = {
    beginList: () => store.beginList(),
    put: (object) => store.put(object),
    remove: (object) => store.remove(object),
    endList: () => store.endList(),
    live: () => store.live(),
    failed: (fault) => (only && fault.status === 403 ? watching.abort() : store.failed(fault)),
  };
  store.reflector = new Reflector(client, collectionOf(client, store.kind, namespace), sink, {
    signal: watching.signal,
    clock,
    locate: (signal) => locate(store, options, signal),
  });
  await store.reflector.run();
  store.reflector = undefined;
  if (only) await poll(store, only, options);
}
