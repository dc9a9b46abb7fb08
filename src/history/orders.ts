import type { GroupStatus, Plan } from "../model/plan.ts";
import { type Pod, podPath } from "../model/pod.ts";
import { podsBoughtFor } from "../report/wording/action.ts";
import type { Order } from "./records.ts";

const MOST_PODS_NAMED = 10;

interface GroupOrders {
  /** The target at the last reading. */
  target: number;
  /** The target that Bellows has asked for, until a reading shows it. */
  asked: number | undefined;
  /** An entry for each node that has yet to join, oldest first. */
  open: Order[];
}

const named = (pods: readonly Pod[]): Pick<Order, "pods" | "podCount"> => ({
  pods: pods.slice(0, MOST_PODS_NAMED).map(podPath),
  podCount: pods.length,
});

const podsAwaiting = (plan: Plan, group: string): Pod[] =>
  plan.pods.flatMap(({ pods, reason }) => (reason.kind === "node-coming" && reason.group === group ? pods : []));

/** Notices each increase of a target, whoever made it, and matches new nodes to them in order. */
export class Orders {
  readonly #groups = new Map<string, GroupOrders>();

  /** The increases that the cloud shows and Bellows did not ask for. */
  ofOthers(plan: Plan, atMs: number): Order[] {
    const orders: Order[] = [];
    for (const { group, price } of plan.groups) {
      if (group.error) continue;
      const { id, target } = group;
      const known = this.#groups.get(id) ?? { target, asked: undefined, open: [] };
      this.#groups.set(id, known);
      const from = Math.max(known.target, known.asked ?? 0);
      if (target > from)
        orders.push({ atMs, by: "other", group: id, from, to: target, ...named(podsAwaiting(plan, id)), price });
      known.target = target;
      if (target >= from) known.asked = undefined;
    }
    return this.#opened(orders);
  }

  ofBellows(plan: Plan, atMs: number): Order[] {
    const orders = plan.actions.flatMap((action): Order[] => {
      if (action.kind !== "grow") return [];
      const { group, from, to, why } = action;
      const known = this.#groups.get(group);
      if (known) known.asked = to;
      const price = plan.groups.find((status) => status.group.id === group)?.price;
      const pods = named(why === "pods" ? podsBoughtFor(plan, group) : []);
      return [{ atMs, by: "bellows", group, from, to, why, ...pods, price }];
    });
    return this.#opened(orders);
  }

  refused(group: string): void {
    const known = this.#groups.get(group);
    if (!known) return;
    const latest = known.open.findLast(({ by }) => by === "bellows");
    known.open = known.open.filter((order) => order !== latest);
    known.asked = undefined;
  }

  /** The order that a new node of the group fills. */
  fill(group: string): Order | undefined {
    return this.#groups.get(group)?.open.shift();
  }

  /** Forgets the orders for which no node is coming any more. */
  keepOnly(statuses: readonly GroupStatus[]): void {
    const byId = new Map(statuses.map((status) => [status.group.id, status]));
    for (const [id, known] of this.#groups) {
      const status = byId.get(id);
      if (!status) this.#groups.delete(id);
      if (!status || status.group.error) continue;
      known.open.splice(0, known.open.length - status.upcoming);
      if (status.upcoming === 0) known.asked = undefined;
    }
  }

  #opened(orders: Order[]): Order[] {
    for (const order of orders)
      for (let size = order.from; size < order.to; size++) this.#groups.get(order.group)?.open.push(order);
    return orders;
  }
}
