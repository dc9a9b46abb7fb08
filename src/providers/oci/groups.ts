import { messageOf } from "../../model/errors.ts";
import type { Group, Instance } from "../../model/group.ts";
import type { Bounds } from "../shared/flags.ts";
import type { Addresses, NodeIndex } from "./node-names.ts";
import type { Blueprint, Member, Pool } from "./pool.ts";
import type { Prices } from "./prices.ts";
import type { Hardware, Shapes } from "./shapes.ts";
import { templateOf, zonesOf } from "./template.ts";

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
    revision: pool.revision,
    rollingItself: pool.rollingItself,
    shortfallFailure: pool.shortfall?.failure,
    ...(await nextNodeOf(pool, lookups, warnings, signal)),
    options: {},
    warnings,
  };
}

function instanceOf({ id, state, failure, outdated }: Member, nodeName: string | undefined, scheme: string): Instance {
  const providerId = scheme + id;
  if (nodeName === undefined) return { id, providerId, state, failure, outdated };
  // A machine that became a node did launch, whatever OKE says of it later. It may have pods, so it needs a drain.
  return { id, providerId, nodeName, state: state === "deleting" ? state : "running", outdated };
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

function ifSeveral(names: readonly string[]): string[] | undefined {
  const distinct = [...new Set(names)];
  return distinct.length > 1 ? distinct : undefined;
}

/** Of a mix of shapes, only the least can be counted on. */
const leastOf = (a: Hardware, b: Hardware): Hardware => ({
  ...a,
  vcpus: Math.min(a.vcpus, b.vcpus),
  memoryGib: Math.min(a.memoryGib, b.memoryGib),
  gpus: Math.min(a.gpus, b.gpus),
});

async function nextNodeOf(
  pool: Pool,
  { shapes, prices }: Lookups,
  warnings: string[],
  signal: AbortSignal,
): Promise<Pick<Group, "template" | "instanceTypes" | "zones" | "pricePerHour" | "spot">> {
  const [blueprint, ...others] = pool.blueprints;
  if (!blueprint) return {};
  const shapeNames = pool.blueprints.map(({ shape }) => shape);
  const choices = {
    instanceTypes: ifSeveral(shapeNames),
    zones: ifSeveral(zonesOf(blueprint)),
    spot: blueprint.preemptible,
  };
  try {
    const hardwareOf = (each: Blueprint) => shapes.hardwareOf(each, pool.scope.compartmentId, signal);
    const hardware = await hardwareOf(blueprint);
    const least = (await Promise.all(others.map(hardwareOf))).reduce(leastOf, hardware);
    return {
      ...choices,
      template: templateOf(pool, blueprint, least, warnings),
      pricePerHour: prices.perHour(blueprint, hardware),
    };
  } catch (error) {
    warnings.push(
      `shape ${shapeNames.join(" or ")} has no known size, so the pool cannot grow from zero: ${messageOf(error)}`,
    );
    return choices;
  }
}
