import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import fc from "fast-check";
import { FLAGS_PAGE, flagsPage } from "../../docs/generate.ts";
import { helpText } from "../../src/cli/flags/help.ts";
import { noticesAbout, parseFlags } from "../../src/cli/flags/parse.ts";
import { FLAGS, TOPICS } from "../../src/cli/flags/table.ts";
import { InputError } from "../../src/model/errors.ts";
import { UPSTREAM_FLAGS } from "./upstream-flags.ts";

const SEEDED = { seed: 20_240_611, numRuns: 200 };
const NAMES = Object.keys(FLAGS);
const parse = (line) => parseFlags(line.split(" "));
const notices = (line) => [...noticesAbout(parse(line))];

describe("the table", () => {
  const upstream = Object.entries(UPSTREAM_FLAGS).flatMap(([flagClass, text]) =>
    text
      .trim()
      .split(/\s+/)
      .map((entry) => [flagClass, ...entry.split("=")]),
  );

  test("has every flag of Cluster Autoscaler, in its class and with its default, but for the expander", () => {
    for (const [flagClass, name, fallback] of upstream) {
      const given = parseFlags([`--${name}=${fallback}`]);
      assert.equal(FLAGS[name].class, flagClass, name);
      if (name !== "expander") assert.deepEqual(given[name], parseFlags([])[name], name);
    }
    assert.deepEqual(parseFlags([]).expander, []);
  });

  test("marks all other flags as Bellows's own", () => {
    const known = new Set(upstream.map(([, name]) => name));
    assert.deepEqual(
      NAMES.filter((name) => !known.has(name)),
      NAMES.filter((name) => FLAGS[name].class === "bellows"),
    );
  });

  test("shows each flag once in the help", () => {
    const shown = [...helpText(TOPICS).matchAll(/^ {2}--([\w-]+)/gm)].map(([, name]) => name);
    assert.deepEqual(shown, NAMES);
  });

  test("mentions only flags that exist", () => {
    for (const { help } of Object.values(FLAGS)) {
      for (const [, name] of help.matchAll(/--([a-z-]+)/g)) assert.ok(name in FLAGS, name);
    }
  });

  test("is what docs/flags.md shows (run docs/generate.ts if not)", () => {
    assert.equal(fs.readFileSync(FLAGS_PAGE, "utf8"), flagsPage());
  });
});

describe("syntax", () => {
  const cases = [
    ["a value may be the next argument", "--scan-interval 1m", "scan-interval", 60_000],
    ["the next argument is the value even if it looks like a flag", "--cluster-name --regional", "regional", false],
    [
      "a negative number may be the next argument",
      "--expendable-pods-priority-cutoff -5",
      "expendable-pods-priority-cutoff",
      -5,
    ],
    ["an underscore is a dash", "--log_file=a_b", "log-file", "a_b"],
    [
      "a value keeps its equals signs",
      "--node-group-auto-discovery=asg:tag=a=b,c",
      "node-group-auto-discovery",
      ["asg:tag=a=b,c"],
    ],
    ["a bare switch is true", "--regional", "regional", true],
    ["a switch takes no separate value", "--regional false", "regional", true],
    ["a switch takes Go's spellings", "--leader-elect=F", "leader-elect", false],
    ["the last value wins", "--namespace=a --namespace=b", "namespace", "b"],
    ["a repeatable flag appends", "--nodes=1:2:a --nodes 0:1:b", "nodes", ["1:2:a", "0:1:b"]],
    [
      "a list splits and appends",
      "--bypassed-scheduler-names=a,b --bypassed-scheduler-names=c",
      "bypassed-scheduler-names",
      ["a", "b", "c"],
    ],
    [
      "an expander chain is replaced, not appended to",
      "--expander=price --expander=priority,random",
      "expander",
      ["priority", "random"],
    ],
    ["two dashes end the flags", "-- --regional --nonsense", "regional", false],
    ["-v=4", "-v=4", "v", 4],
    ["-v4", "-v4", "v", 4],
    ["-v 4", "-v 4", "v", 4],
    ["-h asks for help", "-h", "help", true],
    ["a leading zero is octal", "--max-nodes-total=010", "max-nodes-total", 8],
    ["Helm's exponent is a whole number", "--max-nodes-total=1.5e+06", "max-nodes-total", 1_500_000],
    ["so is a negative one", "--expendable-pods-priority-cutoff=-1e+06", "expendable-pods-priority-cutoff", -1_000_000],
    ["a severity is a name in any case", "--stderrthreshold=warning", "stderrthreshold", 1],
    ["or a digit", "--stderrthreshold=2", "stderrthreshold", 2],
    ["an IPv6 address is in brackets", "--address=[::1]:80", "address", { host: "::1", port: 80 }],
  ];
  for (const [name, line, flag, want] of cases) test(name, () => assert.deepEqual(parse(line)[flag], want));

  test("a whole number reads the same in every base", () => {
    const bases = fc.constantFrom(["", 10], ["0x", 16], ["0o", 8], ["0", 8], ["0b", 2]);
    fc.assert(
      fc.property(fc.maxSafeInteger(), bases, (value, [prefix, radix]) => {
        const text = `${value < 0 ? "-" : ""}${prefix}${Math.abs(value).toString(radix)}`;
        assert.equal(parseFlags([`--max-nodes-total=${text}`])["max-nodes-total"], value);
      }),
      SEEDED,
    );
  });

  test("any text survives as a value, attached or apart", () => {
    fc.assert(
      fc.property(fc.string({ unit: "binary" }), (text) => {
        assert.equal(parseFlags([`--cluster-name=${text}`])["cluster-name"], text);
        assert.equal(parseFlags(["--cluster_name", text])["cluster-name"], text);
      }),
      SEEDED,
    );
  });

  test("any command line parses or is refused as bad input", () => {
    const value = fc.oneof(fc.string(), fc.stringMatching(/^[-+0-9a-fxms.:,=_]{0,8}$/));
    const flag = fc.tuple(fc.constantFrom(...NAMES, "__proto__", "constructor", "given"), value);
    const argument = fc.oneof(
      flag.map(([name, text]) => `--${name}=${text}`),
      value,
      value.map((text) => `-${text}`),
    );
    fc.assert(
      fc.property(fc.array(argument, { maxLength: 3 }), (args) => {
        try {
          assert.ok(!Object.values(parseFlags(args)).some(Number.isNaN));
        } catch (error) {
          assert.ok(error instanceof InputError, error);
          assert.match(error.message, /--\w/);
        }
      }),
      { ...SEEDED, numRuns: 100 },
    );
  });
});

