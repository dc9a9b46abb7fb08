import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { VALUES_KEPT } from "../../src/history/format.ts";
import { listSegments, segmentName } from "../../src/history/segments.ts";
import { RecordedState } from "../../src/history/state.ts";
import { HistoryWriter } from "../../src/history/writer.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { GIB } from "../../src/model/quantity.ts";
import { Random } from "../../src/model/random.ts";
import { node, pod, shape } from "../../src/simulator/builders.ts";
import { plain, readAll, scratch } from "./support.ts";

const KIB = 1024;
const START_MS = Date.UTC(2026, 0, 5);

/** A writer that is fed by hand. */
function writing(directory, { startMs = START_MS, maxBytes = GIB, state = new RecordedState() } = {}) {
  const clock = { atMs: startMs, now: () => clock.atMs };
  const troubles = [];
  const writer = new HistoryWriter({ directory, maxBytes, clock, onTrouble: (message) => troubles.push(message) });
  const take = (record) => writer.take({ atMs: clock.atMs, ...record }, state);
  const set = (of, key, after) => {
    const before = state.get(of, key);
    state.set(of, key, after);
    take({ kind: "changed", of, before, after });
  };
  return {
    writer,
    state,
    clock,
    troubles,
    put: (of, fact) => set(of, fact.key, fact),
    drop: (of, key) => set(of, key, undefined),
    async tick(ms = 10 * SECOND_MS) {
      clock.atMs += ms;
      take({ kind: "sample", nodes: state.all("nodes").size, pending: 0, perHour: 0 });
      await writer.flush();
    },
  };
}

const noise = (random) => Array.from({ length: 6 }, () => random.between(0, 2 ** 30).toString(36)).join("");
const keysIn = (state, kind) => new Set(state.all(kind).keys());
const changesIn = (records) =>
  records.flatMap(({ kind, before, after }) => {
    if (kind === "changed") return `${after ? (before ? "~" : "+") : "-"}${(after ?? before).key}`;
    return kind === "sample" ? [] : kind;
  });

async function churn(feed, random, steps) {
  for (let step = 0; step < steps; step++) {
    for (let i = 0; i < 20; i++) {
      const name = `p${random.between(0, 40)}`;
      const known = feed.state.get("pods", `default/${name}`);
      if (known && random.chance(0.3)) feed.drop("pods", known.key);
      else if (known) feed.put("pods", { ...known, ready: !known.ready, nodeName: random.pick([undefined, "n"]) });
      else feed.put("pods", pod(name, { cpu: random.between(1, 3), labels: { id: noise(random) } }));
    }
    await feed.tick();
  }
}

test("what is read is what was written, change for change, across segments", async (t) => {
  const directory = await scratch(t);
  const feed = writing(directory, { maxBytes: 64 * KIB });
  const expected = [];
  await feed.tick();
  const take = feed.writer.take.bind(feed.writer);
  feed.writer.take = (record, state) => (expected.push(record), take(record, state));
  await churn(feed, new Random(1, "churn"), 80);
  await feed.writer.close();

  assert.ok((await listSegments(directory)).length > 2);
  const { records, reader } = await readAll(directory);
  assert.deepEqual(plain(records.slice(2)), plain(expected));
  assert.deepEqual(reader.notes, []);
  for (const { shape: read } of reader.state.all("pods").values())
    assert.equal(read, shape({ requests: read.requests }));
});

test("awkward values survive", async (t) => {
  const directory = await scratch(t);
  const feed = writing(directory);
  const facts = [
    { key: 'a\n"]\u2028𝒳', list: [7], empty: [], none: {}, most: Infinity, nested: { least: -Infinity }, zero: 0 },
    { key: "b", labels: JSON.parse('{"__proto__":"x","constructor":"y"}') },
  ];
  for (const fact of facts) feed.put("futurekinds", fact);
  await feed.writer.close();
  assert.deepEqual([...(await readAll(directory)).reader.state.all("futurekinds").values()], facts);
});

