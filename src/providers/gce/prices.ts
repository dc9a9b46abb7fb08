import type { AuthClient } from "google-auth-library";
import { HOURS_PER_MONTH, MINUTE_MS } from "../../model/duration.ts";
import { GIB } from "../../model/quantity.ts";
import type { ProviderContext } from "../context.ts";
import { BackgroundPrices } from "../shared/background.ts";
import { allPages } from "../shared/batch.ts";
import { recorded, withDeadline } from "../shared/calls.ts";
import { endpointOverride } from "./api.ts";
import { type Blueprint, gpusOf, LOCAL_SSD_GIB } from "./blueprint.ts";
import { faultOf } from "./errors.ts";
import type { Machine } from "./machines.ts";
import { gpuItem, itemOf } from "./skus.ts";

interface Sku {
  readonly description?: string;
  readonly category?: { readonly usageType?: string };
  readonly serviceRegions?: readonly string[];
  readonly pricingInfo?: readonly {
    readonly pricingExpression?: {
      readonly tieredRates?: readonly { unitPrice?: { units?: string; nanos?: number } }[];
    };
  }[];
}

/** Dollars an hour for a core, a GiB or a GPU, by keys such as "spot n2d custom core" and "regular gpu l4". */
type Rates = ReadonlyMap<string, number>;

const COMPUTE_ENGINE_SKUS = "/v1/services/6F81-5844-456A/skus";
const FIELDS =
  "nextPageToken,skus(description,category/usageType,serviceRegions,pricingInfo/pricingExpression/tieredRates)";
const PAGE_SIZE = 2000;
const PURCHASES: Record<string, string> = { OnDemand: "regular", Preemptible: "spot" };

/** The part of a core that a shared-core E2 type is billed for, by the word in its name. */
const SHARED_CORES: Record<string, number> = { micro: 0.25, small: 0.5, medium: 1 };
/** Types that are billed as a family of their own. */
const BILLING_FAMILIES: Record<string, string> = { "a3-megagpu": "a3plus", "a3-ultragpu": "a3ultra" };

function rateOf({ description = "", category, serviceRegions, pricingInfo }: Sku, region: string): [string, number][] {
  const filedAs = PURCHASES[category?.usageType ?? ""];
  // A few spot SKUs are filed as on demand.
  const purchase = filedAs && description.includes("Preemptible") ? "spot" : filedAs;
  const item = purchase && serviceRegions?.includes(region) ? itemOf(description) : undefined;
  // The first tier may be a free allowance.
  const price = pricingInfo?.[0]?.pricingExpression?.tieredRates?.at(-1)?.unitPrice;
  if (!item || !price) return [];
  const dollars = Number(price.units ?? 0) + (price.nanos ?? 0) / 1e9;
  return [[`${purchase} ${item}`, item.startsWith("disk") ? dollars / HOURS_PER_MONTH : dollars]];
}

/** The price of the cores and the memory, or NaN. */
function machineCost(rate: (item: string) => number | undefined, machine: Machine): number {
  const { name, family } = machine;
  // The rate of an A4's GPUs covers the rest of the machine.
  if (family === "a4") return 0;
  const billedAs = BILLING_FAMILIES[name.split("-", 2).join("-")] ?? family;
  function partRate(part: string): number {
    if (family === "m2") return (rate(`m1 ${part}`) ?? Number.NaN) + (rate(`m2premium ${part}`) ?? Number.NaN);
    const custom = machine.custom ? rate(`${family} custom ${part}`) : undefined;
    return custom ?? rate(`${billedAs} ${part}`) ?? rate(`${family} ${part}`) ?? Number.NaN;
  }
  const cores = machine.sharedCore ? SHARED_CORES[/micro|small|medium/.exec(name)?.[0] ?? ""] : machine.cpus;
  return rate(name) ?? (cores ?? Number.NaN) * partRate("core") + (machine.memoryBytes / GIB) * partRate("ram");
}

/** Undefined unless the cores, the memory and every GPU have a rate. A disk without one counts as free. */
function priceOf(rates: Rates, blueprint: Blueprint, machine: Machine): number | undefined {
  const rate = (item: string): number | undefined => rates.get(`${blueprint.spot ? "spot" : "regular"} ${item}`);
  const costs = [
    machineCost(rate, machine),
    ...gpusOf(blueprint, machine).map(({ type, count }) => count * (rate(gpuItem(type)) ?? Number.NaN)),
    (blueprint.bootDisk.gib ?? 0) * (rates.get(`regular disk ${blueprint.bootDisk.type}`) ?? 0),
    Math.max(blueprint.localSsdCount, machine.bundledSsdCount) * LOCAL_SSD_GIB * (rate("disk local-ssd") ?? 0),
  ];
  return costs.reduce((total, cost) => total + cost) || undefined;
}

/** List prices from the Cloud Billing catalog. */
export class PriceList {
  readonly #context: ProviderContext;
  readonly #auth: AuthClient;
  readonly #endpoint: string | undefined;
  readonly #rates: BackgroundPrices<Rates>;

  constructor(context: ProviderContext, auth: AuthClient) {
    // Who reaches Compute Engine by a private endpoint does not want calls to a public one.
    const standard = endpointOverride(context.env, "COMPUTE") ? undefined : "https://cloudbilling.googleapis.com";
    this.#context = context;
    this.#auth = auth;
    this.#endpoint = endpointOverride(context.env, "CLOUDBILLING") ?? standard;
    this.#rates = new BackgroundPrices(context);
  }

  perHour(region: string, blueprint: Blueprint, machine: Machine): number | undefined {
    if (!this.#endpoint) return undefined;
    const rates = this.#rates.peek(region, (signal) => this.#load(region, signal));
    return rates && priceOf(rates, blueprint, machine);
  }

  close(): void {
    this.#rates.close();
  }

  async #load(region: string, signal: AbortSignal): Promise<Rates> {
    const url = new URL(COMPUTE_ENGINE_SKUS, this.#endpoint).href;
    const rates = await allPages(async (pageToken) => {
      const params = { fields: FIELDS, pageSize: PAGE_SIZE, ...(pageToken && { pageToken }) };
      const read = () =>
        withDeadline(signal, MINUTE_MS, (own) =>
          this.#auth.request<{ skus?: Sku[]; nextPageToken?: string }>({ url, params, signal: own }),
        );
      const { data } = await recorded(this.#context, "skus.list", read, (error) => faultOf(error).status);
      return { items: data.skus?.flatMap((sku) => rateOf(sku, region)), next: data.nextPageToken };
    });
    return new Map(rates);
  }
}
