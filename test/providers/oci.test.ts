import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { GIB } from "../../src/model/quantity.ts";
import { createProvider } from "../../src/providers/oci/index.ts";
import { FakeOci } from "../fakes/oci.ts";
import { OVER_LIMIT, STOCK_OUT } from "../fakes/oci-pool.ts";
import { node } from "../support/facts.ts";
import { discoveryFlag, startOci } from "../support/oci.ts";
import { providerContext } from "../support/provider-context.ts";
import { providerContract } from "../support/provider-contract.ts";
import { until } from "../support/wait.ts";

const KINDS = ["nodepool", "instancepool"];
const ACCEPTED = { kind: "accepted" };
const PREEMPTIBLE = "oci.oraclecloud.com/oke-is-preemptible";
const TAGGED = { freeformTags: { scale: "yes" } };
const ids = (items) => items.map(({ id }) => id);

for (const kind of KINDS) {
  providerContract(
    `oci ${kind}`,
    async (groups, clock) => {
      const cloud = await new FakeOci().start();
      const pools = Object.fromEntries(
        groups.map(({ name, size }) => [name, cloud.add(kind, { name, size, ...TAGGED })]),
      );
      const flags = { nodeGroupAutoDiscovery: [discoveryFlag(kind)] };
      return {
        provider: await createProvider(providerContext({ flags, env: cloud.env, clock })),
        faults: cloud.faults,
        idOf: (name) => pools[name].id,
        target: (name) => pools[name].size,
        machines: (name) => ids(pools[name].live).filter(Boolean),
        settle: () => cloud.settle(),
        resize: (name, size) => pools[name].resize(size),
        stockOut: (name) => void (pools[name].launchError = STOCK_OUT),
        breakGroup: (name) => void (pools[name].hidden = true),
        freezeReads: () => cloud.freezeReads(),
        spreadZones(name) {
          pools[name].definition.placements = [{ domain: 1 }, { domain: 3 }];
          return ["PHX-AD-1", "PHX-AD-3"];
        },
        mixTypes(name) {
          const shapes = ["VM.Standard.E4.Flex", "VM.Standard.E5.Flex"];
          pools[name].definition.shapes = shapes.map((shape) => ({ shape }));
          return shapes;
        },
        changeTemplate: (name) => void (pools[name].revision += 1),
        startRoll(name) {
          pools[name].revision++;
          pools[name].definition.cycling = true;
        },
        close: () => cloud.close(),
      };
    },
    {},
    ["passingError", "severalZones", "revised", "unrevised", kind === "instancepool" ? "mixedTypes" : "rolling"],
  );

  describe(kind, () => {
    async function onePool(t, definition) {
      const oci = await startOci(t);
      const pool = oci.cloud.add(kind, { name: "a", size: 2, ...definition });
      const provider = await oci.connect();
      await provider.scan();
      return { ...oci, ...provider, pool };
    }

    test("a write names the size or the machine, and nothing else", async (t) => {
      const { cloud, pool, grow, remove } = await onePool(t);
      const [{ id }] = pool.machines;
      await grow(pool, { from: 2, to: 3 });
      await remove(pool, [id]);
      const noDrain = { overrideEvictionGraceDuration: "PT0M", isForceDeletionAfterOverrideGraceDuration: "true" };
      const expected = {
        nodepool: [{ nodeConfigDetails: { size: 3 } }, { isDecrementSize: "true", ...noDrain }],
        instancepool: [{ size: 3 }, { instanceId: id, isDecrementSize: true, isAutoTerminate: true }],
      };
      assert.deepEqual(
        cloud.writes.map(({ body, query }) => body ?? query),
        expected[kind],
      );
    });

    test("a launch over a limit is given back, and the real machines can still be removed", async (t) => {
      const { cloud, pool, see, grow, trim, remove } = await onePool(t);
      const machines = ids(pool.live);
      pool.launchError = OVER_LIMIT;
      await grow(pool, { from: 2, to: 4 });
      assert.equal((await trim(pool, { from: 4, to: 2 })).why, "stale", "not while it is launching");
      cloud.settle();
      const seen = await see(pool);
      assert.deepEqual([seen.shortfallFailure, ids(seen.instances)], [{ kind: "quota", ...OVER_LIMIT }, machines]);

      assert.deepEqual(await remove(pool, [machines[0]]), ACCEPTED);
      assert.equal((await trim(pool, { from: 3, to: 1 })).kind, "throttled", "nor while a machine is going");
      cloud.settle();
      assert.deepEqual(await trim(pool, { from: 3, to: 1 }), ACCEPTED);
      assert.deepEqual([pool.size, ids(pool.live), pool.victims], [1, [machines[1]], []]);
      assert.equal((await see(pool)).shortfallFailure, undefined);
    });

    test("an old failed work request is not blamed for a new increase", async (t) => {
      const { cloud, pool, see, grow, trim } = await onePool(t);
      Object.assign(pool, { launchError: STOCK_OUT, failsUnlisted: true });
      await grow(pool, { from: 2, to: 3 });
      cloud.settle();
      assert.equal((await see(pool)).shortfallFailure.kind, "capacity");
      await grow(pool, { from: 3, to: 4 });
      const late = pool.workRequests.pop();
      assert.equal((await see(pool)).shortfallFailure, undefined);
      assert.equal((await trim(pool, { from: 4, to: 2 })).why, "stale");
      pool.workRequests.push(late);
      cloud.settle();
      assert.equal((await see(pool)).shortfallFailure.kind, "capacity");
    });

    test("nor is one from before a restart", async (t) => {
      const { cloud, pool, see, grow, trim } = await onePool(t);
      Object.assign(pool, { launchError: STOCK_OUT, failsUnlisted: true });
      pool.resize(3);
      cloud.settle();
      pool.size = 2;
      await see(pool, 60_000);
      await grow(pool, { from: 2, to: 3 });
      pool.workRequests.pop();
      assert.equal((await see(pool)).shortfallFailure, undefined);
      assert.equal((await trim(pool, { from: 3, to: 2 })).why, "stale");
    });

    test("without the right to read work requests, the pool still scales", async (t) => {
      const { cloud, pool, see, grow } = await onePool(t);
      pool.failsUnlisted = true;
      cloud.faults.inject(/WorkRequest/, { kind: "deny" });
      assert.deepEqual(await grow(pool, { from: 2, to: 3 }), ACCEPTED);
      assert.match((await see(pool)).warnings.join(), /work requests cannot be read.*NotAuthorizedOrNotFound/);
      cloud.settle();
      assert.equal((await see(pool)).instances.length, 3);
    });

    test("a writer that comes between the reading and the write is not overwritten", async (t) => {
      const { cloud, pool, grow } = await onePool(t);
      cloud.beforeWrite = () => pool.resize(7);
      assert.equal((await grow(pool, { from: 2, to: 3 })).why, "stale");
      assert.equal(pool.size, 7);
      cloud.beforeWrite = () => pool.settle();
      assert.deepEqual([await grow(pool, { from: 7, to: 8 }), pool.size], [ACCEPTED, 8]);
    });

    test("a conflict is not taken for a removal", async (t) => {
      const { pool, grow, remove } = await onePool(t);
      const [{ id }] = pool.machines;
      pool.conflicts = 100;
      assert.equal((await remove(pool, [id])).kind, "throttled");
      assert.equal((await grow(pool, { from: 2, to: 3 })).kind, "throttled");
      pool.conflicts = 2;
      assert.deepEqual([await remove(pool, [id]), pool.size, pool.machines[0].state], [ACCEPTED, 1, "deleting"]);
    });

    test("a machine that someone else deletes at the same moment counts once", async (t) => {
      const { cloud, pool, remove } = await onePool(t);
      cloud.beforeWrite = () => pool.remove(pool.machines[0], true);
      assert.deepEqual([await remove(pool, [pool.machines[0].id]), pool.size], [ACCEPTED, 1]);
    });

    test("removals show at once, though OCI shows them later", async (t) => {
      const { cloud, pool, see, grow, remove } = await onePool(t, { size: 4 });
      const victims = ids(pool.live).slice(0, 2);
      cloud.freezeReads();
      await remove(pool, victims);
      await remove(pool, victims);
      const { target, instances } = await see(pool);
      assert.deepEqual([target, ids(instances.filter(({ state }) => state === "deleting"))], [2, victims]);
      assert.equal((await grow(pool, { from: 2, to: 3 })).kind, "throttled");
      cloud.thawReads();
      assert.deepEqual([await grow(pool, { from: 2, to: 3 }), pool.size, cloud.writes.length], [ACCEPTED, 3, 3]);
    });

    test("a stopped machine is no shortfall", async (t) => {
      const { pool, see, trim } = await onePool(t);
      pool.machines[0].state = "stopped";
      assert.equal((await trim(pool, { from: 2, to: 1 })).why, "stale");
      assert.deepEqual(
        (await see(pool)).instances.map(({ state }) => state),
        ["running", "running"],
      );
    });

    test("a machine that the cloud replaces is seen as soon as its node goes", async (t) => {
      const { pool, nodes, see } = await onePool(t);
      for (const { id } of pool.live) nodes.set(id, node(id, { providerId: id }));
      await see(pool);
      nodes.delete(pool.live[0].id);
      pool.replace(pool.live[0]);
      assert.deepEqual(ids((await see(pool)).instances), ids(pool.live));
    });

    test("idle, 100 pools cost at most 10 calls a minute, and take turns to be read again", async (t) => {
      const { cloud, connect } = await startOci(t, { pageSize: 100 });
      for (let i = 0; i < 100; i++) cloud.add(kind, { name: `p${i}`, size: 1 });
      const { scan } = await connect();
      await scan();
      await scan();
      const quiet = cloud.pools[8];
      quiet.replace(quiet.live[0]);
      let [groups, busiestMinute] = [[], 0];
      for (let minute = 0; minute < 9; minute++) {
        const before = cloud.faults.count();
        for (let i = 0; i < 6; i++) groups = await scan();
        busiestMinute = Math.max(busiestMinute, cloud.faults.count() - before);
      }
      t.diagnostic(`${busiestMinute} calls in the busiest minute`);
      assert.ok(busiestMinute <= 10, `${busiestMinute} calls`);
      assert.deepEqual(ids(groups[8].instances), ids(quiet.live));
    });

    test("discovery matches freeform and defined tags, and a bad bound stays in its pool", async (t) => {
      const { cloud, connect, log } = await startOci(t);
      const add = (name, tags, rest) =>
        cloud.add(kind, {
          name,
          freeformTags: { "a.b.c": "x", ...tags },
          definedTags: { ops: { team: "ml" } },
          ...rest,
        });
      add("plain");
      add("bounded", { minSize: " 1", maxSize: "4" });
      add("mistyped", { minSize: "two" });
      add("crossed", { minSize: "11" });
      add("untagged", {}, { definedTags: { ops: { team: "web" } } });
      add("elsewhere", {}, { compartmentId: "ocid1.compartment.oc1..other" });
      add("gone", {}, { state: kind === "nodepool" ? "DELETED" : "TERMINATED" });
      const { scan } = await connect({
        flags: { nodeGroupAutoDiscovery: [discoveryFlag(kind, "a.b.c=x & ops.team=ml")] },
      });
      const expected = [
        "0..10",
        "1..4",
        'tag minSize: "two" is not a whole number of 0 or more',
        "tags minSize and maxSize: the minimum 11 is above the maximum 10",
      ];
      const bounds = async () => (await scan(60_000)).map(({ min, max, error }) => error ?? `${min}..${max}`);
      assert.deepEqual(await bounds(), expected);
      cloud.faults.inject(/List.*Pools/, { kind: "outage" });
      assert.deepEqual(await bounds(), expected, "a failed list drops no pool");
      assert.match(log.lines.join(), /cannot be listed/);
    });

    test("a named pool works without the right to list", async (t) => {
      const { cloud, pool, see } = await onePool(t);
      cloud.faults.inject(/List.*Pools/, { kind: "deny" });
      await see(pool);
      pool.resize(5);
      assert.equal((await see(pool, 30_000)).target, 5);
    });
  });
}

