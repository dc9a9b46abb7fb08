/** The conditions that tell of a request or a buffer, under Cluster Autoscaler's types and reasons. */
import {
  ATOMIC_CLASS,
  type BufferState,
  type Condition,
  type ProvisioningRequest,
  type RequestState,
  trueCondition,
} from "../model/batch.ts";
import { explainBuffer, explainRequest } from "./wording/batch.ts";
import { sentence } from "./wording/phrases.ts";

const ACCEPTED: Condition = { type: "Accepted", holds: true, reason: "Accepted", message: "Bellows has taken it up." };

const CONSUMED: Condition = {
  type: "BookingExpired",
  holds: true,
  reason: "CapacityBookingConsumed",
  message: "all of its pods have their nodes.",
};

const FAILURE_REASONS = {
  "no-room": "CapacityIsNotFound",
  "no-template": "FailedToCreatePods",
  "too-large": "FailedToCreatePods",
  expired: "Expired",
};

export function requestConditions(request: ProvisioningRequest, state: RequestState, nowMs: number): Condition[] {
  const condition = (type: string, holds: boolean, reason: string): Condition => ({
    type,
    holds,
    reason,
    message: sentence(explainRequest(state, nowMs)),
  });
  if (state.kind === "booking-over") {
    const told = trueCondition(request, "BookingExpired");
    return told ? [] : [condition("BookingExpired", true, "CapacityReservationTimeExpired")];
  }
  // A job may be starting on the strength of it, so it is never taken back.
  if (trueCondition(request, "Provisioned")) return state.kind === "booked" && state.pods === 0 ? [CONSUMED] : [];
  switch (state.kind) {
    case "booked": {
      const reason = request.className === ATOMIC_CLASS ? "CapacityIsProvisioned" : "CapacityIsFound";
      return [ACCEPTED, condition("Provisioned", true, reason)];
    }
    case "buying":
      return [ACCEPTED, condition("Provisioned", false, "CapacityIsBeingProvisioned")];
    case "no-room":
      return [ACCEPTED, condition("Provisioned", false, "CapacityIsNotFound")];
    case "no-template":
      return [ACCEPTED, condition("Provisioned", false, "FailedToCreatePods")];
    case "failing":
      return [ACCEPTED, condition("Failed", true, FAILURE_REASONS[state.failure.why])];
    case "deferred":
      return [ACCEPTED];
    case "ended":
    case "foreign":
      return [];
  }
}

const BUFFER_REASONS = {
  held: "FakePodsInjected",
  "not-ready": "NotReadyForProvisioning",
  empty: "BufferIsEmpty",
  "no-template": "FailedToGetPodTemplate",
};

export function bufferCondition(state: BufferState, nowMs: number): Condition {
  // The causes of a shortage name spans of time, which would rewrite the status in every pass. Events carry them.
  const message =
    state.kind === "held" && state.shortage
      ? `no room can be had for ${state.shortage.short} of its ${state.slots} slots.`
      : sentence(explainBuffer(state, nowMs));
  return { type: "Provisioning", holds: state.kind === "held", reason: BUFFER_REASONS[state.kind], message };
}
