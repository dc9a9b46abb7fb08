import type { Move } from "../moves.ts";
import { WHY_DUE } from "./lifecycle.ts";
import { counted, dollars, someOf } from "./phrases.ts";

/** Completes "The move ...". */
export function savingText({ oldPerHour, newPerHour }: Move): string {
  const amount = dollars(Math.abs(oldPerHour - newPerHour));
  if (amount === dollars(0)) return "leaves the bill as it is";
  return oldPerHour > newPerHour ? `saves ${amount} an hour` : `costs ${amount} an hour more`;
}

/** Such as "Consolidating a and b into 1 new node of small, which saves $0.10 an hour". */
export function describeMove(move: Move): string {
  const { cause, nodes, replacements } = move;
  const counts = new Map<string, number>();
  for (const group of replacements) counts.set(group, (counts.get(group) ?? 0) + 1);
  const bought = [...counts].map(([group, count]) => `${counted(count, "new node")} of ${group}`).join(" and ");
  const names = nodes.length > 3 ? nodes.join(", ") : someOf(nodes);
  const saving = `which ${savingText(move)}`;
  if (cause === "consolidated")
    return `Consolidating ${names} ${bought ? `into ${bought}` : "onto other nodes"}, ${saving}`;
  const why = cause in WHY_DUE ? `, because ${WHY_DUE[cause as keyof typeof WHY_DUE]}` : "";
  return `Replacing ${names} with ${bought}, ${saving}${why}`;
}
