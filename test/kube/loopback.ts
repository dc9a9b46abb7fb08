import { once } from "node:events";
import http from "node:http";
import https from "node:https";

/** A server on loopback for the length of a test: HTTPS when `tls` is given. */
export async function serve(t, handle, tls) {
  const server = tls ? https.createServer(tls, handle) : http.createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { server, port, url: `${tls ? "https" : "http"}://127.0.0.1:${port}` };
}

export const answer = (response, status, body, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
