import type { Agent, IncomingHttpHeaders } from "node:http";
import { exchange, readBody } from "../../kube/exchange.ts";
import { createAgent, type Environment } from "../../kube/transport.ts";
import { SECOND_MS } from "../../model/duration.ts";
import { withDeadline } from "../shared/calls.ts";

export const CALL_TIMEOUT_MS = 30 * SECOND_MS;

export interface HttpCall {
  readonly method: string;
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
}

export interface HttpReply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** Stands in for the SDK's `fetch`, which heeds neither proxies nor private CAs and never times out. */
export class Http {
  readonly #env: Environment;
  readonly #ca: string | undefined;
  readonly #agents = new Map<string, Agent>();

  constructor(env: Environment, ca?: string) {
    this.#env = env;
    this.#ca = ca;
  }

  async send({ method, url, headers = {}, body }: HttpCall, signal: AbortSignal): Promise<HttpReply> {
    const target = new URL(url);
    const agent =
      this.#agents.get(target.origin) ?? (await createAgent(target, { env: this.#env, tls: { ca: this.#ca } }));
    this.#agents.set(target.origin, agent);
    return withDeadline(signal, CALL_TIMEOUT_MS, async (deadline) => {
      const response = await exchange(target, { method, headers, agent }, body, deadline);
      return { status: response.statusCode ?? 0, headers: response.headers, body: String(await readBody(response)) };
    });
  }

  close(): void {
    for (const agent of this.#agents.values()) agent.destroy();
  }
}
