import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import type { Group } from "../model/group.ts";
import type { CloudReading } from "../model/inputs.ts";
import type { ControllerOptions } from "./options.ts";
import type { TaskRunner } from "./task-runner.ts";
import { Wakeup } from "./wakeup.ts";

/** While a write has yet to show, the cloud is read at least this often. */
const EAGER_INTERVAL_MS = 3 * SECOND_MS;
const SHORTEST_GAP_MS = 50;
/** A reading that is this much later than due is void. */
const LATEST_MS = 2 * MINUTE_MS;

const voided = (groups: readonly Group[], error: string): Group[] => groups.map((group) => ({ ...group, error }));

/** The reading as a pass may use it: void if the next one is long overdue. */
export function unlessOverdue(reading: CloudReading, scanIntervalMs: number, nowMs: number): CloudReading {
  if (nowMs < reading.readAtMs + scanIntervalMs + LATEST_MS) return reading;
  return { ...reading, groups: voided(reading.groups, "the cloud has not answered for minutes") };
}

/** Whether a size, the health of a group or machine, or a notice of interruption has changed. */
export const isPressing = (before: CloudReading | undefined, after: CloudReading | undefined): boolean =>
  before === undefined || fingerprintOf(before) !== fingerprintOf(after);

/** Polls the provider, and keeps the latest that is known of each group. */
export class CloudReader {
  readonly #options: ControllerOptions;
  readonly #wakeup: Wakeup;
  #reading: CloudReading | undefined;
  #lastStartMs = -Infinity;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.#wakeup = new Wakeup(options.clock);
    options.provider.onChange?.(() => this.readSoon());
  }

  readSoon(): void {
    this.#wakeup.ringBy(Math.min(this.#lastStartMs, this.#options.clock.now()) + SHORTEST_GAP_MS);
  }

  async run(tasks: TaskRunner, isEager: () => boolean): Promise<never> {
    const { signal } = tasks;
    const { scanIntervalMs } = this.#options;
    for (;;) {
      await this.#read(signal);
      tasks.send({ kind: "cloud-read", reading: this.#reading });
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

function fingerprintOf(reading: CloudReading | undefined): string {
  const fingerprint = ({
    id,
    min,
    max,
    target,
    error,
    shortfallFailure,
    removalHold,
    removalPending,
    instances,
  }: Group): string =>
    [
      id,
      min,
      max,
      target,
      !error,
      !shortfallFailure,
      !removalHold,
      !removalPending,
      instances.filter(({ failure }) => failure).length,
      instances
        .filter(({ interruption }) => interruption)
        .map(({ id, interruption }) => [id, interruption?.cause, interruption?.reclaimed]),
    ].join();
  return reading?.groups.map(fingerprint).join() ?? "";
}
