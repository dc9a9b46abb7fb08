import { MINUTE_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Resize } from "../../ports/provider.ts";
import type { Reading } from "./guards.ts";
import { type Refusal, refused } from "./outcome.ts";

/** How long after a write a read may still show the group as it was. */
export const READ_LAG_MS = MINUTE_MS;

interface OwnWrite extends Resize {
  readonly group: string;
  readonly removed: readonly string[];
  /** When false, the outcome is unknown. */
  readonly landed: boolean;
  readonly atMs: number;
}

export const laggingRefusal = (group: string): Refusal =>
  refused("stale", `the cloud does not show the last write to ${group} yet`);

/** Recent writes, for clouds whose reads lag and carry no version: they tell a reading that predates them. */
export class OwnWrites {
  readonly #clock: Clock;
  readonly #lagging = new Set<string>();
  #writes: OwnWrite[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  record(group: string, size: Resize, removed: readonly string[] = []): void {
    this.#writes.push({ ...size, group, removed, landed: true, atMs: this.#clock.now() });
  }

  /** For a write that may have landed, or may yet. */
  recordDoubt(group: string, size: Resize, removed: readonly string[] = []): void {
    this.#writes.push({ ...size, group, removed, landed: false, atMs: this.#clock.now() });
  }

  /** The cloud is still working on the group's writes, so the wait for them starts anew. */
  prolong(group: string): void {
    this.#writes = this.#writes.map((write) => (write.group === group ? { ...write, atMs: this.#clock.now() } : write));
  }

  /** The group's writes failed after all. */
  forget(group: string): void {
    this.#writes = this.#writes.filter((write) => write.group !== group);
  }

  any(): boolean {
    this.#writes = this.#writes.filter(({ atMs }) => this.#clock.now() - atMs < READ_LAG_MS);
    return this.#writes.length > 0;
  }

  /** The size that was read, unless a write has replaced it. */
  size(group: string, read: number): number {
    const landed = this.#to(group, true);
    const size = landed.some(({ from }) => from === read) ? (landed.at(-1)?.to ?? read) : read;
    if (size === read) this.#lagging.delete(group);
    else this.#lagging.add(group);
    return size;
  }

  removed(group: string): ReadonlySet<string> {
    return new Set(this.#to(group, true).flatMap(({ removed }) => removed));
  }

  /** The reading as it is once the writes that landed show. */
  apply<Group extends Pick<Reading, "id" | "target" | "instances">>(group: Group): Group {
    const removed = this.removed(group.id);
    return {
      ...group,
      target: this.size(group.id, group.target),
      instances: group.instances.map((each) => (removed.has(each.id) ? { ...each, state: "deleting" } : each)),
    };
  }

  /** Refuses when the size that was last read predates a write. */
  refuseLagging(group: string): Refusal | undefined {
    return this.#lagging.has(group) ? laggingRefusal(group) : undefined;
  }

  inDoubt(group: string): readonly Resize[] {
    return this.#to(group, false);
  }

  /** Whether a call in doubt removes one of these machines. A second could lower the size twice. */
  mayHaveRemoved(group: string, machines: readonly { readonly id: string }[]): boolean {
    return this.#to(group, false).some(({ removed }) => machines.some(({ id }) => removed.includes(id)));
  }

  #to(group: string, landed: boolean): OwnWrite[] {
    return this.any() ? this.#writes.filter((write) => write.group === group && write.landed === landed) : [];
  }
}
