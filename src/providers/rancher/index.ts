import { createTokenClient } from "../../kube/client.ts";
import { ManagementApi } from "../clusterapi/api.ts";
import type { CreateProvider } from "../context.ts";
import { readConfig } from "./config.ts";
import { RancherProvider } from "./provider.ts";

export const createProvider: CreateProvider = async (context) => {
  const config = await readConfig(context);
  const { env, clock, flags } = context;
  const client = createTokenClient(
    { server: config.url, token: config.token },
    { env, clock, userAgent: flags.userAgent },
  );
  return new RancherProvider(new ManagementApi(client, context), config, context);
};
