// A light API server, for loads that a real one could not serve beside the autoscaler on a small machine.
// It lists, watches and stores what it is given. It has no admission, no rights, no scheduler and no controllers.
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { connect, pluralOf } from "../../test/support/api.ts";
import { loopbackCertificate } from "../../test/support/fake-server.ts";
import { temporaryFolder } from "../../test/support/processes.ts";
import { JSON_ENCODING, PROTOBUF_ENCODINGS } from "./encodings.ts";
import { filterOf, Store } from "./store.ts";

const ROUTE = /^\/(?:api|apis\/([^/]+))(?:\/([^/]+))?(?:\/namespaces\/([^/]+)(?=\/))?(?:\/(.*))?$/;
const EXPIRED = { kind: "Status", code: 410, message: "too old resource version" };
const OBJECTS_PER_TURN = 200;

const refusal = (code, message) => [code, { kind: "Status", code, message }];

function merged(target, patch) {
  if (typeof patch !== "object" || patch === null || Array.isArray(patch)) return patch ?? undefined;
  const changes = Object.entries(patch).map(([key, value]) => [key, merged(target?.[key], value)]);
  return { ...target, ...Object.fromEntries(changes) };
}

function discover(definitions, group, version) {
  const specs = definitions.map(({ spec }) => spec).filter((spec) => spec.group === group);
  if (specs.length === 0) return refusal(404, "no such group");
  if (!version) return [200, { versions: [{ version: specs[0].versions[0].name }] }];
  return [200, { resources: specs.map(({ names }) => ({ name: names.plural, kind: names.kind, namespaced: true })) }];
}

function change(store, method, { plural, namespace, name, subresource }, body) {
  const known = store.get(plural, { namespace, name: name ?? body.metadata.name });
  if (method === "POST" && !name) {
    if (known) return refusal(409, "it exists already");
    return [
      201,
      plural === "events" ? body : store.put({ ...body, metadata: { ...body.metadata, namespace } }, plural),
    ];
  }
  if (!known) return refusal(404, "not found");
  if (method === "GET") return [200, known];
  if (method === "DELETE" || subresource === "eviction") return [200, store.delete(known) ?? {}];
  const { resourceVersion = known.metadata.resourceVersion } = body.metadata ?? {};
  if (resourceVersion !== known.metadata.resourceVersion) return refusal(409, "the object has been modified");
  if (subresource === "scale") return [200, store.put(merged(known, { spec: body.spec }))];
  return [200, store.put(method === "PATCH" ? merged(known, body) : body, plural)];
}

function watch(store, collection, { query, matches, encoding }, response) {
  const from = Number(query.get("resourceVersion"));
  const watcher = {
    response,
    send: ({ type, object }) => matches(object) && response.write(encoding.event(type, object)),
    expire: () => end(encoding.event("ERROR", EXPIRED)),
  };
  const bookmark = () => encoding.event("BOOKMARK", { metadata: { resourceVersion: String(store.version) } });
  const timer = setTimeout(() => end(bookmark()), 1000 * Number(query.get("timeoutSeconds") ?? 3600));
  function end(last) {
    clearTimeout(timer);
    collection.watchers.delete(watcher);
    response.end(last);
  }
  response.on("close", () => end()).flushHeaders();
  if (from < collection.since) return watcher.expire();
  for (const known of collection.changes) if (known.version > from) watcher.send(known);
  collection.watchers.add(watcher);
}

/** Has the parts of a real control plane (test/support/plane.ts) that benchmarks use, and `objects`, its store. */
export async function startLightPlane({ preload = [] } = {}) {
  const store = new Store();
  const definitions = [];
  const unfinishedLists = new Map();

  function list(collection, { query, matches, encoding }) {
    const token = query.get("continue");
    const { rest, resourceVersion } = unfinishedLists.get(token) ?? {
      rest: [...collection.objects.values()].filter(matches),
      resourceVersion: String(store.version),
    };
    unfinishedLists.delete(token);
    const items = rest.splice(0, Number(query.get("limit") ?? Infinity));
    const next = rest.length > 0 ? `${resourceVersion}-${rest.length}` : undefined;
    if (next) unfinishedLists.set(next, { rest, resourceVersion });
    return encoding.list({ resourceVersion, continue: next }, items);
  }

  async function answer(request, response) {
    const { pathname, searchParams: query } = new URL(request.url, "https://localhost");
    const [, group, version, namespace, tail = ""] = ROUTE.exec(pathname) ?? [];
    const [plural, name, subresource] = tail.split("/");
    if (plural && !name && request.method === "GET") {
      const encoding = (request.headers.accept?.includes("protobuf") && PROTOBUF_ENCODINGS[plural]) || JSON_ENCODING;
      const asked = { query, matches: filterOf(namespace, query), encoding };
      response.setHeader("content-type", encoding.mediaType);
      const collection = store.collection(plural);
      return query.has("watch")
        ? watch(store, collection, asked, response)
        : pipeline(list(collection, asked), response);
    }
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString() || "{}");
    const [code, reply] = plural
      ? change(store, request.method, { plural, namespace, name, subresource }, body)
      : discover(definitions, group, version);
    return response.writeHead(code, { "content-type": JSON_ENCODING.mediaType }).end(JSON.stringify(reply));
  }

  /** Calls are answered meanwhile, or a lease could lapse. Watches of pods get all the objects together at the end. */
  async function storeAll(objects) {
    const held = [...store.collection("pods").watchers].map(({ response }) => response);
    for (const response of held) response.cork();
    let count = 0;
    for (const object of objects) {
      const stored = store.put(object);
      PROTOBUF_ENCODINGS[pluralOf(object.kind)]?.prepare(stored);
      if (++count % OBJECTS_PER_TURN === 0) await nextTurn();
    }
    for (const response of held) response.uncork();
  }
  await storeAll(preload);

  const certificate = loopbackCertificate();
  const listener = https.createServer({ ...certificate, keepAliveTimeout: 0 }, (request, response) => {
    answer(request, response).catch((error) =>
      response.headersSent ? response.destroy() : response.writeHead(500).end(error.message),
    );
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const server = `https://127.0.0.1:${listener.address().port}`;
  const api = connect({ server, ca: certificate.cert, token: "unused" });

  const { dir, remove } = temporaryFolder("light");
  const kubeconfig = path.join(dir, "kubeconfig");
  const cluster = { server, "certificate-authority-data": Buffer.from(certificate.cert).toString("base64") };
  const config = {
    "current-context": "light",
    clusters: [{ name: "light", cluster }],
    users: [{ name: "light", user: { token: "unused" } }],
    contexts: [{ name: "light", context: { cluster: "light", user: "light" } }],
  };
  fs.writeFileSync(kubeconfig, JSON.stringify(config));

  return {
    api,
    dir,
    kubeconfig,
    objects: store,
    store: storeAll,
    install: (added) => definitions.push(...added),
    stop() {
      api.close();
      listener.close().closeAllConnections();
      remove();
    },
  };
}
