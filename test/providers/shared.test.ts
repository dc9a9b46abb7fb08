import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import fc from "fast-check";
import { InputError } from "../../src/model/errors.ts";
import { childOf } from "../../src/ports/signal.ts";
import { allPages, batches, mapLimited } from "../../src/providers/shared/batch.ts";
import { TtlCache } from "../../src/providers/shared/cache.ts";
import { withDeadline } from "../../src/providers/shared/calls.ts";
import { envValue, readConfigFile } from "../../src/providers/shared/config.ts";
import {
  parseGroupOptions,
  parseLabelList,
  parseResourceList,
  parseTaintList,
} from "../../src/providers/shared/declared.ts";
import { parseDiscoveryFlag, parseNodesFlags } from "../../src/providers/shared/flags.ts";
import { refuseGrow, refuseRemove, refuseTrim, removable } from "../../src/providers/shared/guards.ts";
import { iniSection, parseIni } from "../../src/providers/shared/ini.ts";
import { attemptEach, outcomeOfFault, refused } from "../../src/providers/shared/outcome.ts";
import { OwnWrites } from "../../src/providers/shared/own-writes.ts";
import { withRepeats } from "../../src/providers/shared/repeat.ts";
import { parseTemplateTags } from "../../src/providers/shared/tags.ts";
import { buildTemplate } from "../../src/providers/shared/template.ts";
import { parseRetryAfterMs, ThrottleGate } from "../../src/providers/shared/throttle.ts";
import { temporaryFolder } from "../support/processes.ts";
import { ManualClock } from "../support/provider-context.ts";

const holds = (...property) => fc.assert(fc.property(...property), { seed: 3, numRuns: 200 });
const key = fc.stringMatching(/^[a-z][a-z0-9./-]{0,12}$/);
const value = fc.stringMatching(/^[\w.-]{0,8}$/);
const space = fc.constantFrom("", " ", "\t ");
const noise = fc.string({
  unit: fc.constantFrom(...'a1-=:,;"\\[] \n'.split(""), "NoSchedule", "Gi", "e999", "__proto__"),
});
const taint = fc.record({ key, value, effect: fc.constantFrom("NoSchedule", "PreferNoSchedule", "NoExecute") });
const plain = (data) => JSON.parse(JSON.stringify(data));

test("--nodes gives back any bounds and any name, colons included", () => {
  holds(fc.nat(1000), fc.nat(1000), fc.array(key, { minLength: 1 }), space, (min, more, parts, pad) => {
    const name = parts.join(":");
    assert.deepEqual(parseNodesFlags([`${min}${pad}:${pad}${min + more}:${name}${pad}`]), [
      { min, max: min + more, name },
    ]);
  });
});

test("a bad --nodes is refused with its value and the cause", () => {
  const cases = [
    [["1:2"], /--nodes=1:2: expected MIN:MAX:NAME/],
    [["-1:2:a"], /minimum "-1"/],
    [["1:2.5:a"], /maximum "2.5"/],
    [["3:2:a"], /minimum 3 is above the maximum 2/],
    [["1:2:a", "1:3:a"], /a is already given as 1:2/],
  ];
  for (const [values, message] of cases) assert.throws(() => parseNodesFlags(values), message);
});

test("a discovery flag keeps bare keys, and splits at the first equals sign", () => {
  assert.deepEqual(parseDiscoveryFlag("asg:tag=a:b, c=d=e,", { prefix: "asg:tag=" }), [
    ["a:b", ""],
    ["c", "d=e"],
  ]);
});

test("labels and taints read back as written, whatever the spaces", () => {
  holds(fc.dictionary(key, value), fc.array(taint), space, (labels, taints, pad) => {
    const warnings = [];
    const labelText = Object.entries(labels).map((pair) => pair.join(`${pad}=${pad}`));
    const taintText = taints.map((each) => `${each.key}${each.value && `=${each.value}`}${pad}:${pad}${each.effect}`);
    assert.deepEqual(parseLabelList(labelText.join(`,${pad}`), "here", warnings), plain(labels));
    assert.deepEqual(parseTaintList(`${taintText.join(`${pad},`)},`, "here", warnings), plain(taints));
    assert.deepEqual(warnings, []);
  });
});

test("each item of any list is either read or named in a warning", () => {
  holds(noise, (text) => {
    const [taintWarnings, warnings] = [[], []];
    const items = text.split(",").filter((item) => item.trim());
    assert.equal(parseTaintList(text, "here", taintWarnings).length + taintWarnings.length, items.length);
    const amounts = Object.values(parseResourceList(text, "here", warnings));
    assert.ok(amounts.every((amount) => Number.isFinite(amount) && amount >= 0));
    assert.ok([...taintWarnings, ...warnings].every((warning) => warning.startsWith("here")));
  });
});

