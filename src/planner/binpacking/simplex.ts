const EPSILON = 1e-9;

export interface Column {
  readonly cost: number;
  readonly counts: readonly (readonly [row: number, count: number])[];
}

/**
 * The least cost of columns that add up to the demand of each row, by the revised simplex method.
 * Only the basis is kept: the caller reads the prices, and brings a column that is worth more than it costs.
 */
export class Simplex<Entry extends Column> {
  readonly basis: Entry[];
  /** How many times each column of the basis is used. */
  readonly amounts: Float64Array;
  /** What one more of each row's demand would cost. */
  readonly prices: Float64Array;
  readonly #inverse: Float64Array[];

  /** Column `i` of `start` covers row `i` alone. */
  constructor(demands: readonly number[], start: readonly Entry[]) {
    const shares = start.map(({ counts }) => 1 / (counts[0]?.[1] ?? 1));
    this.basis = [...start];
    this.amounts = Float64Array.from(shares, (share, i) => share * (demands[i] ?? 0));
    this.prices = Float64Array.from(shares, (share, i) => share * (start[i]?.cost ?? 0));
    this.#inverse = shares.map((share, i) => new Float64Array(shares.length).fill(share, i, i + 1));
  }

  get cost(): number {
    return this.basis.reduce((total, { cost }, i) => total + cost * (this.amounts[i] as number), 0);
  }

  /** What using the column once would save. */
  #gainOf({ cost, counts }: Column): number {
    let worth = 0;
    for (const [row, count] of counts) worth += count * (this.prices[row] as number);
    return worth - cost;
  }

  /** Pivots in each column that lowers the cost, and returns how many did. */
  offerAll(columns: readonly Entry[]): number {
    return columns.filter((column) => this.#offer(column)).length;
  }

  #offer(column: Entry): boolean {
    const gain = this.#gainOf(column);
    if (gain <= column.cost * 1e-6 + 1e-12) return false;
    const { amounts } = this;
    const steps = new Float64Array(amounts.length);
    for (const [row, count] of column.counts) {
      for (let i = 0; i < steps.length; i++) {
        steps[i] = (steps[i] as number) + count * ((this.#inverse[i] as Float64Array)[row] as number);
      }
    }
    let [leaving, amount] = [-1, Infinity];
    steps.forEach((step, i) => {
      if (step > EPSILON && (amounts[i] as number) / step < amount)
        [leaving, amount] = [i, (amounts[i] as number) / step];
    });
    const pivot = this.#inverse[leaving];
    if (!pivot) return false;

    for (let j = 0; j < pivot.length; j++) pivot[j] = (pivot[j] as number) / (steps[leaving] as number);
    this.#inverse.forEach((row, i) => i !== leaving && subtract(row, pivot, steps[i] as number));
    subtract(this.prices, pivot, gain);
    subtract(amounts, steps, amount);
    amounts[leaving] = amount;
    this.basis[leaving] = column;
    return true;
  }
}

function subtract(from: Float64Array, row: Float64Array, times: number): void {
  if (times === 0) return;
  for (let j = 0; j < from.length; j++) from[j] = (from[j] as number) - times * (row[j] as number);
}
