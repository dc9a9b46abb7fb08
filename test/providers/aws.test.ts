import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { GIB } from "../../src/model/quantity.ts";
import { createProvider } from "../../src/providers/aws/index.ts";
import { startAws } from "../fakes/aws.ts";
import { NO_CAPACITY, REGION } from "../fakes/aws-account.ts";
import { disk, mixed, setUp, T } from "../support/aws.ts";
import { loopbackCertificate } from "../support/fake-server.ts";
import { providerContext, scratchFile } from "../support/provider-context.ts";
import { providerContract, REVISIONS } from "../support/provider-contract.ts";

const signal = new AbortController().signal;

providerContract(
  "aws",
  async (groups, clock) => {
    const aws = await startAws({ clock, pageSize: 3 });
    const { account } = aws;
    for (const { name, ...sizes } of groups) account.addGroup(name, sizes);
    const nodes = groups.map(({ name }) => `0:99:${name}`);
    return {
      provider: await createProvider(providerContext({ flags: { nodes }, env: aws.env, clock })),
      faults: aws.faults,
      target: (name) => account.group(name).DesiredCapacity,
      machines: (name) => account.machines(name).map(({ InstanceId }) => InstanceId),
      settle: () => account.settle(),
      resize: (name, target) => account.setDesired(name, target),
      stockOut: (name) => void account.failures.set(name, NO_CAPACITY),
      breakGroup: (name) => void account.groups.delete(name),
      freezeReads: () => account.freezeReads(),
      mixTypes(name) {
        const types = ["m5.xlarge", "m5.large", "c5.4xlarge"];
        Object.assign(
          account.group(name),
          mixed(
            name,
            types.map((InstanceType) => ({ InstanceType })),
          ),
        );
        return types;
      },
      spreadZones: (name) => (account.group(name).AvailabilityZones = [`${REGION}b`, `${REGION}a`]),
      retag(name, MaxSize) {
        account.group(name).MaxSize = MaxSize;
        account.group(name).Tags.push({ Key: "cost-centre", Value: "42" });
      },
      changeTemplate: (name) => void account.addVersion(name),
      startRoll: (name) => account.startRefresh(name),
      close() {
        aws.close();
        assert.deepEqual(aws.surprises, []);
      },
    };
  },
  {},
  ["passingError", "mixedTypes", "severalZones", "retagged", ...REVISIONS],
);

const MANAGED = { tags: { "eks:cluster-name": "prod", "eks:nodegroup-name": "batch" } };
const NODEGROUP = {
  nodegroupName: "batch",
  capacityType: "ON_DEMAND",
  amiType: "AL2023_x86_64_STANDARD",
  diskSize: 50,
  labels: { team: "data" },
  taints: [{ key: "batch", effect: "NO_SCHEDULE" }],
  tags: { [`${T}resources/example.com/fuse`]: "3" },
};

describe("finding groups", () => {
  test("repeated discovery flags must all match, and a bare key matches any value", async (t) => {
    const { open } = await setUp(t, {
      both: { min: 1, max: 7, size: 1, tags: { "aws:on": "anything", cluster: "prod" } },
      otherCluster: { tags: { "aws:on": "", cluster: "test" } },
      off: { tags: { cluster: "prod" } },
    });
    const { observe } = await open({ nodes: [], nodeGroupAutoDiscovery: ["asg:tag=aws:on", "asg:tag=cluster=prod"] });
    const groups = await observe();
    assert.deepEqual(Object.keys(groups), ["both"]);
    assert.deepEqual([groups.both.min, groups.both.max], [1, 7]);
    assert.match(groups.both.instances[0].providerId, /^aws:\/\/\/eu-west-1a\/i-[0-9a-f]{17}$/);
  });

  test("with neither flag no group is listed or written", async (t) => {
    const { aws, open } = await setUp(t, { foreign: {} });
    const { observe, grow } = await open({ nodes: [] });
    assert.deepEqual([await observe(), aws.faults.count()], [{}, 0]);
    assert.equal((await grow("foreign", 0, 1)).why, "invalid");
  });

  test("--nodes narrows a group's bounds, and warns that it cannot widen them", async (t) => {
    const { open } = await setUp(t, { narrow: {}, wide: { min: 1, max: 4, size: 1 } });
    const { narrow, wide } = await (await open({ nodes: ["2:3:narrow", "0:9:wide"] })).observe();
    assert.deepEqual([narrow.min, narrow.max, narrow.warnings, wide.min, wide.max], [2, 3, [], 1, 4]);
    assert.match(wide.warnings[0], /0:9.*1:4/);
  });

  test("instances on standby count for nothing, and terminating ones are going", async (t) => {
    const { account, open } = await setUp(t, { a: { size: 4 } });
    const states = ["Standby", "Terminating:Wait", "Pending:Wait", "InService"];
    for (const [i, instance] of account.group("a").Instances.entries()) instance.LifecycleState = states[i];
    account.group("a").DesiredCapacity = 2;
    const { a } = await (await open()).observe();
    assert.deepEqual([a.target, ...a.instances.map(({ state }) => state)], [2, "deleting", "creating", "running"]);
  });
});

