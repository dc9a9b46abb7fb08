// Stands before a real API server and makes it awkward: short pages, faults and reads that lag. Watches stream.
import { once } from "node:events";
import https from "node:https";
import { Faults, loopbackCertificate } from "../support/fake-server.ts";

const PAGE_SIZE = 3;
const REFUSALS = { throttle: 429, deny: 403, outage: 503 };

export async function startProxy(plane, { prefix = "", certificate = loopbackCertificate() } = {}) {
  const faults = new Faults();
  const agent = new https.Agent({ keepAlive: true, ca: plane.ca });
  const lastReplies = new Map();
  let frozenVersion;
  let watchesHeld = false;

  function refuse(response, fault) {
    const code = REFUSALS[fault.kind];
    const retryAfter = fault.kind === "throttle" && { "retry-after": fault.retryAfterSeconds };
    response.writeHead(code, { "content-type": "application/json", ...retryAfter });
    response.end(JSON.stringify({ kind: "Status", status: "Failure", code, message: `injected ${fault.kind}` }));
  }

  async function serve(request, response) {
    const { method } = request;
    const headers = { ...request.headers, host: "127.0.0.1" };
    if (!request.url.startsWith(prefix)) return response.writeHead(404).end();
    const url = new URL(plane.server + request.url.slice(prefix.length));
    const query = url.searchParams;
    const isWatch = query.has("watch");
    const fault = faults.admit(`${isWatch ? "WATCH" : method} ${url.pathname}`, method !== "GET");
    if (fault && fault.kind !== "lose-reply") return refuse(response, fault);

    const isList = query.has("limit") && !isWatch;
    if (isList) query.set("limit", String(PAGE_SIZE));
    if (isList && frozenVersion && !query.has("continue")) {
      query.set("resourceVersion", frozenVersion);
      query.set("resourceVersionMatch", "Exact");
    }
    let reply = method === "GET" && !isList && frozenVersion && lastReplies.get(url.href);
    if (!reply) {
      const [upstream] = await once(request.pipe(https.request(url, { method, headers, agent })), "response");
      if (isWatch) {
        response.writeHead(upstream.statusCode, upstream.headers).flushHeaders();
        response.on("close", () => upstream.destroy());
        for await (const chunk of upstream) if (!watchesHeld) response.write(chunk);
        return response.end();
      }
      reply = { status: upstream.statusCode, headers: upstream.headers, body: Buffer.concat(await upstream.toArray()) };
      if (method === "GET") lastReplies.set(url.href, reply);
    }
    return fault ? response.destroy() : response.writeHead(reply.status, reply.headers).end(reply.body);
  }

  const server = https.createServer({ ...certificate, keepAliveTimeout: 0 }, (request, response) => {
    serve(request, response).catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    faults,
    url: `https://127.0.0.1:${server.address().port}${prefix}`,
    ca: certificate.cert,
    holdWatches: () => void (watchesHeld = true),
    async freezeReads() {
      watchesHeld = true;
      const probe = await plane.api.get("/api/v1/namespaces?limit=1");
      frozenVersion = probe.metadata.resourceVersion;
    },
    dropConnections: () => server.closeAllConnections(),
    close() {
      server.close();
      server.closeAllConnections();
      agent.destroy();
    },
  };
}
