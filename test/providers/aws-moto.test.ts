// moto is an independent implementation of AWS's wire formats, and carries EC2's real table of instance types.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { EC2 } from "@aws-sdk/client-ec2";
import { SQS } from "@aws-sdk/client-sqs";
import { GIB, MIB } from "../../src/model/quantity.ts";
import { createProvider } from "../../src/providers/aws/index.ts";
import { instanceFromName } from "../../src/providers/aws/instance-names.ts";
import { awsEnvironment } from "../fakes/aws.ts";
import { REGION } from "../fakes/aws-account.ts";
import { spotWarning } from "../fakes/aws-sqs.ts";
import { launch, reservePort, temporaryFolder } from "../support/processes.ts";
import { providerContext } from "../support/provider-context.ts";
import { toolOrSkip } from "../support/tools.ts";
import { until } from "../support/wait.ts";

const GPU_RESOURCES = { AMD: "amd.com/gpu", Habana: "habana.ai/gaudi" };
const signal = new AbortController().signal;

test("against moto", async (t) => {
  const program = await toolOrSkip(t, "moto_server");
  if (!program) return;
  const [{ dir, remove }, port] = [temporaryFolder("moto"), await reservePort()];
  const endpoint = `http://127.0.0.1:${port}`;
  const env = awsEnvironment(endpoint);
  const moto = launch(program, ["-H", "127.0.0.1", "-p", String(port)], {
    logFile: path.join(dir, "log"),
    env: { PATH: process.env.PATH, HOME: dir, MOTO_EC2_LOAD_DEFAULT_AMIS: "false", ...env },
  });
  t.after(() => moto.stop().then(remove));
  await until("moto to listen", () => moto.assertAlive() ?? moto.log().includes("Running on"));

  const settings = { endpoint, region: REGION, credentials: { accessKeyId: "test", secretAccessKey: "throwaway" } };
  const [ec2, autoScaling] = [new EC2(settings), new AutoScaling(settings)];

  await t.test("a tagged group is found, sized, grown, shrunk by name and copied", async () => {
    const { ImageId } = await ec2.registerImage({ Name: "node" });
    const BlockDeviceMappings = [{ DeviceName: "/dev/sda1", Ebs: { VolumeSize: 80 } }];
    const LaunchTemplateData = { ImageId, InstanceType: "m6g.xlarge", BlockDeviceMappings };
    await ec2.createLaunchTemplate({ LaunchTemplateName: "nodes", LaunchTemplateData });
    for (const name of ["ours", "theirs"]) {
      await autoScaling.createAutoScalingGroup({
        AutoScalingGroupName: name,
        MinSize: 0,
        MaxSize: 5,
        AvailabilityZones: [`${REGION}b`],
        LaunchTemplate: { LaunchTemplateName: "nodes", Version: "1" },
        Tags: [{ Key: "cluster", Value: name }],
      });
    }
    const flags = { nodeGroupAutoDiscovery: ["asg:tag=cluster=ours"], nodeAutoprovisioningEnabled: true };
    const provider = await createProvider(providerContext({ flags, env }));
    t.after(() => provider.close());

    const [empty, ...others] = await provider.observe(signal);
    assert.deepEqual([empty.id, empty.max, empty.warnings, others], ["ours", 5, [], []]);
    assert.deepEqual(empty.template.capacity, {
      cpu: 4000,
      memory: 16 * GIB,
      "ephemeral-storage": 80 * GIB,
      pods: 110,
    });
    assert.equal(empty.template.labels["kubernetes.io/arch"], "arm64");

    assert.deepEqual(await provider.grow("ours", { from: 0, to: 2 }, signal), { kind: "accepted" });
    const [victim, survivor] = (await provider.observe(signal))[0].instances;
    assert.deepEqual(await provider.remove("ours", [victim.id], signal), { kind: "accepted" });
    const [left] = (await autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames: ["ours"] })).AutoScalingGroups;
    assert.deepEqual([left.DesiredCapacity, left.Instances.map(({ InstanceId }) => InstanceId)], [1, [survivor.id]]);

    assert.deepEqual(await provider.factory.create("ours", "c6g.2xlarge", signal), { kind: "accepted" });
    const copy = (await provider.observe(signal)).find(({ autoprovisioned }) => autoprovisioned);
    assert.equal(copy.template.capacity.cpu, 8000);
    assert.deepEqual(await provider.factory.delete(copy.id, signal), { kind: "accepted" });
  });

  await t.test("a new version outdates an instance, and a spot warning interrupts it", async (t) => {
    const sqs = new SQS(settings);
    const { QueueUrl } = await sqs.createQueue({ QueueName: "notices" });
    const flags = { nodes: ["0:5:ours"], awsInterruptionQueue: "notices" };
    const provider = await createProvider(providerContext({ flags, env }));
    t.after(() => provider.close());
    const [before] = await provider.observe(signal);
    const [{ id, outdated }] = before.instances;
    assert.deepEqual([before.revision, outdated], ["nodes:1", false]);

    const LaunchTemplateData = {
      ImageId: (await ec2.registerImage({ Name: "next" })).ImageId,
      InstanceType: "m6g.xlarge",
    };
    await ec2.createLaunchTemplateVersion({ LaunchTemplateName: "nodes", LaunchTemplateData });
    const later = await createProvider(providerContext({ flags, env }));
    t.after(() => later.close());
    const LaunchTemplate = { LaunchTemplateName: "nodes", Version: "$Latest" };
    await autoScaling.updateAutoScalingGroup({ AutoScalingGroupName: "ours", LaunchTemplate });
    const [after] = await later.observe(signal);
    assert.deepEqual([after.revision, after.instances[0].outdated], ["nodes:2", true]);

    let heard = false;
    provider.onChange(() => (heard = true));
    provider.prepare(signal);
    for (const each of ["i-0ther", id]) await sqs.sendMessage({ QueueUrl, MessageBody: spotWarning(each) });
    await until("the notice", () => heard);
    assert.equal((await provider.observe(signal))[0].instances[0].interruption.reclaimed, true);
    await until("the other message to go", async () => {
      const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ["All"] });
      return (
        Number(Attributes.ApproximateNumberOfMessages) + Number(Attributes.ApproximateNumberOfMessagesNotVisible) === 1
      );
    });
  });

  await t.test("a size derived from a type's name is EC2's own, within a tenth of the memory", async (t) => {
    const { InstanceTypes: types } = await ec2.describeInstanceTypes({});
    const derived = types.filter(({ InstanceType }) => instanceFromName(InstanceType));
    const wrong = derived.flatMap(({ InstanceType, VCpuInfo, MemoryInfo, GpuInfo, NeuronInfo, ProcessorInfo }) => {
      const { arch, resources } = instanceFromName(InstanceType);
      const memoryRatio = resources.memory / MIB / MemoryInfo.SizeInMiB;
      const right =
        resources.cpu === VCpuInfo.DefaultVCpus * 1000 &&
        // A fraction of a GPU has a count of 0, and shows on the node as one.
        (resources[GPU_RESOURCES[GpuInfo?.Gpus[0]?.Manufacturer] ?? "nvidia.com/gpu"] ?? 0) ===
          (GpuInfo ? GpuInfo.Gpus[0].Count || 1 : 0) &&
        (!NeuronInfo || resources["aws.amazon.com/neuron"] === NeuronInfo.NeuronDevices[0].Count) &&
        (arch === "arm64") === ProcessorInfo.SupportedArchitectures.includes("arm64") &&
        memoryRatio >= 0.9 &&
        memoryRatio <= 1.01;
      return right ? [] : [`${InstanceType}: ${VCpuInfo.DefaultVCpus} vCPUs, memory ratio ${memoryRatio}`];
    });
    t.diagnostic(`${derived.length} of ${types.length} types follow from their names`);
    assert.deepEqual(wrong, []);
    assert.ok(derived.length > 0.95 * types.length);
  });
});