describe("templates", () => {
  test("an empty group needs no tags for its size, zone, architecture, disk and GPUs", async (t) => {
    const { open } = await setUp(t, {
      arm: {
        zone: "eu-west-1-waw-1a",
        launch: { instanceType: "m6g.xlarge", blockDeviceMappingSet: [disk("/dev/xvda", 100)] },
      },
      gpu: { launch: { instanceType: "g5.12xlarge" } },
      mac: { launch: { instanceType: "mac2.metal" } },
    });
    const { arm, gpu, mac } = await (await open()).observe();
    assert.deepEqual(arm.template.capacity, { cpu: 4000, memory: 16 * GIB, "ephemeral-storage": 100 * GIB, pods: 110 });
    assert.equal(arm.template.allocatable["ephemeral-storage"], 90 * GIB);
    const keys = ["kubernetes.io/arch", "topology.ebs.csi.aws.com/zone", "topology.kubernetes.io/region"];
    assert.deepEqual(
      keys.map((key) => arm.template.labels[key]),
      ["arm64", "eu-west-1-waw-1a", "eu-west-1"],
    );
    assert.equal(gpu.template.allocatable["nvidia.com/gpu"], 4);
    assert.equal(mac.template.labels["kubernetes.io/arch"], "arm64");
  });

  test("the image tells the system and the disk that holds the kubelet's data", async (t) => {
    const { account, open } = await setUp(t, {
      windows: { launch: { imageId: "ami-w", blockDeviceMappingSet: [disk("/dev/xvdf", 900)] } },
      rocket: { launch: { imageId: "ami-b", blockDeviceMappingSet: [disk("/dev/xvda", 8), disk("/dev/xvdb", 70)] } },
    });
    account.images.set("ami-w", {
      platform: "windows",
      rootDeviceName: "/dev/sda1",
      blockDeviceMapping: [disk("/dev/sda1", 50)],
    });
    account.images.set("ami-b", { name: "bottlerocket-aws-k8s", rootDeviceName: "/dev/xvda" });
    const { windows, rocket } = await (await open()).observe();
    assert.equal(windows.template.labels["kubernetes.io/os"], "windows");
    assert.deepEqual(
      [windows, rocket].map(({ template }) => template.capacity["ephemeral-storage"] / GIB),
      [50, 70],
    );
  });

  test("tags win over the machine, and a bad one is named and left out", async (t) => {
    const tags = {
      [`${T}label/team`]: "web ",
      [`${T}taint/dedicated`]: ":NoExecute",
      [`${T}taint/broken`]: "yes",
      [`${T}resources/memory`]: "14Gi",
      [`${T}resources/example.com/dongle`]: "two",
      [`${T}autoscaling-options/scaledownunneededtime`]: "1m30s",
    };
    const { a } = await (await (await setUp(t, { a: { tags } })).open()).observe();
    assert.deepEqual(
      [a.template.labels.team, a.template.taints],
      ["web", [{ key: "dedicated", value: "", effect: "NoExecute" }]],
    );
    assert.deepEqual(
      [a.template.allocatable, a.options],
      [{ cpu: 4000, memory: 14 * GIB, pods: 110 }, { unneededMs: 90_000 }],
    );
    assert.match(a.warnings.join("\n"), /^tag \S+taint\/broken: "yes" .*\ntag \S+dongle: "two" .*$/);
  });

  test("the type comes from a launch configuration, a version, the first override or the requirements", async (t) => {
    const { account, open } = await setUp(t, {
      old: { launch: null, LaunchConfigurationName: "lc" },
      latest: { LaunchTemplate: { LaunchTemplateName: "latest", Version: "$Latest" } },
      first: mixed("first", [{ InstanceType: "m5.large" }, { InstanceType: "c5.4xlarge" }]),
      picky: mixed("picky", [{ InstanceRequirements: { VCpuCount: { Min: 12 }, MemoryMiB: { Min: 30_720 } } }]),
    });
    account.launchConfigurations.set("lc", { InstanceType: "r5.2xlarge" });
    account.launchTemplates.get("latest").push({ instanceType: "c5.4xlarge" });
    const groups = Object.values(await (await open()).observe());
    assert.deepEqual(
      groups.map(({ template }) => [template.capacity.cpu / 1000, template.capacity.memory / GIB]),
      [
        [8, 64],
        [16, 32],
        [2, 8],
        [12, 30],
      ],
    );
  });

  test("a new launch template version shows within minutes, and a failed reread loses nothing", async (t) => {
    const { aws, account, open } = await setUp(t, {
      a: { LaunchTemplate: { LaunchTemplateName: "a", Version: "$Latest" } },
    });
    const { observe, scan } = await open();
    await observe();
    account.launchTemplates.get("a").push({ instanceType: "c5.4xlarge" });
    assert.equal((await scan(32)).a.template.capacity.cpu, 16_000);
    aws.faults.inject(/LaunchTemplate/, { kind: "outage" });
    const { a } = await scan(32);
    assert.deepEqual([a.template.capacity.cpu, a.warnings], [16_000, []]);
  });

  test("a throttled first lookup is made again once the pause is over", async (t) => {
    const { aws, open } = await setUp(t, { a: {} });
    aws.faults.inject(/LaunchTemplate/, { kind: "throttle", retryAfterSeconds: 25 }, 1);
    const { observe, scan } = await open();
    assert.equal((await observe()).a.template, undefined);
    assert.equal((await scan(2)).a.template, undefined);
    assert.equal((await scan(1)).a.template.capacity.cpu, 4000);
    assert.equal(aws.faults.count(/LaunchTemplate/), 2);
  });

  test("a managed node group adds its labels, valueless taints, disk and resource tags", async (t) => {
    const { account, open } = await setUp(t, { a: MANAGED });
    account.nodegroups.set("batch", NODEGROUP);
    const { labels, taints, capacity } = (await (await open()).observe()).a.template;
    const keys = ["team", "cluster-name", "eks.amazonaws.com/nodegroup", "eks.amazonaws.com/capacityType"];
    assert.deepEqual(
      keys.map((key) => labels[key]),
      ["data", "prod", "batch", "ON_DEMAND"],
    );
    assert.deepEqual(taints, [{ key: "batch", value: "", effect: "NoSchedule" }]);
    assert.deepEqual([capacity["example.com/fuse"], capacity["ephemeral-storage"]], [3, 50 * GIB]);
  });

  test("a role with no EC2, EKS or price rights still scales, with one warning for each", async (t) => {
    const { aws, open } = await setUp(t, {
      running: { size: 1, ...MANAGED },
      override: mixed("override", [{ InstanceType: "c6g.2xlarge" }]),
      tagged: { tags: { [`${T}resources/cpu`]: "3", [`${T}resources/memory`]: "5Gi" } },
      unknown: {},
    });
    aws.faults.inject(/LaunchTemplate|InstanceTypes|Nodegroup|GetProducts/, { kind: "deny" });
    const { scan, grow, log } = await open();
    const groups = await scan(20);
    assert.deepEqual(
      Object.values(groups).map(({ template }) => template?.capacity.cpu),
      [4000, 8000, 3000, undefined],
    );
    assert.match(groups.unknown.warnings.join(), /not authorized.*resources\/cpu/);
    assert.deepEqual(log.map((line) => line.split(" ")[1]).sort(), [
      "ec2:DescribeInstanceTypes",
      "ec2:DescribeLaunchTemplateVersions",
      "eks:DescribeNodegroup",
      "pricing:GetProducts",
    ]);
    assert.equal((await grow("tagged", 0, 1)).kind, "accepted");
  });

  const STATIC = { awsUseStaticInstanceList: true };
  const SIZED = { [`${T}resources/cpu`]: "64", [`${T}resources/memory`]: "128Gi" };

  test("the static list knows metal and accelerated types, and the architecture of types of unknown size", async (t) => {
    const { open } = await setUp(t, {
      gpu: { launch: { instanceType: "p5.48xlarge" } },
      metal: { launch: { instanceType: "c7g.metal", imageId: "ami-private" }, tags: SIZED },
      future: { launch: { instanceType: "q12g.metal" }, tags: SIZED },
    });
    const { gpu, metal, future } = await (await open(STATIC)).observe();
    assert.deepEqual([gpu.template?.capacity.cpu, gpu.template?.capacity["nvidia.com/gpu"]], [192_000, 8]);
    for (const { template, warnings } of [metal, future]) {
      assert.deepEqual([template.labels["kubernetes.io/arch"], warnings], ["arm64", []]);
    }
  });

  test("an accelerated type of unknown size is warned of until a tag gives its accelerators", async (t) => {
    const launch = { instanceType: "p12.48xlarge" };
    const { open } = await setUp(t, {
      bare: { launch },
      sized: { launch, tags: SIZED },
      whole: { launch, tags: { ...SIZED, [`${T}resources/nvidia.com/gpu`]: "8" } },
    });
    const { bare, sized, whole } = await (await open(STATIC)).observe();
    for (const { warnings } of [bare, sized]) assert.match(warnings.join(), /resources\/nvidia.com\/gpu/);
    assert.deepEqual(whole.warnings, []);
  });

  test("an image in a Systems Manager parameter is resolved, or else tags are asked for", async (t) => {
    const picky = (name, parameter, tags) => ({
      ...mixed(name, [{ InstanceRequirements: { VCpuCount: { Min: 4 }, MemoryMiB: { Min: 8192 } } }]),
      launch: { imageId: `resolve:ssm:${parameter}` },
      tags,
    });
    const stated = { [`${T}label/kubernetes.io/arch`]: "arm64", [`${T}label/kubernetes.io/os`]: "linux" };
    const { account, open } = await setUp(t, {
      closed: picky("closed", "/closed"),
      tagged: picky("tagged", "/closed", stated),
      open: picky("open", "/nodes"),
    });
    account.parameters.set("/nodes", "ami-arm");
    account.images.set("ami-arm", { architecture: "arm64" });
    const groups = await (await open()).observe();
    for (const { template, warnings } of [groups.open, groups.tagged]) {
      const { "kubernetes.io/arch": arch, "node.kubernetes.io/instance-type": type } = template.labels;
      assert.deepEqual([arch, type, warnings], ["arm64", "m6g.xlarge", []]);
    }
    assert.match(groups.closed.warnings.join(), /image resolve:ssm:\/closed .*label\/kubernetes.io\/arch/);
    assert.equal(groups.closed.template.capacity.cpu, 4000);
  });

  test("a tag for the system or the type also sets the label's beta twin", async (t) => {
    const tags = { [`${T}label/kubernetes.io/os`]: "windows", [`${T}label/node.kubernetes.io/instance-type`]: "big" };
    const { open } = await setUp(t, { a: { tags, launch: { imageId: "ami-private" } } });
    const { labels } = (await (await open()).observe()).a.template;
    assert.deepEqual([labels["beta.kubernetes.io/os"], labels["beta.kubernetes.io/instance-type"]], ["windows", "big"]);
  });

  test("the static list asks EC2 for no sizes", async (t) => {
    const { aws, open } = await setUp(t, { a: { launch: { instanceType: "g5.12xlarge" } } });
    const { a } = await (await open({ awsUseStaticInstanceList: true })).observe();
    assert.deepEqual(a.template.capacity, { cpu: 48_000, memory: 192 * GIB, "nvidia.com/gpu": 4, pods: 110 });
    assert.equal(aws.faults.count(/InstanceTypes/), 0);
  });

  test("a price is on demand, the latest spot price, or their blend", async (t) => {
    const { open } = await setUp(t, {
      onDemand: {},
      spot: { launch: { instanceMarketOptions: { marketType: "spot" } } },
      blend: mixed("blend", [], { OnDemandPercentageAboveBaseCapacity: 50 }),
      base: mixed("base", [], { OnDemandBaseCapacity: 2, OnDemandPercentageAboveBaseCapacity: 0 }),
    });
    const groups = Object.values(await (await open()).observe());
    assert.deepEqual(
      groups.map(({ pricePerHour, spot }) => `${pricePerHour.toFixed(3)} ${spot}`),
      ["0.214 false", "0.080 true", "0.147 true", "0.214 false"],
    );
  });

  const MARKETS = { onDemand: {}, spot: { launch: { instanceMarketOptions: { marketType: "spot" } } } };

  test("China's prices in yuan become dollars, on demand and spot alike", async (t) => {
    const { onDemand, spot } = await (await (await setUp(t, MARKETS, { region: "cn-north-1" })).open()).observe();
    assert.deepEqual([onDemand.pricePerHour?.toFixed(3), spot.pricePerHour.toFixed(3)], ["0.306", "0.114"]);
  });

  test("GovCloud is asked for no price list, and that is logged once", async (t) => {
    const { aws, open } = await setUp(t, MARKETS, { region: "us-gov-west-1" });
    const { scan, log } = await open();
    const { onDemand, spot } = await scan(70);
    assert.deepEqual([onDemand.pricePerHour, spot.pricePerHour, aws.faults.count(/GetProducts/)], [undefined, 0.08, 0]);
    assert.match(log.join("\n"), /^warn: .*us-gov-west-1.*estimated\.$/);
  });
});

