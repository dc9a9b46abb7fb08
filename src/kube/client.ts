import type { Agent, IncomingMessage } from "node:http";
import { type Clock, systemClock } from "../ports/clock.ts";
import { bearer, CredentialCache, type Credentials, type Endpoint } from "./auth/credentials.ts";
import { parseServer } from "./auth/server.ts";
import type { KubeConnection } from "./connection.ts";
import { Deadline, exchange, readBody, unlessAborted } from "./exchange.ts";
import { Semaphore, TokenBucket } from "./rate-limit.ts";
import { createAgent, type Environment, MOST_CONNECTIONS, type TlsSettings } from "./transport.ts";
import { failureMessage } from "./wire/status.ts";

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface RequestOptions {
  readonly signal: AbortSignal;
  /** Sent as JSON. */
  readonly body?: unknown;
  /** JSON by default, and a merge patch for PATCH. */
  readonly contentType?: string | undefined;
  /** For each try, not counting the waits for its turn, for credentials and for a Retry-After. */
  readonly timeoutMs?: number | undefined;
  /** How the rate limit treats the call: `exempt` passes it by, and `spare` uses only what others leave. */
  readonly pace?: "exempt" | "spare" | undefined;
  /** Set to false to get a 429 at once, and not after up to ten waits for its Retry-After. */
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

export interface StreamOptions extends Pick<RequestOptions, "signal" | "pace" | "retry"> {
  readonly accept: string;
  /** The longest silence, before the answer or within it. */
  readonly idleMs: number;
}

const JSON_TYPE = "application/json";
const DEFAULT_TIMEOUT_MS = 30_000;
/** Both as in client-go. */
const [MOST_RETRIES, MOST_REDIRECTS] = [10, 10];
/** The API server asks for at most 32 s. A caller is better told of a longer wait than held up by it. */
const LONGEST_RETRY_WAIT_MS = 60_000;
const READ_ONLY: KubeFailure = { ok: false, status: 403, message: "this run only reads", retryAfterMs: undefined };

async function failureOf(response: IncomingMessage): Promise<KubeFailure> {
  const status = response.statusCode ?? 0;
  const seconds = response.headers["retry-after"] ?? "";
  const retryAfterMs = /^\d+$/.test(seconds) ? Number(seconds) * 1000 : undefined;
  return { ok: false, status, message: failureMessage(status, await readBody(response)), retryAfterMs };
}

const succeeded = ({ statusCode = 0 }: IncomingMessage): boolean => statusCode >= 200 && statusCode < 300;

/** Where a redirect leads, if the same call can be made there. Credentials never follow it to another server. */
function redirectOf({ statusCode = 0, headers: { location } }: IncomingMessage, method: Method, from: URL) {
  const keepsCall = [307, 308].includes(statusCode) || (method === "GET" && [301, 302, 303].includes(statusCode));
  const to = keepsCall && location && URL.canParse(location, from.href) ? new URL(location, from) : undefined;
  return to?.origin === from.origin ? to : undefined;
}

/** One call, and what to do with a successful answer. */
interface Call<Body> extends RequestOptions {
  readonly method: Method;
  readonly path: string;
  readonly accept: string;
  readonly read: (response: IncomingMessage, deadline: Deadline) => Promise<Body>;
}

export class KubeClient {
  /** Whether pods and nodes should be asked for as protobuf. */
  readonly protobuf: boolean;
  /** The server's URL, fit for logs. */
  readonly server: string;
  readonly endpoint: Endpoint;

  readonly #options: ClientOptions;
  readonly #clock: Clock;
  readonly #credentials: CredentialCache;
  readonly #bucket: TokenBucket | undefined;
  readonly #turnstile = new Semaphore(MOST_CONNECTIONS);
  #pool: { readonly cert: string | undefined; readonly agent: Promise<Agent> } | undefined;

  constructor(endpoint: Endpoint, options: ClientOptions = {}) {
    this.protobuf = options.protobuf ?? false;
    this.server = endpoint.server.origin + endpoint.server.pathname.replace(/\/+$/, "");
    this.endpoint = endpoint;
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#credentials = new CredentialCache(endpoint.credentials);
    const { rateLimit } = options;
    this.#bucket = rateLimit && rateLimit.qps > 0 ? new TokenBucket(rateLimit, this.#clock) : undefined;
  }

  /** Those of the latest call, for a client in another thread to begin with. */
  get lastCredentials(): Credentials | undefined {
    return this.#credentials.last;
  }

  /** Any answer is a value. It throws when none came, and a write may then have landed. */
  async request<Body>(method: Method, path: string, options: RequestOptions): Promise<KubeResponse<Body>> {
    if (this.#options.readOnly && method !== "GET") return READ_ONLY;
    const read = async (response: IncomingMessage): Promise<Body> =>
      JSON.parse((await readBody(response)).toString() || "{}") as Body;
    const call = { ...options, method, path, accept: JSON_TYPE, read };
    const attempt = (): Promise<KubeResponse<Body>> => this.#attempt(call);
    return this.#retrying(call, options.pace === "exempt" ? attempt : () => this.#turnstile.pass(attempt));
  }

  /** Hands a GET's body to `consume` as it arrives. A refusal throws a `KubeError`. */
  async stream<Result>(
    path: string,
    options: StreamOptions,
    consume: (chunks: AsyncIterable<Buffer>, contentType: string) => Promise<Result>,
  ): Promise<Result> {
    const read = (response: IncomingMessage, deadline: Deadline): Promise<Result> => {
      const chunks = async function* (body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
        for await (const chunk of body) {
          yield chunk;
          deadline.extend();
        }
      };
      return consume(chunks(response), response.headers["content-type"] ?? "");
    };
    const call = { ...options, method: "GET", path, timeoutMs: options.idleMs, read } as const;
    return bodyOf(await this.#retrying(call, () => this.#attempt(call)));
  }

  /** Drops all connections. Idle ones never keep the process alive, so this is optional. */
  async close(): Promise<void> {
    (await this.#pool?.agent.catch(() => undefined))?.destroy();
  }

  async #retrying<Body>(call: Call<Body>, attempt: () => Promise<KubeResponse<Body>>): Promise<KubeResponse<Body>> {
    const { method, pace, signal } = call;
    for (let retries = call.retry === false ? 0 : MOST_RETRIES; ; retries--) {
      if (pace === "spare") await this.#bucket?.takeSpare(signal);
      else if (pace !== "exempt") await this.#bucket?.take(signal);
      const response = await attempt();
      if (response.ok) return response;
      const waitMs = response.retryAfterMs ?? Infinity;
      const repeatable = response.status === 429 || (response.status >= 500 && method === "GET");
      if (!repeatable || retries === 0 || waitMs > LONGEST_RETRY_WAIT_MS) return response;
      await this.#clock.sleep(waitMs, signal);
    }
  }

  /** Makes the call, and again with new credentials if these are refused. */
  async #attempt<Body>(call: Call<Body>): Promise<KubeResponse<Body>> {
    for (let renewed = false; ; renewed = true) {
      const credentials = await unlessAborted(this.#credentials.get(this.#clock.now()), call.signal);
      const response = await this.#send(call, credentials);
      if (response.status !== 401 || renewed) return response;
      this.#credentials.refused(credentials);
    }
  }

  async #send<Body>(call: Call<Body>, credentials: Credentials): Promise<KubeResponse<Body>> {
    const { method } = call;
    const body = call.body === undefined ? undefined : JSON.stringify(call.body);
    const contentType = call.contentType ?? (method === "PATCH" ? "application/merge-patch+json" : JSON_TYPE);
    const headers = {
      ...this.endpoint.headers,
      accept: call.accept,
      "user-agent": this.#options.userAgent ?? "bellows",
      ...(credentials.authorization && { authorization: credentials.authorization }),
      ...(body !== undefined && { "content-type": contentType, "content-length": Buffer.byteLength(body) }),
    };
    const agent = await this.#agentFor(credentials);
    const deadline = new Deadline(call.signal, call.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    let response: IncomingMessage | undefined;
    try {
      let url: URL | undefined = new URL(this.server + call.path);
      for (let redirects = 0; ; redirects++) {
        response = await exchange(url, { method, headers, agent }, body, deadline.signal);
        url = redirectOf(response, method, url);
        if (!url || redirects === MOST_REDIRECTS) break;
        await readBody(response);
      }
      if (!succeeded(response)) return await failureOf(response);
      return { ok: true, status: response.statusCode ?? 0, body: await call.read(response, deadline) };
    } finally {
      if (!response?.complete) response?.destroy();
      deadline.close();
      // What silenced one connection has likely silenced the idle ones, and each would cost another timeout.
      if (deadline.expired) for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    }
  }

  // A client certificate belongs to the connection, so a new one needs new connections.
  #agentFor({ cert, key }: Credentials): Promise<Agent> {
    if (!this.#pool || this.#pool.cert !== cert) {
      const { server, tls, proxy } = this.endpoint;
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
  // Loaded on use, since the liveness thread needs the client and reads no files.
  const { endpointOf } = await import("./auth/endpoint.ts");
  return new KubeClient(await endpointOf(connection, env), { ...connection, env, clock });
}
