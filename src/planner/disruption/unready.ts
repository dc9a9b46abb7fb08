/** Unready nodes are told of, and one that only a minimum keeps is replaced. */
import type { Draft } from "../draft.ts";
import { Cart, closureOf } from "../grow/cart.ts";
import { type Fleet, upcomingOf } from "../survey/fleet.ts";
import { Totals } from "../totals.ts";
import { canWrite, sendWrite } from "../writes.ts";
import type { Managed } from "./eligibility.ts";

const MOST_NAMED = 3;

/** Buys the node that lets an unready one go. Like any purchase that no pod waits for, it starts no cooldown. */
export function buyReplacement(draft: Draft, fleet: Fleet, { node, pool }: Managed): void {
  if (upcomingOf(pool) > 0 || !canWrite(pool) || closureOf(draft, pool)) return;
  if (new Cart(Totals.committed(draft, fleet)).roomIn(pool) === 0) {
    const message = `Node ${node.key} is unready and cannot be replaced: a minimum keeps it, and a maximum allows no further node in group ${pool.id}. Raise the maximum, or delete the machine.`;
    return draft.warn("UnreadyNodeKept", message, node.key);
  }
  sendWrite(draft, pool, { kind: "grow", group: pool.id, from: pool.target, to: pool.target + 1, why: "min-size" });
  pool.expected++;
}

export function warnOfUnreadyNodes(draft: Draft, { pools }: Fleet): void {
  for (const { id, members } of pools) {
    const names = members.filter(({ state }) => state === "unready").map(({ node }) => node.key);
    if (names.length === 0) continue;
    const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    const message = `Group ${id} has unready nodes: ${names.slice(0, MOST_NAMED).join(", ")}${more}. \`bellows explain node NAME\` tells when each goes, or why it stays.`;
    draft.warn("NodesUnready", message, id);
  }
}