describe("failed launches", () => {
  const causes = [
    ["Failed", NO_CAPACITY, "capacity"],
    ["Failed", "Could not launch Spot Instances. UnfulfillableCapacity - Unable to fulfill capacity.", "capacity"],
    ["Failed", "You have requested more vCPU capacity than your current vCPU limit of 32 allows.", "quota"],
    ["Failed", "There are not enough free addresses in subnet 'subnet-1' to satisfy the request.", "other"],
    ["Cancelled", "Instance became unhealthy while waiting for instance to be in InService state.", "other"],
  ];
  for (const [status, message, kind] of causes) {
    test(`"${message.slice(0, 40)}" is a failure of kind ${kind}`, async (t) => {
      const { account, open } = await setUp(t, { a: {} });
      const { observe, grow } = await open();
      await grow("a", 0, 1);
      account.logLaunch("a", status, { message });
      const { shortfallFailure } = (await observe()).a;
      assert.deepEqual([shortfallFailure.kind, shortfallFailure.message], [kind, message]);
    });
  }

  test("a failure from before a restart or the latest increase does not count", async (t) => {
    const { account, clock, open } = await setUp(t, { a: {} });
    account.setDesired("a", 2);
    account.logLaunch("a", "Failed", { message: NO_CAPACITY, atMs: clock.now() - 3_600_000 });
    const { observe, scan, grow } = await open();
    assert.equal((await observe()).a.shortfallFailure, undefined);
    account.logLaunch("a", "Failed", { message: NO_CAPACITY });
    assert.equal((await scan(1)).a.shortfallFailure.kind, "capacity");
    await grow("a", 2, 3);
    assert.equal((await observe()).a.shortfallFailure, undefined);
  });

  test("a failure that AWS makes up for in another zone is no stock-out", async (t) => {
    const { account, open } = await setUp(t, { a: {}, b: {} });
    const { observe, grow } = await open();
    await Promise.all([grow("a", 0, 1), grow("b", 0, 2)]);
    for (const name of ["a", "b"]) {
      account.logLaunch(name, "Failed", { message: NO_CAPACITY });
      account.logLaunch(name, "PreInService", { instanceId: "i-0abc" });
    }
    const { a, b } = await observe();
    assert.deepEqual([a.shortfallFailure, b.shortfallFailure.kind], [undefined, "capacity"]);
  });

  test("refilling the warm pool hides no stock-out, but a launch from it is on its way", async (t) => {
    const { account, open } = await setUp(t, { into: {}, from: {}, refill: {} });
    const { observe, grow, trim } = await open();
    for (const name of ["into", "from"]) {
      await grow(name, 0, 1);
      account.logLaunch(name, "Failed", { message: NO_CAPACITY });
      account.logLaunch(name, "MidLifecycleAction", { instanceId: "i-0abc", route: `${name} warm pool` });
    }
    account.group("from").Instances.push({ InstanceId: "i-0abc", LifecycleState: "Warmed:Stopped" });
    await grow("refill", 0, 1);
    account.logLaunch("refill", "Failed", { message: NO_CAPACITY, route: "into warm pool" });
    assert.deepEqual(
      Object.values(await observe()).map(({ shortfallFailure }) => shortfallFailure?.kind),
      ["capacity", undefined, undefined],
    );
    assert.deepEqual([(await trim("into", 1, 0)).kind, (await trim("from", 1, 0)).why], ["accepted", "stale"]);
  });

  test("a launch that succeeds just after the group was read stops the trim", async (t) => {
    const { aws, account, open } = await setUp(t, { a: { size: 6 } });
    const { trim } = await open();
    account.setDesired("a", 10);
    aws.beforeActivities = () => account.settle();
    assert.equal((await trim("a", 10, 6)).why, "stale");
    assert.deepEqual(account.victims, []);
  });

  test("a trim waits for a launch in flight, and needs to know of them", async (t) => {
    const { aws, account, open } = await setUp(t, { a: { size: 1 } });
    const { trim } = await open();
    account.setDesired("a", 2);
    account.logLaunch("a", "WaitingForSpotInstanceId");
    assert.match((await trim("a", 2, 1)).message, /is launching/);
    account.activities.get("a")[0].StatusCode = "Failed";
    aws.faults.inject(/Activities/, { kind: "outage" }, 1);
    assert.notEqual((await trim("a", 2, 1)).kind, "accepted");
    assert.equal((await trim("a", 2, 1)).kind, "accepted");
  });

  test("a role that may not read activities can still trim", async (t) => {
    const { aws, account, open } = await setUp(t, { a: {} });
    aws.faults.inject(/Activities/, { kind: "deny" });
    account.setDesired("a", 2);
    const { scan, trim, log } = await open();
    await scan(3);
    assert.deepEqual([(await trim("a", 2, 0)).kind, log.length], ["accepted", 1]);
  });

  test("a group whose launches are suspended is not grown", async (t) => {
    const { open } = await setUp(t, { a: { SuspendedProcesses: [{ ProcessName: "Launch" }] } });
    assert.match((await (await open()).grow("a", 0, 1)).message, /Launch process is suspended/);
  });
});

