import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { InputError, messageOf } from "../model/errors.ts";
import type { Health } from "./health.ts";
import type { MetricsReporter } from "./metrics/reporter.ts";

export interface Reply {
  readonly status?: number;
  readonly contentType?: string;
  readonly body: string;
}

export type Route = (query: URLSearchParams) => Reply | Promise<Reply>;

/** By exact path. */
export type Routes = ReadonlyMap<string, Route>;

export const HEALTH_PATH = "/health-check";

export function probeRoutes(health: Health, metrics: MetricsReporter): Routes {
  const check = (): Reply => {
    const complaint = health.complaint();
    return complaint ? { status: 500, body: `${complaint}\n` } : { body: "OK" };
  };
  return new Map<string, Route>([
    [HEALTH_PATH, check],
    ["/metrics", () => ({ contentType: "text/plain; version=0.0.4; charset=utf-8", body: metrics.text() })],
  ]);
}

export async function replyTo(
  { method, url = "" }: Pick<IncomingMessage, "method" | "url">,
  routes: Routes,
): Promise<Reply> {
  const [path = "", query] = url.split("?", 2);
  const route = routes.get(path);
  if (!route) return { status: 404, body: `Not found. There are ${[...routes.keys()].join(", ")}\n` };
  if (method !== "GET" && method !== "HEAD") return { status: 405, body: "Only GET is served.\n" };
  try {
    return await route(new URLSearchParams(query));
  } catch (error) {
    return { status: error instanceof InputError ? 400 : 500, body: `${messageOf(error)}\n` };
  }
}

function send(
  response: ServerResponse,
  { status = 200, contentType = "text/plain; charset=utf-8", body }: Reply,
): void {
  response.writeHead(status, { "Content-Type": contentType, "X-Content-Type-Options": "nosniff" }).end(body);
}

export interface Address {
  readonly host: string | undefined;
  readonly port: number;
}

/** Resolves once it listens, and closes when the signal aborts. `flag` is the one to blame for a bad address. */
export async function listen(server: Server, flag: string, address: Address, signal: AbortSignal): Promise<void> {
  server.listen({ ...address, signal });
  try {
    await once(server, "listening", { signal });
  } catch (error) {
    throw new InputError(`${flag}: ${messageOf(error)}`);
  }
  signal.addEventListener("abort", () => server.closeAllConnections(), { once: true });
}

export async function serve(address: Address, routes: Routes, signal: AbortSignal): Promise<Server> {
  const server = createServer(
    (request, response) => void replyTo(request, routes).then((reply) => send(response, reply)),
  );
  await listen(server, "--address", address, signal);
  return server;
}
