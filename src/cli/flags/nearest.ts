const LONGEST_COMPARED = 100;

function editDistance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let row = 1; row <= from.length; row++) {
    const current = [row];
    for (let column = 1; column <= to.length; column++) {
      const replaced = (above[column - 1] ?? 0) + (from[row - 1] === to[column - 1] ? 0 : 1);
      current.push(Math.min(replaced, (above[column] ?? 0) + 1, (current[column - 1] ?? 0) + 1));
    }
    above = current;
  }
  return above[to.length] ?? 0;
}

/** The name that was most likely meant. Leaving words out costs less than misspelling them. */
export function nearest(typed: string, names: readonly string[]): string | undefined {
  const word = typed.slice(0, LONGEST_COMPARED).toLowerCase();
  const cost = (name: string): number => editDistance(word, name.toLowerCase()) / (name.includes(word) ? 8 : 1);
  return names.map((name) => ({ name, cost: cost(name) })).sort((a, b) => a.cost - b.cost)[0]?.name;
}
