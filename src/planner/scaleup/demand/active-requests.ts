/** What each ProvisioningRequest still asks for, and which of them need no more planning. */

import {
  ATOMIC_CLASS,
  CHECK_CAPACITY_CLASS,
  MOST_VIRTUAL_PODS,
  oldestFirst,
  type PodTemplate,
  type ProvisioningRequest,
  type RequestFailure,
  type RequestProgress,
  type RequestState,
  trueCondition,
} from "../../../model/batch.ts";
import { doubledMs, HOUR_MS, MINUTE_MS } from "../../../model/duration.ts";
import type { Pod } from "../../../model/pod.ts";
import { getOrCreate, textOf } from "../../../scheduling/memo.ts";
import type { Mutable, PlanContext } from "../../context.ts";
import { type Demand, equivalenceGroupsOf } from "../equivalence-groups.ts";
import { virtualPods } from "./headroom.ts";

const BOOKING_MS = 10 * MINUTE_MS;
const LONGEST_LIFE_MS = 7 * 24 * HOUR_MS;
/** Kueue makes a request and its templates one after the other, and their watches are not in step. */
const TEMPLATE_PATIENCE_MS = 2 * MINUTE_MS;

/** A request of Bellows's classes that is open or booked. */
export interface ActiveRequest {
  readonly request: ProvisioningRequest;
  readonly progress: Mutable<RequestProgress>;
  /** Its pods that have no node yet. While it waits to be tried again, one of each set stands for them. */
  readonly pods: readonly Pod[];
  readonly demand: Demand;
  /** Set while it waits to be tried again. */
  readonly backoff: RequestState | undefined;
}

function isOurs({ settings }: PlanContext, { className, processorInstance }: ProvisioningRequest): boolean {
  const instance = settings.batch.provisioningRequests.processorInstance;
  return className === CHECK_CAPACITY_CLASS
    ? processorInstance === instance
    : className === ATOMIC_CLASS && instance === "";
}

/** The state that its status, or its class, has settled. */
function closedState(context: PlanContext, request: ProvisioningRequest): RequestState | undefined {
  const end = trueCondition(request, "Failed") ?? trueCondition(request, "CapacityRevoked");
  if (end) return { kind: "ended", message: end.message };
  if (!isOurs(context, request)) return { kind: "foreign", className: request.className };
  if (request.deleting) return { kind: "ended", message: "it is being deleted" };
  if (trueCondition(request, "BookingExpired")) return { kind: "booking-over" };
  const overMs = (trueCondition(request, "Provisioned")?.sinceMs ?? Infinity) + BOOKING_MS;
  context.requeueAt(overMs);
  return context.nowMs >= overMs ? { kind: "booking-over" } : undefined;
}

function failureOf(context: PlanContext, request: ProvisioningRequest, missing?: string): RequestFailure | undefined {
  const pods = request.podSets.reduce((total, { count }) => total + count, 0);
  if (pods > MOST_VIRTUAL_PODS) return { why: "too-large", pods };
  // A manifest that was never submitted has no age.
  const createdMs = request.createdMs || context.nowMs;
  const expiresMs = createdMs + (request.validForMs ?? LONGEST_LIFE_MS);
  context.requeueAt(expiresMs);
  if (context.nowMs >= expiresMs) return { why: "expired" };
  if (missing === undefined || context.cluster.unread.has("podtemplates")) return undefined;
  context.requeueAt(createdMs + TEMPLATE_PATIENCE_MS);
  return context.nowMs < createdMs + TEMPLATE_PATIENCE_MS ? undefined : { why: "no-template", template: missing };
}

type NoRoom = Extract<RequestState, { kind: "no-room" }>;

/** The state of a request that found no room when it was last tried. */
export function afterSetback(context: PlanContext, setback: NonNullable<RequestProgress["setback"]>): NoRoom {
  const { initialBackoffMs, maxBackoffMs } = context.settings.batch.provisioningRequests;
  const { tries, triedMs, shortage } = setback;
  const retryMs = triedMs + doubledMs(initialBackoffMs, tries - 1, maxBackoffMs);
  return { kind: "no-room", shortage, triedMs, retryMs };
}

