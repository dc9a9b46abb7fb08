import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { GIB } from "../../src/model/quantity.ts";
import { createProvider } from "../../src/providers/azure/index.ts";
import { FakeAzure, SPOT_STOCK_OUT, STOCK_OUT } from "../fakes/azure.ts";
import { FIRST_DEPLOYMENT } from "../fakes/azure-agent-pools.ts";
import { CLUSTER_KEY, prefixOf } from "../fakes/azure-arm-template.ts";
import { ManualClock, providerContext, recordingLog, scratchFile } from "../support/provider-context.ts";
import { idleCallsPerMinute, providerContract, verdict } from "../support/provider-contract.ts";

const { signal } = new AbortController();
const MINUTE_MS = 60_000;
const idsOf = (pools, name) => pools.names(name).map((machine) => `${name}/${machine}`);
const envOf = (azure) => ({ ...azure.env, ...azure.agentPools.env, AZURE_RETAIL_PRICES_URL: "off" });

providerContract(
  "azure, availability sets",
  async (groups, clock) => {
    const azure = await FakeAzure.start();
    const pools = azure.agentPools;
    azure.pageSize = 3;
    for (const { name, size } of groups) pools.add(name, { size });
    const nodes = groups.map(({ name, min, max }) => `${min}:${max}:${name}`);
    return {
      provider: await createProvider(providerContext({ flags: { nodes }, env: envOf(azure), clock })),
      faults: azure.faults,
      target: pools.target,
      machines: (name) => idsOf(pools, name),
      settle: () => pools.settle(),
      resize: (name, target) => pools.addMachines(name, pools.target(name), target),
      stockOut: (name) => void (pools.pools.get(name).launchError = { ...STOCK_OUT, at: "machine" }),
      fallBack: (name) => void (pools.pools.get(name).launchError = SPOT_STOCK_OUT),
      breakGroup(name) {
        pools.pools.delete(name);
        pools.writeParameters();
      },
      freezeReads: () => pools.freezeReads(),
      close() {
        azure.close();
        assert.deepEqual([azure.server.surprises, pools.overwritten], [[], []]);
      },
    };
  },
  {},
  ["fallBack"],
);

/** A fake with these pools. The verbs act on pool `a`, and no test may redeploy what exists. */
async function setUp(t, specs) {
  const azure = await FakeAzure.start();
  const pools = azure.agentPools;
  t.after(() => {
    azure.close();
    assert.deepEqual([azure.server.surprises, pools.overwritten], [[], []]);
  });
  for (const [name, spec] of Object.entries(specs)) pools.add(name, spec);
  const [clock, log] = [new ManualClock(), recordingLog()];
  async function start(env = {}, flags = {}) {
    flags = { nodes: Object.keys(specs).map((name) => `0:200:${name}`), ...flags };
    const provider = await createProvider(providerContext({ flags, env: { ...envOf(azure), ...env }, clock, log }));
    t.after(() => provider.close());
    return {
      provider,
      scan: async (afterMs = 10_000) => {
        clock.advance(afterMs);
        return (await provider.observe(signal))[0];
      },
      grow: async (from, to) => verdict(await provider.grow("a", { from, to }, signal)),
      trim: async (from, to) => verdict(await provider.trim("a", { from, to }, signal)),
      remove: async (...ids) => verdict(await provider.remove("a", ids, signal)),
    };
  }
  const numbers = (pool = "a") =>
    pools.names(pool).map((name) => Number(name.slice(prefixOf(pool, specs[pool]).length)));
  return { azure, pools, clock, log, start, numbers };
}

