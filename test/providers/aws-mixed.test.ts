// Groups in which AWS picks the instance type, and those that count in other units than machines.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { mixed, setUp } from "../support/aws.ts";

const signal = new AbortController().signal;
const [LIGHT, HEAVY] = ["m5.large", "c5.4xlarge"];
const weighted = (weights, name = "a") =>
  mixed(
    name,
    Object.entries(weights).map(([InstanceType, weight]) => ({ InstanceType, WeightedCapacity: String(weight) })),
  );
const requiring = (VCpuCount, MemoryMiB = { Min: 8192 }) =>
  mixed("a", [{ InstanceRequirements: { VCpuCount, MemoryMiB } }]);

/** The group `a`, found by a tag so that its bounds are its own. */
async function setUpGroup(t, spec, flags = {}) {
  const cloud = await setUp(t, { a: { tags: { on: "" }, ...spec } }, { pageSize: 2 });
  const run = await cloud.open({ nodes: [], nodeGroupAutoDiscovery: ["asg:tag=on"], ...flags });
  const read = async () => (await run.scan(7)).a;
  const remove = ({ id }) => run.provider.remove("a", [id], signal);
  return { ...cloud, ...run, read, remove, desired: () => cloud.account.group("a").DesiredCapacity };
}

describe("instance types", () => {
  test("all that meet the requirements are named, across pages", async (t) => {
    const { read } = await setUpGroup(t, requiring({ Min: 4, Max: 16 }));
    assert.deepEqual((await read()).instanceTypes, ["m5.xlarge", "m5a.xlarge", HEAVY, "r5.2xlarge"]);
  });

  test("when they cannot be listed, the template names none, whichever machines come and go", async (t) => {
    const { aws, account, read } = await setUpGroup(t, { ...requiring({ Min: 4 }), size: 1, picks: [HEAVY] });
    aws.faults.inject(/FromInstanceRequirements/, { kind: "deny" });
    const { template, instanceTypes } = await read();
    assert.deepEqual([template.labels["node.kubernetes.io/instance-type"], instanceTypes], [undefined, undefined]);
    account.setDesired("a", 2);
    account.settle();
    assert.deepEqual((await read()).template, template);
  });
});

describe("weights", () => {
  test("equal weights are counted in nodes, so that they never read as a shortfall", async (t) => {
    const { account, read, grow, trim, remove, desired } = await setUpGroup(t, {
      size: 8,
      max: 40,
      ...weighted({ "m5.xlarge": 4 }),
    });
    const a = await read();
    assert.deepEqual([a.target, a.instances.length, a.max], [2, 2, 10]);
    await grow("a", 2, 5);
    assert.equal(desired(), 20);
    await read();
    await trim("a", 5, 2);
    await remove(a.instances[0]);
    assert.deepEqual([(await read()).target, desired(), account.victims], [1, 4, []]);
  });

  const OVERSHOT = { size: 2, max: 40, ...weighted({ [LIGHT]: 2, [HEAVY]: 8 }) };

  test("a machine that overshoots the desired capacity counts, and can go", async (t) => {
    const { account, read, remove, desired } = await setUpGroup(t, OVERSHOT);
    const { target, min, instances } = await read();
    assert.deepEqual([target, min, instances.length], [1, 0, 1]);
    assert.equal((await remove(instances[0])).kind, "accepted");
    account.settle();
    assert.deepEqual([(await read()).target, desired(), account.machines("a")], [0, 0, []]);
  });

  test("growing by one past an overshoot adds a machine", async (t) => {
    const { account, grow } = await setUpGroup(t, OVERSHOT);
    assert.equal((await grow("a", 1, 2)).kind, "accepted");
    account.settle();
    assert.equal(account.machines("a").length, 2);
  });

  test("light machines leave room for as many heavy ones as the units allow", async (t) => {
    const { read, grow, desired } = await setUpGroup(t, { size: 16, max: 40, ...weighted({ [HEAVY]: 8, [LIGHT]: 2 }) });
    const { target, max } = await read();
    assert.deepEqual([target, max, (await grow("a", 8, 11)).kind, desired()], [8, 11, "accepted", 40]);
  });

  test("whatever AWS launches, a settled group reads as its machines, and a write does what it says", async (t) => {
    const { account, clock, open } = await setUp(t, {});
    const { provider, observe, grow } = await open({ nodeGroupAutoDiscovery: ["asg:tag=on"] });
    const read = () => {
      account.settle();
      clock.advance(120_000);
      return observe().then(({ a }) => a);
    };
    const weight = fc.integer({ min: 1, max: 8 });
    const world = fc.record({
      weights: fc.record({ [LIGHT]: weight, [HEAVY]: weight }),
      picks: fc.array(fc.constantFrom(LIGHT, HEAVY), { minLength: 30, maxLength: 30 }),
      min: fc.nat(6),
      extra: fc.nat(12),
      steps: fc.array(fc.nat(20), { minLength: 4, maxLength: 4 }),
    });
    const holds = async ({ weights, picks, min, extra, steps }) => {
      account.addGroup("a", { tags: { on: "" }, min, max: 30, size: min + extra, picks, ...weighted(weights) });
      for (const step of steps) {
        const { target, instances, ...bounds } = await read();
        assert.equal(target, instances.length);
        if (step % 3 === 0 && target < bounds.max) {
          assert.equal((await grow("a", target, target + 1)).kind, "accepted");
          assert.ok((await read()).instances.length > target);
        } else if (target > bounds.min) {
          const [victim] = instances.splice(step % target, 1);
          assert.deepEqual(await provider.remove("a", [victim.id], signal), { kind: "accepted" });
          assert.deepEqual((await read()).instances, instances);
        }
      }
      assert.deepEqual(account.victims, []);
    };
    await fc.assert(fc.asyncProperty(world, holds), { seed: 5, numRuns: 25, endOnFailure: true });
  });
});

describe("groups that count vCPUs or memory", () => {
  for (const [DesiredCapacityType, unit] of [
    ["vcpu", 4],
    ["memory-mib", 16_384],
  ]) {
    test(`${DesiredCapacityType} is turned into nodes and back`, async (t) => {
      const spec = { DesiredCapacityType, max: 100 * unit, ...requiring({ Min: 4, Max: 4 }, { Min: 16_384 }) };
      const { account, read, grow, remove, desired } = await setUpGroup(t, spec);
      assert.deepEqual([(await read()).max, (await grow("a", 0, 8)).kind, desired()], [100, "accepted", 8 * unit]);
      account.settle();
      const { target, instances } = await read();
      assert.deepEqual([target, instances.length], [8, 8]);
      await remove(instances[0]);
      assert.deepEqual([(await read()).target, desired()], [7, 7 * unit]);
    });
  }

  test("memory is never counted by a guess, since a wrong sum would make AWS end a machine", async (t) => {
    const spec = { DesiredCapacityType: "memory-mib", size: 16_384, max: 99_999, ...requiring({ Min: 4, Max: 4 }) };
    const { read, grow } = await setUpGroup(t, spec, { awsUseStaticInstanceList: true });
    assert.match((await read()).error, /memory-mib.*m5a\.xlarge.*DescribeInstanceTypes/);
    assert.equal((await grow("a", 0, 1)).kind, "refused");
  });
});
