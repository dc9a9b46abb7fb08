import { HOUR_MS, SECOND_MS } from "../model/duration.ts";
import { GATE_TAINT, type Gate, isGated } from "../model/gate.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import { hasTaint, NOT_READY_TAINT } from "../model/taints.ts";
import type { WriteOutcome } from "../ports/cluster.ts";
import type { Nominator } from "./nominator.ts";
import type { ControllerOptions } from "./options.ts";
import type { TaskRunner } from "./task-runner.ts";
import { Wakeup } from "./wakeup.ts";

const RETRY_MS = 2 * SECOND_MS;
/** How long the writes that open a gate wait for the slowest of its reads. */
const LONGEST_READ_MS = SECOND_MS;
/** A pod could take the room of one whose nomination is cleared, so a gate waits this long for those to be written. */
const NOMINATIONS_MS = { poll: 50, longest: 4 * SECOND_MS };

/** A node that could take pods for even a moment is left open. */
const shut = (node: Node): NodeEdit | undefined =>
  hasTaint(node.taints, NOT_READY_TAINT) && !isGated(node) ? { addTaints: [GATE_TAINT] } : undefined;

const open = (node: Node): NodeEdit | undefined => (isGated(node) ? { removeTaints: [GATE_TAINT.key] } : undefined);

/**
 * Sets the gate's taint on the nodes that the latest plan names, and lifts it from all others. Lifting needs no plan:
 * a gate opens in time even if the cloud cannot be read, and a new leader opens all that it finds.
 */
export class Gatekeeper {
  readonly #options: ControllerOptions;
  readonly #nominator: Pick<Nominator, "isBehind">;
  readonly #wakeup: Wakeup;
  #gates: readonly Gate[] = [];
  /** The nodes that may bear the taint. */
  readonly #gated = new Set<string>();
  readonly #writing = new Set<string>();
  readonly #failing = new Set<string>();

  constructor(options: ControllerOptions, nominator: Pick<Nominator, "isBehind">) {
    this.#options = options;
    this.#nominator = nominator;
    this.#wakeup = new Wakeup(options.clock);
  }

  /** While this holds, a change of a node calls for a plan at once. */
  get isWaiting(): boolean {
    return this.#gates.length > 0;
  }

  want(gates: readonly Gate[] = []): void {
    if (this.isWaiting || gates.length > 0) this.#lookNow();
    this.#gates = gates;
  }

  async run(tasks: TaskRunner): Promise<never> {
    const { cluster, clock } = this.#options;
    const notice = (node: Node | undefined): void => {
      if (!node || !isGated(node)) return;
      this.#gated.add(node.key);
      this.#lookNow();
    };
    cluster.state.all("nodes").forEach(notice);
    cluster.onChange(({ kind, after }) => kind === "nodes" && notice(after));
    for (;;) {
      await this.#wakeup.wait(HOUR_MS, tasks.signal);
      const gates = this.#gates.filter(({ untilMs }) => clock.now() < untilMs);
      for (const { untilMs } of gates) this.#wakeup.ringBy(untilMs);
      const wanted = new Set(gates.flatMap(({ nodes }) => nodes));
      for (const name of wanted) {
        if (this.#gated.has(name)) continue;
        this.#gated.add(name);
        // One try is enough: a node without the taint only opens early.
        this.#write(tasks, [name], () => cluster.editNode(name, shut, tasks.signal));
      }
      const due = [...this.#gated].filter((name) => !wanted.has(name) && !this.#writing.has(name));
      if (due.length > 0) this.#write(tasks, due, () => this.#openTogether(due, tasks.signal));
    }
  }

  #lookNow(): void {
    this.#wakeup.ringBy(this.#options.clock.now());
  }

  #write(tasks: TaskRunner, names: readonly string[], write: () => Promise<unknown>): void {
    for (const name of names) this.#writing.add(name);
    void tasks.spawn(write).then(() => {
      for (const name of names) this.#writing.delete(name);
      this.#lookNow();
    });
  }

  /** The scheduler fills a node within milliseconds, so all nodes are read before any is written. */
  async #openTogether(names: readonly string[], signal: AbortSignal): Promise<void> {
    const { cluster, clock } = this.#options;
    for (let ms = 0; this.#nominator.isBehind && ms < NOMINATIONS_MS.longest; ms += NOMINATIONS_MS.poll)
      await clock.sleep(NOMINATIONS_MS.poll, signal);
    const [unread, allRead] = [new Set(names), new Wakeup(clock)];
    const turn = allRead.wait(LONGEST_READ_MS, signal);
    const afterRead = (name: string): Promise<void> => {
      if (unread.delete(name) && unread.size === 0) allRead.ringBy(clock.now());
      return turn;
    };
    const openOne = async (name: string): Promise<void> => {
      const outcome = await cluster.editNode(name, open, signal, () => afterRead(name));
      await afterRead(name);
      await this.#record(name, outcome, signal);
    };
    await Promise.all([turn, ...names.map(openOne)]);
  }

  async #record(name: string, outcome: WriteOutcome, signal: AbortSignal): Promise<void> {
    const { clock, observer } = this.#options;
    const id = `gate ${name}`;
    signal.throwIfAborted();
    if (outcome.kind !== "failed") {
      this.#gated.delete(name);
      if (this.#failing.delete(name)) observer.happened({ kind: "trouble-ended", id });
      return;
    }
    this.#failing.add(name);
    const message = `Node ${name} takes no pods, as its taint ${GATE_TAINT.key} cannot be lifted: ${outcome.message}`;
    observer.happened({ kind: "trouble", id, reason: "NodeUpdateFailing", message });
    await clock.sleep(RETRY_MS, signal);
  }
}