test("group options are read in any letter case, and a bad one keeps its default", () => {
  const warnings = [];
  const entries = {
    "o/ScaleDownUnneededTime": " 1H ",
    "o/scaledownutilizationthreshold": "0",
    "o/ignoredaemonsetsutilization": "True",
    "o/scaledowngpuutilizationthreshold": "50",
    "o/scaledownunreadytime": "-1m",
    "o/typo": "1",
    other: "1",
  };
  const options = parseGroupOptions(entries, "o/", "tag", warnings);
  assert.deepEqual(options, { unneededMs: 3_600_000, utilizationThreshold: 0, ignoreDaemonSetsUtilization: true });
  assert.deepEqual(
    warnings.map((line) => line.split(":")[0]),
    Object.keys(entries)
      .slice(3, 6)
      .map((name) => `tag ${name}`),
  );
});

test("template tags follow the cloud's separator and its escapes", () => {
  const syntax = { prefix: "t_", separator: "_", decodeKey: (name) => name.replaceAll("_", "/") };
  const tags = { t_label_a_b: "c", t_taint_x_y: "v:1:NoSchedule", t_resources_cpu: "1.5", t_label_: "lost" };
  const warnings = [];
  assert.deepEqual(parseTemplateTags(tags, syntax, warnings), {
    labels: { "a/b": "c" },
    taints: [{ key: "x/y", value: "v:1", effect: "NoSchedule" }],
    resources: { cpu: 1500 },
    options: {},
  });
  assert.match(warnings.join(), /^tag t_label_: /);
});

test("any quoted INI value reads back, and any other text parses or names its line", () => {
  holds(noise, space, (text, pad) => {
    const ini = `; note\n[${pad}Global${pad}]\n${pad}Key${pad}=${pad}${JSON.stringify(text)}${pad}# note`;
    assert.equal(iniSection(parseIni(ini, "f"), "global").get("key"), text.trim());
    try {
      parseIni(`[a]\n${text}`, "f");
    } catch (error) {
      assert.ok(error instanceof InputError && /^f, line \d+: /.test(error.message));
    }
  });
});

test("INI sections merge, bare keys are true, and a backslash continues a line", () => {
  const sections = parseIni('[a]\nx=1\nflag\n[b "N"]\ny=2\n[A]\nx=one \\\ntwo', "f");
  assert.deepEqual(Object.fromEntries(iniSection(sections, "a")), { x: "one two", flag: "true" });
  assert.equal(sections[1].subsection, "N");
});

test("config values stay as written, and an error in the file quotes no secret", async (t) => {
  const { dir, remove } = temporaryFolder("config");
  t.after(remove);
  const read = (text) => {
    fs.writeFileSync(path.join(dir, "c"), text);
    return readConfigFile("--cloud-config", path.join(dir, "c"));
  };
  const config = await read("\uFEFFToken: 0123e4\r\nempty:\r\n");
  assert.deepEqual(
    [config.text("empty", "TOKEN"), envValue({ A: " ", B: "secret\n" }, "A", "B")],
    ["0123e4", "secret"],
  );
  for (const text of ['a: 1\ntoken: "hunter2', "token: *hunter2"]) {
    await assert.rejects(read(text), (error) => error instanceof InputError && !error.message.includes("hunter2"));
  }
});

test("the cache shares a load, expires, and can keep a value through a failure", async () => {
  const clock = new ManualClock();
  const cache = new TtlCache(clock, { ttlMs: 100, retryMs: 50, keepOnError: true });
  let loads = 0;
  const get = () => cache.get("k", async () => (++loads === 2 ? assert.fail("down") : loads));
  assert.deepEqual(await Promise.all([get(), get()]), [1, 1]);
  clock.advance(100);
  assert.deepEqual([await get(), await get(), loads], [1, 1, 2]);
  clock.advance(50);
  assert.equal(await get(), 3);
});

test("a throttle that names no time doubles its pause", async () => {
  const clock = new ManualClock();
  const gate = new ThrottleGate(clock, () => ({}));
  const pauses = [];
  while (pauses.length < 7) {
    pauses.push(
      await gate.run(() => Promise.reject(new Error("slow down"))).catch((error) => error.retryAfterMs / 1000),
    );
    clock.advance(gate.remainingMs);
  }
  assert.deepEqual(pauses, [2, 4, 8, 16, 32, 60, 60]);
});

test("Retry-After is seconds or a date", () => {
  const headers = ["3", new Date(9000).toUTCString(), "soon", ""];
  assert.deepEqual(
    headers.map((header) => parseRetryAfterMs(header, 2000)),
    [3000, 7000, undefined, undefined],
  );
});

test("only a clear refusal counts as one", async () => {
  const verdicts = [undefined, 500, 408, 429, 403, 412, 400].map((status) => outcomeOfFault({ status, message: "m" }));
  assert.equal(
    verdicts.map((each) => each.why ?? each.kind).join(),
    "unknown,unknown,unknown,throttled,denied,stale,invalid",
  );
  assert.equal(outcomeOfFault({ status: 403, code: "QuotaExceeded", message: "m" }).why, "quota");
  const partial = await attemptEach([1, 2], async (step) => (step === 2 ? refused("denied", "no") : undefined));
  assert.equal(partial.kind, "unknown");
});

