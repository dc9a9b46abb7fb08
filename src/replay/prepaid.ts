/** Reservations and savings plans are paid for while nothing uses them, so to remove their nodes saves nothing. */
import { compilePattern } from "../model/pattern.ts";
import type { Recording, Rental, Span } from "./recording.ts";

export interface Charge extends Span {
  readonly perHour: number;
}

/** An unused node counts at the price of the cheapest group that it is reserved for. */
export function unusedPrepaidOf(
  { policy: { prepaid: rules = [] }, stretches }: Recording,
  rentals: readonly Rental[],
  prices: ReadonlyMap<string, number>,
): Charge[] {
  return rules.flatMap((rule) => {
    const covered = new Map(
      [...prices].filter(([id]) => rules.find(({ group }) => compilePattern(group)(id)) === rule),
    );
    if (covered.size === 0) return [];
    const [allowance, unitPerHour] = rule.nodes ? [rule.nodes, Math.min(...covered.values())] : [rule.perHour ?? 0, 1];
    const changesOf = ({ startMs, endMs }: Span, by: number) => [
      { atMs: startMs, by },
      { atMs: endMs, by: -by },
    ];
    const takenBy = ({ group, size }: Rental): number => (rule.nodes ? 1 : size * (covered.get(group) ?? 0));
    const changes = [
      ...stretches.flatMap((stretch) => changesOf(stretch, allowance)),
      ...rentals.flatMap((rental) => (covered.has(rental.group) ? changesOf(rental, -takenBy(rental)) : [])),
    ].sort((a, b) => a.atMs - b.atMs);
    let left = 0;
    return changes.flatMap(({ atMs: startMs, by }, i) => {
      left += by;
      const endMs = changes[i + 1]?.atMs ?? startMs;
      return left > 1e-9 && endMs > startMs ? { startMs, endMs, perHour: left * unitPerHour } : [];
    });
  });
}
