import { type ServiceError, status } from "@grpc/grpc-js";
import { messageOf } from "../../model/errors.ts";
import type { Outcome } from "../../model/group.ts";
import { launchFailure, outcomeOfError, refused } from "../shared/outcome.ts";
import type { ThrottleOf } from "../shared/throttle.ts";

export const codeOf = (error: unknown): status | undefined => (error as Partial<ServiceError> | undefined)?.code;

/** Cluster Autoscaler's wrapper, and servers modelled on it, also say so in a plain error. */
export const isUnimplemented = (error: unknown): boolean =>
  codeOf(error) === status.UNIMPLEMENTED ||
  (codeOf(error) === status.UNKNOWN && /not implemented$/i.test(messageOf(error)));

export function statusNameOf(error: unknown): string | undefined {
  const code = codeOf(error);
  return code === undefined ? undefined : status[code];
}

/** gRPC's counterpart of `Retry-After` is a trailer. Without it, only the words tell a rate limit from a quota. */
export const throttleOf: ThrottleOf = (error) => {
  if (codeOf(error) !== status.RESOURCE_EXHAUSTED) return undefined;
  const pushbackMs = Number((error as ServiceError).metadata.get("grpc-retry-pushback-ms")[0]);
  if (pushbackMs >= 0) return { retryAfterMs: pushbackMs };
  return /rate.?limit|throttl|too many requests/i.test(messageOf(error)) ? {} : undefined;
};

export function outcomeOfCall(error: unknown): Outcome {
  const message = messageOf(error);
  const { kind } = launchFailure("", message);
  switch (codeOf(error)) {
    case status.PERMISSION_DENIED:
    case status.UNAUTHENTICATED:
      return refused("denied", message);
    case status.INVALID_ARGUMENT:
    case status.NOT_FOUND:
    case status.OUT_OF_RANGE:
    case status.UNIMPLEMENTED:
      return refused("invalid", message);
    case status.FAILED_PRECONDITION:
    case status.ABORTED:
      return refused(kind === "other" ? "stale" : kind, message);
    case status.RESOURCE_EXHAUSTED:
      return refused(kind === "quota" ? kind : "capacity", message);
    // Go servers pass on their cloud's errors under this code, whether or not the write landed.
    case status.UNKNOWN:
      return kind === "other" ? { kind: "unknown", message } : refused(kind, message);
    default:
      return outcomeOfError(error);
  }
}
