import {
  type BufferState,
  MOST_VIRTUAL_PODS,
  type RequestFailure,
  type RequestState,
  type Shortage,
} from "../../model/batch.ts";
import { explainMisses, UNHEALTHY_CLUSTER } from "./group.ts";
import { counted, type Explanation, someOf } from "./phrases.ts";

export function explainShortage({ pods, short, misses, halted }: Shortage, noun: string, nowMs: number): Explanation {
  const lack = `${short} of its ${counted(pods, noun)}`;
  if (!misses) return { cause: `the existing nodes have no room for ${lack}` };
  const { cause, cure } = halted ? UNHEALTHY_CLUSTER : explainMisses(misses, nowMs);
  return { cause: `no room can be had for ${lack}: ${cause}`, cure };
}

const missingTemplate = (name: string): Explanation => ({
  cause: `its PodTemplate ${name} does not exist or cannot be read`,
  cure: `create ${name} in the same namespace`,
});

function explainFailure(failure: RequestFailure, nowMs: number): Explanation {
  switch (failure.why) {
    case "no-room":
      return explainShortage(failure.shortage, "pod", nowMs);
    case "no-template":
      return missingTemplate(failure.template);
    case "too-large":
      return { cause: `it asks for ${failure.pods} pods, and one request may have ${MOST_VIRTUAL_PODS}` };
    case "expired":
      return { cause: "it got no room in the time that it was valid for" };
  }
}

/** "It" is the ProvisioningRequest. The words for one state never change, so that its status is written once. */
export function explainRequest(state: RequestState, nowMs: number): Explanation {
  switch (state.kind) {
    case "buying":
      return { cause: `its nodes are on their way from ${someOf(state.groups)}` };
    case "booked":
      return { cause: "there is room for all of its pods" };
    case "booking-over":
      return { cause: "its booking has expired, and no room is kept for it", cure: "make a new request" };
    case "no-room":
      return explainShortage(state.shortage, "pod", state.triedMs);
    case "no-template":
      return missingTemplate(state.template);
    case "failing":
      return explainFailure(state.failure, nowMs);
    case "ended":
      return { cause: `it has ended (${state.message})`, cure: "make a new request" };
    case "foreign":
      return { cause: `it is left to another controller (class ${state.className})` };
    case "deferred":
      return { cause: "a later pass takes it up" };
  }
}

/** For a pod that consumes a request. With no state, there is no such request. */
export function explainConsumer(request: string, state: RequestState | undefined, nowMs: number): Explanation {
  const lead = `it waits for the room of ProvisioningRequest ${request}`;
  if (!state) {
    return {
      cause: `${lead}, which does not exist or cannot be read`,
      cure: "create the request, or remove the pod's consume-provisioning-request annotation",
    };
  }
  const { cause, cure } = explainRequest(state, nowMs);
  return { cause: `${lead}; as for that request, ${cause}`, cure };
}

/** "It" is the CapacityBuffer. */
export function explainBuffer(state: BufferState, nowMs: number): Explanation {
  switch (state.kind) {
    case "held":
      return state.shortage
        ? explainShortage(state.shortage, "slot", nowMs)
        : { cause: `room is kept for ${counted(state.slots, "pod")}` };
    case "not-ready":
      return {
        cause: "its status is not ready for provisioning",
        cure: "read its ReadyForProvisioning condition, and check --capacity-buffer-controller-enabled",
      };
    case "empty":
      return { cause: "it asks for no room" };
    case "no-template":
      return missingTemplate(state.template);
  }
}
