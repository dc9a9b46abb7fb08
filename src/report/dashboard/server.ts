import { readdir, readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { extname } from "node:path";
import { SECOND_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import { type Address, listen, type Routes, replyTo } from "../http.ts";
import type { Board } from "./board.ts";
import { Feed, Pacer } from "./feed.ts";
import { hostOf, isFromOwnPage, isLoopback, SAFETY_HEADERS } from "./guards.ts";
import { lookupRoutes } from "./lookups.ts";

const PAGE = new URL("page/", import.meta.url);
const PLAIN_TEXT = "text/plain; charset=utf-8";
const CONTENT_TYPES = new Map([
  [".html", "text/html; charset=utf-8"],
  [".css", "text/css; charset=utf-8"],
  [".js", "text/javascript; charset=utf-8"],
  [".svg", "image/svg+xml"],
]);

export interface Button {
  readonly name: string;
  label(): string;
  press(): void;
}

export interface DashboardOptions {
  readonly address: Address;
  /** Only the demo has any. Without them no request can change anything. */
  readonly buttons?: readonly Button[];
  /** How often the page asks for news. */
  readonly refreshMs?: number;
  /** Served beside the page's own. */
  readonly routes?: Routes | undefined;
}

interface Answer {
  readonly status: number;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string | Buffer;
}

const refusal = (status: number, why: string): Answer => ({
  status,
  headers: { "Content-Type": PLAIN_TEXT },
  body: `${why}\n`,
});

async function stateAnswer({ headers: asked }: IncomingMessage, feed: Feed): Promise<Answer> {
  const { tag, json, gzipped } = feed.current();
  const headers = { "Content-Type": "application/json", ETag: tag };
  if (asked["if-none-match"] === tag) return { status: 304, headers };
  if (!/\bgzip\b/.test(String(asked["accept-encoding"]))) return { status: 200, headers, body: json };
  return { status: 200, headers: { ...headers, "Content-Encoding": "gzip" }, body: await gzipped() };
}

async function fileAnswer(name: string): Promise<Answer> {
  const headers = { "Content-Type": CONTENT_TYPES.get(extname(name)) ?? "application/octet-stream" };
  return { status: 200, headers, body: await readFile(new URL(name, PAGE)) };
}

/** Resolves to the page's address once it listens, and closes when the signal aborts. */
export async function serveDashboard(
  board: Board,
  { address, buttons = [], refreshMs = SECOND_MS, routes = new Map() }: DashboardOptions,
  signal: AbortSignal,
): Promise<string> {
  const files = new Map([["/", "index.html"], ...(await readdir(PAGE)).map((name) => [`/${name}`, name] as const)]);
  const lookups = new Map([...lookupRoutes(board), ...routes]);
  const pacer = new Pacer();
  let presses = 0;
  const feed = new Feed(
    () => board.revision + presses,
    () => ({ ...board.state(), refreshMs, buttons: buttons.map((each) => ({ name: each.name, label: each.label() })) }),
  );

  async function answer(request: IncomingMessage): Promise<Answer> {
    const [path = ""] = (request.url ?? "").split("?", 1);
    // Otherwise any site could read the page by pointing its own name at 127.0.0.1.
    if (isPrivate && !isLoopback(hostOf(request))) return refusal(403, "Open this page as localhost.");
    const button = buttons.find(({ name }) => path === `/press/${name}`);
    if (button && request.method === "POST") {
      if (!isFromOwnPage(request)) return refusal(403, "Only the page itself may press its buttons.");
      button.press();
      presses++;
      return { status: 204 };
    }
    if (request.method !== "GET" && request.method !== "HEAD") return refusal(405, "Only GET is served.");
    if (path === "/state") return stateAnswer(request, feed);
    if (lookups.has(path)) {
      const { status = 200, contentType = PLAIN_TEXT, body } = await pacer.run(() => replyTo(request, lookups));
      return { status, headers: { "Content-Type": contentType }, body };
    }
    const file = files.get(path);
    return file === undefined ? refusal(404, "Not found.") : fileAnswer(file);
  }

  const server = createServer((request, response) => {
    void answer(request)
      .catch((error: unknown) => refusal(500, messageOf(error)))
      .then(({ status, headers, body }) => response.writeHead(status, { ...SAFETY_HEADERS, ...headers }).end(body));
  });
  await listen(server, "--dashboard-address", address, signal);
  const bound = server.address() as AddressInfo;
  const isPrivate = isLoopback(bound.address);
  return `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}/`;
}
