import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { Outcome } from "../../model/group.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Resize } from "../../ports/provider.ts";
import type { Reading } from "./guards.ts";
import { type Refusal, refused } from "./outcome.ts";

/** How long after a write a read may still show the group as it was. */
export const READ_LAG_MS = MINUTE_MS;
/** Once a read has shown a write, how much longer another replica may not. After that, the old size is someone's doing. */
const REPLICA_LAG_MS = 10 * SECOND_MS;

export interface Change extends Resize {
  readonly removed?: readonly string[];
}

interface OwnWrite extends Change {
  readonly group: string;
  /** When false, the outcome is unknown. */
  readonly landed: boolean;
  expiresMs: number;
  shownMs?: number;
}

/** Which calls the cloud applies only once, however often they are sent. */
export interface Repeatable {
  readonly resize: boolean;
  readonly removal: boolean;
}

export const laggingRefusal = (group: string): Refusal =>
  refused("stale", `the cloud does not show the last write to ${group} yet`);

/** Recent writes, for clouds whose reads lag and carry no version: they tell a reading that predates them. */
export class OwnWrites {
  readonly #clock: Clock;
  readonly #repeatable: Repeatable;
  #writes: OwnWrite[] = [];

  constructor(clock: Clock, repeatable: Repeatable = { resize: true, removal: true }) {
    this.#clock = clock;
    this.#repeatable = repeatable;
  }

  /** Makes a call that never throws and remembers it, unless it could undo or double one whose outcome is unknown. */
  async send(group: string, change: Change, call: () => Promise<Outcome>): Promise<Outcome> {
    if (this.#of(group).some((write) => !write.landed && this.#clashes(change, write))) return laggingRefusal(group);
    const outcome = await call();
    if (outcome.kind === "accepted" || outcome.kind === "unknown")
      this.record(group, change, outcome.kind === "accepted");
    return outcome;
  }

  record(group: string, change: Change, landed = true): void {
    // A repeat that landed settles the doubt.
    if (landed) this.#writes = this.#writes.filter((write) => write.group !== group || !isDoubtAbout(change, write));
    this.#writes.push({ ...change, group, landed, expiresMs: this.#clock.now() + READ_LAG_MS });
  }

  /** The cloud is still working on the group's writes, so the wait for them starts anew. */
  prolong(group: string): void {
    for (const write of this.#writes) {
      if (write.group === group && write.landed) write.expiresMs = this.#clock.now() + READ_LAG_MS;
    }
  }

  /** The group's writes failed after all. */
  forget(group: string): void {
    this.#writes = this.#writes.filter((write) => write.group !== group);
  }

  any(): boolean {
    return this.#recent().length > 0;
  }

  /** Takes a size that was read, and gives it back unless a write has replaced it. */
  size(group: string, read: number): number {
    const nowMs = this.#clock.now();
    const awaited = this.#of(group).filter(({ landed, shownMs = nowMs }) => landed && nowMs - shownMs < REPLICA_LAG_MS);
    const written = awaited.at(-1)?.to ?? read;
    if (awaited.some(({ from }) => from === read)) return written;
    if (read === written) for (const write of awaited) write.shownMs ??= nowMs;
    return read;
  }

  removed(group: string): ReadonlySet<string> {
    return new Set(this.#of(group).flatMap(({ landed, removed = [] }) => (landed ? removed : [])));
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

  /** As `apply`, and says whether the size that was read predates a write. */
  correct<Group extends Pick<Reading, "id" | "target" | "instances">>(group: Group): Group & { lagging: boolean } {
    const applied = this.apply(group);
    return { ...applied, lagging: applied.target !== group.target };
  }

  #clashes(change: Change, doubt: OwnWrite): boolean {
    if (change.removed) return !this.#repeatable.removal && change.removed.some((id) => doubt.removed?.includes(id));
    return change.from === doubt.from && !(this.#repeatable.resize && isDoubtAbout(change, doubt));
  }

  #recent(): OwnWrite[] {
    this.#writes = this.#writes.filter(({ expiresMs }) => this.#clock.now() < expiresMs);
    return this.#writes;
  }

  #of(group: string): OwnWrite[] {
    return this.#recent().filter((write) => write.group === group);
  }
}

const isDoubtAbout = ({ from, to, removed }: Change, write: OwnWrite): boolean =>
  !write.landed && write.from === from && write.to === to && write.removed?.join() === removed?.join();