describe("writes", () => {
  test("a lost reply and a lagging read together neither shrink a group nor end an instance twice", async (t) => {
    const { aws, account, open } = await setUp(t, { a: { size: 2 }, b: { size: 2 } });
    const { provider, grow } = await open();
    const remove = () => provider.remove("b", [account.group("b").Instances[0].InstanceId], signal);
    account.freezeReads();
    aws.faults.inject("writes", { kind: "lose-reply" }, 4);
    assert.deepEqual([(await grow("a", 2, 6)).kind, (await remove()).kind], ["unknown", "unknown"]);
    assert.deepEqual([(await grow("a", 2, 3)).why, (await remove()).why], ["stale", "stale"]);
    assert.deepEqual([account.group("a").DesiredCapacity, account.group("b").DesiredCapacity], [6, 1]);
  });

  test("100 idle groups of 10 nodes cost at most 10 calls a minute, after a throttled first call", async (t) => {
    const groups = Array.from({ length: 100 }, (_, i) => [
      `g${i}`,
      { size: 10, tags: { on: "", ...(i % 2 && MANAGED.tags) } },
    ]);
    const { aws, account, clock, open } = await setUp(t, Object.fromEntries(groups));
    account.nodegroups.set("batch", NODEGROUP);
    aws.faults.inject("all", { kind: "throttle", retryAfterSeconds: 5 }, 1);
    const { observe, scan } = await open({ nodes: ["0:10:g0"], nodeGroupAutoDiscovery: ["asg:tag=on"] });
    await assert.rejects(observe(), /throttling/);
    clock.advance(10_000);
    assert.equal(Object.values(await observe()).filter(({ template }) => template).length, 100);
    const perMinute = [];
    while (perMinute.length < 8) {
      const before = aws.faults.count();
      await scan(6);
      perMinute.push(aws.faults.count() - before);
    }
    t.diagnostic(`calls in each minute: ${perMinute.join(" ")}`);
    assert.ok(Math.max(...perMinute) <= 10 && perMinute.at(-1) > perMinute[0], "renewals have begun, and are paced");
  });
});

