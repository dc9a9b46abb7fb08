import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import protobufjs from "protobufjs";
import { createTokenClient } from "../../src/kube/client.ts";
import { KubeCluster } from "../../src/kube/cluster.ts";
import { KINDS } from "../../src/kube/project/resources.ts";
import { Reflector, reflect } from "../../src/kube/watch.ts";
import { json } from "../../src/kube/wire/json.ts";
import { protobuf } from "../../src/kube/wire/protobuf.ts";
import { POD } from "../../src/kube/wire/schemas.ts";
import { systemClock } from "../../src/ports/clock.ts";
import { node, pod } from "../support/objects.ts";
import { recordingLog } from "../support/provider-context.ts";
import { until } from "../support/wait.ts";
import { answer, serve } from "./loopback.ts";

const hurried = { now: Date.now, sleep: (ms, signal) => systemClock.sleep(Math.min(ms, 10), signal) };

const field = (number, ...parts) => {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.from(
    protobufjs.Writer.create()
      .uint32((number << 3) | 2)
      .bytes(content)
      .finish(),
  );
};
const enveloped = (...parts) =>
  Buffer.concat([Buffer.from("k8s\0"), field(1, field(1, "v1")), field(2, ...parts), field(3), field(4)]);
const encodePod = ({ metadata }) => field(1, field(1, metadata.name), field(17, "unread"));
function frame({ type, object }) {
  const event = Buffer.concat([field(1, type), field(2, field(1, enveloped(encodePod(object))))]);
  const length = Buffer.alloc(4);
  length.writeUInt32BE(event.length);
  return Buffer.concat([length, event]);
}

const ENCODINGS = {
  JSON: {
    format: json,
    list: (items) => Buffer.from(JSON.stringify({ items, metadata: { resourceVersion: "7" } })),
    event: (event) => Buffer.from(`${JSON.stringify(event)}\n`),
  },
  protobuf: {
    format: protobuf(POD),
    list: (items) => enveloped(field(1, field(2, "7")), ...items.map((item) => field(2, encodePod(item)))),
    event: frame,
  },
};

function inChunks(bytes, size, push) {
  for (let at = 0; at < bytes.length; at += size) push(bytes.subarray(at, at + size));
}

