import { SECOND_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { LaunchFailure, Outcome } from "../../model/group.ts";
import { ThrottledError } from "./throttle.ts";

export type Refusal = Extract<Outcome, { kind: "refused" }>;

export const ACCEPTED: Outcome = { kind: "accepted" };

export const refused = (why: Refusal["why"], message: string): Refusal => ({ kind: "refused", why, message });

/** An SDK's error in common terms. */
export interface CloudFault {
  /** The HTTP status; absent when no answer came. */
  readonly status?: number | undefined;
  readonly code?: string | undefined;
  readonly message: string;
  readonly retryAfterMs?: number | undefined;
}

export type FaultOf = (error: unknown) => CloudFault;

const DEFAULT_PAUSE_MS = 5 * SECOND_MS;
const QUOTA = /quota|LimitExceeded|CountExceeded/i;
const CAPACITY = /(insufficient|unfulfillable|out.?of).{0,12}capacity|POOL_EXHAUSTED|AllocationFailed|Overconstrained/i;

/** Tells stock-outs and quotas from other causes by the words that the clouds have in common. */
export function launchFailure(code: string, message: string): LaunchFailure {
  const text = `${code} ${message}`;
  return { kind: CAPACITY.test(text) ? "capacity" : QUOTA.test(text) ? "quota" : "other", code, message };
}

/** The outcome of a write that failed. Only a clear refusal proves that nothing changed. */
export function outcomeOfFault({ status, code = "", message: text, retryAfterMs }: CloudFault): Outcome {
  const message = text.includes(code) ? text : `${code}: ${text}`;
  if (status === 429) return { kind: "throttled", retryAfterMs: retryAfterMs ?? DEFAULT_PAUSE_MS };
  if (status === undefined || status < 400 || status === 408 || status >= 500) return { kind: "unknown", message };
  const { kind } = launchFailure(code, text);
  if (kind !== "other") return refused(kind, message);
  if (status === 401 || status === 403) return refused("denied", message);
  return refused(status === 409 || status === 412 ? "stale" : "invalid", message);
}

const unanswered: FaultOf = (error) => ({ message: messageOf(error) });

export function outcomeOfError(error: unknown, faultOf: FaultOf = unanswered): Outcome {
  if (error instanceof ThrottledError) return { kind: "throttled", retryAfterMs: error.retryAfterMs };
  return outcomeOfFault(faultOf(error));
}

/** Runs a write and never throws. A write that returns nothing was accepted. */
export async function attempt(write: () => Promise<Outcome | void>, faultOf?: FaultOf): Promise<Outcome> {
  try {
    return (await write()) ?? ACCEPTED;
  } catch (error) {
    return outcomeOfError(error, faultOf);
  }
}

/** Runs the steps of one write in order, up to the first that fails. After a partial success that is `unknown`. */
export async function attemptEach<Item>(
  items: readonly Item[],
  write: (item: Item) => Promise<Outcome | void>,
  faultOf?: FaultOf,
): Promise<Outcome> {
  for (const [done, item] of items.entries()) {
    const outcome = await attempt(() => write(item), faultOf);
    if (outcome.kind === "accepted") continue;
    if (done === 0) return outcome;
    const cause = outcome.kind === "throttled" ? "the cloud throttled the next" : outcome.message;
    return { kind: "unknown", message: `${done} of ${items.length} calls succeeded, then: ${cause}` };
  }
  return ACCEPTED;
}
