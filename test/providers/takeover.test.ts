// A provider's reading goes to the planner, which has no memory and finds day-old nodes of a type that is not the first.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { INSTANCE_TYPE_LABEL, ZONE_LABEL } from "../../src/model/labels.ts";
import { createProvider } from "../../src/providers/gce/index.ts";
import { FakeGce } from "../fakes/gce.ts";
import { mixed, setUp } from "../support/aws.ts";
import { pod, taint } from "../support/facts.ts";
import { bought, planFor } from "../support/planning.ts";
import { providerContext } from "../support/provider-context.ts";

async function awsGroup(t, overrides) {
  const spec = { size: 2, AvailabilityZones: ["eu-west-1a", "eu-west-1b"], ...mixed("a", overrides) };
  return (await (await (await setUp(t, { a: spec })).open()).observe()).a;
}

async function gceGroup(t) {
  const gce = await FakeGce.start();
  t.after(() => gce.server.close());
  const instanceSelections = { all: { machineTypes: ["n2-standard-4", "n4-standard-4"] } };
  gce.addGroup("a", { size: 2 }).extra = { instanceFlexibilityPolicy: { instanceSelections } };
  const provider = await createProvider(providerContext({ flags: { nodes: [`0:10:${gce.idOf("a")}`] }, env: gce.env }));
  t.after(() => provider.close());
  return (await provider.observe(new AbortController().signal))[0];
}

const OVERRIDES = [{ InstanceType: "m5.xlarge" }, { InstanceType: "m5a.xlarge" }];
const REQUIREMENTS = [{ InstanceRequirements: { VCpuCount: { Min: 4, Max: 4 }, MemoryMiB: { Min: 16_384 } } }];

/** How many nodes are bought for a pending pod while the group's two nodes are full. */
function nodesBought(reading, type, { labels, taints }, pending) {
  const node = (i) => {
    const { providerId } = reading.instances[i];
    return {
      providerId,
      taints,
      labels: { ...labels, [INSTANCE_TYPE_LABEL]: type, [ZONE_LABEL]: providerId.split("/")[3] },
    };
  };
  const pods = [
    pod("full-0", { cpu: 4, node: "a-0" }),
    pod("full-1", { cpu: 4, node: "a-1" }),
    pod("pending", { cpu: 1, ...pending }),
  ];
  return bought(planFor({ groups: [{ name: "a", size: 2, node, reading }], pods }))[reading.id] ?? 0;
}

for (const [name, read, type] of [
  ["AWS overrides", (t) => awsGroup(t, OVERRIDES), "m5a.xlarge"],
  ["AWS instance requirements", (t) => awsGroup(t, REQUIREMENTS), "m5a.xlarge"],
  ["GCE instance flexibility", gceGroup, "n4-standard-4"],
]) {
  describe(name, () => {
    const team = { team: "data" };

    test("a label that only the running nodes show gets a pod its node", async (t) => {
      const reading = await read(t);
      assert.notEqual(reading.template.labels[INSTANCE_TYPE_LABEL], type);
      assert.equal(nodesBought(reading, type, { labels: team }, { nodeSelector: team }), 1);
    });

    test("a pod that selects the running nodes' type gets a node only if the group may still launch it", async (t) => {
      const reading = await read(t);
      const boughtFor = (each) => nodesBought(reading, each, {}, { nodeSelector: { [INSTANCE_TYPE_LABEL]: each } });
      assert.deepEqual([boughtFor(type), boughtFor("former.large")], [1, 0]);
    });

    test("a taint that only the running nodes show stops a useless purchase", async (t) => {
      const reading = await read(t);
      assert.equal(nodesBought(reading, type, { taints: [taint("dedicated", "x")] }, {}), 0);
      assert.equal(nodesBought(reading, type, {}, {}), 1, "without the taint");
    });
  });
}
