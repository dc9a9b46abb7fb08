// What only shows when a provider's readings meet the planner, over several scans.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { applyOutcome } from "../../src/planner/outcomes.ts";
import { plan } from "../../src/planner/plan.ts";
import { createProvider } from "../../src/providers/azure/index.ts";
import { FakeAzure, SPOT_STOCK_OUT } from "../fakes/azure.ts";
import { cluster, node, pod, toleration } from "../support/facts.ts";
import { startOci } from "../support/oci.ts";
import { ManualClock, providerContext } from "../support/provider-context.ts";
import { settings } from "../support/settings.ts";

const { signal } = new AbortController();
const SCAN_MS = 10_000;

/** Scans with default flags and carries out the increases, which `bought` lists as "GROUP TO". */
function autoscale(provider, clock, facts) {
  const [state, flags] = [cluster(facts), settings()];
  let memory = EMPTY_STORED_STATE;
  const bought = [];
  async function scan(afterMs = SCAN_MS) {
    clock.advance(afterMs);
    const groups = await provider.observe(signal);
    const decided = plan({ cluster: state, cloud: provider.traits, groups }, memory, flags, clock.now());
    memory = decided.stored;
    for (const write of decided.actions.filter(({ kind }) => kind === "grow")) {
      bought.push(`${write.group.split(".").at(-1)} ${write.to}`);
      const written = { kind: "group-written", write, outcome: await provider.grow(write.group, write, signal) };
      memory = applyOutcome(memory, written, { cluster: state, settings: flags, atMs: clock.now() });
    }
    return decided;
  }
  return { state, bought, scan };
}

describe("Azure", () => {
  async function startAzure(t, arrange) {
    const azure = await FakeAzure.start();
    t.after(() => azure.close());
    const { flags, env } = arrange(azure);
    const clock = new ManualClock();
    const context = providerContext({ flags, env: { ...azure.env, ...env, AZURE_RETAIL_PRICES_URL: "off" }, clock });
    return { azure, clock, provider: await createProvider(context) };
  }
  const flags = { nodeGroupAutoDiscovery: ["label:cluster=prod,min=0,max=5"] };

  for (const { edit, max, change } of [
    { edit: "its max tag is raised", max: "1", change: { max: "5" } },
    { edit: "an unrelated tag is added", max: "5", change: { "cost-centre": "42" } },
  ]) {
    test(`a set grows for a label that only its node shows, after ${edit}`, async (t) => {
      const { azure, clock, provider } = await startAzure(t, (fake) => {
        fake.addGroup("data", { size: 1, tags: { cluster: "prod", min: "1", max } });
        return { flags };
      });
      const [{ name, providerID }] = azure.nodes();
      const nodes = [{ ...node(name, { cpu: 4, memory: 16, labels: { team: "data" } }), providerId: providerID }];
      const { state, bought, scan } = autoscale(provider, clock, {
        nodes,
        pods: [pod("running", { cpu: 3, nodeName: name })],
      });
      await scan();
      Object.assign(azure.group("data").tags, change);
      await scan(60_000);
      state.put("pods", pod("waiting", { cpu: 3, nodeSelector: { team: "data" } }));
      await scan();
      assert.deepEqual(bought, ["data 2"]);
    });
  }

  const scaleSets = (fake) => {
    fake.addGroup("cheap", { tags: { cluster: "prod" }, profile: { priority: "Spot" } }).launchError = SPOT_STOCK_OUT;
    fake.addGroup("dear", { tags: { cluster: "prod" } });
    return { flags };
  };
  const availabilitySets = ({ agentPools }) => {
    agentPools.add("cheap", { launchError: SPOT_STOCK_OUT });
    agentPools.add("dear", { sku: "Standard_E4s_v5" });
    return { flags: { nodes: ["0:5:cheap", "0:5:dear"] }, env: agentPools.env };
  };
  for (const [kind, arrange] of Object.entries({ "a spot set": scaleSets, "an availability set": availabilitySets })) {
    test(`${kind} whose target falls back is tried once, and backs off with Azure's error`, async (t) => {
      const { azure, clock, provider } = await startAzure(t, arrange);
      const { bought, scan } = autoscale(provider, clock, { pods: [pod("waiting", { cpu: 3 })] });
      await scan();
      azure.settle();
      azure.agentPools.settle();
      const { groups } = await scan();
      assert.deepEqual(bought, ["cheap 1", "dear 1"]);
      const { failure } = groups.find(({ group }) => group.id === "cheap").backoff;
      assert.deepEqual([failure.kind, failure.code], ["capacity", SPOT_STOCK_OUT.code]);
      for (let later = 0; later < 15; later++) await scan();
      assert.deepEqual(bought, ["cheap 1", "dear 1"]);
    });
  }
});

describe("OKE's preemptible pools", () => {
  const KEY = "oci.oraclecloud.com/oke-is-preemptible";
  const tolerant = { cpu: 3, nodeSelector: { [KEY]: "true" }, tolerations: [toleration(KEY)] };

  async function twoPools(t, spec) {
    const { cloud, clock, connect } = await startOci(t);
    const pool = cloud.add("nodepool", { name: "preemptible", preemptible: true });
    cloud.add("nodepool", { name: "regular" });
    return { cloud, pool, ...autoscale((await connect()).provider, clock, { pods: [pod("waiting", spec)] }) };
  }

  test("a pod with no toleration gets a regular node at once", async (t) => {
    const { bought, scan } = await twoPools(t, { cpu: 3 });
    await scan();
    assert.deepEqual(bought, ["regular 1"]);
  });

  for (const value of ["present", ""]) {
    test(`a pod that asks for one gets it, and a node whose taint has the value "${value}" is ready`, async (t) => {
      const { cloud, pool, state, bought, scan } = await twoPools(t, tolerant);
      await scan();
      cloud.settle();
      const joined = node("joined", {
        cpu: 4,
        memory: 16,
        labels: { [KEY]: "true" },
        taints: [{ key: KEY, value, effect: "NoSchedule" }],
      });
      state.put("nodes", { ...joined, providerId: pool.machines[0].id, createdMs: Date.now() });
      const { nodes } = await scan();
      assert.deepEqual(
        [bought, nodes.get("joined").group, nodes.get("joined").state],
        [["preemptible 1"], pool.id, "ready"],
      );
    });
  }
});
