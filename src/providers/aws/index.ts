import { setMaxListeners } from "node:events";
import type { CloudTraits, Outcome } from "../../model/group.ts";
import type { CreateProvider, ProviderContext } from "../context.ts";
import { OwnWrites } from "../shared/own-writes.ts";
import { withRepeats } from "../shared/repeat.ts";
import { guardedWrites } from "../shared/writes.ts";
import { AutoScaling } from "./autoscaling.ts";
import { TEMPLATE_TAG } from "./blueprint.ts";
import { Catalog } from "./catalog.ts";
import { readConfig } from "./config.ts";
import { AwsFactory } from "./factory.ts";
import type { Interruptions } from "./interruptions.ts";
import { Inventory } from "./inventory.ts";
import { Launches } from "./launches.ts";
import { GroupObserver } from "./observer.ts";
import { Service } from "./service.ts";
import { Session } from "./session.ts";
import { EBS_ZONE_LABEL } from "./template.ts";
import { asgWriter } from "./writer.ts";

const TRAITS: CloudTraits = {
  name: "aws",
  gpuLabel: "k8s.amazonaws.com/accelerator",
  balancingIgnoredLabels: [
    "alpha.eksctl.io/instance-id",
    "alpha.eksctl.io/nodegroup-name",
    "eks.amazonaws.com/nodegroup",
    "k8s.amazonaws.com/eniConfig",
    "lifecycle",
    "nodegroup-name",
    EBS_ZONE_LABEL,
    "topology.k8s.aws/zone-id",
  ],
  resourceHint: `the tag ${TEMPLATE_TAG}resources/NAME on the Auto Scaling group`,
};

async function openInterruptions(
  context: ProviderContext,
  session: Session,
  queue: string,
  lifetime: AbortSignal,
): Promise<Interruptions | undefined> {
  if (context.flags.dryRun) {
    context.log.info(
      "A dry run does not read the interruption queue, since a read hides a message from other readers.",
    );
    return undefined;
  }
  return (await import("./interruptions.ts")).Interruptions.open(context, session, queue, lifetime);
}

export const createProvider: CreateProvider = async (context) => {
  const { clock, flags, log } = context;
  const config = await readConfig(context);
  if (config.named.size + config.wantedTags.length === 0) {
    log.warn("Neither --nodes nor --node-group-auto-discovery is given, so no Auto Scaling group is managed.");
  }
  const lifetime = new AbortController();
  setMaxListeners(0, lifetime.signal);
  const session = await Session.open(context, config.overrides);
  const service = new Service("autoscaling", context, lifetime.signal);
  const api = new AutoScaling(await session.settings("autoscaling"), service, clock, config.readAttempts);
  const catalog = new Catalog(context, session, api, lifetime.signal);
  const inventory = new Inventory(api, config, flags.nodeAutoprovisioningEnabled);
  const parts = {
    api,
    catalog,
    config,
    inventory,
    clock,
    launches: new Launches(context, api),
    // A second termination of an instance that is still listed lowers the size again.
    ownWrites: new OwnWrites(clock, { resize: true, removal: false }),
  };
  const [observer, writes] = [new GroupObserver(parts), guardedWrites(asgWriter(parts))];
  const changed = (): void => observer.invalidate();
  const written = (outcome: Promise<Outcome>): Promise<Outcome> => outcome.finally(changed);
  const describe = async (name: string, signal: AbortSignal) => observer.lastSeen(name) ?? inventory.read(name, signal);
  const queue = config.interruptionQueue;
  const interruptions = queue ? await openInterruptions(context, session, queue, lifetime.signal) : undefined;

  return {
    traits: TRAITS,
    async observe(signal) {
      const groups = await observer.observe(signal);
      return interruptions?.mark(groups) ?? groups;
    },
    prepare: (leading) => void interruptions?.follow(leading),
    onChange: (listener) => interruptions?.onChange(listener),
    grow: withRepeats((group, size, signal) => written(writes.grow(group, size, signal)), clock),
    trim: (group, size, signal) => written(writes.trim(group, size, signal)),
    remove: (group, instanceIds, signal) => written(writes.remove(group, instanceIds, signal)),
    factory: new AwsFactory({ api, inventory, catalog, describe, changed }),
    close() {
      lifetime.abort();
      session.close();
    },
  };
};
