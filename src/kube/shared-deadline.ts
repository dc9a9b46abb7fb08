/** A moment on the monotonic clock that one thread can move and another read, with no message to wait for. */
export class SharedDeadline {
  readonly memory: SharedArrayBuffer;
  readonly #nanoseconds: BigInt64Array;

  constructor(memory = new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT)) {
    this.memory = memory;
    this.#nanoseconds = new BigInt64Array(memory);
  }

  get remainingMs(): number {
    return Number(Atomics.load(this.#nanoseconds, 0) - process.hrtime.bigint()) / 1e6;
  }

  /** `atMs` is in this thread's `performance.now()`. */
  set(atMs: number): void {
    // In this order, a pause between the two readings of the clock can only bring the deadline forward.
    const now = process.hrtime.bigint();
    Atomics.store(this.#nanoseconds, 0, now + BigInt(Math.floor((atMs - performance.now()) * 1e6)));
  }
}
