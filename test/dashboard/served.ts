// Boards, served on loopback for as long as a test runs.
import http from "node:http";
import { text } from "node:stream/consumers";
import { Board } from "../../src/report/dashboard/board.ts";
import { serveDashboard } from "../../src/report/dashboard/server.ts";

export const NOON_MS = Date.UTC(2026, 0, 5, 12);

export async function served(t, { board = new Board({ now: () => NOON_MS }, "test"), ...options } = {}) {
  const stop = new AbortController();
  t.after(() => stop.abort());
  const address = { host: "127.0.0.1", port: 0 };
  const url = await serveDashboard(board, { address, refreshMs: 50, ...options }, stop.signal);
  return { board, url, stop: () => stop.abort() };
}

/** Unlike `fetch`, this sends any path and any Host header as they are. */
export function ask(url, path, { method = "GET", headers = {} } = {}) {
  return new Promise((resolve, reject) => {
    const answered = (response) =>
      resolve(text(response).then((body) => ({ status: response.statusCode, headers: response.headers, body })));
    http.request(url, { path, method, headers, agent: false }, answered).on("error", reject).end();
  });
}
