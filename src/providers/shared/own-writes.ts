import { MINUTE_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import { type Refusal, refused } from "./outcome.ts";

/** How long after a write a read may still show the group as it was. */
export const READ_LAG_MS = MINUTE_MS;

/** One call's effect on a group's size. */
export interface OwnWrite {
  readonly group: string;
  readonly from: number;
  readonly to: number;
  readonly removed?: readonly string[];
}

export interface RecordedWrite extends OwnWrite {
  /** When false, the outcome is unknown. */
  readonly landed: boolean;
}

export const refuseLagging = (group: string): Refusal =>
  refused("stale", `the cloud does not show the last write to ${group} yet`);

/** Recent writes, for clouds whose reads lag and carry no version: they tell a reading that predates them. */
export class OwnWrites {
  readonly #clock: Clock;
  #writes: (RecordedWrite & { readonly atMs: number })[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  record(write: RecordedWrite): void {
    this.#writes.push({ ...write, atMs: this.#clock.now() });
  }

  any(): boolean {
    this.#writes = this.#writes.filter(({ atMs }) => this.#clock.now() - atMs < READ_LAG_MS);
    return this.#writes.length > 0;
  }

  /** The size that was read, unless a write has replaced it. */
  size(group: string, read: number): number {
    const landed = this.#to(group, true);
    return landed.some(({ from }) => from === read) ? (landed.at(-1)?.to ?? read) : read;
  }

  removed(group: string): ReadonlySet<string> {
    return new Set(this.#to(group, true).flatMap(({ removed = [] }) => removed));
  }

  /** The writes that may have landed, or may yet. */
  inDoubt(group: string): readonly OwnWrite[] {
    return this.#to(group, false);
  }

  /** Whether a call in doubt removes one of these machines. A second could lower the size twice. */
  mayHaveRemoved(group: string, machines: readonly { readonly id: string }[]): boolean {
    return this.inDoubt(group).some(({ removed }) => machines.some(({ id }) => removed?.includes(id)));
  }

  #to(group: string, landed: boolean): RecordedWrite[] {
    return this.any() ? this.#writes.filter((write) => write.group === group && write.landed === landed) : [];
  }
}
