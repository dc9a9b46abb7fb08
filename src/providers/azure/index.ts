import type { CloudTraits } from "../../model/group.ts";
import type { Provider } from "../../ports/provider.ts";
import type { CreateProvider, ProviderContext } from "../context.ts";
import { withRepeats } from "../shared/repeat.ts";
import { guardedWrites } from "../shared/writes.ts";
import { ScaleSetApi } from "./api.ts";
import { type Arm, connect } from "./arm.ts";
import { authenticate } from "./auth.ts";
import { readConfig } from "./config.ts";
import { Inventory } from "./inventory.ts";
import { NextNodes } from "./next-nodes.ts";
import { Operations } from "./operations.ts";
import { parseSelection, type Selection } from "./selection.ts";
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

function scaleSets(
  context: ProviderContext,
  selection: Selection,
  arm: Arm,
  nextNodes: NextNodes,
): Omit<Provider, "traits"> {
  const api = new ScaleSetApi(arm);
  const operations = new Operations(context, api);
  const inventory = new Inventory({ context, config: arm.config, selection, api, operations, nextNodes });
  const writes = guardedWrites(scaleSetWriter(api, inventory, operations));
  return { observe: (signal) => inventory.observe(signal), ...writes, grow: withRepeats(writes.grow, context.clock) };
}

export const createProvider: CreateProvider = async (context) => {
  const selection = parseSelection(context.flags);
  const settings = await Settings.read(context);
  const config = await readConfig(settings);
  const arm = connect(context, config, await authenticate(settings, config));
  const nextNodes = new NextNodes(context, arm);
  const close = (): void => nextNodes.close();
  if (!config.availabilitySets) return { traits: TRAITS, ...scaleSets(context, selection, arm, nextNodes), close };

  const { agentPools } = await import("./agent-pools/index.ts");
  const resourceHint = `the tag ${TAG_PREFIX}resources_NAME in the pool's customVMTags, with _ for each / in NAME`;
  const pools = await agentPools(context, { settings, selection, arm, nextNodes });
  return { traits: { ...TRAITS, resourceHint }, ...pools, close };
};
