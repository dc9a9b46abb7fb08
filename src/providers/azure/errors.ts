import { messageOf } from "../../model/errors.ts";
import type { LaunchFailure, Outcome } from "../../model/group.ts";
import { type CloudFault, launchFailure, outcomeOfError, refused } from "../shared/outcome.ts";

export interface ArmErrorBody {
  readonly code?: string;
  readonly message?: string;
  readonly details?: readonly ArmErrorBody[];
}

/** Innermost first. A deployment puts the whole reply about each failed resource into a message, as JSON. */
function causesOf(error: ArmErrorBody): ArmErrorBody[] {
  const quoted = parseErrorBody(error.message ?? "");
  return quoted ? causesOf(quoted) : [...(error.details ?? []).flatMap(causesOf), error];
}

/** The most telling cause. Azure nests it under codes such as `ResourceOperationFailure`. */
export function failureOf(error: ArmErrorBody): LaunchFailure {
  const failures = causesOf(error).map(({ code = "", message = "" }): LaunchFailure => {
    return /SkuNotAvailable/i.test(code) ? { kind: "capacity", code, message } : launchFailure(code, message);
  });
  return failures.find(({ kind }) => kind !== "other") ?? failures[0] ?? launchFailure("", "");
}

/** A reply other than success, with the body that the SDK's own errors drop. */
export class ArmError extends Error {
  override readonly name = "ArmError";
  readonly status: number;
  readonly failure: LaunchFailure;
  readonly retryAfterMs: number | undefined;

  constructor(status: number, body: string, retryAfterMs: number | undefined) {
    const failure = failureOf(parseErrorBody(body) ?? { code: `HTTP ${status}` });
    super(`${failure.code}: ${failure.message}`);
    this.status = status;
    this.failure = failure;
    this.retryAfterMs = retryAfterMs;
  }
}

function parseErrorBody(body: string): ArmErrorBody | undefined {
  try {
    return (JSON.parse(body) as { error?: ArmErrorBody }).error;
  } catch {
    return undefined;
  }
}

export function faultOf(error: unknown): CloudFault {
  if (error instanceof ArmError) return { status: error.status, message: error.message };
  // Without a token the call never left.
  const signInFailed = error instanceof Error && /Authentication|Credential/.test(error.name);
  return { status: signInFailed ? 401 : undefined, message: messageOf(error) };
}

export function outcomeOf(error: unknown): Outcome {
  const soldOut = error instanceof ArmError && error.status < 500 && error.failure.kind === "capacity";
  return soldOut ? refused("capacity", error.message) : outcomeOfError(error, faultOf);
}