describe("growing", () => {
  for (const windows of [false, true]) {
    test(`${windows ? "Windows" : "Linux"} machines are numbered past the highest, and no other pool's return`, async (t) => {
      const { pools, start, numbers } = await setUp(t, { a: { size: 1, windows }, b: { size: 3 } });
      pools.addMachines("a", 104, 105);
      pools.machines = pools.machines.filter(({ name }) => name !== `${prefixOf("b")}1`);
      assert.equal(await (await start()).grow(2, 4), "accepted");
      pools.settle();
      assert.deepEqual(
        [numbers(), numbers("b")],
        [
          [0, 104, 105, 106],
          [0, 2],
        ],
      );
    });
  }

  test("a deployment under way counts, also after a restart, and the next does not overlap it", async (t) => {
    const { pools, start, numbers } = await setUp(t, { a: { size: 1 } });
    await (await start()).grow(1, 3);
    const { scan, grow, trim } = await start();
    assert.equal((await scan(20 * MINUTE_MS)).target, 3);
    assert.deepEqual([await trim(3, 1), await grow(3, 4)], ["stale", "accepted"]);
    pools.settle();
    assert.deepEqual([numbers(), (await scan()).target], [[0, 1, 2, 3], 4]);
  });

  test("machines that are listed late still count", async (t) => {
    const { pools, start } = await setUp(t, { a: {} });
    const { scan, grow } = await start();
    await grow(0, 2);
    pools.settle();
    const late = pools.machines.splice(0);
    assert.equal((await scan()).target, 2);
    pools.machines.push(...late);
    assert.deepEqual([(await scan()).target, (await scan()).instances.length], [2, 2]);
  });

  test("a part fill names Azure's cause, and the next try reuses the numbers and so the interfaces", async (t) => {
    const { pools, start, numbers } = await setUp(t, { a: { launchError: { ...STOCK_OUT, after: 1 } } });
    const { scan, grow } = await start();
    await grow(0, 3);
    pools.settle();
    const { target, shortfallFailure } = await scan();
    assert.deepEqual(
      [target, shortfallFailure],
      [1, { kind: "capacity", code: STOCK_OUT.code, message: STOCK_OUT.message }],
    );
    assert.equal(
      (await (await start()).scan()).shortfallFailure,
      undefined,
      "an old failure is no news after a restart",
    );
    pools.pools.get("a").launchError = undefined;
    await grow(1, 3);
    pools.settle();
    assert.deepEqual(numbers(), [0, 1, 2]);
  });

  test("a quota that fails the preflight is a refusal", async (t) => {
    const launchError = { code: "QuotaExceeded", message: "It would exceed the cores quota.", at: "write" };
    const { grow, scan } = await (await setUp(t, { a: { launchError } })).start();
    assert.deepEqual([await grow(0, 1), (await scan()).target], ["quota", 0]);
  });

  test("a deployment is accepted even if the first poll is refused", async (t) => {
    const { azure, start } = await setUp(t, { a: {} });
    azure.faults.inject(/^GET deployments NAME/, { kind: "deny" });
    assert.deepEqual([await (await start()).grow(0, 1), azure.faults.count(/^GET deployments NAME/)], ["accepted", 1]);
  });

  test("a deployment that never arrived blocks the next for a minute", async (t) => {
    const { azure, clock, start } = await setUp(t, { a: {} });
    const { grow } = await start();
    azure.faults.inject("writes", { kind: "outage" }, 1);
    assert.deepEqual([await grow(0, 1), await grow(0, 1)], ["unknown", "stale"]);
    clock.advance(MINUTE_MS);
    assert.equal(await grow(0, 1), "accepted");
  });

  test("only the autoscaler's oldest finished deployments leave the history", async (t) => {
    const { pools, start } = await setUp(t, { a: {} });
    const names = [
      "by-hand",
      "cluster-autoscaler-1",
      "cluster-autoscaler-2",
      "cluster-autoscaler-3",
      "cluster-autoscaler-4",
    ];
    const states = ["Succeeded", "Running", "Failed", "Succeeded", "Succeeded"];
    pools.deployments = names.map((name, day) => ({
      name,
      state: states[day],
      timestamp: `2026-01-0${day + 1}T00:00:00Z`,
    }));
    await (await start({ AZURE_MAX_DEPLOYMENT_COUNT: "1" })).grow(0, 1);
    assert.deepEqual(
      pools.deployments.slice(0, -1).map(({ name }) => name),
      [names[0], names[1], names[4]],
    );
  });
});

