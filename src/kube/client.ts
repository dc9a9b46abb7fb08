import type { Agent, IncomingMessage } from "node:http";
import { type Clock, systemClock } from "../ports/clock.ts";
import { bearer, CredentialCache, type Credentials, type Endpoint } from "./auth/credentials.ts";
import { inCluster, parseServer } from "./auth/server.ts";
import type { KubeConnection } from "./connection.ts";
import { Deadline, exchange, readBody, unlessAborted } from "./exchange.ts";
import { TokenBucket, Turnstile } from "./rate-limit.ts";
import { createAgent, type Environment, MOST_CONNECTIONS, type TlsSettings } from "./transport.ts";
import { failureMessage } from "./wire/status.ts";

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface RequestOptions {
  readonly signal: AbortSignal;
  /** Sent as JSON. */
  readonly body?: unknown;
  /** JSON by default, and a merge patch for PATCH. */
  readonly contentType?: string | undefined;
  /** For the whole call, not counting the wait for its turn. */
  readonly timeoutMs?: number | undefined;
  /** How the rate limit treats the call: `exempt` passes it by, and `spare` uses only what others leave. */
  readonly pace?: "exempt" | "spare" | undefined;
  /** Set to false to get a 429 at once, and not after a few waits for its Retry-After. */
  readonly retry?: boolean | undefined;
}

export interface KubeFailure {
  readonly ok: false;
  readonly status: number;
  /** The server's own words. */
  readonly message: string;
  readonly retryAfterMs: number | undefined;
}

export type KubeResponse<Body> = { readonly ok: true; readonly status: number; readonly body: Body } | KubeFailure;

/** A refusal, for callers that cannot go on without the answer. */
export class KubeError extends Error {
  override readonly name = "KubeError";
  readonly status: number;
  readonly retryAfterMs: number | undefined;

  constructor({ status, message, retryAfterMs }: Omit<KubeFailure, "ok">) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

export function bodyOf<Body>(response: KubeResponse<Body>): Body {
  if (!response.ok) throw new KubeError(response);
  return response.body;
}

export interface ClientOptions
  extends Partial<Pick<KubeConnection, "rateLimit" | "protobuf" | "userAgent" | "readOnly">> {
  readonly env?: Environment | undefined;
  readonly clock?: Clock | undefined;
}

export interface StreamOptions extends Pick<RequestOptions, "signal" | "pace"> {
  readonly accept: string;
  /** The longest silence, before the answer or within it. */
  readonly idleMs: number;
}

const JSON_TYPE = "application/json";
const DEFAULT_TIMEOUT_MS = 30_000;
const MOST_RETRIES = 3;
const LONGEST_RETRY_WAIT_MS = 5000;
const READ_ONLY: KubeFailure = { ok: false, status: 403, message: "this run only reads", retryAfterMs: undefined };

async function failureOf(response: IncomingMessage): Promise<KubeFailure> {
  const status = response.statusCode ?? 0;
  const seconds = response.headers["retry-after"] ?? "";
  const retryAfterMs = /^\d+$/.test(seconds) ? Number(seconds) * 1000 : undefined;
  return { ok: false, status, message: failureMessage(status, await readBody(response)), retryAfterMs };
}

const succeeded = ({ statusCode = 0 }: IncomingMessage): boolean => statusCode >= 200 && statusCode < 300;

export class KubeClient {
  /** Whether pods and nodes should be asked for as protobuf. */
  readonly protobuf: boolean;
  /** The server's URL, fit for logs. */
  readonly server: string;

  readonly #endpoint: Endpoint;
  readonly #options: ClientOptions;
  readonly #clock: Clock;
  readonly #credentials: CredentialCache;
  readonly #bucket: TokenBucket | undefined;
  readonly #turnstile = new Turnstile(MOST_CONNECTIONS);
  #pool: { readonly cert: string | undefined; readonly agent: Promise<Agent> } | undefined;

  constructor(endpoint: Endpoint, options: ClientOptions = {}) {
    this.protobuf = options.protobuf ?? false;
    this.server = endpoint.server.origin + endpoint.server.pathname.replace(/\/+$/, "");
    this.#endpoint = endpoint;
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#credentials = new CredentialCache(endpoint.credentials);
    const { rateLimit } = options;
    this.#bucket = rateLimit && rateLimit.qps > 0 ? new TokenBucket(rateLimit, this.#clock) : undefined;
  }

