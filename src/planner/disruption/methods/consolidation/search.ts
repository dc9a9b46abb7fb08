/** Finds the best next option within a fixed effort. */
import type { Option, PricedNode, SearchContext } from "./candidates.ts";
import { tryOption } from "./objections.ts";
import { keepingLikeNodes, Options } from "./options.ts";

/** Filter runs that each of a search's three stages may spend on simulations. */
const effortOf = ({ settings }: SearchContext): number => (settings.coarse ? 25_000 : 250_000);
/** How many nodes may be added to an option for pods that the scheduler would leave over. */
const MOST_REPAIRS = 4;

export interface Finding {
  readonly option: Option;
  /** The nodes that later commands are likely to take. They get the soft taint, so that pods move once. */
  readonly consolidatable: readonly string[];
}

/** The nodes that bear the soft taint while these are consolidatable. */
export const softTaintedWith = (context: SearchContext, consolidatable: Iterable<string>): ReadonlySet<string> =>
  new Set(
    context.settings.scaleDown.maxSoftTaints > 0 ? [...consolidatable, ...context.stored.unneededSinceMs.keys()] : [],
  );

/** As many nodes as can go together with nothing bought. */
function removal(
  context: SearchContext,
  nodes: readonly PricedNode[],
  softTainted: ReadonlySet<string>,
): Option | undefined {
  const { simulation } = context.ledger;
  const effortEnds = simulation.effort + effortOf(context);
  // The first nodes can mostly go together, which is far cheaper to try than to add them one by one.
  const first = { nodes: nodes.slice(0, context.settings.consolidation.maxNodes), replacements: [], destinations: [] };
  if (context.settings.coarse && !tryOption(context, first, softTainted)) return first;
  let best: Option | undefined;
  for (const node of nodes) {
    const option = { nodes: [...(best?.nodes ?? []), node], replacements: [], destinations: [] };
    if (option.nodes.length > context.settings.consolidation.maxNodes || simulation.effort > effortEnds) break;
    if (!tryOption(context, option, softTainted)) best = option;
  }
  return best;
}

/** The first that holds as it is; failing that, the first that holds with nodes added for the pods left over. */
function replacement(context: SearchContext, options: Options, softTainted: ReadonlySet<string>): Option | undefined {
  const { simulation } = context.ledger;
  const effortEnds = simulation.effort + effortOf(context);
  const queue = options.ranked().map((option) => ({ option, repairs: 0 }));
  for (const { option, repairs } of queue) {
    if (simulation.effort > effortEnds) break;
    const objection = tryOption(context, option, softTainted);
    if (!objection) return option;
    const group = objection.pod && repairs < MOST_REPAIRS ? options.groupFor(objection.pod, option) : undefined;
    if (!group) continue;
    const repaired = keepingLikeNodes({ ...option, replacements: [...option.replacements, group] });
    queue.push({ option: repaired, repairs: repairs + 1 });
  }
  return undefined;
}

export function search(context: SearchContext, nodes: readonly PricedNode[]): Finding | undefined {
  if (nodes.length === 0) return undefined;
  const options = new Options(context, nodes);
  const consolidatable = options.consolidatable.map(({ host }) => host.name);
  const softTainted = softTaintedWith(context, consolidatable);
  const option = removal(context, nodes, softTainted) ?? replacement(context, options, softTainted);
  if (option) return { option, consolidatable };

  // No command will take the consolidatable nodes, so their room may as well be used.
  const last = consolidatable.length > 0 ? removal(context, nodes, softTaintedWith(context, [])) : undefined;
  const destinations = consolidatable.filter((name) => !last?.nodes.some(({ host }) => host.name === name));
  return last && { option: { ...last, destinations }, consolidatable };
}