/** The pods that have a node, by the request that they consume. */
function consumersIn({ cluster }: PlanContext): Map<string, Pod[]> {
  const consumers = new Map<string, Pod[]>();
  for (const pod of cluster.all("pods").values()) {
    const name = pod.traits.provisioningRequest;
    if (name === undefined || pod.nodeName === undefined) continue;
    getOrCreate(consumers, `${pod.shape.namespace}/${name}`, () => []).push(pod);
  }
  return consumers;
}

/** A pod does not name its set, and admission may have changed it, so it counts for the open set that is most like it. */
function countArrivals({ podSets }: ProvisioningRequest, templates: readonly PodTemplate[], pods: readonly Pod[]) {
  const sets = templates.map((template, i) => ({ template, count: podSets[i]?.count ?? 0, arrived: 0 }));
  for (const { shape } of pods) {
    const open = sets.filter(({ arrived, count }) => arrived < count);
    const alike = open.filter(({ template }) => textOf(template.shape.requests) === textOf(shape.requests));
    const set =
      alike.find(({ template }) => textOf(template.shape.nodeSelector) === textOf(shape.nodeSelector)) ??
      alike[0] ??
      open[0];
    if (set) set.arrived++;
  }
  return sets.map(({ arrived }) => arrived);
}

function activeRequestOf(
  context: PlanContext,
  request: ProvisioningRequest,
  progress: Mutable<RequestProgress>,
  templates: readonly PodTemplate[],
  arrived: readonly number[],
): ActiveRequest {
  const setback = !progress.booked && !progress.purchase && progress.setback && afterSetback(context, progress.setback);
  if (setback) context.requeueAt(setback.retryMs);
  const backoff = setback && context.nowMs < setback.retryMs ? setback : undefined;
  const pods = templates.flatMap((template, i) => {
    const count = Math.min((request.podSets[i]?.count ?? 0) - (arrived[i] ?? 0), backoff ? 1 : MOST_VIRTUAL_PODS);
    return virtualPods(`request-${request.uid}-${i}`, count, template);
  });
  // Sorting pods into classes reads every pending pod, which a long queue of backed-off requests cannot afford.
  const demand = backoff
    ? pods.map((sample) => ({ sample, shape: sample.shape, waiting: [sample], needsNewNode: false }))
    : equivalenceGroupsOf(context.cluster, pods);
  return { request, progress, pods, demand, backoff };
}

const turnOf = ({ progress }: ActiveRequest): number => (progress.booked ? 0 : progress.purchase ? 1 : 2);

/** Updates their stored progress, and returns the requests in the order in which they get room: booked, under way, then the oldest. The rest go to `settle`. */
export function reviewRequests(
  context: PlanContext,
  settle: (request: ProvisioningRequest, state: RequestState) => void,
): ActiveRequest[] {
  const { cluster } = context;
  const activeRequests: ActiveRequest[] = [];
  let consumers: Map<string, Pod[]> | undefined;
  for (const request of [...cluster.all("provisioningrequests").values()].sort(oldestFirst)) {
    const closed = closedState(context, request);
    if (closed) {
      settle(request, closed);
      continue;
    }
    const progress: Mutable<RequestProgress> = { ...context.stored.requests.get(request.uid) };
    context.stored.requests.set(request.uid, progress);
    if (trueCondition(request, "Provisioned")) Object.assign(progress, { booked: true, purchase: undefined });

    const found = request.podSets.map(({ template }) =>
      cluster.get("podtemplates", `${request.namespace}/${template}`),
    );
    const missing = request.podSets[found.indexOf(undefined)]?.template;
    if (!progress.booked) progress.failure ??= failureOf(context, request, missing);
    if (progress.failure) settle(request, { kind: "failing", failure: progress.failure });
    else if (missing !== undefined) settle(request, { kind: "no-template", template: missing });
    else {
      const templates = found.filter((template) => template !== undefined);
      consumers ??= consumersIn(context);
      const counts = countArrivals(request, templates, consumers.get(request.key) ?? []);
      const arrived = counts.map((now, i) => Math.max(now, progress.arrived?.[i] ?? 0));
      if (progress.booked) progress.arrived = arrived;
      activeRequests.push(activeRequestOf(context, request, progress, templates, arrived));
    }
  }
  return activeRequests.sort((a, b) => turnOf(a) - turnOf(b));
}
