import { HOUR_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { TtlCache } from "./cache.ts";

/** Price lists, which load one at a time beside the scans: a slow or forbidden one never holds up scaling. */
export class BackgroundPrices<Prices> {
  readonly #log: ProviderContext["log"];
  readonly #loads: TtlCache<void>;
  readonly #known = new Map<string, Prices>();
  readonly #closed = new AbortController();
  #queue: Promise<unknown> = Promise.resolve();
  #failing = false;

  constructor({ clock, log }: Pick<ProviderContext, "clock" | "log">) {
    this.#log = log;
    this.#loads = new TtlCache(clock, { ttlMs: 24 * HOUR_MS, retryMs: HOUR_MS });
  }

  /** What is known so far. It starts a load when one is due. */
  peek(key: string, load: (signal: AbortSignal) => Promise<Prices>): Prices | undefined {
    if (this.#loads.has(key)) return this.#known.get(key);
    const turn = this.#queue;
    this.#queue = this.#loads
      .get(key, async () => {
        await turn;
        this.#known.set(key, await load(this.#closed.signal));
        this.#failing = false;
      })
      .catch((error: unknown) => {
        if (this.#failing || this.#closed.signal.aborted) return;
        this.#failing = true;
        this.#log.warn(`Prices cannot be read, so estimates stand in for them: ${messageOf(error)}`);
      });
    return this.#known.get(key);
  }

  close(): void {
    this.#closed.abort();
  }
}
