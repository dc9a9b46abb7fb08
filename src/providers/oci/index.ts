/** Oracle Cloud Infrastructure: OKE node pools and Compute instance pools. */
import type { CloudTraits, Group } from "../../model/group.ts";
import type { CreateProvider } from "../context.ts";
import { mapLimited } from "../shared/batch.ts";
import { unreadGroup } from "../shared/guards.ts";
import { OciApi } from "./api.ts";
import { type OciConfig, readConfig } from "./config.ts";
import { groupOf, type Lookups } from "./groups.ts";
import { Http } from "./http.ts";
import { instancePools } from "./instance-pools.ts";
import { Inventory } from "./inventory.ts";
import { Addresses, NodeIndex } from "./node-names.ts";
import { nodePools } from "./node-pools.ts";
import { type PoolKinds, parseOcid } from "./pool.ts";
import { Prices } from "./prices.ts";
import { Readings } from "./readings.ts";
import { chooseLogin, Session } from "./session.ts";
import { Shapes } from "./shapes.ts";
import { FAULT_DOMAIN_LABEL } from "./template.ts";
import { poolWrites } from "./writes.ts";

const PARALLEL_LOOKUPS = 4;

const TRAITS: CloudTraits = {
  name: "oci",
  balancingIgnoredLabels: ["displayName", "hostname", "internal_addr", FAULT_DOMAIN_LABEL],
};

function anyOcid({ named, discoveries: [discovery] }: OciConfig): string {
  return named[0]?.name ?? discovery?.scope.clusterId ?? discovery?.scope.compartmentId ?? "";
}

export const createProvider: CreateProvider = async (context) => {
  const { env, clock } = context;
  const config = await readConfig(context);
  const { realm, region } = parseOcid(anyOcid(config)) ?? {};
  const http = new Http(env);
  const api = new OciApi(context, new Session(await chooseLogin(env), clock), http, region);

  const kinds: PoolKinds = {
    nodepool: nodePools(api),
    instancepool: instancePools(api, clock, config.memberCompartmentId),
  };
  const inventory = new Inventory(context, config, kinds);
  const readings = new Readings(kinds, clock);
  const lookups: Lookups = {
    shapes: new Shapes(api, clock),
    prices: new Prices(context, http, realm === "oc1"),
    addresses: new Addresses(api, clock),
  };

  async function observe(signal: AbortSignal): Promise<Group[]> {
    const listings = await inventory.list((id) => readings.get(id)?.scope, signal);
    const nodes = new NodeIndex(context.nodes().values());
    const entries = await readings.refresh(listings, nodes, signal);
    const groups = await mapLimited(entries, PARALLEL_LOOKUPS, async ({ listing: { id, bounds }, reading }) => {
      if (typeof bounds === "string") return unreadGroup(id, bounds);
      return typeof reading === "string" ? unreadGroup(id, reading) : groupOf(reading, bounds, nodes, lookups, signal);
    });
    lookups.addresses.retain(groups.flatMap(({ instances }) => instances.map(({ id }) => id)));
    return groups;
  }

  function close(): void {
    lookups.prices.close();
    http.close();
  }

  return { traits: TRAITS, observe, ...poolWrites(readings, clock), close };
};
