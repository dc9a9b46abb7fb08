import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import type { Group } from "../model/group.ts";
import type { ControllerOptions } from "./options.ts";
import { Wakeup } from "./wakeup.ts";

export interface Reading {
  readonly groups: readonly Group[];
  readonly readAtMs: number;
}

/** While a write has yet to show, the cloud is read at least this often. */
const EAGER_INTERVAL_MS = 3 * SECOND_MS;
const SHORTEST_GAP_MS = 50;
/** A reading that is this much later than due is void. */
const LATEST_MS = 2 * MINUTE_MS;

const voided = (groups: readonly Group[], error: string): Group[] => groups.map((group) => ({ ...group, error }));

/** Polls the provider, and keeps the latest that is known of each group. */
export class CloudReader {
  readonly #options: ControllerOptions;
  readonly #wakeup: Wakeup;
  #reading: Reading | undefined;
  #lastStartMs = -Infinity;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.#wakeup = new Wakeup(options.clock);
    options.provider.onChange?.(() => this.readSoon());
  }

  get reading(): Reading | undefined {
    const { clock, scanIntervalMs } = this.#options;
    const reading = this.#reading;
    if (!reading || clock.now() < reading.readAtMs + scanIntervalMs + LATEST_MS) return reading;
    return { ...reading, groups: voided(reading.groups, "the cloud has not answered for minutes") };
  }

  readSoon(): void {
    this.#wakeup.ringBy(Math.min(this.#lastStartMs, this.#options.clock.now()) + SHORTEST_GAP_MS);
  }

  /** `onReading` hears whether a size, or the health of a group or machine, has changed. */
  async run(signal: AbortSignal, isEager: () => boolean, onReading: (pressing: boolean) => void): Promise<never> {
    const { scanIntervalMs } = this.#options;
    for (;;) {
      const before = this.#reading;
      await this.#read(signal);
      onReading(before === undefined || fingerprintOf(before) !== fingerprintOf(this.#reading));
      await this.#wakeup.wait(isEager() ? Math.min(scanIntervalMs, EAGER_INTERVAL_MS) : scanIntervalMs, signal);
    }
  }

  async #read(signal: AbortSignal): Promise<void> {
    const { provider, clock, observer } = this.#options;
    const readAtMs = clock.now();
    this.#lastStartMs = readAtMs;
    const known = new Map(this.#reading?.groups.map((group) => [group.id, group]));
    try {
      // The last good numbers of a group that cannot be read still say which nodes it has and expects.
      const groups = (await provider.observe(signal)).map((group) =>
        group.error === undefined ? group : { ...(known.get(group.id) ?? group), error: group.error },
      );
      this.#reading = { groups, readAtMs };
      observer.happened({ kind: "read-cloud", tookMs: clock.now() - readAtMs });
    } catch (error) {
      signal.throwIfAborted();
      const message = messageOf(error);
      this.#reading &&= { groups: voided(this.#reading.groups, message), readAtMs };
      observer.happened({ kind: "stalled", source: "cloud", message });
    }
  }
}

function fingerprintOf(reading: Reading | undefined): string {
  const fingerprint = ({ id, min, max, target, error, shortfallFailure, removalHold, instances }: Group): string =>
    [
      id,
      min,
      max,
      target,
      !error,
      !shortfallFailure,
      !removalHold,
      instances.filter(({ failure }) => failure).length,
    ].join();
  return reading?.groups.map(fingerprint).join() ?? "";
}
