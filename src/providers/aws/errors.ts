import { messageOf } from "../../model/errors.ts";
import type { CloudFault } from "../shared/outcome.ts";
import { parseRetryAfterMs } from "../shared/throttle.ts";

const THROTTLES = /^(Throttling(Exception)?|RequestLimitExceeded|TooManyRequestsException)$/;
const DENIALS = /^(AccessDenied(Exception)?|UnauthorizedOperation|AuthFailure|UnrecognizedClientException)$/;
const CONFLICTS = /^(ScalingActivityInProgress|ResourceInUse)(Fault)?$/;

interface SdkError {
  readonly name?: string;
  readonly $metadata?: { readonly httpStatusCode?: number };
  readonly $response?: { readonly headers?: Readonly<Record<string, string>> };
}

export const httpStatusOf = (error: unknown): number | undefined =>
  (error as SdkError | undefined)?.$metadata?.httpStatusCode;

/** AWS answers most faults with a 400, so the status is restated from the code. */
export function faultOf(error: unknown): CloudFault {
  const status = httpStatusOf(error);
  const message = messageOf(error);
  if (status === undefined) return { message };
  const code = (error as SdkError).name ?? "";
  if (THROTTLES.test(code)) return { status: 429, code, message };
  if (DENIALS.test(code)) return { status: 403, code, message };
  return { status: CONFLICTS.test(code) ? 409 : status, code, message };
}

export const isDenial = (error: unknown): boolean => faultOf(error).status === 403;

/** Whether the same call would fail again in the same way. */
export function isLasting(error: unknown): boolean {
  const { status = 0 } = faultOf(error);
  return status >= 400 && status < 500 && status !== 429;
}

export function throttleOf(error: unknown, nowMs: number): { retryAfterMs: number | undefined } | undefined {
  if (faultOf(error).status !== 429) return undefined;
  return { retryAfterMs: parseRetryAfterMs((error as SdkError).$response?.headers?.["retry-after"], nowMs) };
}
