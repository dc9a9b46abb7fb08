import type { Condition, Conditioned, ConditionedKind } from "../model/batch.ts";
import { SECOND_MS } from "../model/duration.ts";
import type { Kind } from "../model/facts.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import { type Pod, SURGED_LABEL } from "../model/pod.ts";
import { hasForeignDeletionCost } from "../model/steering.ts";
import type { Clock } from "../ports/clock.ts";
import type { ClusterEvent, StatusDocument, WatchedCluster, WriteOutcome } from "../ports/cluster.ts";
import type { Budgets } from "./budgets.ts";
import type { Faults } from "./faults.ts";
import type { Kubelets } from "./kubelets.ts";
import { SimulatedView } from "./view.ts";
import { type Caller, describeFailure, type Failure, type Reply, valueOf, type Wire } from "./wire.ts";
import type { World } from "./world.ts";

const WATCH_PATIENCE_MS = 3 * SECOND_MS;
const PROBE_PATIENCE_MS = 4 * SECOND_MS;
const DONE: WriteOutcome = { kind: "done" };
const GONE: WriteOutcome = { kind: "gone" };

const failed = (failure: Failure): WriteOutcome => ({ kind: "failed", message: describeFailure(failure) });

export interface ControlPlane {
  readonly world: World;
  readonly kubelets: Kubelets;
  readonly budgets: Budgets;
  readonly faults: Faults;
}

export class SimulatedCluster extends SimulatedView implements WatchedCluster {
  readonly #plane: ControlPlane;
  readonly #wire: Wire;
  readonly #caller: Caller & { readonly clock: Clock };
  #lastStatusWrite: Promise<WriteOutcome> = Promise.resolve(DONE);

  constructor(plane: ControlPlane, wire: Wire, caller: Caller & { readonly clock: Clock }) {
    super(plane.world, plane.faults, caller);
    this.#plane = plane;
    this.#wire = wire;
    this.#caller = caller;
  }

  async probeWatch(kind: Kind, signal: AbortSignal): Promise<boolean> {
    // Most probes find nothing, and a call for each would be much of a run's work.
    if (this.behindMs(kind) === 0) return true;
    const delivered = this.deliveredOf(kind);
    valueOf(await this.#call("probeWatch", false, signal, () => {}));
    await this.#caller.clock.sleep(Math.min(this.behindMs(kind), PROBE_PATIENCE_MS), signal);
    return this.behindMs(kind) === 0 || this.deliveredOf(kind) !== delivered;
  }

  async relist(kind: Kind, signal: AbortSignal): Promise<void> {
    const problem = this.problem();
    if (problem) throw new Error(problem);
    valueOf(await this.#call("relist", false, signal, () => this.list(kind)));
  }

  async editNode(
    name: string,
    edit: (node: Node) => NodeEdit | undefined,
    signal: AbortSignal,
    beforeWrite?: () => Promise<void>,
  ): Promise<WriteOutcome> {
    const { world, kubelets, faults } = this.#plane;
    for (;;) {
      const reading = await this.#call("readNode", false, signal, () => world.state.get("nodes", name));
      if (reading.kind !== "answer") return failed(reading);
      if (!reading.value) return GONE;
      const node = reading.value;
      const change = edit(node);
      if (!change) break;
      if (beforeWrite) await beforeWrite();
      const reply = await this.#call("editNode", true, signal, () => {
        if (world.state.get("nodes", name) !== node) return "conflict";
        const refusal = this.#refusal("editNode", name, faults.webhook.editNode?.(node, change));
        if (refusal) return refusal;
        kubelets.editNode(name, change);
        world.journal.record({ kind: "edit-node", node: name, edit: change });
        return DONE;
      });
      if (reply.kind !== "answer") return failed(reply);
      if (reply.value === DONE) break;
      if (reply.value !== "conflict") return reply.value;
    }
    await this.#caller.clock.sleep(Math.min(this.behindMs("nodes"), WATCH_PATIENCE_MS));
    return DONE;
  }

