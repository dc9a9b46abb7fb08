import { price, round, sum } from "../workloads.ts";
import { MINUTES } from "./demand.ts";

/** Adds up a day. A node is paid for from its request, and a pod asks only while it has a node. */
export class Meter {
  #paid = 0;
  #asked = 0;
  #waitMinutes = 0;
  #podMinutes = 0;
  #peakNodes = 0;

  /** `placed` has the size of each pod that has a node. */
  sample(minutes, { perHour, nodes, placed, waiting }) {
    this.#paid += minutes * perHour;
    this.#asked += minutes * sum(placed.map(price));
    this.#waitMinutes += minutes * waiting;
    this.#podMinutes += minutes * (placed.length + waiting);
    this.#peakNodes = Math.max(this.#peakNodes, nodes);
  }

  /** A sum of dollars an hour times minutes, as a share of what was asked. */
  shareOf(amount) {
    return round(amount / this.#asked, 3);
  }

  figures() {
    return {
      paidOverAsked: this.shareOf(this.#paid),
      dollars: round(this.#paid / 60),
      meanPods: Math.round(this.#podMinutes / MINUTES),
      waitMinutes: Math.round(this.#waitMinutes),
      peakNodes: this.#peakNodes,
    };
  }
}
