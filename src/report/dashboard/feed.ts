import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { gzip } from "node:zlib";

/** Viewers, however many, get at most about a twentieth of the process's time. */
const REST_PER_WORK = 20;

export interface Edition {
  readonly tag: string;
  readonly json: string;
  readonly gzipped: () => Promise<Buffer>;
}

/** The page's data, made on demand and shared by all who look. */
export class Feed {
  readonly #revision: () => number;
  readonly #read: () => unknown;
  #latest: (Edition & { readonly revision: number }) | undefined;
  #restUntilMs = 0;

  constructor(revision: () => number, read: () => unknown) {
    this.#revision = revision;
    this.#read = read;
  }

  current(): Edition {
    const [revision, startedMs] = [this.#revision(), performance.now()];
    if (this.#latest && (this.#latest.revision === revision || startedMs < this.#restUntilMs)) return this.#latest;
    const json = JSON.stringify(this.#read());
    let zipping: Promise<Buffer> | undefined;
    const gzipped = (): Promise<Buffer> => (zipping ??= promisify(gzip)(json, { level: 1 }));
    this.#latest = { revision, tag: `"${randomUUID()}"`, json, gzipped };
    this.#restUntilMs = startedMs + REST_PER_WORK * (performance.now() - startedMs);
    return this.#latest;
  }
}

/** Someone waits for each lookup, so these get more: about a quarter of the process's time. */
const REST_PER_LOOKUP = 3;
const LONGEST_REST_MS = 2000;

/** Spaces out the answers that cannot be shared. */
export class Pacer {
  #restUntilMs = 0;

  async run<Result>(work: () => Result): Promise<Awaited<Result>> {
    while (performance.now() < this.#restUntilMs) await sleep(this.#restUntilMs - performance.now());
    const before = performance.eventLoopUtilization();
    try {
      return await work();
    } finally {
      const { active } = performance.eventLoopUtilization(before);
      this.#restUntilMs = performance.now() + Math.min(LONGEST_REST_MS, REST_PER_LOOKUP * active);
    }
  }
}
