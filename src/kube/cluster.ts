import { setMaxListeners } from "node:events";
import type { Condition, Conditioned, ConditionedKind } from "../model/batch.ts";
import { Cluster } from "../model/cluster.ts";
import { messageOf } from "../model/errors.ts";
import type { Kind } from "../model/facts.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Clock } from "../ports/clock.ts";
import type { Change, ClusterEvent, StatusDocument, WatchedCluster, WriteOutcome } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import { bodyOf, type KubeClient } from "./client.ts";
import { list } from "./collection.ts";
import { updateStatus } from "./conditions.ts";
import { mayPatchPods, setDeletionCost } from "./deletion-cost.ts";
import { EventQueue } from "./events.ts";
import { unlessAborted } from "./exchange.ts";
import { collectionOf, follow } from "./follow.ts";
import type { ApiNode } from "./project/api.ts";
import { projectNode } from "./project/node.ts";
import { KINDS, RESOURCES, read } from "./project/resources.ts";
import { Store } from "./store.ts";
import { setSurged } from "./surge.ts";
import { evictionVersion } from "./versions.ts";
import {
  type ApiConfigMap,
  applyEdit,
  evict,
  failure,
  mergeConfigMap,
  nominate,
  objectPath,
  update,
} from "./writes.ts";

export interface KubeClusterOptions {
  readonly client: KubeClient;
  /** Holds the status and priority ConfigMaps. */
  readonly namespace: string;
  readonly statusName: string;
  /** Those of the optional kinds that are to be watched. */
  readonly optionalKinds?: readonly Kind[];
  readonly log: Log;
  readonly clock: Clock;
}

const LONGEST_ECHO_MS = 5000;
const ECHO_POLL_MS = 10;

/** Whether the watched node has what the edit gave the written one. Others may have changed the rest since. */
function shows(
  seen: Node,
  written: Node,
  { addTaints = [], removeTaints = [], unschedulable, labels, annotations }: NodeEdit,
): boolean {
  const taintsAt = ({ taints }: Node, key: string): string =>
    JSON.stringify(taints.filter((taint) => taint.key === key));
  return (
    [...addTaints.map(({ key }) => key), ...removeTaints].every(
      (key) => taintsAt(seen, key) === taintsAt(written, key),
    ) &&
    (unschedulable === undefined || seen.unschedulable === unschedulable) &&
    Object.keys(labels ?? {}).every((key) => seen.labels[key] === written.labels[key]) &&
    Object.keys(annotations ?? {}).every((key) => seen.annotations[key] === written.annotations[key])
  );
}

/** A real cluster, behind its API server. */
export class KubeCluster implements WatchedCluster {
  readonly state = new Cluster();

  readonly #options: KubeClusterOptions;
  readonly #stores: readonly Store[];
  readonly #listeners: ((change: Change) => void)[] = [];
  readonly #events: EventQueue;
  #running = new AbortController().signal;
  #started: (() => void) | undefined;
  #evictionVersion: Promise<string> | undefined;
  #lastStatusWrite: Promise<unknown> = Promise.resolve();
  /** The write that waits for the one under way. */
  #nextStatus: { document: StatusDocument; readonly outcome: Promise<WriteOutcome> } | undefined;

  constructor(options: KubeClusterOptions) {
    this.#options = options;
    this.#events = new EventQueue(options);
    const context = {
      state: this.state,
      log: options.log,
      changed: (change: Change) => this.#notify(change),
      serverIsUp: () => this.#essentialProblem() === undefined,
      progressed: () => {
        if (this.problem() === undefined) this.#started?.();
      },
    };
    const watched = KINDS.filter((kind) => !RESOURCES[kind].optional || options.optionalKinds?.includes(kind));
    this.#stores = watched.map((kind) => new Store(kind, context));
  }