test("no write that passes the guards crosses a bound or lets the cloud pick a victim", () => {
  const small = fc.nat(4);
  holds(
    small,
    small,
    small,
    small,
    fc.array(fc.constantFrom("running", "deleting"), { maxLength: 4 }),
    (min, span, target, to, states) => {
      const instances = states.map((state, i) => ({ id: `i${i}`, state }));
      const group = { id: "g", min, max: min + span, target, instances };
      const live = states.filter((state) => state === "running").length;
      const size = { from: target, to };
      assert.equal(!refuseGrow(group, size), to > target && to <= group.max);
      assert.equal(!refuseTrim(group, size), to < target && to >= Math.max(min, live));
      assert.equal(
        !refuseRemove(group, removable(group, ["i0", "i0", "other"])),
        states[0] !== "running" || target > min,
      );
      for (const refuse of [refuseGrow, refuseTrim]) {
        assert.equal(refuse(group, { from: target + 1, to }).why, "stale");
        assert.equal(refuse({ ...group, error: "down" }, size).why, "stale");
      }
    },
  );
});

test("work is cut into batches, limited in width, and paged to the end", async () => {
  assert.deepEqual(batches([1, 2, 3], 2), [[1, 2], [3]]);
  let [running, widest] = [0, 0];
  const doubled = await mapLimited([1, 2, 3, 4, 5], 2, async (n) => {
    widest = Math.max(widest, ++running);
    await tick();
    running--;
    return 2 * n;
  });
  assert.deepEqual([doubled, widest], [[2, 4, 6, 8, 10], 2]);
  const pages = { first: { items: [1], next: "b" }, b: { items: [], next: "c" }, c: { items: [2], next: "" } };
  assert.deepEqual(await allPages(async (token = "first") => pages[token]), [1, 2]);
  await assert.rejects(
    allPages(async () => pages.b),
    /repeated a page token/,
  );
});

test("an old size is a lagging read for a minute, but another writer's soon after the write has shown", () => {
  const clock = new ManualClock();
  const writes = new OwnWrites(clock);
  const after = (seconds, group, read) => clock.advance(seconds * 1000) ?? writes.size(group, read);
  for (const group of ["shown", "unseen"]) writes.record(group, { from: 1, to: 3 });
  assert.deepEqual([after(1, "shown", 3), after(5, "shown", 1), after(5, "shown", 1)], [3, 3, 1]);
  assert.deepEqual([after(40, "unseen", 1), after(0, "unseen", 7), after(10, "unseen", 1)], [3, 7, 1]);
});

test("after a write with an unknown outcome, only a repeat that the cloud applies once is sent", async () => {
  const [grow, remove] = [
    { from: 2, to: 4 },
    { from: 2, to: 1, removed: ["m"] },
  ];
  for (const [repeatable, doubted, next, kind] of [
    [true, grow, grow, "accepted"],
    [true, grow, { from: 2, to: 3 }, "refused"],
    [true, grow, { from: 4, to: 5 }, "accepted"],
    [true, remove, remove, "accepted"],
    [true, remove, grow, "refused"],
    [false, grow, grow, "refused"],
    [false, remove, remove, "refused"],
    [false, remove, { ...remove, removed: ["other"] }, "accepted"],
  ]) {
    const writes = new OwnWrites(new ManualClock(), { resize: repeatable, removal: repeatable });
    await writes.send("a", doubted, async () => ({ kind: "unknown", message: "no reply" }));
    const outcome = await writes.send("a", next, async () => ({ kind: "accepted" }));
    assert.equal(outcome.kind, kind, JSON.stringify([repeatable, doubted, next]));
  }
});

test("a stated label also sets its beta twin, and the other way round", () => {
  for (const [key, twin, stated] of [
    ["kubernetes.io/os", "beta.kubernetes.io/os", "windows"],
    ["beta.kubernetes.io/arch", "kubernetes.io/arch", "arm64"],
    ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type", "large"],
    ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone", "b"],
  ]) {
    const found = { instanceType: "small", zone: "a", betaLabels: true, capacity: {} };
    const { labels } = buildTemplate({ ...found, labels: { [key]: stated } });
    assert.deepEqual([labels[key], labels[twin]], [stated, stated]);
  }
});

test("only an increase in doubt is repeated, twice at most, and only a success ends the doubt", async () => {
  for (const [answers, wanted] of [
    [["refused"], "refused"],
    [["throttled"], "throttled"],
    [["unknown", "unknown", "accepted"], "accepted"],
    [["unknown", "refused"], "unknown"],
    [["unknown", "throttled"], "unknown"],
    [["unknown", "unknown", "unknown"], "unknown"],
  ]) {
    const clock = new ManualClock();
    const grow = withRepeats(async () => ({ kind: answers.shift() }), clock);
    const { kind } = await clock.skipSleeps(() => grow("a", { from: 0, to: 1 }, new AbortController().signal));
    assert.deepEqual([kind, answers], [wanted, []]);
  }
});

test("a call whose lease ran out while it fetched a token finds its signal aborted", async () => {
  let expired = false;
  const leading = childOf(new AbortController().signal, () => (expired ? new Error("the lease is over") : undefined));
  const seen = await withDeadline(leading.signal, 1000, async (signal) => {
    expired = true;
    return signal.aborted;
  });
  assert.equal(seen, true);
});
