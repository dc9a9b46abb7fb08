/** What the world does to the shop. Nothing here tells the autoscaler anything. */

import { HOUR_MS, MINUTE_MS } from "../model/duration.ts";
import { span } from "../report/wording/phrases.ts";
import { CHEAPEST_GROUP, type Shop } from "./shop.ts";

export const DAY_MS = 24 * HOUR_MS;
const RESCALE_EVERY_MS = 15 * MINUTE_MS;
const SPIKE = { ms: 40 * MINUTE_MS, factor: 2 };
const STOCK_OUT = { ms: 45 * MINUTE_MS, encoders: 24 };

/** The share of the busiest hour's traffic, for each hour from midnight. */
// biome-ignore format: half a day a line
const TRAFFIC = [
  0.36, 0.30, 0.26, 0.25, 0.25, 0.28, 0.34, 0.48, 0.64, 0.76, 0.82, 0.86,
  0.88, 0.84, 0.78, 0.74, 0.76, 0.84, 0.94, 1.00, 0.96, 0.80, 0.62, 0.46,
];
const BUSIEST = { web: 80, api: 28 };

interface Shift {
  readonly workload: keyof Shop["workloads"];
  readonly replicas: number;
  readonly hour: number;
  readonly hours: number;
  readonly story: string;
}

// biome-ignore format: one shift a line
const SHIFTS: readonly Shift[] = [
  { workload: "notebook", replicas: 1, hour: 8, hours: 10, story: "An analyst opens a notebook that must not be evicted." },
  { workload: "train", replicas: 3, hour: 11, hours: 5, story: "A training run asks for three GPUs." },
  { workload: "reindex", replicas: 1, hour: 14, hours: 2, story: "Someone deploys a pod that is larger than any node." },
  { workload: "report", replicas: 4, hour: 2, hours: 1.5, story: "The nightly reports start, and need much memory." },
];
const SPIKE_HOUR = 9.5;
const INTERRUPTION_HOUR = 12.5;
const STOCK_OUT_HOUR = 15;
const ROLL_HOUR = 22.5;

function trafficAt(nowMs: number): number {
  const hour = (nowMs % DAY_MS) / HOUR_MS;
  const [before = 0, after = 0] = [0, 1].map((step) => TRAFFIC[(Math.floor(hour) + step) % TRAFFIC.length]);
  return before + (after - before) * (hour % 1);
}

/** Plays the same day over and over. `tell` hears of each turn in the story. */
export class Day {
  readonly #shop: Shop;
  readonly #tell: (story: string) => void;
  #spiking = false;
  #cancelSpikeEnd = (): void => {};
  #cancelStockOutEnd = (): void => {};

  constructor(shop: Shop, tell: (story: string) => void) {
    this.#shop = shop;
    this.#tell = tell;
    this.#repeat(0, RESCALE_EVERY_MS, () => this.#followTraffic());
    this.#daily(SPIKE_HOUR, () => this.spike());
    this.#daily(STOCK_OUT_HOUR, () => this.stockOut());
    this.#daily(INTERRUPTION_HOUR, () => this.#interrupt());
    this.#daily(ROLL_HOUR, () => this.#publishImage());
    for (const { workload, replicas, hour, hours, story } of SHIFTS) {
      this.#daily(hour, () => {
        tell(story);
        shop.workloads[workload].scale(replicas);
        shop.sim.clock.after(hours * HOUR_MS, () => shop.workloads[workload].scale(0));
      });
    }
  }

  /** A spike during a spike prolongs it. */
  spike(): void {
    this.#tell(
      this.#spiking ? `Spike: the sale goes on for another ${span(SPIKE.ms)}.` : "Spike: a sale doubles the traffic.",
    );
    this.#spiking = true;
    this.#followTraffic();
    this.#cancelSpikeEnd();
    this.#cancelSpikeEnd = this.#shop.sim.clock.after(SPIKE.ms, () => {
      this.#tell("The spike is over.");
      this.#spiking = false;
      this.#followTraffic();
    });
  }

  /** Work comes with it, since nobody notices a stock-out while no node is wanted. A second one prolongs the first. */
  stockOut(): void {
    const { sim, workloads } = this.#shop;
    const group = sim.group(CHEAPEST_GROUP);
    this.#tell(
      group.stockOut
        ? `Stock-out: ${CHEAPEST_GROUP} machines stay out of stock for another ${span(STOCK_OUT.ms)}.`
        : `Stock-out: the cloud has no ${CHEAPEST_GROUP} machines left, just as ${STOCK_OUT.encoders} video encoders ask for room.`,
    );
    group.stockOut = "failed-instance";
    workloads.encoder.scale(STOCK_OUT.encoders);
    this.#cancelStockOutEnd();
    this.#cancelStockOutEnd = sim.clock.after(STOCK_OUT.ms, () => {
      this.#tell(`The encoders are stopped, and ${CHEAPEST_GROUP} machines are back in stock.`);
      group.stockOut = undefined;
      workloads.encoder.scale(0);
    });
  }

  breakNode(): void {
    const node = this.#workingNode();
    if (node === undefined) return this.#tell(`Failure: ${CHEAPEST_GROUP} has no working node left to break.`);
    this.#tell(`Failure: the kubelet of ${node} stops answering.`);
    this.#shop.sim.kubelets.fail(node);
  }

  #interrupt(): void {
    const node = this.#workingNode();
    if (node === undefined) return;
    this.#tell(`Interruption: the cloud will take ${node} back in two minutes.`);
    this.#shop.sim.group(CHEAPEST_GROUP).announceInterruption(node);
  }

  /** A simulated machine and its node have one name. */
  #workingNode(): string | undefined {
    const { sim } = this.#shop;
    return sim.group(CHEAPEST_GROUP).machines.find((name) => sim.state.get("nodes", name)?.ready);
  }

  #publishImage(): void {
    this.#tell(`Roll: the ${CHEAPEST_GROUP} group gets a new image.`);
    this.#shop.sim.group(CHEAPEST_GROUP).publishRevision();
  }

  #followTraffic(): void {
    const { sim, workloads } = this.#shop;
    const traffic = trafficAt(sim.clock.now()) * (this.#spiking ? SPIKE.factor : 1);
    workloads.web.scale(Math.round(BUSIEST.web * traffic));
    workloads.api.scale(Math.round(BUSIEST.api * traffic));
  }

  #daily(hour: number, work: () => void): void {
    const sinceMidnightMs = this.#shop.sim.clock.now() % DAY_MS;
    this.#repeat((hour * HOUR_MS - sinceMidnightMs + DAY_MS) % DAY_MS, DAY_MS, work);
  }

  #repeat(firstMs: number, everyMs: number, work: () => void): void {
    this.#shop.sim.clock.after(firstMs, () => {
      work();
      this.#repeat(everyMs, everyMs, work);
    });
  }
}
