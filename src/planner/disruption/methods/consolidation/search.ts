/** Finds the best next move within a fixed effort. */
import type { Source } from "./candidates.ts";
import type { Consolidation } from "./consolidation.ts";
import { isWorthwhile, keepingLikeNodes, Options } from "./options.ts";
import { type Option, Rehearsal } from "./rehearsal.ts";

/** Filter runs that each of a search's three stages may spend on rehearsals. */
const EFFORT = 250_000;
/** How many nodes may be added to a mix for pods that the scheduler would leave over. */
const MOST_REPAIRS = 4;

export interface Finding {
  readonly option: Option;
  /** The nodes that later moves are likely to take. Pods are kept off them, so that they move once. */
  readonly wasteful: readonly Source[];
}

/** Whether the rules allow a move, wherever its pods would go. */
export function isAllowed(consolidation: Consolidation, option: Option): boolean {
  const { draft } = consolidation;
  const { sources, buy } = option;
  // Were one of several nodes out of stock, the others would be bought and given back at every try.
  const failedLately = buy.some(
    ({ memory: { backoff }, members }) =>
      backoff &&
      draft.nowMs < backoff.failedMs + draft.settings.grow.backoff.resetMs &&
      !members.some(({ node }) => node.createdMs > backoff.failedMs),
  );
  return (
    isWorthwhile(consolidation, option) &&
    !(failedLately && new Set(buy).size > 1) &&
    consolidation.mayBuy(buy) &&
    !consolidation.floorUnder(sources.map(({ member }) => member))
  );
}

/** As many nodes as can go together with nothing bought. */
function removal(consolidation: Consolidation, rehearsal: Rehearsal, sources: readonly Source[]): Option | undefined {
  const effortEnds = rehearsal.effort + EFFORT;
  let best: Option | undefined;
  for (const source of sources) {
    const option = { sources: [...(best?.sources ?? []), source], buy: [], receivers: [] };
    if (option.sources.length > consolidation.draft.settings.consolidation.maxNodes) break;
    if (rehearsal.effort > effortEnds) break;
    if (isAllowed(consolidation, option) && !rehearsal.objectionTo(option)) best = option;
  }
  return best;
}

/** The first that holds as it is; failing that, the first that holds with nodes added for the pods left over. */
function replacement(consolidation: Consolidation, rehearsal: Rehearsal, options: Options): Option | undefined {
  const effortEnds = rehearsal.effort + EFFORT;
  const queue = options.ranked().map((option) => ({ option, repairs: 0 }));
  for (const { option, repairs } of queue) {
    if (rehearsal.effort > effortEnds) break;
    if (!isAllowed(consolidation, option)) continue;
    const leftOver = rehearsal.objectionTo(option);
    if (!leftOver) return option;
    const pool = repairs < MOST_REPAIRS ? options.poolFor(leftOver, option) : undefined;
    if (pool) queue.push({ option: keepingLikeNodes({ ...option, buy: [...option.buy, pool] }), repairs: repairs + 1 });
  }
  return undefined;
}

export function search(consolidation: Consolidation, sources: readonly Source[]): Finding | undefined {
  if (sources.length === 0) return undefined;
  const options = new Options(consolidation, sources);
  const { wasteful } = options;
  const steered = new Rehearsal(
    consolidation,
    wasteful.map(({ host }) => host.name),
  );
  const option = removal(consolidation, steered, sources) ?? replacement(consolidation, steered, options);
  if (option) return { option, wasteful };

  // No move will take the wasteful nodes, so their room may as well be used.
  const last = wasteful.length > 0 ? removal(consolidation, new Rehearsal(consolidation, []), sources) : undefined;
  const receivers = wasteful.filter((source) => !last?.sources.includes(source)).map(({ host }) => host);
  return last && { option: { ...last, receivers }, wasteful };
}