  async readPodsOn(nodeName: string, signal: AbortSignal): Promise<readonly Pod[]> {
    const { state } = this.#plane.world;
    return valueOf(await this.#call("readPodsOn", false, signal, () => [...state.loadOf(nodeName).pods]));
  }

  evict(pod: Pod, graceSeconds: number, signal: AbortSignal): Promise<WriteOutcome> {
    const { world, budgets, faults } = this.#plane;
    return this.#write("evict", signal, () => {
      const truePod = world.state.get("pods", pod.key) ?? pod;
      const outcome =
        this.#refusal("evict", pod.name, faults.webhook.evict?.(truePod)) ?? budgets.evict(pod.key, graceSeconds);
      world.journal.record({ kind: "evict", pod: truePod, graceSeconds, outcome });
      return outcome;
    });
  }

  setSurged({ key }: Pod, surged: boolean, signal: AbortSignal): Promise<WriteOutcome> {
    const { world } = this.#plane;
    return this.#write("setSurged", signal, () => {
      const current = world.state.get("pods", key);
      if (!current) return GONE;
      const { [SURGED_LABEL]: _, ...labels } = current.labels;
      world.patch("pods", key, { labels: surged ? { ...labels, [SURGED_LABEL]: "true" } : labels });
      return DONE;
    });
  }

  nominate({ key, nominatedNodeName: seen }: Pod, nodeName: string, signal: AbortSignal): Promise<WriteOutcome> {
    const { world } = this.#plane;
    return this.#write("nominate", signal, () => {
      const current = world.state.get("pods", key);
      if (!current) return GONE;
      world.journal.record({ kind: "nominate", pod: current, node: nodeName });
      if (current.nodeName === undefined && [undefined, seen].includes(current.nominatedNodeName))
        world.patch("pods", key, { nominatedNodeName: nodeName });
      return DONE;
    });
  }

  mayPatchPods(): Promise<boolean> {
    return Promise.resolve(this.#plane.faults.mayPatchPods);
  }

  setDeletionCost({ key }: Pod, deletionCost: number | undefined, signal: AbortSignal): Promise<WriteOutcome> {
    const { world, faults } = this.#plane;
    return this.#write("setDeletionCost", signal, () => {
      if (!faults.mayPatchPods) return { kind: "failed", message: "pods is forbidden" };
      const current = world.state.get("pods", key);
      if (!current) return GONE;
      world.journal.record({ kind: "set-deletion-cost", pod: current, cost: deletionCost });
      if (!hasForeignDeletionCost(current)) world.patch("pods", key, { deletionCost });
      return DONE;
    });
  }

  /** As on a real server, a write that is late conflicts with any that overtook it, and must be sent again. */
  async setConditions(
    kind: ConditionedKind,
    object: Conditioned,
    conditions: readonly Condition[],
    signal: AbortSignal,
  ): Promise<WriteOutcome> {
    const { world } = this.#plane;
    const { key, uid } = object;
    const read = world.state.get(kind, key);
    let conflicts = false;
    const outcome = await this.#write("setConditions", signal, () => {
      const current = world.state.get(kind, key);
      if (current?.uid !== uid) return GONE;
      conflicts = current !== read;
      if (conflicts) return DONE;
      const byType = new Map(current.conditions.map((condition) => [condition.type, condition]));
      for (const condition of conditions) {
        const before = byType.get(condition.type);
        const sinceMs = before?.holds === condition.holds ? before.sinceMs : world.clock.now();
        byType.set(condition.type, { ...condition, sinceMs });
      }
      world.patch(kind, key, { conditions: [...byType.values()] });
      return DONE;
    });
    return conflicts ? this.setConditions(kind, object, conditions, signal) : outcome;
  }

  async readStatus(signal: AbortSignal): Promise<StatusDocument | undefined> {
    return valueOf(await this.#call("readStatus", false, signal, () => this.#plane.world.status));
  }

  writeStatus({ annotations, data }: StatusDocument, signal: AbortSignal): Promise<WriteOutcome> {
    const { world } = this.#plane;
    const merge = (): WriteOutcome => {
      const before = world.status;
      world.status = { annotations: { ...before?.annotations, ...annotations }, data: { ...before?.data, ...data } };
      world.journal.record({ kind: "write-status" });
      return DONE;
    };
    this.#lastStatusWrite = this.#lastStatusWrite.then(() => this.#write("writeStatus", signal, merge));
    return this.#lastStatusWrite;
  }

  recordEvent(event: ClusterEvent): void {
    if (this.#caller.alive) this.#plane.world.journal.record({ kind: "event", event });
  }

  #refusal(operation: "editNode" | "evict", name: string, text: string | undefined): WriteOutcome | undefined {
    if (text === undefined) return undefined;
    this.#plane.world.journal.record({ kind: "webhook-refused", operation, name });
    return { kind: "failed", message: `admission webhook denied the request: ${text}` };
  }

  async #write(operation: string, signal: AbortSignal, serve: () => WriteOutcome): Promise<WriteOutcome> {
    const reply = await this.#call(operation, true, signal, serve);
    return reply.kind === "answer" ? reply.value : failed(reply);
  }

  #call<Value>(operation: string, write: boolean, signal: AbortSignal, serve: () => Value): Promise<Reply<Value>> {
    return this.#wire.call({ server: "cluster", operation, write }, signal, serve);
  }
}
