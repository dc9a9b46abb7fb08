import type { AuthClient } from "google-auth-library";
import { MINUTE_MS } from "../../model/duration.ts";
import { GIB } from "../../model/quantity.ts";
import type { ProviderContext } from "../context.ts";
import { BackgroundPrices } from "../shared/background.ts";
import { allPages } from "../shared/batch.ts";
import { recorded, withDeadline } from "../shared/calls.ts";
import { endpointOverride } from "./api.ts";
import { type Blueprint, gpusOf, LOCAL_SSD_GIB } from "./blueprint.ts";
import { faultOf } from "./errors.ts";
import type { Machine } from "./machines.ts";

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
const HOURS_PER_MONTH = 730;
const PURCHASES: Record<string, string> = { OnDemand: "regular", Preemptible: "spot" };

// The catalog tells what a SKU is for only in its description.
const MACHINE_SKU =
  /^(?:([a-z]\d\w*) )?(?:(?:AMD|Arm|Predefined|Memory-optimized) )?(Custom )?Instance (Core|Ram) running in /i;
const C2_SKU = /^Compute optimized (?:Instance )?(Core|Ram) running in /i;
const GPU_SKU = /^Nvidia (.+?) GPU (?:attached to Spot Preemptible VMs )?running in /i;
const DISK_SKUS: readonly [RegExp, string][] = [
  [/^Storage PD Capacity/, "pd-standard"],
  [/^Balanced PD Capacity/, "pd-balanced"],
  [/^SSD backed PD Capacity/, "pd-ssd"],
  [/^Hyperdisk Balanced Capacity/, "hyperdisk-balanced"],
  [/^SSD backed Local Storage/, "local-ssd"],
];

const gpuItem = (name: string): string => `gpu ${name.toLowerCase().replaceAll(/nvidia|tesla|[ -]/g, "")}`;

function itemOf(description: string): string | undefined {
  const text = description.replace(/^(Spot )?Preemptible /, "");
  const [, family, custom = "", part] = MACHINE_SKU.exec(text) ?? [];
  // Custom N1 machines are the only ones whose SKUs name no family.
  if (part) return family || custom ? `${family ?? "n1"} ${custom}${part}`.toLowerCase() : undefined;
  const [, c2Part] = C2_SKU.exec(text) ?? [];
  if (c2Part) return `c2 ${c2Part.toLowerCase()}`;
  const [, gpu] = GPU_SKU.exec(text) ?? [];
  if (gpu) return gpuItem(gpu);
  const [, disk] = DISK_SKUS.find(([pattern]) => pattern.test(text)) ?? [];
  return disk && `disk ${disk}`;
}

function rateOf({ description = "", category, serviceRegions, pricingInfo }: Sku, region: string): [string, number][] {
  const purchase = PURCHASES[category?.usageType ?? ""];
  const item = purchase && serviceRegions?.includes(region) ? itemOf(description) : undefined;
  // The first tier may be a free allowance.
  const price = pricingInfo?.[0]?.pricingExpression?.tieredRates?.at(-1)?.unitPrice;
  if (!item || !price) return [];
  const dollars = Number(price.units ?? 0) + (price.nanos ?? 0) / 1e9;
  return [[`${purchase} ${item}`, item.startsWith("disk") ? dollars / HOURS_PER_MONTH : dollars]];
}

/** Undefined unless the cores, the memory and every GPU have a rate. A disk without one counts as free. */
function priceOf(rates: Rates, blueprint: Blueprint, machine: Machine): number | undefined {
  if (machine.sharedCore) return undefined;
  const rate = (item: string): number | undefined => rates.get(`${blueprint.spot ? "spot" : "regular"} ${item}`);
  const partRate = (part: string): number =>
    (machine.custom ? rate(`${machine.family} custom ${part}`) : undefined) ??
    rate(`${machine.family} ${part}`) ??
    Number.NaN;
  const costs = [
    machine.cpus * partRate("core"),
    (machine.memoryBytes / GIB) * partRate("ram"),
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
