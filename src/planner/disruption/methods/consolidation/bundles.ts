/** Which nodes' pods together fill one other node best, in numbers alone. */

/** All the pods of one node. */
export interface Load {
  readonly size: readonly number[];
  readonly worth: number;
}

export interface Bundle<Each> {
  readonly loads: readonly Each[];
  readonly worth: number;
}

/** How many sets are tried that start with the same load. */
const TRIES_PER_LOAD = 200;

/** The `count` sets of most worth that fit in `room`, have at most `most` loads, and are accepted. */
export function fullestBundles<Each extends Load>(
  all: readonly Each[],
  room: readonly number[],
  limits: { readonly most: number; readonly count: number },
  accepts: (loads: readonly Each[]) => boolean,
): Bundle<Each>[] {
  const free = [...room];
  const fits = ({ size }: Each): boolean => size.every((need, r) => need <= (free[r] as number));
  const take = ({ size }: Each, sign: number): void => size.forEach((need, r) => ((free[r] as number) -= sign * need));
  const loads = all.filter(fits).sort((a, b) => b.worth - a.worth);
  const best: Bundle<Each>[] = [];
  const chosen: Each[] = [];
  let triesLeft = 0;

  const extend = (index: number, worthBefore: number): void => {
    const load = loads[index] as Each;
    const worth = worthBefore + load.worth;
    chosen.push(load);
    take(load, 1);
    if (worth > (best[limits.count - 1]?.worth ?? -1) && accepts(chosen)) {
      best.push({ loads: [...chosen], worth });
      best.sort((a, b) => b.worth - a.worth).splice(limits.count);
    }
    for (let next = index + 1; next < loads.length && chosen.length < limits.most && triesLeft-- > 0; next++)
      if (fits(loads[next] as Each)) extend(next, worth);
    take(load, -1);
    chosen.pop();
  };
  loads.forEach((_, index) => {
    triesLeft = TRIES_PER_LOAD;
    extend(index, 0);
  });
  return best;
}