describe("shrinking", () => {
  test("the interface and the system disk go after the machine, and its name rests", async (t) => {
    const { pools, start, numbers } = await setUp(t, { a: { size: 2 } });
    const { scan, remove, grow } = await start();
    await remove(idsOf(pools, "a")[1]);
    for (let minute = 0; minute < 3; minute++) assert.equal((await scan(MINUTE_MS)).target, 1);
    assert.equal(pools.parts.size, 4);
    pools.reservesInterfaces = true;
    pools.settle();
    await scan();
    assert.equal(pools.parts.size, 3);
    pools.reservesInterfaces = false;
    await scan(MINUTE_MS);
    assert.deepEqual([...pools.parts], pools.machines[0].parts);
    await grow(1, 2);
    pools.settle();
    assert.deepEqual(numbers(), [0, 2]);
  });

  test("a part that cannot be deleted is named in the end", async (t) => {
    const { pools, log, start } = await setUp(t, { a: { size: 1 } });
    const { scan, remove } = await start();
    pools.reservesInterfaces = true;
    await remove(...idsOf(pools, "a"));
    pools.settle();
    for (let round = 0; round < 6; round++) await scan(10 * MINUTE_MS);
    assert.equal(log.lines.filter((line) => /^warn: .*nic-0 is left over.*NicReserved/.test(line)).length, 1);
  });

  test("a machine whose deletion failed counts again, and keeps its parts", async (t) => {
    const { pools, start } = await setUp(t, { a: { size: 1 } });
    const { scan, remove } = await start();
    await remove(...idsOf(pools, "a"));
    pools.machines[0].state = "Failed";
    assert.deepEqual([(await scan()).target, (await scan(MINUTE_MS)).target, pools.parts.size], [0, 1, 2]);
  });

  test("another cluster's pool of the same name is left alone, as is a machine that lost its tag", async (t) => {
    const { pools, start } = await setUp(t, { a: { size: 3 } });
    Object.assign(pools.machines[1], {
      name: "k8s-a-27182818-9",
      tags: { poolName: "a", resourceNameSuffix: "27182818" },
    });
    pools.machines[2].tags = {};
    const { scan, remove, grow } = await start();
    await remove("a/k8s-a-27182818-9");
    assert.deepEqual([(await scan()).target, await grow(1, 2)], [1, "accepted"]);
    pools.settle();
    assert.deepEqual(pools.names("a"), [`${prefixOf("a")}0`, "k8s-a-27182818-9", `${prefixOf("a")}3`]);
  });
});

describe("set-up", () => {
  test("an empty pool's next node comes from the template and the parameters", async (t) => {
    const tags = { "k8s.io_cluster-autoscaler_node-template_taint_team": "ml:NoSchedule" };
    const { start } = await setUp(t, { a: { sku: "Standard_E4s_v5", windows: true, tags } });
    const { template, warnings } = await (await start()).scan();
    assert.deepEqual(
      [template.capacity, warnings],
      [{ cpu: 4000, memory: 32 * GIB, "ephemeral-storage": 64 * GIB, pods: 110 }, []],
    );
    assert.deepEqual(
      [template.labels.agentpool, template.labels["kubernetes.io/os"], template.taints[0].key],
      ["a", "windows", "team"],
    );
  });

  test("azure.json may hold the deployment and its parameters, whose numbers stay numbers", async (t) => {
    const { pools, start } = await setUp(t, { a: {}, b: { size: 1 } });
    const config = { vmType: "Standard", deployment: FIRST_DEPLOYMENT, DeploymentParameters: pools.parameters };
    const cloudConfig = scratchFile("standard.json", `\ufeff${JSON.stringify(config)}`);
    const { grow } = await start(
      { ARM_VM_TYPE: "", ARM_DEPLOYMENT: "", ARM_DEPLOYMENT_PARAMETERS_FILE: "" },
      { cloudConfig },
    );
    assert.equal(await grow(0, 1), "accepted");
  });

  test("nothing is scaled without the first deployment", async (t) => {
    const { pools, start } = await setUp(t, { a: { size: 1 } });
    const { scan, remove } = await start({ ARM_DEPLOYMENT: "other" });
    await assert.rejects(scan(), /deployment other cannot be repeated: ResourceNotFound/);
    assert.deepEqual([await remove(...idsOf(pools, "a")), pools.target("a")], ["invalid", 1]);
  });

  test("idle, any number of pools costs two calls a minute", async (t) => {
    const { azure, clock, start } = await setUp(t, { a: { size: 10 }, b: { size: 10 }, c: {} });
    assert.equal(await idleCallsPerMinute((await start()).provider, azure.faults, clock), 2);
  });

  const file = (name, text) => ({ ARM_DEPLOYMENT_PARAMETERS_FILE: scratchFile(name, text) });
  for (const [message, env, flags] of [
    [/^ARM_DEPLOYMENT or deployment in --cloud-config: must be set/, { ARM_DEPLOYMENT: "" }],
    [/parameters: cannot read \S+absent/, { ARM_DEPLOYMENT_PARAMETERS_FILE: `${scratchFile("p", "")}-absent` }],
    [/cut.json is not valid JSON$/, file("cut.json", `{"parameters": {"key": ${CLUSTER_KEY}`)],
    [/empty.json has no "parameters"$/, file("empty.json", "{}")],
    [/parameters.key must have the form/, file("bare.json", '{"parameters": {"key": 1}}')],
    [/finds only scale sets/, {}, { nodeGroupAutoDiscovery: ["label:a=b"] }],
    [/master is the control plane/, {}, { nodes: ["1:3:master"] }],
  ]) {
    test(`bad settings are refused: ${message.source}`, async (t) => {
      await assert.rejects((await setUp(t, { a: {} })).start(env, flags), { name: "InputError", message });
    });
  }
});