  /** Any answer is a value. It throws when none came, and a write may then have landed. */
  async request<Body>(method: Method, path: string, options: RequestOptions): Promise<KubeResponse<Body>> {
    if (this.#options.readOnly && method !== "GET") return READ_ONLY;
    await this.#pace(options);
    const call = (): Promise<KubeResponse<Body>> => this.#call(method, path, options);
    return options.pace === "exempt" ? call() : this.#turnstile.pass(call);
  }

  async #call<Body>(method: Method, path: string, options: RequestOptions): Promise<KubeResponse<Body>> {
    const deadline = new Deadline(options.signal, options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    try {
      for (let retries = options.retry === false ? 0 : MOST_RETRIES; ; retries--) {
        const response = await this.#send(method, path, { ...options, accept: JSON_TYPE, signal: deadline.signal });
        if (succeeded(response)) {
          const text = (await readBody(response)).toString();
          return { ok: true, status: response.statusCode ?? 0, body: JSON.parse(text || "{}") as Body };
        }
        const failure = await failureOf(response);
        const waitMs = failure.retryAfterMs ?? Infinity;
        const repeatable = failure.status === 429 || (failure.status >= 500 && method === "GET");
        if (!repeatable || retries === 0 || waitMs > LONGEST_RETRY_WAIT_MS) return failure;
        await this.#clock.sleep(waitMs, deadline.signal);
      }
    } finally {
      await this.#finish(deadline);
    }
  }

  /** Hands a GET's body to `consume` as it arrives. A refusal throws a `KubeError`. */
  async stream<Result>(
    path: string,
    options: StreamOptions,
    consume: (chunks: AsyncIterable<Buffer>, contentType: string) => Promise<Result>,
  ): Promise<Result> {
    await this.#pace(options);
    const deadline = new Deadline(options.signal, options.idleMs);
    let response: IncomingMessage | undefined;
    try {
      response = await this.#send("GET", path, { ...options, signal: deadline.signal });
      if (!succeeded(response)) throw new KubeError(await failureOf(response));
      const chunks = async function* (body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
        for await (const chunk of body) {
          yield chunk;
          deadline.extend();
        }
      };
      return await consume(chunks(response), response.headers["content-type"] ?? "");
    } finally {
      if (!response?.complete) response?.destroy();
      await this.#finish(deadline);
    }
  }

  /** Drops all connections. Idle ones never keep the process alive, so this is optional. */
  async close(): Promise<void> {
    (await this.#pool?.agent.catch(() => undefined))?.destroy();
  }

  // What silenced one connection has likely silenced the idle ones, and each would cost another timeout.
  async #finish(deadline: Deadline): Promise<void> {
    deadline.close();
    if (!deadline.expired) return;
    const agent = await this.#pool?.agent.catch(() => undefined);
    for (const socket of Object.values(agent?.freeSockets ?? {}).flat()) socket?.destroy();
  }

  async #pace({ pace, signal }: Pick<RequestOptions, "signal" | "pace">): Promise<void> {
    if (pace === "spare") await this.#bucket?.takeSpare(signal);
    else if (pace !== "exempt") await this.#bucket?.take(signal);
  }

  async #send(method: Method, path: string, options: RequestOptions & { accept: string }): Promise<IncomingMessage> {
    const { signal, accept } = options;
    const body = options.body === undefined ? undefined : JSON.stringify(options.body);
    const contentType = options.contentType ?? (method === "PATCH" ? "application/merge-patch+json" : JSON_TYPE);
    for (let renewed = false; ; renewed = true) {
      const credentials = await unlessAborted(this.#credentials.get(this.#clock.now()), signal);
      const headers = {
        ...this.#endpoint.headers,
        accept,
        "user-agent": this.#options.userAgent ?? "bellows",
        ...(credentials.authorization && { authorization: credentials.authorization }),
        ...(body !== undefined && { "content-type": contentType, "content-length": Buffer.byteLength(body) }),
      };
      const agent = await this.#agentFor(credentials);
      const response = await exchange(new URL(this.server + path), { method, headers, agent }, body, signal);
      if (response.statusCode !== 401 || renewed) return response;
      await readBody(response);
      this.#credentials.refused(credentials);
    }
  }

  // A client certificate belongs to the connection, so a new one needs new connections.
  #agentFor({ cert, key }: Credentials): Promise<Agent> {
    if (!this.#pool || this.#pool.cert !== cert) {
      const { server, tls, proxy } = this.#endpoint;
      const env = this.#options.env ?? process.env;
      this.#pool = { cert, agent: createAgent(server, { env, proxy, tls: { ...tls, cert, key } }) };
    }
    return this.#pool.agent;
  }
}

/** A client for a URL and a bearer token. A path in the URL prefixes every request. */
export function createTokenClient(
  target: { readonly server: string; readonly token?: string | undefined; readonly tls?: TlsSettings | undefined },
  options: ClientOptions = {},
): KubeClient {
  const server = parseServer("the API server's address", target.server);
  const credentials = { authorization: bearer(target.token) };
  return new KubeClient({ server, tls: target.tls ?? {}, credentials: async () => credentials }, options);
}

/** Reads the connection's files and makes no call. A fault in them throws an `InputError`. */
export async function createClient(
  connection: KubeConnection,
  { env = process.env, clock }: Pick<ClientOptions, "env" | "clock"> = {},
): Promise<KubeClient> {
  const { kubeconfig, context, server } = connection;
  const options = { ...connection, env, clock };
  if (kubeconfig) {
    const { readKubeconfig } = await import("./auth/kubeconfig.ts");
    return new KubeClient(await readKubeconfig(kubeconfig, context, env), options);
  }
  return server ? createTokenClient({ server }, options) : new KubeClient(await inCluster(env), options);
}
