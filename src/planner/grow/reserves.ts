/** Spare room: the policy's headroom and CapacityBuffers. It is served after all that pods and gangs need. */
import type { BatchVerdicts, Shortage } from "../../model/batch.ts";
import type { Host } from "../../scheduling/placement.ts";
import { type BufferWish, bufferWishes } from "../batch/buffers.ts";
import type { Draft } from "../draft.ts";
import type { Fleet, Pool } from "../survey/fleet.ts";
import { countWaiting, type Demand, demandsOf } from "./demand.ts";
import type { Growth } from "./growth.ts";
import { headroomReserves, type Reserve } from "./headroom.ts";
import type { Seats } from "./seating.ts";

export class Reserves {
  readonly #draft: Draft;
  readonly #wishes: readonly BufferWish[];
  readonly #demands: ReadonlyMap<Reserve, readonly Demand[]>;
  readonly #shortages = new Map<Reserve, Shortage>();

  constructor(draft: Draft, fleet: Fleet) {
    this.#draft = draft;
    this.#wishes = bufferWishes(draft);
    const reserves = [...headroomReserves(draft, fleet), ...this.#wishes.flatMap(({ reserve }) => reserve ?? [])];
    this.#demands = new Map(reserves.map((reserve) => [reserve, demandsOf(draft.cluster, reserve.pods)]));
  }

  get demands(): Demand[] {
    return [...this.#demands.values()].flat();
  }

  keep(growth: Growth): void {
    for (const [reserve, demands] of this.#demands) {
      const { holder, pods } = reserve;
      growth.seat(demands);
      const held = growth.foundry.withhold(demands, growth.cart);
      const unmet = held ? [] : growth.buy(demands, "headroom");
      for (const pod of pods) growth.shop.stage.holders.set(pod, holder);
      if (unmet.length === 0) continue;
      this.#shortages.set(reserve, growth.shortageOf(pods.length, unmet));
      const short = countWaiting(unmet);
      this.#draft.warn("HeadroomShort", `No group can take ${short} of the ${pods.length} slots of ${holder}`);
    }
  }

  /** At a cluster limit spare room yields: the nodes that it held go, and make way for those that pods need. */
  yieldTo(misses: Shortage["misses"]): void {
    for (const reserve of this.#demands.keys())
      this.#shortages.set(reserve, { pods: reserve.pods.length, short: reserve.pods.length, misses });
  }

  bufferVerdicts(bought: ReadonlyMap<Host, Pool>, seats: Seats): BatchVerdicts["buffers"] {
    return this.#wishes.map(({ buffer, reserve, idle }) => {
      if (!reserve) return { buffer, state: idle };
      const groups = reserve.pods.flatMap((pod) => seats.get(pod) ?? []).flatMap((host) => bought.get(host)?.id ?? []);
      const shortage = this.#shortages.get(reserve);
      return { buffer, state: { kind: "held", slots: reserve.pods.length, buying: [...new Set(groups)], shortage } };
    });
  }
}
