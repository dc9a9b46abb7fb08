import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import { labelOf } from "../model/labels.ts";
import { describeDropped, encodeState, inheritState, STATE_KEY } from "../model/stored/format.ts";
import {
  afterGap,
  EMPTY_STORED_STATE,
  hasTimers,
  type StoredGroupState,
  type StoredState,
} from "../model/stored-state.ts";
import type { StatusDocument } from "../ports/cluster.ts";
import { childOf } from "../ports/signal.ts";
import type { ControllerOptions } from "./options.ts";

/** A ConfigMap holds 1 MiB, and the status needs its share. */
const LONGEST_TEXT = 500_000;
const SAVE_GAP_MS = 4 * SECOND_MS;
/** Running timers are saved this often even when unchanged, which shows that someone was watching. */
const HEARTBEAT_MS = MINUTE_MS;
const LONGEST_SAVE_WAIT_MS = { usual: 2 * SECOND_MS, removal: 20 * SECOND_MS };
const LOAD_ATTEMPTS = 3;
/** Pods wait while the stored state is loaded, and that is worse than losing the timers. */
const LONGEST_LOAD_MS = 4 * SECOND_MS;

const without = (stored: StoredState, omitted: Partial<StoredGroupState>): StoredState => ({
  ...stored,
  groups: new Map([...stored.groups].map(([id, group]) => [id, { ...group, ...omitted }])),
});

/** What is left out of a state that is too long, the cheapest loss first. */
const TRUNCATIONS: readonly { readonly loses: string; readonly apply: (stored: StoredState) => StoredState }[] = [
  {
    loses: "the back-offs of ProvisioningRequests",
    apply: (stored) => {
      const begun = [...stored.requests].filter(([, { purchase, booked }]) => purchase ?? booked);
      return { ...stored, requests: new Map(begun) };
    },
  },
  {
    loses: "past evictions, and which nodes have a soft taint",
    apply: (stored) => {
      const draining = [...stored.taintedNodes].filter(([node]) => stored.removals.has(node));
      return { ...stored, evictions: new Map(), taintedNodes: new Map(draining) };
    },
  },
  {
    loses: "which pods the upcoming nodes are for",
    apply: (stored) => without(stored, { upcomingAssignments: undefined, purchase: undefined }),
  },
  {
    loses: "the timers of new nodes",
    apply: (stored) => ({
      ...stored,
      startups: new Map(),
      unregisteredSinceMs: new Map(),
      schedulerMismatches: new Map(),
    }),
  },
  {
    loses: "the learned node templates and the scale-down timers",
    apply: (stored) => ({ ...without(stored, { learned: undefined }), unneededSinceMs: new Map() }),
  },
];

function fitted(whole: StoredState): {
  readonly stored: StoredState;
  readonly content: string;
  readonly lost: string[];
} {
  let stored: StoredState = { ...whole, refusals: new Map() };
  let content = encodeState(stored, 0);
  const lost: string[] = [];
  for (const { loses, apply } of TRUNCATIONS) {
    if (content.length <= LONGEST_TEXT) break;
    const longer = content;
    stored = apply(stored);
    content = encodeState(stored, 0);
    if (content !== longer) lost.push(loses);
  }
  return { stored, content, lost };
}

/** Holds the stored state, and keeps a copy in the status ConfigMap for the next leader. */
export class StateStore {
  current: StoredState = EMPTY_STORED_STATE;
  readonly #options: ControllerOptions;
  readonly #troubles = new Set<string>();
  #recalledMs: number | undefined;
  #saved = { content: "", atMs: -Infinity };

  constructor(options: ControllerOptions) {
    this.#options = options;
  }

