/** Oracle's public price list. It needs no right and no signature. */
import type { ProviderContext } from "../context.ts";
import { BackgroundPrices } from "../shared/background.ts";
import { envUrl, envValue } from "../shared/config.ts";
import type { Http } from "./http.ts";
import type { Blueprint } from "./pool.ts";
import type { Hardware } from "./shapes.ts";

const PUBLIC_LIST = "https://apexapps.oracle.com/pls/apex/cetools/api/v1/products/?currencyCode=USD";
const PREEMPTIBLE_SHARE = 0.5;

/** Shapes whose product in the list has another name. */
const PRODUCTS: Readonly<Record<string, string>> = { standard3: "standard x9", optimized3: "optimized x9" };

interface PriceList {
  readonly items: readonly {
    readonly displayName?: string;
    readonly currencyCodeLocalizations?: readonly {
      readonly currencyCode?: string;
      readonly prices?: readonly { readonly model?: string; readonly value?: number }[];
    }[];
  }[];
}

/** Dollars an hour by product, such as "standard e4 ocpu". The list's own punctuation and prefixes vary. */
function ratesOf({ items }: PriceList): Map<string, number> {
  const rates = new Map<string, number>();
  for (const { displayName = "", currencyCodeLocalizations = [] } of items) {
    const words = displayName
      .toLowerCase()
      .replace(/[\s-]+/g, " ")
      .trim();
    const product = /^(?:oci |oracle cloud infrastructure )?compute (.+)$/.exec(words)?.[1];
    const tiers = currencyCodeLocalizations.find(({ currencyCode }) => currencyCode === "USD")?.prices ?? [];
    // The first tier may be the free allowance.
    const rate = Math.max(0, ...tiers.map(({ model, value = 0 }) => (model === "PAY_AS_YOU_GO" ? value : 0)));
    if (product && rate > 0) rates.set(product, rate);
  }
  return rates;
}

export class Prices {
  readonly #http: Http;
  readonly #url: string | undefined;
  readonly #rates: BackgroundPrices<Map<string, number>>;

  /** The public list does not hold for government and dedicated realms. */
  constructor(context: ProviderContext, http: Http, commercialRealm: boolean) {
    const off = envValue(context.env, "OCI_PRICE_LIST_URL")?.toLowerCase() === "off";
    const byDefault = commercialRealm ? PUBLIC_LIST : undefined;
    this.#http = http;
    this.#url = off ? undefined : (envUrl(context.env, "OCI_PRICE_LIST_URL") ?? byDefault);
    this.#rates = new BackgroundPrices(context);
  }

  perHour({ shape, baseline = 1, preemptible }: Blueprint, { ocpus, memoryGib, gpus }: Hardware): number | undefined {
    const url = this.#url;
    const rates = url ? this.#rates.peek(url, (signal) => this.#load(url, signal)) : undefined;
    // VM.Standard.E4.Flex is "standard e4", and BM.GPU.A100-v2.8 is "gpu a100 v2".
    const family = shape.toLowerCase().split(/[.-]/).slice(1, -1).join(" ");
    const product = PRODUCTS[family] ?? family;
    const rate = (name: string): number => rates?.get(name) ?? Number.NaN;
    const onDemand =
      gpus > 0
        ? gpus * rate(product)
        : ocpus * baseline * rate(`${product} ocpu`) + memoryGib * rate(`${product} memory`);
    return Number.isNaN(onDemand) ? undefined : onDemand * (preemptible ? PREEMPTIBLE_SHARE : 1);
  }

  close(): void {
    this.#rates.close();
  }

  async #load(url: string, signal: AbortSignal): Promise<Map<string, number>> {
    const { status, body } = await this.#http.send({ method: "GET", url }, signal);
    if (status !== 200) throw new Error(`OCI's price list answered with status ${status}`);
    return ratesOf(JSON.parse(body));
  }
}
