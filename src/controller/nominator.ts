import { HOUR_MS, SECOND_MS } from "../model/duration.ts";
import type { Nomination } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import type { ControllerOptions } from "./options.ts";
import type { TaskRunner } from "./task-runner.ts";
import { Wakeup } from "./wakeup.ts";

const AT_ONCE = 8;
const RETRY_MS = SECOND_MS;
/** A nomination that is cleared this soon was caught in the scheduler's retries, which must be left to die down. */
const ECHO_MS = 300;
/** The pause for that doubles each time. A low cap would let a large purchase keep the retries going. */
const PAUSE_MS = { first: 50, longest: 3200 };
/**
 * The scheduler clears a nomination whenever it tries the pod in vain, and each clearing has it try the others.
 * So writes for one pod and node are limited, and most are saved for when the node is about to be ready.
 */
const MOST_WRITES = { unregistered: 2, registered: 40 };

interface Wish extends Nomination {
  writes: number;
  pauseMs: number;
  dueMs?: number | undefined;
  /** The latest write, and the pod as it found it. While the watch shows the same, there is nothing new to act on. */
  last?: { readonly pod: Pod; readonly atMs: number } | undefined;
}

/**
 * Keeps the nominations of the latest plan in place. While one is cleared, any pod can take its room, so it is written
 * again at once and waits for no other write.
 */
export class Nominator {
  readonly #options: ControllerOptions;
  readonly #wakeup: Wakeup;
  #wishes = new Map<string, Wish>();
  /** The pods that are being written. */
  readonly #writing = new Set<string>();
  #failing = false;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.#wakeup = new Wakeup(options.clock);
    options.cluster.onChange(({ kind, after }) => {
      if (kind === "nodes" || (kind === "pods" && after && this.#wishes.has(after.key))) this.#lookNow();
    });
  }

  /** Some nomination is cleared, and is about to be written again. */
  get isBehind(): boolean {
    const isCleared = (wish: Wish): boolean => {
      const pod = this.#options.cluster.state.get("pods", wish.pod.key);
      return pod !== undefined && (this.#writing.has(pod.key) || this.#needsWrite(wish, pod));
    };
    return !this.#failing && [...this.#wishes.values()].some(isCleared);
  }

  want(nominations: readonly Nomination[]): void {
    const wishOf = ({ pod, node }: Nomination): Wish => {
      const known = this.#wishes.get(pod.key);
      return known?.node === node ? Object.assign(known, { pod }) : { pod, node, writes: 0, pauseMs: 0 };
    };
    this.#wishes = new Map(nominations.map((nomination) => [nomination.pod.key, wishOf(nomination)]));
    this.#lookNow();
  }

  async run(tasks: TaskRunner): Promise<never> {
    for (;;) {
      await this.#wakeup.wait(HOUR_MS, tasks.signal);
      const wishes = [...this.#wishes.values()];
      // A node that has registered may be ready at any moment.
      wishes.sort((a, b) => Number(this.#isRegistered(b)) - Number(this.#isRegistered(a)));
      for (const wish of wishes) if (this.#writing.size < AT_ONCE) this.#fulfil(wish, tasks);
    }
  }

  #lookNow(): void {
    if (this.#wishes.size > 0) this.#wakeup.ringBy(this.#options.clock.now());
  }

  #isRegistered({ node }: Wish): boolean {
    return this.#options.cluster.state.get("nodes", node) !== undefined;
  }

  #fulfil(wish: Wish, tasks: TaskRunner): void {
    const { cluster, clock } = this.#options;
    const pod = cluster.state.get("pods", wish.pod.key);
    if (!pod || this.#writing.has(pod.key) || !this.#needsWrite(wish, pod)) return;
    if (wish.dueMs === undefined) {
      const isEcho = wish.writes > 1 && clock.now() < (wish.last?.atMs ?? -Infinity) + ECHO_MS;
      wish.pauseMs = isEcho ? Math.min(PAUSE_MS.longest, 2 * wish.pauseMs || PAUSE_MS.first) : 0;
      wish.dueMs = clock.now() + wish.pauseMs;
    }
    if (clock.now() < wish.dueMs) return this.#wakeup.ringBy(wish.dueMs);
    wish.dueMs = undefined;
    wish.writes++;
    wish.last = { pod, atMs: clock.now() };
    this.#writing.add(pod.key);
    void tasks.spawn(() =>
      this.#write(wish, pod, tasks.signal).finally(() => {
        this.#writing.delete(pod.key);
        this.#lookNow();
      }),
    );
  }

  async #write(wish: Wish, pod: Pod, signal: AbortSignal): Promise<void> {
    const { cluster, clock, log } = this.#options;
    const outcome = await cluster.nominate(pod, wish.node, signal);
    if (outcome.kind === "failed" && !this.#failing && !signal.aborted)
      log.warn(`Pods cannot be nominated for their nodes, so more nodes may be needed: ${outcome.message}`);
    this.#failing = outcome.kind === "failed";
    if (!this.#failing) return;
    wish.last = undefined;
    wish.dueMs = clock.now() + RETRY_MS;
  }

  #needsWrite(wish: Wish, pod: Pod): boolean {
    const { nodeName, nominatedNodeName: named } = pod;
    const isOpen = named === undefined || (named !== wish.node && named === wish.pod.nominatedNodeName);
    const registered = this.#isRegistered(wish);
    const mayWrite = pod !== wish.last?.pod && wish.writes < MOST_WRITES[registered ? "registered" : "unregistered"];
    return nodeName === undefined && isOpen && mayWrite;
  }
}