test("a value that is older than a reader keeps is written again", async (t) => {
  const directory = await scratch(t);
  const feed = writing(directory);
  const labels = { first: "yes" };
  feed.put("namespaces", { key: "a", labels });
  for (let i = 0; i <= VALUES_KEPT; i++) feed.put("namespaces", { key: "b", labels: { i: `${i}` } });
  feed.put("namespaces", { key: "c", labels });
  await feed.writer.close();
  assert.deepEqual((await readAll(directory)).reader.state.get("namespaces", "c").labels, labels);
});

test("the cap holds, what is left opens alone, and other files are left alone", async (t) => {
  const directory = await scratch(t);
  fs.writeFileSync(join(directory, "notes.txt"), "mine");
  const feed = writing(directory, { maxBytes: 16 * KIB });
  const random = new Random(2, "churn");
  for (let round = 0; round < 15; round++) {
    await churn(feed, random, 8);
    assert.ok((await listSegments(directory)).reduce((total, { bytes }) => total + bytes, 0) <= 16 * KIB);
  }
  const { reader, of } = await readAll(directory);
  assert.ok(reader.startMs > START_MS + 5 * MINUTE_MS);
  assert.deepEqual(keysIn(reader.state, "pods"), keysIn(feed.state, "pods"));
  assert.deepEqual([of("gap"), feed.troubles], [[], []]);
  assert.equal(fs.readFileSync(join(directory, "notes.txt"), "utf8"), "mine");
  await feed.writer.close();
});

test("a file that is cut anywhere gives what came before the cut", async (t) => {
  const directory = await scratch(t);
  const feed = writing(directory);
  await feed.tick();
  const [{ path, bytes: openingBytes }] = await listSegments(directory);
  await churn(feed, new Random(3, "churn"), 6);
  const whole = plain((await readAll(directory)).records);
  const bytes = fs.readFileSync(path);
  await feed.writer.close();
  let longest = 0;
  for (let length = openingBytes; length <= bytes.length; length += 97) {
    fs.writeFileSync(path, bytes.subarray(0, length));
    const { records, reader } = await readAll(directory);
    assert.deepEqual([plain(records), reader.notes], [whole.slice(0, records.length), []]);
    assert.ok(records.length >= longest);
    longest = records.length;
  }
  assert.ok(longest > 0.8 * whole.length);
});

test("a restart is a gap, and only what changed in it is given", async (t) => {
  const directory = await scratch(t);
  const first = writing(directory);
  for (const name of ["kept", "lost", "changed"]) first.state.set("nodes", name, node(name));
  await first.tick(0);
  first.clock.atMs += 3 * SECOND_MS;
  await first.writer.flush();
  const second = writing(directory, { startMs: START_MS + 20 * SECOND_MS });
  for (const fact of [node("kept"), node("changed", { ready: false }), node("new")])
    second.state.set("nodes", fact.key, fact);
  await second.tick(0);

  const { records, of } = await readAll(directory);
  assert.deepEqual(changesIn(records), "+kept +lost +changed synced gap -lost ~changed +new synced".split(" "));
  assert.deepEqual(of("gap"), [{ kind: "gap", sinceMs: START_MS + 3 * SECOND_MS, atMs: START_MS + 20 * SECOND_MS }]);
  await Promise.all([first.writer.close(), second.writer.close()]);
});

test("a process that was frozen leaves a gap", async (t) => {
  const directory = await scratch(t);
  const feed = writing(directory);
  for (const ms of [0, 10 * SECOND_MS, HOUR_MS]) await feed.tick(ms);
  await feed.writer.close();
  const [gap, ...others] = (await readAll(directory)).of("gap");
  assert.deepEqual([gap.atMs - gap.sinceMs, others], [HOUR_MS, []]);
});

test("of two processes that wrote at once, each moment is given once", async (t) => {
  const directory = await scratch(t);
  const [a, b] = [writing(directory), writing(directory, { startMs: START_MS + 15 * SECOND_MS })];
  for (const [feed, count] of [
    [a, 4],
    [b, 7],
  ]) {
    for (let i = 0; i < count; i++) await feed.tick();
    await feed.writer.close();
  }
  const seconds = (await readAll(directory)).of("sample").map(({ atMs }) => (atMs - START_MS) / SECOND_MS);
  assert.deepEqual(seconds, [10, 20, 30, 40, 45, 55, 65, 75, 85]);
});