describe("creating groups", () => {
  const FLAGS = { nodeAutoprovisioningEnabled: true };
  const COPY = "model-bellows-c5.4xlarge";
  const tags = { ...MANAGED.tags, "aws:cloudformation:stack-id": "s", owner: "me", [`${T}resources/cpu`]: "3900m" };

  test("it offers the types that the model's zone has and its image can boot, with prices", async (t) => {
    const { provider } = await (await setUp(t, { model: {} }, { pageSize: 3 })).open(FLAGS);
    const types = await provider.factory.machineTypes("model", signal);
    assert.deepEqual(
      types.map(({ name, pricePerHour }) => `${name} ${pricePerHour}`),
      ["m5.large 0.107", "m5.xlarge 0.214", "c5.4xlarge 0.768"],
    );
  });

  test("a copy gives the promised node, is made once, and is found after a restart", async (t) => {
    const { aws, account, open } = await setUp(t, { model: { tags } });
    account.nodegroups.set("batch", NODEGROUP);
    account.launchTemplates.get("model")[0].blockDeviceMappingSet = [disk("/dev/xvda", 50)];
    const { factory } = (await open(FLAGS)).provider;
    const promised = (await factory.machineTypes("model", signal)).at(-1).template;
    aws.faults.inject("writes", { kind: "lose-reply" }, 1);
    assert.equal((await factory.create("model", "c5.4xlarge", signal)).kind, "unknown");
    assert.equal((await factory.create("model", "c5.4xlarge", signal)).kind, "accepted");

    const { observe, grow } = await open(FLAGS);
    const groups = await observe();
    assert.deepEqual(
      Object.values(groups).map(({ id, autoprovisioned }) => [id, autoprovisioned]),
      [
        ["model", false],
        [COPY, true],
      ],
    );
    assert.deepEqual([groups[COPY].template, promised.capacity.cpu, promised.taints.length], [promised, 16_000, 1]);
    assert.ok(account.group(COPY).Tags.some(({ Key }) => Key === "owner"));
    assert.equal((await grow(COPY, 0, 1)).kind, "accepted");
  });

  const GUARDED = {
    AvailabilityZones: [`${REGION}a`, `${REGION}b`],
    VPCZoneIdentifier: `subnet-${REGION}a,subnet-${REGION}b`,
    SuspendedProcesses: [{ ProcessName: "AZRebalance" }, { ProcessName: "Launch" }],
  };

  test("a copy suspends what its model does, but can launch", async (t) => {
    const { account, open } = await setUp(t, { model: GUARDED });
    assert.equal((await (await open(FLAGS)).provider.factory.create("model", "c5.4xlarge", signal)).kind, "accepted");
    assert.deepEqual(account.group(COPY).SuspendedProcesses, [{ ProcessName: "AZRebalance" }]);
  });

  test("a copy gets no machine until its model's suspensions hold for it", async (t) => {
    const { aws, account, open } = await setUp(t, { model: GUARDED });
    const { provider, grow } = await open(FLAGS);
    aws.faults.inject(/SuspendProcesses/, { kind: "deny" });
    assert.equal((await provider.factory.create("model", "c5.4xlarge", signal)).kind, "unknown");
    assert.deepEqual([(await grow(COPY, 0, 1)).why, account.group(COPY).DesiredCapacity], ["denied", 0]);
    aws.faults.heal();
    assert.equal((await grow(COPY, 0, 1)).kind, "accepted");
    assert.deepEqual(account.group(COPY).SuspendedProcesses, [{ ProcessName: "AZRebalance" }]);
  });

  test("only an empty group that Bellows made from one of its own is deleted", async (t) => {
    const { account, open } = await setUp(t, { model: {} });
    const { provider, observe } = await open(FLAGS);
    const { factory } = provider;
    await factory.create("model", "c5.4xlarge", signal);
    const markedAs = (model) => ({
      tags: { "kube-bellows/copy-of": model },
      ...mixed("model", [{ InstanceType: "m5.large" }]),
    });
    account.addGroup("cloned-by-hand", markedAs("model"));
    account.addGroup("theirs-bellows-m5.large", markedAs("theirs"));
    assert.deepEqual(Object.keys(await observe()), ["model", COPY]);
    account.setDesired(COPY, 1);
    for (const name of account.groups.keys()) assert.equal((await factory.delete(name, signal)).kind, "refused", name);
    account.setDesired(COPY, 0);
    assert.equal((await factory.delete(COPY, signal)).kind, "accepted");
    assert.deepEqual([Object.keys(await observe()), account.groups.size], [["model"], 3]);
  });

  test("a type that the model cannot boot, or a model with no launch template, is refused", async (t) => {
    const { open } = await setUp(t, { model: {}, old: { launch: null, LaunchConfigurationName: "lc" } });
    const { factory } = (await open(FLAGS)).provider;
    assert.match((await factory.create("model", "m6g.xlarge", signal)).message, /m6g.xlarge is not a type/);
    await assert.rejects(factory.machineTypes("old", signal), /old cannot be copied: it has no launch template/);
  });
});

