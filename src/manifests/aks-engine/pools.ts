import type { JsonPlace } from "../json-place.ts";
import { clusterIdOf, type PoolIdentity, scaleSetName } from "./scale-set-name.ts";

const POOL_NAME = /^[a-z][a-z0-9]{0,11}$/;
const DNS_PREFIX = /^[A-Za-z][A-Za-z0-9-]{1,43}[A-Za-z0-9]$/;
const SCALE_SET_NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
const LARGEST_COUNT = 1000;
export const BOUND_KEYS = ["min-nodes", "max-nodes"];

/** The provider's names for scale sets and availability sets. */
export type VmType = "vmss" | "standard";

export interface ManagedPool {
  /** The name for --nodes: that of the scale set, or of the pool when it is an availability set. */
  readonly group: string;
  readonly min: number;
  readonly max: number;
}

interface AgentPool extends PoolIdentity {
  readonly count: number;
  readonly vmssName: string;
}

/** Up to AKS Engine 0.43 the bounds sat in the addon's `config`, and applied to the first pool. */
export const hasOldBounds = (addon: JsonPlace): boolean =>
  BOUND_KEYS.some((key) => addon.field("config").field(key).text() !== "");

/** Neither AKS Engine nor the provider takes a mix of the two. */
export function readVmType(properties: JsonPlace): VmType {
  const kindOf = (place: JsonPlace | undefined): string =>
    place?.oneOf(["VirtualMachineScaleSets", "AvailabilitySet"]) ?? "VirtualMachineScaleSets";
  const places = properties
    .field("agentPoolProfiles")
    .items()
    .map((profile) => profile.field("availabilityProfile"));
  const first = kindOf(places[0]);
  places.find((place) => kindOf(place) !== first)?.fail(`must be ${first}, like the first pool's`);
  return first === "AvailabilitySet" ? "standard" : "vmss";
}

export function readManagedPools(properties: JsonPlace, addon: JsonPlace, oldWindowsNames: boolean): ManagedPool[] {
  const agents = readAgentPools(properties.field("agentPoolProfiles"));
  const scaleSetOf = (agent: AgentPool): string =>
    agent.vmssName || scaleSetName(readClusterId(properties, agents), agent, oldWindowsNames);
  const byPoolName = readVmType(properties) === "standard";
  const manage = (agent: AgentPool, config: JsonPlace | undefined): ManagedPool => ({
    group: byPoolName ? agent.name : scaleSetOf(agent),
    ...readBounds(config, agent.count),
  });

  const listed = addon.field("pools").items();
  if (listed.length === 0) {
    return agents.map((agent) => manage(agent, agent.index === 0 ? addon.field("config") : undefined));
  }

  const seen = new Set<AgentPool>();
  return listed.map((entry) => {
    entry.allowOnly(["name", "config"]);
    entry.field("config").allowOnly(BOUND_KEYS);
    const name: JsonPlace = entry.field("name");
    const agent = agents.find((each) => each.name === name.text());
    if (!agent) name.fail(`must name an agent pool: ${agents.map((each) => each.name).join(", ")}`);
    if (seen.has(agent)) name.fail(`pool ${agent.name} is listed twice`);
    seen.add(agent);
    return manage(agent, entry.field("config"));
  });
}

function readAgentPools(profiles: JsonPlace): AgentPool[] {
  const pools: AgentPool[] = [];
  for (const [index, profile] of profiles.items().entries()) {
    const name = profile.field("name").text();
    if (!POOL_NAME.test(name))
      profile.field("name").fail("must be 1 to 12 lower-case letters and digits, a letter first");
    if (pools.some((pool) => pool.name === name)) profile.field("name").fail(`another pool is named ${name} too`);

    const count = profile.field("count").wholeNumber() ?? 0;
    if (count < 1 || count > LARGEST_COUNT) profile.field("count").fail(`must be from 1 to ${LARGEST_COUNT}`);

    const vmssName = profile.field("vmssName").text();
    if (vmssName !== "" && !SCALE_SET_NAME.test(vmssName)) profile.field("vmssName").fail("is not a scale set's name");

    const windows = profile.field("osType").oneOf(["Linux", "Windows"]) === "Windows";
    pools.push({ name, index, count, vmssName, windows });
  }
  return pools.length > 0 ? pools : profiles.fail("must list at least one agent pool");
}

function readBounds(config: JsonPlace | undefined, count: number): { min: number; max: number } {
  const [min = count, max = count] = BOUND_KEYS.map((key) => config?.field(key).wholeNumber());
  if (min > max) config?.fail(`min-nodes (${min}) exceeds max-nodes (${max}); a bound left out is the pool's count`);
  return { min, max };
}

function readClusterId(properties: JsonPlace, agents: readonly AgentPool[]): string {
  const master = properties.field("masterProfile");
  if (!master.present) return clusterIdOf(agents[0]?.name ?? "");
  const prefix = master.field("dnsPrefix");
  if (prefix.text() === "") prefix.fail("is empty, and the scale sets are named after it; set it or pass --dns-prefix");
  if (!DNS_PREFIX.test(prefix.text())) {
    prefix.fail("must be 3 to 45 letters, digits and hyphens, with a letter first and no hyphen last");
  }
  return clusterIdOf(prefix.text());
}