  async load(signal: AbortSignal): Promise<void> {
    const { clock, log, storesState } = this.#options;
    if (!storesState) return;
    try {
      const text = labelOf((await this.#readStatus(signal))?.data ?? {}, STATE_KEY);
      if (text === undefined) return;
      const { stored, dropped } = inheritState(text, clock.now());
      this.current = stored;
      this.#recalledMs = clock.now();
      if (dropped.length > 0) log.warn(describeDropped(dropped, this.#place));
    } catch (error) {
      signal.throwIfAborted();
      log.warn(`Starting without the timers and back-offs of the last leader: ${messageOf(error)}`);
    }
  }

  /** The stored state for a pass at this moment. */
  recall(nowMs: number): StoredState {
    const gapMs = nowMs - (this.#recalledMs ?? nowMs);
    this.#recalledMs = nowMs;
    return afterGap(this.current, gapMs > 0 ? Math.max(0, gapMs - this.#options.scanIntervalMs) : gapMs);
  }

  /** Saves what has changed, now and then, until aborted. */
  async run(signal: AbortSignal): Promise<never> {
    for (let seen = this.current; ; ) {
      await this.#options.clock.sleep(SAVE_GAP_MS, signal);
      if (seen === this.current && !this.#troubles.has("MemoryNotSaved")) continue;
      seen = this.current;
      await this.#save(signal);
    }
  }

  /** Records an intent for a successor before it is acted on. A slow API server delays the act only so long. */
  async saveFirst(signal: AbortSignal): Promise<void> {
    const patience = childOf(signal);
    await Promise.race([this.#save(signal), this.#options.clock.sleep(LONGEST_SAVE_WAIT_MS.usual, patience.signal)]);
    patience.abort();
  }

  /** A successor that knew nothing of a removal would open its nodes to pods again, so this save is also retried. */
  async saveBeforeRemoval(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    const patience = childOf(signal);
    const saved = async (): Promise<void> => {
      while (!(await this.#save(signal))) await clock.sleep(SAVE_GAP_MS, patience.signal);
    };
    await Promise.race([saved(), clock.sleep(LONGEST_SAVE_WAIT_MS.removal, patience.signal)]);
    patience.abort();
  }

  get #place(): string {
    return `ConfigMap ${this.#options.statusName ?? "cluster-autoscaler-status"}`;
  }

  /** Begins a read each second and takes the first answer, since one connection may hang while another works. */
  async #readStatus(signal: AbortSignal): Promise<StatusDocument | undefined> {
    const { cluster, clock } = this.#options;
    const reading = childOf(signal);
    const attempts = Array.from({ length: LOAD_ATTEMPTS }, async (_, index) => {
      if (index > 0) await clock.sleep(index * SECOND_MS, reading.signal);
      return cluster.readStatus(reading.signal);
    });
    const answer = Promise.any(attempts).catch((error: AggregateError) => Promise.reject(error.errors.at(-1)));
    const timeout = clock.sleep(LONGEST_LOAD_MS, reading.signal).then(() => {
      throw new Error(`${this.#place} gave no answer in ${LONGEST_LOAD_MS / SECOND_MS}s`);
    });
    return Promise.race([answer, timeout]).finally(() => reading.abort());
  }

  /** Starts or renews a trouble, or ends it when there is no message. */
  #report(reason: "MemoryTruncated" | "MemoryNotSaved", message: string | undefined): void {
    const { observer } = this.#options;
    if (message === undefined) {
      if (this.#troubles.delete(reason)) observer.happened({ kind: "trouble-ended", id: reason });
      return;
    }
    this.#troubles.add(reason);
    observer.happened({ kind: "trouble", id: reason, reason, message });
  }

  /** False if something is left to save. */
  async #save(signal: AbortSignal): Promise<boolean> {
    const { cluster, clock, storesState } = this.#options;
    if (!storesState) return true;
    const { stored, content, lost } = fitted(this.current);
    const truncation = `The memory has outgrown ${this.#place}, so the next leader will not know ${lost.join(", nor ")}.`;
    this.#report("MemoryTruncated", lost.length > 0 ? truncation : undefined);
    const atMs = clock.now();
    const heartbeatDue = hasTimers(stored) && Math.abs(atMs - this.#saved.atMs) >= HEARTBEAT_MS;
    if (content === this.#saved.content && !heartbeatDue) return true;
    const outcome = await cluster.writeStatus(
      { annotations: {}, data: { [STATE_KEY]: encodeState(stored, atMs) } },
      signal,
    );
    if (signal.aborted) return false;
    const refusal = outcome.kind === "failed" ? outcome.message : undefined;
    this.#report("MemoryNotSaved", refusal && `The memory cannot be saved in ${this.#place}: ${refusal}`);
    this.#saved = { content: outcome.kind === "done" ? content : "", atMs };
    return outcome.kind === "done";
  }
}
