/** When each key was last noted. It forgets old keys, so its size follows the rate of notes. */
export class Recent {
  readonly #notedMs = new Map<string, number>();
  readonly #keepMs: number;
  #sweptMs = 0;

  constructor(keepMs: number) {
    this.#keepMs = keepMs;
  }

  /** Infinity for a key that is unknown or forgotten. */
  ageMs(key: string, nowMs: number): number {
    const ageMs = nowMs - (this.#notedMs.get(key) ?? -Infinity);
    return ageMs < this.#keepMs ? ageMs : Infinity;
  }

  note(key: string, nowMs: number): void {
    this.#notedMs.set(key, nowMs);
    if (Math.abs(nowMs - this.#sweptMs) < this.#keepMs) return;
    this.#sweptMs = nowMs;
    for (const [known, notedMs] of this.#notedMs) if (nowMs - notedMs >= this.#keepMs) this.#notedMs.delete(known);
  }
}
