/** Counts by topology domain. A node without the topology key is in none, and counts for nothing. */
export class Tally {
  // Zero counts are kept: a large Map becomes slow when one key is repeatedly deleted and set.
  readonly #counts = new Map<string, number>();
  #size = 0;

  /** How many domains have a count. */
  get size(): number {
    return this.#size;
  }

  protected changed?(before: number, after: number): void;

  of(domain: string | undefined): number {
    return domain === undefined ? 0 : (this.#counts.get(domain) ?? 0);
  }

  add(domain: string | undefined, amount: number): void {
    if (domain === undefined) return;
    const before = this.#counts.get(domain) ?? 0;
    const after = before + amount;
    this.#counts.set(domain, after);
    this.#size += Number(after !== 0) - Number(before !== 0);
    this.changed?.(before, after);
  }
}

/** A tally that moves in steps of one, never below zero, and knows its lowest count without a scan of the domains. */
export class PodTally extends Tally {
  readonly #domainsByCount: number[] = [0];
  #atMostLowest = 1;

  protected override changed(before: number, after: number): void {
    this.#domainsByCount[before] = (this.#domainsByCount[before] ?? 0) - 1;
    this.#domainsByCount[after] = (this.#domainsByCount[after] ?? 0) + 1;
    if (after > 0 && after < this.#atMostLowest) this.#atMostLowest = after;
  }

  /** The lowest count among the domains that have one. */
  get lowest(): number {
    if (this.size === 0) return 0;
    while (!this.#domainsByCount[this.#atMostLowest]) this.#atMostLowest++;
    return this.#atMostLowest;
  }
}
