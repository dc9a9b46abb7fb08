import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { Semver } from "../../src/model/semver.ts";
import { DELETION_TAINT } from "../../src/model/taints.ts";
import { classify } from "../../src/scheduling/classes.ts";
import { compile } from "../../src/scheduling/devices/cel.ts";
import { awaitsCel, loadCel } from "../../src/scheduling/devices/selectors.ts";
import { allocated, device, deviceClass, GPU, resourceClaim, resourceSlice } from "../support/devices.ts";
import { taint } from "../support/facts.ts";
import { plain, using, worldOf } from "./device-world.ts";

const NUMA = "example.com/numa";
const OWN = `device.attributes["${GPU}"]`;
const inNuma = (...domains) => domains.map((numa) => device({ [NUMA]: numa }));

test("the CEL library is wanted only once there is a claim, or a resource that devices serve", async () => {
  assert.equal(awaitsCel(worldOf([resourceSlice("a", plain(1))]).state), false);
  assert.equal(awaitsCel(worldOf([deviceClass(GPU, "example.com/gpu")]).state), true);
  const { state } = worldOf([resourceClaim("c", [{}])]);
  assert.equal(awaitsCel(state), true);
  await loadCel();
  assert.equal(awaitsCel(state), false);
});

describe("a selector", () => {
  const attributes = { model: "A100", index: 3, fast: true, cuda: { version: "8.0.1" }, [NUMA]: 1 };
  const evaluate = (source) => compile(source)({ driver: GPU, attributes, capacity: { memory: "40Gi" } }).result;
  const memory = `device.capacity["${GPU}"].memory`;
  const hundred = JSON.stringify(Array.from({ length: 100 }, (_, i) => i));
  const doubling = (grow) => `cel.bind(a, "xx", ${`cel.bind(a, ${grow}, `.repeat(60)}a == a${")".repeat(61)}`;

  for (const source of [
    `${OWN}.model == 'A100' && ${OWN}.index + 1 == 2 * (5 - 3) && ${OWN}.fast`,
    `device.attributes["example.com"].numa == 1 // a comment`,
    `has(${OWN}.model) && !has(${OWN}.absent) && !has(device.attributes["no.such"].model)`,
    `!("no.such" in device.attributes) && size(device.attributes["no.such"]) == 0 && has(device.driver)`,
    `${OWN}.?absent.orValue(7) == 7 && ${OWN}[?"index"].hasValue() && optional.of(1).value() == 1`,
    `${OWN}.absent == 1 || true`,
    `${OWN}.model.matches(r"(?i)^a\\d+$") && matches("x", "[[:alpha:]]")`,
    `!"${"a".repeat(60)}!".matches("^(a+)+$")`,
    `${OWN}.all(name, name.size() > 3) && [1, 2].map(n, n > 1, -n) == [-2] && {"k": 1.5}.k > 1.0`,
    `(${OWN}.index > 2 ? "big" : "small") == """big""" && type(${OWN}.model) == string && 1u < 0x2u`,
    `${memory} == quantity("40960Mi") && ${memory} != quantity("40G") && ${memory}.isGreaterThan(quantity("40G"))`,
    `${memory}.add(1).sub(quantity("40Gi")).asInteger() == 1 && !quantity("1500m").isInteger() && !isQuantity("1GB")`,
    `sign(quantity("-1")) == -1 && quantity("1500m").asApproximateFloat() == 1.5`,
    `${OWN}.cuda.isLessThan(semver("10.0.0")) && ${OWN}.cuda.patch() == 1 && ${OWN}.cuda == semver("8.0.1+b")`,
    `semver("v08", true) == semver("8.0.0") && !isSemver("v8") && isSemver("8.1", true)`,
    `"a-b".replace("-", "$&") == "a$&b" && "ab".charAt(1) == "b" && [3, 1].min() + [3, 1].max() == [3, 1].sum()`,
  ]) {
    test(`holds: ${source}`, () => assert.equal(evaluate(source), true));
  }

  for (const [what, source, fault] of [
    ["a missing attribute", `${OWN}.absent == 1`, /No such key: absent$/],
    ["an inherited name", `${OWN}.constructor == 1`, /No such key/],
    ["bad syntax", "device.driver ==", /Unexpected/],
    ["an unknown function", `url("x").getHost() == ""`, /url/],
    ["a result that is no truth value", `${OWN}.model`, /neither true nor false/],
    ["a bad quantity", `quantity("1GB") == ${memory}`, /"1GB" is no quantity/],
    ["a backreference", `"aa".matches(r"(a)\\1")`, /escape/],
    ["a time", `duration("1s") > duration("0s")`, /duration\(\) is not supported/],
    ["nested loops", `${`${hundred}.all(n, `.repeat(6)}true${")".repeat(6)} || true`, /too costly/],
    ["text that doubles", doubling("a + a"), /too costly/],
    ["a list that doubles", doubling("[a, a]"), /too costly/],
    ["a vast pattern", `"${"a".repeat(4000)}".matches("${"a{1000}".repeat(500)}")`, /too costly/],
    ["an overlong source", `${"true && ".repeat(2000)}true`, /longer than/],
  ]) {
    test(`with ${what} has no answer, and says why`, () => assert.match(evaluate(source), fault));
  }

  test("orders versions as the standard does", () => {
    const rising = ["alpha", "alpha.1", "alpha.beta", "beta.2", "beta.11", "rc.1"].map((pre) => `1.0.0-${pre}`);
    const versions = [...rising, "1.0.0", "1.9.0", "1.10.0"].map((text) => Semver.parse(text));
    for (const [i, a] of versions.entries()) {
      for (const [j, b] of versions.entries()) assert.equal(Number(a.compareTo(b)), Math.sign(i - j));
    }
  });
});

describe("a claim", () => {
  const match = [{ matchAttribute: NUMA }];
  const broken = { taints: [{ key: "broken", effect: "NoSchedule" }] };
  const many = inNuma(...Array.from({ length: 64 }, (_, i) => (i < 31 ? 0 : 1)));

  for (const [behaviour, devices, requests, constraints, refusal] of [
    ["gets as many devices as it asks for", plain(2), [{ count: 2 }]],
    ["gets no more than there are", plain(2), [{ count: 3 }], [], /needs 3 matching devices .* finds 2 free/],
    ["gets no device twice", plain(2), [{ count: 2 }, {}], [], /all of the pod's requests together/],
    [
      "leaves a rare device to the request that needs it",
      inNuma(0, 1),
      [{}, { where: 'device.attributes["example.com"].numa == 0' }],
    ],
    ["falls back on an alternative", plain(1), [[{ count: 2 }, {}]]],
    ["says when no alternative fits", plain(1), [[{ count: 3 }, { count: 2 }]], [], /no alternative fits/],
    ["finds devices that match among many that do not", many, [{ count: 32 }], match],
    ["refuses devices that differ", inNuma(0, 1, "0"), [{ count: 2 }], match, /constraint on example.com\/numa/],
    ["finds devices that differ", inNuma(0, 0, 1), [{ count: 2 }], [{ distinctAttribute: NUMA }]],
    ["for all devices needs one", [], [{ count: "all" }], [], /finds none free/],
    ["holds at most 32 devices", many, [{ count: 33 }], [], /too few/],
    ["keeps off a tainted device", [device({}, {}, broken)], [{}], [], /finds none free/],
    ["may tolerate a taint", [device({}, {}, broken)], [{ tolerations: [{ key: "broken", operator: "Exists" }] }]],
    ["needs its class", plain(1), [{ driver: "tpu" }], [], /DeviceClass tpu, which does not exist/],
    [
      "with a failing selector gets no alternative",
      plain(1),
      [[{ where: `${OWN}.x` }, {}]],
      [],
      /evaluated: No such key: x/,
    ],
    [
      "names a field that is not modelled",
      plain(1),
      [{ derivedAttributes: [{}] }],
      [],
      /uses derivedAttributes, which/,
    ],
    [
      "names such a field of a device",
      [device({}, {}, { nodeAllocatableResources: { cpu: {} } })],
      [{}],
      [],
      /devices with nodeAllocatableResources, which Bellows does not model/,
    ],
    ["names a list attribute", [{ attributes: { numa: { ints: [0] } } }], [{}], [], /attributes of type ints/],
    ["gives up an endless search", plain(31), [{ count: 16 }, { count: 16 }], [], /too many combinations/],
  ]) {
    test(behaviour, () => {
      const { simulation, a } = worldOf([resourceSlice("a", devices), resourceClaim("c", requests, constraints)]);
      const misfit = simulation.check(using("p", "c"), a);
      if (refusal) assert.match(misfit.detail, refusal);
      else assert.equal(misfit, undefined);
    });
  }

  test("is met exactly when some choice of devices meets it", () => {
    const numa = fc.integer({ min: 0, max: 2 });
    const request = fc.record({ count: fc.integer({ min: 1, max: 2 }), not: numa });
    const isMet = (free, [wanted, ...rest], same, chosen) =>
      wanted === undefined ||
      free.some(
        (each, i) =>
          each !== wanted && (!same || each === (chosen ?? each)) && isMet(free.toSpliced(i, 1), rest, same, each),
      );
    const inputs = [fc.array(numa, { maxLength: 6 }), fc.array(request, { minLength: 1, maxLength: 3 }), fc.boolean()];
    const agrees = (domains, requests, same) => {
      const asked = requests.map(({ count, not }) => ({
        count,
        where: `device.attributes["example.com"].numa != ${not}`,
      }));
      const { simulation, a } = worldOf([
        resourceSlice("a", inNuma(...domains)),
        resourceClaim("c", asked, same ? match : []),
      ]);
      const singles = requests.flatMap(({ count, not }) => Array.from({ length: count }, () => not));
      return simulation.fits(using("p", "c"), a) === isMet(domains, singles, same);
    };
    fc.assert(fc.property(...inputs, agrees), { seed: 1, numRuns: 300 });
  });

  test("that cannot be read fits nowhere", () => {
    const { simulation, a } = worldOf([resourceClaim("c", [{}])], { unread: ["resourceslices"] });
    assert.match(simulation.check(using("p", "c"), a).detail, /cannot list resourceslices/);
  });
});

describe("devices", () => {
  const slices = [resourceSlice("a", plain(1)), resourceSlice("b", plain(1))];
  const claims = ["c", "d"].map((name) => resourceClaim(name, [{}]));
  const heldBy = (...pods) =>
    allocated(
      claims[0],
      "a",
      ["d0"],
      pods.map(({ key }) => key),
    );

  test("that a placed pod takes are shared by its claim, kept from others, and free after a rollback", () => {
    const { simulation, a, b } = worldOf([...slices, ...claims]);
    const fits = () =>
      [
        [using("q", "c"), a],
        [using("q", "c"), b],
        [using("r", "d"), a],
      ].map((pair) => simulation.fits(...pair));
    const mark = simulation.mark();
    simulation.assumePod(using("p", "c"), a);
    assert.deepEqual(fits(), [true, false, false]);
    simulation.rollback(mark);
    assert.deepEqual(fits(), [true, true, true]);
  });

  test("of a shared claim move only with the last of its pods", () => {
    const pods = ["p", "q"].map((name) => using(name, "c", { node: "a" }));
    const { simulation, a, b } = worldOf([...slices, heldBy(...pods)], { pods });
    simulation.taint(a, taint(DELETION_TAINT));
    simulation.removePod(pods[0], a);
    assert.match(simulation.check(pods[0], b).detail, /tied to devices on another node/);
    simulation.removePod(pods[1], a);
    assert.ok(simulation.fits(pods[0], b));
  });

  test("are not freed by preemption, but are by the end of their pod", () => {
    const victim = using("p", "c", { node: "a" });
    const objects = [...slices, heldBy(victim), claims[1]];
    const { simulation, a } = worldOf(objects, { pods: [victim] });
    simulation.removePod(victim, a);
    assert.equal(simulation.fits(using("q", "d"), a), false);
    const after = worldOf(objects);
    assert.ok(after.simulation.fits(using("q", "d"), after.a));
  });

  test("make pods alike only when their claims are equal and their own", () => {
    const more = [resourceClaim("two", [{ count: 2 }]), resourceClaim("shared", [{}])];
    const pods = ["c", "d", "two", "shared", "shared"].map((claim, i) => using(`p${i}`, claim));
    const classes = classify(worldOf([...claims, ...more]).state, pods);
    assert.deepEqual(
      classes.map((alike) => alike.map(({ name }) => name).join()),
      ["p0,p1", "p2", "p3,p4"],
    );
  });
});
