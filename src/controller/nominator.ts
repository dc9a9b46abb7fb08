import { HOUR_MS } from "../model/duration.ts";
import type { Nomination } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import type { ControllerOptions } from "./options.ts";
import { Wakeup } from "./wakeup.ts";

const AT_ONCE = 8;
const PAUSE_MS = 50;
/** A nomination that is cleared this soon was caught in the scheduler's retries, which must be left to die down. */
const ECHO_MS = 300;
/**
 * The scheduler clears a nomination whenever it tries the pod in vain, and each clearing has it try the others.
 * So writes for one pod and node are limited, and most are saved for when the node is about to be ready.
 */
const MOST_WRITES = { unregistered: 2, registered: 20 };

interface Wish extends Nomination {
  writes: number;
  dueMs?: number | undefined;
  /** The latest write, and the pod as it found it. While the watch shows the same, there is nothing new to act on. */
  last?: { readonly pod: Pod; readonly atMs: number } | undefined;
}

/** Keeps the nominations of the latest plan in place. */
export class Nominator {
  readonly #options: ControllerOptions;
  readonly #wakeup: Wakeup;
  #wishes = new Map<string, Wish>();
  #failing = false;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.#wakeup = new Wakeup(options.clock);
    options.cluster.onChange(({ kind }) => (kind === "pods" || kind === "nodes") && this.#lookSoon());
  }

  want(nominations: readonly Nomination[]): void {
    const wishOf = ({ pod, node }: Nomination): Wish => {
      const known = this.#wishes.get(pod.key);
      return known?.node === node ? Object.assign(known, { pod }) : { pod, node, writes: 0 };
    };
    this.#wishes = new Map(nominations.map((nomination) => [nomination.pod.key, wishOf(nomination)]));
    this.#lookSoon();
  }

  async run(signal: AbortSignal): Promise<never> {
    for (;;) {
      await this.#wakeup.wait(HOUR_MS, signal);
      const queue = [...this.#wishes.values()].values();
      const work = async (): Promise<void> => {
        for (const wish of queue) await this.#fulfil(wish, signal);
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
    }
  }

  #lookSoon(): void {
    if (this.#wishes.size > 0) this.#wakeup.ringBy(this.#options.clock.now() + PAUSE_MS);
  }

  async #fulfil(wish: Wish, signal: AbortSignal): Promise<void> {
    const { cluster, clock, log } = this.#options;
    const pod = cluster.state.get("pods", wish.pod.key);
    if (signal.aborted || !pod || !this.#needsWrite(wish, pod)) return;
    const isEcho = wish.writes > 1 && clock.now() < (wish.last?.atMs ?? -Infinity) + ECHO_MS;
    wish.dueMs ??= clock.now() + (isEcho ? ECHO_MS : 0);
    if (clock.now() < wish.dueMs) return this.#wakeup.ringBy(wish.dueMs);
    wish.dueMs = undefined;
    wish.writes++;
    wish.last = { pod, atMs: clock.now() };
    const outcome = await cluster.nominate(pod, wish.node, signal);
    if (outcome.kind === "failed" && !this.#failing && !signal.aborted)
      log.warn(`Pods cannot be nominated for their nodes, so more nodes may be needed: ${outcome.message}`);
    this.#failing = outcome.kind === "failed";
    if (this.#failing) wish.last = undefined;
  }

  #needsWrite(wish: Wish, pod: Pod): boolean {
    const { nodeName, nominatedNodeName: named, key } = pod;
    const isOpen = named === undefined || (named !== wish.node && named === wish.pod.nominatedNodeName);
    const registered = this.#options.cluster.state.get("nodes", wish.node) !== undefined;
    const mayWrite = pod !== wish.last?.pod && wish.writes < MOST_WRITES[registered ? "registered" : "unregistered"];
    return nodeName === undefined && isOpen && mayWrite && this.#wishes.get(key) === wish;
  }
}
