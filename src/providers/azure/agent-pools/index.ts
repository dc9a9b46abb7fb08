/** Availability sets (`vmType: standard`), which AKS Engine calls agent pools. */
import { messageOf } from "../../../model/errors.ts";
import type { Provider } from "../../../ports/provider.ts";
import type { ProviderContext } from "../../context.ts";
import { shortfallOf } from "../../shared/guards.ts";
import { guardedWrites } from "../../shared/writes.ts";
import type { Arm } from "../arm.ts";
import { outcomeOf } from "../errors.ts";
import type { NextNodes } from "../next-nodes.ts";
import type { Selection } from "../selection.ts";
import type { Settings } from "../settings.ts";
import { type Deployment, PoolApi } from "./api.ts";
import { readPoolConfig } from "./config.ts";
import { DEPLOYMENT_PREFIX } from "./increases.ts";
import { Inventory, type WriteReading } from "./inventory.ts";

const MOST_PRUNED_AT_ONCE = 5;

export async function agentPools(
  context: ProviderContext,
  parts: { settings: Settings; selection: Selection; arm: Arm; nextNodes: NextNodes },
): Promise<Omit<Provider, "traits">> {
  const { settings, selection, arm, nextNodes } = parts;
  const poolConfig = await readPoolConfig(settings, selection, context.flags);
  const api = new PoolApi(arm);
  const inventory = new Inventory({ context, config: arm.config, poolConfig, api, nextNodes });

  /** A resource group's history holds 800 deployments, and then refuses more. */
  async function prune(deployments: readonly Deployment[], signal: AbortSignal): Promise<void> {
    const outdated = deployments
      .filter(({ name, state }) => state !== "running" && name.startsWith(DEPLOYMENT_PREFIX))
      .filter(({ name }) => name.toLowerCase() !== poolConfig.deployment.toLowerCase())
      .toSorted((a, b) => b.changedMs - a.changedMs)
      .slice(poolConfig.keptDeployments)
      .slice(-MOST_PRUNED_AT_ONCE);
    await Promise.all(outdated.map(({ name }) => api.deleteDeployment(name, signal))).catch((error: unknown) =>
      context.log.warn(`Old deployments cannot be cleared from the history: ${messageOf(error)}`),
    );
  }

  return {
    observe: (signal) => inventory.observe(signal),
    ...guardedWrites<WriteReading>({
      readAfresh: (id, signal) => inventory.readAfresh(id, signal),
      // Only a deployment makes a shortfall, and it ends with it. So every trim is refused, and none is needed.
      isLaunching: (reading) => shortfallOf(reading) > 0,
      async resize(reading, { from, to }, signal) {
        await prune(reading.deployments, signal);
        return reading.pool.add(to - from, reading, reading.source, signal);
      },
      remove: (reading, victims, signal) => reading.pool.remove(victims, reading, signal),
      outcomeOf,
    }),
  };
}
