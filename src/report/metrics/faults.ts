import { StandingFaults } from "../standing-faults.ts";
import { byLabel, tally } from "./gauges.ts";
import { gauge, type Metric } from "./registry.ts";

export class FaultGauge extends StandingFaults {
  readonly metrics: readonly Metric[] = [
    gauge("bellows_standing_faults", "Faults that last, by the reason of their warning event.", () =>
      byLabel(
        "reason",
        tally(this.current(), ({ reason }) => reason),
      ),
    ),
  ];
}
