import { messageOf } from "../model/errors.ts";
import type { Clock } from "../ports/clock.ts";
import type { ClusterEvent } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import type { KubeClient } from "./client.ts";
import { collectionPath } from "./discovery.ts";
import type { ApiObject } from "./wire/format.ts";

/** Dashboards and alerts select on this name. */
const SOURCE = "cluster-autoscaler";
const MOST_QUEUED = 1000;
const LONGEST_MESSAGE = 1024;
const LONGEST_NAME_PREFIX = 200;
const TIMEOUT_MS = 5000;
const UID_KEPT_MS = 60_000;
const OWN_RESOURCES: Readonly<Record<string, string>> = { ConfigMap: "configmaps", Lease: "leases" };

/** Sends events one at a time, with the part of the rate limit that other calls leave. */
export class EventQueue {
  readonly #client: KubeClient;
  readonly #log: Log;
  readonly #clock: Clock;
  readonly #queue: { readonly event: ClusterEvent; readonly atMs: number }[] = [];
  readonly #uids = new Map<string, { readonly uid: string | undefined; readonly untilMs: number }>();
  #sending = false;
  #warned = false;

  constructor({ client, log, clock }: { readonly client: KubeClient; readonly log: Log; readonly clock: Clock }) {
    this.#client = client;
    this.#log = log;
    this.#clock = clock;
  }

  add(event: ClusterEvent, signal: AbortSignal): void {
    const entry = { event, atMs: this.#clock.now() };
    // Pods come by the thousand, and must not crowd out the few events about nodes and groups.
    const firstPod = event.about.kind === "Pod" ? -1 : this.#queue.findIndex((e) => e.event.about.kind === "Pod");
    this.#queue.splice(firstPod < 0 ? this.#queue.length : firstPod, 0, entry);
    if (this.#queue.length > MOST_QUEUED) this.#queue.pop();
    if (!this.#sending) void this.#drain(signal);
  }

  async #drain(signal: AbortSignal): Promise<void> {
    this.#sending = true;
    for (let entry = this.#queue.shift(); entry; entry = this.#queue.shift()) {
      await this.#send(entry.event, entry.atMs, signal).catch((error: unknown) => {
        if (!signal.aborted) this.#log.debug(`An event was dropped: ${messageOf(error)}`);
      });
    }
    this.#sending = false;
  }

  /** `kubectl describe` shows only events that bear the object's UID. */
  async #uidOf(
    { apiVersion, kind, name, namespace }: ClusterEvent["about"],
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const resource = OWN_RESOURCES[kind];
    if (!resource) return undefined;
    const path = `${collectionPath(apiVersion, resource, namespace)}/${encodeURIComponent(name)}`;
    const known = this.#uids.get(path);
    if (known && this.#clock.now() < known.untilMs) return known.uid;
    const response = await this.#client.request<ApiObject>("GET", path, {
      signal,
      pace: "spare",
      timeoutMs: TIMEOUT_MS,
    });
    if (!response.ok) return undefined;
    const uid = response.body.metadata?.uid;
    this.#uids.set(path, { uid, untilMs: this.#clock.now() + UID_KEPT_MS });
    return uid;
  }

  async #send({ about, type, reason, message }: ClusterEvent, atMs: number, signal: AbortSignal): Promise<void> {
    const time = new Date(atMs).toISOString();
    const prefix = about.name.slice(0, LONGEST_NAME_PREFIX).replace(/[.-]+$/, "");
    const suffix = atMs.toString(16) + Math.floor(Math.random() * 2 ** 32).toString(16);
    const body = {
      metadata: { name: `${prefix}.${suffix}` },
      involvedObject: { ...about, uid: about.uid ?? (await this.#uidOf(about, signal)) },
      type,
      reason,
      message: message.slice(0, LONGEST_MESSAGE),
      source: { component: SOURCE },
      reportingComponent: SOURCE,
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    const path = collectionPath("v1", "events", about.namespace || "default");
    const options = { body, signal, pace: "spare", timeoutMs: TIMEOUT_MS } as const;
    const response = await this.#client.request("POST", path, options);
    if (response.ok) return;
    // A namespace that is being deleted also answers 403.
    if (response.status !== 403 || this.#warned || !response.message.includes("cannot create")) {
      throw new Error(response.message);
    }
    this.#warned = true;
    this.#log.warn(`Not allowed to create events: ${response.message}`, { verb: "create", resource: "events" });
  }
}
