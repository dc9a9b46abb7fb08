import type { compute_v1 } from "@googleapis/compute/build/v1.js";
import { messageOf } from "../../model/errors.ts";
import type { LaunchFailure } from "../../model/group.ts";
import { type CloudFault, launchFailure } from "../shared/outcome.ts";
import { parseRetryAfterMs, type ThrottleOf } from "../shared/throttle.ts";

interface ApiError {
  readonly response?: {
    readonly status: number;
    readonly headers: { get(name: string): string | null };
    readonly data?: { readonly error?: { readonly errors?: readonly { readonly reason?: string }[] } };
  };
}

export function faultOf(error: unknown): CloudFault {
  const { response } = (error ?? {}) as ApiError;
  return { status: response?.status, code: response?.data?.error?.errors?.[0]?.reason, message: messageOf(error) };
}

/** Compute Engine mostly throttles with a 403, which only its reason tells from a denial. */
export const throttleOf =
  (now: () => number): ThrottleOf =>
  (error) => {
    const { status, code = "" } = faultOf(error);
    if (status !== 429 && !(status === 403 && /rateLimitExceeded/i.test(code))) return undefined;
    return { retryAfterMs: parseRetryAfterMs((error as ApiError).response?.headers.get("retry-after"), now()) };
  };

/** The code under which a failure is reported, by a pattern on Compute Engine's code and message. */
const KNOWN_FAILURES: readonly [pattern: RegExp, code: string, kind: LaunchFailure["kind"]][] = [
  [/^\w*RESOURCE_POOL_EXHAUSTED/, "RESOURCE_POOL_EXHAUSTED", "capacity"],
  [/^INSUFFICIENT_CAPACITY/, "INSUFFICIENT_CAPACITY", "capacity"],
  [/^\w*QUOTA/, "QUOTA_EXCEEDED", "quota"],
  [/^\w*IP_SPACE_EXHAUSTED/, "IP_SPACE_EXHAUSTED", "other"],
  [/^\w*PERMISSIONS_ERROR/, "PERMISSIONS_ERROR", "other"],
  [/^CONDITION_NOT_MET .*vmExternalIpAccess/s, "VM_EXTERNAL_IP_ACCESS_POLICY_CONSTRAINT", "other"],
  [/^CONDITION_NOT_MET .*TPU/s, "UNSUPPORTED_TPU_CONFIGURATION", "other"],
  [/reservation/i, "INVALID_RESERVATION", "other"],
];

/** Why a member that is being created will not come. An unknown error is void once the machine has started. */
export function failureOf({
  lastAttempt,
  instanceStatus,
}: compute_v1.Schema$ManagedInstance): LaunchFailure | undefined {
  const errors = (lastAttempt?.errors?.errors ?? []).toReversed();
  for (const { code = "", message = "" } of errors) {
    const known = KNOWN_FAILURES.find(([pattern]) => pattern.test(`${code} ${message}`));
    if (known) return { code: known[1], kind: known[2], message };
  }
  const [last] = errors;
  const started = !["", "PROVISIONING", "STAGING"].includes(instanceStatus ?? "");
  return last && !started ? launchFailure(last.code ?? "OTHER", last.message ?? "") : undefined;
}
