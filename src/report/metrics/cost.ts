import { billOf, dearest, payerNamed } from "../cost/bill.ts";
import type { PassGauge } from "./gauges.ts";
import type { Sample } from "./registry.ts";

/** Names are the users', and a cluster may have thousands. */
const MOST_NAMED = 100;

export function costGauges(by = ""): PassGauge[] {
  const payerOf = payerNamed(by);
  if (!payerOf) return [];
  const read: PassGauge[2] = ({ snapshot, plan }) => {
    const { charges, idlePerHour, upcomingPerHour } = billOf(snapshot.cluster, plan, payerOf);
    return [
      ...dearest(charges, MOST_NAMED, "(other)"),
      { name: "(idle)", perHour: idlePerHour },
      { name: "(upcoming)", perHour: upcomingPerHour },
    ].map(({ name, perHour }): Sample => [perHour, { by, name }]);
  };
  return [["bellows_allocated_dollars_per_hour", "The price of the nodes, by who requests their room.", read]];
}
