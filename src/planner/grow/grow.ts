import type { BatchVerdicts } from "../../model/batch.ts";
import type { Nomination, PodVerdict } from "../../model/plan.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import type { GroupMiss, PodReason } from "../../model/reasons.ts";
import type { Host } from "../../scheduling/placement.ts";
import { Requests } from "../batch/requests.ts";
import type { Draft } from "../draft.ts";
import type { Stage } from "../stage.ts";
import type { Fleet, Pool } from "../survey/fleet.ts";
import { awaitedPoolOf, rememberPurchases, shapesBoughtFor } from "./arrivals.ts";
import { boundOfPurchase } from "./bill.ts";
import { type Demand, demandsOf, isWaiting } from "./demand.ts";
import { disagreementOver, needsTrial, noteDisputes, refusalOf, reviewDisputes } from "./disputes.ts";
import { rememberFills } from "./fills.ts";
import { Growth } from "./growth.ts";
import { noteMispredictions } from "./mispredictions.ts";
import { missesOf } from "./misses.ts";
import { Nominations } from "./nominations.ts";
import { Reserves } from "./reserves.ts";
import { reasonToIgnore } from "./triage.ts";
import { notePurchase, reviewUse } from "./unused-nodes.ts";
import { PodVerdicts } from "./verdicts.ts";

export interface GrowResult {
  readonly pods: readonly PodVerdict[];
  readonly nominations: readonly Nomination[];
  readonly batch: BatchVerdicts;
  readonly lowerBoundPerHour: number;
  /** Some pod still needs a node that is not there yet. */
  readonly hungry: boolean;
  readonly priorityOf: (groupId: string) => number;
}

/** The pods for which a node is sought. The others get their reason, and a nominee its room. */
function pendingDemands(draft: Draft, stage: Stage, verdicts: PodVerdicts, requests: Requests): Demand[] {
  const [sought, probing]: [Pod[], Pod[]] = [[], []];
  for (const pod of draft.cluster.unboundPods) {
    if (pod.deletionMs !== undefined) continue;
    const reason = reasonToIgnore(draft, pod) ?? refusalOf(draft, pod);
    if (reason?.kind === "provisioning-request") requests.admit(pod, reason.request);
    else if (reason) verdicts.add(pod, reason);
    else (needsTrial(draft, pod) ? probing : sought).push(pod);

    const host = reason?.kind === "nominated" ? stage.placement.host(reason.node) : undefined;
    if (!host) continue;
    stage.placement.place(pod, host);
    stage.holders.set(pod, `pod ${podPath(pod)}`);
  }
  return [...demandsOf(draft.cluster, sought), ...demandsOf(draft.cluster, probing, true)];
}

/** Takes out of the demands the pods that should wait for nodes that are landing. */
function holdForArrivals(
  demands: readonly Demand[],
  awaited: (pod: Pod) => Pool | undefined,
  verdicts: PodVerdicts,
): void {
  for (const { waiting } of demands) {
    for (const pod of waiting.splice(0)) {
      const pool = awaited(pod);
      if (pool) verdicts.add(pod, { kind: "node-coming", group: pool.id });
      else waiting.push(pod);
    }
  }
}

/** Takes out of the demands the pods that should wait for a group that is being created. */
function holdForNewGroup(demands: readonly Demand[], growth: Growth, verdicts: PodVerdicts): void {
  const choice = growth.foundry.withhold(demands, growth.cart);
  if (!choice) return;
  const pods = choice.demands.flatMap(({ waiting }) => waiting.splice(0));
  verdicts.addClass(pods, { kind: "group-coming", machineType: choice.machineType });
}

function reasonOfSeat(draft: Draft, stage: Stage, bought: ReadonlyMap<Host, Pool>, pod: Pod, host: Host): PodReason {
  const pool = stage.upcoming.get(host);
  if (pool) return { kind: bought.has(host) ? "buying" : "node-coming", group: pool.id };
  if (host.planned) return { kind: "deferred" };
  return disagreementOver(draft, pod, host.name) ?? { kind: "fits-existing", node: host.name };
}

const isAtClusterLimit = (misses: readonly GroupMiss[]): boolean =>
  misses.some(({ obstacle }) => obstacle.kind === "limit");

/** Finds every pending pod a place, buying what that takes, and then does the same for gangs and for spare room. */
export function grow(draft: Draft, fleet: Fleet, stage: Stage): GrowResult {
  reviewDisputes(draft, fleet);
  for (const pool of fleet.pools) reviewUse(draft, pool);
  const verdicts = new PodVerdicts();
  const [requests, reserves] = [new Requests(draft, fleet), new Reserves(draft, fleet)];
  const demands = pendingDemands(draft, stage, verdicts, requests);
  const everything = [...demands, ...requests.demands, ...reserves.demands];
  noteMispredictions(draft, stage, fleet.pools, everything);
  const nominations = new Nominations(draft, stage, demands);
  const growth = new Growth(draft, fleet, stage, everything, nominations);

  growth.seat(demands);
  holdForArrivals(demands, awaitedPoolOf(draft, stage, fleet.pools, growth.seats), verdicts);
  holdForNewGroup(demands, growth, verdicts);
  const leftOver = growth.buy(demands, "pods");
  // A disputed pod for which nothing can be bought still fits where it did.
  growth.seat(
    leftOver.filter(({ needsNewNode }) => needsNewNode).map((demand) => ({ ...demand, needsNewNode: false })),
  );
  for (const [{ waiting }, pool] of growth.testBeliefs(leftOver.filter(isWaiting))) {
    for (const pod of waiting.splice(0)) verdicts.add(pod, { kind: "node-coming", group: pool.id });
  }
  const unmet = leftOver.filter(isWaiting);
  const misses = missesOf(
    draft,
    stage,
    fleet.pools,
    growth.cart,
    unmet.map(({ sample }) => sample),
  );
  const podSeats = new Map(growth.seats);

  requests.provide(growth);
  const atLimit = misses.find(isAtClusterLimit);
  if (atLimit) reserves.yieldTo(atLimit.filter(({ obstacle }) => obstacle.kind === "limit"));
  else reserves.keep(growth);

  const bought = growth.checkOut();
  growth.foundry.retire();
  noteDisputes(draft, stage, fleet, podSeats, bought);
  for (const [pool, shapes] of shapesBoughtFor(bought, podSeats)) notePurchase(draft, pool, shapes);
  rememberFills(fleet.pools, stage.upcoming, growth.seats, nominations.names);
  rememberPurchases(draft, fleet.pools, bought, growth.seats, new Set(everything.map(({ sample }) => sample.shape.id)));

  for (const [pod, host] of podSeats) {
    verdicts.add(pod, reasonOfSeat(draft, stage, bought, pod, host));
    if (!host.planned) stage.holders.set(pod, `pod ${podPath(pod)}`);
  }
  unmet.forEach(({ waiting }, i) => {
    if (!fleet.healthy) verdicts.addClass(waiting, { kind: "cluster-unhealthy" });
    else if (growth.shop.expanders.question) verdicts.addClass(waiting, { kind: "deferred" });
    else verdicts.addClass(waiting, { kind: "no-group", misses: misses[i] ?? [] });
  });
  return {
    pods: [...verdicts.list(), ...requests.podVerdicts],
    nominations: nominations.of(podSeats),
    batch: { requests: requests.verdicts, buffers: reserves.bufferVerdicts(bought, growth.seats) },
    lowerBoundPerHour: boundOfPurchase(growth.shop, bought, growth.seats),
    priorityOf: growth.shop.priorityOf,
    hungry: [...podSeats.values()].some(({ planned }) => planned),
  };
}
