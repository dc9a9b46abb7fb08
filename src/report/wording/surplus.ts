/** Steering is no reason for a node to stay, so it is told beside that reason. */
import type { Node } from "../../model/node.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { surplusSinceMs } from "../../model/steering.ts";
import { explainNode } from "./node.ts";

/** Completes "It is surplus: ...". */
export const WHY_SURPLUS =
  "while pods come and go, new ones are steered away from the nodes that hold least for their price";

/** The taint says so, and a dry run sets none. */
export const isSurplus = (node: Node | undefined): boolean => node !== undefined && surplusSinceMs(node) < Infinity;

export const awaitsSurplusDrain = (reason: NodeReason): boolean =>
  reason.kind === "consolidation" && reason.hold.why === "surplus";

/** What comes next for a surplus node that stays for this reason. */
export function surplusProspect(reason: NodeReason, nowMs: number): string {
  if (reason.kind === "utilized") return "it goes by the usual rules once enough pods have left";
  const { cause } = explainNode(reason, nowMs);
  return awaitsSurplusDrain(reason) ? cause : `it stays for now, as ${cause}`;
}
