/**
 * ProvisioningRequests. Each pass finds a gang's room anew, on the nodes that exist, those on their way and those
 * that can be bought, and keeps all of it or none. So a failure or a restart at any step needs no step of its own.
 */
import {
  ATOMIC_CLASS,
  type BatchVerdicts,
  type ProvisioningRequest,
  type RequestState,
  type Shortage,
} from "../../model/batch.ts";
import type { PodVerdict } from "../../model/plan.ts";
import type { Pod } from "../../model/pod.ts";
import { obtain } from "../../scheduling/memo.ts";
import { type Draft, retain } from "../draft.ts";
import { countWaiting, type Demand, demandsOf, isWaiting } from "../grow/demand.ts";
import type { Growth } from "../grow/growth.ts";
import type { Fleet } from "../survey/fleet.ts";
import { afterSetback, type Gang, gatherGangs } from "./gangs.ts";
import { abandonPurchase, forgetSurpluses } from "./surplus.ts";

/** A long queue is worked off over several passes, so that pending pods do not wait behind it. */
const MOST_NEW_PER_PASS = 25;

export class Requests {
  readonly #draft: Draft;
  readonly #fleet: Fleet;
  readonly #verdicts = new Map<string, BatchVerdicts["requests"][number]>();
  readonly #consumers = new Map<string, { request: string; pods: Pod[] }>();
  readonly #gangs: readonly Gang[];

  constructor(draft: Draft, fleet: Fleet) {
    this.#draft = draft;
    this.#fleet = fleet;
    const { enabled } = draft.settings.batch.provisioningRequests;
    this.#gangs = enabled ? gatherGangs(draft, (request, state) => this.#settle(request, state)) : [];
  }

  get demands(): Demand[] {
    return this.#gangs.flatMap(({ demands }) => demands);
  }

  get verdicts(): BatchVerdicts["requests"] {
    return [...this.#verdicts.values()];
  }

  get podVerdicts(): PodVerdict[] {
    return [...this.#consumers].map(([key, { request, pods }]) => ({
      pods,
      reason: { kind: "provisioning-request", request, state: this.#verdicts.get(key)?.state },
    }));
  }

  /** Takes charge of a pending pod that consumes the request of this name. */
  admit(pod: Pod, request: string): void {
    obtain(this.#consumers, `${pod.shape.namespace}/${request}`, () => ({ request, pods: [] })).pods.push(pod);
  }

  provide(growth: Growth): void {
    let tries = 0;
    for (const gang of this.#gangs) {
      const { request, memory, resting } = gang;
      if (memory.booked) {
        this.#settle(request, this.#keepBooking(growth, gang));
      } else if (resting) {
        if (request.className === ATOMIC_CLASS) growth.foundry.noteUnmet(gang.demands);
        this.#settle(request, resting);
      } else if (memory.purchase || tries++ < MOST_NEW_PER_PASS) {
        this.#settle(request, this.#try(growth, gang));
      } else {
        this.#draft.isBefore(this.#draft.nowMs + 1);
        this.#settle(request, { kind: "deferred" });
      }
    }
    this.#forgetEnded();
  }

  #settle(request: ProvisioningRequest, state: RequestState): void {
    this.#verdicts.set(request.key, { request, state });
  }

  #hold({ shop }: Growth, { request, pods }: Gang): void {
    for (const pod of pods) shop.stage.holders.set(pod, `ProvisioningRequest ${request.key}`);
  }

  /** The scheduler knows of no booking. Room that it gave to other pods is bought again, if the class may buy. */
  #keepBooking(growth: Growth, gang: Gang): RequestState {
    growth.seatOnExisting(gang.demands);
    growth.seat(gang.demands);
    if (gang.request.className === ATOMIC_CLASS && gang.demands.some(isWaiting)) {
      const undo = growth.savepoint();
      if (growth.buy(gang.demands, "provisioning-request").length > 0) undo();
    }
    this.#hold(growth, gang);
    return { kind: "booked", pods: gang.pods.length };
  }

  #try(growth: Growth, gang: Gang): RequestState {
    const { request, memory, pods, demands } = gang;
    const undo = growth.savepoint();
    growth.seatOnExisting(demands);
    if (!demands.some(isWaiting)) {
      Object.assign(memory, { booked: true, purchase: undefined, setback: undefined });
      this.#hold(growth, gang);
      return { kind: "booked", pods: pods.length };
    }
    if (request.className !== ATOMIC_CLASS) {
      undo();
      return this.#turnDown(gang, { pods: pods.length, short: countWaiting(demands) });
    }

    growth.seat(demands);
    const awaitsGroup = growth.foundry.withhold(demands, growth.cart) !== undefined;
    const unmet = awaitsGroup ? [] : growth.buy(demands, "provisioning-request");
    if (awaitsGroup || (unmet.length > 0 && growth.shop.expanders.question)) {
      undo();
      return this.#pause(growth, gang);
    }
    if (unmet.length > 0) {
      const shortage = growth.shortageOf(pods.length, unmet);
      undo();
      return this.#turnDown(gang, shortage);
    }
    const groups = growth.groupsAwaitedBy(pods);
    memory.purchase = {
      sinceMs: memory.purchase?.sinceMs ?? this.#draft.nowMs,
      groups: [...new Set([...(memory.purchase?.groups ?? []), ...groups])],
    };
    this.#hold(growth, gang);
    return { kind: "buying", groups };
  }

  /** While a group or an expander's answer is awaited, a gang keeps what it has and buys nothing. */
  #pause(growth: Growth, gang: Gang): RequestState {
    growth.seat(demandsOf(this.#draft.cluster, gang.pods));
    this.#hold(growth, gang);
    return { kind: "deferred" };
  }

  #turnDown({ request, memory }: Gang, shortage: Shortage): RequestState {
    abandonPurchase(this.#draft, this.#fleet, memory.purchase);
    memory.purchase = undefined;
    if (request.noRetry && request.className !== ATOMIC_CLASS) {
      memory.failure = { why: "no-room", shortage };
      return { kind: "failing", failure: memory.failure };
    }
    memory.setback = { tries: (memory.setback?.tries ?? 0) + 1, triedMs: this.#draft.nowMs, shortage };
    const state = afterSetback(this.#draft, memory.setback);
    this.#draft.isBefore(state.retryMs);
    return state;
  }

  /** What was on its way for a request that was deleted, or has failed, is given back too. */
  #forgetEnded(): void {
    const { memory, cluster } = this.#draft;
    forgetSurpluses(this.#draft, this.#fleet);
    if (cluster.unread.has("provisioningrequests")) return;
    const over = new Set<RequestState["kind"]>(["ended", "booking-over", "foreign"]);
    const open = new Set(this.verdicts.flatMap(({ request, state }) => (over.has(state.kind) ? [] : request.uid)));
    for (const [uid, known] of memory.requests) {
      if (!known.purchase || (open.has(uid) && !known.failure)) continue;
      abandonPurchase(this.#draft, this.#fleet, known.purchase);
      memory.requests.set(uid, { ...known, purchase: undefined });
    }
    retain(memory.requests, (uid) => open.has(uid));
  }
}