describe("machines and nodes", () => {
  test("a node is found by either form of provider id, by labels, by annotation or by address", async (t) => {
    const { cloud, connect, nodes } = await startOci(t);
    const pool = cloud.add("instancepool", { name: "a", size: 6 });
    const [bare, prefixed, labelled, annotated, addressed] = pool.machines;
    const [head, tail] = labelled.id.split(/\.(?=\w+$)/);
    const parts = {
      bare: { providerId: bare.id },
      prefixed: { providerId: `oci://${prefixed.id}` },
      labelled: { labels: { "instance-id_prefix": head, "instance-id_suffix": tail } },
      annotated: { annotations: { "oci.oraclecloud.com/instance-id": annotated.id } },
      addressed: { addresses: [addressed.address] },
      outsider: { addresses: ["192.0.2.1"] },
    };
    for (const [name, part] of Object.entries(parts)) nodes.set(name, { ...node(name), providerId: "", ...part });

    cloud.faults.inject(/Vnic/, { kind: "deny" });
    const { see } = await connect();
    assert.match((await see(pool)).removalHold, /nodes with no providerID cannot be matched/);
    cloud.faults.heal();
    const { instances, removalHold } = await see(pool, 60_000);
    const names = ["bare", "prefixed", "labelled", "annotated", "addressed", undefined];
    assert.deepEqual([instances.map(({ nodeName }) => nodeName), removalHold], [names, undefined]);
    assert.equal(instances[5].providerId, `oci://${instances[5].id}`);
  });

  test("a failing machine is a failed launch only if it never became a node", async (t) => {
    const { cloud, connect, nodes } = await startOci(t);
    const pool = cloud.add("nodepool", { name: "a", size: 2 });
    const error = { code: "RegisterTimeOut", message: "The node did not register." };
    for (const machine of pool.machines) Object.assign(machine, { state: "failed", error });
    nodes.set("joined", node("joined", { providerId: pool.machines[0].id }));
    const { instances } = await (await connect()).see(pool);
    assert.deepEqual(
      instances.map(({ state, failure }) => [state, failure]),
      [
        ["running", undefined],
        ["creating", { kind: "other", ...error }],
      ],
    );
  });

  test("members in another compartment are never taken for a shortfall", async (t) => {
    const { cloud, connect } = await startOci(t);
    const memberCompartmentId = "ocid1.compartment.oc1..machines";
    const pool = cloud.add("instancepool", { name: "a", size: 2, memberCompartmentId });
    const blind = await connect();
    await blind.scan();
    assert.equal((await blind.trim(pool, { from: 2, to: 0 })).why, "stale");
    const told = await connect({ env: { OCI_COMPARTMENT_ID: memberCompartmentId } });
    assert.deepEqual(ids((await told.see(pool)).instances), ids(pool.live));
  });
});

