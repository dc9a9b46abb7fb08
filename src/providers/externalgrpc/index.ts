import type { CreateProvider } from "../context.ts";
import { Channel } from "./channel.ts";
import { readConfig } from "./config.ts";
import { GrpcProvider } from "./provider.ts";

export const createProvider: CreateProvider = async (context) => {
  const { address, tls, timeoutMs } = await readConfig(context.flags.cloudConfig, context.log);
  return new GrpcProvider(new Channel(address, tls, timeoutMs), context);
};
