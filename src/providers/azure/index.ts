import type { CloudTraits } from "../../model/group.ts";
import type { CreateProvider } from "../context.ts";
import { withRepeats } from "../shared/repeat.ts";
import { guardedWrites } from "../shared/writes.ts";
import { ScaleSetApi } from "./api.ts";
import { connect } from "./arm.ts";
import { authenticate } from "./auth.ts";
import { readConfig } from "./config.ts";
import { Inventory } from "./inventory.ts";
import { NextNodes } from "./next-nodes.ts";
import { Operations } from "./operations.ts";
import { parseSelection } from "./selection.ts";
import { Settings } from "./settings.ts";
import { AZURE_LABEL_PREFIX, DISK_ZONE_LABEL, TAG_PREFIX } from "./template.ts";
import { scaleSetWriter } from "./writer.ts";

const TRAITS: CloudTraits = {
  name: "azure",
  gpuLabel: `${AZURE_LABEL_PREFIX}accelerator`,
  poolLabel: "agentpool",
  balancingIgnoredLabels: [
    DISK_ZONE_LABEL,
    "agentpool",
    "aksEngineVersion",
    "creationSource",
    "poolName",
    "resourceNameSuffix",
    ...["agentpool", "node-image-version", "consolidated-additional-properties"].map((key) => AZURE_LABEL_PREFIX + key),
  ],
  resourceHint: `the scale set's tag ${TAG_PREFIX}resources_NAME, with _ for each / in NAME`,
};

export const createProvider: CreateProvider = async (context) => {
  const selection = parseSelection(context.flags);
  const settings = await Settings.read(context);
  const config = await readConfig(settings);
  const arm = connect(context, config, await authenticate(settings, config));
  const api = new ScaleSetApi(arm);
  const operations = new Operations(context, api);
  const nextNodes = new NextNodes(context, arm);
  const inventory = new Inventory({ context, config, selection, api, operations, nextNodes });
  const writes = guardedWrites(scaleSetWriter(api, inventory, operations));
  return {
    traits: TRAITS,
    observe: (signal) => inventory.observe(signal),
    ...writes,
    grow: withRepeats(writes.grow, context.clock),
    close: () => nextNodes.close(),
  };
};
