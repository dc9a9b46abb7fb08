/** One HTTP exchange with an API server, bounded by a signal and a deadline. */
import http from "node:http";
import https from "node:https";
import { MIB } from "../model/quantity.ts";
import { childOf } from "../ports/signal.ts";

const LARGEST_BODY_BYTES = 64 * MIB;
/** With Node's default, a long list stops and restarts its socket every few objects. */
const READ_AHEAD = { highWaterMark: MIB };
const CLOSED = new Error("the call is over");

/** Aborts when its parent does or its time is up. `close` must be called, or the parent would keep it for ever. */
export class Deadline {
  readonly signal: AbortSignal;
  expired = false;
  readonly #controller: AbortController;
  readonly #timer: NodeJS.Timeout;

  constructor(parent: AbortSignal, ms: number) {
    parent.throwIfAborted();
    this.#controller = childOf(parent);
    this.signal = this.#controller.signal;
    this.#timer = setTimeout(() => {
      this.expired = !this.signal.aborted;
      this.#controller.abort(new Error(`no answer for ${ms / 1000}s`));
    }, ms);
  }

  /** Starts the time anew. */
  extend(): void {
    this.#timer.refresh();
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#controller.abort(CLOSED);
  }
}

/** Settles as `work` does, or rejects as soon as the signal aborts. */
export function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Resolves with the response's head. Aborting the signal also breaks off its body. */
export function exchange(
  url: URL,
  options: http.RequestOptions,
  body: string | undefined,
  signal: AbortSignal,
): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    let response: http.IncomingMessage | undefined;
    const request = (url.protocol === "https:" ? https : http).request(url, { ...READ_AHEAD, ...options }, (head) => {
      response = head;
      resolve(head);
    });
    const abort = (): void => {
      reject(signal.reason);
      // The connection of a call that is over may be serving another.
      if (response?.readableEnded) return;
      (response ?? request).destroy(signal.reason as Error);
    };
    signal.addEventListener("abort", abort);
    // The request waits for its connection, and the lease may lapse meanwhile. Reading `aborted` checks that.
    request.on("socket", (socket) => {
      if (signal.aborted || request.reusedSocket) return;
      socket.prependOnceListener(url.protocol === "https:" ? "secureConnect" : "connect", () => signal.aborted);
    });
    request.on("close", () => signal.removeEventListener("abort", abort));
    request.on("error", (error: NodeJS.ErrnoException) => {
      // The server may close an idle connection just as it is used again. Only a read is safe to repeat.
      const stale = !response && request.reusedSocket && error.code === "ECONNRESET" && options.method === "GET";
      if (stale && !signal.aborted) resolve(exchange(url, options, body, signal));
      else reject(error.message ? error : new Error(error.code));
    });
    request.end(body);
  });
}

export async function readBody(response: http.IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > LARGEST_BODY_BYTES) throw new Error(`the answer is over ${LARGEST_BODY_BYTES / MIB} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