test("a span of time starts from the state of its first moment", async (t) => {
  const directory = await scratch(t);
  const feed = writing(directory);
  for (let i = 0; i < 6; i++) {
    feed.put("nodes", node(`n${i}`));
    await feed.tick();
  }
  await feed.writer.close();
  const span = { fromMs: START_MS + 15 * SECOND_MS, toMs: START_MS + 35 * SECOND_MS };
  const { records, reader } = await readAll(directory, span);
  assert.deepEqual(changesIn(records), ["+n0", "+n1", "synced", "+n2", "+n3"]);
  assert.deepEqual([records[0].atMs, reader.atMs], [span.fromMs, span.toMs]);
  await assert.rejects(
    readAll(directory, { fromMs: START_MS + HOUR_MS }),
    /nothing was recorded in that time; .* starts at 2026-/,
  );
});

for (const [what, content, complaint] of [
  ["is no gzip", () => "words", /incorrect header check/],
  ["is of a later version", (text) => gzipSync(text.replace('"version":1', '"version":2')), /version 2 .* reads 1/],
  ["has a damaged line", (text) => gzipSync(text.replace('["."]', "oops")), /no known form/],
]) {
  test(`a segment that ${String(what)} is named, and the others are read`, async (t) => {
    const directory = await scratch(t);
    const first = writing(directory);
    await first.tick();
    await first.writer.close();
    const [{ path }] = await listSegments(directory);
    fs.writeFileSync(path, content(gunzipSync(fs.readFileSync(path)).toString()));
    await assert.rejects(readAll(directory), { name: "InputError", message: complaint });

    const second = writing(directory, { startMs: START_MS + HOUR_MS });
    second.put("nodes", node("n"));
    await second.writer.close();
    const { reader } = await readAll(directory);
    assert.deepEqual(keysIn(reader.state, "nodes"), new Set(["n"]));
    assert.ok(reader.notes[0].startsWith(path) && complaint.test(reader.notes[0]));
  });
}

test("a name that no file holds is looked for in the last one with a state", async (t) => {
  const directory = await scratch(t);
  const { put, writer } = writing(directory);
  put("nodes", node("n"));
  await writer.close();
  fs.writeFileSync(join(directory, "bellows-2027-01-01T000000.000Z-0a-0.jsonl.gz"), "");
  const { reader } = await readAll(directory, { around: "absent" });
  assert.deepEqual(keysIn(reader.state, "nodes"), new Set(["n"]));
});

test("a decision is written within a second, and other records wait for five", async (t) => {
  const feed = writing(await scratch(t));
  const { writer, clock, state, put } = feed;
  await feed.tick();
  const flush = t.mock.method(writer, "flush");
  const [stop, counts] = [new AbortController(), []];
  clock.sleep = async () => {
    await flush.mock.calls.at(-1)?.result;
    counts.push(flush.mock.callCount());
    put("nodes", node(`n${counts.length}`));
    if (counts.length === 7) writer.take({ atMs: clock.atMs, kind: "gone", node: "n1" }, state);
    if (counts.length === 9) stop.abort();
  };
  await writer.run(stop.signal);
  await writer.close();
  assert.deepEqual(counts.slice(0, 9), [0, 0, 0, 0, 0, 1, 1, 2, 2]);
});

test("a directory without a history is refused", async (t) => {
  const directory = await scratch(t);
  await assert.rejects(readAll(directory), /holds no history/);
  await assert.rejects(readAll(join(directory, "absent")), /cannot read the history in .*ENOENT/);
  const file = join(directory, "bellows-2026-01-05T000000.000Z-0a-0.jsonl.gz");
  fs.writeFileSync(file, "");
  await assert.rejects(readAll(file), /is a file; give the directory/);
  await assert.rejects(readAll(directory), /files in .*bellows-history.* are empty or cut short/);
});