for (const [encoding, { format, list, event }] of Object.entries(ENCODINGS)) {
  const names = fc.string({
    unit: fc.constantFrom(...'a"\\{}[]\nü✓'.split("")),
    minLength: 1,
    maxLength: 150,
    size: "max",
  });
  const objects = fc.array(
    names.map((name) => ({ metadata: { name } })),
    { maxLength: 5 },
  );

  test(`${encoding} reads the same however it is cut into chunks`, () => {
    const property = fc.property(objects, fc.integer({ min: 1, max: 300 }), (items, size) => {
      const [listed, watched] = [[], []];
      const reader = format.listReader((item) => listed.push(item));
      inChunks(list(items), size, (chunk) => reader.push(chunk));
      assert.deepEqual([listed, reader.end()], [items, { resourceVersion: "7" }]);
      const events = items.map((object) => ({ type: "ADDED", object }));
      inChunks(
        Buffer.concat(events.map(event)),
        size,
        format.watchReader((seen) => watched.push(seen)),
      );
      assert.deepEqual(watched, events);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test(`a ${encoding} list that is cut short is never taken for a shorter list`, () => {
    const bytes = list(["a", "b"].map((name) => ({ metadata: { name } })));
    // The last four bytes of the protobuf are the envelope's empty fields.
    for (let length = 0; length < bytes.length - 4; length++) {
      const reader = format.listReader(() => {});
      reader.push(bytes.subarray(0, length));
      assert.throws(() => reader.end());
    }
  });
}

const line = (type, object) => `${JSON.stringify({ type, object })}\n`;
const at = (resourceVersion, name) => ({ metadata: { name, resourceVersion } });

test("a watch resumes after a bookmark, a drop and a silence, and lists again after 410", async (t) => {
  const page =
    (metadata, ...names) =>
    (response) =>
      answer(response, 200, { metadata, items: names.map((name) => at("1", name)) });
  const script = [
    ["list", page({ continue: "stale" }, "a")],
    ["list stale", (response) => answer(response, 410, {})],
    ["list", page({ continue: "next" }, "a")],
    ["list next", page({ resourceVersion: "5" }, "b")],
    ["watch 5", (response) => response.end(line("BOOKMARK", at("8")))],
    [
      "watch 8",
      (response) => response.write(`${line("DELETED", at("9", "a"))}{"type":"ADD`, () => response.socket.end()),
    ],
    ["watch 9", (response) => response.flushHeaders()],
    ["watch 9", (response) => response.end(line("ERROR", { code: 410, message: "too old" }))],
    ["list", page({ resourceVersion: "20" }, "c")],
    ["watch 20", () => stopping.abort()],
  ];
  const [stopping, calls, heard] = [new AbortController(), [], []];
  const { url } = await serve(t, (request, response) => {
    const query = new URL(request.url, url).searchParams;
    const call = query.has("watch") ? `watch ${query.get("resourceVersion")}` : `list ${query.get("continue") ?? ""}`;
    script[calls.push(call.trim()) - 1][1](response);
  });
  const sink = {
    beginList: () => heard.push("("),
    endList: () => heard.push(")"),
    put: ({ metadata }) => heard.push(`+${metadata.name}`),
    remove: ({ metadata }) => heard.push(`-${metadata.name}`),
    live() {},
    failed: ({ verb, status }) => heard.push(`${verb}:${status ?? "lost"}`),
  };
  const options = { signal: stopping.signal, clock: hurried, watchMs: 1500 };
  await reflect(createTokenClient({ server: url }, { env: {} }), { path: "/things" }, sink, options);
  assert.deepEqual(
    calls,
    script.map(([call]) => call),
  );
  assert.equal(heard.join(" "), "( +a list:410 ( +a +b ) -a watch:lost watch:lost watch:410 ( +c )");
});

test("a cached list is never older than what was seen, and pages from etcd replace one that fails", async (t) => {
  const listed = (resourceVersion) => (response) => answer(response, 200, { metadata: { resourceVersion }, items: [] });
  const expired = line("ERROR", { code: 410, message: "too old" });
  const script = [
    ["resourceVersion=0&resourceVersionMatch=NotOlderThan", listed("5")],
    ["watch", (response) => response.end(line("ADDED", at("9", "a")) + expired)],
    ["resourceVersion=9&resourceVersionMatch=NotOlderThan", (response) => answer(response, 504, {})],
    ["limit=2000", listed("3")],
    ["watch", (response) => response.end(expired)],
    ["resourceVersion=3&resourceVersionMatch=NotOlderThan", () => stopping.abort()],
  ];
  const [stopping, calls] = [new AbortController(), []];
  const { url } = await serve(t, (request, response) => {
    const query = new URL(request.url, url).searchParams;
    script[calls.push(query.has("watch") ? "watch" : query.toString()) - 1][1](response);
  });
  const sink = { beginList() {}, endList() {}, put() {}, remove() {}, live() {}, failed() {} };
  const client = createTokenClient({ server: url }, { env: {} });
  await reflect(client, { path: "/things", cached: true }, sink, { signal: stopping.signal, clock: hurried });
  assert.deepEqual(
    calls,
    script.map(([call]) => call),
  );
});

const probes: [name: string, latest: string, second: string, works: boolean][] = [
  ["is not ahead", "5", "", true],
  ["is ahead, and a second watch brings a bookmark", "9", line("BOOKMARK", at("9")), true],
  ["is ahead, and a second watch brings only an old bookmark", "9", line("BOOKMARK", at("5")), false],
  ["is ahead, and a second watch brings what the first did not", "9", line("ADDED", at("9", "a")), false],
  ["is ahead, and a second watch is silent too", "9", "", false],
];
for (const [name, latest, second, works] of probes) {
  test(`a silent watch ${works ? "passes" : "fails"} its probe when the server ${name}`, async (t) => {
    const [stopping, lists] = [new AbortController(), []];
    t.after(() => stopping.abort());
    const { url } = await serve(t, (request, response) => {
      const query = new URL(request.url, url).searchParams;
      if (query.has("watch"))
        return query.get("timeoutSeconds") === "60" ? response.flushHeaders() : response.end(second);
      if (!query.has("fieldSelector")) lists.push(query.toString());
      return answer(response, 200, {
        metadata: { resourceVersion: query.has("fieldSelector") ? latest : "5" },
        items: [],
      });
    });
    let opened = 0;
    const sink = { beginList() {}, endList() {}, live: () => opened++ };
    const client = createTokenClient({ server: url }, { env: {} });
    const reflector = new Reflector(client, { path: "/things", cached: true }, sink, {
      signal: stopping.signal,
      clock: hurried,
    });
    void reflector.run();
    await until("the watch", () => opened === 1);
    assert.equal(await reflector.probe(stopping.signal), works);
    await reflector.relist();
    assert.deepEqual(lists.slice(1), ["limit=2000"], "a forced list passes the server's cache by");
    await until("a new watch", () => opened === 2);
  });
}

/** A cluster on a server whose lists are empty, save for those that `lists` answers by resource. */
async function clusterOn(t, lists, optionalKinds = []) {
  const [stopping, log, changes, watches] = [new AbortController(), recordingLog(), [], {}];
  t.after(() => stopping.abort());
  const { url } = await serve(t, (request, response) => {
    const { pathname, searchParams } = new URL(request.url, url);
    const resource = pathname.split("/").at(-1);
    const served = KINDS.filter((name) => lists[name] !== "unserved");
    if (!KINDS.includes(resource)) return answer(response, 200, { resources: served.map((name) => ({ name })) });
    if (!served.includes(resource)) return answer(response, 403, {});
    if (searchParams.has("watch")) return (watches[resource] = response).flushHeaders();
    const listed = lists[resource] ?? [];
    return Array.isArray(listed)
      ? answer(response, 200, { metadata: { resourceVersion: "1" }, items: listed })
      : listed(response);
  });
  const client = createTokenClient({ server: url }, { env: {} });
  const cluster = new KubeCluster({
    client,
    namespace: "kube-system",
    statusName: "status",
    log,
    clock: hurried,
    optionalKinds,
  });
  await cluster.start(stopping.signal);
  cluster.onChange(({ before, after }) => changes.push(`${before?.key}>${after?.key}`));
  return { cluster, changes, watches, warnings: () => log.lines.filter((text) => /^(warn|error)/.test(text)) };
}

test("a relist keeps the old facts until it is whole, and reports only what changed", async (t) => {
  const lists = { nodes: ["a", "b"].map((name) => node({ name })) };
  const { cluster, changes, watches } = await clusterOn(t, lists);
  const [a] = lists.nodes;
  const relist = new Promise((resolve) => {
    lists.nodes = resolve;
  });
  watches.nodes.end(line("ERROR", { code: 410, message: "too old" }));
  const response = await relist;
  response.write(`{"metadata":{"resourceVersion":"2"},"items":[${JSON.stringify(node({ name: "c" }))},`);
  await until("the first item", () => cluster.state.get("nodes", "c"));
  assert.deepEqual([...cluster.state.all("nodes").keys()], ["a", "b", "c"]);
  assert.equal(cluster.problem(), "cannot watch nodes: too old");

  a.status.conditions[0].lastHeartbeatTime = "2031-01-01T00:00:00Z";
  response.end(`${JSON.stringify(a)}]}`);
  await until("the new watch", () => cluster.problem() === undefined);
  assert.deepEqual(changes, ["undefined>c", "b>undefined"]);
});

test("a malformed object is reported once and stops nothing", async (t) => {
  const broken = pod({ name: "broken", cpu: "lots", nodeName: "n" });
  const { cluster, watches, warnings } = await clusterOn(t, { pods: [broken, pod({ name: "fine" })], jobs: [{}] });
  assert.deepEqual([cluster.state.loadOf("n").workloadCount, cluster.state.unboundPods.size], [1, 1]);
  watches.pods.write(line("MODIFIED", broken) + line("DELETED", broken));
  await until("the deletion", () => cluster.state.loadOf("n").workloadCount === 0);
  assert.deepEqual(warnings().sort(), [
    "warn: Cannot read Job without a name: metadata.name is missing. It is passed over.",
    'warn: Cannot read Pod default/broken: cpu: "lots" is not a quantity of 0 or more. Its node is kept while it runs.',
  ]);
});

test("an unserved kind is passed over in silence, and one that keeps failing counts as unread", async (t) => {
  const jobs = (response) => answer(response, 500, { message: "corrupt" });
  const { cluster, warnings } = await clusterOn(t, { csistoragecapacities: "unserved", jobs });
  assert.deepEqual([cluster.problem(), [...cluster.state.unread]], [undefined, ["jobs"]]);
  assert.deepEqual(warnings(), ["warn: Cannot list jobs; carrying on without them: corrupt"]);
});

test("a feature whose API is not served gets one warning", async (t) => {
  const { warnings } = await clusterOn(t, { provisioningrequests: "unserved" }, ["provisioningrequests"]);
  await hurried.sleep(10).then(() => hurried.sleep(10));
  assert.equal(warnings().length, 1);
  assert.match(warnings()[0], /turns on ProvisioningRequests, but the cluster does not serve them/);
});

test("a right counts as missing only when its refusal lasts", async (t) => {
  const lists = {};
  const { cluster, watches } = await clusterOn(t, lists);
  const verdicts = [];
  lists.pods = (response) => (verdicts.push(cluster.missingRight()), answer(response, 403, { message: "forbidden" }));
  watches.pods.end(line("ERROR", { code: 410, message: "too old" }));
  await until("five refusals", () => verdicts.length >= 5);
  assert.deepEqual([verdicts[1], verdicts[4]], [undefined, "cannot list pods: forbidden"]);
});

test("a node's pods are read again after a 429", async (t) => {
  const lists = {};
  const { cluster } = await clusterOn(t, lists);
  lists.pods = (response) => {
    lists.pods = [pod({ name: "web", nodeName: "n" })];
    answer(response, 429, {}, { "retry-after": "1" });
  };
  assert.equal((await cluster.readPodsOn("n", new AbortController().signal))[0].name, "web");
});
