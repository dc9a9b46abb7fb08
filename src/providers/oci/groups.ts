import { messageOf } from "../../model/errors.ts";
import type { Group, Instance } from "../../model/group.ts";
import type { Bounds } from "../shared/flags.ts";
import type { Addresses, NodeIndex } from "./node-names.ts";
import type { Member, Pool } from "./pool.ts";
import type { Prices } from "./prices.ts";
import type { Shapes } from "./shapes.ts";
import { templateOf } from "./template.ts";

export interface Lookups {
  readonly shapes: Shapes;
  readonly prices: Prices;
  readonly addresses: Addresses;
}

export async function groupOf(
  pool: Pool,
  { min, max }: Bounds,
  nodes: NodeIndex,
  lookups: Lookups,
  signal: AbortSignal,
): Promise<Group> {
  const warnings = [...pool.warnings];
  return {
    id: pool.id,
    min,
    max,
    target: pool.size,
    ...(await machinesOf(pool, nodes, lookups.addresses, signal)),
    shortfallFailure: pool.shortfall?.failure,
    ...(await nextNodeOf(pool, lookups, warnings, signal)),
    options: {},
    warnings,
  };
}

function instanceOf({ id, state, failure }: Member, nodeName: string | undefined, scheme: string): Instance {
  const providerId = scheme + id;
  if (nodeName === undefined) return { id, providerId, state, failure };
  // A machine that became a node did launch, whatever OKE says of it later. It may have pods, so it needs a drain.
  return { id, providerId, nodeName, state: state === "deleting" ? state : "running" };
}

async function machinesOf(
  pool: Pool,
  nodes: NodeIndex,
  addresses: Addresses,
  signal: AbortSignal,
): Promise<Pick<Group, "instances" | "removalHold">> {
  const searchable = pool.scope.kind === "instancepool" && nodes.nameByAddress.size > 0;
  const instances: Instance[] = [];
  let removalHold: string | undefined;
  for (const member of pool.members) {
    let nodeName = nodes.nameByInstance.get(member.id);
    if (nodeName === undefined && searchable && member.state !== "creating") {
      try {
        nodeName = (await addresses.of(member, signal))
          .map((address) => nodes.nameByAddress.get(address))
          .find(Boolean);
      } catch (error) {
        // The machine would pass for one that never registered, and be removed with its pods.
        if (member.state === "running") removalHold = `nodes with no providerID cannot be matched: ${messageOf(error)}`;
      }
    }
    instances.push(instanceOf(member, nodeName, nodes.scheme));
  }
  return { instances, removalHold };
}

async function nextNodeOf(
  pool: Pool,
  { shapes, prices }: Lookups,
  warnings: string[],
  signal: AbortSignal,
): Promise<Pick<Group, "template" | "pricePerHour" | "spot">> {
  const { blueprint } = pool;
  if (!blueprint) return {};
  try {
    const hardware = await shapes.hardwareOf(blueprint, pool.scope.compartmentId, signal);
    const template = templateOf(pool, blueprint, hardware, warnings);
    return { template, pricePerHour: prices.perHour(blueprint, hardware), spot: blueprint.preemptible };
  } catch (error) {
    warnings.push(`shape ${blueprint.shape} has no known size, so the pool cannot grow from zero: ${messageOf(error)}`);
    return { spot: blueprint.preemptible };
  }
}
