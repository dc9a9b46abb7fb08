import assert from "node:assert/strict";
import { test } from "node:test";
import { startAws } from "../../fakes/aws.ts";
import { QUEUE, spotWarning } from "../../fakes/aws-sqs.ts";
import { scaleFromZeroAndBack } from "../../support/provider-e2e.ts";

test("AWS: discovered groups with no template tags go from zero up and back, by architecture and zone", (t) =>
  scaleFromZeroAndBack(t, async () => {
    const { account, env, queue, close } = await startAws();
    t.after(close);
    queue.send(spotWarning("i-0ther"));
    t.after(() => assert.deepEqual(queue.messages, [], "the interruption queue is read"));
    const tags = { "k8s.io/cluster-autoscaler/enabled": "true" };
    account.addGroup("intel-b", { tags, zone: "eu-west-1b" });
    account.addGroup("arm-a", { tags, zone: "eu-west-1a", launch: { instanceType: "m6g.xlarge" } });
    account.addGroup("arm-b", { tags, zone: "eu-west-1b", launch: { instanceType: "m6g.xlarge" } });
    const labels = { "kubernetes.io/arch": "arm64", "topology.ebs.csi.aws.com/zone": "eu-west-1b" };
    return {
      flags: [
        "--cloud-provider=aws",
        "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled",
        `--aws-interruption-queue=${QUEUE}`,
      ],
      env,
      workload: { cpu: 3, spec: { nodeSelector: labels } },
      settle() {
        account.settle();
        queue.redeliver();
        return account
          .machines("arm-b")
          .map(({ InstanceId: name }) => ({ name, providerID: `aws:///eu-west-1b/${name}`, labels }));
      },
      target: () => [...account.groups.values()].reduce((sum, group) => sum + group.DesiredCapacity, 0),
    };
  }));
