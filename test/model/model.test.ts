import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { Cluster } from "../../src/model/cluster.ts";
import { doubledMs, formatDuration, parseDurationMs } from "../../src/model/duration.ts";
import { meets, selectorOf, selects } from "../../src/model/labels.ts";
import { compilePattern } from "../../src/model/pattern.ts";
import { parseAmount, parseNanos } from "../../src/model/quantity.ts";
import { tolerates } from "../../src/model/taints.ts";
import { decodeText } from "../../src/model/text.ts";
import { pod, term } from "../support/facts.ts";

function holds(name, ...parts) {
  test(name, () => fc.assert(fc.property(...parts), { seed: 1_234_567, numRuns: 200 }));
}

describe("quantities", () => {
  const POWERS = { n: -9, u: -6, m: -3, "": 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
  const decimal = fc.constantFrom(...Object.entries(POWERS));

  holds("a decimal suffix is a power of ten", fc.bigInt(-(10n ** 9n), 10n ** 9n), decimal, (value, [suffix, power]) => {
    assert.equal(parseNanos(`${value}${suffix}`), value * 10n ** BigInt(power + 9));
    assert.equal(parseNanos(`${value}e${power}`), parseNanos(`${value}${suffix}`));
  });

  holds("a binary suffix is a power of 1024", fc.nat(7), fc.nat(5), (value, step) => {
    assert.equal(
      parseNanos(`${value}.5${"KMGTPE"[step]}i`),
      (BigInt(value * 10 + 5) << BigInt(10 * (step + 1))) * 10n ** 8n,
    );
  });

  holds("cores are exact in millicores, and a finer part rounds up", fc.nat(1e9), (micros) => {
    const text = `${Math.floor(micros / 1e6)}.${String(micros % 1e6).padStart(6, "0")}`;
    assert.equal(parseAmount("cpu", text), Math.ceil(micros / 1000));
  });

  holds("any text is a number or is refused", fc.stringMatching(/^[-+.0-9eEiKMmx ]{0,12}$/), (text) => {
    const amount = parseAmount("memory", text);
    assert.ok(amount === undefined || (Number.isInteger(amount) && /\d/.test(text) && !/[x ]/.test(text)));
  });

  test("the edges are Kubernetes' own", () => {
    const amounts = { "100m": 1, "1e3": 1000, "1E": 1e18, "+.5Ki": 512, "5.": 5, "1e-999999999": 1, "0e999999999": 0 };
    for (const [text, amount] of Object.entries(amounts)) assert.equal(parseAmount("memory", text), amount, text);
    for (const text of ["", "1K", "1ki", "1GB", "1 Gi", "Gi", "1e", "1e1.5", "1.2.3", "9".repeat(1e6)]) {
      assert.equal(parseAmount("memory", text), undefined, text.slice(0, 9));
    }
  });
});

describe("durations", () => {
  holds("what is printed reads back", fc.integer({ min: -1e12, max: 1e12 }), (ms) => {
    assert.equal(parseDurationMs(formatDuration(ms)), ms);
  });

  const part = fc.tuple(fc.nat(9999), fc.constantFrom(["ms", 1], ["s", 1000], ["m", 60_000], ["h", 3_600_000]));
  holds("parts add up in any order", fc.array(part, { minLength: 1, maxLength: 5 }), (parts) => {
    const text = parts.map(([amount, [unit]]) => `${amount}${unit}`).join("");
    assert.equal(
      parseDurationMs(text),
      parts.reduce((total, [amount, [, ms]]) => total + amount * ms, 0),
    );
  });

  holds("text is accepted exactly when Go's grammar allows it", fc.stringMatching(/^[-+]?[0-9.hms ]{0,6}$/), (text) => {
    assert.equal(parseDurationMs(text) !== undefined, /^[-+]?(0|((\d+\.?\d*|\.\d+)(h|ms?|s))+)$/.test(text));
  });

  test("a back-off doubles up to its limit, and one of zero stays zero", () => {
    const after = (firstMs) => [0, 1, 2, 5000].map((doublings) => doubledMs(firstMs, doublings, 3000));
    assert.deepEqual(after(1000), [1000, 2000, 3000, 3000]);
    assert.deepEqual(after(0), [0, 0, 0, 0]);
  });

  test("the edges are Go's own", () => {
    const spans = { "0": 0, "-0": 0, ".5s": 500, "1.h": 3_600_000, "1000µs": 1, "+1m": 60_000 };
    for (const [text, ms] of Object.entries(spans)) assert.equal(parseDurationMs(text), ms, text);
    for (const text of ["", "-", "1", "1d", "1S", ".s", "1m-1s", "3000000h"])
      assert.equal(parseDurationMs(text), undefined, text);
  });
});

// Few names, so that they collide, and among them those that every object inherits.
const key = fc.constantFrom("app", "tier", "constructor", "toString");
const value = fc.constantFrom("a", "b", "");
const labels = fc.dictionary(key, value, { noNullPrototype: true });
const requirement = fc.record({
  key,
  operator: fc.constantFrom("In", "NotIn", "Exists", "DoesNotExist"),
  values: fc.array(value, { maxLength: 3 }),
});
const selector = fc.array(requirement, { maxLength: 3 });

describe("selectors", () => {
  const OPPOSITES = { In: "NotIn", NotIn: "In", Exists: "DoesNotExist", DoesNotExist: "Exists" };

  holds("each operator is the negation of its opposite", requirement, labels, (one, given) => {
    assert.notEqual(selects([one], given), selects([{ ...one, operator: OPPOSITES[one.operator] }], given));
  });

  holds("a key exists only if the labels have it as their own", key, labels, (name, given) => {
    assert.equal(selects([{ key: name, operator: "Exists", values: [] }], given), Object.hasOwn(given, name));
  });

  holds("requirements are joined by and", selector, selector, labels, (first, second, given) => {
    assert.equal(selects([...first, ...second], given), selects(first, given) && selects(second, given));
  });

  holds("labels select every superset, and an absent selector nothing", labels, labels, (wanted, others) => {
    assert.ok(selects(selectorOf(wanted), { ...others, ...wanted }) && !selects(undefined, wanted));
  });

  const wide = fc.bigInt(-(2n ** 64n), 2n ** 64n);
  holds("Gt and Lt compare exactly, within 64 bits", wide, fc.bigInt(-1n, 1n), (bound, step) => {
    const fits = [bound, bound + step].every((number) => number >= -(2n ** 63n) && number < 2n ** 63n);
    const is = (operator) => meets({ key: "n", operator, values: [String(bound)] }, String(bound + step));
    assert.deepEqual([is("Gt"), is("Lt")], [fits && step > 0n, fits && step < 0n]);
  });
});

describe("taints", () => {
  const taint = fc.record({ key, value, effect: fc.constantFrom("NoSchedule", "PreferNoSchedule", "NoExecute") });

  holds("an exact toleration matches only its own taint", taint, taint, (one, other) => {
    const same = one.key === other.key && one.value === other.value && one.effect === other.effect;
    assert.equal(tolerates([{ ...one, operator: "Equal" }], other), same);
  });

  holds("leaving out the value, the effect and the key widens it in turn", taint, taint, (one, other) => {
    const exists = { ...one, operator: "Exists", value: "" };
    assert.equal(tolerates([exists], other), one.key === other.key && one.effect === other.effect);
    assert.equal(tolerates([{ ...exists, effect: "" }], other), one.key === other.key);
    assert.ok(tolerates([{ ...exists, effect: "", key: "" }], other));
  });
});

describe("patterns", () => {
  const atom = fc.constantFrom("a", "b", ".", "[ab]", "(a|b-)", "\\d");
  const piece = fc.tuple(atom, fc.constantFrom("", "*", "+", "?", "{2}")).map((parts) => parts.join(""));
  const source = fc.tuple(fc.constantFrom("", "^"), fc.array(piece, { maxLength: 4 }), fc.constantFrom("", "$"));

  holds("they match as JavaScript's do, unanchored", source, fc.stringMatching(/^[ab1-]{0,6}$/), (parts, text) => {
    const pattern = parts.flat().join("");
    assert.equal(compilePattern(pattern)(text), new RegExp(pattern).test(text));
  });

  test("those that would backtrack for ever come to an end", () => {
    for (const pattern of ["^(a+)+$", "^(a|aa)*$", "(.*a){20}$"])
      assert.equal(compilePattern(pattern)(`${"a".repeat(500)}!`), false);
  });

  test("what RE2 lacks, and what would fill the memory, is refused", () => {
    for (const pattern of ["(a)\\1", "a(?=b)", "(", "((a{1000}){1000}){1000}"])
      assert.throws(() => compilePattern(pattern), Error, pattern);
  });
});

describe("text", () => {
  const lines = fc.array(fc.string({ unit: "grapheme", maxLength: 5 }), { maxLength: 4 });
  holds(
    "it reads the same in any encoding and with any line ending",
    lines,
    fc.constantFrom("\n", "\r\n", "\r"),
    (parts, end) => {
      const marked = `\ufeff${parts.join(end)}`;
      const files = [Buffer.from(marked), Buffer.from(marked, "utf16le"), Buffer.from(marked, "utf16le").swap16()];
      for (const file of files) assert.equal(decodeText(file), parts.join("\n"));
    },
  );
});

describe("the cluster's indexes", () => {
  const NODES = ["n1", "n2"];
  const name = fc.constantFrom("p1", "p2", "p3", "p4");
  const spec = fc.record({
    node: fc.constantFrom(undefined, ...NODES),
    cpu: fc.constantFrom(0.1, 1),
    phase: fc.constantFrom("pending", "running", "finished"),
    daemon: fc.boolean(),
    antiAffinity: fc.constantFrom([], [term({ app: "a" })]),
    claims: fc.subarray(["c1", "c2"]),
    labels,
  });
  const steps = fc.array(fc.record({ name, spec: fc.option(spec), query: selector }), { maxLength: 20, size: "max" });
  const names = (pods) => Array.from(pods, (one) => one.name).sort((a, b) => a.localeCompare(b));

  holds("after any puts and deletes, they say what a scan of all pods says", steps, (script) => {
    const cluster = new Cluster();
    for (const { name, spec, query } of script) {
      const before = NODES.map((node) => ({
        revision: cluster.loadOf(node).revision,
        pods: [...cluster.loadOf(node).pods],
      }));
      if (spec) cluster.put("pods", pod(name, { ...spec, key: name }));
      else cluster.delete("pods", name);

      const live = [...cluster.all("pods").values()].filter((one) => one.phase !== "finished");
      const bound = live.filter((one) => one.nodeName);
      assert.deepEqual(names(cluster.unboundPods), names(live.filter((one) => !one.nodeName)));
      assert.deepEqual(
        names(cluster.boundPodsMatching(query)),
        names(bound.filter((one) => selects(query, one.labels))),
      );
      assert.deepEqual(
        names(cluster.podsUsingClaim("default/c1")),
        names(bound.filter((one) => one.volumes.some(({ claim }) => claim === "c1"))),
      );
      const repelling = [...cluster.podsWithAntiAffinity.values()].flatMap((pods) => [...pods]);
      assert.deepEqual(names(repelling), names(bound.filter((one) => one.shape.antiAffinity.length > 0)));
      NODES.forEach((node, index) => {
        const [load, here] = [cluster.loadOf(node), bound.filter((one) => one.nodeName === node)];
        assert.deepEqual(names(load.pods), names(here));
        assert.equal(
          load.requested.cpu ?? 0,
          here.reduce((total, one) => total + one.shape.requests.cpu, 0),
        );
        assert.equal(load.workloadCount, here.filter((one) => !one.traits.daemon).length);
        const { revision, pods } = before[index];
        const unchanged = pods.length === here.length && pods.every((one) => load.pods.has(one));
        assert.equal(load.revision === revision, unchanged);
      });
    }
  });
});