  /** Rejects with the signal's reason when it aborts first. */
  start(signal: AbortSignal): Promise<void> {
    setMaxListeners(0, signal);
    this.#running = signal;
    const started = new Promise<void>((resolve) => {
      this.#started = resolve;
    });
    for (const store of this.#stores) void follow(store, { ...this.#options, signal });
    return unlessAborted(started, signal);
  }

  onChange(listener: (change: Change) => void): void {
    this.#listeners.push(listener);
  }

  problem(): string | undefined {
    return this.#essentialProblem() ?? this.#stores.find((store) => !store.settled)?.problem;
  }

  /** The refusal, if Bellows lacks a right without which it can do nothing. */
  missingRight(): string | undefined {
    return this.#stores.find(({ resource, refused }) => resource.essential && refused)?.problem;
  }

  async probeWatch(kind: Kind, signal: AbortSignal): Promise<boolean> {
    return (await this.#storeOf(kind)?.reflector?.probe(signal)) ?? true;
  }

  async relist(kind: Kind): Promise<void> {
    await this.#storeOf(kind)?.reflector?.relist();
  }

  async editNode(
    name: string,
    edit: (node: Node) => NodeEdit | undefined,
    signal: AbortSignal,
    beforeWrite?: () => Promise<void>,
  ): Promise<WriteOutcome> {
    const { client, clock } = this.#options;
    let echoed = (_seen: Node): boolean => true;
    const change = (current: ApiNode): ApiNode => {
      const wanted = edit(projectNode(current)) ?? {};
      const next = applyEdit(current, wanted);
      const written = projectNode(next);
      echoed = (seen) => shows(seen, written, wanted);
      return next;
    };
    const outcome = await update(client, { path: objectPath("nodes", name), beforeWrite }, change, signal).catch(
      failure,
    );
    for (let waitedMs = 0; outcome.kind === "done" && waitedMs < LONGEST_ECHO_MS; waitedMs += ECHO_POLL_MS) {
      const seen = this.state.get("nodes", name);
      if (!seen || echoed(seen) || signal.aborted) break;
      await clock.sleep(ECHO_POLL_MS);
    }
    return outcome;
  }

  async readPodsOn(nodeName: string, signal: AbortSignal): Promise<readonly Pod[]> {
    const { client } = this.#options;
    const all = collectionOf(client, "pods");
    const collection = { ...all, fieldSelector: `${all.fieldSelector},spec.nodeName=${nodeName}` };
    const pods: Pod[] = [];
    const collect = (object: object): void => {
      const { fact, fault } = read(RESOURCES.pods, object);
      if (!fact) throw new Error(`cannot read ${fault}`);
      pods.push(fact);
    };
    await list(client, collection, collect, signal);
    return pods;
  }

  async evict(pod: Pod, graceSeconds: number, signal: AbortSignal): Promise<WriteOutcome> {
    const { client } = this.#options;
    this.#evictionVersion ??= evictionVersion(client, this.#running);
    const apiVersion = await this.#evictionVersion.catch(() => {
      this.#evictionVersion = undefined;
      return "policy/v1";
    });
    return evict(client, pod, { graceSeconds, apiVersion }, signal).catch(failure);
  }

  setSurged(pod: Pod, surged: boolean, signal: AbortSignal): Promise<WriteOutcome> {
    return setSurged(this.#options.client, pod, surged, signal).catch(failure);
  }

  nominate(pod: Pod, nodeName: string, signal: AbortSignal): Promise<WriteOutcome> {
    return nominate(this.#options.client, pod, nodeName, signal).catch(failure);
  }

  mayPatchPods(signal: AbortSignal): Promise<boolean> {
    return mayPatchPods(this.#options.client, signal).catch(() => false);
  }

  setDeletionCost(pod: Pod, cost: number | undefined, signal: AbortSignal): Promise<WriteOutcome> {
    return setDeletionCost(this.#options.client, pod, cost, signal).catch(failure);
  }

  setConditions(
    kind: ConditionedKind,
    object: Conditioned,
    conditions: readonly Condition[],
    signal: AbortSignal,
  ): Promise<WriteOutcome> {
    const { client, clock } = this.#options;
    const apiVersion = this.#storeOf(kind)?.resource.apiVersion;
    return updateStatus(client, kind, object, { conditions }, clock.now(), signal, apiVersion).catch(failure);
  }

  async readStatus(signal: AbortSignal): Promise<StatusDocument | undefined> {
    const { client, namespace, statusName } = this.#options;
    const path = objectPath("configmaps", statusName, namespace);
    const response = await client.request<ApiConfigMap>("GET", path, { signal });
    if (response.status === 404) return undefined;
    const { metadata, data = {} } = bodyOf(response);
    return { annotations: metadata?.annotations ?? {}, data };
  }

  writeStatus(document: StatusDocument, signal: AbortSignal): Promise<WriteOutcome> {
    const { client, namespace, statusName: name } = this.#options;
    // Writes that wait are merged, or a ConfigMap that hangs would collect a queue of outdated ones.
    if (this.#nextStatus) {
      const { annotations, data } = this.#nextStatus.document;
      this.#nextStatus.document = {
        annotations: { ...annotations, ...document.annotations },
        data: { ...data, ...document.data },
      };
      return this.#nextStatus.outcome;
    }
    const send = (): Promise<WriteOutcome> => {
      this.#nextStatus = undefined;
      return mergeConfigMap(client, { name, namespace }, next.document, signal).catch(failure);
    };
    const next = { document, outcome: this.#lastStatusWrite.then(send) };
    this.#nextStatus = next;
    this.#lastStatusWrite = next.outcome;
    return next.outcome;
  }

  recordEvent(event: ClusterEvent): void {
    this.#events.add(event, this.#running);
  }

  #storeOf(kind: Kind): Store | undefined {
    return this.#stores.find((store) => store.kind === kind);
  }

  #essentialProblem(): string | undefined {
    const problems = this.#stores.flatMap(({ resource, problem }) => (resource.essential && problem) || []);
    return problems.join("; ") || undefined;
  }

  #notify(change: Change): void {
    for (const listener of this.#listeners) {
      try {
        listener(change);
      } catch (error) {
        // Thrown into the watch, it would replay the same change for ever.
        this.#options.log.error(`Handling a change to ${change.kind} failed: ${messageOf(error)}`);
      }
    }
  }
}
