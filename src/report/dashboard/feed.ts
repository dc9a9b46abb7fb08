import { randomUUID } from "node:crypto";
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
