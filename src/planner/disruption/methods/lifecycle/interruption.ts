/**
 * `--drain-interrupted-nodes`. Scale-up finds or buys the room for an interrupted node's pods, so this method only
 * decides when to evict them.
 */
import { MINUTE_MS } from "../../../../model/duration.ts";
import { interruptionOf } from "../../../state/interruptions.ts";
import type { Method } from "../../method.ts";
import { nameOf } from "../../nodes.ts";
import { type Cause, gracefulDrain, held } from "./cause.ts";
import { abortReasonFor, dueCandidates } from "./due-nodes.ts";

/** A spot machine ends within two minutes. Its pods wait for room for half of that, and get the rest to stop. */
const RECLAIMED = { waitMs: MINUTE_MS, drainMs: 2 * MINUTE_MS };

export const interruption: Cause = {
  name: "interruption",

  review({ settings: { lifecycle } }) {
    if (!lifecycle.buyForInterruptions) return undefined;
    return { isDue: (member) => interruptionOf(member) !== undefined };
  },
};

export const drainInterrupted: Method = {
  name: interruption.name,

  *propose(context) {
    const { ledger, scaleUp, settings } = context;
    for (const { member, due } of dueCandidates(context, interruption.name)) {
      const nodes = [nameOf(member)];
      const isReclaimed = interruptionOf(member)?.reclaimed === true;
      const latestMs = isReclaimed ? due.sinceMs + RECLAIMED.waitMs : Infinity;
      context.requeueAt(latestMs);
      if (!settings.lifecycle.drainInterrupted) yield { kind: "wait", nodes, reason: held({ why: "not-drained" }) };
      else if (scaleUp.awaitingRoom.has(nameOf(member)) && context.nowMs < latestMs)
        yield { kind: "hold", nodes, reason: held({ why: "awaits-room" }) };
      else {
        const hasTimeToKeepMinimum =
          !isReclaimed && ledger.minimums.brokenBy([member]) && ledger.hasSurgeRoomFor([member.group]);
        const drain = isReclaimed ? { forceAfterMs: RECLAIMED.drainMs } : gracefulDrain(context);
        yield {
          kind: "remove",
          cause: interruption.name,
          nodes: [member],
          waitMs: 0,
          ignoresCooldown: true,
          replacements: hasTimeToKeepMinimum ? [member.group] : [],
          policy: { ...drain, withoutRoom: true },
        };
      }
    }
  },

  abortReason: abortReasonFor(interruption.name),
};
