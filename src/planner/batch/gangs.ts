/** What each ProvisioningRequest still asks for, and which of them need no more planning. */
import {
  ATOMIC_CLASS,
  CHECK_CAPACITY_CLASS,
  MOST_VIRTUAL_PODS,
  oldestFirst,
  type PodTemplate,
  type ProvisioningRequest,
  type RequestFailure,
  type RequestMemory,
  type RequestState,
  trueCondition,
} from "../../model/batch.ts";
import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import type { Pod } from "../../model/pod.ts";
import { obtain, textOf } from "../../scheduling/memo.ts";
import type { Draft, Mutable } from "../draft.ts";
import { type Demand, demandsOf } from "../grow/demand.ts";
import { virtualPods } from "../grow/headroom.ts";

const BOOKING_MS = 10 * MINUTE_MS;
const LONGEST_LIFE_MS = 7 * 24 * HOUR_MS;
/** Kueue makes a request and its templates one after the other, and their watches are not in step. */
const TEMPLATE_PATIENCE_MS = 2 * MINUTE_MS;

/** A request of Bellows's classes that is open or booked. */
export interface Gang {
  readonly request: ProvisioningRequest;
  readonly memory: Mutable<RequestMemory>;
  /** Its pods that have no node yet. While it waits to be tried again, one of each set stands for them. */
  readonly pods: readonly Pod[];
  readonly demands: readonly Demand[];
  /** Set while it waits to be tried again. */
  readonly resting: RequestState | undefined;
}

function isOurs({ settings }: Draft, { className, processorInstance }: ProvisioningRequest): boolean {
  const instance = settings.batch.provisioningRequests.processorInstance;
  return className === CHECK_CAPACITY_CLASS
    ? processorInstance === instance
    : className === ATOMIC_CLASS && instance === "";
}

/** The state that its status, or its class, has settled. */
function closedState(draft: Draft, request: ProvisioningRequest): RequestState | undefined {
  const end = trueCondition(request, "Failed") ?? trueCondition(request, "CapacityRevoked");
  if (end) return { kind: "ended", message: end.message };
  if (!isOurs(draft, request)) return { kind: "foreign", className: request.className };
  if (request.deleting) return { kind: "ended", message: "it is being deleted" };
  if (trueCondition(request, "BookingExpired")) return { kind: "booking-over" };
  const provisioned = trueCondition(request, "Provisioned");
  return provisioned && !draft.isBefore(provisioned.sinceMs + BOOKING_MS) ? { kind: "booking-over" } : undefined;
}

function failureOf(
  draft: Draft,
  request: ProvisioningRequest,
  missing: string | undefined,
): RequestFailure | undefined {
  const pods = request.podSets.reduce((total, { count }) => total + count, 0);
  if (pods > MOST_VIRTUAL_PODS) return { why: "too-large", pods };
  // A manifest that was never submitted has no age.
  const createdMs = request.createdMs || draft.nowMs;
  if (!draft.isBefore(createdMs + (request.validForMs ?? LONGEST_LIFE_MS))) return { why: "expired" };
  if (missing === undefined || draft.cluster.unread.has("podtemplates")) return undefined;
  return draft.isBefore(createdMs + TEMPLATE_PATIENCE_MS) ? undefined : { why: "no-template", template: missing };
}

/** The state of a request that found no room when it was last tried. */
export function afterSetback(
  draft: Draft,
  setback: NonNullable<RequestMemory["setback"]>,
): Extract<RequestState, { kind: "no-room" }> {
  const { initialBackoffMs, maxBackoffMs } = draft.settings.batch.provisioningRequests;
  const { tries, triedMs, shortage } = setback;
  const retryMs = triedMs + Math.min(maxBackoffMs, initialBackoffMs * 2 ** Math.min(tries - 1, 30));
  return { kind: "no-room", shortage, triedMs, retryMs };
}

/** The pods that have a node, by the request that they consume. */
function consumersIn({ cluster }: Draft): Map<string, Pod[]> {
  const consumers = new Map<string, Pod[]>();
  for (const pod of cluster.all("pods").values()) {
    const name = pod.traits.provisioningRequest;
    if (name === undefined || pod.nodeName === undefined) continue;
    obtain(consumers, `${pod.shape.namespace}/${name}`, () => []).push(pod);
  }
  return consumers;
}

/** A pod does not name its set, and admission may have changed it, so it counts for the open set that is most like it. */
function countArrivals(
  request: ProvisioningRequest,
  templates: readonly PodTemplate[],
  pods: readonly Pod[],
): number[] {
  const sets = templates.map((template, i) => ({ template, count: request.podSets[i]?.count ?? 0, arrived: 0 }));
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

function gangOf(
  draft: Draft,
  request: ProvisioningRequest,
  memory: Mutable<RequestMemory>,
  templates: readonly PodTemplate[],
  consumers: readonly Pod[],
): Gang {
  const arrived = countArrivals(request, templates, consumers).map((now, i) => Math.max(now, memory.arrived?.[i] ?? 0));
  if (memory.booked) memory.arrived = arrived;
  const setback = !memory.booked && !memory.purchase && memory.setback && afterSetback(draft, memory.setback);
  const resting = setback && draft.isBefore(setback.retryMs) ? setback : undefined;
  const pods = templates.flatMap(({ shape, labels, volumes, devices }, i) => {
    const count = Math.min((request.podSets[i]?.count ?? 0) - (arrived[i] ?? 0), resting ? 1 : MOST_VIRTUAL_PODS);
    const made = virtualPods(`request-${request.uid}-${i}`, shape, count, labels);
    return made.map((pod) => ({ ...pod, volumes, devices }));
  });
  // Sorting pods into classes reads every pending pod, which a long queue of resting requests cannot afford.
  const demands = resting
    ? pods.map((sample) => ({ sample, shape: sample.shape, waiting: [sample], needsNewNode: false }))
    : demandsOf(draft.cluster, pods);
  return { request, memory, pods, demands, resting };
}

const turnOf = ({ memory }: Gang): number => (memory.booked ? 0 : memory.purchase ? 1 : 2);

/** The gangs in the order in which they get room: booked, under way, then the oldest. The rest go to `settle`. */
export function gatherGangs(draft: Draft, settle: (request: ProvisioningRequest, state: RequestState) => void): Gang[] {
  const { cluster } = draft;
  const gangs: Gang[] = [];
  let consumers: Map<string, Pod[]> | undefined;
  for (const request of [...cluster.all("provisioningrequests").values()].sort(oldestFirst)) {
    const closed = closedState(draft, request);
    if (closed) {
      settle(request, closed);
      continue;
    }
    const memory: Mutable<RequestMemory> = { ...draft.memory.requests.get(request.uid) };
    draft.memory.requests.set(request.uid, memory);
    if (trueCondition(request, "Provisioned")) Object.assign(memory, { booked: true, purchase: undefined });

    const found = request.podSets.map(({ template }) =>
      cluster.get("podtemplates", `${request.namespace}/${template}`),
    );
    const missing = request.podSets[found.indexOf(undefined)]?.template;
    if (!memory.booked) memory.failure ??= failureOf(draft, request, missing);
    if (memory.failure) settle(request, { kind: "failing", failure: memory.failure });
    else if (missing !== undefined) settle(request, { kind: "no-template", template: missing });
    else {
      const templates = found.filter((template) => template !== undefined);
      consumers ??= consumersIn(draft);
      gangs.push(gangOf(draft, request, memory, templates, consumers.get(request.key) ?? []));
    }
  }
  return gangs.sort((a, b) => turnOf(a) - turnOf(b));
}
