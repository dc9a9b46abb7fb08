import { GetProductsCommand, PricingClient } from "@aws-sdk/client-pricing";
import { allPages } from "../shared/batch.ts";
import { partitionOf } from "./partition.ts";
import type { Service } from "./service.ts";
import type { ClientSettings } from "./session.ts";

interface Product {
  readonly product?: { readonly attributes?: { readonly instanceType?: string } };
  readonly terms?: {
    readonly OnDemand?: Record<string, { priceDimensions?: Record<string, { pricePerUnit?: Record<string, string> }> }>;
  };
}

/** Capacity blocks are listed beside the real price, at zero. */
function priceEntries(document: unknown, currency: string): [string, number][] {
  const { product, terms }: Product = JSON.parse(String(document));
  const type = product?.attributes?.instanceType;
  const price = Object.values(terms?.OnDemand ?? {})
    .flatMap((term) => Object.values(term.priceDimensions ?? {}))
    .map((dimension) => Number(dimension.pricePerUnit?.[currency]))
    .find((amount) => amount > 0);
  return type && price ? [[type, price]] : [];
}

/** The Price List API. */
export class Pricing {
  readonly #client: PricingClient;
  readonly #service: Service;

  constructor(settings: ClientSettings, service: Service) {
    this.#client = new PricingClient(settings);
    this.#service = service;
  }

  /** The on-demand price of an hour, in the partition's currency, by instance type: of one type, or of all in the region. */
  async onDemand(regionCode: string, windows: boolean, instanceType?: string): Promise<Map<string, number>> {
    const terms = {
      regionCode,
      operatingSystem: windows ? "Windows" : "Linux",
      tenancy: "Shared",
      preInstalledSw: "NA",
      capacitystatus: "Used",
      licenseModel: "No License required",
      ...(instanceType && { instanceType }),
    };
    const { currency } = partitionOf(regionCode);
    const Filters = Object.entries(terms).map(([Field, Value]) => ({ Type: "TERM_MATCH" as const, Field, Value }));
    const entries = await allPages<[string, number]>(async (NextToken) => {
      const command = new GetProductsCommand({ ServiceCode: "AmazonEC2", Filters, MaxResults: 100, NextToken });
      const page = await this.#service.detail("GetProducts", "on-demand prices are estimated", (http) =>
        this.#client.send(command, http),
      );
      return {
        items: page.PriceList?.flatMap((document: unknown) => priceEntries(document, currency)),
        next: page.NextToken,
      };
    });
    return new Map(entries);
  }
}
