import type { CloudTraits } from "../../model/group.ts";
import type { CreateProvider } from "../context.ts";
import { guardedWrites } from "../shared/writes.ts";
import { Channel } from "./channel.ts";
import { readConfig } from "./config.ts";
import { Inventory } from "./inventory.ts";
import { ProviderServer } from "./server.ts";
import { grpcWriter } from "./writer.ts";

const TRAITS: CloudTraits = {
  name: "externalgrpc",
  balancingIgnoredLabels: [],
  resourceHint: "it in the node that the server's NodeGroupTemplateNodeInfo returns",
};

export const createProvider: CreateProvider = async (context) => {
  const { address, tls, timeoutMs } = await readConfig(context.flags.cloudConfig, context.log);
  const channel = new Channel(address, tls, timeoutMs, context.env);
  const server = new ProviderServer(channel, context);
  const inventory = new Inventory(server, context);
  let traits = TRAITS;
  return {
    get traits() {
      if (traits.gpuLabel !== inventory.gpuLabel) traits = { ...TRAITS, gpuLabel: inventory.gpuLabel };
      return traits;
    },
    observe: (signal) => inventory.observe(signal),
    ...guardedWrites(grpcWriter(server, inventory, context)),
    // `Cleanup` is not sent: the next leader carries on with the same server.
    close: () => channel.close(),
  };
};
