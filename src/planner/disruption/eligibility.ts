import { labelOf } from "../../model/labels.ts";
import { SCALE_DOWN_DISABLED_ANNOTATION } from "../../model/node.ts";
import type { NodeReason } from "../../model/reasons.ts";
import type { Draft } from "../draft.ts";
import { countIn, type Fleet, type Member, type Pool } from "../survey/fleet.ts";
import { Totals } from "../totals.ts";

/** A node of a group. */
export type Managed = Member & { readonly pool: Pool };

export const isManaged = (member: Member): member is Managed => member.pool !== undefined;

/** The latest write to its group removes its machine, and has yet to show in a reading. */
export const isBeingGivenBack = ({ pool, instance }: Managed): boolean =>
  pool.memory.write?.instances.includes(instance?.id ?? "") ?? false;

/** What the user has said against removing this node. It stops a removal under way too. */
export function vetoOf({ settings }: Draft, { node }: Member): NodeReason | undefined {
  if (!settings.shrink.enabled) return { kind: "disabled", by: "flag" };
  if (settings.policy.disruption.paused) return { kind: "disabled", by: "pause" };
  const annotated = labelOf(node.annotations, SCALE_DOWN_DISABLED_ANNOTATION)?.trim().toLowerCase() === "true";
  return annotated ? { kind: "disabled", by: "annotation" } : undefined;
}

/** Why a node stays whatever runs on it. */
export function standingReason(draft: Draft, fleet: Fleet, member: Managed): NodeReason | undefined {
  const { node, pool, state } = member;
  if (state === "starting") return { kind: "starting" };
  const veto = vetoOf(draft, member);
  if (veto) return veto;
  if (!fleet.healthy) return { kind: "cluster-unhealthy" };
  if (state === "suspended") return { kind: "group-held", why: "the node is suspended" };
  if (state === "unready" && !draft.settings.shrink.unreadyEnabled) return { kind: "disabled", by: "unready-flag" };

  const { error, removalHold } = pool.group;
  if (error !== undefined) return { kind: "group-held", why: `the group cannot be read: ${error}` };
  if (removalHold !== undefined) return { kind: "group-held", why: removalHold };
  const refused = pool.memory.removalRefused;
  if (refused && draft.isBefore(refused.untilMs))
    return { kind: "group-held", why: `a removal was refused: ${refused.message}` };

  const failure = draft.memory.drainFailures.get(node.key);
  if (failure && draft.isBefore(failure.untilMs))
    return { kind: "drain-failed", message: failure.message, untilMs: failure.untilMs };
  return undefined;
}

interface Left {
  all: number;
  ready: number;
}

/** The groups' and the cluster's minimums, and how much of what lies above them a pass has given up. */
export class Floors {
  readonly #totals: Totals;
  readonly #left = new Map<Pool, Left>();

  constructor(totals: Totals, left: Iterable<readonly [Pool, Left]>) {
    this.#totals = totals;
    for (const [pool, counts] of left) this.#left.set(pool, { ...counts });
  }

  static of(draft: Draft, fleet: Fleet): Floors {
    return new Floors(
      Totals.registered(draft, fleet),
      fleet.pools.map((pool) => [pool, { all: pool.target, ready: countIn(pool.members, "ready") }]),
    );
  }

  copy(): Floors {
    return new Floors(this.#totals.copy(), this.#left);
  }

  /** A working node never goes so that a dead or absent one can make up the minimum. */
  holding({ node, pool, state }: Managed): NodeReason | undefined {
    const { all = 0, ready = 0 } = this.#left.get(pool) ?? {};
    const { min } = pool.group;
    if (all <= min || (state === "ready" && ready <= min)) return { kind: "at-min", min };
    const floor = this.#totals.floorUnder(node);
    return floor && { kind: "cluster-min", limit: floor.limit, min: floor.min };
  }

  giveUp({ node, pool, state }: Managed): void {
    const left = this.#left.get(pool);
    if (left) left.all--;
    if (left && state === "ready") left.ready--;
    this.#totals.add(node, -1);
  }
}
