import { createClient } from "../../kube/client.ts";
import type { CreateProvider } from "../context.ts";
import { ManagementApi } from "./api.ts";
import { readConfig } from "./config.ts";
import { ClusterApiProvider } from "./provider.ts";

export const createProvider: CreateProvider = async (context) => {
  const config = readConfig(context);
  const client = await createClient(config.connection, context);
  return new ClusterApiProvider(new ManagementApi(client, context), config, context);
};