describe("the next node", () => {
  const E4 = "VM.Standard.E4.Flex";
  // biome-ignore format: one case a line
  const cases: [string, string, Record<string, unknown>, unknown[]][] = [
    ["a flexible x86 shape has two CPUs an OCPU", "nodepool", {}, ["amd64", 4, 16, undefined, 0.074]],
    ["an A1 shape has one", "nodepool", { shape: "VM.Standard.A1.Flex" }, ["arm64", 2, 16, undefined, 0.044]],
    ["a fixed shape is looked up", "nodepool", { shape: "VM.Standard2.4", shapeConfig: null }, ["amd64", 8, 60, undefined, undefined]],
    ["an A10 GPU is not Arm, and a shape config keeps it", "nodepool", { shape: "VM.GPU.A10.1", shapeConfig: { ocpus: 15, memoryInGBs: 240 } }, ["amd64", 30, 240, 1, 2]],
    ["a preemptible machine costs half", "nodepool", { preemptible: true }, ["amd64", 4, 16, undefined, 0.037]],
    ["unstated memory is the shape's default", "instancepool", { shapeConfig: { ocpus: 4 } }, ["amd64", 8, 64, undefined, 0.196]],
    ["a size in vCPUs is kept", "instancepool", { shapeConfig: { vcpus: 8, memoryInGBs: 8 }, preemptible: true }, ["amd64", 8, 8, undefined, 0.056]],
    ["a burstable machine pays for its baseline", "instancepool", { shapeConfig: { ocpus: 2, memoryInGBs: 16, baselineOcpuUtilization: "BASELINE_1_2" } }, ["amd64", 4, 16, undefined, 0.049]],
  ];
  for (const [behaviour, kind, definition, expected] of cases) {
    test(behaviour, async (t) => {
      const { cloud, connect } = await startOci(t);
      const [pool, priced] = [cloud.add(kind, { name: "a", ...definition }), cloud.add(kind, { name: "b" })];
      const { see } = await connect();
      await until("prices", async () => (await see(priced, 0)).pricePerHour);
      const { template, pricePerHour, spot } = await see(pool);
      const { cpu, memory, "nvidia.com/gpu": gpus } = template.allocatable;
      const price = pricePerHour && Number(pricePerHour.toFixed(6));
      assert.deepEqual([template.labels["kubernetes.io/arch"], cpu / 1000, memory / GIB, gpus, price], expected);
      const gpuTaints = template.taints.filter(({ key }) => key !== PREEMPTIBLE);
      assert.deepEqual(gpuTaints, gpus ? [{ key: "nvidia.com/gpu", value: "", effect: "NoSchedule" }] : []);
      assert.equal(spot, definition.preemptible ?? false);
    });
  }

  const taint = { key: PREEMPTIBLE, value: "present", effect: "NoSchedule" };
  const mixed = { placements: [{ domain: 1 }, { domain: 2, preemptible: true }] };
  for (const [behaviour, kind, definition, expected] of [
    ["OKE labels and taints preemptible nodes", "nodepool", { preemptible: true }, ["true", [taint], true]],
    ["and no others", "nodepool", {}, [undefined, [], false]],
    ["nor those of an instance pool", "instancepool", { preemptible: true }, [undefined, [], true]],
    [
      "a partly preemptible pool may taint, and promises no label or discount",
      "nodepool",
      mixed,
      [undefined, [taint], false],
    ],
  ]) {
    test(behaviour, async (t) => {
      const { cloud, connect } = await startOci(t);
      const pool = cloud.add(kind, Object.assign({ name: "a" }, definition));
      const { template, spot } = await (await connect()).see(pool);
      assert.deepEqual([template.labels[PREEMPTIBLE], template.taints, spot], expected);
    });
  }

  test("of several shapes, only the least is counted on", async (t) => {
    const { cloud, connect } = await startOci(t);
    const shapes = [{ shapeConfig: { ocpus: 8, memoryInGBs: 8 } }, { shape: "VM.Standard2.4", shapeConfig: null }];
    const pool = cloud.add("instancepool", { name: "a", shapes });
    const { capacity } = (await (await connect()).see(pool)).template;
    assert.deepEqual([capacity.cpu, capacity.memory], [8000, 8 * GIB]);
  });

  test("a node pool's labels, taints, reservations, disk and pod limit are read", async (t) => {
    const { cloud, connect } = await startOci(t);
    const kubelet = `--register-with-taints "a=b:NoExecute,oops" --node-labels=tier=gold\n--kube-reserved=cpu=500m,memory=1Gi`;
    const pool = cloud.add("nodepool", {
      name: "a",
      labels: { team: "ml" },
      faultDomains: ["FAULT-DOMAIN-3"],
      maxPodsPerNode: 31,
      bootVolumeSizeInGBs: 200,
      metadata: { "kubelet-extra-args": kubelet },
    });
    const tagged = cloud.add("nodepool", {
      name: "b",
      freeformTags: { "cluster-autoscaler/node-ephemeral-storage": "30Gi" },
    });
    const { see } = await connect();
    const { template, warnings } = await see(pool);
    assert.deepEqual(template.allocatable, { cpu: 3500, memory: 15 * GIB, "ephemeral-storage": 200 * GIB, pods: 31 });
    assert.deepEqual(template.taints, [{ key: "a", value: "b", effect: "NoExecute" }]);
    assert.deepEqual(Object.fromEntries(Object.entries(template.labels).filter(([key]) => !key.includes("beta."))), {
      "kubernetes.io/os": "linux",
      "kubernetes.io/arch": "amd64",
      "node.kubernetes.io/instance-type": E4,
      "topology.kubernetes.io/region": "phx",
      "topology.kubernetes.io/zone": "PHX-AD-2",
      "oci.oraclecloud.com/fault-domain": "FAULT-DOMAIN-3",
      team: "ml",
      tier: "gold",
    });
    assert.match(warnings.join(), /kubelet-extra-args --register-with-taints: "oops" is ignored/);
    assert.equal((await see(tagged)).template.capacity["ephemeral-storage"], 30 * GIB);
    assert.equal(cloud.faults.count(/ListShapes/), 0);
  });

  test("a missing right or price list costs the template or the price, and nothing else", async (t) => {
    const { cloud, connect, log } = await startOci(t);
    const fixed = cloud.add("nodepool", { name: "a", shape: "VM.Standard2.4", shapeConfig: null });
    const instances = cloud.add("instancepool", { name: "b" });
    const flexible = cloud.add("nodepool", { name: "c" });
    cloud.faults.inject(/ListShapes|GetInstanceConfiguration/, { kind: "deny" });
    const { see, grow } = await connect({ env: { OCI_PRICE_LIST_URL: `${cloud.server.url}/20160918/shapes` } });
    assert.match((await see(fixed)).warnings.join(), /shape VM.Standard2.4 has no known size/);
    assert.match((await see(instances)).warnings.join(), /instance configuration .* gives no template/);
    await until("the warning", () => /Prices cannot be read/.test(log.lines.join()));
    assert.equal((await see(flexible)).pricePerHour, undefined);
    assert.deepEqual(await grow(fixed, { from: 0, to: 1 }), ACCEPTED);
    cloud.faults.heal();
    assert.ok((await see(instances, 60_000)).template, "it comes with the right");
  });
});
