import assert from "node:assert/strict";
import { test } from "node:test";
import { mixed, setUp } from "../support/aws.ts";

const marksOf = ({ instances }) => instances.map(({ outdated }) => outdated);
const at = (Version, LaunchTemplateName = "a") => ({ LaunchTemplate: { LaunchTemplateName, Version } });
const ofTypes = (...types) =>
  mixed(
    "a",
    types.map((InstanceType) => ({ InstanceType })),
  );
const configured = (LaunchConfigurationName) => ({ LaunchTemplate: undefined, LaunchConfigurationName });
const OWN_TEMPLATE = { InstanceType: "m6g.xlarge", LaunchTemplateSpecification: at("1", "arm").LaunchTemplate };

for (const [behaviour, before, after, outdated, instance] of [
  ["a new version leaves a group that is pinned to the old one current", at("1"), {}, false],
  ["a group that moves to another version is outdated", at("1"), at("2"), true],
  ["$Latest follows the new version", at("$Latest"), {}, true],
  ["another template with the same number is outdated", at("1"), at("1", "b"), true],
  ["an instance that states an alias is in doubt", at("2"), {}, undefined, at("$Latest")],
  ["an attached instance is in doubt", at("1"), at("2"), undefined, { LaunchTemplate: undefined }],
  ["an instance of the group's launch configuration is current", configured("x"), {}, false],
  ["one of another launch configuration is outdated", configured("x"), configured("y"), true],
  ["a move from a launch configuration to a template outdates it", configured("x"), at("1"), true],
  ["an override's own template is current", mixed("a", [{ InstanceType: "m5.large" }, OWN_TEMPLATE]), {}, false],
  ["a type that the group no longer allows is outdated", ofTypes("m5.large"), ofTypes("m5.xlarge"), true, at("2")],
  ["a further type outdates nothing", ofTypes("m5.large"), ofTypes("m5.xlarge", "m5.large"), false, at("2")],
]) {
  test(behaviour, async (t) => {
    const { account, open } = await setUp(t, { a: { size: 1, ...before } });
    account.addVersion("a");
    Object.assign(account.group("a"), after);
    Object.assign(account.machines("a")[0], instance);
    assert.deepEqual(marksOf((await (await open()).observe()).a), [outdated]);
  });
}

/** The default version changes, and an instance of it launches, while the former answer is cached. */
async function launchAfterUnseenChange(t) {
  const { aws, account, open } = await setUp(t, { a: { size: 1 } });
  const { observe, scan } = await open();
  await observe();
  account.addVersion("a");
  account.setDesired("a", 2);
  account.settle();
  return { aws, scan };
}

test("an instance that is newer than the cached default is not taken for outdated", async (t) => {
  const { a } = await (await launchAfterUnseenChange(t)).scan(3);
  assert.deepEqual([marksOf(a), a.revision], [[true, false], "a:2"]);
});

test("nor while the default cannot be read again, and the group keeps its template", async (t) => {
  const { aws, scan } = await launchAfterUnseenChange(t);
  aws.faults.inject(/LaunchTemplate/, { kind: "outage" });
  const { a } = await scan(3);
  assert.deepEqual([marksOf(a), a.template.capacity.cpu], [[undefined, undefined], 4000]);
  aws.faults.heal();
  assert.deepEqual(marksOf((await scan(2)).a), [true, false]);
});

test("refreshes are asked for only in groups with outdated instances, and a finished one is no roll", async (t) => {
  const { aws, account, open } = await setUp(t, { a: { size: 2 }, b: { size: 2 } });
  account.startRefresh("a");
  const { observe, scan } = await open();
  assert.match((await observe()).a.rollingItself, /instance refresh is under way/);
  await scan(5);
  assert.equal(aws.faults.count(/Refreshes/), 1);
  account.refreshes.set("a", "Cancelled");
  assert.equal((await scan(2)).a.rollingItself, undefined);
});

test("without the right to list refreshes, an hour of activities tells", async (t) => {
  const { aws, account, clock, open } = await setUp(t, { a: { size: 2 } });
  aws.faults.inject(/Refreshes/, { kind: "deny" });
  account.startRefresh("a");
  assert.match((await (await open()).observe()).a.rollingItself, /instance refresh is under way/);
  clock.advance(3_600_000);
  assert.equal((await (await open()).observe()).a.rollingItself, undefined);
  aws.faults.inject(/Activities/, { kind: "deny" });
  assert.match((await (await open()).observe()).a.rollingItself, /may be under way: .*not authorized/);
});

test("an update by EKS shows with the new version, though the node group was cached", async (t) => {
  const tags = { "eks:cluster-name": "prod", "eks:nodegroup-name": "web" };
  const { account, open } = await setUp(t, { a: { size: 1, tags, ...at("1") } });
  account.nodegroups.set("web", { nodegroupName: "web", status: "ACTIVE" });
  const { observe, scan } = await open();
  await observe();
  account.nodegroups.get("web").status = "UPDATING";
  Object.assign(account.group("a"), at(String(account.addVersion("a"))));
  const { a } = await scan(3);
  assert.deepEqual([marksOf(a), a.rollingItself], [[true], "EKS is updating the node group"]);
});
