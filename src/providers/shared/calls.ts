import { childOf } from "../../ports/signal.ts";
import type { ProviderContext } from "../context.ts";

/** Makes a call and counts it for the metrics. `statusOf` gives the status of a failure that had an answer. */
export async function recorded<Result>(
  { clock, recordCall }: Pick<ProviderContext, "clock" | "recordCall">,
  operation: string,
  call: () => Promise<Result>,
  statusOf: (error: unknown) => string | number | undefined,
  success = "200",
): Promise<Result> {
  const startMs = clock.now();
  let status = success;
  try {
    return await call();
  } catch (error) {
    status = String(statusOf(error) ?? "error");
    throw error;
  } finally {
    recordCall({ operation, status, tookMs: clock.now() - startMs });
  }
}

/** Gives the call a signal that also aborts after `timeoutMs`, and leaves no listener on the long-lived `signal`. */
export async function withDeadline<Result>(
  signal: AbortSignal,
  timeoutMs: number,
  call: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  signal.throwIfAborted();
  // An SDK may fetch a token first, and reads the signal again before it sends. That read checks the lease.
  const controller = childOf(new AbortController().signal, () =>
    signal.aborted ? (signal.reason as Error) : undefined,
  );
  const abort = (): void => controller.abort(signal.reason);
  const timer = setTimeout(() => controller.abort(new Error(`no answer in ${timeoutMs / 1000}s`)), timeoutMs);
  signal.addEventListener("abort", abort);
  try {
    return await call(controller.signal);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}
