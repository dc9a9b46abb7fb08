// The AWS provider on its fake.
import assert from "node:assert/strict";
import { createProvider } from "../../src/providers/aws/index.ts";
import { startAws } from "../fakes/aws.ts";
import { ManualClock, providerContext } from "./provider-context.ts";

export const T = "k8s.io/cluster-autoscaler/node-template/";
const signal = new AbortController().signal;

/** A fake with these groups. `open` starts a provider on it, by default with a `--nodes` for each. */
export async function setUp(t, groups, options = {}) {
  const clock = new ManualClock();
  const aws = await startAws({ clock, ...options });
  t.after(() => {
    aws.close();
    assert.deepEqual(aws.surprises, []);
  });
  for (const [name, spec] of Object.entries(groups)) aws.account.addGroup(name, spec);
  async function open(flags = {}, env = {}) {
    const nodes = Object.keys(groups).map((name) => `0:10:${name}`);
    const context = providerContext({ flags: { nodes, ...flags }, env: { ...aws.env, ...env }, clock });
    const provider = await createProvider(context);
    t.after(() => provider.close());
    const observe = async () => {
      const seen = await provider.observe(signal);
      return Object.fromEntries(seen.map((group) => [group.id, group]));
    };
    const scan = async (count) => {
      clock.advance(10_000);
      const seen = await observe();
      return count > 1 ? scan(count - 1) : seen;
    };
    const resize = (kind) => (name, from, to) => provider[kind](name, { from, to }, signal);
    const grow = (...write) => clock.skipSleeps(() => resize("grow")(...write));
    return { provider, observe, scan, grow, trim: resize("trim"), log: context.log.lines };
  }
  return { aws, account: aws.account, clock, open };
}

export const disk = (deviceName, volumeSize) => ({ deviceName, ebs: { volumeSize } });
export const mixed = (name, Overrides, InstancesDistribution) => ({
  MixedInstancesPolicy: {
    LaunchTemplate: { LaunchTemplateSpecification: { LaunchTemplateName: name }, Overrides },
    InstancesDistribution,
  },
});
