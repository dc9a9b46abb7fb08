/**
 * ProvisioningRequests. Each pass finds a request's room anew, on the nodes that exist, those on their way and those
 * that can be bought, and keeps all of it or none. So a failure or a restart at any step needs no step of its own.
 */

import {
  ATOMIC_CLASS,
  type BatchVerdicts,
  type ProvisioningRequest,
  type RequestState,
  type Shortage,
} from "../../../model/batch.ts";
import type { PodVerdict } from "../../../model/plan.ts";
import type { Pod } from "../../../model/pod.ts";
import { getOrCreate } from "../../../scheduling/memo.ts";
import { retain } from "../../context.ts";
import { abandonPurchase, extendPurchase, forgetAbandonedScaleUps } from "../../state/abandoned-scale-ups.ts";
import type { ScaleUpContext } from "../context.ts";
import { countWaiting, equivalenceGroupsOf, isWaiting, type PodEquivalenceGroup } from "../equivalence-groups.ts";
import type { ScaleUpPlanner } from "../planner.ts";
import { type ActiveRequest, afterSetback, reviewRequests } from "./active-requests.ts";

/** A long queue is worked off over several passes, so that pending pods do not wait behind it. */
const MOST_NEW_PER_PASS = 25;

export class Requests {
  readonly #context: ScaleUpContext;
  readonly #verdicts = new Map<string, BatchVerdicts["requests"][number]>();
  readonly #consumers = new Map<string, { request: string; pods: Pod[] }>();
  readonly #activeRequests: readonly ActiveRequest[];

  constructor(context: ScaleUpContext) {
    this.#context = context;
    const { enabled } = context.settings.batch.provisioningRequests;
    this.#activeRequests = enabled ? reviewRequests(context, (request, state) => this.#settle(request, state)) : [];
  }

  get demand(): PodEquivalenceGroup[] {
    return this.#activeRequests.flatMap(({ demand }) => demand);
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
    getOrCreate(this.#consumers, `${pod.shape.namespace}/${request}`, () => ({ request, pods: [] })).pods.push(pod);
  }

  provide(planner: ScaleUpPlanner): void {
    let tries = 0;
    for (const active of this.#activeRequests) {
      const { request, progress, backoff } = active;
      if (progress.booked) {
        this.#settle(request, this.#keepBooking(planner, active));
      } else if (backoff) {
        if (request.className === ATOMIC_CLASS) planner.provisioner.noteUnmet(active.demand);
        this.#settle(request, backoff);
      } else if (progress.purchase || tries++ < MOST_NEW_PER_PASS) {
        this.#settle(request, this.#try(planner, active));
      } else {
        this.#context.requeueAt(this.#context.nowMs + 1);
        this.#settle(request, { kind: "deferred" });
      }
    }
    this.#forgetEnded();
  }

  #settle(request: ProvisioningRequest, state: RequestState): void {
    this.#verdicts.set(request.key, { request, state });
  }

  #hold({ request, pods }: ActiveRequest): void {
    for (const pod of pods) this.#context.projected.reservedFor.set(pod, `ProvisioningRequest ${request.key}`);
  }

  /** The scheduler knows of no booking. Room that it gave to other pods is bought again, if the class may buy. */
  #keepBooking(planner: ScaleUpPlanner, active: ActiveRequest): RequestState {
    planner.assumeOnExisting(active.demand);
    planner.assume(active.demand);
    if (active.request.className === ATOMIC_CLASS && active.demand.some(isWaiting)) {
      const undo = planner.savepoint();
      if (planner.buy(active.demand, "provisioning-request").length > 0) undo();
    }
    this.#hold(active);
    return { kind: "booked", pods: active.pods.length };
  }

  #try(planner: ScaleUpPlanner, active: ActiveRequest): RequestState {
    const { request, progress, pods, demand } = active;
    const undo = planner.savepoint();
    planner.assumeOnExisting(demand);
    if (!demand.some(isWaiting)) {
      Object.assign(progress, { booked: true, purchase: undefined, setback: undefined });
      this.#hold(active);
      return { kind: "booked", pods: pods.length };
    }
    if (request.className !== ATOMIC_CLASS) {
      undo();
      return this.#turnDown(active, { pods: pods.length, short: countWaiting(demand) });
    }

    planner.assume(demand);
    const awaitsGroup = planner.provisioner.createGroupIfNeeded(demand, planner.plannedNodes) !== undefined;
    const unmet = awaitsGroup ? [] : planner.buy(demand, "provisioning-request");
    if (awaitsGroup || (unmet.length > 0 && this.#context.expanders.question)) {
      undo();
      return this.#pause(planner, active);
    }
    if (unmet.length > 0) {
      const shortage = planner.shortageOf(pods.length, unmet);
      planner.shortfall.push(...unmet);
      undo();
      return this.#turnDown(active, shortage);
    }
    const groups = planner.groupsAwaitedBy(pods);
    progress.purchase = extendPurchase(progress.purchase, groups, this.#context.nowMs);
    this.#hold(active);
    return { kind: "buying", groups };
  }

  /** While a group or an expander's answer is awaited, a request keeps what it has and buys nothing. */
  #pause(planner: ScaleUpPlanner, active: ActiveRequest): RequestState {
    planner.assume(equivalenceGroupsOf(this.#context.cluster, active.pods));
    this.#hold(active);
    return { kind: "deferred" };
  }

  #turnDown({ request, progress }: ActiveRequest, shortage: Shortage): RequestState {
    abandonPurchase(this.#context, progress.purchase);
    progress.purchase = undefined;
    if (request.noRetry && request.className !== ATOMIC_CLASS) {
      progress.failure = { why: "no-room", shortage };
      return { kind: "failing", failure: progress.failure };
    }
    progress.setback = { tries: (progress.setback?.tries ?? 0) + 1, triedMs: this.#context.nowMs, shortage };
    const state = afterSetback(this.#context, progress.setback);
    this.#context.requeueAt(state.retryMs);
    return state;
  }

  /** What was on its way for a request that was deleted, or has failed, is given back too. */
  #forgetEnded(): void {
    const { stored, cluster } = this.#context;
    forgetAbandonedScaleUps(this.#context);
    if (cluster.unread.has("provisioningrequests")) return;
    const over = new Set<RequestState["kind"]>(["ended", "booking-over", "foreign"]);
    const open = new Set(this.verdicts.flatMap(({ request, state }) => (over.has(state.kind) ? [] : request.uid)));
    for (const [uid, known] of stored.requests) {
      if (!known.purchase || (open.has(uid) && !known.failure)) continue;
      abandonPurchase(this.#context, known.purchase);
      stored.requests.set(uid, { ...known, purchase: undefined });
    }
    retain(stored.requests, (uid) => open.has(uid));
  }
}
