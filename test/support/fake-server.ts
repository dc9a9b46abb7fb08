import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  createServer as createHttpServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type Server,
} from "node:http";
import { createServer as createHttpsServer } from "node:https";
import type { AddressInfo } from "node:net";

export interface Call {
  readonly operation: string;
  /** Whether it changes the cloud. */
  readonly write: boolean;
}

export type Fault =
  | { readonly kind: "throttle"; readonly retryAfterSeconds: number }
  | { readonly kind: "deny" }
  | { readonly kind: "outage" }
  /** The call takes effect, and then the connection drops. */
  | { readonly kind: "lose-reply" };

/** Which calls a fault strikes: a class of them, or those whose operation matches. */
export type Target = "all" | "reads" | "writes" | RegExp;

function strikes(target: Target, { operation, write }: Call): boolean {
  if (target instanceof RegExp) return target.test(operation);
  return target === "all" || write === (target === "writes");
}

/** The call log and the faults of a fake cloud, whatever its transport. */
export class Faults {
  readonly calls: Call[] = [];
  #rules: { target: Target; fault: Fault; left: number }[] = [];

  inject(target: Target, fault: Fault, times = Infinity): void {
    this.#rules.push({ target, fault, left: times });
  }

  heal(): void {
    this.#rules = [];
  }

  /** Logs a call, and says what is to go wrong with it. */
  admit(operation: string, write: boolean): Fault | undefined {
    const call = { operation, write };
    this.calls.push(call);
    const rule = this.#rules.find(({ target, left }) => left > 0 && strikes(target, call));
    if (rule) rule.left--;
    return rule?.fault;
  }

  count(target: Target = "all"): number {
    return this.calls.filter((call) => strikes(target, call)).length;
  }
}

export interface FakeRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

export interface FakeReply {
  /** 200 when left out. */
  readonly status?: number;
  readonly headers?: Readonly<Record<string, string>>;
  /** Text is sent as it is, and anything else as JSON. */
  readonly body?: unknown;
}

/** What a request means. Faults can strike before or after `run`. */
export interface Route {
  readonly operation: string;
  readonly write?: boolean;
  /** For token and metadata endpoints: neither logged nor struck. */
  readonly exempt?: boolean;
  run(): FakeReply | Promise<FakeReply>;
}

/** What is particular to one cloud's wire format. */
export interface Dialect {
  route(request: FakeRequest): Route | undefined;
  /** The cloud's own error body. The server adds `Retry-After`. */
  refusal(kind: "throttle" | "deny" | "outage", request: FakeRequest): FakeReply;
}

export interface Certificate {
  readonly key: string;
  readonly cert: string;
}

let loopback: Certificate | undefined;

/** A throwaway RSA certificate for 127.0.0.1 and localhost, which is its own CA. */
export function loopbackCertificate(): Certificate {
  if (loopback) return loopback;
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout - -subj /CN=localhost";
  const names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  const pem = execFileSync("openssl", [...request.split(" "), ...names], { encoding: "utf8", stdio: "pipe" });
  const start = pem.indexOf("-----BEGIN CERTIFICATE");
  loopback = { key: pem.slice(0, start), cert: pem.slice(start) };
  return loopback;
}

/** An HTTP or HTTPS server on loopback that speaks a dialect. */
export class FakeServer {
  readonly faults = new Faults();
  /** Requests that the dialect has no route for, or that made it throw. */
  readonly surprises: string[] = [];
  /** Such as `http://127.0.0.1:4711`, once it listens. */
  url = "";
  readonly #dialect: Dialect;
  #server: Server | undefined;

  constructor(dialect: Dialect) {
    this.#dialect = dialect;
  }

  async listen(tls?: Certificate): Promise<this> {
    const server = tls ? createHttpsServer(tls) : createHttpServer();
    server.on("request", (request, response) => {
      void this.#answer(request).then((reply) => {
        if (!reply) return response.destroy();
        const { status = 200, headers, body = "" } = reply;
        const type = typeof body === "string" ? {} : { "content-type": "application/json" };
        response.writeHead(status, { ...type, ...headers });
        return response.end(typeof body === "string" ? body : JSON.stringify(body));
      });
    });
    // A busy test must not meet a connection that closes just as it is reused.
    server.keepAliveTimeout = 0;
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.#server = server;
    this.url = `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return this;
  }

  close(): void {
    this.#server?.close();
    this.#server?.closeAllConnections();
  }

  async #answer(incoming: IncomingMessage): Promise<FakeReply | undefined> {
    const { method = "GET", url = "/", headers } = incoming;
    try {
      const body = Buffer.concat(await incoming.toArray()).toString();
      return await this.#serve({ method, url: new URL(this.url + url), headers, body });
    } catch (error) {
      const surprise = `${method} ${url}: ${String(error)}`;
      this.surprises.push(surprise);
      return { status: 501, body: surprise };
    }
  }

  async #serve(request: FakeRequest): Promise<FakeReply | undefined> {
    const route = this.#dialect.route(request);
    if (!route) throw new Error("the fake has no such route");
    const fault = route.exempt ? undefined : this.faults.admit(route.operation, route.write ?? false);
    if (!fault) return route.run();
    if (fault.kind === "lose-reply") {
      await route.run();
      return undefined;
    }
    const reply = this.#dialect.refusal(fault.kind, request);
    if (fault.kind !== "throttle") return reply;
    return { ...reply, headers: { "retry-after": String(fault.retryAfterSeconds), ...reply.headers } };
  }
}

/** One page of a list, for a token that an earlier page gave. */
export function pageOf<Item>(items: readonly Item[], token: string | null | undefined, size: number) {
  const start = Number(token || 0);
  return {
    items: items.slice(start, start + size),
    next: start + size < items.length ? String(start + size) : undefined,
  };
}
