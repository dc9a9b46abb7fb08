import type { TlsSettings } from "../transport.ts";

export interface Credentials {
  /** The value of the Authorization header. */
  readonly authorization?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly expiresMs?: number | undefined;
}

export type LoadCredentials = (nowMs: number) => Promise<Credentials>;

/** An API server, and how to be known to it. */
export interface Endpoint {
  /** A path in it prefixes every request. */
  readonly server: URL;
  readonly tls: TlsSettings;
  readonly proxy?: URL | undefined;
  readonly headers?: Readonly<Record<string, string | string[]>> | undefined;
  readonly credentials: LoadCredentials;
}

/** How long credentials from a file are used before it is read again. */
export const REREAD_MS = 60_000;

export const ANONYMOUS: LoadCredentials = async () => ({});

export const bearer = (token: string | undefined): string | undefined =>
  token?.trim() ? `Bearer ${token.trim()}` : undefined;

/** Loads credentials when they have expired or been refused, once for all the requests that wait. */
export class CredentialCache {
  readonly #load: LoadCredentials;
  #known: Credentials | undefined;
  #stale = false;
  #loading: Promise<Credentials> | undefined;

  constructor(load: LoadCredentials) {
    this.#load = load;
  }

  get last(): Credentials | undefined {
    return this.#known;
  }

  async get(nowMs: number): Promise<Credentials> {
    if (this.#known && !this.#stale && nowMs < (this.#known.expiresMs ?? Infinity)) return this.#known;
    this.#loading ??= this.#reload(nowMs).finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  refused(credentials: Credentials): void {
    if (credentials === this.#known) this.#stale = true;
  }

  async #reload(nowMs: number): Promise<Credentials> {
    try {
      this.#known = await this.#load(nowMs);
      this.#stale = false;
    } catch (error) {
      // A file may be missing for a moment while it is rotated; the old credentials serve until they are refused.
      if (!this.#known || this.#stale) throw error;
    }
    return this.#known;
  }
}
