import { HOUR_MS } from "../model/duration.ts";
import type { Nomination } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import { Alarm } from "./alarm.ts";
import type { ControllerOptions } from "./options.ts";

const AT_ONCE = 8;
const PAUSE_MS = 50;
/**
 * The scheduler clears a nomination whenever it tries the pod in vain, and each clearing has it try the others.
 * So each write for one pod and node waits a pause longer than the last, which lets that die down. They are limited
 * too, and most are saved for when the node is about to be ready.
 */
const MOST_WRITES = { unregistered: 2, registered: 20 };

interface Wish extends Nomination {
  writes: number;
  dueMs?: number | undefined;
  /** The pod as the last write found it. While the watch shows the same, there is nothing new to act on. */
  written?: Pod | undefined;
}

/** Keeps the nominations of the latest plan in place. */
export class Nominator {
  readonly #options: ControllerOptions;
  readonly #alarm: Alarm;
  #wishes = new Map<string, Wish>();
  #failing = false;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.#alarm = new Alarm(options.clock);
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
      await this.#alarm.wait(HOUR_MS, signal);
      const queue = [...this.#wishes.values()].values();
      const work = async (): Promise<void> => {
        for (const wish of queue) await this.#fulfil(wish, signal);
      };
      await Promise.all(Array.from({ length: AT_ONCE }, work));
    }
  }

  #lookSoon(): void {
    if (this.#wishes.size > 0) this.#alarm.ringBy(this.#options.clock.now() + PAUSE_MS);
  }

  async #fulfil(wish: Wish, signal: AbortSignal): Promise<void> {
    const { cluster, clock, log } = this.#options;
    const pod = cluster.state.get("pods", wish.pod.key);
    if (signal.aborted || !pod || !this.#needsWrite(wish, pod)) return;
    wish.dueMs ??= clock.now() + Math.max(0, wish.writes - 1) * PAUSE_MS;
    if (clock.now() < wish.dueMs) return this.#alarm.ringBy(wish.dueMs);
    wish.dueMs = undefined;
    wish.writes++;
    wish.written = pod;
    const outcome = await cluster.nominate(pod, wish.node, signal);
    if (outcome.kind === "failed" && !this.#failing && !signal.aborted)
      log.warn(`Pods cannot be nominated for their nodes, so more nodes may be needed: ${outcome.message}`);
    this.#failing = outcome.kind === "failed";
    if (this.#failing) wish.written = undefined;
  }

  #needsWrite(wish: Wish, pod: Pod): boolean {
    const { nodeName, nominatedNodeName: named, key } = pod;
    const isOpen = named === undefined || (named !== wish.node && named === wish.pod.nominatedNodeName);
    const registered = this.#options.cluster.state.get("nodes", wish.node) !== undefined;
    const mayWrite = pod !== wish.written && wish.writes < MOST_WRITES[registered ? "registered" : "unregistered"];
    return nodeName === undefined && isOpen && mayWrite && this.#wishes.get(key) === wish;
  }
}
