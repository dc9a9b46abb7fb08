import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Node } from "../model/node.ts";
import type { Plan } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import { DELETION_TAINT, hasTaint } from "../model/taints.ts";
import type { Clock } from "../ports/clock.ts";
import type { Change, ClusterView } from "../ports/cluster.ts";
import type { Log, LogFields } from "../ports/log.ts";
import type { Activity, Observer, Pass } from "../ports/observer.ts";
import { movesBegun } from "../report/moves.ts";
import { describeSetback } from "../report/wording/action.ts";
import { truncate } from "../report/wording/phrases.ts";
import { Evictions, refOf } from "./evictions.ts";
import { Orders } from "./orders.ts";
import { groupFact, instanceFacts, verdictFact, waitFacts } from "./pass-facts.ts";
import {
  type Actor,
  type FactChange,
  type HistoryEvent,
  type HistoryRecord,
  type NodeSummary,
  type PassFacts,
  type RecordedSetup,
  SETUP_KEY,
} from "./records.ts";
import { changedFields, RecordedState } from "./state.ts";

/** Hears each record. `state` shows it already. */
export interface RecordSink {
  take(record: HistoryRecord, state: RecordedState): void;
}

export interface RecorderOptions extends Pick<RecordedSetup, "release" | "dryRun" | "scanIntervalMs" | "flags"> {
  readonly cluster: Pick<ClusterView, "state" | "onChange">;
  readonly clock: Pick<Clock, "now">;
  readonly sinks: readonly RecordSink[];
  /** Leaves out the waits of pods, which cost memory for each pod that is pending. */
  readonly withoutWaits?: boolean | undefined;
}

const SAMPLE_MS = 9 * SECOND_MS;
const LONGEST_LINE_BYTES = 2000;
/** The taint of a drain that was called off at once may be seen this much later. */
const LATEST_TAINT_MS = MINUTE_MS;
const KARPENTER_TAINT = "karpenter.sh/disrupted";

const isDraining = (node: Node | undefined): boolean =>
  node !== undefined && (hasTaint(node.taints, DELETION_TAINT) || hasTaint(node.taints, KARPENTER_TAINT));

/** Turns what the controller sees and does into records, from its first pass on. */
export class Recorder implements Observer {
  readonly state: RecordedState;
  readonly #options: RecorderOptions;
  readonly #orders = new Orders();
  readonly #evictions: Evictions;
  /** The nodes that have not been found in a group since they came. */
  readonly #newNodes = new Set<string>();
  /** The nodes that something else is draining. */
  readonly #drainedByOthers = new Set<string>();
  /** When Bellows last began to drain each node. */
  readonly #drainStartedMs = new Map<string, number>();
  /** What `removed` tells of a node that has gone before that is known. */
  readonly #draining = new Map<string, NodeSummary>();
  #pass: Pass | undefined;
  /** Held back until the state shows all of them, so that a segment never starts from half a pass. */
  #pending: (FactChange | HistoryEvent)[] = [];
  #atMs = -Infinity;
  #sampledMs = -Infinity;

  constructor(options: RecorderOptions) {
    this.#options = options;
    this.state = new RecordedState(options.cluster.state);
    this.#evictions = new Evictions(options.cluster.state, (node) => this.#drainerOf(node));
    options.cluster.onChange((change) => this.#record(() => this.#changed(change)));
  }

  passed(pass: Pass): void {
    const before = this.#pass;
    this.#pass = pass;
    this.#record(() => {
      if (pass.plan !== before?.plan) this.#planned(pass, before);
      if (this.#atMs - this.#sampledMs < SAMPLE_MS) return;
      this.#sampledMs = this.#atMs;
      this.#evictions.forgetOld(this.#atMs);
      const { nodes, bill } = pass.plan;
      const perHour = Number((bill.current + (pass.withheld ? 0 : bill.bought)).toFixed(4));
      this.#tell({ kind: "sample", nodes: nodes.size, pending: this.state.cluster.unboundPods.size, perHour });
    });
  }

  happened(activity: Activity): void {
    this.#record(() => this.#acted(activity));
  }

  stop(): void {
    this.#record(() => this.#tell({ kind: "stopped" }));
    this.#pass = undefined;
  }

