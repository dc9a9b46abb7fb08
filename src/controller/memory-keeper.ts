import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { InputError, messageOf } from "../model/errors.ts";
import { labelOf } from "../model/labels.ts";
import { afterGap, EMPTY_MEMORY, type GroupMemory, hasTimers, type Memory } from "../model/memory.ts";
import { describeDropped, encodeMemory, inheritMemory, MEMORY_KEY } from "../model/memory-format.ts";
import { childOf } from "./alarm.ts";
import type { ControllerOptions } from "./options.ts";

/** A ConfigMap holds 1 MiB, and the status needs its share. */
const LONGEST_TEXT = 500_000;
const SAVE_GAP_MS = 4 * SECOND_MS;
/** Running timers are saved this often even when unchanged, which shows that someone was watching. */
const HEARTBEAT_MS = MINUTE_MS;
const LONGEST_SAVE_WAIT_MS = 2 * SECOND_MS;
const LOAD_ATTEMPTS = 3;

const without = (memory: Memory, omitted: Partial<GroupMemory>): Memory => ({
  ...memory,
  groups: new Map([...memory.groups].map(([id, group]) => [id, { ...group, ...omitted }])),
});

/** Each gives up more of what is cheapest to lose. */
const ECONOMIES: readonly ((memory: Memory) => Memory)[] = [
  (memory) => {
    const begun = [...memory.requests].filter(([, { purchase, booked }]) => purchase ?? booked);
    return { ...memory, requests: new Map(begun) };
  },
  (memory) => without(memory, { fills: undefined, purchase: undefined }),
  (memory) => ({ ...memory, arrivals: new Map(), unregisteredSinceMs: new Map(), disputes: new Map() }),
  (memory) => ({ ...without(memory, { learned: undefined }), unneededSinceMs: new Map() }),
];

function fitted(memory: Memory): { readonly memory: Memory; readonly content: string } {
  let kept: Memory = { ...memory, crowded: new Map() };
  let content = encodeMemory(kept, 0);
  for (const economize of ECONOMIES) {
    if (content.length <= LONGEST_TEXT) break;
    kept = economize(kept);
    content = encodeMemory(kept, 0);
  }
  return { memory: kept, content };
}

/** Holds the memory, and keeps a copy in the status ConfigMap for the next leader. */
export class MemoryKeeper {
  current: Memory = EMPTY_MEMORY;
  readonly #options: ControllerOptions;
  #recalledMs: number | undefined;
  #saved = { content: "", atMs: -Infinity };

  constructor(options: ControllerOptions) {
    this.#options = options;
  }

  async load(signal: AbortSignal): Promise<void> {
    const { cluster, clock, log, keepsMemory, statusName = "cluster-autoscaler-status" } = this.#options;
    for (let attempt = 1; keepsMemory; attempt++) {
      try {
        const text = labelOf((await cluster.readStatus(signal))?.data ?? {}, MEMORY_KEY);
        if (text === undefined) return;
        const { memory, dropped } = inheritMemory(text, clock.now());
        this.current = memory;
        if (dropped.length > 0) log.warn(describeDropped(dropped, `ConfigMap ${statusName}`));
        return;
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof InputError || attempt === LOAD_ATTEMPTS) {
          log.warn(`Starting without the timers and back-offs of the last leader: ${messageOf(error)}`);
          return;
        }
        await clock.sleep(SECOND_MS, signal);
      }
    }
  }

  /** The memory for a pass at this moment. */
  recall(nowMs: number): Memory {
    const gapMs = nowMs - (this.#recalledMs ?? nowMs);
    this.#recalledMs = nowMs;
    return afterGap(this.current, gapMs > 0 ? Math.max(0, gapMs - this.#options.scanIntervalMs) : gapMs);
  }

  /** Saves what has changed, now and then, until aborted. */
  async run(signal: AbortSignal): Promise<never> {
    for (let seen = this.current; ; ) {
      await this.#options.clock.sleep(SAVE_GAP_MS, signal);
      if (seen === this.current) continue;
      seen = this.current;
      await this.#save(signal);
    }
  }

  /** Records an intent for a successor before it is acted on. A slow API server delays the act only so long. */
  async saveFirst(signal: AbortSignal): Promise<void> {
    const patience = childOf(signal);
    await Promise.race([this.#save(signal), this.#options.clock.sleep(LONGEST_SAVE_WAIT_MS, patience.signal)]);
    patience.abort();
  }

  async #save(signal: AbortSignal): Promise<void> {
    const { cluster, clock, log, keepsMemory } = this.#options;
    if (!keepsMemory) return;
    const { memory, content } = fitted(this.current);
    const atMs = clock.now();
    const heartbeatDue = hasTimers(memory) && Math.abs(atMs - this.#saved.atMs) >= HEARTBEAT_MS;
    if (content === this.#saved.content && !heartbeatDue) return;
    const outcome = await cluster.writeStatus(
      { annotations: {}, data: { [MEMORY_KEY]: encodeMemory(memory, atMs) } },
      signal,
    );
    if (outcome.kind === "failed") log.debug(`The memory could not be saved: ${outcome.message}`);
    this.#saved = { content: outcome.kind === "done" ? content : "", atMs };
  }
}