test("a directory that cannot be written is told once, and used as soon as it can be", async (t) => {
  const blocked = join(await scratch(t), "file");
  fs.writeFileSync(blocked, "");
  const feed = writing(join(blocked, "history"));
  for (let i = 0; i < 5; i++) await feed.tick(MINUTE_MS);
  assert.equal(feed.troubles.length, 1);
  assert.match(feed.troubles[0], /cannot be written to .*history: ENOTDIR: not a directory\. Scaling goes on\./);

  feed.put("nodes", node("n"));
  fs.rmSync(blocked);
  await feed.tick(MINUTE_MS);
  await feed.writer.close();
  assert.deepEqual(feed.troubles.slice(1), [undefined]);
  assert.deepEqual(keysIn((await readAll(join(blocked, "history"))).reader.state, "nodes"), new Set(["n"]));
});

test("a cap that is too small for the state is told, and nothing is left behind", async (t) => {
  const directory = await scratch(t);
  const feed = writing(directory, { maxBytes: 100 });
  await churn(feed, new Random(4, "churn"), 2);
  assert.match(feed.troubles.join(), /--history-max-size is too small/);
  assert.deepEqual(fs.readdirSync(directory), []);
});

/** Puts `replacement(write, bytes)` in the place of each write to a file. */
async function interceptWrites(t, directory, replacement) {
  const handle = await fs.promises.open(directory);
  const prototype = Object.getPrototypeOf(handle);
  await handle.close();
  const { appendFile } = prototype;
  return t.mock.method(prototype, "appendFile", function (bytes) {
    return replacement(() => appendFile.call(this, bytes), bytes);
  });
}

test("a volume that is smaller than the cap keeps the latest, and one that others fill keeps the rest", async (t) => {
  const directory = await scratch(t);
  const used = async () => (await listSegments(directory)).reduce((total, { bytes }) => total + bytes, 0);
  let roomBytes = 24 * KIB;
  await interceptWrites(t, directory, async (write, bytes) => {
    if ((await used()) + bytes.length <= roomBytes) return write();
    throw Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC", syscall: "write" });
  });
  const feed = writing(directory, { maxBytes: 40 * KIB });
  const random = new Random(5, "churn");
  await churn(feed, random, 130);
  const { reader } = await readAll(directory);
  assert.match(feed.troubles[0], /no space left/);
  assert.ok(reader.startMs > START_MS + 5 * MINUTE_MS && reader.atMs >= feed.clock.atMs - MINUTE_MS);

  roomBytes = 0;
  await churn(feed, random, 60);
  assert.ok((await used()) > 12 * KIB);
});

test("a disk that hangs is told, costs bounded memory, and leaves a gap", async (t) => {
  const directory = await scratch(t);
  const feed = writing(directory);
  await feed.tick();
  let resume;
  const hang = new Promise((resolve) => (resume = resolve));
  const writes = await interceptWrites(t, directory, (write) => hang.then(write));
  const stuck = feed.tick();
  while (writes.mock.callCount() === 0) await new Promise(setImmediate);
  feed.clock.atMs += 40 * SECOND_MS;
  for (let i = 0; i < 120_000; i++) feed.put("namespaces", { key: "a", i });
  assert.match(feed.troubles.join(), /the disk does not answer/);
  resume();
  await stuck;
  await feed.tick();
  await feed.writer.close();

  const { records, reader } = await readAll(directory);
  assert.deepEqual(changesIn(records), ["synced", "gap", "+a", "synced"]);
  assert.equal(reader.state.get("namespaces", "a").i, 119_999);
  assert.equal(feed.troubles.at(-1), undefined);
});

test("a search for a name reads only the segments around its latest life", async (t) => {
  const directory = await scratch(t);
  for (const [hour, names] of [["a"], [], [], [], ["a"], ["a"], [], []].entries()) {
    const feed = writing(directory, { startMs: START_MS + hour * HOUR_MS });
    for (const name of [...names, "aa"]) feed.state.set("nodes", name, node(name));
    await feed.tick(0);
    await feed.writer.close();
  }
  fs.writeFileSync(join(directory, segmentName(START_MS + 4.5 * HOUR_MS, "killed", 0)), "");
  const hoursRead = async (around) =>
    (await readAll(directory, { around })).of("sample").map(({ atMs }) => (atMs - START_MS) / HOUR_MS);
  assert.deepEqual(await hoursRead('"a"'), [3, 4, 5, 6]);
  assert.deepEqual(await hoursRead('"b"'), [7]);
});
