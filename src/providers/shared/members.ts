import { digest } from "../../model/digest.ts";
import { SECOND_MS } from "../../model/duration.ts";
import type { Instance } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import type { Clock } from "../../ports/clock.ts";
import { liveInstances } from "./guards.ts";

const AUDIT_EVERY_MS = 30 * SECOND_MS;

export interface MemberQuery<Member> {
  readonly group: string;
  readonly target: number;
  /** Differs whenever the members may have changed. */
  readonly signature: string;
  readonly load: () => Promise<readonly Member[]>;
}

interface MemberList<Member> {
  readonly instances: readonly Member[];
  /** Absent while the group is changing. */
  readonly signature: string | undefined;
  readonly readMs: number;
}

const isAtRest = (instances: readonly Instance[], target: number): boolean =>
  liveInstances(instances).length === target &&
  instances.every(({ state, failure }) => state === "running" || (state === "creating" && failure));

/**
 * Members, for clouds that list them one group a call. A list is read again when there is a sign of change.
 * As a backstop, the oldest list is read again twice a minute, once it is older than `maxAgeMs`.
 */
export class MemberLists<Member extends Instance = Instance> {
  readonly #clock: Clock;
  readonly #maxAgeMs: number;
  readonly #lists = new Map<string, MemberList<Member>>();
  #nextAuditMs = 0;

  constructor(clock: Clock, maxAgeMs: number) {
    this.#clock = clock;
    this.#maxAgeMs = maxAgeMs;
  }

  /** Starts a scan of these groups. */
  beginScan(groups: readonly string[]): void {
    const kept = new Set(groups);
    for (const group of this.#lists.keys()) if (!kept.has(group)) this.#lists.delete(group);
    const nowMs = this.#clock.now();
    const [oldest] = [...this.#lists].sort(([, a], [, b]) => a.readMs - b.readMs);
    if (!oldest || nowMs < this.#nextAuditMs || nowMs - oldest[1].readMs < this.#maxAgeMs) return;
    this.#nextAuditMs = nowMs + AUDIT_EVERY_MS;
    this.forget(oldest[0]);
  }

  get changing(): boolean {
    return [...this.#lists.values()].some(({ signature }) => signature === undefined);
  }

  async read({ group, target, signature, load }: MemberQuery<Member>): Promise<readonly Member[]> {
    const known = this.#lists.get(group);
    if (known?.signature === signature) return known.instances;
    const instances = await load();
    const readMs = this.#clock.now();
    this.#lists.set(group, { instances, signature: isAtRest(instances, target) ? signature : undefined, readMs });
    return instances;
  }

  forget(group: string): void {
    this.#lists.delete(group);
  }
}

/** A provider id without the part that differs between a group's machines, in lower case. */
export const stemOf = (providerId: string): string =>
  providerId.slice(0, Math.max(...["-", "_", "/"].map((mark) => providerId.lastIndexOf(mark))) + 1).toLowerCase();

/** A digest of the nodes under each stem. A node that comes or goes betrays a machine that the cloud replaced. */
export function digestNodesByStem(nodes: ReadonlyMap<string, Node>): ReadonlyMap<string, string> {
  const digests = new Map<string, string>();
  for (const { providerId } of nodes.values()) {
    const stem = stemOf(providerId);
    digests.set(stem, digest((digests.get(stem) ?? "") + providerId));
  }
  return digests;
}
