import {
  createDefaultHttpClient,
  createPipelineFromOptions,
  createPipelineRequest,
  type Pipeline,
} from "@azure/core-rest-pipeline";
import { MINUTE_MS } from "../../model/duration.ts";
import type { ProviderContext } from "../context.ts";
import { BackgroundPrices } from "../shared/background.ts";
import { allPages, type Page } from "../shared/batch.ts";
import { recorded, withDeadline } from "../shared/calls.ts";
import type { ScaleSet } from "./api.ts";
import type { AzureConfig } from "./config.ts";
import { ArmError, faultOf } from "./errors.ts";
import { isSpot, isWindows, locationOf } from "./template.ts";

interface Meter {
  readonly productName: string;
  readonly skuName: string;
  readonly retailPrice: number;
}

const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`;

/** A size has meters for Windows and Linux, each regular and spot, beside those of other products. */
function bills(set: ScaleSet, { productName, skuName }: Meter): boolean {
  if (/Cloud ?Services/i.test(productName) || skuName.endsWith("Low Priority")) return false;
  return productName.includes("Windows") === isWindows(set) && skuName.endsWith(" Spot") === isSpot(set);
}

/** Pay-as-you-go prices from the retail price list, which needs no login. */
export class PriceList {
  readonly #context: ProviderContext;
  readonly #url: string | undefined;
  readonly #pipeline: Pipeline;
  readonly #http = createDefaultHttpClient();
  readonly #meters: BackgroundPrices<readonly Meter[]>;

  constructor(context: ProviderContext, { pricesUrl, transport }: AzureConfig) {
    this.#context = context;
    this.#url = pricesUrl;
    this.#pipeline = createPipelineFromOptions(transport);
    this.#meters = new BackgroundPrices(context);
  }

  perHour(set: ScaleSet, size: string): number | undefined {
    if (!this.#url) return undefined;
    const wanted = {
      serviceName: "Virtual Machines",
      priceType: "Consumption",
      armRegionName: locationOf(set),
      armSkuName: size,
    };
    const filter = Object.entries(wanted).map(([field, value]) => `${field} eq ${quoted(value)}`);
    const url = `${this.#url}?$filter=${encodeURIComponent(filter.join(" and "))}`;
    const meters = this.#meters.peek(url, (signal) => allPages((next) => this.#page(next ?? url, signal)));
    return meters?.find((meter) => bills(set, meter))?.retailPrice || undefined;
  }

  close(): void {
    this.#meters.close();
  }

  #page(url: string, signal: AbortSignal): Promise<Page<Meter>> {
    const read = async (abortSignal: AbortSignal): Promise<Page<Meter>> => {
      const request = createPipelineRequest({ url, abortSignal });
      const { status, bodyAsText } = await this.#pipeline.sendRequest(this.#http, request);
      if (status !== 200) throw new ArmError(status, bodyAsText ?? "", undefined);
      const page = JSON.parse(bodyAsText ?? "") as { Items?: Meter[]; NextPageLink?: string | null };
      return { items: page.Items, next: page.NextPageLink };
    };
    const bounded = () => withDeadline(signal, MINUTE_MS, read);
    return recorded(this.#context, "GET prices", bounded, (error) => faultOf(error).status);
  }
}