describe("configuration", () => {
  const NO_KEYS = { AWS_ACCESS_KEY_ID: "", AWS_SECRET_ACCESS_KEY: "" };
  const keysUsed = (aws) => [...new Set([...aws.signatures].map((signature) => signature.split(" ")[0]))];

  test("IRSA trades the token for keys once, for all services", async (t) => {
    const { aws, open } = await setUp(t, { a: {} });
    const irsa = {
      AWS_ROLE_ARN: "arn:aws:iam::123456789012:role/ca",
      AWS_WEB_IDENTITY_TOKEN_FILE: scratchFile("irsa", "jwt"),
    };
    await (await open({}, { ...NO_KEYS, ...irsa })).observe();
    assert.deepEqual([aws.tokens, keysUsed(aws), aws.signatures.size], [["jwt"], ["KEY-FOR-jwt"], 3]);
  });

  test("pod identity asks its agent for keys", async (t) => {
    const { aws, open } = await setUp(t, { a: {} });
    const agent = {
      AWS_CONTAINER_CREDENTIALS_FULL_URI: `${aws.url}/v1/credentials`,
      AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: scratchFile("pod", "projected"),
    };
    await (await open({}, { ...NO_KEYS, ...agent })).observe();
    assert.deepEqual(keysUsed(aws), ["KEY-FOR-projected"]);
  });

  /** The SDK reads these from the process. Each place that it could look in is a scratch file or the fake. */
  function confineSdk(t, aws, { config = "", credentials = "", ...variables }) {
    const former = process.env;
    t.after(() => void (process.env = former));
    process.env = {
      AWS_EC2_METADATA_SERVICE_ENDPOINT: aws.url,
      AWS_CONFIG_FILE: scratchFile(`config-${config.length}`, config),
      AWS_SHARED_CREDENTIALS_FILE: scratchFile(`credentials-${credentials.length}`, credentials),
      ...variables,
    };
  }
  const signedAs = (aws, key) =>
    assert.ok(aws.signatures.has(`${key} ${REGION} autoscaling`), [...aws.signatures].join());

  test("a profile gives the keys and the region", async (t) => {
    const { aws, open } = await setUp(t, { a: {} });
    confineSdk(t, aws, {
      AWS_PROFILE: "scaler",
      config: `[profile scaler]\r\nregion = ${REGION}\r\n`,
      credentials: "[scaler]\r\naws_access_key_id = from-profile\r\naws_secret_access_key = throwaway\r\n",
    });
    await (await open({}, { ...NO_KEYS, AWS_REGION: "" })).observe();
    signedAs(aws, "from-profile");
  });

  test("with nothing set, instance metadata gives the role's keys and the region", async (t) => {
    const { aws, open } = await setUp(t, { a: {} });
    confineSdk(t, aws, {});
    await (await open({}, { ...NO_KEYS, AWS_REGION: "" })).observe();
    signedAs(aws, "KEY-FOR-node-role");
    assert.deepEqual(aws.tokens, ["node-role"]);
  });

  test("with no region anywhere, the variable is named", async (t) => {
    const { aws, open } = await setUp(t, { a: {} });
    confineSdk(t, aws, { AWS_EC2_METADATA_DISABLED: "true" });
    await assert.rejects(open({}, { AWS_REGION: "" }), { name: "InputError", message: /^AWS_REGION is not set/ });
  });

  test("keys may end in a newline, and AWS_CA_BUNDLE decides whom to trust", async (t) => {
    const { aws, open } = await setUp(t, { a: {} }, { tls: loopbackCertificate() });
    await assert.rejects((await open({}, { AWS_MAX_ATTEMPTS: "1" })).observe(), /self-signed/);
    await (
      await open({}, { AWS_CA_BUNDLE: scratchFile("ca", loopbackCertificate().cert), AWS_ACCESS_KEY_ID: "key\n" })
    ).observe();
    assert.deepEqual(keysUsed(aws), ["key"]);
  });

  test("a ServiceOverride for our region moves one service, however the file was saved", async (t) => {
    const [usual, moved] = [await setUp(t, { a: {} }), await setUp(t, { a: { size: 3 } })];
    const section = (name, region, url) =>
      `[serviceoverride "${name}"]\r\n Service = autoscaling \r\nREGION=${region}\r\nURL="${url}"\r\nSigningRegion=x-1\r\nSigningName=proxy\r\n`;
    const text = `\uFEFF[Global]\r\n${section("far", "us-east-2", usual.aws.url)}${section("ours", "eu-west-1", moved.aws.url)}`;
    const { observe } = await usual.open({ cloudConfig: scratchFile("cloud.conf", Buffer.from(text, "utf16le")) });
    assert.equal((await observe()).a.target, 3);
    assert.deepEqual([...moved.aws.signatures], ["test x-1 proxy"]);
  });

  const override = (name) =>
    `[ServiceOverride "${name}"]\nService=ec2\nRegion=r\nURL=http://127.0.0.1\nSigningRegion=r\n`;
  const faults = [
    [{ nodeGroupAutoDiscovery: ["mig:namePrefix=a"] }, /must start with "asg:tag="/],
    [{ nodeGroupAutoDiscovery: ["asg:tag="] }, /names no tag/],
    [
      { cloudConfig: scratchFile("short.conf", '[ServiceOverride "1"]\nService=ec2') },
      /short.conf: \[ServiceOverride "1"\] needs Region/,
    ],
    [
      { cloudConfig: scratchFile("twice.conf", override(1) + override(2)) },
      /two ServiceOverride sections are for ec2 in r/,
    ],
  ];
  test("bad flags and files are refused with their place and cause", async (t) => {
    const { open } = await setUp(t, {});
    for (const [flags, message] of faults) await assert.rejects(open(flags), { name: "InputError", message });
  });
});
