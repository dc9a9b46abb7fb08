import type { CloudTraits } from "../../model/group.ts";
import type { CreateProvider } from "../context.ts";
import { withRepeats } from "../shared/repeat.ts";
import { guardedWrites } from "../shared/writes.ts";
import { ComputeApi } from "./api.ts";
import { authenticate } from "./auth.ts";
import { Catalog } from "./catalog.ts";
import { readConfig } from "./config.ts";
import { MigFactory } from "./factory.ts";
import { Inventory } from "./inventory.ts";
import { PriceList } from "./prices.ts";
import { DISK_ZONE_LABEL } from "./template.ts";
import { migWriter } from "./writer.ts";

const TRAITS: CloudTraits = {
  name: "gce",
  gpuLabel: "cloud.google.com/gke-accelerator",
  balancingIgnoredLabels: [DISK_ZONE_LABEL],
  resourceHint: "extended_resources=NAME=QUANTITY in AUTOSCALER_ENV_VARS of the instance template's kube-env",
};

export const createProvider: CreateProvider = async (context) => {
  const config = await readConfig(context);
  const auth = await authenticate(config, context.env);
  const api = new ComputeApi(context, auth);
  const prices = new PriceList(context, auth);
  const catalog = new Catalog(context, api, prices);
  const inventory = new Inventory(context, config, api, catalog);
  const writes = guardedWrites(migWriter(api, inventory));
  return {
    traits: TRAITS,
    observe: (signal) => inventory.observe(signal),
    ...writes,
    grow: withRepeats(writes.grow, context.clock),
    factory: new MigFactory(context, api, catalog, inventory),
    close: () => prices.close(),
  };
};