  /** A log whose lines, debugging aside, are recorded too. */
  tap(log: Log): Log {
    const tapped =
      (level: "info" | "warn" | "error") =>
      (message: string, fields?: LogFields): void => {
        const topic = level === "info" ? String(fields?.action ?? level) : level;
        this.#record(() => this.#tell({ kind: "logged", topic, text: truncate(message, LONGEST_LINE_BYTES), fields }));
        log[level](message, fields);
      };
    return { debug: log.debug.bind(log), info: tapped("info"), warn: tapped("warn"), error: tapped("error") };
  }

  #summaryOf(node: string): NodeSummary {
    const { group, createdMs, pricePerHour } = this.state.get("verdicts", node) ?? {};
    return { node, group, createdMs, pricePerHour };
  }

  #record(observe: () => void): void {
    if (!this.#pass) return;
    const atMs = Math.max(this.#atMs, this.#options.clock.now());
    this.#atMs = atMs;
    observe();
    const pending = this.#pending;
    this.#pending = [];
    for (const each of pending) {
      const record = { atMs, ...each };
      for (const sink of this.#options.sinks) sink.take(record, this.state);
    }
  }

  #tell(...events: readonly HistoryEvent[]): void {
    this.#pending.push(...events);
  }

  #set<K extends keyof PassFacts>(of: K, key: string, after: PassFacts[K] | undefined): void {
    const before = this.state.get(of, key);
    if (after ? changedFields(before, after).length === 0 : !before) return;
    this.state.set(of, key, after);
    this.#pending.push({ kind: "changed", of, before, after } as FactChange);
  }

  #setAll<K extends keyof PassFacts>(kind: K, facts: readonly PassFacts[K][]): void {
    const keys = new Set(facts.map(({ key }) => key));
    for (const key of this.state.all(kind).keys()) if (!keys.has(key)) this.#set(kind, key, undefined);
    for (const fact of facts) this.#set(kind, fact.key, fact);
  }

  #drainerOf(node: string): Actor | undefined {
    const stored = this.#pass?.plan.stored;
    if (this.#atMs - (this.#drainStartedMs.get(node) ?? -Infinity) < LATEST_TAINT_MS) return "bellows";
    if (stored?.removals.has(node) || [...(stored?.commands.values() ?? [])].some(({ nodes }) => nodes.includes(node)))
      return "bellows";
    return isDraining(this.state.get("nodes", node)) ? "other" : undefined;
  }

  #changed(change: Change): void {
    if (change.kind === "pods") this.#podChanged(change.before, change.after);
    if (change.kind === "nodes") this.#nodeChanged(change.before, change.after);
    this.#pending.push({ kind: "changed", of: change.kind, before: change.before, after: change.after } as FactChange);
  }

  #podChanged(before: Pod | undefined, after: Pod | undefined): void {
    this.#tell(...this.#evictions.changed(before, after, this.#atMs));
    const wait = this.state.get("waits", before?.key ?? "");
    if (!wait || (after && after.nodeName === undefined && after.phase !== "finished")) return;
    this.#set("waits", wait.key, undefined);
    if (after?.nodeName === undefined || wait.awaits === undefined) return;
    const verdict = this.state.get("verdicts", after.nodeName);
    const isNewNode = !verdict || verdict.state === "starting" || (verdict.readyMs ?? -Infinity) >= after.createdMs;
    const waitedMs = this.#atMs - after.createdMs;
    if (isNewNode) this.#tell({ kind: "placed", pod: refOf(after), waitedMs, ...this.#summaryOf(after.nodeName) });
  }

  #nodeChanged(before: Node | undefined, after: Node | undefined): void {
    if (after && !before) this.#newNodes.add(after.key);
    if (before && !after) return this.#nodeGone(before);
    const node = after?.key ?? "";
    if (isDraining(after) && !isDraining(before) && this.#drainerOf(node) === "other") {
      this.#drainedByOthers.add(node);
      this.#tell({ kind: "drain-started", node, by: "other" });
    }
    if (!isDraining(after) && this.#drainedByOthers.delete(node))
      this.#tell({ kind: "drain-stopped", node, by: "other" });
  }

  #nodeGone(node: Node): void {
    const instance = [...this.state.all("instances").values()].find(
      ({ interruption, nodeName, providerId }) =>
        interruption && (nodeName === node.key || providerId?.toLowerCase() === node.providerId.toLowerCase()),
    );
    this.#tell({ kind: "gone", ...this.#summaryOf(node.key), interruption: instance?.interruption?.cause });
    this.#set("verdicts", node.key, undefined);
    this.#newNodes.delete(node.key);
    this.#drainStartedMs.delete(node.key);
    this.#drainedByOthers.delete(node.key);
  }

  #planned({ snapshot, settings, plan, nowMs }: Pass, before: Pass | undefined): void {
    const { state } = this;
    const { release, dryRun, scanIntervalMs, flags, withoutWaits } = this.#options;
    const { cloud, machineTypes, cluster } = snapshot;
    const world = { controlPlane: cluster.controlPlane, cloud, machineTypes, unread: [...cluster.unread] };
    this.#set("setup", SETUP_KEY, { key: SETUP_KEY, release, dryRun, scanIntervalMs, flags, settings, ...world });
    this.#setAll(
      "groups",
      plan.groups.map((status) => groupFact(status, state)),
    );
    if (snapshot.groups !== before?.snapshot.groups)
      this.#setAll(
        "instances",
        plan.groups.flatMap((status) => instanceFacts(status, state)),
      );

    for (const order of this.#orders.ofOthers(plan, this.#atMs)) this.#tell({ kind: "ordered", order });
    this.#judged(plan);
    this.#orders.keepOnly(plan.groups);
    if (!withoutWaits) for (const wait of waitFacts(plan, state, this.#atMs)) this.#set("waits", wait.key, wait);
    for (const move of movesBegun(before?.plan, plan, nowMs)) this.#tell({ kind: "move-started", move });
    for (const order of this.#orders.ofBellows(plan, this.#atMs)) this.#tell({ kind: "ordered", order });
    for (const notice of plan.notices) {
      if (notice.kind === "scale-up-failed")
        this.#tell({ kind: "launch-failed", group: notice.group, nodes: notice.nodes, failure: notice.failure });
      else if (notice.kind !== "warning")
        for (const node of notice.nodes) this.#tell({ kind: "drain-stopped", node, by: "bellows", why: notice.why });
    }
  }

  #judged({ nodes, stored }: Plan): void {
    for (const node of this.#draining.keys()) if (!stored.removals.has(node)) this.#draining.delete(node);
    const [present, known] = [this.state.all("nodes"), this.state.all("verdicts")];
    for (const [name, verdict] of nodes) {
      const node = present.get(name);
      if (!node) continue;
      const isNew = this.#newNodes.has(name);
      const joins = isNew && verdict.group !== undefined;
      const order = joins ? this.#orders.fill(verdict.group) : undefined;
      const fact = verdictFact(node, verdict, known.get(name), { atMs: this.#atMs, isNew, order });
      if (fact) this.#set("verdicts", name, fact);
      if (stored.removals.has(name)) this.#draining.set(name, this.#summaryOf(name));
      if (joins && this.#newNodes.delete(name)) this.#tell({ kind: "joined", ...this.#summaryOf(name), order });
    }
  }

  #acted(activity: Activity): void {
    switch (activity.kind) {
      case "wrote-group": {
        const { write, outcome } = activity;
        if (write.kind !== "grow" || outcome.kind === "accepted" || outcome.kind === "unknown") return;
        this.#orders.refused(write.group);
        return this.#tell({ kind: "order-refused", group: write.group, message: describeSetback(outcome) ?? "" });
      }
      case "drain-started":
        this.#drainStartedMs.set(activity.node, this.#atMs);
        return this.#tell({ kind: "drain-started", node: activity.node, by: "bellows", cause: activity.cause });
      case "evicted":
        return this.#tell(...this.#evictions.evicted(activity.pod, "bellows", this.#atMs));
      case "drain-failed":
        return this.#tell({ kind: "drain-stopped", node: activity.node, by: "bellows", why: activity.message });
      case "released":
        return this.#tell({ kind: "drain-stopped", node: activity.node, by: "bellows", why: activity.why });
      case "node-removed": {
        const { node, group, cause } = activity;
        return this.#tell({ kind: "removed", node, ...this.#draining.get(node), group, cause });
      }
      default:
        return;
    }
  }
}
