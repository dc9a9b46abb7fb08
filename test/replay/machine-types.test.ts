import assert from "node:assert/strict";
import { test } from "node:test";
import { chooseTypes } from "../../src/advise/machine-types.ts";
import { WHAT_IF_OPTIONS } from "../../src/cli/what-if/options.ts";
import { Cluster } from "../../src/model/cluster.ts";
import { INSTANCE_TYPE_LABEL } from "../../src/model/labels.ts";
import { GIB } from "../../src/model/quantity.ts";
import { catalogueOf } from "../../src/replay/machine-sizes.ts";
import { newGroup } from "../../src/replay/new-groups.ts";
import { parsePriceList } from "../../src/replay/price-list.ts";
import { pod } from "../../src/simulator/builders.ts";
import { declaredTemplate } from "../../src/simulator/group-spec.ts";

const FORMS = {
  plain: "type,vcpu,memory_gib,usd_per_hour\nbig,16,1024,1.5\n",
  "in MiB": "type,vcpu,memory_mib,price\nbig,16,1048576,1.5",
  "a price site's":
    'Name,API Name,Instance Memory,vCPUs,Linux On Demand cost\nBig one,big,"1,024 GiB",16 vCPUs,$1.5000 hourly',
  "a German spreadsheet's":
    "Preise;;;\n;;;\nInstance type;vCPUs;Memory (GiB);Price per hour (EUR)\nbig;16;1.024;1,50 €\n;;;\n",
  "with tabs, by the month": "Machine type\tCores\tRAM\tMonthly price\nbig\t16\t1Ti\t1095",
};
for (const [name, text] of Object.entries(FORMS)) {
  test(`reads a price list: ${name}`, () => {
    const sizes = parsePriceList(text, "f").map((size) => [
      size.name,
      size.millicores,
      size.memoryBytes,
      size.pricePerHour,
    ]);
    assert.deepEqual(sizes, [["big", 16_000, 1024 * GIB, 1.5]]);
  });
}

for (const [text, message] of [
  ["", /^f is empty/],
  ["type,vcpu,price\na,1,1", /^f:1: .* memory_gib/],
  ["type,vcpu,memory,price\na,two,4,1", /^f:2: vcpu "two" is not a number/],
  ["type,vcpu,memory,price\na,2,4,-1", /^f:2: price "-1" is not a number/],
  ["type,vcpu,memory,price\na,2,,1", /^f:2: memory has no value/],
  ["type,vcpu,memory,price\na,2,4096,1", /^f:2: .* memory_mib/],
  ["type;vcpu;memory;price\na;2;4;1,234", /^f:2: price "1,234" may hold decimals or thousands/],
  ["type,vcpu,memory,price\na,2,4,1\n\na,2,4,2", /^f:4: a is also on line 2/],
]) {
  test(`refuses a price list with ${message}`, () => assert.throws(() => parsePriceList(text, "f"), { message }));
}

const catalogue = catalogueOf(
  parsePriceList(
    `type,arch,vcpu,memory,gpus,gpu_name,price
m.large,amd64,8,32,0,,0.4
c.large,amd64,8,16,0,,0.3
c.arm,arm64,8,16,0,,0.1
t3.large,amd64,8,16,0,,0.1
p.eight,amd64,64,512,8,a100,32
p.one,amd64,8,64,1,a100,4
g.one,amd64,8,64,1,t4,0.5`,
    "f",
  ),
);

function model(type, price, size = {}) {
  const labels = { [INSTANCE_TYPE_LABEL]: type, "eks.amazonaws.com/nodegroup": "old", team: "shop" };
  const template = declaredTemplate({ cpu: 8, memory: 32, labels, ...size });
  return { group: { id: "old", min: 0, max: 10, options: {} }, template, price };
}

const groupOf = (text, like) => newGroup(WHAT_IF_OPTIONS["add-group"].type.read(text)[0], [like], catalogue);
const real = (perHour) => ({ perHour, source: "provider" });

test("a new group has its model's labels, but for the type and the pool", () => {
  const { template } = groupOf(
    "name=new,like=old,type=c.large,taint=a=b:NoSchedule,label=x=y",
    model("m.large", real(1)),
  );
  const { team, x, [INSTANCE_TYPE_LABEL]: type, "eks.amazonaws.com/nodegroup": pool } = template.labels;
  assert.deepEqual([team, x, type, pool], ["shop", "y", "c.large", "new"]);
  assert.deepEqual(
    [template.allocatable.memory, template.taints],
    [16 * GIB, [{ key: "a", value: "b", effect: "NoSchedule" }]],
  );
});

for (const [name, like, perHour] of [
  ["keeps its model's discount", model("m.large", real(0.2)), 0.15],
  ["is as listed beside a real price", model("unlisted", real(0.2)), 0.3],
  ["is an estimate beside an estimate", model("unlisted", { perHour: 0.408, source: "estimate" }), 0.336],
] as const) {
  test(`a new group's price ${name}`, () =>
    assert.equal(groupOf("like=old,type=c.large", like).pricePerHour.toFixed(3), perHour.toFixed(3)));
}

for (const [text, message] of [
  ["name=a", /has no size/],
  ["name=a,like=other", /no group other/],
  ["type=x.huge", /not in the catalogue/],
  ["name=a,cpu=4,memory=16", /did you mean 16Gi/],
  ["name=a,cpus=4", /did you mean/],
  ["cpu=4", /name=/],
]) {
  test(`refuses --add-group=${text}`, () => assert.throws(() => groupOf(text, model("m.large", real(1))), message));
}

function chosenFor(like, pods) {
  const stays = pods.map((spec, i) => ({ pod: pod(`p${i}`, spec), startMs: 0, endMs: 1000 }));
  const { additions } = chooseTypes({ stays, lengthMs: 1000, cluster: new Cluster() }, [like], catalogue, 0);
  return additions.map(({ size }) => size.name);
}

test("a cheaper type is chosen, but none of another architecture or with rationed cores", () =>
  assert.deepEqual(chosenFor(model("m.large", real(0.4)), Array(8).fill({ cpu: 2, memory: 2 })), ["c.large"]));

test("a GPU type is replaced only by one with the same GPU", () => {
  const [size, job] = [{ cpu: 64, memory: 512, gpu: 8 }, [{ cpu: 4, memory: 8, gpu: 1, safeToEvict: "false" }]];
  assert.deepEqual(chosenFor(model("p.eight", real(32), size), job), ["p.one"]);
  assert.deepEqual(chosenFor(model("unlisted", real(32), size), job), []);
});

test("a type may be dropped only while another can hold its pods", () => {
  const models = [8, 9, 32].map((cpu) => {
    const each = model(`c${cpu}`, real(cpu / 20), { cpu });
    return { ...each, group: { ...each.group, id: `c${cpu}` } };
  });
  const stays = [30, 7].map((cpu) => ({ pod: pod(`p${cpu}`, { cpu }), startMs: 0, endMs: 1000 }));
  const { spareAfter } = chooseTypes({ stays, lengthMs: 1000, cluster: new Cluster() }, models, new Map(), 0);
  const spare = spareAfter([], []);
  assert.deepEqual(
    spare.map(({ models }) => models[0].group.id),
    ["c9"],
  );
  assert.deepEqual(spareAfter([], spare), []);
});
