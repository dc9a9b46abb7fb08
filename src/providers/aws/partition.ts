/** What differs between AWS's partitions, each of which takes only its own keys. */
export interface Partition {
  /** The region that serves the price list, if any does. */
  readonly pricingRegion: string | undefined;
  readonly currency: "USD" | "CNY";
  /** It is rough, as it only has to put prices on the scale of the estimates. */
  readonly perDollar: number;
}

export function partitionOf(region: string): Partition {
  if (region.startsWith("cn-")) return { pricingRegion: "cn-northwest-1", currency: "CNY", perDollar: 7 };
  const isolated = /^(us-gov|us-iso|eu-iso|eusc)/.test(region);
  return { pricingRegion: isolated ? undefined : "us-east-1", currency: "USD", perDollar: 1 };
}