describe("mistakes", () => {
  const cases = [
    ["--scan-intervall=1s", /unknown flag --scan-intervall; did you mean --scan-interval\?/],
    ["--unneeded-time=1m", /did you mean --scale-down-unneeded-time\?/],
    ["--blocking-system-pod-disruption-timeout=1m", /did you mean --blocking-system-pod-distruption-timeout\?/],
    ["-logtostderr", /unknown flag -logtostderr; did you mean --logtostderr\?/],
    ["-vmodule=a=1", /did you mean --vmodule\?/],
    ["--scan-interval", /--scan-interval needs a value \(duration\)/],
    ["--scan-interval=10", /--scan-interval: "10" is not a duration such as/],
    ["--scan-interval=0", /--scan-interval: "0" is not longer than zero/],
    ["--scale-down-unneeded-time=-1m", /--scale-down-unneeded-time: "-1m" is negative/],
    ["--regional=yes", /--regional: "yes" is not true or false/],
    ["--max-nodes-total=1.5", /--max-nodes-total: "1.5" is not a whole number/],
    ["--max-nodes-total=09", /is not a whole number/],
    ["--max-nodes-total=1e+30", /is too large/],
    ["--scale-down-utilization-threshold=50%", /--scale-down-utilization-threshold: "50%" is not a number/],
    ["--consolidate-min-saving=10", /is not between 0 and 1/],
    ["--cores-total=10", /--cores-total: "10" is not of the form min:max/],
    ["--memory-total=9:1", /--memory-total: "9:1" has a minimum above its maximum/],
    ["--gpu-total=0:4", /is not of the form type:min:max/],
    ["--expander=least-wast", /--expander: "least-wast" is not one of .*; did you mean least-waste\?/],
    ["--expander=price,price", /names an expander twice/],
    ["--expander=random,price", /has an expander after random/],
    ["--expander=grpc", /--expander=grpc needs --grpc-expander-url/],
    ["--address=8085", /--address: "8085" is not of the form host:port/],
    ["--leader-elect-resource-lock=endpoints", /"endpoints" is not one of leases/],
    ["--leader-elect-lease-duration=5s", /must be longer than --leader-elect-renew-deadline/],
    ["--leader-elect-retry-period=9s", /must be over 1.2 times --leader-elect-retry-period/],
    ["--drain-priority-config=0:60,0:30", /names a priority twice/],
    ["--drain-priority-config=0:60 --max-graceful-termination-sec=30", /give only one/],
    ["--allowed-scheduler-names=a --bypassed-scheduler-names=b", /b is not among --allowed-scheduler-names/],
  ];
  for (const [line, message] of cases) {
    test(`${line} is refused, and says why`, () => assert.throws(() => parse(line), { name: "InputError", message }));
  }

  test("a flag with one letter lost is recognised", () => {
    const long = NAMES.filter((name) => name.length > 8);
    fc.assert(
      fc.property(fc.constantFrom(...long), fc.nat(), (name, at) => {
        const typed = name.slice(0, at % name.length) + name.slice((at % name.length) + 1);
        assert.throws(() => parseFlags([`--${typed}`]), { message: new RegExp(`did you mean --${name}\\?`) });
      }),
      { ...SEEDED, numRuns: 40 },
    );
  });
});

describe("notices", () => {
  test("a chart's usual flags earn none", () => {
    assert.deepEqual(notices("--logtostderr=true --stderrthreshold=info --v=4 --enable-proactive-scaleup=false"), []);
  });

  test("each flag without effect earns one, however often it is given", () => {
    for (const [name, { support, fallback }] of Object.entries(FLAGS)) {
      if (support !== "inert") continue;
      const told = notices(`--${name}=${fallback} --${name}=${fallback}`);
      assert.equal(told.length, 1, name);
      assert.ok(told[0].startsWith(`--${name} has no effect. `), name);
    }
  });

  const cases = [
    ["--scale-down-enabled false", /"false" belongs to no flag.*--flag=false/],
    ["--balancing-label=a --balancing-ignore-label=b", /--balancing-ignore-label has no effect/],
    ["--log-file=x", /without --logtostderr=false/],
    ["--scale-down-utilization-threshold=50", /is a share from 0 to 1/],
  ];
  for (const [line, message] of cases) test(`${line} earns one`, () => assert.match(notices(line).join(), message));
});
