/** Which nodes' pods together fill one other node best, in numbers alone. */

/** All the pods of one node. */
export interface Load {
  readonly size: readonly number[];
  readonly value: number;
}

export interface LoadSet<Each> {
  readonly loads: readonly Each[];
  readonly value: number;
}

/** How many sets are tried that start with the same load. */
const TRIES_PER_LOAD = 200;

/** The `count` sets of highest value that fit in `room`, have at most `most` loads, and are accepted. */
export function fullestSets<Each extends Load>(
  all: readonly Each[],
  room: readonly number[],
  limits: { readonly most: number; readonly count: number },
  accepts: (loads: readonly Each[]) => boolean,
): LoadSet<Each>[] {
  const free = [...room];
  const fits = ({ size }: Each): boolean => size.every((need, r) => need <= (free[r] as number));
  const take = ({ size }: Each, sign: number): void => size.forEach((need, r) => ((free[r] as number) -= sign * need));
  const loads = all.filter(fits).sort((a, b) => b.value - a.value);
  const best: LoadSet<Each>[] = [];
  const chosen: Each[] = [];
  let triesLeft = 0;

  const extend = (index: number, valueBefore: number): void => {
    const load = loads[index] as Each;
    const value = valueBefore + load.value;
    chosen.push(load);
    take(load, 1);
    if (value > (best[limits.count - 1]?.value ?? -1) && accepts(chosen)) {
      best.push({ loads: [...chosen], value });
      best.sort((a, b) => b.value - a.value).splice(limits.count);
    }
    for (let next = index + 1; next < loads.length && chosen.length < limits.most && triesLeft-- > 0; next++)
      if (fits(loads[next] as Each)) extend(next, value);
    take(load, -1);
    chosen.pop();
  };
  loads.forEach((_, index) => {
    triesLeft = TRIES_PER_LOAD;
    extend(index, 0);
  });
  return best;
}
